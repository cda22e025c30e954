"""Spark on a Hive Metastore, with all three formats in one JVM."""

import os
from contextlib import contextmanager

from support.spark import SparkEngine, jars, spark_session
from support.spark_hudi import NO_SERVER

CATALOGS = {
    "iceberg": "org.apache.iceberg.spark.SparkSessionCatalog",
    "delta": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
    "hudi": "org.apache.spark.sql.hudi.catalog.HoodieCatalog",
}
EXTENSIONS = [
    "io.delta.sql.DeltaSparkSessionExtension",
    "org.apache.spark.sql.hudi.HoodieSparkSessionExtension",
]


@contextmanager
def start_spark(directory, uri):
    """Yields a function that gives the session for a format."""
    # Hudi's sync has an address of its own for the metastore.
    hudi = NO_SERVER | {"hoodie.datasource.hive_sync.metastore.uris": uri}
    (directory / "hudi-defaults.conf").write_text("".join(f"{k} {v}\n" for k, v in hudi.items()))
    os.environ["HUDI_CONF_DIR"] = str(directory)
    settings = {
        "spark.sql.catalogImplementation": "hive",
        "spark.hadoop.hive.metastore.uris": uri,
        "spark.hadoop.hive.exec.scratchdir": str(directory / "scratch"),
        "spark.sql.extensions": ",".join(EXTENSIONS),
        "spark.serializer": "org.apache.spark.serializer.KryoSerializer",
        "spark.default.parallelism": 1,
        "spark.databricks.delta.snapshotPartitions": 1,
        "spark.jars": jars("iceberg", "delta", "hudi").replace(":", ","),
    }
    with spark_session(directory, "", settings) as parent:

        def session_for(table_format):
            session = parent.newSession()
            catalog = "spark.sql.catalog.spark_catalog"
            for key, value in (hudi | {catalog: CATALOGS[table_format]}).items():
                session.conf.set(key, value)
            session.conf.set(f"{catalog}.type", "hive")
            return SparkEngine(session, directory)

        yield session_for
