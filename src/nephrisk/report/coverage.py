"""How far a test reaches, for a first page: who was left out of it, and where calibration was and wasn't checked."""

import math
from collections.abc import Sequence

import pandas as pd

from nephrisk.disclosure import PublishedEvaluation
from nephrisk.evaluation.checks import FAILURES, HIGHEST, NOT_JUDGED
from nephrisk.evaluation.results import EVERYONE
from nephrisk.evaluation.subgroups import group_words
from nephrisk.model import outcome_label
from nephrisk.report import formats
from nephrisk.report.blocks import Paragraph
from nephrisk.report.targets import Target, longest_targets, rows
from nephrisk.words import capital, listed, some_of, years

_REASONS_NAMED = 2


def who_was_left_out(evaluation: PublishedEvaluation) -> Paragraph:
    return Paragraph(_left_out(evaluation), lead="Who was left out.")


def _left_out(evaluation: PublishedEvaluation) -> str:
    exact = evaluation.exact
    if exact.left_out.empty:
        return "No one in the file."
    largest = exact.left_out.sort_values("people", ascending=False, kind="stable")
    whose = "rows of " if evaluation.has_landmarks else ""
    counts = [
        f"{whose}{evaluation.disclosure.text(people)} people ({reason})"
        for reason, people in zip(largest["reason"], largest["people"], strict=True)
    ]
    more = ["others (see “The people”)"] if len(counts) > _REASONS_NAMED else []
    who = capital(listed([*counts[:_REASONS_NAMED], *more]))
    if exact.left_out_observed.empty:
        return f"{who}. Their outcomes could not be compared with the others’."
    clauses, differ = [], False
    for target in longest_targets(evaluation.left_out_observed, "observed"):
        theirs, ours = (
            target.of(each)["observed"].item() for each in (evaluation.left_out_observed, evaluation.observed)
        )
        if pd.notna(theirs) and pd.notna(ours):
            risks = f"{formats.percent(theirs)} against {formats.percent(ours)}"
            clauses.append(f"{risks} for {outcome_label(target.outcome)} within {years(target.horizon)}")
        differ |= _differ(*(target.of(each).iloc[0] for each in (exact.left_out_observed, exact.observed)))
    figures = f" Their observed risks against the others’ were {listed(clauses)}." if clauses else ""
    if differ:
        return f"{who}.{figures} They fared differently, beyond chance, so the results may not hold for them."
    return f"{who}.{figures} {'That is no clear difference' if clauses else 'They are too few to compare'}."


def _differ(one: "pd.Series[float]", other: "pd.Series[float]") -> bool:
    """Newcombe's interval for the difference between two risks leaves out 0."""
    low, high = sorted((one, other), key=lambda each: each["observed"])
    margin = math.hypot(low["upper"] - low["observed"], high["observed"] - high["lower"])
    return bool(high["observed"] - low["observed"] > margin)


def what_was_checked(evaluation: PublishedEvaluation, models: Sequence[str]) -> Paragraph:
    """The groups, and whether these models' highest risks are the right size."""
    checks = evaluation.checks[evaluation.checks["model"].isin(models)]
    groups = checks["group"][~checks["group"].isin([EVERYONE, *HIGHEST])].map(group_words)
    names = [group.partition(": ") for group in groups.unique()]
    lacking = [column for column, _, level in names if level == "known" and f"{column}: missing" in set(groups)]
    columns = [column for column in dict.fromkeys(column for column, *_ in names) if column not in lacking]
    columns += [f"whether {some_of(lacking, 3, 'or')} is missing"] if lacking else []
    by = f"and by {some_of(columns, 10)}" if columns else "but in no subgroup"
    highest = checks[checks["group"].isin(HIGHEST)]
    targets = longest_targets(highest, "oe_ratio")
    if len(models) == 1:
        verdicts = [f"{_name(target)}, {_highest(highest, target)}" for target in targets]
    else:
        verdicts = [f"{_name(target)}, {_by_verdict(highest, target)}" for target in targets]
    return Paragraph(
        f"Calibration, overall {by}. The highest risks (the top tenth): {'; '.join(verdicts)}.",
        lead="What was checked.",
    )


def _name(target: Target) -> str:
    return f"of {outcome_label(target.outcome)} at {years(target.horizon)}"


def _verdict(checks: pd.DataFrame, target: Target) -> str:
    """Of one model. A failure at another horizon, or in the top hundredth, is not passed over."""
    result = target.of(checks, group=next(iter(HIGHEST)))["result"].item()
    if result in FAILURES:
        return str(result)
    words = {"pass": "about right", "uncertain": "perhaps wrong", NOT_JUDGED: "not judged"}[result]
    failed = rows(checks, outcome=target.outcome).query("result in @FAILURES")
    if failed.empty:
        return words
    worst = failed.iloc[-1]
    failure = f"{worst['result']} {worst['group'].partition(': ')[2]} at {years(worst['horizon'])}"
    return f"{words}, but {failure}" if result == "pass" else failure


def _highest(checks: pd.DataFrame, target: Target) -> str:
    top = target.of(checks, group=next(iter(HIGHEST))).dropna(subset=["expected", "observed"])
    figures = [
        f"{formats.percent(expected)} predicted and {formats.percent(observed)} observed: "
        for expected, observed in zip(top["expected"], top["observed"], strict=True)
    ]
    return "".join([*figures, _verdict(checks, target)])


def _by_verdict(checks: pd.DataFrame, target: Target) -> str:
    models: dict[str, list[str]] = {}
    for model in target.of(checks)["model"].unique():
        models.setdefault(_verdict(rows(checks, model=model), target), []).append(model)
    return ", and ".join(f"{verdict} for {listed(names)}" for verdict, names in models.items())


def unchecked_columns(evaluation: PublishedEvaluation) -> list[str]:
    if not evaluation.unchecked:
        return []
    return [f"Calibration was not checked by {some_of(evaluation.unchecked, 16, 'or')}. Name such columns with --by."]
