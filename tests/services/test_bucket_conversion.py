"""Mirrors in a bucket."""

import pytest

from support.buckets import open_lake
from support.command import by_path
from support.upkeep import VACUUM_ALL


@pytest.mark.parametrize(
    ("owner", "mirror"), [("iceberg", "delta"), ("hudi", "iceberg"), ("iceberg", "hudi")]
)
def test_a_mirror_is_synced_kept_and_made_the_owner(minio, limno, owner, mirror):
    with open_lake(minio, limno) as lake:
        table = lake.create(owner)
        name = by_path(lake.path + (".hudi" if mirror == "hudi" else ""), mirror)
        limno.sql(f"INSERT INTO {table} VALUES (1, 0), (2, 0)")
        output = limno.run("convert", lake.path, "--to", mirror).stdout
        assert ("copied 1 file" if mirror == "hudi" else "shared 1 file") in output

        limno.sql(f"INSERT OVERWRITE {table} VALUES (3, 0);" + VACUUM_ALL.format(t=table))
        limno.sql(VACUUM_ALL.format(t=name))
        assert limno.rows(f"FROM {name} ORDER BY id") == [(1, 0), (2, 0)]

        limno.run("convert", lake.path, "--to", mirror, "--own")
        limno.sql(f"INSERT INTO {name} VALUES (4, 0); DROP TABLE {table} PURGE")
        assert limno.rows(f"FROM {name} ORDER BY id") == [(3, 0), (4, 0)]
        assert not lake.files("_limno/lock")
