"""The doses, supplies and quantities of dispensings, where they are stored as text."""

from nephrisk.records import parsing
from nephrisk.records.data_quality import USED, DataQuality, RowStatus
from nephrisk.records.source import Source
from nephrisk.records.sql import Sql, Table, mutate, summarize, tally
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


def read_amounts(source: Source, account: DataQuality, table: Table) -> dict[str, Sql]:
    """Each of AMOUNTS as a number, or null. Together, the columns settle the decimal mark."""
    rows_of_people = table.filter("person_id IS NOT NULL")  # not a row of units, or of totals
    texts = {
        name: _given(source.keep(tally(rows_of_people, text=f"{name}::VARCHAR")))
        for name in AMOUNTS
        if parsing.is_text(table, name)
    }
    marks = {name: parsing.marks(_tidy(name)("lower(text)"), "n") for name in texts}  # "1.000 mg" shows no mark
    sums = [source.rows(summarize(t, **marks[name]))[0] for name, t in texts.items()]
    mark = parsing.decimal_mark(sums) if texts else "."
    for name, t in texts.items():
        read = mutate(t, read=f"{parsing.number(t, 'text', mark, _tidy(name))} IS NOT NULL")
        rows = source.rows(summarize(read, ["read"], n="sum(n)::BIGINT"))
        counts = {USED if row["read"] else _TEXT: row["n"] for row in rows}
        account.enter(f"{name} of dispensings", "all", counts)
        account.check(f"values of {name} in dispensings", counts)
    return {name: parsing.number(table, name, mark, _tidy(name)) for name in AMOUNTS}


def _given(texts: Table) -> Table:
    return texts.filter(f"NOT {parsing.is_spelled(texts, 'text', MISSING)}")


def _tidy(name: str) -> parsing.Tidy:
    # Accountants write a reversal of 30 as (30).
    return lambda text: parsing.replaced(parsing.replaced(text, rf"\s*({AMOUNTS[name]})?\)?\s*$"), r"^\s*\(", "-")
