"""What the other engines are asked to do. Each class loads its libraries when it is made."""

import os
import sys
import sysconfig
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import Any

# Arrow's default, which limno writes with.
ZSTD_LEVEL = 1
TOTALS = "SELECT count(*) AS n, sum(amount) AS total FROM {}"

type Answer = list[list[object]]


def quoted(text: object, mark: str = "'") -> str:
    return mark + str(text).replace(mark, mark * 2) + mark


def metadata_file(path: str) -> str:
    """The newest metadata of an Iceberg table that lies at a path."""
    files = Path(path).glob("metadata/v*.metadata.json")
    return str(max(files, key=lambda file: int(file.name[1:].partition(".")[0])))


def totals_of(tables: Any) -> Answer:
    """Of Arrow tables or batches."""
    import pyarrow.compute

    parts = [(len(part), pyarrow.compute.sum(part["amount"]).as_py() or 0) for part in tables]
    return [[sum(column) for column in zip(*parts, strict=True)]]


class Engine:
    def __init__(self, stack: ExitStack) -> None:
        self.pid = os.getpid()


class DuckDB(Engine):
    def __init__(self, stack: ExitStack) -> None:
        import duckdb

        super().__init__(stack)
        self._connection = duckdb.connect(config={"autoinstall_known_extensions": False})
        self._load("avro", "iceberg", "delta")

    def _load(self, *names: str) -> None:
        packages = Path(sysconfig.get_path("purelib"))
        for name in names:
            [extension] = packages.glob(f"duckdb_extension_{name}/**/{name}.duckdb_extension")
            self._connection.load_extension(str(extension))

    @staticmethod
    def scan(using: str, path: str) -> str:
        return f"{using}_scan({quoted(metadata_file(path) if using == 'iceberg' else path)})"

    def sql(self, *statements: str) -> Answer:
        """The rows of all of them."""
        results = (self._connection.execute(statement) for statement in statements)
        return [list(row) for result in results for row in result.fetchall()]

    def totals(self, using: str, path: str) -> Answer:
        return self.sql(TOTALS.format(self.scan(using, path)))

    def tpch_queries(self) -> Answer:
        self._load("tpch")
        return self.sql("SELECT query FROM tpch_queries() ORDER BY query_nr")


class Polars(Engine):
    def __init__(self, stack: ExitStack) -> None:
        import polars

        super().__init__(stack)
        self._polars = polars

    def totals(self, using: str, path: str) -> Answer:
        polars = self._polars
        rows = (
            polars.scan_iceberg(metadata_file(path))
            if using == "iceberg"
            else polars.scan_delta(path)
        )
        return [list(rows.select(polars.len(), polars.col("amount").sum()).collect().row(0))]


class PyIceberg(Engine):
    def totals(self, using: str, path: str) -> Answer:
        from pyiceberg.table import StaticTable

        table = StaticTable.from_metadata(metadata_file(path))
        return totals_of([table.scan(selected_fields=("amount",)).to_arrow()])

    def plan(self, metadata: str, condition: str) -> Answer:
        """The names of the files to read."""
        from pyiceberg.table import StaticTable

        tasks = StaticTable.from_metadata(metadata).scan(condition).plan_files()
        return [[Path(task.file.file_path).name] for task in tasks]


class Hudi(Engine):
    def totals(self, using: str, path: str) -> Answer:
        from hudi import HudiTable

        return totals_of(HudiTable(path).read())


class Deltalake(Engine):
    def __init__(self, stack: ExitStack) -> None:
        import deltalake

        super().__init__(stack)
        self._deltalake = deltalake
        self._codec = deltalake.WriterProperties(compression="ZSTD", compression_level=ZSTD_LEVEL)

    def totals(self, using: str, path: str) -> Answer:
        queries = self._deltalake.QueryBuilder().register("t", self._deltalake.DeltaTable(path))
        result = queries.execute(TOTALS.format("t")).read_all()
        return [[column[0].as_py() for column in result.columns]]

    def find(self, path: str, name: str) -> Answer:
        """Only loads the list of files, and is told which of them is sought."""
        uris = self._deltalake.DeltaTable(path).file_uris()
        return [[Path(uri).name] for uri in uris if uri.endswith(name)]

    def checkpoint(self, path: str) -> None:
        self._deltalake.DeltaTable(path).create_checkpoint()

    def load(self, path: str, file: str) -> None:
        import pyarrow.dataset

        rows = pyarrow.dataset.dataset(file).scanner().to_reader()
        self._deltalake.write_deltalake(path, rows, mode="append", writer_properties=self._codec)

    def merge(self, path: str, *files: str) -> None:
        """One MERGE for each file, whose column `op` says 'd' for a delete."""
        import pyarrow.parquet

        table = self._deltalake.DeltaTable(path)
        for file in files:
            changes = pyarrow.parquet.read_table(file)
            values = {name: f"s.{name}" for name in changes.column_names if name != "op"}
            merge = table.merge(changes, "t.id = s.id", "s", "t", writer_properties=self._codec)
            merge = merge.when_matched_delete("s.op = 'd'").when_matched_update(values)
            merge.when_not_matched_insert(values, "s.op != 'd'").execute()

    def optimize(self, path: str, target: int, zorder: list[str]) -> None:
        optimizer = self._deltalake.DeltaTable(path).optimize
        if zorder:
            optimizer.z_order(zorder, target_size=target, writer_properties=self._codec)
        else:
            optimizer.compact(target_size=target, writer_properties=self._codec)


class Spark(Engine):
    """With Delta's and Iceberg's jars."""

    def __init__(self, stack: ExitStack) -> None:
        sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
        from support.spark import jars, spark_session

        cores = len(os.sched_getaffinity(0))
        settings = {
            "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
            "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
            "spark.sql.parquet.compression.codec": "zstd",
            "spark.hadoop.parquet.compression.codec.zstd.level": ZSTD_LEVEL,
            "spark.databricks.delta.snapshotPartitions": cores,
            # These undo what suits only the tests' tiny tables.
            "spark.master": f"local[{cores}]",
            "spark.driver.memory": "8g",
            "spark.driver.extraJavaOptions": "-Duser.timezone=UTC",
            "spark.sql.shuffle.partitions": cores,
            "spark.sql.adaptive.enabled": True,
            "spark.sql.codegen.wholeStage": True,
            "spark.sql.codegen.factoryMode": "FALLBACK",
        }
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        session = spark_session(directory, jars("delta", "iceberg"), settings)
        self._spark = stack.enter_context(session)
        self.pid = self._spark._jvm.java.lang.ProcessHandle.current().pid()

    def sql(self, statement: str) -> Answer:
        # A table may have been put back behind Spark's back.
        self._spark._jvm.org.apache.spark.sql.delta.DeltaLog.clearCache()
        return [list(row) for row in self._spark.sql(statement).collect()]

    def totals(self, using: str, path: str) -> Answer:
        self._spark.read.format(using).load(path).createOrReplaceTempView("t")
        return [list(row) for row in self._spark.sql(TOTALS.format("t")).collect()]

    def optimize(self, path: str, target: int, zorder: list[str]) -> None:
        self._spark.conf.set("spark.databricks.delta.optimize.maxFileSize", target)
        order = f"ZORDER BY ({', '.join(zorder)})" if zorder else ""
        self.sql(f"OPTIMIZE delta.{quoted(path, '`')} {order}")


ENGINES = {engine.__name__: engine for engine in Engine.__subclasses__()}
