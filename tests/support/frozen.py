"""What tests/frozen/freeze.py stores, and how its warehouse is reached."""

import fcntl
import os
import shutil
from contextlib import contextmanager
from pathlib import Path

from support.command import CHECKOUT, Limno
from support.upkeep import USING

ARCHIVES = CHECKOUT / "tests/frozen"
# Iceberg and the catalog record whole paths, and anywhere else they would be read-only.
PLACE = Path("/tmp/limno-frozen")
TABLES = {f"db.{kind}": using for kind, using in USING.items()}
CHANGES = "op,id,price,zone\nu,6,1.25,z0\nd,7,,z1\nu,50,2.50,z0\n"


@contextmanager
def at_the_one_path():
    """The command in an empty PLACE, which one process has at a time."""
    turn = os.open(PLACE.parent, os.O_RDONLY)
    try:
        fcntl.flock(turn, fcntl.LOCK_EX)
        shutil.rmtree(PLACE, ignore_errors=True)
        PLACE.mkdir(mode=0o700)
        yield Limno(PLACE, {"USER": "limno"})
    finally:
        shutil.rmtree(PLACE, ignore_errors=True)
        os.close(turn)


def ingest(limno, table, *flags):
    limno.run("ingest", table, "changes.csv", "--key=id", "--op-column=op", *flags)
