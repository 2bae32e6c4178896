"""What the rules found about each member, as the cohort table."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from nephrisk.arrays import Floats, Ints
from nephrisk.clinical import drugs
from nephrisk.clinical.criteria import CKD_EGFR
from nephrisk.clinical.egfr import Equation
from nephrisk.clinical.stages import albuminuria_category
from nephrisk.clinical.variables import CONCEPTS, Variable
from nephrisk.features import claims
from nephrisk.records.flow import DECIMALS
from nephrisk.records.history import as_date
from nephrisk.stats.follow_up import DAYS_PER_YEAR
from nephrisk.studies.hyperkalemia import predictors
from nephrisk.studies.hyperkalemia.cohort.coverage import Period
from nephrisk.studies.hyperkalemia.predictors import NOT_GIVEN, OUTCOME, PART_YEAR, PREDICTORS, PRIOR, TESTED
from nephrisk.tables import read_table

ADHERENT = 0.8
_MEASURES = ("highest_potassium", "last_egfr", "days_covered")
_FIRST = ("id", "age", "sex")
_FLAGS = (PRIOR.name, PART_YEAR.name)
_LAST = (*_FLAGS, TESTED.name, *_MEASURES, OUTCOME, f"{OUTCOME}_time_years", "index_date", "egfr_equation")
# The names that a column of `persons` may not have: the table's, and those that the rules use.
RESERVED = frozenset(
    [
        *(*_FIRST, *_LAST, *(each.name for each in PREDICTORS), *claims.CONDITIONS, *drugs.CLASSES),
        *("onset", "acr_mg_g", "coded_stage", "lowest_egfr", "full_dose"),
    ]
)


def whole_years(birth_day: Floats, day: int) -> Ints:
    """The age on a day."""
    born, on = pd.DatetimeIndex(birth_day.astype(int).astype("datetime64[D]")), as_date(day)
    return np.asarray(on.year - born.year - (100 * born.month + born.day > 100 * on.month + on.day))


def member_table(t: pd.DataFrame, baseline: Period, person_columns: Sequence[str], equation: Equation) -> pd.DataFrame:
    """A predictor is blank if the records lack its table."""
    potassium, egfr = (_numbers(t, name) for name in ("highest_potassium", "last_egfr"))
    by_egfr = np.where(np.isnan(egfr), -1, 3 - np.searchsorted([15, 30, CKD_EGFR], egfr, side="right"))
    stage = np.maximum(t["coded_stage"].to_numpy(int), by_egfr)
    acr = _numbers(t, "acr_mg_g")
    counted = [each.name for each in PREDICTORS if each.variable.kind != "category" and each.name in t]
    columns = {
        "id": t["id"].astype(str),
        "age": whole_years(t["birth_day"].to_numpy(float), baseline.first),
        "sex": _levels(CONCEPTS["sex"], t["male"].to_numpy(int)),
        **{name: _texts(t, name) for name in person_columns},
        **{name: t[name].astype("int16") for name in [*counted, *_FLAGS]},
        "ckd_stage": _levels(predictors.STAGE, stage),
        "potassium_band": _band(predictors.POTASSIUM, potassium, np.searchsorted([4, 4.5, 5], potassium)),
        "egfr_band": _band(predictors.EGFR, egfr, np.searchsorted([30, 45, 60], egfr, side="right")),
        "albuminuria": _band(predictors.ALBUMINURIA, acr, albuminuria_category(acr)),
        TESTED.name: _levels(TESTED, (~np.isnan(potassium)).astype(int)),
        "highest_potassium": potassium,
        "last_egfr": egfr,
        **(_raas_inhibitors(t) if "full_dose" in t else {}),
        "index_date": pd.Series(as_date(baseline.last + 1), t.index, "date32[pyarrow]"),
        "egfr_equation": equation,
    }
    if "onset" in t:
        days = _numbers(t, "onset") - (baseline.last + 1)
        columns[OUTCOME] = (~np.isnan(days)).astype("int16")
        columns[f"{OUTCOME}_time_years"] = np.nan_to_num(days / DAYS_PER_YEAR, nan=1)
    order = [*_FIRST, *person_columns, *(each.name for each in PREDICTORS)]
    order += [name for name in _LAST if name in columns or name in _MEASURES]
    return pd.DataFrame(columns).reindex(columns=list(dict.fromkeys(order)))


def _raas_inhibitors(t: pd.DataFrame) -> dict[str, object]:
    taken, full = t[list(drugs.RAAS_INHIBITORS)].to_numpy(bool).any(axis=1), _numbers(t, "full_dose")
    # The measure is not for those with end-stage disease, or on sacubitril with valsartan.
    covered = np.where(t[["eskd", "arni"]].to_numpy(bool).any(axis=1), np.nan, _numbers(t, "days_covered"))
    return {
        "raas_dose": _levels(predictors.DOSE, np.select([~taken, full == 0, full == 1], [0, 1, 2], -1)),
        "raas_adherence": _band(predictors.ADHERENCE, covered, (covered >= ADHERENT).astype(int)),
        "days_covered": covered,
    }


def _numbers(t: pd.DataFrame, name: str) -> Floats:
    return np.asarray(t[name].astype(float).round(DECIMALS), np.float64)


def _texts(t: pd.DataFrame, name: str) -> "pd.Series[str]":
    texts = read_table(t[["id", name]]).text(name) if len(t) else np.empty(0, object)
    return pd.Series(texts, dtype=object).fillna(NOT_GIVEN).astype(str)


def _band(variable: Variable, values: Floats, codes: Ints) -> "pd.Categorical[str]":
    return _levels(variable, np.where(np.isnan(values), -1, codes))


def _levels(variable: Variable, codes: Ints) -> "pd.Categorical[str]":
    """A code of -1 is the last level."""
    return pd.Categorical.from_codes(codes % len(variable.levels), pd.Index(variable.levels))
