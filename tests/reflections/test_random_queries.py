"""Random queries give the same rows with reflections and without, while their source changes."""

import os
import random

import pytest

from support.reflections import ask_all, tell

TABLES = {
    "iceberg": """USING iceberg PARTITIONED BY (months(day)) TBLPROPERTIES ('format-version' = '3',
        'write.delete.mode' = 'merge-on-read', 'write.update.mode' = 'merge-on-read')""",
    "delta": "USING delta TBLPROPERTIES ('delta.enableDeletionVectors' = 'true')",
    "hudi": "USING hudi TBLPROPERTIES (type = 'mor', primaryKey = 'id')",
}
COLUMNS = """id BIGINT, day DATE, zone STRING, kind INT, paid BOOLEAN, units INT, big BIGINT,
    price DECIMAL(12, 2), rate DECIMAL(4, 3), weight DOUBLE, note STRING"""
REFLECTIONS = """
    CREATE REFLECTION fine ON db.t DIMENSIONS (day, zone, kind, paid)
      MEASURES (sum(units), min(units), max(units), sum(big), max(big), avg(price), min(price),
        sum(rate), sum(weight), min(weight), max(weight), count(note), min(note), max(note),
        sum(units * price)) PARTITIONED BY (zone);
    CREATE REFLECTION coarse ON db.t DIMENSIONS (zone, units % 3 AS rest)
      MEASURES (sum(units), sum(price), max(day));
    CREATE REFLECTION slim ON db.t COLUMNS (id, kind, units, note) ORDERED BY (kind, id)"""

GROUPS = ["zone", "kind", "paid", "day", "month(day)", "upper(zone)", "kind % 2", "units % 3"]
FILTERS = [
    "zone = 'north'",
    "zone IS NULL",
    "zone IS DISTINCT FROM 'south'",
    "zone LIKE '%th' OR kind = 1",
    "zone = 'nowhere'",
    "kind IN (0, 2, NULL)",
    "kind NOT IN (1)",
    "kind + 1 > 2",
    "paid",
    "NOT paid",
    "day BETWEEN '2024-01-20' AND '2024-02-20'",
    "day < now()",
    "units % 3 = 1",
    "false",
]
AGGREGATES = [
    *(f"{how}({what})" for how in ("sum", "avg", "count") for what in ("units", "big", "price")),
    *(f"{how}({what})" for how in ("sum", "avg") for what in ("rate", "weight", "units * price")),
    *(f"{how}({what})" for how in ("min", "max") for what in ("units", "weight", "note", "day")),
    *("count(*)", "count(1)", "count(note)", "count(zone)", "count(DISTINCT kind)", "max(big)"),
    *("avg(DISTINCT kind)", "min(price)", "max(kind + 1)"),
]
# No aggregate reflection has what these need.
OTHER_FILTERS = ["units > 20", "id % 2 = 0", "note < 'n5'"]
OTHER_AGGREGATES = [
    *("sum(kind)", "count(DISTINCT units)", "sum(DISTINCT units)", "max(price)", "median(units)"),
    *("sum(price::INT)", "avg(units::DOUBLE)", "sum(units + 1)", "min(big)"),
]


class Generator:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.next_id = 0

    def insert(self):
        first, self.next_id = self.next_id, self.next_id + self.random.randint(20, 200)
        salt = self.random.randrange(1000)

        def pick(number, size):
            return f"(hash(range, {salt}, {number}) % {size})::BIGINT"

        values = [
            f"DATE '2024-01-01' + ({pick(0, 8)} * 9)::INT",
            f"['north', 'south', 'South', ''][1 + {pick(1, 4)}]",
            pick(2, 4),
            f"{pick(3, 2)} = 0",
            f"{pick(4, 60)} - 10",
            f"9223372036854775807 - {pick(5, 10**15)}",
            f"({pick(6, 10**7)} - 1000) * 0.01",
            f"{pick(7, 9999)} * 0.001",
            # Quarters, whose sum is the same in any order.
            f"({pick(8, 4000)} - 2000) / 4",
            f"'n' || {pick(9, 90)}",
        ]
        nullable = (f"if({pick(20 + i, 7)} = 0, NULL, {value})" for i, value in enumerate(values))
        return f"""INSERT INTO db.t (id, day, zone, kind, paid, units, big, price, rate, weight,
            note) SELECT range, {", ".join(nullable)} FROM range({first}, {self.next_id})"""

    def changes(self):
        rest = self.random.randrange(5)
        changes = [
            f"{self.insert()}; {self.insert()}",
            f"DELETE FROM db.t WHERE id % 5 = {rest}",
            f"UPDATE db.t SET units = units + 1, zone = 'north' WHERE id % 7 = {rest}",
            f"{self.insert()}; OPTIMIZE db.t",
            f"ALTER TABLE db.t ADD COLUMN extra INT; {self.insert()}",
        ]
        self.random.shuffle(changes)
        return [*changes, "TRUNCATE db.t", self.insert()]

    def sometimes(self, usual, rare):
        return self.random.choice(rare if self.random.random() < 0.07 else usual)

    def aggregate(self):
        call = self.sometimes(AGGREGATES, OTHER_AGGREGATES)
        if self.random.random() < 0.15:
            call += f" FILTER ({self.sometimes(FILTERS, OTHER_FILTERS)})"
        return call

    def query(self):
        choose = self.random
        groups = choose.sample(GROUPS, choose.choice([0, 0, 1, 1, 2, 3]))
        filters = [self.sometimes(FILTERS, OTHER_FILTERS) for _ in range(choose.randint(0, 2))]
        where = f"WHERE ({') AND ('.join(filters)})" if filters else ""
        table = choose.choice(
            ["db.t"] * 4
            + ["(FROM db.t WHERE kind < 3)", "(SELECT * REPLACE (-kind AS kind) FROM db.t)"]
        )
        shape = choose.randrange(12)
        if shape == 0:
            return f"SELECT id, note FROM db.t WHERE kind = {choose.randrange(5)} AND units > 5"
        if shape == 1 and groups:
            return f"SELECT DISTINCT {', '.join(groups)} FROM {table} {where}"

        values = [*groups, *(self.aggregate() for _ in range(choose.randint(1, 4)))]
        grouping = f"GROUP BY {', '.join(groups)}" if groups else ""
        if groups and shape in (2, 3):
            grouping = f"GROUP BY {choose.choice(['ROLLUP', 'CUBE'])} ({', '.join(groups)})"
            values.append(f"grouping({groups[0]})")
        columns = ", ".join(f"{value} AS c{i}" for i, value in enumerate(values))
        having = "HAVING count(*) > 3" if shape == 4 else ""
        query = f"SELECT {columns} FROM {table} {where} {grouping} {having}"
        return {
            5: f"WITH q AS NOT MATERIALIZED ({query}) FROM q UNION ALL FROM q",
            6: f"FROM ({query}) SELECT *, rank() OVER (ORDER BY c0), (FROM db.t SELECT avg(units))",
            7: f"FROM ({query}) q WHERE EXISTS (FROM db.t WHERE units::STRING = q.c0::STRING)",
        }.get(shape, query)


@pytest.mark.parametrize("variant", TABLES)
def test_reflections_change_no_result(limno, variant):
    generator = Generator(f"{variant} {os.environ.get('LIMNO_SEED', '')}")
    limno.sql(
        f"CREATE TABLE db.t ({COLUMNS}) {TABLES[variant]}; {generator.insert()}; {REFLECTIONS}"
    )
    fresh, messages = [], ""
    for change in generator.changes():
        limno.sql(change)
        stale = ask_all(limno, [generator.query() for _ in range(4)])
        assert not any(answer.reflections for answer in stale), change
        messages += tell(limno, "REFRESH REFLECTIONS ON db.t")
        fresh += ask_all(limno, [generator.query() for _ in range(25)])

    rolled_up = [answer for answer in fresh if answer.reflections & {"fine", "coarse"}]
    assert len(rolled_up) > len(fresh) * 0.4
    assert sum(bool(answer.rows) for answer in rolled_up) > len(rolled_up) / 2
    assert set().union(*(answer.reflections for answer in fresh)) == {"fine", "coarse", "slim"}
    assert "added the new rows" in messages
    assert "built in full" in messages
