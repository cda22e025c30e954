"""The table of orders that several scenarios share, and changes to it."""

from dataclasses import dataclass
from pathlib import Path

from bench.engines import TOTALS, quoted
from bench.harness import Bench, Command, Rows

# The columns beside `id`, from a number n.
COLUMNS = """(hash(n, 1) % 1000000)::BIGINT AS customer, (hash(n, 2) % 100000)::BIGINT AS amount,
    'state ' || hash(n, 3) % 7 AS state, DATE '2026-01-01' + (hash(n, 4) % 365)::INT AS day,
    md5(n::TEXT) AS reference"""
NAMES = ["id", "customer", "amount", "state", "day", "reference"]

_ROW_MODES = ", ".join(f"'write.{s}.mode' = 'merge-on-read'" for s in ("delete", "update", "merge"))
# For each kind of table: its format and its properties.
KINDS = {
    "Iceberg, merge-on-read": ("iceberg", _ROW_MODES),
    "Iceberg v3, merge-on-read": ("iceberg", f"'format-version' = 3, {_ROW_MODES}"),
    "Iceberg, copy-on-write": ("iceberg", "'format-version' = 2"),
    "Delta, merge-on-read": ("delta", "'delta.enableDeletionVectors' = true"),
    "Delta, copy-on-write": ("delta", "'delta.enableDeletionVectors' = false"),
    "Hudi, merge-on-read": (
        "hudi",
        "type = 'mor', primaryKey = 'id', hoodie.compact.inline = false",
    ),
    "Hudi, copy-on-write": ("hudi", "primaryKey = 'id'"),
}


@dataclass(frozen=True)
class Table:
    using: str
    path: Path

    def __str__(self) -> str:
        return f"{self.using}.{quoted(self.path, '`')}"

    def totals(self, bench: Bench, *flags: str) -> Command:
        return bench.limno_sql(TOTALS.format(self), *flags)


def creation(bench: Bench, kind: str, source: Path, name: str = "") -> tuple[Table, str]:
    """A table, and the statement that creates it."""
    using, properties = KINDS[kind]
    table = Table(using, bench.directory / (name or kind.replace(",", "").replace(" ", "-")))
    return table, f"CREATE TABLE {table} TBLPROPERTIES ({properties}) AS FROM {quoted(source)}"


def create(bench: Bench, kind: str, source: Path, name: str = "") -> Table:
    table, statement = creation(bench, kind, source, name)
    bench.query(statement)
    return table


def write_parquet(bench: Bench, name: str, query: str) -> Path:
    file = bench.directory / f"{name}.parquet"
    bench.query(f"COPY ({query}) TO {quoted(file)}")
    return file


def write_orders(bench: Bench, rows: int) -> Path:
    return write_parquet(bench, "orders", f"SELECT n AS id, {COLUMNS} FROM range({rows}) AS r (n)")


def write_changes(bench: Bench, rows: int, batch: int, count: int) -> Path:
    """Of random keys. A tenth are deletes, and one key in eleven lies past the table's."""
    # The least hashes are surely among these, and the others need not be sorted.
    share = (1.2 * count + 100) / rows
    query = f"""SELECT if(hash(n, 5) % 10 = 0, 'd', 'u') AS op, id, {COLUMNS} FROM (
        SELECT range AS id, range + {batch + 1} * {2 * rows} AS n FROM range({rows + rows // 10})
        WHERE hash(n) / 2 ^ 64 < {share} ORDER BY hash(n) LIMIT {count})"""
    return write_parquet(bench, f"changes-{batch}", query)


def merge(table: Table, source: str) -> str:
    """As limno and Spark spell it."""
    return f"""MERGE INTO {table} AS t USING {source} AS s ON t.id = s.id
        WHEN MATCHED AND s.op = 'd' THEN DELETE
        WHEN MATCHED THEN UPDATE SET {", ".join(f"{name} = s.{name}" for name in NAMES[1:])}
        WHEN NOT MATCHED AND s.op != 'd' THEN
            INSERT ({", ".join(NAMES)}) VALUES ({", ".join(f"s.{name}" for name in NAMES)})"""


def merge_file(table: Table, changes: Path) -> str:
    return merge(table, f"(FROM {quoted(changes)})")


def expected_totals(bench: Bench, orders: Path, changes: list[Path]) -> Rows:
    """Worked out from the input files alone."""
    parts = [f"(SELECT 0 AS batch, 'u' AS op, id, amount FROM {quoted(orders)} LIMIT 0)"]
    parts += (f"SELECT {i}, op, id, amount FROM {quoted(f)}" for i, f in enumerate(changes, 1))
    latest = f"""(WITH changes AS ({" UNION ALL ".join(parts)})
        SELECT amount FROM {quoted(orders)} ANTI JOIN changes USING (id) UNION ALL
        SELECT arg_max(amount, batch) FROM changes GROUP BY id HAVING arg_max(op, batch) != 'd')"""
    return bench.query(TOTALS.format(latest))
