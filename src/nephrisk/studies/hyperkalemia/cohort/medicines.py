"""Dispensings as fills of the drugs that move potassium."""

from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any

import ibis
from ibis import _

from nephrisk.clinical import drugs
from nephrisk.errors import InputError
from nephrisk.records import parsing
from nephrisk.records.amounts import AMOUNTS
from nephrisk.records.data_quality import RowStatus, commonest
from nephrisk.records.history import PHARMACY
from nephrisk.records.reading import Records
from nephrisk.records.site_map import key
from nephrisk.records.source import Column, Table
from nephrisk.studies.hyperkalemia.cohort.products import OTHER, Product
from nephrisk.tables.spellings import MISSING

LONGEST_SUPPLY = 366
_LARGE_FEED = 200  # so many fills of members with kidney disease can't all be of other drugs

_LISTED = RowStatus("used", "a drug that moves potassium")
_OTHER = RowStatus("used", "another drug")
_UNMAPPED = RowStatus("used", "a product code that the drug map lacks: taken for another drug")
_NO_MAP = RowStatus(
    "unusable",
    "a product code, such as an NDC, with no drug map",
    "Give --drug-map FILE, a table with the columns ndc, ingredient and strength_mg.",
)
_GARBLED = RowStatus(
    "unusable",
    "no drug, or a code that has lost its digits",
    "Fill the column drug, and export it as text: a spreadsheet turns an NDC into 6.81801E+10.",
)
_NEAR_MISS = RowStatus(
    "unusable",
    "a name that looks like a listed drug's, misspelled or cut short",
    f"Add these rows to a --drug-map file. Where a name is of another drug, give the ingredient {OTHER}.",
)
_FILL_STATUSES = {
    "whole": RowStatus("used", "as recorded"),
    "no_supply": RowStatus("used", "no days' supply from 1 to 366: days covered are not measured"),
    "no_dose": RowStatus("used", "a RAAS inhibitor with no known dose"),
    "repeats": RowStatus("left out", "repeats another line"),
    "reversals": RowStatus("left out", "a reversal, or the line that it reverses"),
}


def read_fills(
    records: Records, dispensings: Table, products: Mapping[str, Product] | None
) -> tuple[Table, list[str], dict[str, int]]:
    """A History's `fills`, what a reader should know, and the people with each name that is not a listed drug's."""
    spellings = records.source.rows(dispensings.group_by("drug").agg(n=_.count(), people=_.person_number.nunique()))
    found, cautions = _identified(records, {row["drug"]: row["n"] for row in spellings}, products)
    others: dict[str, int] = {}
    for row in spellings:
        text = row["drug"]
        if text in found and not found[text].drug.classes and drugs.product_key(text) not in (products or {}):
            name = drugs.without_strength(text)
            others[name] = max(others.get(name, 0), row["people"])  # a sum could count one person twice
    listed = {text: product for text, product in found.items() if product.drug.classes}
    t = _netted(dispensings.filter(parsing.one_of(dispensings.drug, listed)))

    def lookup(meaning: Callable[[Product], Any], kind: str) -> Column:
        return parsing.lookup(t.drug, {text: meaning(product) for text, product in listed.items()}, kind)

    named = dict.fromkeys([*drugs.MAXIMUM_MG, *(product.drug.ingredient for product in listed.values())])
    ingredients = {name: number for number, name in enumerate(named) if name}
    supply = ibis.ifelse(t.days_supply.between(1, LONGEST_SUPPLY), t.days_supply, ibis.null("float64"))
    strength = lookup(lambda product: product.strength_mg, "float64")
    t = t.select(
        "person_number",
        "day",
        "lines",
        "paid",
        supply=supply.floor().cast("float64"),
        ingredient=lookup(lambda product: ingredients.get(product.drug.ingredient), "int16").fill_null(-1),
        dose=ibis.coalesce(t.daily_dose_mg, strength * t.quantity / supply),
        classes=lookup(lambda product: sum(1 << drugs.CLASSES.index(name) for name in product.drug.classes), "int64"),
    )
    t = records.source.keep(t)
    return t.filter(t.paid > 0), cautions + _count_fills(records, t), others


def _is_reversal(t: Table) -> Column:
    """A reversal repeats a line with a negative quantity or supply."""
    return ((t.quantity < 0) | (t.days_supply < 0)).fill_null(False)


def _netted(t: Table) -> Table:
    """Each distinct fill, with its `lines`, and how many of them stay `paid`."""
    t = t.select("person_number", "day", "drug", reversal=_is_reversal(t), **{n: t[n].abs().nullif(0) for n in AMOUNTS})
    t = t.group_by("person_number", "day", "drug", *AMOUNTS).agg(lines=_.count(), reversals=_.count(where=_.reversal))
    return t.mutate(paid=ibis.greatest(t.lines - 2 * t.reversals, 0))


def pharmacy_visits(dispensings: Table) -> Table:
    """Days with a fill of any drug, as a History's `visits`. Only the few with a reversal are read line by line."""
    keys = ["person_number", "day"]
    doubtful = _netted(dispensings.semi_join(dispensings.filter(_is_reversal(dispensings)).select(keys).view(), keys))
    void = doubtful.group_by(keys).agg(paid=_.paid.max()).filter(_.paid == 0)
    days = dispensings.select(keys).distinct().anti_join(void, keys)
    return days.mutate(end_day=days.day, setting=ibis.literal(PHARMACY, "int8"))


def _identified(
    records: Records, rows: Mapping[str, int], products: Mapping[str, Product] | None
) -> tuple[dict[str, Product], list[str]]:
    """The distinct spellings are made sense of here, and the engine is given those that it is to look for."""
    mapped, found, misses = products or {}, {}, {}
    counts, unmapped = Counter[RowStatus](), Counter[str]()
    for text, n in rows.items():
        if product := mapped.get(drugs.product_key(text)):
            found[text] = product
        elif key(text) in MISSING or drugs.is_garbled(text):
            counts[_GARBLED] += n
        elif drugs.is_product_code(text):
            counts[_NO_MAP if products is None else _UNMAPPED] += n
            unmapped[text] = n
        else:
            near = drugs.near_misses(text)
            found[text] = sum((mapped[words] for words in near if words in mapped), Product(drugs.drug_of(text)))
            misses[text] = {words: name for words, name in near.items() if words not in mapped}
    for text, product in found.items():
        counts[_LISTED if product.drug.classes else _NEAR_MISS if misses.get(text) else _OTHER] += rows[text]
    records.account.enter("dispensings in the study's years", "all", counts)
    _check_near_misses(records, rows, found, misses)
    records.account.check("dispensings", {status: n for status, n in counts.items() if status != _NEAR_MISS})

    share = unmapped.total() / max(counts.total(), 1)
    if share > records.source.site_map.max_unusable and not any(map(drugs.is_product_code, found)):
        raise InputError(
            "No product code in the dispensings is in the drug map. Write NDCs alike in both: with 11 digits, or "
            "with their hyphens."
        )
    if counts.total() >= _LARGE_FEED and not counts[_LISTED]:
        raise InputError(
            "No dispensing is of a RAAS inhibitor, a diuretic or any other drug that moves potassium. The column drug "
            "must hold names or ATC codes, or else codes that are in a --drug-map file."
        )
    if share < 0.005:
        return found, []
    caution = (
        f"About {share:.0%} of dispensings have a product code that the drug map lacks, and count as other drugs. "
        "Check that the map has every RAAS inhibitor, diuretic and potassium binder."
    )
    if shown := ", ".join(commonest(unmapped)):
        caution += f" The commonest are {shown}."
    return found, [caution]


def _check_near_misses(
    records: Records, rows: Mapping[str, int], found: Mapping[str, Product], misses: Mapping[str, Mapping[str, str]]
) -> None:
    """They count against the class that they look like: among all dispensings, every binder could be lost unseen."""
    names = {words: name for own in misses.values() for words, name in own.items()}
    lines = "\n".join(["code,ingredient,strength_mg", *(f"{words},{name}," for words, name in sorted(names.items()))])
    missed = Counter[str]()
    for text, own in misses.items():
        missed.update({group: rows[text] for name in own.values() for group in drugs.drug_of(name).classes})
    for group in sorted(missed):
        read = sum(rows[text] for text, product in found.items() if group in product.drug.classes)
        records.account.check(
            f"dispensings for {group}", {_LISTED: read, _NEAR_MISS: missed[group]}, {_NEAR_MISS: lines}
        )


def _count_fills(records: Records, t: Table) -> list[str]:
    """Enter the fills in the account, and give cautions about what most of them lack."""
    raas = (t.paid > 0) & (t.ingredient >= 0)
    no_supply = (t.paid > 0) & t.supply.isnull()
    no_dose = raas & ~no_supply & t.dose.isnull()
    (sums,) = records.source.rows(
        t.aggregate(
            whole=t.count(where=(t.paid > 0) & ~no_supply & ~no_dose),
            no_supply=t.count(where=no_supply),
            no_dose=t.count(where=no_dose),
            raas=t.count(where=raas),
            supplies=t.count(where=raas & t.supply.notnull()),
            doses=t.count(where=raas & t.dose.notnull()),
            repeats=ibis.greatest(t.paid - 1, 0).sum().cast("int64"),
            reversals=(t.lines - t.paid).sum().cast("int64"),
        )
    )
    counts = {status: sums[name] or 0 for name, status in _FILL_STATUSES.items()}
    records.account.enter("dispensings of drugs that move potassium", "all", counts)
    lacks = {
        "supplies": "no days_supply, so raas_adherence is mostly not measured",
        "doses": "neither daily_dose_mg nor a quantity, days_supply and strength, so raas_dose is mostly not known",
    }
    return [
        f"Most fills of RAAS inhibitors have {lack}. If your columns have other names, give them in a --map file."
        for name, lack in lacks.items()
        if 2 * sums[name] < sums["raas"]
    ]
