"""Who may write and who may delete, before and after a change of owner."""

import json
import shutil

import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake
from deltalake.exceptions import DeltaError

from support.command import by_path, quoted
from support.conversions import (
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
from support.pyiceberg_catalog import open_catalog
from support.upkeep import EXPIRE, ORPHANS, VACUUM_ALL, age, create, files_in, litter

ONE_MORE = pa.table({"id": pa.array([50], "int32"), "n": pa.array([5], "int32"), "zone": ["f"]})


def clean(limno, name):
    """Deletes all that upkeep can."""
    age(*files_in(limno.warehouse / "db"))
    calls = (EXPIRE + ORPHANS).replace("'{t}'", quoted(name))
    limno.sql(calls + VACUUM_ALL.replace("{t}", str(name)))


def refusal(table, mirror, *flags):
    return table.limno.run("convert", table, "--to", mirror, *flags, status=1).stderr


@each_direction
def test_writes_through_a_mirror_are_refused(limno, owner, mirror):
    table, rows = with_deletes(limno, owner)
    convert(table, mirror)
    name = name_of(table, mirror)
    before = files_in(limno.warehouse / "db")
    for statement in (
        f"INSERT INTO {name} VALUES (99, 0, 'z')",
        f"DELETE FROM {name} WHERE id = 1",
        f"OPTIMIZE {name}",
        f"ALTER TABLE {name} ADD COLUMN more INT",
    ):
        assert f"mirror of a table of format {owner}" in limno.error(statement)
    limno.error(f"CREATE OR REPLACE TABLE {name} (id INT)")
    limno.error(f"ALTER TABLE {name} UNSET TBLPROPERTIES ('limno.v1.mirror.of')")
    assert files_in(limno.warehouse / "db") == before
    assert mirrored_rows(table, mirror) == rows


def test_deltalake_neither_writes_to_a_mirror_nor_vacuums_it(limno):
    table, _ = with_deletes(limno, "iceberg")
    convert(table, "delta")
    table.age()
    before = table.files()
    with pytest.raises(DeltaError, match="limnoMirrorV1"):
        DeltaTable(table.path).vacuum(0, False, enforce_retention_duration=False, full=True)
    with pytest.raises(DeltaError, match="limnoMirrorV1"):
        write_deltalake(table.path, ONE_MORE, mode="append")
    assert table.files() >= before


def test_rows_that_another_engine_added_to_a_mirror_are_not_undone(limno):
    table, rows = with_deletes(limno, "delta")
    convert(table, "iceberg")
    assert open_iceberg(table.path).properties["gc.enabled"] == "false"
    (limno.directory / "other").mkdir()
    catalog = open_catalog(limno.directory / "other")
    catalog.create_namespace("db")
    catalog.register_table("db.t", open_iceberg(table.path).metadata_location).append(ONE_MORE)
    for flags in ([], ["--own"]):
        assert "another engine has written to the mirror" in refusal(table, "iceberg", *flags)
    assert mirrored_rows(table, "iceberg") == [*rows, (50, 5, "f")]


@each_direction
def test_upkeep_of_either_keeps_the_files_of_the_other(limno, owner, mirror):
    table, rows = with_deletes(limno, owner)
    convert(table, mirror)
    table.sql("INSERT OVERWRITE {t} VALUES (70, 0, 'k 1')")
    [unshared] = table.paths("SELECT _file FROM {t}")
    table.sql("INSERT OVERWRITE {t} VALUES (80, 0, 'k 1')")
    orphan = litter(table.path / "stray.bin")

    clean(limno, name_of(table, mirror))
    limno.run("maintain", name_of(table, mirror))
    assert orphan.exists()
    assert unshared.exists()
    assert table.rows() == [(80, 0, "k 1")]

    clean(limno, table)
    assert not orphan.exists()
    assert not unshared.exists()
    assert mirrored_rows(table, mirror) == rows

    convert(table, mirror)
    clean(limno, name_of(table, mirror))
    assert table.rows() == mirrored_rows(table, mirror) == [(80, 0, "k 1")]
    assert not list(table.path.rglob("*.pq"))


def test_hudis_own_cleaning_keeps_a_file_until_the_mirror_lets_go(limno):
    table = create(limno, "hudi")
    table.sql("""
        ALTER TABLE {t} SET TBLPROPERTIES ('hoodie.clean.commits.retained' = '1');
        INSERT INTO {t} VALUES (1, 0, 'z')""")
    [first] = table.paths("SELECT _file FROM {t}")
    convert(table, "iceberg")
    table.sql("UPDATE {t} SET n = n + 1;" * 5)
    assert len(list(first.parent.glob("*.parquet"))) < 6
    assert mirrored_rows(table, "iceberg") == [(1, 0, "z")]

    convert(table, "iceberg")
    clean(limno, name_of(table, "iceberg"))
    convert(table, "iceberg")
    clean(limno, table)
    assert not first.exists()
    assert mirrored_rows(table, "iceberg") == [(1, 5, "z")]


def test_damaged_pins_stop_upkeep_until_the_next_conversion(limno):
    table, _ = with_deletes(limno, "iceberg")
    convert(table, "delta")
    [pins] = (table.path / "_limno/pins").iterdir()
    pins.write_bytes(pins.read_bytes()[:-20])
    assert pins.name in table.error(EXPIRE)
    convert(table, "delta")
    table.sql(EXPIRE)


@each_direction
def test_dropping_a_mirror_leaves_the_owner_as_it_was(limno, owner, mirror):
    table, rows = with_deletes(limno, owner)
    before = files_in(limno.warehouse / "db")
    convert(table, mirror)
    limno.sql(f"DROP TABLE {name_of(table, mirror)} PURGE")
    assert files_in(limno.warehouse / "db") == before
    assert table.rows() == rows


@each_in_place
def test_an_owner_with_a_mirror_is_not_purged(limno, owner, mirror):
    table, rows = with_deletes(limno, owner)
    convert(table, mirror)
    before = table.files()
    assert f"a mirror of format {mirror} uses the files" in table.error("DROP TABLE {t} PURGE")
    assert table.files() == before
    assert mirrored_rows(table, mirror) == rows


@each_direction
def test_the_new_owner_takes_writes_and_outlives_the_old(limno, owner, mirror):
    table, rows = with_deletes(limno, owner)
    convert(table, mirror)
    table.sql("DELETE FROM {t} WHERE id = 0")
    assert "would become the owner" in convert(table, mirror, "--own", "--dry-run")
    table.sql("DELETE FROM {t} WHERE id = 1")
    assert "is now the owner" in convert(table, mirror, "--own")
    assert "is the owner already" in convert(table, mirror, "--own")
    assert f"mirror of a table of format {mirror}" in table.error("DELETE FROM {t}")

    name = name_of(table, mirror)
    limno.sql(f"UPDATE {name} SET n = 9 WHERE id = 2; INSERT INTO {name} VALUES (40, 0, 'k 1')")
    clean(limno, name)
    assert table.rows() == rows[2:]
    changed = [(2, 9, None), *rows[3:], (40, 0, "k 1")]
    assert mirrored_rows(table, mirror) == changed

    table.sql("DROP TABLE {t} PURGE")
    clean(limno, name)
    path = quoted(location(table.path, mirror))
    table.sql(f"CREATE TABLE {{t}} USING {mirror} LOCATION {path}")
    assert table.rows() == mirrored_rows(table, mirror) == changed


def test_deltalake_writes_to_a_new_owner(limno):
    table = create(limno, "iceberg")
    table.sql("INSERT INTO {t} VALUES (1, 0, 'z')")
    convert(table, "delta", "--own")
    write_deltalake(table.path, ONE_MORE, mode="append")
    convert(table, "iceberg")
    assert table.rows() == tuples(peer_read(table.path, "iceberg")) == [(1, 0, "z"), (50, 5, "f")]


@pytest.mark.parametrize(("owner", "mirror"), [("iceberg", "delta"), ("delta", "iceberg")])
def test_there_and_back(limno, owner, mirror):
    table, rows = with_deletes(limno, owner)
    convert(table, mirror, "--own")
    name = name_of(table, mirror)
    limno.sql(f"DELETE FROM {name} WHERE id = 0; INSERT INTO {name} VALUES (40, 0, 'new')")
    assert "rewrote" not in convert(table, owner, "--own")
    assert "mirror" in limno.error(f"DELETE FROM {name}")
    table.sql("DELETE FROM {t} WHERE id = 1")
    clean(limno, table)
    convert(table, mirror)
    clean(limno, name)
    rows = [*rows[2:], (40, 0, "new")]
    assert table.rows() == tuples(peer_read(table.path, owner)) == rows
    assert mirrored_rows(table, mirror) == rows


@pytest.mark.parametrize("heir", ["iceberg", "delta"])
def test_a_handover_that_was_cut_short_loses_no_row(limno, heir):
    table, rows = with_deletes(limno, "delta")
    convert(table, "iceberg")
    table.sql("DELETE FROM {t} WHERE id = 0")
    # The owner's first commit of a handover, which comes before the last sync.
    log = sorted((table.path / "_delta_log").glob("*.json"))
    actions = [json.loads(line) for line in log[0].read_text().splitlines()]
    [action] = [each for each in actions if "metaData" in each]
    action["metaData"]["configuration"] |= {
        "limno.v1.mirror.of": "iceberg",
        "limno.v1.mirror.id": "ab",
    }
    log[0].with_name(f"{len(log):020}.json").write_text(json.dumps(action))
    assert "mirror" in table.error("DELETE FROM {t}")

    convert(table, heir, "--own")
    limno.sql(f"DELETE FROM {name_of(table, heir)} WHERE id = 1")
    assert mirrored_rows(table, heir) == rows[2:]


@pytest.mark.parametrize("kind", ["BRANCH", "TAG"])
def test_a_table_that_another_reference_has_keeps_its_owner(limno, kind):
    table, _ = with_deletes(limno, "iceberg")
    limno.sql(f"CREATE {kind} old")
    assert f"it is also {table}@old" in refusal(table, "delta", "--own")

    limno.sql(f"DROP {kind} old")
    convert(table, "delta", "--own")


def test_a_version_from_before_a_handover_purges_nothing_of_the_new_owner(limno):
    table, rows = with_deletes(limno, "iceberg")
    limno.sql("CREATE BRANCH unused; DROP BRANCH unused")
    commit = limno.rows("SHOW LOG")[0][0]
    convert(table, "delta", "--own")
    limno.sql(f"CREATE BRANCH old AT {commit}; DROP TABLE {table} PURGE")

    assert "shares its directory" in limno.error(f"DROP TABLE {table}@old PURGE")
    assert limno.rows(f"FROM {name_of(table, 'delta')} ORDER BY id") == rows


def test_a_failed_handover_leaves_the_owner_writable(limno):
    table = create(limno, "iceberg", columns="id INT, _hoodie_is_deleted BOOLEAN", partition=None)
    table.sql("INSERT INTO {t} VALUES (1, true), (2, false)")
    assert "do not read back alike" in refusal(table, "hudi", "--own")
    assert not location(table.path, "hudi").exists()
    table.sql("DELETE FROM {t} WHERE id = 1" + ";" + EXPIRE)
    assert table.rows() == [(2, False)]


def test_a_table_that_is_no_mirror_is_left_alone(limno):
    table, twin = create(limno, "iceberg"), create(limno, "delta", "twin")
    limno.sql(f"CREATE TABLE {by_path(location(table.path, 'hudi'), 'hudi')} (id INT)")
    before = files_in(limno.warehouse / "db")
    for flags in ([], ["--own"]):
        assert "is not a mirror" in refusal(table, "hudi", *flags)
    assert "of format iceberg already" in refusal(table, "iceberg")
    assert files_in(limno.warehouse / "db") == before

    shutil.copytree(twin.path / "_delta_log", table.path / "_delta_log")
    assert "is a mirror that limno made" in refusal(table, "delta")


def test_a_directory_in_hudis_way_is_left_alone(limno):
    table, _ = with_deletes(limno, "iceberg")
    theirs = litter(location(table.path, "hudi") / "notes.txt")
    for flags in ([], ["--own"]):
        assert "to itself" in refusal(table, "hudi", *flags)
    assert files_in(theirs.parent) == {theirs}


def test_one_conversion_at_a_time(limno):
    table = create(limno, "iceberg")
    litter(table.path / "_limno/lock", days=0)
    assert "another conversion holds the lock" in refusal(table, "delta")


def test_an_owner_that_is_restored_to_its_days_as_a_mirror_stays_the_owner(limno):
    table, rows = with_deletes(limno, "iceberg")
    convert(table, "delta")
    table.sql("INSERT INTO {t} VALUES (40, 0, 'z')")
    convert(table, "delta", "--own")
    name = name_of(table, "delta")
    limno.sql(f"RESTORE TABLE {name} TO VERSION AS OF 0; INSERT INTO {name} VALUES (41, 0, 'z')")
    assert mirrored_rows(table, "delta") == [*rows, (41, 0, "z")]
    assert "limnoMirrorV1" not in DeltaTable(table.path).protocol().writer_features


@pytest.mark.parametrize(("mirror", "value"), [("iceberg", "metadata"), ("delta", "_delta_log")])
def test_a_mirror_spares_a_partition_that_is_named_as_its_metadata(limno, mirror, value):
    limno.sql("""CREATE TABLE db.t (id INT, zone STRING) USING hudi PARTITIONED BY (zone)
        TBLPROPERTIES (type = 'mor', 'hoodie.datasource.write.hive_style_partitioning' = 'false');
        INSERT INTO db.t VALUES (1, 'a')""")
    limno.run("convert", "db.t", "--to", mirror)
    limno.sql(f"INSERT INTO db.t VALUES (2, '{value}'); UPDATE db.t SET id = 3 WHERE id = 2")
    name = by_path(limno.warehouse / "db/t", mirror)
    clean(limno, name)
    limno.sql(f"DROP TABLE {name} PURGE")
    assert limno.rows("SELECT id FROM db.t ORDER BY id") == [(1,), (3,)]


@each_direction
def test_the_name_is_moved_as_the_command_says(limno, owner, mirror):
    table, rows = with_deletes(limno, owner)
    if owner == "iceberg":
        table.sql(
            "ALTER TABLE {t} SET TBLPROPERTIES ('write.metadata.previous-versions-max' = '1')"
        )
    output = convert(table, mirror, "--own")
    limno.run("maintain", table)
    limno.sql(output.partition("To give its name to the owner:")[2])
    table.sql("DELETE FROM {t} WHERE id = 0")
    assert table.rows() == mirrored_rows(table, mirror) == rows[1:]
    assert tuples(limno.scan(location(table.path, mirror))) == rows[1:]


def test_a_former_owner_that_has_lost_its_name_is_purged_by_its_path(limno):
    table, rows = with_deletes(limno, "iceberg")
    convert(table, "delta", "--own")
    limno.sql(f"DROP TABLE {table}; DROP TABLE {by_path(table.path, 'iceberg')} PURGE")
    assert not list(table.path.glob("metadata/*"))
    assert mirrored_rows(table, "delta") == rows


@each_in_place
def test_an_owner_that_cannot_be_purged_keeps_its_name(limno, owner, mirror):
    table, rows = with_deletes(limno, owner)
    convert(table, mirror)
    assert "uses the files" in limno.error(f"DROP TABLE {table} PURGE")
    assert table.rows() == rows
