"""Dispensings as fills of the drugs that move potassium: their classes, doses, and the proportion of days covered."""

from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any

import ibis
from ibis import _

from nephrisk.clinical import drugs
from nephrisk.errors import InputError
from nephrisk.records import Records, parsing
from nephrisk.records.amounts import AMOUNTS
from nephrisk.records.data_quality import RowStatus, commonest
from nephrisk.records.flow import gather
from nephrisk.records.site_map import key
from nephrisk.records.source import Column, Table
from nephrisk.studies.hyperkalemia.cohort.products import OTHER, Product
from nephrisk.studies.hyperkalemia.cohort.rules import Period, new_days
from nephrisk.tables.spellings import MISSING

LEAST_TREATED_DAYS = 91
LONGEST_SUPPLY = 366
_LARGE_FEED = 200  # so many fills of members with kidney disease can't all be of other drugs
_ROUNDING = 0.995  # 62 tablets for 31 days is two a day, whatever the last digit says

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


def read_fills(records: Records, dispensings: Table, products: Mapping[str, Product] | None) -> tuple[Table, list[str]]:
    """The fills of listed drugs, and what a reader should know.

    A fill has person_id, day, a yes or no for each class, `supply`, and for a RAAS inhibitor `ingredient` and `dose`.
    """
    found, cautions = _identified(records, dispensings, products)
    listed = {text: product for text, product in found.items() if product.drug.classes}
    t = _netted(dispensings.filter(parsing.one_of(dispensings.drug, listed)))

    def lookup(meaning: Callable[[Product], Any], kind: str) -> Column:
        return parsing.lookup(t.drug, {text: meaning(product) for text, product in listed.items()}, kind)

    supply = ibis.ifelse(t.days_supply.between(1, LONGEST_SUPPLY), t.days_supply, ibis.null("float64"))
    strength = lookup(lambda product: product.strength_mg, "float64")
    t = t.select(
        "person_id",
        "day",
        "lines",
        "paid",
        supply=supply.floor().cast("int32"),
        ingredient=lookup(lambda product: product.drug.ingredient or None, "string"),
        dose=ibis.coalesce(t.daily_dose_mg, strength * t.quantity / supply),
        **{
            name: parsing.one_of(t.drug, (text for text, product in listed.items() if name in product.drug.classes))
            for name in drugs.CLASSES
        },
    )
    t = records.source.keep(t)
    return t.filter(t.paid > 0), cautions + _count_fills(records, t)


def _is_reversal(t: Table) -> Column:
    """A reversal repeats a line with a negative quantity or supply."""
    return ((t.quantity < 0) | (t.days_supply < 0)).fill_null(False)


def _netted(t: Table) -> Table:
    """Each distinct fill, with its `lines`, and how many of them stay `paid`."""
    t = t.select("person_id", "day", "drug", reversal=_is_reversal(t), **{n: t[n].abs().nullif(0) for n in AMOUNTS})
    t = t.group_by("person_id", "day", "drug", *AMOUNTS).agg(lines=_.count(), reversals=_.count(where=_.reversal))
    return t.mutate(paid=ibis.greatest(t.lines - 2 * t.reversals, 0))


def pharmacy_days(dispensings: Table) -> Table:
    """Days with a fill of any drug. Only the few days that have a reversal are looked at line by line."""
    keys = ["person_id", "day"]
    doubtful = _netted(dispensings.semi_join(dispensings.filter(_is_reversal(dispensings)).select(keys).view(), keys))
    void = doubtful.group_by(keys).agg(paid=_.paid.max()).filter(_.paid == 0).group_by("person_id").agg(void=_.count())
    t = gather(dispensings.group_by("person_id").agg(days=_.day.nunique()), [void])
    return t.select("person_id", pharmacy_days=t.days - t.void.fill_null(0))


def _identified(
    records: Records, dispensings: Table, products: Mapping[str, Product] | None
) -> tuple[dict[str, Product], list[str]]:
    """The distinct spellings are made sense of here, and the engine is given those that it is to look for."""
    rows = {row["drug"]: row["n"] for row in records.source.rows(dispensings.group_by("drug").agg(n=_.count()))}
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
            "must hold ingredients' names or ATC codes, or else codes or brand names that are in a --drug-map file."
        )
    shown = ", ".join(commonest(unmapped))
    caution = (
        f"About {share:.0%} of dispensings have a product code that the drug map lacks, and count as other drugs. "
        "Check that the map has every RAAS inhibitor, diuretic and potassium binder."
    ) + f" The commonest are {shown}." * bool(shown)
    return found, [caution] * (share >= 0.005)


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
    raas = (t.paid > 0) & t.ingredient.notnull()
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


def classes_and_doses(fills: Table) -> Table:
    """`dose_share` is the highest daily dose of any RAAS inhibitor, as a share of its labelled maximum."""
    t = fills.mutate(with_sacubitril=fills.arni.any().over(group_by=["person_id", "day"]))  # OMOP has two rows
    maximum = ibis.ifelse(
        t.with_sacubitril & (t.ingredient == "valsartan"),
        float(drugs.VALSARTAN_WITH_SACUBITRIL_MG),
        parsing.lookup(t.ingredient, {name: float(mg) for name, mg in drugs.MAXIMUM_MG.items()}, "float64"),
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
