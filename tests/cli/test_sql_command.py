"""`limno sql` outside the shell: its flags, its inputs and what it prints."""

import csv
import io
import json
import subprocess
from decimal import Decimal

import pytest

from support.command import BINARY


def output(limno, text_format, *statements):
    commands = [word for statement in statements for word in ("-c", statement)]
    return limno.run("sql", "--format", text_format, *commands).stdout


def strict_json(text):
    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    return json.loads(text, parse_float=Decimal, parse_constant=refuse)


def test_csv_quotes_what_it_must_and_tells_null_from_empty(limno):
    query = """SELECT NULL AS "a,b", '' AS b, 'x"y' AS c, 'p' || chr(10) || 'q' AS d, 'é' AS e"""
    assert output(limno, "csv", query) == '"a,b",b,c,d,e\n,"","x""y","p\nq",é\n'


@pytest.mark.parametrize(
    ("text_format", "expected"),
    [("csv", "n\n"), ("json", "[]\n"), ("markdown", "| n |\n|--:|\n")],
)
def test_an_empty_result_is_still_written(limno, text_format, expected):
    assert output(limno, text_format, "SELECT 1 AS n WHERE false") == expected


def test_json_is_exact_and_valid_for_every_kind_of_value(limno):
    cases = {
        "170141183460469231731687303715884105727::HUGEINT": 2**127 - 1,
        "12345678901234567890.123456789::DECIMAL(38, 9)": Decimal("12345678901234567890.123456789"),
        "(-0.5)::DECIMAL(2, 2)": Decimal("-0.50"),
        "1e300::DOUBLE": Decimal("1e300"),
        "['nan', '-nan', 'inf', '-inf']::DOUBLE[]": ["NaN", "NaN", "Infinity", "-Infinity"],
        "true": True,
        "NULL": None,
        "'\"\\é' || chr(10) || chr(1)": '"\\é\n\x01',
        "DATE '2026-01-31'": "2026-01-31",
        "{'a\"': [1, NULL], 'b': NULL::STRUCT(c INT)}": {'a"': [1, None], "b": None},
        "MAP {1: [{'x': 1.5}], 2: []}": {"1": [{"x": Decimal("1.5")}], "2": []},
        "[[1, 2], NULL]::INT[2][]": [[1, 2], None],
        "row(1, 'a')": [1, "a"],
        """'{"a": [1]}'::JSON""": {"a": [1]},
        "'[NaN]'::JSON": "[NaN]",
    }
    [row] = strict_json(output(limno, "json", "SELECT " + ", ".join(cases)))
    assert list(row.values()) == list(cases.values())


def test_json_keeps_every_row_of_nested_values_and_both_columns_of_one_name(limno):
    query = "SELECT i AS n, range(i % 3) AS n, MAP {i: -i} AS m FROM range(5000) t(i)"
    assert strict_json(output(limno, "json", query)) == [
        {"n": i, "n_1": list(range(i % 3)), "m": {str(i): -i}} for i in range(5000)
    ]


def test_markdown_escapes_cells_and_separates_tables(limno):
    text = output(limno, "markdown", "SELECT 'a|b' || chr(10) || 'c' AS s", "SELECT NULL::INT AS n")
    assert text == "| s |\n|---|\n| a\\|b<br>c |\n\n| n |\n|--:|\n| NULL |\n"


def test_a_piped_table_leaves_nothing_out(limno):
    columns = ", ".join(f"repeat('x', 90) || {c} || '-' || i AS c{c}" for c in range(8))
    text = output(limno, "table", f"SELECT {columns} FROM range(300) t(i)")
    cells = {cell.strip() for cell in text.split("│")}
    assert {f"{'x' * 90}{c}-{i}" for c in range(8) for i in range(300)} <= cells


@pytest.mark.parametrize("text_format", ["table", "csv", "json", "markdown"])
def test_instants_are_shown_in_the_session_time_zone(limno, text_format):
    query = "SELECT TIMESTAMPTZ '2026-01-01 00:00:00+00' AS t"
    text = output(limno, text_format, query, "SET TimeZone = 'Asia/Tokyo'", query)
    assert text.index("2026-01-01 00:00:00+00") < text.index("2026-01-01 09:00:00+09")


def test_a_plan_is_plain_text(limno):
    text = output(limno, "csv", "EXPLAIN SELECT * FROM range(3)")
    assert text.startswith("┌")
    assert "RANGE" in text


@pytest.mark.parametrize("text_format", ["table", "csv", "json", "markdown"])
def test_a_failure_midway_is_an_error_with_its_own_message(limno, text_format):
    script = """
        CREATE TEMP TABLE numbers AS FROM range(600000) t(i);
        SELECT if(i < 599000, i, error('boom')) FROM numbers;"""
    done = limno.run("sql", "--format", text_format, "--threads", 4, stdin=script, status=1)
    assert "boom" in done.stderr
    assert not done.stdout.endswith("]\n")


def test_stdout_holds_only_rows(limno):
    script = "CREATE TABLE s.t (id INT); INSERT INTO s.t VALUES (1), (2); FROM s.t ORDER BY id"
    done = limno.run("sql", "--format", "csv", "--timer", stdin=script)
    assert list(csv.reader(io.StringIO(done.stdout))) == [["id"], ["1"], ["2"]]
    assert "2 rows" in done.stderr
    assert done.stderr.count("time: ") == 3
    assert "\x1b" not in done.stderr


def test_commands_and_files_run_in_the_order_given(limno):
    (limno.directory / "two.sql").write_text("SELECT 2 AS n")
    sources = ["-c", "SELECT 1 AS n", "-f", "two.sql", "-c", "SELECT 3 AS n", "-f", "-"]
    done = limno.run("sql", "--format", "csv", *sources, stdin="SELECT 4 AS n")
    assert done.stdout.split() == ["n", "1", "n", "2", "n", "3", "n", "4"]


def test_a_command_may_begin_with_a_comment(limno):
    assert output(limno, "csv", "-- note\nSELECT 1 AS n") == "n\n1\n"


def test_a_script_stops_at_its_first_error_which_names_the_line(limno):
    script = "\ufeffCREATE TABLE s.t (id INT);\r\n-- a; comment\r\n\r\nSELECT nope\r\nFROM s.t;\r\n"
    (limno.directory / "job.sql").write_bytes((script + "INSERT INTO s.t VALUES (1);").encode())
    message = limno.run("sql", "-f", "job.sql", status=1).stderr
    assert "job.sql line 4" in message
    assert "nope" in message
    assert limno.value("SELECT count(*) FROM s.t") == 0


@pytest.mark.parametrize("name", ["missing.sql", "utf16.sql", "folder"])
def test_an_unreadable_script_is_found_before_anything_runs(limno, name):
    (limno.directory / "utf16.sql").write_text("SELECT 1", encoding="utf-16")
    (limno.directory / "folder").mkdir()
    done = limno.run("sql", "-c", "CREATE TABLE s.t (id INT)", "-f", name, status=1)
    assert name in done.stderr
    assert not limno.warehouse.exists()


def test_global_flags_stand_before_or_after_the_command(limno):
    limno.run("--warehouse", "w", "--no-cache", "sql", "-c", "CREATE TABLE s.t AS SELECT 1 AS n")
    assert limno.run("scan", "s.t", "--warehouse", "w", "--no-cache").stdout == "n\n1\n"
    assert not limno.warehouse.exists()
    settings = "SELECT current_setting('threads'), current_setting('memory_limit')"
    assert limno.rows(settings, "--threads", 3, "--memory-limit", "512MiB") == [(3, "512.0 MiB")]


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ([], "scan"),
        (["select"], "limno: there is no command select\n"),
        (["sql", "--formt", "csv"], "limno: there is no flag --formt\n"),
        (["sql", "--format", "xml"], "xml"),
        (["sql", "-c"], "-c"),
        (["sql", "-c", "SELECT", "1"], "the argument 1 was not expected; give statements after -c"),
        (["sql", "--threads", "0"], "--threads"),
        (["sql", "--memory-limit", "lots"], "lots"),
        (["sql", "--warehouse", ""], "--warehouse"),
        (["maintain", "s.t", "--warehouse=", "--dry-run"], "--warehouse: must not be empty"),
        (["ingest", "s.t", "--rejects=", "a.csv", "b.csv"], "--rejects: must not be empty"),
        (["scan"], "TABLE"),
        (["scan", "s.t", "--where", ""], "--where"),
        (["scan", "s.t", "--columns", "a,,b"], "--columns"),
        (["scan", "s.t", "-o", "rows.xlsx"], "rows.xlsx"),
    ],
)
def test_a_wrong_call_exits_with_2(limno, arguments, named):
    done = limno.run(*arguments, status=2)
    assert named in done.stderr
    assert done.stdout == ""


def test_a_missing_table_says_if_the_warehouse_is_missing_too(limno):
    assert limno.error("FROM a.b").endswith("local.a.b; the warehouse is empty or is not there\n")
    assert not limno.warehouse.exists()
    assert limno.error("CREATE TABLE a.c (n INT); FROM a.b").endswith("no table local.a.b\n")


@pytest.mark.parametrize("command", [[], ["sql"], ["scan"]])
def test_help_has_examples_and_the_global_flags(limno, command):
    text = limno.run(*command, "--help").stdout
    assert "Examples:\n  limno " in text
    assert "--warehouse" in text


def test_version(limno):
    name, version = limno.run("--version").stdout.split()
    assert name == "limno"
    assert [part.isdigit() for part in version.split(".")] == [True] * 3


def test_the_cpp_example_fills_a_table_that_the_command_reads(limno):
    done = subprocess.run(
        [BINARY.with_name("append_and_scan"), limno.warehouse],
        env=limno.environment,
        capture_output=True,
        text=True,
        check=True,
    )
    assert done.stdout == "appended 100 rows\nthe first ten squares add up to 385\n"
    assert limno.value("SELECT sum(n) FROM example.squares") == 5050


def test_a_column_named_after_its_query_shows_the_table_as_named(limno):
    limno.sql("CREATE TABLE s.t AS SELECT 1 AS id")
    query = "SELECT (SELECT id FROM s.t VERSION AS OF 1)"
    header = limno.run("sql", "--format", "csv", "-c", query).stdout.splitlines()[0]
    assert "s.t" in header
    assert "#" not in header
