"""The doses, supplies and quantities of dispensings, where they are stored as text."""

import ibis
from ibis import _

from nephrisk.records import parsing
from nephrisk.records.data_quality import USED, DataQuality, RowStatus
from nephrisk.records.source import Column, Source, Table
from nephrisk.tables.spellings import MISSING

# Each column, and the units that may stand beside its numbers.
AMOUNTS = {
    "daily_dose_mg": "mg(/d|/day| daily)?",
    "days_supply": "d|days?",
    "quantity": "ea|each|tabs?|tablets?|caps?|capsules?|ml|gm?|grams?|units?|packets?|patch(es)?|pens?|vials?",
}
_TEXT = RowStatus(
    "unusable",
    "text for a number",
    "Write numbers alone, with a decimal point and no thousands separator: 90,000 could be ninety.",
)


def read_amounts(source: Source, account: DataQuality, table: Table) -> dict[str, Column]:
    """Each of AMOUNTS as a number, or null. Together, the columns settle the decimal mark."""

    def tidy(name: str) -> parsing.Tidy:
        # Accountants write a reversal of 30 as (30).
        return lambda text: text.re_replace(rf"\s*({AMOUNTS[name]})?\)?\s*$", "").re_replace(r"^\s*\(", "-")

    mark: str | None = "."
    if texts := [name for name in AMOUNTS if name in table.columns and table[name].type().is_string()]:
        rows_of_people = table.filter(table.person_id.notnull())  # not a row of units, or of totals
        parts = [
            rows_of_people.group_by(text=_[name]).agg(n=_.count()).mutate(name=ibis.literal(name)) for name in texts
        ]
        t = source.keep(ibis.union(*parts).filter(~parsing.one_of(_.text.strip().lower(), MISSING)))
        t = t.mutate(text=parsing.first([(t["name"] == name, tidy(name)(t.text.lower())) for name in texts], "string"))
        mark = parsing.decimal_mark(source.rows(t.aggregate(**parsing.marks(t.text, t.n))))
        groups = t.group_by("name", read=parsing.number(t.text, source.engine, mark).notnull())
        rows = source.rows(groups.agg(n=_.n.sum().cast("int64")))
        for name in texts:
            counts = {USED if row["read"] else _TEXT: row["n"] for row in rows if row["name"] == name}
            account.enter(f"{name} of dispensings", "all", counts)
            account.check(f"values of {name} in dispensings", counts)
    return {name: parsing.number(parsing.optional(table, name), source.engine, mark, tidy(name)) for name in AMOUNTS}
