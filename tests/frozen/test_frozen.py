"""What each release has stored still opens, whole, and takes further changes."""

import json
import tarfile

import pytest

from support.frozen import ARCHIVES, TABLES, at_the_one_path, ingest
from support.rest_server import path_of, start_server
from support.upkeep import VACUUM_ALL

RELEASES = ["0.1.0"]


@pytest.fixture
def limno():
    with at_the_one_path() as command:
        yield command


@pytest.fixture(params=RELEASES)
def record(request, limno):
    """Unpacks a release's warehouse."""
    with tarfile.open(ARCHIVES / f"{request.param}.tar.xz") as archive:
        archive.extractall(limno.directory, filter="data")
    return json.loads((limno.directory / "record.json").read_text())


def test_queries_answer_as_they_did(limno, record):
    answers = record["answers"]
    assert len(answers) > 2 * len(TABLES)
    assert dict(zip(answers, limno.sql(";".join(answers)), strict=True)) == answers


@pytest.mark.parametrize("table", TABLES)
def test_a_table_keeps_its_positions_through_writes_and_upkeep(limno, record, table):
    query = f"FROM {table} ORDER BY id"
    upkeep = f"OPTIMIZE {table} FULL; {VACUUM_ALL.format(t=table)}"
    limno.sql(f"DELETE FROM {table} WHERE id = 50; {upkeep}")

    ingest(limno, table)
    again = f"INSERT INTO {table} (id, zone) VALUES (51, 'z1')"
    limno.sql(f"SET txn_app_id = 'loader'; SET txn_version = 7; {again}")
    *kept, deleted = record["answers"][query]
    assert (deleted["id"], limno.query(query)) == (50, kept)

    with (limno.directory / "changes.csv").open("a") as changes:
        changes.write("d,0,,z0\n")
    ingest(limno, table)
    assert limno.query(query) == kept[1:]


def test_a_branch_is_merged_and_its_mirror_follows(limno, record):
    limno.sql("MERGE BRANCH work")
    limno.run("convert", "db.owner", "--to", "delta")
    mirror = f"delta.`{limno.warehouse}/owner`"
    merged = record["answers"]["FROM db.owner@work ORDER BY id"]
    assert limno.query(f"FROM {mirror} ORDER BY id") == merged
    assert "mirror" in limno.error(f"DELETE FROM {mirror}")


def test_clustering_and_a_reflection_are_still_up_to_date(limno, record):
    history = "DESCRIBE HISTORY db.clustered"
    before, *_, after = limno.sql(f"{history}; OPTIMIZE db.clustered; {history}")
    assert before == after
    plan = limno.run("sql", "-c", "EXPLAIN SELECT sum(price) FROM db.clustered")
    assert "db.totals" in plan.stdout


def test_a_credential_has_the_rights_that_it_had(limno, record):
    with start_server(limno) as server:
        reader = server.stranger.signed_in(record["reader"])
        statuses = [reader.send("GET", path_of(name)).status for name in ("db.iceberg", "db.owner")]
    assert statuses == [200, 403]
