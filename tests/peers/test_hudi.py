"""hudi-rs, through its Python package, reads limno's Hudi tables."""

import pyarrow as pa
import pytest

from hudi import HudiTable
from support import sample
from support.command import quoted
from support.hudi_tables import KEYED, SHORT_MEMORY, create, each_type, each_version, from_corpus
from support.rows import assert_same_rows


def read(table):
    rows = pa.Table.from_batches(HudiTable(str(table.path)).read())
    return rows.select([name for name in rows.column_names if not name.startswith("_hoodie_")])


def tuples(rows):
    return sorted(tuple(row.values()) for row in rows.to_pylist())


@each_version
@each_type
def test_upserts_deletes_overwrites_and_upkeep(limno, kind, version):
    table = create(limno, kind, version, KEYED | SHORT_MEMORY)
    table.sql("""
        INSERT INTO {t} VALUES (1, 1, 'a', 'n'), (2, 1, 'b', 'n'), (3, 1, 'c', 's'),
          (4, 1, 'd', 'n');
        INSERT INTO {t} VALUES (1, 5, 'A', 'n'), (2, 0, 'late', 'n'), (5, 1, 'e', 'w');
        DELETE FROM {t} WHERE id = 4;
        INSERT OVERWRITE {t} PARTITION (zone = 's') VALUES (6, 1, 'f')""")
    rows = [(1, 5, "A", "n"), (2, 1, "b", "n"), (5, 1, "e", "w"), (6, 1, "f", "s")]
    assert tuples(read(table)) == rows

    table.sql("UPDATE {t} SET ts = ts + 1;" * 4)
    assert tuples(read(table)) == [(key, ts + 4, v, zone) for key, ts, v, zone in rows]


def test_every_type_that_it_knows(limno):
    columns = sample.COLUMN_LIST.replace("clock TIMESTAMP_NTZ, ", "")
    table = create(limno, "cow", 6, {}, columns, partition=None)
    source = quoted(sample.write_parquet(limno.directory))
    table.sql(f"INSERT INTO {{t}} SELECT * EXCLUDE (clock) FROM {source}")
    assert_same_rows(read(table), sample.PEERS_ROWS["hudi"])


@pytest.mark.parametrize(
    ("name", "key", "zone"),
    [("cow_v9_txns_simple_overwrite", "txn_id", "region"), ("mor_v8_trips_8i3u1d", "uuid", "city")],
)
def test_commits_to_sparks_table_are_found_through_its_metadata_table(limno, name, key, zone):
    table = from_corpus(limno, name)
    table.sql("DROP INDEX IF EXISTS rider_idx ON {t}")
    for commits in (range(2), range(2, 13)):
        copies = (f"* REPLACE ({key} || '{n}' AS {key}, 'zone{n}' AS {zone})" for n in commits)
        table.sql("".join(f"INSERT INTO {{t}} SELECT {one} FROM {{t}} LIMIT 1;" for one in copies))
        keys = [one for (one,) in table.rows(f"SELECT {key} FROM {{t}} ORDER BY ALL")]
        assert sorted(read(table)[key].to_pylist()) == keys

    # It does go by the metadata table.
    for log in table.metadata.glob("files/.files*"):
        log.unlink()
    assert len(read(table)) < len(keys)
