import subprocess

import pytest

from support.command import CHECKOUT
from support.jvm import TOOLS
from support.spark import JAVA_HOME, SparkEngine, jars, spark_session

SETTINGS = {
    "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
    "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
    "spark.delta.logStore.class": "LinkingLogStore",
    "spark.databricks.delta.snapshotPartitions": 1,
    "spark.databricks.delta.retentionDurationCheck.enabled": False,
    "spark.sql.sources.parallelPartitionDiscovery.parallelism": 1,
    # Spark's usual form.
    "spark.sql.parquet.outputTimestampType": "INT96",
    "spark.sql.parquet.int96RebaseModeInWrite": "CORRECTED",
}


@pytest.fixture(scope="session")
def spark_jvm(tmp_path_factory):
    classes = tmp_path_factory.mktemp("classes")
    libraries = f"{jars('delta')}:{TOOLS}/spark/python/pyspark/jars/*"
    source = CHECKOUT / "tests/support/LinkingLogStore.java"
    javac = [JAVA_HOME / "bin/javac", "-proc:none", "-cp", libraries, "-d", classes, source]
    subprocess.run(javac, check=True)
    class_path = f"{jars('delta')}:{classes}"
    with spark_session(tmp_path_factory.mktemp("spark"), class_path, SETTINGS) as session:
        yield session


@pytest.fixture
def spark(spark_jvm, tmp_path):
    return SparkEngine(spark_jvm, tmp_path)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "t"
