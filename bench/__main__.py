"""Measures limno. Every answer is checked, and a wrong one ends the run."""

import argparse
import importlib
import pkgutil
import shutil
import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from bench import scenarios
from bench.harness import Bench, BenchError, describe_machine
from bench.peers import describe_versions

BUILD = Path(__file__).resolve().parents[1] / "build"


def run_scenario(name: str, bench: Bench) -> None:
    importlib.import_module(f"{scenarios.__name__}.{name}").run(bench)


def main() -> int:
    known = [module.name for module in pkgutil.iter_modules(scenarios.__path__)]
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument("--only", action="append", choices=known, help="a scenario to run")
    parser.add_argument("--scale", type=float, default=1, help="of the tables' sizes (default: 1)")
    parser.add_argument("--runs", type=int, default=5, help="timed runs of each (default: 5)")
    parser.add_argument("--patience", type=float, default=60, help="seconds a run (default: 60)")
    parser.add_argument("--programs", type=Path, default=BUILD / "bin", help="where limno is")
    parser.add_argument("--work", type=Path, default=BUILD / "bench-data", help="for the tables")
    parser.add_argument("--keep", action="store_true", help="leave the tables there")
    parser.add_argument("--charts", type=Path, help="a new directory for a chart of each table")
    options = parser.parse_args()
    if options.scale <= 0 or options.runs <= 0:
        parser.error("--scale and --runs must be above zero")

    if options.charts:
        options.charts.mkdir(parents=True, exist_ok=True)

    print(f"{describe_machine()}; {describe_versions()}")
    for name in options.only or known:
        directory = options.work.resolve() / name
        shutil.rmtree(directory, ignore_errors=True)
        directory.mkdir(parents=True)
        bench = Bench(
            options.programs.resolve(),
            directory,
            options.scale,
            options.runs,
            options.patience,
            options.charts,
        )
        try:
            # A child's peak memory is never less than its parent's, which one scenario may raise.
            with ProcessPoolExecutor(1, get_context("fork")) as process:
                process.submit(run_scenario, name, bench).result()
        except BenchError as error:
            print(f"{name}: {error}", file=sys.stderr)
            return 1
        if not options.keep:
            shutil.rmtree(directory)
    return 0


if __name__ == "__main__":
    sys.exit(main())
