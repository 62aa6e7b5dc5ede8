"""The same fixtures as the folder above, on real Spark and Delta. `.ci/spark` runs these."""

import itertools
import os

import pytest

from tables.lab import Lab
from tables.workspace.server import Workspace
from tables.workspace.spark import JARS, Spark

_numbers = itertools.count()


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    if JARS not in os.environ:
        pytest.skip("needs Java, pyspark and the Delta jars; .ci/spark runs it")
    engine = Spark(tmp_path_factory.mktemp("warehouse"))
    yield engine
    engine.close()


@pytest.fixture
def workspace(spark):
    served = Workspace(spark, ["spark_catalog"])
    yield served
    served.close()


@pytest.fixture
def lab(tmp_path, workspace, client):
    return Lab(tmp_path, workspace, client, f"spark_catalog.s{next(_numbers)}")
