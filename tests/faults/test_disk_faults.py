"""Each kind of change meets each kind of fault at its system calls on a local disk.

A few faults of each change are picked by LIMNO_SEED. `make faults` tries them all.
"""

import itertools
import random
import re

import pytest

from support.faulty_disk import (
    FAIL_AFTER,
    FAIL_BEFORE,
    NO_SPACE,
    PROCEED,
    WRITE_HALF,
    Disk,
    image_of,
    restore,
    run_on_faulty_disk,
)
from support.file_order import newest_metadata
from support.operations import AGE_SECONDS, CASES, FIRST_ROWS, Operation, Subject, litter
from support.trials import SEED, try_some
from support.upkeep import USING

# A lock's few bytes are written whole or not at all.
LEAST_TORN_BYTES = 64
CONFIG = "by_path/.hoodie/hoodie.properties"


def is_first_commit_or_config(entry):
    is_commit = re.fullmatch(r"by_path/\.hoodie/(timeline/)?[\d_]+\.(delta)?commit", entry.path)
    return is_commit or entry.path == CONFIG


class Recording:
    """One run's calls, and each state of the files that a sudden end could have left."""

    def __init__(self, subject):
        self.calls = []
        self.images = {}
        self._chance = random.Random(SEED)
        self._is_torn = False
        with Disk(subject.limno.warehouse) as self._disk:
            status, message = run_on_faulty_disk(subject.limno, subject.arguments, self._decide)
            assert status == 0, message
            self.confirmed = self._cut_power()

    def _cut_power(self):
        """With none of what was not synced, and with a random half."""
        return [
            self._disk.image(lambda: False),
            self._disk.image(lambda: self._chance.random() < 0.5),
        ]

    def _decide(self, call):
        if call.changes_files:
            fault = "torn file" if self._is_torn else "crash"
            self.images.setdefault(self._disk.image(), (fault, call))
        if call.name == "sync":
            for image in self._cut_power():
                self.images.setdefault(image, ("power cut", call))
            self._disk.sync(call.path)
        if self._is_torn:
            self._is_torn = False
            return PROCEED
        self.calls.append(call)
        self._is_torn = call.name == "write" and call.size >= LEAST_TORN_BYTES
        return WRITE_HALF if self._is_torn else PROCEED


def failing_at(point, verdict):
    numbers = itertools.count()

    def decide(call):
        number = next(numbers)
        is_hit = number >= point and call.needs_space if verdict == NO_SPACE else number == point
        return verdict if is_hit else PROCEED

    return decide


def shape_of(image):
    """What two images have in common that differ only in their random names and times."""
    return tuple(
        sorted(
            (
                re.sub(r"[0-9a-f-]{8,}|_\d+-\d+-\d+_?|-\d+-", "*", entry.path),
                size_class(entry.content),
            )
            for entry in image
        )
    )


def size_class(content):
    """Half of a file is in another class than the whole."""
    return -1 if content is None else len(content).bit_length()


def test_no_power_cut_leaves_a_hudi_compaction_looking_like_javas(limno):
    """Java's have no heartbeat, and are left alone for minutes."""
    images = Recording(Subject(limno, "update_and_services", "hudi9")).images
    checked = 0
    for paths in ({entry.path for entry in image} for image in images):
        pending = re.findall(r"t/.hoodie/timeline/(\d+).compaction.inflight", " ".join(paths))
        if pending and not any(re.search(rf"{pending[0]}_\d+.commit$", path) for path in paths):
            assert f"db/t/.hoodie/.heartbeat/{pending[0]}" in paths
            checked += 1
    assert checked > 0


def test_optimize_finishes_a_hudi_compaction_that_was_killed(limno):
    subject = Subject(limno, "compact", "hudi9")
    images = Recording(subject).images
    killed = next(i for i in images if any(e.path.endswith("compaction.inflight") for e in i))
    restore(limno.warehouse, killed)
    [plan] = limno.warehouse.glob("db/t/.hoodie/timeline/*.compaction.requested")
    limno.run(*subject.arguments)

    assert list(plan.parent.glob(f"{plan.name.partition('.')[0]}_*.commit"))


def test_a_killed_hudi_creation_leaves_no_table_without_its_rows(limno):
    subject = Subject(limno, "create_by_path", "hudi9", str(limno.warehouse / "by_path"))
    subject.new = limno.query(FIRST_ROWS)
    images = [i for i in Recording(subject).images if any(map(is_first_commit_or_config, i))]
    early = [image for image in images if all(entry.path != CONFIG for entry in image)]
    first_whole = next(image for image in images if image not in early)
    for image, rows in [(early[0], None), (first_whole, subject.new)]:
        restore(limno.warehouse, image)
        assert subject.rows() == rows

    restore(limno.warehouse, early[0])
    limno.run(*subject.arguments)
    assert subject.rows() == subject.new
    assert len(list(limno.warehouse.glob("by_path/zone*/*.parquet"))) == 2

    restore(limno.warehouse, early[0])
    limno.sql(f"CREATE TABLE {subject.table} USING {USING['hudi9']} AS {FIRST_ROWS}")
    marks = limno.warehouse.glob("by_path/*/.hoodie_partition_metadata")
    assert (subject.rows(), list(marks)) == (subject.new, [])


def test_a_live_hudi_creator_keeps_its_commit_from_a_second_one(limno):
    subject = Subject(limno, "create_by_path", "hudi9", str(limno.warehouse / "by_path"))
    images = Recording(subject).images
    restore(limno.warehouse, next(i for i in images if any(map(is_first_commit_or_config, i))))
    [heartbeat] = limno.warehouse.glob("by_path/.hoodie/.heartbeat/*")
    heartbeat.write_text("")  # as if on another machine
    [commit] = limno.warehouse.glob("by_path/.hoodie/timeline/*commit")
    was_kept = []

    def let_the_first_die_at_the_third_try(call):
        if call.name == "unlink" and call.path.endswith(".hoodie/lock") and len(was_kept) < 3:
            was_kept.append(commit.exists())
            if len(was_kept) == 3:
                heartbeat.unlink()
        return PROCEED

    assert run_on_faulty_disk(limno, subject.arguments, let_the_first_die_at_the_third_try)[0] == 0
    assert was_kept == [True] * 3
    assert not commit.exists()
    assert subject.rows() == limno.query(FIRST_ROWS)


def test_an_ingest_does_not_resume_from_a_hudi_table_that_never_appeared(limno):
    path = limno.warehouse / "by_path"
    subject = Subject(limno, "create_by_path", "hudi9", str(path))
    (limno.directory / "rows.csv").write_text("id\n1\n2\n")
    command = ("ingest", str(path), "rows.csv", "--key", "id", "--using", "hudi")
    subject.operation = Operation(command)
    images = Recording(subject).images
    restore(limno.warehouse, next(i for i in images if any(map(is_first_commit_or_config, i))))
    limno.run(*command)

    assert subject.rows() == [{"id": 1}, {"id": 2}]


def test_a_hudi_table_that_has_lost_its_properties_is_not_created_over(limno):
    subject = Subject(limno, "create_by_path", "hudi9", str(limno.warehouse / "by_path"))
    limno.run(*subject.arguments)
    (limno.warehouse / CONFIG).unlink()
    before = image_of(limno.warehouse)

    assert "timeline but no hoodie.properties" in limno.run(*subject.arguments, status=1).stderr
    assert image_of(limno.warehouse) == before


def test_a_mirror_keeps_its_files_after_an_error_that_follows_its_commit(limno):
    subject = Subject(limno, "to_hudi", "delta")
    subject.new = subject.rows()
    config = limno.warehouse / "db/t.hudi/.hoodie/hoodie.properties"

    def decide(call):
        return FAIL_BEFORE if call.path == str(config) and config.exists() else PROCEED

    status, message = run_on_faulty_disk(limno, subject.arguments, decide)
    assert status == 1
    assert "the mirror was committed" in message
    subject.check_mirror()


def test_a_mirror_takes_over_the_files_of_a_conversion_that_was_killed(limno):
    subject = Subject(limno, "to_delta", "iceberg")
    images = Recording(subject).images
    killed = next(image for image in images if any(e.path.endswith(".bin") for e in image))
    restore(limno.warehouse, killed)
    limno.run(*subject.arguments)
    limno.sql(f"DROP TABLE {subject.mirror} PURGE")

    assert list(limno.warehouse.glob("db/t/_limno/*/*")) == []


@pytest.mark.parametrize(("name", "kind"), CASES)
def test_a_table_survives(limno, name, kind, record_property):
    root = limno.warehouse
    # Iceberg commits in one way through a catalog, and in another by path.
    is_by_path = kind == "iceberg3" or name.endswith("by_path")
    subject = Subject(limno, name, kind, str(root / "by_path") if is_by_path else None)
    first = image_of(root)
    subject.learn()
    restore(root, first, AGE_SECONDS)
    recording = Recording(subject)
    assert any(call.name == "sync" for call in recording.calls) or subject.old == subject.new
    restore(root, recording.confirmed[0])
    subject.check_rows(0)

    recovered = set()

    def check(image, status=None, message="", is_new=True):
        restore(root, image, AGE_SECONDS)
        rows = subject.check_rows(status, message)
        state = (str(rows), shape_of(image))
        # Errors at many calls leave the same files behind.
        if not is_new and state in recovered:
            return
        subject.check_recovery(rows)
        left = [e.path for e in image if e.content is not None and (root / e.path).exists()]
        metadata = newest_metadata(root.rglob("*.metadata.json"))
        # Until a table is in its catalog, its directory is nobody's to clear.
        # A former owner keeps its files.
        if not subject.is_created and not subject.operation.owner:
            assert litter(left, metadata.read_text() if metadata else "") == []
        recovered.add(state)

    def fail(point, verdict):
        restore(root, first, AGE_SECONDS)
        status, message = run_on_faulty_disk(limno, subject.arguments, failing_at(point, verdict))
        image = image_of(root)
        if status != 1 or image != first:
            check(image, status, message, is_new=False)

    trials = [(fault, call, check, image) for image, (fault, call) in recording.images.items()]
    trials += [("power cut", "the end", check, image, 0) for image in recording.confirmed]
    for point, call in enumerate(recording.calls):
        trials.append(("error before", call, fail, point, FAIL_BEFORE))
        if call.changes_files:
            trials.append(("error after", call, fail, point, FAIL_AFTER))
        if call.needs_space:
            trials.append(("full disk", call, fail, point, NO_SPACE))
    try_some(trials, f"{name} {kind}", record_property)
