"""Spark carries on with Iceberg tables whose storage limno has freed, and limno frees Spark's."""

from support.tables import Accounts, each_version
from support.upkeep import EXPIRE, MANIFESTS, VACUUM_ALL, Table


@each_version
def test_spark_and_limno_take_turns_around_each_operation(limno, spark, version):
    accounts, table = Accounts(), Table(limno, "accounts")
    accounts.create(spark, partitioning=["region"], version=version, mode="merge-on-read")
    accounts.take_turn(spark)
    spark.sql("CALL local.system.compute_table_stats('db.accounts')")
    spark.sql("ALTER TABLE local.db.accounts CREATE TAG counted")
    [statistics] = table.path.glob("metadata/*.stats")

    for operation in (MANIFESTS, EXPIRE, VACUUM_ALL):
        accounts.take_turn(limno)
        table.sql(operation)
        accounts.assert_read_by(spark)
        accounts.run(spark, "UPDATE {t} SET balance = balance + 1 WHERE id % 5 = 0")
        accounts.assert_read_by(limno)

    assert statistics.exists()
    table.sql("ALTER TABLE {t} DROP TAG counted;" + EXPIRE + VACUUM_ALL)
    assert not statistics.exists()
    # Spark finds nothing left over.
    table.age()
    assert spark.rows("CALL local.system.remove_orphan_files('db.accounts')") == []
    accounts.assert_read_by(spark)


def test_a_file_of_sparks_vectors_stays_while_one_of_them_is_live(limno, spark):
    table = Table(limno, "shared")
    table.sql("""CREATE TABLE {t} (id BIGINT)
          TBLPROPERTIES ('format-version' = '3', 'write.delete.mode' = 'merge-on-read');
        INSERT INTO {t} FROM range(5); INSERT INTO {t} FROM range(5, 10)""")
    spark.sql("DELETE FROM local.db.shared WHERE id IN (0, 5)")
    [both] = table.path.rglob("*.puffin")
    table.sql("DELETE FROM {t} WHERE id = 1")
    table.age()
    table.sql(EXPIRE + VACUUM_ALL)
    assert sorted(spark.rows("SELECT id FROM local.db.shared")) == [
        (i,) for i in (2, 3, 4, 6, 7, 8, 9)
    ]

    table.sql("DELETE FROM {t} WHERE id = 6")
    table.age()
    table.sql(EXPIRE + VACUUM_ALL)
    assert not both.exists()
