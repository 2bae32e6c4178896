"""Dispensings as fills of the drugs that move potassium: their classes, doses, and the proportion of days covered."""

from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any

import ibis
from ibis import _

from nephrisk.clinical import drugs
from nephrisk.errors import InputError
from nephrisk.records import Records, cells
from nephrisk.records.account import Fate
from nephrisk.records.source import Column, Table
from nephrisk.studies.hyperkalemia.cohort.products import Product
from nephrisk.studies.hyperkalemia.cohort.rules import Period, new_days

LEAST_TREATED_DAYS = 91
LONGEST_SUPPLY = 366
_ROUNDING = 0.995  # 62 tablets for 31 days is two a day, whatever the last digit says

_LISTED = Fate("used", "a drug that moves potassium")
_OTHER = Fate("used", "another drug")
UNMAPPED = Fate("used", "a product code that the drug map lacks: taken for another drug")
_NO_MAP = Fate(
    "unusable",
    "a product code, such as an NDC, with no drug map",
    "Give --drug-map FILE, a table with the columns ndc, ingredient and strength_mg.",
)
_FILL_FATES = {
    "whole": Fate("used", "as recorded"),
    "no_supply": Fate("used", "no days' supply from 1 to 366: days covered are not measured"),
    "no_dose": Fate("used", "a RAAS inhibitor with no known dose"),
    "repeats": Fate("left out", "repeats another line"),
    "reversals": Fate("left out", "a reversal, or the line that it reverses"),
}


def read_fills(records: Records, dispensings: Table, products: Mapping[str, Product] | None) -> tuple[Table, float]:
    """The fills of listed drugs, and the share of product codes that the map lacks.

    A fill has person_id, day, a yes or no for each class, `supply`, and for a RAAS inhibitor `ingredient` and `dose`.
    """
    found, unmapped = _identified(records, dispensings, products)
    listed = {text: product for text, product in found.items() if product.drug.classes}
    t = dispensings.filter(cells.one_of(dispensings.drug, listed))
    # A reversal repeats a line with a negative quantity or supply.
    reversal = ((t.quantity < 0) | (t.days_supply < 0)).fill_null(False)
    amounts = {name: t[name].abs().nullif(0) for name in ("daily_dose_mg", "days_supply", "quantity")}
    t = t.select("person_id", "day", "drug", reversal=reversal, **amounts)
    t = t.group_by("person_id", "day", "drug", *amounts).agg(lines=_.count(), reversals=_.count(where=_.reversal))

    def lookup(meaning: Callable[[Product], Any], kind: str) -> Column:
        return cells.lookup(t.drug, {text: meaning(product) for text, product in listed.items()}, kind)

    supply = ibis.ifelse(t.days_supply.between(1, LONGEST_SUPPLY), t.days_supply, ibis.null("float64"))
    strength = lookup(lambda product: product.strength_mg, "float64")
    t = t.select(
        "person_id",
        "day",
        "lines",
        paid=ibis.greatest(t.lines - 2 * t.reversals, 0),
        supply=supply.floor().cast("int32"),
        ingredient=lookup(lambda product: product.drug.ingredient or None, "string"),
        dose=ibis.coalesce(t.daily_dose_mg, strength * t.quantity / supply),
        **{
            name: cells.one_of(t.drug, (text for text, product in listed.items() if name in product.drug.classes))
            for name in drugs.CLASSES
        },
    )
    t = records.source.keep(t)
    _count_fills(records, t)
    return t.filter(t.paid > 0), unmapped


def _identified(
    records: Records, dispensings: Table, products: Mapping[str, Product] | None
) -> tuple[dict[str, Product], float]:
    """The distinct spellings are made sense of here, and the engine is given those that it is to look for."""
    found, counts, coded = {}, Counter[Fate](), 0
    for row in records.source.rows(dispensings.group_by("drug").agg(n=_.count())):
        text, is_code = row["drug"], drugs.is_product_code(row["drug"])
        product = (products or {}).get(drugs.product_key(text))
        coded += row["n"] * is_code
        if product is None and is_code:
            counts[_NO_MAP if products is None else UNMAPPED] += row["n"]
        else:
            found[text] = product or Product(drugs.drug_of(text))
            counts[_LISTED if found[text].drug.classes else _OTHER] += row["n"]
    records.account.enter("dispensings in the study's years", "all", counts)
    records.account.check("dispensings", counts)
    if counts[UNMAPPED] == coded and records.account.is_too_many({_NO_MAP: coded, _OTHER: counts.total() - coded}):
        raise InputError(
            "No product code in the dispensings is in the drug map. Write NDCs alike in both: with 11 digits, or "
            "with their hyphens."
        )
    return found, counts[UNMAPPED] / max(counts.total(), 1)


def _count_fills(records: Records, t: Table) -> None:
    no_supply = (t.paid > 0) & t.supply.isnull()
    no_dose = (t.paid > 0) & ~no_supply & t.ingredient.notnull() & t.dose.isnull()
    (sums,) = records.source.rows(
        t.aggregate(
            whole=t.count(where=(t.paid > 0) & ~no_supply & ~no_dose),
            no_supply=t.count(where=no_supply),
            no_dose=t.count(where=no_dose),
            repeats=ibis.greatest(t.paid - 1, 0).sum().cast("int64"),
            reversals=(t.lines - t.paid).sum().cast("int64"),
        )
    )
    counts = {fate: sums[name] or 0 for name, fate in _FILL_FATES.items()}
    records.account.enter("dispensings of drugs that move potassium", "all", counts)


def classes_and_doses(fills: Table) -> Table:
    """`dose_share` is the highest daily dose of any RAAS inhibitor, as a share of its labelled maximum."""
    t = fills.mutate(with_sacubitril=fills.arni.any().over(group_by=["person_id", "day"]))  # OMOP has two rows
    maximum = ibis.ifelse(
        t.with_sacubitril & (t.ingredient == "valsartan"),
        float(drugs.VALSARTAN_WITH_SACUBITRIL_MG),
        cells.lookup(t.ingredient, {name: float(mg) for name, mg in drugs.MAXIMUM_MG.items()}, "float64"),
    )
    t = t.group_by("person_id").agg(dose_share=(t.dose / maximum).max(), **{n: t[n].any() for n in drugs.CLASSES})
    return t.mutate(full_dose=t.dose_share >= _ROUNDING).drop("dose_share")


def days_covered(fills: Table, year: Period) -> Table:
    """The Pharmacy Quality Alliance's proportion of days covered by RAS antagonists, for those it can be measured in.

    A fill of the same ingredient starts when the earlier supply ends. So it ends at the supply so far, plus the
    latest that any fill so far began after the supply before it: a running maximum, which needs no loop.
    """
    t = fills.filter(ibis.or_(*(fills[name] for name in drugs.RAS_ANTAGONISTS)), fills.ingredient.notnull())
    treated = t.group_by("person_id").agg(first=_.day.min(), last=_.day.max(), unknown=_.supply.isnull().any())
    treated = treated.filter(_.last > _.first, _.first <= year.last - LEAST_TREATED_DAYS, ~_.unknown)

    t = t.group_by("person_id", "ingredient", "day").agg(supply=_.supply.fill_null(0).sum().cast("int32"))
    so_far = ibis.cumulative_window(group_by=["person_id", "ingredient"], order_by="day")
    t = t.mutate(total=t.supply.sum().over(so_far).cast("int32"))
    t = t.mutate(after=t.total + (t.day - t.total + t.supply).max().over(so_far))
    spans = new_days(t.select("person_id", start_day=t.after - t.supply, end_day=t.after - 1), year)
    covered = spans.group_by("person_id").agg(days=_.days.sum().cast("float64"))
    return treated.join(covered, "person_id").select("person_id", days_covered=_.days / (year.last + 1 - _.first))
