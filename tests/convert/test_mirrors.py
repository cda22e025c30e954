"""Each format's own peer reads a mirror to its owner's rows."""

import random
import re

import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable

from support import sample
from support.command import quoted
from support.conversions import (
    FORMATS,
    MASKING,
    convert,
    each_direction,
    each_in_place,
    location,
    mirrored_rows,
    name_of,
    open_iceberg,
    peer_read,
    tuples,
    with_deletes,
)
from support.rows import assert_same_rows
from support.upkeep import Table, create, files_in


def contents(directory):
    return {file: file.read_bytes() for file in files_in(directory)}


@each_direction
@pytest.mark.parametrize("partition", ["zone", None])
def test_the_peer_reads_the_same_rows_before_and_after_a_sync(limno, owner, mirror, partition):
    table, rows = with_deletes(limno, owner, partition)
    before = contents(table.path)
    assert "both have 28 rows; checksums agree on the 28 " in convert(table, mirror)
    assert mirrored_rows(table, mirror) == rows
    assert before.items() <= contents(table.path).items()
    assert tuples(peer_read(table.path, owner)) == rows
    assert tuples(limno.scan(table.path)) == rows

    table.sql("""
        DELETE FROM {t} WHERE id = 9;
        INSERT INTO {t} VALUES (40, 1, 'new')""")
    assert mirrored_rows(table, mirror) == rows
    convert(table, mirror)
    assert mirrored_rows(table, mirror) == [row for row in rows if row[0] != 9] + [(40, 1, "new")]


@each_direction
def test_a_second_run_touches_only_what_changed(limno, owner, mirror):
    table, _ = with_deletes(limno, owner)
    convert(table, mirror)

    def files():
        return {file for file in files_in(limno.warehouse) if file.parent.name != "pins"}

    before = files()
    output = convert(table, mirror)
    assert "up to date" in output
    assert "agree on the 0 " in output
    assert files() == before

    table.sql("INSERT INTO {t} VALUES (40, 1, 'new'), (41, 1, 'new')")
    output = convert(table, mirror)
    assert re.search(r"`: (shared|rewrote) 1 file; \d files unchanged", output)
    assert "both have 30 rows; checksums agree on the 2 " in output


REASONS = {
    ("iceberg", "delta"): [],
    ("delta", "iceberg"): [],
    ("hudi", "iceberg"): ["its rows are in logs, which only Hudi reads"],
    ("hudi", "delta"): ["its rows are in logs, which only Hudi reads"],
    ("iceberg", "hudi"): ["some of its rows are deleted, and the format has no masks"] * 2,
    ("delta", "hudi"): ["some of its rows are deleted, and the format has no masks"] * 2
    + ["it does not hold the column zone"] * 2,
}


@each_direction
def test_a_dry_run_names_the_files_that_are_then_rewritten(limno, owner, mirror):
    table, _ = with_deletes(limno, owner)
    before = contents(limno.warehouse / "db")
    named = re.findall(r"would rewrite (/\S+(?: 1\S+)?): (.*)", convert(table, mirror, "--dry-run"))
    assert contents(limno.warehouse / "db") == before
    assert sorted(reason for _, reason in named) == sorted(REASONS[owner, mirror])
    assert {path for path, _ in named} <= set(map(str, before))

    convert(table, mirror)
    used = table.paths(f"SELECT DISTINCT _file FROM {name_of(table, mirror)}")
    owners = {file.stat().st_ino for file in before}
    assert sum(file.stat().st_ino not in owners for file in used) == len(named)


@pytest.mark.parametrize("mirror", ["delta", "hudi"])
def test_equality_deletes_and_deletion_vectors(limno, mirror):
    table = create(limno, "iceberg3")
    table.sql("INSERT INTO {t} SELECT i, 0, 'z' FROM range(5) r(i); DELETE FROM {t} WHERE id = 0")
    (limno.directory / "new.csv").write_text("id,n,zone\n1,9,z\n")
    limno.run("ingest", table, "new.csv", "--key", "id", "--deletes", "equality")
    assert table.rows("SELECT count(*) FROM {t}.delete_files WHERE content = 2") == [(1,)]
    convert(table, mirror)
    assert mirrored_rows(table, mirror) == [(1, 9, "z"), (2, 0, "z"), (3, 0, "z"), (4, 0, "z")]


@each_direction
def test_every_type(limno, owner, mirror):
    rows = sample.PEERS_ROWS[mirror]
    columns = sample.COLUMN_LIST
    if "clock" not in rows.column_names:
        columns = columns.replace("clock TIMESTAMP_NTZ, ", "")
    table = create(limno, MASKING[owner], columns=columns, partition=None)
    source = quoted(sample.write_parquet(limno.directory))
    table.sql(f"INSERT INTO {{t}} SELECT {', '.join(rows.column_names)} FROM {source}")
    assert "rewrote" not in convert(table, mirror)
    assert_same_rows(peer_read(location(table.path, mirror), mirror), rows)
    table.sql(
        "UPDATE {t} SET id = 0 WHERE id = 0" if owner != "hudi" else "UPDATE {t} SET flag = flag"
    )
    convert(table, mirror)
    assert_same_rows(peer_read(location(table.path, mirror), mirror), rows)


@pytest.mark.parametrize(("owner", "mirror"), [("iceberg", "delta"), ("delta", "iceberg")])
def test_statistics_lose_no_row(limno, owner, mirror):
    table = create(limno, owner, columns=sample.COLUMN_LIST, partition=None)
    sample.insert_with_limno(limno, table, file_per_row=True)
    convert(table, mirror)
    sample.assert_filters_hold(limno, name_of(table, mirror))


@each_in_place
def test_the_peer_prunes_by_partitions_and_statistics(limno, owner, mirror):
    table = create(limno, owner)
    table.sql("INSERT INTO {t} VALUES (1, 5, 'a'), (2, 6, 'a'), (9, NULL, 'b')")
    convert(table, mirror)
    if mirror == "iceberg":
        peer = open_iceberg(table.path)
        assert [field.name for field in peer.spec().fields] == ["zone"]
        for condition in ("zone = 'b'", "id > 2", "n IS NULL"):
            assert [task.file.record_count for task in peer.scan(condition).plan_files()] == [1]
    else:
        import pyarrow as pa

        files = pa.table(DeltaTable(table.path).get_add_actions(flatten=True))
        columns = ("partition.zone", "min.id", "max.id", "null_count.n")
        assert tuples(files, columns) == [("a", 1, 2, 0), ("b", 9, 9, 1)]


@pytest.mark.parametrize("mirror", ["delta", "hudi"])
def test_iceberg_columns_that_were_renamed_swapped_and_added_again(limno, mirror):
    table = create(limno, "iceberg", columns="id INT, a INT, b INT, c INT", partition=None)
    table.sql("INSERT INTO {t} VALUES (1, 10, 20, 30)")
    convert(table, mirror)
    table.sql("""
        ALTER TABLE {t} DROP COLUMN c;
        ALTER TABLE {t} ADD COLUMN c INT""")
    convert(table, mirror)
    assert mirrored_rows(table, mirror, ["id", "c"]) == [(1, None)]
    table.sql("""
        ALTER TABLE {t} RENAME COLUMN a TO x;
        ALTER TABLE {t} RENAME COLUMN b TO a;
        ALTER TABLE {t} RENAME COLUMN x TO b;
        INSERT INTO {t} VALUES (2, 11, 21, 31)""")
    assert ("rewrote" in convert(table, mirror)) == (mirror == "hudi")
    assert mirrored_rows(table, mirror, ["id", "a", "b", "c"]) == [
        (1, 20, 10, None),
        (2, 21, 11, 31),
    ]


def test_delta_columns_that_are_mapped_renamed_and_widened(limno):
    table = Table(limno)
    table.sql("""
        CREATE TABLE {t} (id INT, a INT, zone STRING) USING delta PARTITIONED BY (zone)
          TBLPROPERTIES ('delta.columnMapping.mode' = 'name', 'delta.enableTypeWidening' = 'true');
        INSERT INTO {t} VALUES (1, 10, 'z')""")
    convert(table, "iceberg")
    table.sql("""
        ALTER TABLE {t} RENAME COLUMN a TO n;
        ALTER TABLE {t} ALTER COLUMN n TYPE BIGINT;
        INSERT INTO {t} VALUES (2, 5000000000, 'z')""")
    assert "rewrote" not in convert(table, "iceberg")
    assert mirrored_rows(table, "iceberg") == [(1, 10, "z"), (2, 5000000000, "z")]

    table.sql("ALTER TABLE {t} ALTER COLUMN id TYPE DOUBLE")
    assert "rewrote 2 files: it holds id in a form" in convert(table, "iceberg")
    assert mirrored_rows(table, "iceberg") == [(1.0, 10, "z"), (2.0, 5000000000, "z")]


@pytest.mark.parametrize("owner", ["delta", "hudi"])
def test_a_column_added_to_files_without_ids(limno, owner):
    table = create(limno, owner, columns="id INT, s STRUCT<a: INT>, zone STRING")
    table.sql("INSERT INTO {t} VALUES (1, {'a': 5}, 'z')")
    convert(table, "iceberg")
    table.sql("ALTER TABLE {t} ADD COLUMN n INT; INSERT INTO {t} VALUES (2, {'a': 6}, 'y', 7)")
    assert "rewrote" not in convert(table, "iceberg")
    rows = [(1, {"a": 5}, None), (2, {"a": 6}, 7)]
    assert mirrored_rows(table, "iceberg", ["id", "s", "n"]) == rows


def test_partitioning_that_changed_or_that_delta_lacks(limno):
    table = create(limno, "iceberg", partition="bucket(1, id)")
    table.sql("INSERT INTO {t} VALUES (1, 0, 'a'), (2, 0, 'b'); INSERT INTO {t} VALUES (3, 0, 'a')")
    assert "not carried over: partitioning by bucket[1] of id" in convert(table, "delta")
    table.sql("ALTER TABLE {t} ADD PARTITION FIELD zone")
    output = convert(table, "delta")
    assert "rewrote 1 file: it holds several values of the partition column zone" in output
    assert DeltaTable(table.path).metadata().partition_columns == ["zone"]
    assert mirrored_rows(table, "delta") == [(1, 0, "a"), (2, 0, "b"), (3, 0, "a")]


def test_a_default_that_old_files_lack(limno):
    table = create(limno, "iceberg3", columns="id INT, zone STRING")
    table.sql("INSERT INTO {t} VALUES (1, 'z'); ALTER TABLE {t} ADD COLUMN n INT DEFAULT 5")
    assert "rewrote 1 file: it does not hold the column n" in convert(table, "delta")
    assert mirrored_rows(table, "delta") == [(1, 5, "z")]


@pytest.mark.parametrize("mirror", FORMATS)
def test_rows_come_back_after_a_restore(limno, mirror):
    table, rows = with_deletes(limno, "delta" if mirror == "iceberg" else "iceberg")
    convert(table, mirror)
    table.sql("DELETE FROM {t} WHERE id IN (0, 2) OR zone = 'a:b%'")
    convert(table, mirror)
    table.sql("RESTORE TABLE {t} TO VERSION AS OF 3")
    convert(table, mirror)
    assert mirrored_rows(table, mirror) == rows


@pytest.mark.parametrize("owner", FORMATS)
def test_random_changes_with_both_mirrors(limno, owner):
    choose = random.Random(owner)
    table = create(limno, MASKING[owner])
    for turn in range(5):
        table.sql(f"""
            INSERT INTO {{t}} SELECT i, 0, 'z' || i % 2 FROM range({turn}0, {turn}9) r(i);
            DELETE FROM {{t}} WHERE id % 7 = {choose.randrange(7)};
            UPDATE {{t}} SET n = n + 1 WHERE id % 5 = {choose.randrange(5)};
            {choose.choice(["", "OPTIMIZE {t}"])}""")
        for mirror in set(FORMATS) - {owner}:
            convert(table, mirror)
            assert mirrored_rows(table, mirror) == table.rows()


@pytest.mark.parametrize("mirror", ["delta", "hudi"])
def test_a_type_that_the_format_lacks_is_refused(limno, mirror):
    table = create(limno, "iceberg", columns="id INT, token UUID", partition=None)
    before = files_in(limno.warehouse / "db")
    error = limno.run("convert", table, "--to", mirror, status=1).stderr
    assert "column token" in error
    assert "UUID" in error
    assert files_in(limno.warehouse / "db") == before


@each_direction
def test_a_damaged_file_commits_nothing(limno, owner, mirror):
    table, _ = with_deletes(limno, owner)
    [file] = table.paths("SELECT _file FROM {t} WHERE id = 2")
    whole = file.read_bytes()
    footer = pq.ParquetFile(file)
    chunk = footer.metadata.row_group(0).column(footer.schema.names.index("id"))
    start = chunk.dictionary_page_offset or chunk.data_page_offset
    file.write_bytes(whole[:start] + bytes(40) + whole[start + 40 :])
    before = table.files()
    assert file.name in limno.run("convert", table, "--to", mirror, status=1).stderr
    assert table.files() == before
    assert not (location(table.path, "hudi") / ".hoodie/hoodie.properties").exists()

    file.write_bytes(whole)
    assert "both have 28 rows" in convert(table, mirror)


def test_verification_sees_a_mirror_whose_values_differ(limno):
    table = create(limno, "hudi9", partition=None)
    twin = create(limno, "hudi9", "twin", partition=None)
    for each, value in ((table, 1), (twin, 2)):
        each.sql(f"INSERT INTO {{t}} VALUES (1, 0, 'z'); UPDATE {{t}} SET n = {value}")
        convert(each, "delta")
    [own], [other] = (list(each.path.rglob("*.pq")) for each in (table, twin))
    own.write_bytes(other.read_bytes())
    (table.path / "_limno/delta.verified").unlink()
    for _ in range(2):
        assert "checksum" in limno.run("convert", table, "--to", "delta", status=1).stderr
