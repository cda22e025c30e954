"""What expiry, VACUUM and the removal of orphans do to a table's files."""

import json
import shutil
from pathlib import Path
from uuid import UUID

import pyarrow.parquet
import pytest

from support import hudi_tables
from support.command import by_path, quoted
from support.hudi_tables import KEYED, NO_SERVICES, SHORT_MEMORY, each_layout, properties_clause
from support.pyiceberg_catalog import open_catalog
from support.upkeep import (
    EXPIRE,
    MANIFESTS,
    ORPHANS,
    ROWS,
    UNCHECKED,
    VACUUM_ALL,
    Table,
    age,
    create,
    each_format,
    each_kind,
    files_in,
    litter,
    with_history,
)


def data_files(table):
    hidden = {"_delta_log", ".hoodie"}
    return {file for file in table.path.rglob("*.parquet") if not hidden & set(file.parts)}


def is_overwritten(file):
    """Whether it holds a row of the first statement of `with_history`."""
    with pyarrow.parquet.ParquetFile(file) as parquet:
        return any(row.get("n") == 0 for row in parquet.read().to_pylist())


def live_files(table):
    return table.paths("SELECT DISTINCT _file FROM {t}")


def rewrite_metadata(table, change):
    file = max(table.path.glob("metadata/*.metadata.json"))
    metadata = json.loads(file.read_text())
    change(metadata)
    file.write_text(json.dumps(metadata))


@each_kind
def test_vacuum_deletes_what_its_dry_run_lists_and_leaves_the_rows(limno, kind):
    table = with_history(limno, kind)
    first = next(filter(is_overwritten, data_files(table)))
    stray = litter(first.with_name("stray.parquet"))
    before = table.files()

    listed = table.paths(UNCHECKED + "VACUUM {t} RETAIN 0 HOURS DRY RUN")
    assert table.files() == before
    table.sql(VACUUM_ALL)

    assert before - table.files() == listed
    assert {first, stray} <= listed
    assert table.rows() == ROWS
    if kind in ("delta", "hudi"):
        assert data_files(table) == live_files(table)
    assert not list(table.path.glob("_change_data/**/*.parquet"))

    tidy = table.files()
    table.sql(VACUUM_ALL + ORPHANS)
    assert table.files() == tidy


@each_kind
def test_the_defaults_keep_every_version_and_every_young_file(limno, kind):
    table = with_history(limno, kind)
    # As old as the files of a table that was quiet until its last few commits.
    age(*(file for file in table.files() if file.suffix not in (".json", ".commit")))
    old = litter(table.path / "old.parquet")
    for name in ("_SUCCESS", ".hidden", "_temporary/part.parquet"):
        litter(table.path / name)
    litter(table.path / "uncommitted.parquet", days=2)
    before = table.files()

    table.sql("CALL system.expire_snapshots('{t}')")
    assert table.files() == before
    assert table.paths(ORPHANS.replace("')", "', dry_run => true)")) == {old}
    table.sql("VACUUM {t}")
    assert before - table.files() == {old}


@pytest.mark.parametrize("retain", ["", "RETAIN 2 HOURS"])
def test_a_short_retention_of_deltas_own_spares_a_running_writers_files(limno, retain):
    table = with_history(limno, "delta")
    table.sql("""ALTER TABLE {t} SET TBLPROPERTIES
                 ('delta.deletedFileRetentionDuration' = 'interval 1 hours')""")
    young, old = (litter(table.path / f"{days}.parquet", days) for days in (0.5, 1.5))

    table.sql(f"VACUUM {{t}} {retain}")
    assert (young.exists(), old.exists()) == (True, False)
    table.sql(f"{UNCHECKED} VACUUM {{t}} {retain}")
    assert not young.exists()


@pytest.mark.parametrize(
    "undo",
    ["CREATE OR REPLACE TABLE {t} AS SELECT 1 AS id", "RESTORE TABLE {t} TO VERSION AS OF 1"],
)
def test_deltas_retention_outlives_what_resets_its_properties(limno, undo):
    table = with_history(limno, "delta")
    kept = {"delta.deletedFileRetentionDuration": "interval 365 days"}
    table.sql(f"ALTER TABLE {{t}} SET {properties_clause(kept | {'other': 'gone'})}; {undo}")

    shown = dict(table.rows("SHOW TBLPROPERTIES {t}"))
    assert kept.items() <= shown.items()
    assert "other" not in shown


@each_format
@pytest.mark.parametrize(
    "name", ["notes/a.txt", "in.parquet", f"part-0-{UUID(int=1)}-c000.parquet"]
)
def test_no_table_is_made_over_files_that_it_would_take_for_orphans(limno, tmp_path, kind, name):
    theirs = litter(tmp_path / name)
    located = f"TABLE t USING {kind} LOCATION {quoted(tmp_path)} AS SELECT 1 AS id"
    statements = [f"CREATE {located}", f"CREATE TABLE {by_path(tmp_path, kind)} (id INT)"]
    if kind == "iceberg":
        statements.append(f"CREATE TABLE t (id INT); CREATE OR REPLACE {located}")
    for statement in statements:
        assert f"holds other files, such as {name}" in limno.error(statement)
    assert files_in(tmp_path) == {theirs}


def backdate(metadata):
    for entry in metadata["snapshots"] + metadata["snapshot-log"]:
        entry["timestamp-ms"] -= 10 * 24 * 3600 * 1000


def test_a_version_stays_that_was_current_until_a_fast_forward(limno):
    table = create(limno, "iceberg")
    table.sql("INSERT INTO {t} VALUES (1, 1, 'n'); ALTER TABLE {t} CREATE BRANCH b")
    table.sql("INSERT INTO {t}.branch_b VALUES (2, 2, 'n');" * 2)
    rewrite_metadata(table, backdate)

    table.sql("CALL system.fast_forward('{t}', 'main', 'b'); VACUUM {t}")

    assert table.rows("SELECT id FROM {t} TIMESTAMP AS OF now() - INTERVAL 1 DAY") == [(1,)]


def test_the_version_that_was_current_at_the_cutoff_stays(limno):
    table = with_history(limno, "iceberg")
    rewrite_metadata(table, backdate)
    table.sql("INSERT OVERWRITE {t} VALUES (9, 9, 'n'); CALL system.expire_snapshots('{t}')")

    assert table.rows("SELECT count(*) FROM {t}.snapshots") == [(2,)]
    assert table.rows("SELECT * FROM {t} VERSION AS OF 4 ORDER BY id") == ROWS


@each_format
def test_links_lead_no_deletion_out_of_the_table(limno, kind, tmp_path):
    table = with_history(limno, kind)
    partition = next(iter(live_files(table))).parent
    outside = Path(shutil.move(partition, tmp_path / "outside"))
    partition.symlink_to(outside)
    (table.path / "linked.parquet").symlink_to(litter(tmp_path / "precious.parquet"))
    litter(outside / "stray.parquet")
    table.age()
    before = files_in(tmp_path)

    table.sql(VACUUM_ALL + EXPIRE)

    assert files_in(tmp_path) == before
    assert table.rows() == ROWS


@each_format
def test_a_file_that_a_live_link_leads_to_is_no_orphan(limno, kind):
    table = with_history(limno, kind)
    live = min(live_files(table))
    live.symlink_to(live.rename(table.path / "moved.bin"))
    table.age()
    table.sql(ORPHANS)
    assert table.rows() == ROWS


@each_format
@pytest.mark.parametrize("other", ["iceberg", "delta", "hudi"])
def test_a_nested_table_stops_the_search_for_orphans(limno, kind, other):
    table, nested = with_history(limno, kind), with_history(limno, other, "nested")
    shutil.copytree(nested.path, table.path / "inner")
    litter(table.path / "stray.parquet")
    table.age()
    before = table.files()

    for statement in (ORPHANS, VACUUM_ALL):
        assert "another table" in table.error(statement)
    assert table.files() == before


@pytest.mark.parametrize(
    ("kind", "other", "folder"),
    [
        ("iceberg", "delta", "_delta_log"),
        ("delta", "iceberg", "metadata"),
        ("hudi", "iceberg", "metadata"),
        ("delta", "hudi", ".hoodie"),
    ],
)
def test_another_formats_metadata_over_the_same_files_stops_everything(limno, kind, other, folder):
    table, twin = with_history(limno, kind), with_history(limno, other, "twin")
    shutil.copytree(twin.path / folder, table.path / folder)
    before = table.files()

    for statement in (EXPIRE, ORPHANS, VACUUM_ALL):
        assert f"format {other} shares its directory" in table.error(statement)
    assert table.files() == before


def test_another_iceberg_table_in_the_directory_stops_the_search(limno):
    table = with_history(limno, "iceberg")
    catalog = open_catalog(limno.warehouse)
    schema = catalog.load_table("db.t").schema()
    catalog.create_table("db.lodger", schema, location=str(table.path))
    table.age()
    assert "belongs to another table" in table.error(ORPHANS)


def test_a_copy_frees_nothing_of_the_original(limno, tmp_path):
    table = with_history(limno, "iceberg")
    copy = shutil.copytree(table.path, tmp_path / "copy")
    before = table.files()
    for path in (copy, table.path):
        assert "read-only" in limno.error(VACUUM_ALL.replace("{t}", by_path(path)))
    assert table.files() == before


def test_an_unreadable_manifest_stops_everything(limno):
    table = with_history(limno, "iceberg")
    manifest = min(table.paths("SELECT path FROM {t}.manifests"))
    table.age()
    for damage in (lambda: manifest.write_bytes(manifest.read_bytes()[:-20]), manifest.unlink):
        damage()
        before = table.files()
        for statement in (EXPIRE, ORPHANS):
            assert manifest.name in table.error(statement)
        assert table.files() == before


def test_files_registered_from_elsewhere_stay(limno, tmp_path):
    table = create(limno, "iceberg", columns="id INT", partition=None)
    files = [tmp_path / "a.parquet", table.path / ".." / "b.parquet"]
    for file in files:
        limno.sql(f"COPY (SELECT 1 AS id) TO {quoted(file.resolve())}")
    open_catalog(limno.warehouse).load_table("db.t").add_files([str(file) for file in files])
    table.sql("INSERT OVERWRITE {t} VALUES (2)")

    done = limno.run("sql", "-c", EXPIRE.replace("{t}", str(table)))

    assert "left 2 files outside" in done.stderr
    assert all(file.exists() for file in files)


def test_statistics_files_stay_as_long_as_their_snapshots(limno):
    table = with_history(limno, "iceberg")
    names = ("old.stats", "new.stats", "partitions.parquet")
    old, new, partitions = (litter(table.path / "metadata" / name) for name in names)

    def add_statistics(metadata):
        def entry(index, file):
            snapshot = metadata["snapshots"][index]["snapshot-id"]
            return {"snapshot-id": snapshot, "statistics-path": file.as_uri()}

        metadata["statistics"] = [entry(0, old), entry(-1, new)]
        metadata["partition-statistics"] = [entry(-1, partitions)]

    rewrite_metadata(table, add_statistics)
    assert table.rows(ORPHANS) == []
    [counts] = table.sql(EXPIRE)[0]
    assert counts["deleted_statistics_files_count"] == 1
    assert [old.exists(), new.exists(), partitions.exists()] == [False, True, True]


@pytest.mark.parametrize(
    ("spelling", "is_understood"),
    [
        ("file:{}", True),
        ("file://localhost{}", True),
        ("/.//{}", True),
        ("file://elsewhere{}", False),
        ("hdfs://namenode:8020{}", False),
    ],
)
def test_a_path_in_another_spelling_is_never_taken_for_an_orphan(limno, spelling, is_understood):
    table = with_history(limno, "delta")
    live = live_files(table)
    for commit in table.path.glob("_delta_log/*.json"):
        prefix = spelling.format(table.path)
        commit.write_text(commit.read_text().replace('"path":"', f'"path":"{prefix}/'))
    stray = litter(table.path / "stray.parquet")
    age(*data_files(table))

    if is_understood:
        assert table.paths(ORPHANS) == {stray}
    else:
        assert "cannot tell whether" in table.error(ORPHANS)
        assert stray.exists()
        assert table.paths(ORPHANS.replace("')", "', prefix_mismatch_mode => 'IGNORE')")) == {stray}
    table.sql(EXPIRE)
    assert all(file.exists() for file in live)


def test_a_search_can_be_narrowed_to_a_directory(limno):
    table = with_history(limno, "iceberg")
    inside = litter(table.path / "data" / "stray.parquet")
    litter(table.path / "metadata" / "stray.avro")
    search = f"CALL system.remove_orphan_files(table => '{{t}}', location => '{table.path}/data')"
    assert table.paths(search) == {inside}


def test_unused_schemas_and_specs_go_when_asked(limno):
    table = with_history(limno, "iceberg")
    table.sql("""
        ALTER TABLE {t} ADD COLUMN a INT; ALTER TABLE {t} ADD COLUMN b INT;
        ALTER TABLE {t} DROP COLUMN b; ALTER TABLE {t} DROP PARTITION FIELD zone;
        INSERT OVERWRITE {t} VALUES (1, 1, 'n', 1); INSERT INTO {t} VALUES (2, 2, 'n', 2)""")
    table.sql(EXPIRE.replace("HOUR)", "HOUR, clean_expired_metadata => true)"))

    loaded = open_catalog(limno.warehouse).load_table("db.t")
    # The schema that has b stays, as an equality delete may be keyed on it.
    assert (sorted(loaded.schemas()), list(loaded.specs())) == ([1, 2], [1])
    assert loaded.scan().to_arrow().num_rows == 2


def test_delta_keeps_its_log_for_an_hour_and_its_transactions_for_ever(limno):
    table = create(limno, "delta")
    table.sql("SET txn_app_id = 'feed'; SET txn_version = 3; INSERT INTO {t} VALUES (0, 0, 'n')")
    table.sql("UPDATE {t} SET n = n + 1;" * 12 + EXPIRE)
    assert (table.path / f"_delta_log/{0:020}.json").exists()

    table.age(days=1)
    table.sql(EXPIRE)

    assert min(int(file.name[:20]) for file in table.path.glob("_delta_log/0*")) == 10
    table.sql("SET txn_app_id = 'feed'; SET txn_version = 3; INSERT INTO {t} VALUES (9, 9, 'n')")
    assert table.rows() == [(0, 12, "n")]


def test_delta_finds_removed_files_whose_commits_have_left_the_log(limno):
    table = with_history(limno, "delta")
    table.sql(MANIFESTS)
    for commit in sorted(table.path.glob("_delta_log/*.json"))[:-1]:
        commit.unlink()
    assert table.rows("VACUUM {t} DRY RUN") == []
    table.sql(VACUUM_ALL)
    assert data_files(table) == live_files(table)


def test_delta_restores_no_version_that_a_running_vacuum_is_deleting(limno):
    table = with_history(limno, "delta")
    saved = {file: file.read_bytes() for file in data_files(table)}
    table.sql(VACUUM_ALL)
    # As just after its first commit.
    max(table.path.glob("_delta_log/*.json")).unlink()
    for file, content in saved.items():
        file.write_bytes(content)

    assert "VACUUM has begun" in table.error("RESTORE TABLE {t} TO VERSION AS OF 1")
    table.sql("RESTORE TABLE {t} TO VERSION AS OF 4")


def test_a_delta_feature_that_limno_lacks_stops_vacuum(limno):
    table = with_history(limno, "delta")
    protocol = {"minReaderVersion": 1, "minWriterVersion": 7, "writerFeatures": ["novel"]}
    (table.path / f"_delta_log/{5:020}.json").write_text(json.dumps({"protocol": protocol}))
    assert "novel" in table.error(VACUUM_ALL)


@each_layout
def test_hudi_keeps_what_a_savepoint_or_a_pending_write_needs(limno, version):
    table = hudi_tables.create(limno, "cow", version, KEYED | NO_SERVICES)
    touch = "UPDATE {t} SET ts = ts + 1;"
    table.sql("INSERT INTO {t} VALUES (1, 0, 'a', 'n');" + touch * 3)
    commits = table.instants("commit")
    [saved] = table.timeline_files(f"{commits[0]}*.commit")
    saved.with_suffix(".savepoint").write_bytes(b"")
    pending = table.die_writing("1, 99, 'slow', 'n'")
    (table.path / ".hoodie/.heartbeat" / pending).write_text("")  # a live Java writer's
    table.sql(touch * 2)
    begun = table.data_files(f"*{pending}*")
    failed = litter(begun[0].with_name(f"lost-0_0-0-1_{int(pending) + 1}.parquet"))

    table.sql(VACUUM_ALL)

    assert table.data_files(f"*{pending}*") == begun
    assert not failed.exists()
    assert not table.data_files(f"*{commits[1]}*")
    for index in (0, 3):
        assert table.rows(f"SELECT ts FROM {{t}} VERSION AS OF {commits[index]}") == [(index,)]


@each_layout
def test_hudi_forgets_its_archive_but_no_transaction_and_reads_no_version_in_part(limno, version):
    memory = SHORT_MEMORY | {"hoodie.clean.automatic": "false"}
    table = hudi_tables.create(limno, "cow", version, KEYED | memory)
    feed = "SET txn_app_id = 'a = b'; SET txn_version = 3;"
    table.sql(feed + "INSERT INTO {t} VALUES (1, 0, 'a', 'n'), (2, 0, 'b', 's')")
    table.sql("UPDATE {t} SET ts = ts + 1 WHERE id = 2;" * 10)
    commits = table.instants("commit")

    table.sql(EXPIRE.replace("HOUR)", "HOUR, retain_last => 4)"))

    assert commits[0] not in table.instants("commit")
    assert len(table.rows(f"SELECT * FROM {{t}} VERSION AS OF {commits[-4]}")) == 2
    # The commit that wrote n's first file is forgotten, so nothing would miss that file.
    table.sql("UPDATE {t} SET ts = 1 WHERE id = 1;" * 2)
    table.sql("CALL system.run_clean(table => '{t}', retain_commits => 1)")
    assert "expired" in table.error(f"SELECT * FROM {{t}} VERSION AS OF {commits[-1]}")
    table.sql(feed + "INSERT INTO {t} VALUES (9, 9, 'again', 'n')")
    assert table.rows() == [(1, 1, "a", "n"), (2, 10, "b", "s")]


def test_hudi_remembers_when_the_commit_of_a_live_log_completed(limno):
    settings = KEYED | SHORT_MEMORY | {"hoodie.compact.inline": "false"}
    table = hudi_tables.create(limno, "mor", 9, settings)
    table.sql("INSERT INTO {t} VALUES (1, 0, 'a', 'n');" + "UPDATE {t} SET ts = ts + 1;" * 9)
    with_logs = table.instants("deltacommit")[1:]
    table.sql(EXPIRE)
    assert table.instants("deltacommit")[-9:] == with_logs


@each_format
def test_rewriting_manifests_leaves_fewer_to_read_and_then_does_nothing(limno, kind):
    table = create(limno, kind)
    if kind == "hudi":
        table.sql("ALTER TABLE {t} SET TBLPROPERTIES ('hoodie.archive.automatic' = 'false')")
    table.sql("".join(f"INSERT INTO {{t}} VALUES ({i}, 0, 'z{i % 3}');" for i in range(33)))
    before = table.files()
    planned = table.rows(MANIFESTS.replace("')", "', dry_run => true)"))
    assert table.files() == before

    [(rewritten, added)] = table.rows(MANIFESTS)

    assert planned == [(rewritten, added)]
    assert rewritten > added == 1
    assert table.rows(MANIFESTS) == [(0, 0)]
    assert table.rows("SELECT sum(id) FROM {t}") == [(sum(range(33)),)]


def test_rewritten_manifests_are_ordered_by_partition(limno):
    table = Table(limno)
    table.sql("CREATE TABLE {t} (id INT, p INT) PARTITIONED BY (p)")
    table.sql("INSERT INTO {t} SELECT i, i FROM range(8) r(i);" * 3 + MANIFESTS)
    entries = open_catalog(limno.warehouse).load_table("db.t").inspect.entries().to_pylist()
    partitions = [entry["data_file"]["partition"]["p"] for entry in entries]
    assert partitions == sorted(list(range(8)) * 3)
    assert [entry["sequence_number"] for entry in entries] == [1, 2, 3] * 8


def test_a_delta_vacuum_frees_files_though_its_own_commit_would_clean_the_log(limno):
    table = with_history(limno, "delta")
    table.sql("""ALTER TABLE {t} SET TBLPROPERTIES
        ('delta.checkpointInterval' = 1, 'delta.logRetentionDuration' = 'interval 0 seconds')""")
    table.sql(VACUUM_ALL)

    [[detail]] = table.sql("DESCRIBE DETAIL {t}")
    assert len(list(table.path.glob("zone=*/*"))) == detail["numFiles"]
