"""Picks among a test's many faults, and reports those that it did not survive together."""

import os
import random
from collections import Counter

import pytest

SEED = os.environ.get("LIMNO_SEED", "")
# For each test: a number, or "all".
WANTED = os.environ.get("LIMNO_FAULTS", "3")


def try_some(trials, name, record_property, times=1):
    """A trial is its kind of fault, where that strikes, a function and its arguments."""
    if WANTED != "all":
        trials = random.Random(f"{name} {SEED}").sample(
            trials, min(times * int(WANTED), len(trials))
        )
    failures = []
    for fault, place, function, *arguments in trials:
        try:
            function(*arguments)
        except AssertionError as error:
            failures.append(f"{fault} at {place}:\n{error}")
    record_property("faults", dict(Counter(fault for fault, *_ in trials)))
    if failures:
        pytest.fail(f"{len(failures)} of {len(trials)}\n" + "\n\n".join(failures), pytrace=False)
