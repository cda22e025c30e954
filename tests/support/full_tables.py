"""Small tables that have every kind of metadata file."""

from support.command import by_path
from support.upkeep import USING

KINDS = ["iceberg", "iceberg3", "delta_vectors", "hudi6", "hudi9"]
_USING = USING | {"hudi6": USING["hudi9"].replace("'9'", "'6'")}


def create_full_table(limno, kind, path):
    """Returns its name in SQL."""
    using = _USING[kind].split()[0]
    table = by_path(path, using)
    limno.sql(f"""
        CREATE TABLE {table} USING {_USING[kind]} PARTITIONED BY (zone) AS
            SELECT i::INT AS id, (i / 4)::DECIMAL(9, 2) AS price, DATE '2026-01-01' + i::INT AS day,
                {{'tags': ['a', NULL], 'sizes': MAP {{'k': i}}}} AS more, 'z' || i % 2 AS zone
            FROM range(40) r(i);
        {f"CREATE INDEX record_index ON {table} (id);" if using == "hudi" else ""}
        DELETE FROM {table} WHERE id = 3""")
    if using == "delta":
        limno.sql(f"CALL system.rewrite_manifests('{path}')")
    limno.sql(f"UPDATE {table} SET price = 0 WHERE id IN (4, 5)")
    if using == "iceberg":
        changes = limno.directory / "deleted.csv"
        changes.write_text("op,id\nd,6\n")
        limno.run("ingest", path, changes, "--key=id", "--op-column=op", "--deletes=equality")
    return table
