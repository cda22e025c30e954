"""Runs the `limno` command as a user would."""

import json
import os
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

from support.warm_start import WarmStart

CHECKOUT = Path(__file__).resolve().parents[2]
BINARY = Path(os.environ.get("LIMNO_BIN", CHECKOUT / "build/bin/limno")).resolve()

# Only so that a hang fails the test; nothing is timed.
TIMEOUT_SECONDS = 600

WARM = WarmStart(BINARY, BINARY.with_name("preloaded.so"), TIMEOUT_SECONDS)


def without_cloud_settings(environment):
    """Without the developer's own accounts, and with no search for a metadata server."""
    theirs = ("AWS_", "AZURE_", "GOOGLE_", "PG", "LIMNO_CONFIG", "XDG_CONFIG_HOME")
    return {key: value for key, value in environment.items() if not key.startswith(theirs)} | {
        "AWS_EC2_METADATA_DISABLED": "true",
        "NO_GCE_CHECK": "true",
    }


def quoted(text):
    """`text` as an SQL string literal."""
    return "'" + str(text).replace("'", "''") + "'"


def by_path(path, table_format="iceberg"):
    """The SQL name of the table at `path`."""
    return f"{table_format}.`" + str(path).replace("`", "``") + "`"


def parse_results(output):
    """The results that `--format json` printed: for each query, its rows as dicts."""
    decoder = json.JSONDecoder()
    results = []
    while output := output.lstrip():
        rows, end = decoder.raw_decode(output)
        results.append(rows)
        output = output[end:]
    return results


@dataclass(frozen=True)
class Limno:
    """The command, run in `directory`, which also holds its default warehouse and its cache."""

    directory: Path
    # More of its environment.
    variables: dict = field(default_factory=dict, hash=False)

    @property
    def warehouse(self):
        return self.directory / "warehouse"

    @property
    def cache(self):
        return self.directory / "cache"

    @property
    def environment(self):
        own = {"LIMNO_CACHE_DIR": str(self.cache), "HOME": str(self.directory)}
        return without_cloud_settings(os.environ) | own | self.variables

    def configure(self, storage=None, **catalogs):
        """Writes its limno.toml, from dicts of settings."""
        sections = {"storage": storage or {}} | {f"catalogs.{k}": v for k, v in catalogs.items()}
        lines = []
        for section, settings in sections.items():
            lines.append(f"[{section}]")
            lines += [f"{json.dumps(key)} = {json.dumps(value)}" for key, value in settings.items()]
        (self.directory / "limno.toml").write_text("\n".join(lines))
        return self

    def execute(self, arguments, stdin):
        return subprocess.run(
            [BINARY, *map(str, arguments)],
            input=stdin,
            capture_output=True,
            encoding="utf-8",
            cwd=self.directory,
            env=self.environment,
            timeout=TIMEOUT_SECONDS,
            check=False,
        )

    def execute_warm(self, arguments, stdin):
        """Spares it the loading of its libraries. Its streams are then files, and not pipes."""
        # A library may read a variable while it is loaded.
        if self.variables or not WARM.is_built:
            return self.execute(arguments, stdin)
        return WARM.run(arguments, stdin, self.directory, self.environment)

    def run(self, *arguments, stdin="", status=0, warm=False):
        """Runs `limno ARGUMENTS...`, which must exit with `status` unless that is None."""
        done = (self.execute_warm if warm else self.execute)(arguments, stdin)
        assert status in (None, done.returncode), (
            f"limno {arguments} exited with {done.returncode}\n{stdin[:2000]}\n{done.stderr}"
        )
        return done

    def sql(self, script, *flags):
        """Runs the statements and returns the result of each query among them."""
        done = self.run("sql", "--format", "json", *flags, stdin=script, warm=True)
        return parse_results(done.stdout)

    def query(self, script, *flags):
        """The rows of the last query of `script`, as dicts."""
        return self.sql(script, *flags)[-1]

    def rows(self, script, *flags):
        """The rows of the last query of `script`, as tuples."""
        return [tuple(row.values()) for row in self.query(script, *flags)]

    def value(self, script, *flags):
        """The only value of the last query of `script`."""
        [(value,)] = self.rows(script, *flags)
        return value

    def error(self, script, *flags):
        """Runs statements that must fail and returns the message."""
        return self.run("sql", *flags, stdin=script, status=1, warm=True).stderr

    def scan(self, table, *flags):
        """The rows of `limno scan`, as an Arrow table."""
        output = self.directory / "scanned.parquet"
        self.run("scan", table, *flags, "-o", output, warm=True)
        return _take_parquet(output)

    def arrow(self, query, *flags):
        """The result of one query as an Arrow table, which keeps the types that JSON loses."""
        output = self.directory / "queried.parquet"
        self.sql(f"COPY ({query}) TO {quoted(output)} (FORMAT parquet)", *flags)
        return _take_parquet(output)


def _take_parquet(path):
    import pyarrow.parquet  # Slow to load, and most tests never need it.

    with pyarrow.parquet.ParquetFile(path) as file:
        table = file.read()
    path.unlink()
    return table
