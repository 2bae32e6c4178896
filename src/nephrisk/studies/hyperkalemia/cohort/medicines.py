"""Dispensings as fills of the drugs that move potassium."""

from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any

from nephrisk.clinical import drugs
from nephrisk.errors import InputError
from nephrisk.records.amounts import AMOUNTS
from nephrisk.records.data_quality import RowStatus, commonest
from nephrisk.records.history import PHARMACY
from nephrisk.records.reading import Records
from nephrisk.records.site_map import key
from nephrisk.records.sql import Sql, Table, join, lookup, mutate, one_of, select, summarize
from nephrisk.studies.hyperkalemia.cohort.products import OTHER, Product
from nephrisk.tables.spellings import MISSING

LONGEST_SUPPLY = 366
_LARGE_FEED = 200  # so many fills of members with kidney disease can't all be of other drugs

_IS_REVERSAL = "coalesce(quantity < 0 OR days_supply < 0, false)"  # it repeats a line with a negative amount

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
    spellings = records.source.rows(
        summarize(dispensings, ["drug"], n="count(*)", people="count(DISTINCT person_number)")
    )
    found, cautions = _identified(records, {row["drug"]: row["n"] for row in spellings}, products)
    others: dict[str, int] = {}
    for row in spellings:
        text = row["drug"]
        if text in found and not found[text].drug.classes and drugs.product_key(text) not in (products or {}):
            name = drugs.without_strength(text)
            others[name] = max(others.get(name, 0), row["people"])  # a sum could count one person twice
    listed = {text: product for text, product in found.items() if product.drug.classes}
    t = _netted(dispensings.filter(one_of("drug", listed)))

    def of_product(meaning: Callable[[Product], Any], kind: str, otherwise: Sql | int = "NULL") -> Sql:
        return lookup("drug", {text: meaning(product) for text, product in listed.items()}, kind, otherwise)

    named = dict.fromkeys([*drugs.MAXIMUM_MG, *(product.drug.ingredient for product in listed.values())])
    ingredients = {name: number for number, name in enumerate(named) if name}
    supply = f"if(days_supply BETWEEN 1 AND {LONGEST_SUPPLY}, days_supply, NULL)"
    strength = of_product(lambda product: product.strength_mg, "DOUBLE")
    t = select(
        t,
        "person_number",
        "day",
        "lines",
        "paid",
        supply=f"floor({supply})",
        ingredient=of_product(lambda product: ingredients.get(product.drug.ingredient), "SMALLINT", -1),
        dose=f"coalesce(daily_dose_mg, {strength} * quantity / {supply})",
        classes=of_product(
            lambda product: sum(1 << drugs.CLASSES.index(name) for name in product.drug.classes), "BIGINT"
        ),
    )
    t = records.source.keep(t)
    return t.filter("paid > 0"), cautions + _count_fills(records, t), others


def _netted(t: Table) -> Table:
    """Each distinct fill, with its `lines`, and how many of them stay `paid`."""
    t = mutate(t, reversal=_IS_REVERSAL, **{name: f"nullif(abs({name}), 0)" for name in AMOUNTS})
    paid = "greatest(count(*) - 2 * count(*) FILTER (reversal), 0)"
    return summarize(t, ["person_number", "day", "drug", *AMOUNTS], lines="count(*)", paid=paid)


def pharmacy_visits(dispensings: Table) -> Table:
    """Days with a fill of any drug, as a History's `visits`. Only the few with a reversal are read line by line."""
    keys, same_day = ["person_number", "day"], "l.person_number = r.person_number AND l.day = r.day"
    doubtful = _netted(join(dispensings, dispensings.filter(_IS_REVERSAL), same_day, how="semi"))
    void = summarize(doubtful, keys, paid="max(paid)").filter("paid = 0")
    days = join(select(dispensings, *keys).distinct(), void, same_day, how="anti")
    return mutate(days, end_day="day", setting=f"{PHARMACY}::TINYINT")


def _identified(
    records: Records, rows: Mapping[str, int], products: Mapping[str, Product] | None
) -> tuple[dict[str, Product], list[str]]:
    """The distinct spellings are made sense of here, and DuckDB is given those that it is to look for."""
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
    raas = "paid > 0 AND ingredient >= 0"
    kinds = {
        "whole": "paid > 0 AND supply IS NOT NULL AND (ingredient < 0 OR dose IS NOT NULL)",
        "no_supply": "paid > 0 AND supply IS NULL",
        "no_dose": f"{raas} AND supply IS NOT NULL AND dose IS NULL",
        "raas": raas,
        "supplies": f"{raas} AND supply IS NOT NULL",
        "doses": f"{raas} AND dose IS NOT NULL",
    }
    fills = {name: f"count(*) FILTER ({holds})" for name, holds in kinds.items()}
    lines = {"repeats": "sum(greatest(paid - 1, 0))::BIGINT", "reversals": "sum(lines - paid)::BIGINT"}
    (sums,) = records.source.rows(summarize(t, (), **fills, **lines))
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
