"""`make soak` runs these for longer. LIMNO_SEED picks other kills."""

import pytest

from support.conversions import peer_read, tuples
from support.soak import KINDS, Soak, check_flat

COLUMNS = ("id", "grp", "n", "zone")


@pytest.mark.parametrize("kind", KINDS)
def test_no_kill_costs_a_commit_or_shows_half_of_one(limno, kind, record_property):
    path = limno.directory / "t"
    soak = Soak(limno, kind, path)
    soak.run()
    rows = soak.finish()
    assert tuples(peer_read(path, soak.using), COLUMNS) == rows
    record_property("faults", dict(soak.counts))


@pytest.mark.parametrize("kind", KINDS)
def test_a_long_stream_needs_no_more_memory_or_files(limno, kind):
    check_flat(Soak(limno, kind, limno.directory / "t").follow_a_long_stream())
