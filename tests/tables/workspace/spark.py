"""Real Spark with real Delta Lake."""

import json
import os
import re
from pathlib import Path

from lely.steps.tables.definition import type_of
from lely.steps.tables.quoting import full, path
from lely_ir.tables import Array, Field, Identity, Map, Struct
from tables.workspace.words import SqlError

JARS = "LELY_DELTA_JARS"


class Spark:
    def __init__(self, folder):
        from pyspark.sql import SparkSession

        settings = {
            "spark.driver.extraClassPath": ":".join(map(str, Path(os.environ[JARS]).glob("*.jar"))),
            "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
            "spark.driver.memory": "2g",
            "spark.driver.host": "127.0.0.1",
            "spark.driver.bindAddress": "127.0.0.1",
            "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
            "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
            "spark.sql.warehouse.dir": str(folder),
            "spark.sql.ansi.enabled": "true",
            "spark.sql.session.timeZone": "UTC",
            "spark.sql.sources.default": "delta",
            # The rest only makes small tables quick.
            "spark.sql.shuffle.partitions": "1",
            "spark.sql.adaptive.enabled": "false",
            "spark.sql.codegen.wholeStage": "false",
            "spark.sql.artifact.isolation.enabled": "false",
            "spark.databricks.delta.snapshotPartitions": "1",
            "spark.ui.enabled": "false",
            "spark.ui.showConsoleProgress": "false",
        }
        self._spark = SparkSession.builder.master("local[1]").config(map=settings).getOrCreate()
        self._spark.sparkContext.setLogLevel("OFF")

    def close(self):
        self._spark.stop()

    def run(self, sql):
        from py4j.protocol import Py4JJavaError
        from pyspark.errors import PySparkException

        try:
            # Open-source Spark takes a table's new name without its catalog.
            frame = self._spark.sql(sql.replace("RENAME TO `spark_catalog`.", "RENAME TO "))
            return frame.columns, [tuple(row) for row in frame.collect()]
        except (PySparkException, Py4JJavaError) as error:
            raise SqlError(str(error)[:1500]) from None

    def _log(self, name):
        jvm = self._spark._jvm
        session = self._spark._jsparkSession
        table = session.sessionState().sqlParser().parseTableIdentifier(name.partition(".")[2])
        return jvm.org.apache.spark.sql.delta.DeltaLog.forTable(session, table)

    def columns(self, name):
        """From the Delta log: open-source Delta has no SHOW CREATE TABLE."""
        schema = self._log(name).startTransaction().metadata().schemaString()
        return _type(json.loads(schema)).fields

    def forbid_null(self, name, parts):
        """Open-source Spark refuses SET NOT NULL, so the same commit is made by hand."""
        if self.run(f"SELECT count(*) FROM {full(name)} WHERE {path(parts)} IS NULL")[1][0][0]:
            raise SqlError("[DELTA_NEW_NOT_NULL_VIOLATION]")
        jvm, transaction = self._spark._jvm, self._log(name).startTransaction()
        old = transaction.metadata()
        schema = found = json.loads(old.schemaString())
        for part in parts:
            fields = found["fields"] if found is schema else found["type"]["fields"]
            found = next(field for field in fields if field["name"].lower() == part.lower())
        found["nullable"] = False
        transaction.updateMetadata(
            old.copy(
                old.id(),
                old.name(),
                old.description(),
                old.format(),
                json.dumps(schema),
                old.partitionColumns(),
                old.configuration(),
                old.createdTime(),
            ),
            False,
        )
        operations = jvm.org.apache.spark.sql.delta.DeltaOperations
        manual = getattr(getattr(operations, "ManualUpdate$"), "MODULE$")
        transaction.commit(jvm.PythonUtils.toSeq([]).toList(), manual)


def _type(kind, texts=None):
    """The log calls char and varchar `string`. `texts` gives what each of those really is."""
    if isinstance(kind, str):
        return next(texts) if texts and kind == "string" else type_of(kind)
    if kind["type"] == "array":
        return Array(_type(kind["elementType"], texts))
    if kind["type"] == "map":
        return Map(_type(kind["keyType"], texts), _type(kind["valueType"], texts))
    return Struct(tuple(_field(field, texts) for field in kind["fields"]))


def _field(field, texts):
    said, identity = field["metadata"], None
    if not texts and (raw := said.get("__CHAR_VARCHAR_TYPE_STRING")):
        texts = iter(re.findall(r"(?:var)?char\(\d+\)|string", raw))
    if "delta.identity.start" in said:
        always = not said["delta.identity.allowExplicitInsert"]
        identity = Identity(always, said["delta.identity.start"], said["delta.identity.step"])
    return Field(
        field["name"],
        _type(field["type"], texts),
        field["nullable"],
        said.get("comment") or None,
        identity=identity,
        generated=said.get("delta.generationExpression"),
        default=said.get("CURRENT_DEFAULT"),
    )
