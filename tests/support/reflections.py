"""Asks queries with reflections and without, and tells which ones they read."""

import json
import re
from dataclasses import dataclass

import pytest

FORMATS = ["iceberg", "delta", "hudi"]
each_format = pytest.mark.parametrize("using", FORMATS)


@dataclass(frozen=True)
class Answer:
    rows: list
    reflections: set  # the last parts of their names


def _exact_results(output):
    """With fractions as text, so that no digit is lost."""
    decoder = json.JSONDecoder(parse_float=str)
    results = []
    while output := output.lstrip():
        rows, end = decoder.raw_decode(output)
        results.append(rows)
        output = output[end:]
    return results


def ask_all(limno, queries, setup=""):
    """Each query must give the same rows, in whatever order, with reflections on and off."""
    asked = "".join(f"{query};\n" for query in queries)
    explained = "".join(f"EXPLAIN (FORMAT json) {query};\n" for query in queries)
    script = f"{setup};\n{explained}{asked}SET use_reflections = false;\n{asked}"
    results = _exact_results(limno.run("sql", "--format", "json", stdin=script, warm=True).stdout)
    count = len(queries)
    plans, on, off = results[:count], results[count : 2 * count], results[2 * count :]
    answers = []
    for query, plan, *both in zip(queries, plans, on, off, strict=True):
        rows, expected = (sorted((tuple(row.values()) for row in one), key=repr) for one in both)
        assert repr(rows) == repr(expected), query
        names = re.findall(r"'Reflection': '[^']*\.(\w+)[^.']*'", repr(plan))
        answers.append(Answer(rows, set(names)))
    return answers


def ask(limno, query, setup=""):
    return ask_all(limno, [query], setup)[0]


def states(limno, table):
    shown = limno.query(f"SHOW REFLECTIONS ON {table}")
    return {row["name"].rpartition(".")[2]: row["state"] for row in shown}


def tell(limno, script):
    """The messages of some statements."""
    return limno.run("sql", stdin=script, warm=True).stderr
