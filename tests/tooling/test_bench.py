import pkgutil
import subprocess
import sys

import pytest

from bench import scenarios
from bench.harness import Bench, BenchError, Contender
from support.command import BINARY, CHECKOUT


@pytest.mark.parametrize("name", [each.name for each in pkgutil.iter_modules(scenarios.__path__)])
def test_a_scenario_gets_its_answers_at_a_small_scale(tmp_path, name):
    options = ["--only", name, "--scale", "0.001", "--runs", "1", "--patience", "20"]
    places = ["--programs", BINARY.parent, "--work", tmp_path]
    command = [sys.executable, "-m", "bench", *options, *places]
    done = subprocess.run(command, cwd=CHECKOUT, capture_output=True, text=True, check=False)

    assert done.returncode == 0, done.stderr
    assert ("limno, cached" if name == "equality_deletes" else "| ---") in done.stdout


def test_a_wrong_answer_ends_the_run(tmp_path):
    bench = Bench(BINARY.parent, tmp_path, scale=1, runs=1, patience=60)
    wrong = Contender("wrong", bench.limno_sql("SELECT 41 AS n"))

    with pytest.raises(BenchError, match=r"wrong answered \[\[41\]\]"):
        bench.compare("", [wrong], expected=[[42]])


def test_a_peer_that_never_ends_is_reported_as_stopped(tmp_path, capsys):
    bench = Bench(BINARY.parent, tmp_path, scale=1, runs=1, patience=2)
    quick = Contender("quick", ["echo", '[{"n": 42}]'])
    bench.compare("", [quick, Contender("endless", ["sleep", "600"], quick)], expected=[[42]])

    assert "stopped at 2 s" in capsys.readouterr().out
