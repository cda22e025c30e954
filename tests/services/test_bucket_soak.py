"""`make soak` runs these for longer. LIMNO_SEED picks other kills."""

import pytest
from pyarrow import fs
from pyiceberg.table import StaticTable

from support.conversions import peer_read, tuples
from support.soak import KINDS, Soak, check_flat

COLUMNS = ("id", "grp", "n", "zone")


def read_by_peer(minio, url, using, scratch):
    if using == "iceberg":
        return StaticTable.from_metadata(url, minio.settings).scan().to_arrow()
    # These name their files by relative paths.
    for source in minio.objects(url):
        copy = scratch / source[len(url) + 1 :]
        copy.parent.mkdir(parents=True, exist_ok=True)
        fs.copy_files(source[len("s3://") :], str(copy), source_filesystem=minio.filesystem())
    return peer_read(scratch, using)


@pytest.mark.parametrize("kind", KINDS)
def test_no_kill_costs_a_commit_or_shows_half_of_one(minio, limno, kind, record_property):
    url = f"{minio.new_bucket()}/t"
    soak = Soak(limno.configure(minio.settings), kind, url)
    soak.run()
    rows = soak.finish()
    assert tuples(read_by_peer(minio, url, soak.using, limno.directory / "copy"), COLUMNS) == rows
    record_property("faults", dict(soak.counts))


@pytest.mark.parametrize("kind", KINDS)
def test_a_long_stream_needs_no_more_memory_or_files(minio, limno, kind):
    soak = Soak(limno.configure(minio.settings), kind, f"{minio.new_bucket()}/t")
    check_flat(soak.follow_a_long_stream())
