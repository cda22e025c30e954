"""One of each kind of change to a table, and the check that a table has survived its failure."""

import re
from dataclasses import dataclass

from support.command import Limno, by_path, parse_results
from support.upkeep import EXPIRE, MANIFESTS, USING, VACUUM_ALL

# Orphan removal leaves the files of the last few seconds, whatever it is told.
AGE_SECONDS = 10
# The shortest life that a Hudi heartbeat can be given: two intervals.
HEARTBEAT_SECONDS = 20

# These hide rows with masks or logs, and the others rewrite their files.
KINDS = ["iceberg", "iceberg3", "delta_vectors", "hudi9"]
COPYING = ["delta", "hudi"]

FIRST_ROWS = "SELECT i::INT AS id, 0 AS n, 'z' || i % 2 AS zone FROM range(40) r(i)"
HISTORY = """
    INSERT INTO {t} VALUES (40, 0, 'z0');
    UPDATE {t} SET n = 1 WHERE id IN (1, 2);
    DELETE FROM {t} WHERE id = 3"""
CHANGES = "op,id,n,zone\nu,4,7,z0\nd,5,,z1\nu,50,7,z2\nu,4,8,z0\n"
INGEST = ("ingest", "{t}", "changes.csv", "--key", "id", "--op-column", "op", "--batch-rows", "2")


@dataclass(frozen=True)
class Operation:
    command: str | tuple  # SQL, or the command's arguments
    kinds: tuple = tuple(KINDS)
    before: tuple = ()  # more commands that prepare the table
    commits_midway: bool = False
    mirror: str = ""  # the format of one that it makes
    owner: str = ""  # the format that takes the writes after it


def only(*prefixes):
    return tuple(kind for kind in KINDS if kind.startswith(prefixes))


ALL = (*KINDS, *COPYING)
EQUALITY = (*INGEST, "--deletes", "equality")
CREATE = "CREATE TABLE {t} USING {using} PARTITIONED BY (zone) AS " + FIRST_ROWS
RECORD_INDEX = "CREATE INDEX record_index ON {t} (id)"
MERGE = """MERGE INTO {t} AS t USING (VALUES (4), (5), (60)) AS s (id) ON t.id = s.id
    WHEN MATCHED AND s.id = 5 THEN DELETE WHEN MATCHED THEN UPDATE SET n = n + 1
    WHEN NOT MATCHED THEN INSERT VALUES (s.id, 0, 'z2')"""


def setting(properties):
    pairs = ", ".join(f"'{key}' = '{value}'" for key, value in properties.items())
    return f"ALTER TABLE {{t}} SET TBLPROPERTIES ({pairs})"


# With these, all the upkeep that can follow a write is due after the next.
EAGER_HUDI = {
    "hoodie.compact.inline.max.delta.commits": 5,
    "hoodie.metadata.compact.max.delta.commits": 5,
    "hoodie.clean.commits.retained": 1,
    "hoodie.keep.min.commits": 2,
    "hoodie.keep.max.commits": 3,
}
EAGER_DELTA = {"delta.checkpointInterval": 1, "delta.logRetentionDuration": "interval 0 seconds"}
EAGER_ICEBERG = {
    "write.metadata.delete-after-commit.enabled": "true",
    "write.metadata.previous-versions-max": 1,
    "commit.manifest.min-count-to-merge": 2,
}
UPDATE = "UPDATE {t} SET n = n + 1 WHERE id = 4"
OPERATIONS = {
    "create": Operation(CREATE),
    # No catalog hides it while it is being made.
    "create_by_path": Operation(CREATE, only("delta", "hudi")),
    "replace": Operation(
        "CREATE OR REPLACE TABLE {t} USING {using} AS SELECT 1 AS id, 9 AS n, 'r' AS zone"
    ),
    "insert": Operation("INSERT INTO {t} VALUES (41, 0, 'z1'), (42, 0, 'z2')"),
    "overwrite": Operation("INSERT OVERWRITE {t} VALUES (1, 9, 'z1'), (43, 9, 'z2')"),
    "update": Operation(UPDATE),
    "update_and_services": Operation(UPDATE, only("hudi"), (setting(EAGER_HUDI),)),
    "update_and_checkpoint": Operation(UPDATE, only("delta"), (setting(EAGER_DELTA),)),
    "update_and_trim": Operation(UPDATE, only("iceberg"), (setting(EAGER_ICEBERG),)),
    "delete": Operation("DELETE FROM {t} WHERE id = 4"),
    "merge": Operation(MERGE, ALL),
    "merge_by_index": Operation(MERGE, only("hudi"), (RECORD_INDEX,)),
    "alter": Operation("ALTER TABLE {t} ADD COLUMN more INT"),
    "restore": Operation("RESTORE TABLE {t} TO VERSION AS OF {first}"),
    "ingest": Operation(INGEST, commits_midway=True),
    "ingest_equality": Operation(EQUALITY, only("iceberg"), commits_midway=True),
    "compact": Operation("OPTIMIZE {t} FULL"),
    "z_order": Operation("OPTIMIZE {t} ZORDER BY (id, n)"),
    "convert_deletes": Operation(
        "CALL system.convert_equality_deletes('{name}')", only("iceberg"), (EQUALITY,)
    ),
    "rewrite_deletes": Operation(
        "CALL system.rewrite_position_delete_files(table => '{name}',"
        " options => map('rewrite-all', 'true'))",
        ("iceberg",),
    ),
    "rewrite_manifests": Operation(MANIFESTS.replace("{t}", "{name}")),
    "expire": Operation(EXPIRE.replace("{t}", "{name}"), ALL, ("OPTIMIZE {t} FULL",)),
    "vacuum": Operation(VACUUM_ALL, before=("OPTIMIZE {t} FULL",)),
    "create_index": Operation(RECORD_INDEX.replace("INDEX", "INDEX IF NOT EXISTS"), only("hudi")),
    "to_delta": Operation(("convert", "{t}", "--to", "delta"), ("iceberg",), mirror="delta"),
    "to_iceberg": Operation(("convert", "{t}", "--to", "iceberg"), only("delta"), mirror="iceberg"),
    "to_hudi": Operation(("convert", "{t}", "--to", "hudi"), ("delta",), mirror="hudi"),
    "own_delta": Operation(
        ("convert", "{t}", "--to", "delta", "--own"), ("iceberg",), owner="delta"
    ),
}
CASES = [(name, kind) for name, operation in OPERATIONS.items() for kind in operation.kinds]

# What a table keeps however often it is overwritten and vacuumed.
RECORDS = re.compile(
    r"""(^|/)(catalog\.db|metadata/(v\d+\.metadata\.json|version-hint\.text)
      |_delta_log/(\d{20}\.(json|crc|checkpoint\.parquet)|_last_checkpoint)
      |\.hoodie_partition_metadata
      |\.hoodie/(metadata/(\.hoodie/)?)?(?!\.temp/[^.]|\.heartbeat/|(.*/)?lock$|.*\.tmp$).*)$""",
    re.VERBOSE,
)


def using_of(kind, commits_per_compaction=5):
    """A Hudi writer that cannot end its lock in a bucket leaves it to run out."""
    hudi = f""", 'hoodie.write.lock.storage.validity.timeout.secs' = '10',
        'hoodie.client.heartbeat.interval_in_ms' = '{HEARTBEAT_SECONDS * 1000 // 2}',
        'hoodie.compact.inline.max.delta.commits' = '{commits_per_compaction}')"""
    return USING[kind][:-1] + hudi if kind.startswith("hudi") else USING[kind]


class Subject:
    """A table that is ready for an operation: `db.t`, or else the one at `path`."""

    def __init__(self, limno: Limno, name, kind, path=None):
        self.limno = limno
        self.operation = OPERATIONS[name]
        self.is_created = self.operation.command == CREATE
        using = re.match("[a-z]+", kind)[0]
        self.table = by_path(path, using) if path else "db.t"
        self._words = {
            "t": self.table,
            "name": path or self.table,
            "using": using_of(kind, commits_per_compaction=20),
            "first": 1,
        }
        (limno.directory / "changes.csv").write_text(CHANGES)
        limno.sql("CREATE NAMESPACE db")
        if not self.is_created:
            for command in (f"{CREATE}; {HISTORY}", *self.operation.before):
                limno.run(*self.spelled(command), warm=True)
        if name == "restore" and using == "hudi":
            self._words["first"] = min(limno.rows(f"DESCRIBE HISTORY {self.table}"))[0]

    def spelled(self, command):
        if isinstance(command, str):
            return ["sql", "-c", command.format(**self._words)]
        return [self._words["name"] if word == "{t}" else word for word in command]

    @property
    def arguments(self):
        return self.spelled(self.operation.command)

    def rows(self):
        """None if the table is yet to be created."""
        query = f"FROM {self.table} ORDER BY id"
        done = self.limno.run("sql", "--format", "json", "-c", query, status=None, warm=True)
        if self.is_created and re.search("does not exist|no .*table", done.stderr):
            return None
        assert done.returncode == 0, done.stderr
        return parse_results(done.stdout)[0]

    def learn(self):
        """Runs the operation with no fault, to see what it may leave."""
        self.old = self.rows()
        self.limno.run(*self.arguments, warm=True)
        self.new = self.rows()
        self.midway = []
        if self.operation.commits_midway:
            kept = (row for row in self.old if row["id"] != 5)
            self.midway = [[row | {"n": 7} if row["id"] == 4 else row for row in kept]]

    def check_rows(self, status=None, message=""):
        """After the operation has ended with `status`, or was killed, the table is at a version
        that it should be. Returns its rows."""
        rows = self.rows()
        assert status in (None, 0, 1), message
        if status == 0:
            assert rows == self.new, "a confirmed commit is lost"
            if self.operation.mirror:
                self.check_mirror()
        elif "nothing was committed" in message:
            assert rows in (self.old, *self.midway), f"something was committed: {message}"
        else:
            assert rows in (self.old, *self.midway, self.new), message
        return rows

    @property
    def mirror(self):
        using = self.operation.mirror
        return by_path(self.limno.warehouse / ("db/t.hudi" if using == "hudi" else "db/t"), using)

    def check_mirror(self):
        assert self.limno.query(f"SELECT id, n, zone FROM {self.mirror} ORDER BY id") == self.new

    def check_recovery(self, rows):
        """It takes further writes, and is then emptied of all that came before."""
        if self.operation.mirror:
            self.limno.run(*self.arguments, warm=True)
            self.check_mirror()
            self.limno.sql(f"DROP TABLE {self.mirror} PURGE")
        elif rows != self.new or self.old == self.new or self.operation.commits_midway:
            self.limno.run(*self.arguments, warm=True)
        script = """FROM {t} ORDER BY id;
            INSERT INTO {t} (id, n, zone) VALUES (99, 0, 'z0'); SELECT count(*) AS n FROM {t};
            INSERT OVERWRITE {t} SELECT * FROM {t} WHERE id = 99;"""
        script += VACUUM_ALL + "SELECT id FROM {t}"
        owner = self.operation.owner
        table = by_path(self.limno.warehouse / "db/t", owner) if owner else self.table
        whole, count, *_, last = self.limno.sql(script.format(t=table))
        assert (whole, count, last) == (self.new, [{"n": len(self.new) + 1}], [{"id": 99}])


def litter(paths, iceberg_metadata=""):
    """Those of the files from before check_recovery() that should not have outlasted it."""
    return [
        path
        for path in paths
        if not RECORDS.search(path)
        and not (path.endswith(".metadata.json") and path.rpartition("/")[2] in iceberg_metadata)
    ]
