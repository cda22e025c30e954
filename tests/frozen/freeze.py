"""Stores a warehouse that this version has written, for later ones to open.

    PYTHONPATH=tests python tests/frozen/freeze.py

Run it for a release that stores anything in a new way. An archive is never changed or removed.
"""

import json
import tarfile

from support.frozen import ARCHIVES, CHANGES, TABLES, at_the_one_path, ingest
from support.rest_server import start_server

ROWS = """SELECT i::INT AS id, (i / 4)::DECIMAL(9, 2) AS price, DATE '2026-01-01' + i::INT AS day,
    {{'tags': ['ä', NULL], 'sizes': MAP {{'k': i}}}} AS more, 'z' || i % 2 AS zone
    FROM range({}, {}) r(i)"""


def write_table(limno, table, using):
    limno.sql(
        f"""CREATE TABLE {table} USING {using} PARTITIONED BY (zone) AS {ROWS.format(0, 20)};
        SET txn_app_id = 'loader'; SET txn_version = 7; INSERT INTO {table} {ROWS.format(20, 40)};
        OPTIMIZE {table} ZORDER BY (id, day);
        ALTER TABLE {table} ADD COLUMN note STRING;
        UPDATE {table} SET price = 0, note = 'free' WHERE id IN (4, 5);
        DELETE FROM {table} WHERE id = 3""",
    )
    if using.startswith("hudi"):
        limno.sql(f"CREATE INDEX record_index ON {table} (id)")
    ingest(limno, table, *(["--deletes=equality"] if using.startswith("iceberg") else []))
    changes = f"SELECT id, _change_type, _commit_version FROM table_changes('{table}', 0)"
    return [f"FROM {table} ORDER BY id", f"{changes} ORDER BY ALL"]


def write_warehouse(limno):
    """Returns the queries whose answers must last."""
    (limno.directory / "changes.csv").write_text(CHANGES)
    queries = [query for table in TABLES for query in write_table(limno, table, TABLES[table])]
    limno.sql(
        f"""CREATE TABLE db.clustered CLUSTER BY (id, day) AS {ROWS.format(0, 20)};
        INSERT INTO db.clustered {ROWS.format(20, 40)}; OPTIMIZE db.clustered;
        CREATE REFLECTION totals ON db.clustered DIMENSIONS (zone) MEASURES (sum(price));
        CREATE TABLE db.owner LOCATION '{limno.warehouse}/owner' AS {ROWS.format(0, 20)};
        CREATE TAG first; CREATE BRANCH work; DELETE FROM db.owner@work WHERE id = 1""",
    )
    limno.run("convert", "db.owner", "--to", "delta")
    return [
        *queries,
        "SELECT zone, sum(price) FROM db.clustered GROUP BY ALL ORDER BY ALL",
        *(f"FROM db.owner@{reference} ORDER BY id" for reference in ("main", "first", "work")),
        f"FROM delta.`{limno.warehouse}/owner` ORDER BY id",
        "SHOW TABLES IN db",
    ]


def without_owner(member):
    return member.replace(uid=0, gid=0, uname="", gname="", deep=False)


def main():
    with at_the_one_path() as limno:
        answers = {query: limno.query(query) for query in write_warehouse(limno)}
        with start_server(limno) as server:
            reader = server.principal("reader", "read --table db.iceberg")
        record = json.dumps({"answers": answers, "reader": reader})
        (limno.directory / "record.json").write_text(record)

        version = limno.run("--version").stdout.split()[1]
        with tarfile.open(ARCHIVES / f"{version}.tar.xz", "x:xz") as archive:
            for name in ("warehouse", "changes.csv", "record.json"):
                archive.add(limno.directory / name, name, filter=without_owner)


if __name__ == "__main__":
    main()
