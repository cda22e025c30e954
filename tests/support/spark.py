"""Spark, in one JVM for all the tests of a format; and its set-up for Iceberg."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pyarrow.parquet
from pyspark.sql import SparkSession

from support.jvm import JAVA_HOME, QUICK_START, STAY_LOCAL, TOOLS


def jars(*prefixes):
    """A class path. Each format's jars stay apart: they bundle clashing libraries."""
    folder = TOOLS / "spark/jars"
    return ":".join(str(jar) for prefix in prefixes for jar in sorted(folder.glob(f"{prefix}*")))


def start_spark(directory):
    source = Path(__file__).with_name("EqualityDeletes.java")
    path = jars("iceberg", "sqlite")
    subprocess.run([JAVA_HOME / "bin/javac", "-cp", path, "-d", directory, source], check=True)
    extensions = "org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions"
    return spark_session(directory, f"{path}:{directory}", {"spark.sql.extensions": extensions})


def without_cluster_defaults(directory):
    """For the front of a class path. Hadoop copies every setting it knows into every task."""
    folder = directory / "defaults"
    folder.mkdir()
    for service in "hdfs", "mapred", "yarn":
        (folder / f"{service}-default.xml").write_text("<configuration/>")
    return folder


@contextmanager
def spark_session(directory, class_path, format_settings, java_options=()):
    os.environ.update(
        STAY_LOCAL,
        JAVA_HOME=str(JAVA_HOME),
        PYSPARK_PYTHON=sys.executable,
        SPARK_HOME=str(TOOLS / "spark/python/pyspark"),
        SPARK_LOCAL_IP="127.0.0.1",
        SPARK_LOCAL_HOSTNAME="localhost",
    )
    entries = [str(without_cluster_defaults(directory)), class_path]
    settings = {
        "spark.master": "local[2]",
        "spark.driver.memory": "3g",
        "spark.driver.extraClassPath": ":".join(filter(None, entries)),
        "spark.driver.extraJavaOptions": " ".join(
            [*QUICK_START, "-Duser.timezone=UTC", *java_options]
        ),
        "spark.local.dir": str(directory),
        "spark.ui.enabled": False,
        "spark.ui.showConsoleProgress": False,
        "spark.sql.warehouse.dir": str(directory / "unused"),
        "spark.sql.session.timeZone": "UTC",
        "spark.sql.parquet.outputTimestampType": "TIMESTAMP_MICROS",
        "spark.sql.parquet.datetimeRebaseModeInWrite": "CORRECTED",
        # The tables are tiny: planning and compiling are what take the time.
        "spark.sql.shuffle.partitions": 1,
        "spark.sql.adaptive.enabled": False,
        "spark.sql.codegen.wholeStage": False,
        "spark.sql.codegen.factoryMode": "NO_CODEGEN",
    }
    session = SparkSession.builder.config(map=settings | format_settings).getOrCreate()
    try:
        session.sparkContext.setLogLevel("ERROR")
        yield session
    finally:
        session.stop()


class SparkEngine:
    """Runs SQL as `Limno` does. Results pass through `directory`."""

    def __init__(self, session, directory):
        self.session = session
        self._result = directory / "spark-result"

    def sql(self, *statements):
        for statement in statements:
            self.session.sql(statement)

    def rows(self, query):
        return [tuple(row) for row in self.session.sql(query).collect()]

    def value(self, query):
        [(value,)] = self.rows(query)
        return value

    def arrow(self, query):
        self.session.sql(query).coalesce(1).write.parquet(str(self._result), mode="overwrite")
        return pyarrow.parquet.read_table(self._result)


class Spark(SparkEngine):
    """A session whose catalog `local` is the SQLite catalog of `warehouse`."""

    def __init__(self, parent, warehouse):
        warehouse.mkdir(exist_ok=True)
        super().__init__(parent.newSession(), warehouse.parent)
        uri = f"jdbc:sqlite:{warehouse}/catalog.db"
        self.add_catalog("local", type="jdbc", uri=uri, warehouse=warehouse)

    def add_catalog(self, name, **settings):
        prefix = f"spark.sql.catalog.{name}"
        self.session.conf.set(prefix, "org.apache.iceberg.spark.SparkCatalog")
        for key, value in {"cache-enabled": "false", **settings}.items():
            self.session.conf.set(f"{prefix}.{key}", str(value))

    def delete_by_key(self, table, key, deletes, *, rows=(), everywhere=False):
        """Commits equality deletes on the columns `key`, and new `rows`, through the Java API.

        Deletes and rows are dicts in Iceberg's JSON form of values. A delete goes to the partition
        that its values name or, if `everywhere`, under the table's unpartitioned spec.
        """
        request = {"key": key, "deletes": deletes, "rows": rows, "everywhere": everywhere}
        java = self.session._jvm
        loaded = java.org.apache.iceberg.spark.Spark3Util.loadIcebergTable(
            self.session._jsparkSession, table
        )
        java.limno.EqualityDeletes.commit(loaded, json.dumps(request))
