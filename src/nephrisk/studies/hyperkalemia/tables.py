"""The analysis's exact tables, and how they are published."""

import math
from collections.abc import Callable, Mapping
from itertools import pairwise

import numpy as np
import pandas as pd
from scipy.special import ndtr

from nephrisk.arrays import Bools, Floats
from nephrisk.disclosure import Disclosure, Kinds, publish_baseline, publish_roc
from nephrisk.disclosure.kinds import COUNT, PLAIN, UNPUBLISHED, ByRow, Decimals, Derived, Digits, PValue, Share
from nephrisk.evaluation.baseline import characteristics
from nephrisk.evaluation.rows import Row
from nephrisk.stats.intervals import Z_95
from nephrisk.stats.links import inverse_logit
from nephrisk.stats.logistic.goodness import ChiSquare, criteria, hosmer_lemeshow
from nephrisk.stats.logistic.stepwise import Regression
from nephrisk.stats.scoring.roc import delong, roc_curve
from nephrisk.stats.survival.comparisons import LogRatios
from nephrisk.studies.hyperkalemia.coding import SEPARATES, CodedPredictor
from nephrisk.studies.hyperkalemia.fitting import SCREEN, Halves
from nephrisk.studies.hyperkalemia.predictors import GROUPS

_TEST = ["chi_square", "df", "p_value"]
_ALIASED = "other predictors in the model already tell this level from the rest"

# `smallest_cell` is the least of the counts that a row rests on.
_FIGURE, _AREA = Digits(2, "smallest_cell"), Decimals(3, "smallest_cell")
_TESTED = {"df": PLAIN, "p_value": PValue("smallest_cell"), "smallest_cell": UNPUBLISHED}
# A number's odds ratio is no ratio of counts, so it keeps a third digit.
_ODDS_RATIO = ByRow("kind", {"number": Digits(3, "smallest_cell"), "level": _FIGURE})
OUTREACH_SHARES = (0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5)
FEWEST_EXTRA_CASES = 10  # with fewer, the cost of a step down the list is mostly chance
_OUTREACH: dict[str, Callable[[Mapping[str, Floats]], Floats]] = {
    "contacts": lambda t: t["extra_contacts"].cumsum(),
    "cases": lambda t: t["extra_cases"].cumsum(),
    "share_of_members": lambda t: _running_share(t["extra_contacts"], t["all_people"]),
    "share_of_cases": lambda t: _running_share(t["extra_cases"], t["all_cases"]),
    "contacts_per_case": lambda t: t["contacts"] / t["cases"],
    "contacts_per_extra_case": lambda t: t["extra_contacts"] / t["extra_cases"],
}
KINDS: dict[str, Kinds] = {
    "outcomes": {"people": COUNT, "events": COUNT, "observed": Share("events", "people")},
    "screening": {"chi_square": _FIGURE, **_TESTED},
    "steps": {"step": PLAIN, "chi_square": _FIGURE, **_TESTED},
    "odds_ratios": {
        **_ODDS_RATIO.interval("odds_ratio"),
        **dict.fromkeys(("coefficient", "se", "vif"), _FIGURE),
        "correlation": Decimals(2, "smallest_cell"),
        **_TESTED,
    },
    "fit": {"value": _FIGURE, **_TESTED},
    "models": {
        **_AREA.interval("auroc"),
        **_AREA.interval("difference", "difference_lower", "difference_upper"),
        "se": _FIGURE,
        **_TESTED,
    },
    "outreach": {
        **dict.fromkeys(("extra_contacts", "extra_cases", "all_people", "all_cases"), COUNT),
        "lowest_risk": Digits(2, "extra_contacts"),
        **{name: Derived(function) for name, function in _OUTREACH.items()},
    },
    "gains": {
        **dict.fromkeys(("first_tenth", "last_tenth"), PLAIN),
        **dict.fromkeys(("people", "cases", "all_people", "all_cases"), COUNT),
        "predicted": Digits(3, "people"),
        "observed": Share("cases", "people"),
        # Running totals that were rounded on their own would now and then pin a hidden count between them.
        "share_of_members": Derived(lambda rounded: _running_share(rounded["people"], rounded["all_people"])),
        "share_of_cases": Derived(lambda rounded: _running_share(rounded["cases"], rounded["all_cases"])),
    },
}


def publish(exact: Mapping[str, pd.DataFrame], disclosure: Disclosure) -> dict[str, pd.DataFrame]:
    tables = {name: disclosure.table(exact[name], kinds) for name, kinds in KINDS.items()}
    return tables | {
        "roc": publish_roc(exact["roc"], disclosure),
        "baseline": publish_baseline(exact["baseline"], disclosure),
    }


def _heading(coded: CodedPredictor) -> Row:
    each = coded.predictor
    names = {"group": each.group, "predictor": each.name, "label": each.variable.label}
    return names | {"kind": "level" if coded.pools else "number", "smallest_cell": coded.smallest_cell, "note": ""}


def _cells(test: ChiSquare) -> Row:
    return dict(zip(_TEST, (*test, test.p_value), strict=True)) if test.degrees_of_freedom else {}


def _rarer(outcome: Bools) -> int:
    return int(min(outcome.sum(), (~outcome).sum()))


def outcomes(halves: Halves) -> pd.DataFrame:
    people, events = len(halves.outcome), halves.outcome.sum()
    return pd.DataFrame([{"people": people, "events": events, "observed": events / people, "note": ""}])


def baseline(halves: Halves) -> pd.DataFrame:
    """Everyone in the cohort, by outcome. `section` is the predictor's group."""
    groups = {"Hyperkalemia": halves.outcome, "No hyperkalemia": ~halves.outcome}
    known = [each.predictor for name, each in halves.coded.items() if not np.isnan(halves.values[name]).any()]
    skewed = [each.name for each in known if each.cap]
    frames = [
        characteristics(own, groups, skewed).assign(section=group)
        for group in GROUPS
        if (own := {each.variable: halves.values[each.name] for each in known if each.group == group})
    ]
    return pd.concat(frames, ignore_index=True)


def screening(halves: Halves, chosen: Regression) -> pd.DataFrame:
    barred = {step.variable for step in chosen.steps if step.action == "separates"}
    rows = []
    for name, each in halves.coded.items():
        test = halves.screen.get(name, ChiSquare(0, 0))
        if each.unusable or name in barred:
            result = f"left out: {each.unusable or SEPARATES}"
        elif name in chosen.variables:
            result = "in the model"
        else:
            result = "passed the screen" if test.p_value <= SCREEN else "screened out"
        rows.append(_heading(each) | _cells(test) | {"result": result})
    return pd.DataFrame(rows, columns=["group", "predictor", "label", *_TEST, "result", "smallest_cell", "note"])


def steps(halves: Halves, chosen: Regression) -> pd.DataFrame:
    rows = [
        {"step": at, "action": step.action} | _heading(halves.coded[step.variable]) | _cells(step.test)
        for at, step in enumerate(chosen.steps, 1)
    ]
    return pd.DataFrame(rows, columns=["step", "action", "predictor", "label", *_TEST, "smallest_cell", "note"])


def odds_ratios(halves: Halves, chosen: Regression) -> pd.DataFrame:
    """Wald intervals. `vif` is the variance inflation factor, `correlation` the strongest with another predictor.

    The intercept is the log odds with every predictor at its `reference`, which for a number is its rounded median.
    """
    errors, correlations = np.sqrt(chosen.covariance.diagonal()), halves.candidates.correlations(chosen)
    ratios, inflation = LogRatios(chosen.fit.coefficients, chosen.covariance), np.linalg.inv(correlations).diagonal()

    def estimate(at: int) -> Row:
        cells = {"coefficient": ratios.coefficients[at], "se": errors[at], "p_value": ratios.wald(at).p_value}
        return cells | dict(zip(("odds_ratio", "lower", "upper"), ratios.ratio(at), strict=True))

    intercept = {"predictor": "intercept", "label": "Intercept", "kind": "level"}
    rows = [estimate(0) | intercept | {"smallest_cell": _rarer(halves.candidates.outcome)}]
    for name, each in halves.coded.items():
        if name not in chosen.variables:
            continue
        own, labels = halves.candidates.variables[name], each.labels()
        heading = _heading(each) | {"reference": labels.pop(0) if each.pools else f"{each.center:g}"}
        for column, level in zip(own, labels, strict=True):
            cells: Row = {"note": _ALIASED}
            if column in chosen.columns:
                at = chosen.columns.index(column)
                others = correlations[at - 1, ~np.isin(chosen.columns[1:], own)]
                strongest = max(others, key=abs, default=np.nan)
                cells = estimate(at) | {"vif": inflation[at - 1], "correlation": strongest}
            rows.append({**heading, "level": level, **cells})
    texts = ["group", "predictor", "label", "kind", "level", "reference"]
    numbers = ["coefficient", "se", "odds_ratio", "lower", "upper", "p_value", "vif", "correlation", "smallest_cell"]
    blank: Row = dict.fromkeys([*texts, "note"], "")
    return pd.DataFrame([blank | row for row in rows], columns=[*texts, *numbers, "note"])


def fit_tests(halves: Halves, chosen: Regression, held_out_log_odds: Floats) -> pd.DataFrame:
    candidates = halves.candidates
    own, null = (criteria(each.fit, len(candidates.outcome)) for each in (chosen, candidates.fit([])))
    tests = {
        "Likelihood ratio, against the intercept alone": ChiSquare(
            null.deviance - own.deviance, len(chosen.columns) - 1
        ),
        "Interactions, pooled": candidates.interaction_test(chosen),
        "Hosmer-Lemeshow, development half": hosmer_lemeshow(inverse_logit(chosen.log_odds), candidates.outcome),
        "Hosmer-Lemeshow, held-out half": hosmer_lemeshow(
            inverse_logit(held_out_log_odds), halves.outcome[halves.held_out], held_out=True
        ),
    }
    figures = {"Log-likelihood": chosen.fit.log_likelihood, "Deviance": own.deviance, "AIC": own.aic, "BIC": own.bic}
    rows = [{"measure": name, "value": value} for name, value in figures.items()]
    rows += [{"measure": name, **_cells(test)} for name, test in tests.items()]
    frame = pd.DataFrame(rows, columns=["measure", "value", *_TEST])
    frame["value"] = frame["value"].fillna(frame.pop("chi_square"))
    frame["smallest_cell"] = _rarer(halves.outcome[halves.held_out])
    return frame.assign(note=np.where(frame["value"].isna(), "there is nothing to test", ""))


def discrimination(outcome: Bools, scores: Mapping[str, Floats], reference: str) -> pd.DataFrame:
    """Each model's AUROC, and its difference from that of `reference`, with DeLong's intervals and test."""
    areas = {name: delong(outcome, each) for name, each in scores.items()}
    rows = []
    for name, area in areas.items():
        row = {"model": name, "auroc": area.value, "se": area.se}
        row |= {"lower": max(area.value - Z_95 * area.se, 0), "upper": min(area.value + Z_95 * area.se, 1)}
        if (gap := area - areas[reference]).se > 1e-12:
            row |= {"difference": gap.value, "p_value": 2 * ndtr(-abs(gap.value) / gap.se)}
            row |= {"difference_lower": gap.value - Z_95 * gap.se, "difference_upper": gap.value + Z_95 * gap.se}
        rows.append(row)
    differences = ["difference", "difference_lower", "difference_upper", "p_value"]
    frame = pd.DataFrame(rows, columns=["model", "auroc", "se", "lower", "upper", *differences])
    return frame.assign(smallest_cell=_rarer(outcome), note="")


def roc_points(outcome: Bools, scores: Mapping[str, Floats]) -> pd.DataFrame:
    frames = [pd.DataFrame({"model": name, **roc_curve(outcome, each).points(100)}) for name, each in scores.items()]
    return pd.concat(frames, ignore_index=True)


def gains(calibration: pd.DataFrame) -> pd.DataFrame:
    """From the tenths of `Evaluation.calibration`, the highest first: the share of cases found down to each."""
    tenths = calibration.sort_values("first_tenth", ascending=False, ignore_index=True)
    table = tenths[["first_tenth", "last_tenth", "people", "predicted", "observed"]].assign(cases=tenths["events"])
    for count, share in {"people": "share_of_members", "cases": "share_of_cases"}.items():
        total = table[count].sum()
        table[share], table[f"all_{count}"] = table[count].astype(int).cumsum() / total, total
    return table.assign(note="")


def outreach(outcome: Bools, risks: Floats) -> pd.DataFrame:
    """What contacting each top share of members takes and finds, and then everyone. Those who are tied go together."""
    cuts, found = [np.inf], 0
    for cut in np.sort(risks)[::-1][[math.ceil(share * len(risks)) - 1 for share in OUTREACH_SHARES]]:
        cases = outcome[risks >= cut].sum()
        if min(cases - found, outcome.sum() - cases) >= FEWEST_EXTRA_CASES:
            cuts, found = [*cuts, cut], cases
    steps = [(risks >= low) & (risks < high) for high, low in pairwise([*cuts, 0])]
    columns = {
        "lowest_risk": np.array([*cuts[1:], 0]),
        "extra_contacts": np.array([step.sum() for step in steps]),
        "extra_cases": np.array([outcome[step].sum() for step in steps]),
        "all_people": np.full(len(steps), len(risks)),
        "all_cases": np.full(len(steps), outcome.sum()),
    }
    for name, function in _OUTREACH.items():
        columns[name] = function(columns)
    return pd.DataFrame(columns).assign(note="")


def _running_share(counts: Floats, total: Floats) -> Floats:
    """Rounded counts need not add up to their total."""
    return np.append(np.minimum(counts.cumsum() / total, 1)[:-1], 1)
