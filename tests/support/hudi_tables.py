"""Making Hudi tables with limno, and looking at their files."""

import resource
import signal
import subprocess
import tarfile
from dataclasses import dataclass
from pathlib import Path

import pytest

from support.command import BINARY, CHECKOUT, TIMEOUT_SECONDS, Limno, by_path, quoted

each_version = pytest.mark.parametrize("version", [6, 8, 9])
each_layout = pytest.mark.parametrize("version", [6, 9])
each_type = pytest.mark.parametrize("kind", ["cow", "mor"])

# The table that most tests use.
COLUMNS = "id INT, ts BIGINT, v STRING, zone STRING"
KEYED = {"primaryKey": "id", "preCombineField": "ts"}
NO_SERVICES = {
    "hoodie.compact.inline": "false",
    "hoodie.clean.automatic": "false",
    "hoodie.archive.automatic": "false",
}
SHORT_MEMORY = {
    "hoodie.clean.commits.retained": 1,
    "hoodie.keep.min.commits": 2,
    "hoodie.keep.max.commits": 3,
}
# For races: the usual ten commits may pass while another process is held up.
LONG_MEMORY = {"hoodie.clean.policy": "KEEP_LATEST_BY_HOURS"}
ALL_INDEXES = {
    "hoodie.metadata.index.column.stats.enable": "true",
    "hoodie.metadata.index.partition.stats.enable": "true",
    "hoodie.metadata.index.bloom.filter.enable": "true",
    "hoodie.metadata.record.index.enable": "true",
}


def properties_clause(properties):
    pairs = ", ".join(f"{quoted(key)} = {quoted(value)}" for key, value in properties.items())
    return f"TBLPROPERTIES ({pairs})"


@dataclass(frozen=True)
class Table:
    """A table by its path. In SQL that it is given, `{t}` stands for its name."""

    limno: Limno
    path: Path

    def __str__(self):
        return by_path(self.path, "hudi")

    @property
    def metadata(self):
        return self.path / ".hoodie/metadata"

    def sql(self, script, *flags):
        return self.limno.sql(script.replace("{t}", str(self)), *flags)

    def error(self, script):
        return self.limno.error(script.replace("{t}", str(self)))

    def rows(self, query="SELECT * FROM {t} ORDER BY ALL"):
        return self.limno.rows(query.replace("{t}", str(self)))

    def set(self, properties):
        self.sql(f"ALTER TABLE {{t}} SET {properties_clause(properties)}")

    def instants(self, action=None, state="completed"):
        """The times of the instants in that state, archived ones included."""
        rows = self.rows("SELECT instant, action, state FROM {t}.timeline ORDER BY instant")
        return [time for time, did, reached in rows if action in (None, did) and reached == state]

    def timeline_files(self, pattern):
        folders = [self.path / ".hoodie", self.path / ".hoodie/timeline"]
        return sorted(file for folder in folders for file in folder.glob(pattern))

    def data_files(self, pattern="*"):
        """Base files and logs, whether or not they count."""
        files = [*self.path.glob(pattern), *self.path.glob(f"[!.]*/{pattern}")]
        return sorted(
            file
            for file in files
            if file.suffix == ".parquet" or (".log." in file.name and file.suffix != ".crc")
        )

    def die_writing(self, update):
        """Upserts the row `update` and many into the last partition, and is killed at those."""
        many = "SELECT 1000 + i, 0, md5(i::STRING), 'zz' FROM range(30000) r(i)"
        return self.die_in(f"INSERT INTO {self} SELECT {update} UNION ALL {many}")

    def die_between_timelines(self, statement):
        """Is killed at the table's own commit, the only file that holds the application's name."""
        application = f"SET txn_app_id = '{'x' * 300_000}'; SET txn_version = 1;"
        instant = self.die_in(application + statement.replace("{t}", str(self)))
        assert [*self.metadata.glob(f".hoodie/**/{instant}*.deltacommit")]
        return instant

    def die_in(self, statement):
        """Runs a statement, which is killed as a file grows large, and returns its instant."""

        def limit_file_size():
            resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))

        done = subprocess.run(
            [BINARY, "sql", "--threads", "1"],
            input=statement.encode(),
            cwd=self.limno.directory,
            env=self.limno.environment,
            preexec_fn=limit_file_size,
            timeout=TIMEOUT_SECONDS,
            check=False,
        )
        assert done.returncode == -signal.SIGXFSZ
        [instant] = self.instants(state="inflight")
        return instant


def from_corpus(limno, name):
    archive = CHECKOUT.parent / f"shared/corpus/hudi/{name}.tar.gz"
    if not archive.is_file():
        pytest.skip(f"there is no {archive}")
    with tarfile.open(archive) as files:
        files.extractall(limno.directory, filter="data")
    return Table(limno, limno.directory / "table")


def create(limno, kind, version=6, properties=KEYED, columns=COLUMNS, partition="zone", name="t"):
    table = Table(limno, limno.directory / name)
    settings = {"type": kind, "hoodie.write.table.version": version, **properties}
    partitioning = f"PARTITIONED BY ({partition})" if partition else ""
    table.sql(
        f"CREATE TABLE {{t}} ({columns}) USING hudi {partitioning} {properties_clause(settings)}"
    )
    return table
