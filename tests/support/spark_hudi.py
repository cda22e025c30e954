"""Spark with Hudi's bundle, in one JVM for all the tests."""

import os
from contextlib import contextmanager

import pyarrow.parquet

from support.hudi_tables import COLUMNS
from support.spark import jars, spark_session

# The embedded timeline server would listen on every address.
NO_SERVER = {"hoodie.embed.timeline.server": "false", "hoodie.write.markers.type": "DIRECT"}


@contextmanager
def start_spark(directory):
    # Hudi takes these as the defaults of every write, those of procedures included.
    defaults = "".join(f"{key} {value}\n" for key, value in NO_SERVER.items())
    (directory / "hudi-defaults.conf").write_text(defaults)
    os.environ["HUDI_CONF_DIR"] = str(directory)
    options = ["-Djdk.attach.allowAttachSelf=true", "-Djol.skipHotspotSAAttach=true"]
    settings = {
        "spark.serializer": "org.apache.spark.serializer.KryoSerializer",
        "spark.kryo.registrator": "org.apache.spark.HoodieSparkKryoRegistrar",
        "spark.sql.extensions": "org.apache.spark.sql.hudi.HoodieSparkSessionExtension",
        "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.hudi.catalog.HoodieCatalog",
        "spark.default.parallelism": 1,
    }
    with spark_session(directory, jars("hudi"), settings, options) as session:
        for key, value in NO_SERVER.items():
            session.conf.set(key, value)
        yield session


class Spark:
    """Reads and writes tables by path, with no options but those that a test gives."""

    def __init__(self, session, directory):
        self.session = session
        self._result = directory / "spark-result"

    def frame(self, table, options=None):
        frame = self.session.read.format("hudi").options(**options or {}).load(str(table.path))
        return frame.drop(*(name for name in frame.columns if name.startswith("_hoodie_")))

    def rows(self, table, options=None, columns=("id", "ts", "v", "zone")):
        return sorted(tuple(row) for row in self.frame(table, options).select(*columns).collect())

    def arrow(self, table):
        self.frame(table).coalesce(1).write.parquet(str(self._result), mode="overwrite")
        return pyarrow.parquet.read_table(self._result)

    def write(self, table, rows, options=None, columns=COLUMNS):
        """Upserts a data frame, or the rows of a VALUES list."""
        if isinstance(rows, str):
            pairs = (column.split() for column in columns.split(", "))
            casts = (
                f"CAST(nullif(col{n}, NULL) AS {kind}) AS {name}"
                for n, (name, kind) in enumerate(pairs, 1)
            )
            rows = self.session.sql(f"SELECT {', '.join(casts)} FROM VALUES {rows}")
        settings = {"hoodie.table.name": table.path.name, **NO_SERVER, **(options or {})}
        rows.write.format("hudi").options(**settings).mode("append").save(str(table.path))

    def sql(self, table, *statements):
        """Runs statements in which the table is `t`, and returns the rows of the last."""
        name = table.path.name
        self.session.sql(f"DROP TABLE IF EXISTS {name}")
        if table.path.exists():
            self.session.sql(f"CREATE TABLE {name} USING hudi LOCATION '{table.path}'")
        return [self.session.sql(statement).collect() for statement in statements][-1]
