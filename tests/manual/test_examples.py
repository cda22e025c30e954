"""Runs the manual's examples, each beside the tables that it names.

tests/python runs those for the Python package, tests/jvm/scaleout the one for Spark, tests/install
those that install limno, and tests/jvm/hudi the settings for ZooKeeper.
"""

import gzip
import re
import shlex
import subprocess
import tomllib
from pathlib import Path

import pytest

from support.command import BINARY, CHECKOUT, TIMEOUT_SECONDS
from support.tools import TOOLS

PAGES = [CHECKOUT / "README.md", *sorted(CHECKOUT.glob("docs/*.md"))]
# What stands for a server here is a catalog or a directory on the disk.
CATALOGS = ["prod", "aws", "hms", "uc", "lake"]
# Of a command that never ends or that needs a server, only the flags are checked.
NOT_RUN = re.compile(r"kafka://|limno serve|--watch|--spark")

SALE = "i AS id, DATE '2026-01-01' + i::INT AS day, i::DECIMAL(10, 2) AS total, 'open' AS state"
SALES = f"SELECT {SALE} FROM range({{}}, {{}}) r(i)"
ORDERS = """SELECT i AS id, TIMESTAMPTZ '2026-01-01' AS changed, 'open' AS state,
    DATE '2026-01-01' AS day, 9.5 AS total FROM range(3) r(i)"""


def with_history(table, clauses=""):
    inserts = (f"INSERT INTO {table} {SALES.format(n, n + 1)}" for n in range(2, 17))
    return ";".join([f"CREATE TABLE {table} {clauses} AS {SALES.format(0, 2)}", *inserts])


# For each name, the SQL that makes it.
THINGS = {
    "shop.sales": with_history("shop.sales", "PARTITIONED BY (state)"),
    "shop.stock": "CREATE TABLE shop.stock (sku STRING)",
    "shop.orders": f"""CREATE TABLE shop.orders USING hudi
        TBLPROPERTIES (primaryKey = 'id', 'hoodie.write.table.version' = '9')
        PARTITIONED BY (day) AS {ORDERS}""",
    "hms.shop.sales": f"CREATE TABLE hms.shop.sales AS {SALES.format(0, 2)}",
    "lake.shop.orders": f"CREATE TABLE lake.shop.orders AS {ORDERS}",
    "AS OF 'audit'": "ALTER TABLE shop.sales CREATE TAG audit",
    "/data/events": with_history("delta.`/data/events`"),
    "/data/theirs": f"CREATE TABLE delta.`/data/theirs` AS {ORDERS}",
    "hudi.`/data/orders`": f"CREATE TABLE hudi.`/data/orders` AS {ORDERS}",
    "/data/sales/": f"CREATE TABLE iceberg.`/data/sales` AS {ORDERS}",
    "s3://lake/events": f"CREATE TABLE delta.`s3://lake/events` AS {ORDERS}",
    "s3://lake/old": f"CREATE TABLE delta.`s3://lake/old` AS {ORDERS}",
    "delta.`s3://lake/sales`": f"CREATE TABLE delta.`s3://lake/sales` AS {ORDERS}",
    "changes.csv": f"COPY (SELECT 'u' AS op, * FROM ({ORDERS})) TO 'changes.csv'",
    "changes.parquet": f"COPY (SELECT * EXCLUDE (total) FROM ({ORDERS})) TO 'changes.parquet'",
    **{
        name: f"COPY ({SALES.format(15, 25)}) TO '{name}'"
        for name in ("new.csv", "batch-42.csv", "rows.csv", "monday.csv", "tuesday.csv")
    },
}


def examples(*languages):
    for page in PAGES:
        text = page.read_text()
        for found in re.finditer(r"^```(\w+)\n(.*?)^```", text, re.DOTALL | re.MULTILINE):
            if found[1] in languages:
                line = text.count("\n", 0, found.start()) + 1
                yield pytest.param(found[2], id=f"{page.name}:{line}")


def commands():
    """Each line of the shell that runs limno, with those that it pipes to."""
    for example in examples("sh"):
        if not example.id.startswith(("installing", "development")):
            lines = example.values[0].replace("\\\n", "").replace("build/bin/", "").splitlines()
            if lines := [line for line in lines if re.search(r"^(\S+=\S+ )?limno ", line)]:
                yield pytest.param(lines, id=example.id)


def prepare(limno, example):
    """Makes what the example uses and does not make itself. Returns it with paths that exist."""

    def here(text):
        return re.sub(r"(s3:/|(?<![\w/]))/(data|lake)/", rf"{limno.directory}/\2/", text)

    def catalog(name):
        path = limno.directory / name
        return {"type": "sql", "uri": f"sqlite:///{path}.db", "warehouse": f"{path}.tables"}

    limno.configure(**{name: catalog(name) for name in CATALOGS})
    (limno.directory / "logs").mkdir()
    (limno.directory / "logs/monday.jsonl.gz").write_bytes(gzip.compress(b'{"id": 1}\n'))
    (limno.directory / "events.jsonl").write_text('{"id": 1}\n')
    (limno.directory / "nightly.sql").write_text("SELECT 1")

    made = re.findall(r"CREATE TABLE (\S+) \(|advise (\S+) --(?:columns|data)", example)
    needed = {name for name in THINGS if name in example} - {"".join(names) for names in made}
    if "maintain shop" in example:
        needed.add("shop.sales")
    limno.sql(here(";".join(sql for name, sql in THINGS.items() if name in needed)))

    # No test can choose an instant or the name of a metadata file.
    if "hudi.`/data/orders`" in needed:
        [(instant, *_)] = limno.rows(here("DESCRIBE HISTORY hudi.`/data/orders`"))
        example = re.sub(r"\b\d{17}\b", str(instant), example)
    if "/data/sales/" in needed:
        newest = max(Path(here("/data/sales/metadata")).glob("*.metadata.json"))
        example = re.sub(r"[\w-]+\.metadata\.json", newest.name, example)
    # A time in the past would be before the table's first commit.
    example = re.sub(r'--as-of "\d{4}', '--as-of "2999', example)
    return here(example.replace("now() - INTERVAL 1 HOUR", "now()"))


@pytest.mark.parametrize("example", [e for e in examples("sql") if "zookeeper" not in e.values[0]])
def test_sql_runs(limno, example):
    limno.run("sql", stdin=prepare(limno, example))


@pytest.mark.parametrize("lines", list(commands()))
def test_commands_run(limno, lines):
    for line in filter(NOT_RUN.search, lines):
        words = shlex.split(line, comments=True)
        described = limno.run(words[words.index("limno") + 1], "--help").stdout
        for flag in (word for word in words if word.startswith("--")):
            assert re.search(rf"{flag}\b", described), line

    script = prepare(limno, "\n".join(line for line in lines if not NOT_RUN.search(line)))
    done = subprocess.run(
        ["bash", "-exo", "pipefail", "-c", script],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        cwd=limno.directory,
        env=limno.environment | {"PATH": f"{BINARY.parent}:{limno.environment['PATH']}"},
        timeout=TIMEOUT_SECONDS,
        check=False,
    )
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("example", list(examples("toml")))
def test_settings_are_taken(limno, example):
    limno.variables.update(dict.fromkeys(re.findall(r"\$\{(\w+)\}", example), "secret"))
    (limno.directory / "limno.toml").write_text(example)
    named = tomllib.loads(example).get("catalogs", {})
    # Listing them contacts none.
    assert {name for name, *_ in limno.rows("SHOW CATALOGS")} == {"local", *named}


@pytest.mark.parametrize("example", list(examples("cpp")))
def test_cpp_runs(limno, example):
    includes, _, body = example.partition("\n\n")
    (limno.directory / "main.cc").write_text(f"{includes}\nint main() {{\n{body}}}\n")
    [compiler] = TOOLS.glob("env/bin/*-conda-linux-gnu-g++")
    library = CHECKOUT / "build/lib"
    flags = [f"-I{CHECKOUT}/include", f"-L{library}", "-llimno", f"-Wl,-rpath,{library}"]
    # Its linker looks for a library's own libraries only below its sysroot.
    flags.append(f"-Wl,-rpath-link,{TOOLS}/env/lib")
    for command in [compiler, "-std=c++20", "main.cc", *flags], ["./a.out"]:
        subprocess.run(command, cwd=limno.directory, env=limno.environment, check=True)

    assert limno.rows("SELECT id FROM shop.sales") == [(7,)]


def test_pyiceberg_opens_the_catalog(limno):
    [example] = (each for each in examples("python") if each.id.startswith("catalogs.md"))
    limno.sql(THINGS["shop.stock"])
    names = {}
    exec(example.values[0].replace("/data/wh", str(limno.warehouse)), names)

    assert names["catalog"].list_tables("shop") == [("shop", "stock")]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles]
