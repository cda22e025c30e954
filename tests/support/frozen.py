"""What tests/frozen/freeze.py stores, and how its warehouse is reached."""

from support.command import CHECKOUT
from support.upkeep import USING

ARCHIVES = CHECKOUT / "tests/frozen"
# Iceberg and the catalog record whole paths. This one is right wherever the archive is unpacked.
WAREHOUSE = ("--warehouse", "/proc/self/cwd/warehouse")
TABLES = {f"db.{kind}": using for kind, using in USING.items()}
CHANGES = "op,id,price,zone\nu,6,1.25,z0\nd,7,,z1\nu,50,2.50,z0\n"


def ingest(limno, table, *flags):
    limno.run("ingest", table, "changes.csv", "--key=id", "--op-column=op", *flags, *WAREHOUSE)
