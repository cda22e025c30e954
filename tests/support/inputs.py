"""Files for `limno ingest`, and what the table holds afterwards."""

import json

import pyarrow as pa
import pyarrow.parquet

TABLE = "db.t"


def save(limno, name, content):
    """Writes text, bytes, an Arrow table (as Parquet) or a list of records (as JSON Lines)."""
    path = limno.directory / name
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, pa.Table):
        pyarrow.parquet.write_table(content, path)
        return name
    if isinstance(content, list):
        content = "".join(json.dumps(record) + "\n" for record in content)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return name


def load(limno, name, content, *flags, status=0):
    """Saves a file and ingests it. Returns what the command said."""
    file = save(limno, name, content)
    return limno.run("ingest", TABLE, file, *flags, status=status, warm=True).stderr


def refusal(limno, name, content, *flags):
    return load(limno, name, content, *flags, status=1)


def create(limno, columns, properties=""):
    limno.sql(f"CREATE TABLE {TABLE} ({columns}) {properties}")


def rows(limno, columns="*"):
    return limno.rows(f"SELECT {columns} FROM {TABLE} ORDER BY ALL")


def types(limno):
    return {name: kind for name, kind, *_ in limno.rows(f"DESCRIBE {TABLE}")}


def rejects(limno, name="bad.jsonl"):
    return [json.loads(line) for line in (limno.directory / name).read_text().splitlines()]
