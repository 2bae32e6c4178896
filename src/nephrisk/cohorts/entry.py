"""Who enters with newly documented stage G3b or G4 disease, and on which day (Liu et al., BMJ 2024)."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from nephrisk.clinical.criteria import CONDITIONS, ENTRY_EGFR, STAGE_G5_EGFR
from nephrisk.clinical.egfr import EQUATIONS, Equation
from nephrisk.cohorts import rows
from nephrisk.features import kidney_failure
from nephrisk.features.eligibility import index_day
from nephrisk.features.predictors import diagnosis_day, predictor
from nephrisk.features.results import is_untested
from nephrisk.records.coverage import LOOKBACK_DAYS
from nephrisk.records.flow import NO_DETAILS, Entrants, apply_exclusions
from nephrisk.records.history import NEVER, History, PersonDays, take

NO_TESTS = "No outpatient creatinine or eGFR as an adult"


def entrants(
    history: History, predictors: Sequence[str], own: Sequence[str], equation: Equation, start: int, end: int
) -> Entrants:
    """`own` are the columns that come from `persons`."""
    at = history.on(index := index_day(history, equation))
    (other,) = set(EQUATIONS) - {equation}
    on_index_day = replace(history, results=history.results[history.results.day == index[history.results.person]])
    columns = {
        **rows.details(history, at, own),
        **{name: predictor(history, at, name, equation) for name in predictors},
        **rows.outcomes(history, at, end, equation),
        f"egfr_{other}": predictor(on_index_day, at, "egfr", other),
        "acr_source": rows.acr_source(history, at, equation),
        "index_date": index,
        **{name: diagnosis_day(history, name) <= index for name in CONDITIONS["cvd"]},
        **_qualifying_run(history, at, equation),
    }
    gone_day = np.minimum(history.death_day, kidney_failure.last_day_present(history, at))
    failed_day = np.minimum(
        kidney_failure.kidney_replacement(history).known,
        kidney_failure.first_chronic_day(history, STAGE_G5_EGFR, equation),
    )
    first_entry_day = np.maximum(start, history.details["start_day"] + LOOKBACK_DAYS)
    exclusions = {
        NO_DETAILS: ~history.details["usable"],
        NO_TESTS: is_untested(history, equation),
        "No eGFR of 15 to 44 after more than 90 days below 45": index == NEVER,
        "Index before the start of entry: not newly documented": index < first_entry_day,
        "Index after the study's end": index > end,
        "Died or left before the index": gone_day < index,
        "Kidney replacement, or eGFR below 15 for more than 90 days, by the index": failed_day <= index,
        "No albuminuria result in the three years to the index": np.isnan(columns["acr_mg_g"]),
    }
    return apply_exclusions(columns, exclusions)


def _qualifying_run(history: History, at: PersonDays, equation: Equation) -> rows.Columns:
    """The run of low results up to the index: its length, and its days with a test."""
    runs = kidney_failure.runs_below(history, ENTRY_EGFR, equation)
    start = take(runs.start, runs.latest(at), NEVER)
    span, _ = runs.between(at.person, start, at.day)
    return {"qualifying_days": at.day - start, "qualifying_tests": np.bincount(span, minlength=len(at.day))}
