"""Which file came last. Times alone cannot tell: several commits fit in one tick of the clock."""

import re


def newest_metadata(files):
    """Of Iceberg's metadata files, by time and then by the version that their names begin with."""

    def order(file):
        version = re.match(r"v?(\d+)[-.]", file.name)
        return file.stat().st_mtime_ns, int(version[1]) if version else -1

    return max(files, key=order, default=None)
