import os

import pytest

from lely.steps.tables.warehouse import Warehouse
from tables.lab import Lab
from tables.workspace.memory import Memory
from tables.workspace.server import Workspace


@pytest.fixture
def workspace():
    """A warehouse on loopback, with an empty catalog called `main`."""
    served = Workspace(Memory())
    yield served
    served.close()


@pytest.fixture
def client(workspace, monkeypatch):
    """The Databricks SDK, signed in to `workspace` and to nothing else."""
    for name in [name for name in os.environ if name.startswith("DATABRICKS_")]:
        monkeypatch.delenv(name)
    for name, value in (workspace.env | {"DATABRICKS_CONFIG_FILE": os.devnull}).items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(Warehouse, "pause", 0.05)
    return pytest.importorskip("databricks.sdk").WorkspaceClient()


@pytest.fixture
def lab(tmp_path, workspace, client):
    return Lab(tmp_path, workspace, client)


@pytest.fixture
def connected(project, workspace):
    """A project whose commands are signed in to `workspace`."""
    project.env |= workspace.env
    return project
