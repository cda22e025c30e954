"""`limno advise` on the user's own table or files: what it learns, and what it measures."""

import json

import pytest

from support.changes import KINDS
from support.command import by_path

COW, MOR = "copy-on-write", "merge-on-read"
OPTIONS = [(name, mode) for name in ("iceberg", "delta", "hudi") for mode in (COW, MOR)]
COUNTS = ("source_rows", "loaded_rows", "commits", "changes", "final_rows", "changes_origin")

# 60 updates, 20 deletes and 20 inserts.
HISTORY = """
    INSERT INTO t SELECT range, md5(range::VARCHAR), range % 2 FROM range(4000);
    UPDATE t SET v = 'new' WHERE id < 60;
    DELETE FROM t WHERE id BETWEEN 50 AND 69;
    INSERT INTO t SELECT range, 'back', range % 2 FROM range(65, 70)
      UNION ALL SELECT range, 'v', range % 2 FROM range(4000, 4015)"""


def counts(advice):
    return tuple(advice["measured"][name] for name in COUNTS)


def results(advice):
    return {(row["format"], row["mode"]): row for row in advice["measured"]["results"]}


def assert_all_measured(advice):
    assert list(results(advice)) == OPTIONS
    for row in results(advice).values():
        assert row["not_measured"] is None
        assert all(row[name] > 0 for name in row if name.endswith(("_seconds", "_bytes")))


@pytest.mark.parametrize("kind", ["iceberg_v2_mor_keyed", "delta_cow", "hudi_v9_mor"])
def test_a_tables_history_is_its_workload_and_is_replayed(limno, advise, kind):
    limno.sql(f"{KINDS[kind].create('t', clauses='PARTITIONED BY (part)')}; {HISTORY}")
    advice = advise("t", "--key", "id", "--measure")
    workload = advice["workload"]
    assert workload["update_share"] == {"value": 0.8, "origin": "history"}
    assert workload["latency_seconds"]["origin"] == "assumed"
    assert any("partitioning by part is left out" in n for n in advice["recommendation"]["notes"])
    assert workload["filter"] == {"value": ["part"], "origin": "table"}
    assert advice["recommendation"]["format"]["choice"] == KINDS[kind].table_format

    assert counts(advice) == (4000, 4000, 3, 100, 4000, "history")
    assert_all_measured(advice)
    for name in ("iceberg", "delta", "hudi"):
        assert results(advice)[name, MOR]["write_bytes"] < results(advice)[name, COW]["write_bytes"]

    limno.sql(
        f"{advice['recommendation']['create_table']}; {advice['recommendation']['copy_rows']}"
    )
    assert limno.rows("FROM t_new ORDER BY id") == limno.rows("FROM t ORDER BY id")


def test_the_latency_is_the_usual_gap_between_commits(limno, advise):
    limno.sql(f"{KINDS['iceberg_v2_cow'].create('t')}; {HISTORY}")
    file = max(limno.warehouse.rglob("*.metadata.json"))
    metadata = json.loads(file.read_text())
    first = metadata["snapshots"][0]["timestamp-ms"] - 10**6
    for entries in metadata["snapshots"], metadata["snapshot-log"]:
        for entry, seconds in zip(entries, (0, 30, 70, 900), strict=True):
            entry["timestamp-ms"] = first + 1000 * seconds
    file.write_text(json.dumps(metadata))
    assert advise("t")["workload"]["latency_seconds"] == {"value": 40, "origin": "history"}


def test_flags_outweigh_the_history_and_a_sample_keeps_its_changes(limno, advise):
    limno.sql(f"{KINDS['iceberg_v2_mor_keyed'].create('t')}; {HISTORY}")
    limno.sql("ALTER TABLE t RENAME COLUMN v TO `the value`; ALTER TABLE t ADD COLUMN late DATE")
    advice = advise("t", "--latency", "1d", "--measure", "--sample-rows", "1000")
    assert advice["workload"]["latency_seconds"] == {"value": 86400, "origin": "given"}
    assert advice["recommendation"]["mode"]["choice"] == COW
    assert_all_measured(advice)
    assert 800 < advice["measured"]["loaded_rows"] < 1200
    assert 10 < advice["measured"]["changes"] < 50


def test_files_are_replayed_with_awkward_names_and_types(limno, advise):
    limno.sql("""
        COPY (SELECT 'it''s ' || range AS "the key", range::SMALLINT AS "order",
                uuid() AS "a.b", TIME '12:00' AS step, [range, NULL] AS gone, MAP {'k': 1.5} AS m,
                {'x': 'nan'::DOUBLE} AS s, TIMESTAMPTZ '2026-01-01 00:00:00Z' AS "at"
              FROM range(300)) TO 'rows.parquet';
        COPY (SELECT * REPLACE (-1 AS "order"), IF("order" < 10, 'd', 'u') AS op
              FROM 'rows.parquet' WHERE "order" < 30) TO 'one.parquet';
        COPY (SELECT * REPLACE ('new ' || "order" AS "the key"), 'c' AS op
              FROM 'rows.parquet' WHERE "order" < 90) TO 'two.parquet'""")
    advice = advise(
        "shop.t", "--data", "rows.parquet", "--changes", "one.parquet", "two.parquet",
        "--op-column", "op", "--key", "the key", "--measure",
    )  # fmt: skip
    assert advice["workload"]["update_share"] == {"value": 0.25, "origin": "files"}
    assert counts(advice) == (380, 300, 2, 120, 380, "files")
    assert advice["measured"]["lookup_columns"] == ["the key"]
    assert_all_measured(advice)
    limno.sql(advice["recommendation"]["create_table"])
    limno.run("ingest", "shop.t", "rows.parquet")
    assert limno.value("SELECT count(*) FROM shop.t") == 300


def test_changes_are_made_up_where_there_are_none_and_said_to_be(limno):
    (limno.directory / "rows.csv").write_text("id,v\n" + "".join(f"{i},v{i}\n" for i in range(400)))
    done = limno.run("advise", "--data", "rows.csv", "--key", "id", "--updates", "25%", "--measure")
    assert done.stderr == ""
    advised, _, measured = " ".join(done.stdout.split()).partition("Measured (by limno")
    assert "a load of 385, then 20 changes in 5 commits, made up from those rows" in measured
    assert "write time bytes written scan time lookup time" in measured
    assert all(f"{name} {mode} " in measured for name, mode in OPTIONS)
    assert "All 6 gave the expected 400 rows" in measured
    assert "[rule of thumb]" in advised
    assert "[rule of thumb]" not in measured


def test_appends_need_no_key_and_a_refusal_spares_the_other_formats(limno, advise):
    path = limno.directory / "events"
    rows = "SELECT range % 5 AS n, {'a b': 1} AS s FROM range(20)"
    table = by_path(path, "delta")
    limno.sql(f"CREATE TABLE {table} AS {rows}; INSERT INTO {table} {rows}")
    advice = advise(path, "--measure")
    assert advice["workload"]["update_share"] == {"value": 0, "origin": "history"}
    assert counts(advice) == (40, 20, 1, 20, 40, "history")
    refused = {key for key, row in results(advice).items() if row["not_measured"]}
    assert refused == {("hudi", COW), ("hudi", MOR)}
    assert results(advice)["hudi", COW]["write_seconds"] is None
    assert by_path(f"{path}_new", "delta") in advice["recommendation"]["create_table"]


def test_expired_commits_are_passed_over(limno, advise):
    limno.sql(f"""{KINDS["iceberg_v2_mor_keyed"].create("t")}; {HISTORY};
        CALL system.expire_snapshots(table => 't', older_than => now(), retain_last => 2)""")
    assert advise("t")["workload"]["update_share"] == {"value": 0, "origin": "history"}


def test_a_replay_needs_a_true_key(limno):
    def error(*flags):
        return limno.run("advise", "t", *flags, status=1).stderr

    limno.sql(f"{KINDS['iceberg_v2_cow'].create('t')}; {HISTORY}; ALTER TABLE t ADD COLUMN n INT")
    assert "needs a key to replay updates" in error("--measure")
    assert "several rows have the same key (part)" in error("--measure", "--key", "part")
    assert "the key (n) is null" in error("--measure", "--key", "n")
    assert "exists, and has columns" in error("--columns", "id INT")
