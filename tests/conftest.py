import signal

# Before PyArrow, which would load the system's C++ library; SQLite needs the environment's.
import sqlite3  # noqa: F401
from collections import Counter

import pytest

pytest.register_assert_rewrite("support")

from support.command import BINARY, Limno  # noqa: E402

# A shell's background job ignores Ctrl-C, and so would every command that a test starts.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def make_limno(tmp_path_factory):
    """Makes a `Limno` in a new directory, for fixtures that outlive one test."""
    if not BINARY.is_file():
        pytest.exit(f"{BINARY} does not exist: run `make`, or set LIMNO_BIN", returncode=2)
    return lambda: Limno(tmp_path_factory.mktemp("limno"))


@pytest.fixture
def limno(make_limno):
    """The command, with an empty warehouse and cache of its own."""
    return make_limno()


def pytest_terminal_summary(terminalreporter):
    """Adds up what the tests of faults have counted."""
    counts = Counter()
    for outcome in ("passed", "failed"):
        for report in terminalreporter.stats.get(outcome, []):
            counts.update(dict(report.user_properties).get("faults", {}))
    if counts:
        listed = ", ".join(f"{fault} {count:,}" for fault, count in sorted(counts.items()))
        terminalreporter.write_line(f"faults: {listed}")
