"""Patients in, risks out: who gets a risk, who gets none, and why."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from nephrisk.arrays import Bools, Floats, Ints
from nephrisk.clinical.variables import CONCEPTS
from nephrisk.errors import InputError
from nephrisk.model.bounds import settle_bounds
from nephrisk.model.content import ModelContent
from nephrisk.model.parts import outcome_label, risk_column
from nephrisk.model.population import past_entry
from nephrisk.model.ranking import CONTRIBUTORS
from nephrisk.tables import Recoding, Source, Table, Values, has_variable, read_table, read_values
from nephrisk.tables.columns import refuse_overlooked, stated_equations
from nephrisk.tables.persons import landmark_column
from nephrisk.tables.values import URINE_COLUMNS, ZERO_RATIO, InvalidCells
from nephrisk.words import listed

BATCH = 16_384  # people at a time: memory stays flat, and the arrays stay in the processor's cache
NOT_SCORED = "not scored: "  # "no risk" could be read as a risk of 0
FEWEST_FOR_A_UNIT = 10
OTHER_UNIT = "seems to be in another unit"
SIMULATED = "the model was trained on simulated data"
DIPSTICK = "a dipstick gives only a rough ACR, so the risk is rough"
PAST_ENTRY = (
    "the model was trained at entry, and is for people within a year of their index date (for later days, train or "
    "recalibrate it on a table from `nephrisk cohort --study dynamic`)"
)


class Note(NamedTuple):
    text: str
    rows: Bools
    lacking: str = ""  # the input whose absence it tells of, if any

    @property
    def reason(self) -> str:
        return self.text.removeprefix(NOT_SCORED)


class _Coded(NamedTuple):
    """A column of few distinct `values`, and each row's position among them."""

    values: Sequence[Any]
    codes: Ints
    dtype: str | None = None

    def array(self) -> Any:
        return pd.Series(self.values, dtype=self.dtype).take(self.codes).array

    def tolist(self) -> list[Any]:
        return [self.values[code] for code in self.codes.tolist()]


@dataclass(frozen=True)
class Prediction:
    """Arrays by horizon and person, for each outcome. They hold NaN for those in `refusals`."""

    model: ModelContent
    table: Table
    values: Values
    risks: dict[str, Floats]
    bounds: dict[str, tuple[Floats, Floats]]
    points: Floats | None
    refusals: list[Note]
    cautions: list[Note]
    ranked_by: Floats  # these two are filled if the Model has a ranking
    reasons: Ints
    index: "pd.Index[Any] | None"  # a pandas frame's own, by which its owner will line the risks up with it

    @property
    def scored(self) -> Bools:
        return ~_anyone(self.refusals, len(self.table))

    def risk_columns(self) -> dict[str, Floats]:
        columns = {}
        for outcome, risks in self.risks.items():
            for at, horizon in enumerate(self.model.horizons):
                name = risk_column(outcome, horizon)
                columns[name] = risks[at]
                if outcome in self.bounds:
                    columns[f"{name}_lower"], columns[f"{name}_upper"] = (side[at] for side in self.bounds[outcome])
        return columns

    @property
    def own_cautions(self) -> list[Note]:
        """Those about patients, for a page that says once what is wrong with the Model."""
        return [note for note in self.cautions if note.text not in (SIMULATED, failure_note(self.model))]

    def frame(self) -> pd.DataFrame:
        columns = {name: each.array() if isinstance(each, _Coded) else each for name, each in self._columns().items()}
        frame = pd.DataFrame(columns, copy=False)
        return frame if self.index is None else frame.set_axis(self.index.set_names([None] * self.index.nlevels))

    def records(self) -> list[dict[str, Any]]:
        """The rows of `frame`, with None for its words that are missing. For a few patients, this is much quicker."""
        columns = self._columns()
        return [
            dict(zip(columns, row, strict=True)) for row in zip(*(c.tolist() for c in columns.values()), strict=True)
        ]

    def _columns(self) -> dict[str, Any]:
        ids = self.table.ids()
        columns: dict[str, Any] = {} if ids is None else {"id": ids}
        if landmark := landmark_column(self.table):
            columns[landmark] = self.table.as_given(landmark)
        columns |= self.risk_columns()
        scale = self.model.scale
        if scale and self.points is not None:
            columns["score"] = self.points
            if scale.tiers:
                tier = np.searchsorted(scale.cuts, self.points, side="right")
                columns["tier"] = _Coded([*scale.tiers, None], np.where(self.scored, tier, -1))
        if ranking := self.model.ranking:
            tenths = np.nan_to_num(ranking.tenths(self.ranked_by)).astype(int)
            columns["tenth"] = _Coded([None, *range(1, 11)], tenths, "Int8")
            words = [*ranking.words(self.model.inputs), None]
            columns |= {f"contributor_{at}": _Coded(words, own) for at, own in enumerate(self.reasons, 1)}
        return columns | {"note": _coded_notes(self.refusals + self.cautions, len(self.table))}

    def ranks(self) -> Ints:
        """Each row's place from 1: first the urgent, then others without a score, who must not look safe."""
        urgent = _anyone(list(_flagged(self.model, self.values, urgent=True)), len(self.table))
        order = np.lexsort((-np.nan_to_num(self.ranked_by, nan=np.inf), ~urgent))
        return 1 + np.argsort(order)


def joined_notes(notes: list[Note], people: int) -> Any:
    """Each row's notes as one text."""
    return _coded_notes(notes, people).array()


def _coded_notes(notes: list[Note], people: int) -> _Coded:
    """Each distinct combination is worded once."""
    texts, codes = [""], np.zeros(people, np.int64)
    for note in notes:
        before, position = np.unique(codes[note.rows], return_inverse=True)
        codes[note.rows] = len(texts) + position
        texts += [f"{texts[code]}; {note.text}" if code else note.text for code in before]
    return _Coded(texts, codes)


def score(
    model: ModelContent, patients: Source, columns: Mapping[str, str] | None, recode: Recoding | None
) -> Prediction:
    table = read_table(patients, columns, recode)
    _refuse_other_equation(model, table)
    people = len(table)
    values = _read_inputs(model, table)
    refusals = list(_flagged(model, values, urgent=True))
    usual = ~_anyone(refusals, people)  # nothing may distract from an urgent flag
    refusals += [note._replace(text=NOT_SCORED + note.text) for note in _among(usual, _refusals(model, table, values))]

    shape = (len(model.horizons), people)
    risks = {name: np.full(shape, np.nan) for name in model.outcomes}
    variances = {name: each.variance for name, each in model.outcomes.items() if each.variance}
    bounds = {name: (np.full(shape, np.nan), np.full(shape, np.nan)) for name in variances}
    points, ranked_by = np.full((2, people), np.nan)
    reasons = np.full((CONTRIBUTORS if model.ranking else 0, people), -1, np.int32)
    eligible = np.flatnonzero(~_anyone(refusals, people))
    failed = np.zeros(people, bool)
    for start in range(0, len(eligible), BATCH):
        batch = eligible[start : start + BATCH]
        with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
            terms = model.columns({each.name: values.columns[each.name][batch] for each in model.inputs})
            found = model.risks(terms)
            limits = {name: variance.bounds(terms, found[name]) for name, variance in variances.items()}
        results = [*terms.values(), *found.values(), *(side for pair in limits.values() for side in pair)]
        finite = np.all([np.isfinite(each).reshape(-1, len(batch)).all(axis=0) for each in results], axis=0)
        failed[batch[~finite]] = True
        keep = slice(None) if finite.all() else finite
        for name, risk in found.items():
            risks[name][:, batch[keep]] = risk[:, keep]
        for name, pair in limits.items():
            bounds[name][0][:, batch[keep]], bounds[name][1][:, batch[keep]] = (side[:, keep] for side in pair)
        if model.scale:
            points[batch[keep]] = terms[model.scale.term][keep]
        if model.ranking:
            ranked_by[batch[keep]] = terms[model.ranking.term][keep]
            reasons[:, batch[keep]] = model.ranking.reasons(model.inputs, terms)[:, keep]
    if failed.any():
        refusals.append(Note(NOT_SCORED + "the model was not fitted for this combination of inputs", failed))

    scored = ~_anyone(refusals, people)
    cautions = _among(usual, _flagged(model, values, urgent=False)) + _among(scored, _cautions(model, values, people))
    shown = points if model.scale else None
    index = patients.index if isinstance(patients, pd.DataFrame) else None
    return Prediction(model, table, values, risks, bounds, shown, refusals, cautions, ranked_by, reasons, index)


def _read_inputs(model: ModelContent, table: Table) -> Values:
    """One patient may leave an optional input out. A table must have its column, which might else be misnamed."""
    omitted = {each.name: each for each in model.inputs if each.if_missing and not has_variable(table, each.variable)}
    variables = [each.variable for each in model.inputs if each.name not in omitted]
    values = read_values(table, variables, model.population.egfr_equation)
    if "acr_mg_g" in omitted:
        refuse_overlooked(table)
    if not table.one_patient:
        try:
            read_values(table, [each.variable for each in omitted.values()])
        except InputError as error:
            raise InputError(f"{error} Where it was not measured, leave its cells blank.") from None
    for name in omitted:
        values.columns[name], values.missing[name] = np.full(len(table), np.nan), np.ones(len(table), bool)
    if not (table.one_patient or table.separate_patients):
        _reject_other_units(model, table, values)
    for name, tally in values.tallies.items():
        capped = values.missing[name] & (tally.at_least >= model.cap(name))
        values.columns[name][capped], values.missing[name][capped] = tally.at_least[capped], False
    settle_bounds(model, table, values)
    return values


def _reject_other_units(model: ModelContent, table: Table, values: Values) -> None:
    """No unit of a user's own measurement is known, so only a whole column beyond its range can show another one."""
    for each in model.inputs:
        if each.concept or not each.trained or each.possible[0] < 0 or each.name not in table:
            continue
        low, high = max(each.trained[0], each.possible[0]), each.trained[1]
        numbers = table.try_numbers(each.name, limits=True)[0]
        known, positive = numbers[~np.isnan(numbers)], numbers[numbers > 0]
        if len(positive) >= FEWEST_FOR_A_UNIT and max(np.mean(positive < low), np.mean(known > high)) > 0.5:
            learned = f"{each.trained[0]:g} to {high:g} {each.unit}".strip()
            fix = f"convert it: most values are beyond the {learned} that the model learned from"
            values.problems = [problem for problem in values.problems if problem.column != each.name]
            values.problems.append(
                InvalidCells(each.name, ~values.missing[each.name], f"{each.name} {OTHER_UNIT}", fix)
            )
            values.columns[each.name][:] = np.nan


def _refuse_other_equation(model: ModelContent, table: Table) -> None:
    """Unlike an eGFR, a band or a stage that was made from one can't be worked out again."""
    own = model.population.egfr_equation
    banded = [each.name for each in model.inputs if each.name in ("egfr_band", "ckd_stage")]
    if own and banded and (others := sorted(stated_equations(table).keys() - {own})):
        raise InputError(
            f"The model takes {' and '.join(banded)} by the CKD-EPI {own} equation, but egfr_equation in {table.name} "
            f"says {others[0]}. Build the table again with `nephrisk cohort --egfr {own}`."
        )


def _flagged(model: ModelContent, values: Values, *, urgent: bool) -> Iterator[Note]:
    for flag in model.flags:
        if flag.urgent == urgent and (rows := values.columns[flag.input] == flag.value).any():
            yield Note(flag.text, rows)


def _among(people: Bools, notes: Iterable[Note]) -> list[Note]:
    return [Note(note.text, rows, note.lacking) for note in notes if (rows := note.rows & people).any()]


def _anyone(notes: list[Note], people: int) -> Bools:
    rows = np.zeros(people, bool)
    for note in notes:
        rows |= note.rows
    return rows


def lacking_inputs(model: ModelContent, values: Values) -> Iterator[Note]:
    """The rows that lack what the Model has not learned to do without, with the reasons."""
    for each in model.inputs:
        if not each.if_missing:
            missing, zero = values.missing[each.name], values.zeros.get(each.name, np.False_)
            if tally := values.tallies.get(each.name):
                # Where most of the conditions are blank, it is the count that is missing.
                named = missing & (np.sum(list(tally.blanks.values()), axis=0) < len(tally.blanks) / 2)
                yield from (Note(f"{column} is missing", rows & named, column) for column, rows in tally.blanks.items())
                missing = missing & ~named
            yield Note(f"{each.name} is missing", missing & ~zero, each.name)
            yield Note(ZERO_RATIO, missing & zero)
    for names in model.optional.values():
        lacking = np.array([values.missing[name] for name in names])
        partly = np.asarray(lacking.any(axis=0) & ~lacking.all(axis=0))
        yield Note(f"the model needs {listed(names)} together, or none of them", partly)


def _refusals(model: ModelContent, table: Table, values: Values) -> Iterator[Note]:
    yield Note(PAST_ENTRY, past_entry(model.population, table))
    yield from lacking_inputs(model, values)
    for problem in values.problems:
        yield Note(f"{problem.reason} ({problem.fix})" if problem.fix else problem.reason, problem.rows)
    for limit in model.population.limits:
        column = values.columns.get(limit.input)
        # A child gets no risk even from a Model that doesn't use age, where the table shows it.
        if column is None and has_variable(table, CONCEPTS[limit.input]):
            equation = model.population.egfr_equation
            column = read_values(table, [CONCEPTS[limit.input]], equation).columns[limit.input]
        if column is not None:
            yield Note(f"the model is for {limit}", limit.excludes(column))


def _cautions(model: ModelContent, values: Values, people: int) -> Iterator[Note]:
    for name, *_ in model.optional.values():
        remedy = "a urine test" if name == "acr_mg_g" else "knowing it"
        yield Note(f"{name} is missing, and {remedy} would sharpen the risk", values.missing[name], name)
    for each in model.inputs:
        if each.trained and each.familiar:
            (low, high), column = each.trained, values.columns[each.name]
            beyond = (column < each.familiar[0]) | (column > each.familiar[1])
            yield Note(f"{each.name} is beyond the {range_name(model)} ({low:g} to {high:g})", beyond)
        if each.studied:
            low, high = each.studied
            column = values.columns[each.name]
            yield Note(
                f"{each.name} is beyond the studied range ({low:g} to under {high:g})",
                (column < low) | (column >= high),
            )
    yield from _immaterial(values)
    if values.zeros:
        yield Note(ZERO_RATIO, np.logical_or.reduce(list(values.zeros.values())))
    yield Note(DIPSTICK, values.by_dipstick)
    for name, rows in values.above_limit.items():
        is_minimum = name in URINE_COLUMNS and "kidney_failure" in model.outcomes
        effect = "the risk of kidney failure is a minimum" if is_minimum else "the risk is rough"
        yield Note(f"{name} is given as over a limit, and counts as that limit, so {effect}", rows)
    everyone = np.ones(people, bool)
    if model.origin.simulated:
        yield Note(SIMULATED, everyone)
    if model.failures:
        yield Note(failure_note(model), everyone)


def _immaterial(values: Values) -> Iterator[Note]:
    """What is not known exactly, and need not be."""
    for name, tally in values.tallies.items():
        for blank, rows in tally.blanks.items():
            yield Note(f"{blank} is missing, but more {name} would not change the risk", rows & ~values.missing[name])
    for name, rows in values.bounds.items():
        yield Note(f"{name} is given as a limit, but its exact value would not change the risk", rows)


def range_name(model: ModelContent) -> str:
    return "recalibration range" if model.origin.study == "recalibration" else "training range"


def failure_warnings(model: ModelContent) -> list[str]:
    return [str(each) if each.of_tiers else f"The model failed a test. {each}" for each in model.failures]


def failure_note(model: ModelContent) -> str:
    """A phrase that names each outcome whose risk failed a test, and tiers that missed a target, or else ""."""
    failed = [f"of {outcome_label(name)}" for name in model.outcomes if model.failures_of(name)]
    faults = [f"failed a test of its risk {listed(failed)}"] if failed else []
    if any(each.of_tiers for each in model.failures):
        faults.append("has a tier that misses its target")
    return f"the model {', and '.join(faults)}" if faults else ""
