"""The analysis's tables. Each is safe to publish as it stands."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy.special import ndtr

from nephrisk.arrays import Bools, Floats
from nephrisk.evaluation.baseline import characteristics
from nephrisk.stats.intervals import Z_95
from nephrisk.stats.links import inverse_logit
from nephrisk.stats.logistic.goodness import ChiSquare, criteria, hosmer_lemeshow
from nephrisk.stats.logistic.stepwise import Regression
from nephrisk.stats.scoring.roc import delong, roc_curve
from nephrisk.studies.hyperkalemia.coding import SEPARATES
from nephrisk.studies.hyperkalemia.fitting import SCREEN, Halves
from nephrisk.studies.hyperkalemia.predictors import GROUPS

_TEST = ["chi_square", "df", "p_value"]
_ALIASED = "other predictors in the model already tell this level from the rest"


def _cells(test: ChiSquare) -> dict[str, float]:
    return dict(zip(_TEST, (*test, test.p_value), strict=True)) if test.degrees_of_freedom else {}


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
        results = {
            f"left out: {each.unusable or SEPARATES}": each.unusable or name in barred,
            "in the model": name in chosen.variables,
            "passed the screen": test.p_value <= SCREEN,
        }
        result = next((words for words, holds in results.items() if holds), "screened out")
        label = each.predictor.variable.label
        rows.append(
            {"group": each.predictor.group, "predictor": name, "label": label, **_cells(test), "result": result}
        )
    return pd.DataFrame(rows, columns=["group", "predictor", "label", *_TEST, "result"])


def steps(halves: Halves, chosen: Regression) -> pd.DataFrame:
    rows = [
        (
            at,
            step.action,
            step.variable,
            halves.coded[step.variable].predictor.variable.label,
            *_cells(step.test).values(),
        )
        for at, step in enumerate(chosen.steps, 1)
    ]
    return pd.DataFrame(rows, columns=["step", "action", "predictor", "label", *_TEST])


def odds_ratios(halves: Halves, chosen: Regression) -> pd.DataFrame:
    """Wald intervals. `vif` is the variance inflation factor, `correlation` the strongest with another predictor."""
    errors, correlations = np.sqrt(chosen.covariance.diagonal()), halves.candidates.correlations(chosen)
    inflation = np.linalg.inv(correlations).diagonal()

    def estimate(at: int) -> dict[str, float]:
        beta, se = chosen.fit.coefficients[at], errors[at]
        ratios = dict(
            zip(("odds_ratio", "lower", "upper"), np.exp(beta + Z_95 * se * np.array([0, -1, 1])), strict=True)
        )
        return {"coefficient": beta, "se": se, "p_value": 2 * ndtr(-abs(beta / se)), **ratios}

    rows: list[dict[str, object]] = [{"predictor": "intercept", "label": "Intercept", **estimate(0)}]
    for name, each in halves.coded.items():
        if name not in chosen.variables:
            continue
        own, labels = halves.candidates.variables[name], each.labels()
        heading = {"group": each.predictor.group, "predictor": name, "label": each.predictor.variable.label}
        heading["reference"] = labels.pop(0) if each.pools else ""
        for column, level in zip(own, labels, strict=True):
            cells: Mapping[str, object] = {"note": _ALIASED}
            if column in chosen.columns:
                at = chosen.columns.index(column)
                others = correlations[at - 1, ~np.isin(chosen.columns[1:], own)]
                strongest = max(others, key=abs, default=np.nan)
                cells = estimate(at) | {"vif": inflation[at - 1], "correlation": strongest}
            rows.append({**heading, "level": level, **cells})
    texts = ["group", "predictor", "label", "level", "reference"]
    numbers = ["coefficient", "se", "odds_ratio", "lower", "upper", "p_value", "vif", "correlation"]
    blank: dict[str, object] = dict.fromkeys([*texts, "note"], "")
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
    return frame.assign(value=frame["value"].fillna(frame["chi_square"])).drop(columns="chi_square")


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
    return pd.DataFrame(rows, columns=["model", "auroc", "se", "lower", "upper", *differences])


def roc_points(outcome: Bools, scores: Mapping[str, Floats]) -> pd.DataFrame:
    frames = []
    for name, each in scores.items():
        curve = roc_curve(outcome, each).publishable(100)
        # Rounded, so that no count can be set against those of the tenths.
        points = {"sensitivity": curve.sensitivity.round(2), "specificity": curve.specificity.round(3)}
        frames.append(pd.DataFrame({"model": name, **points}))
    return pd.concat(frames, ignore_index=True)


def gains(calibration: pd.DataFrame) -> pd.DataFrame:
    """From the tenths of `Evaluation.calibration`, the highest first: the share of cases found down to each."""
    t = calibration.dropna(subset="observed").sort_values("first_tenth", ascending=False, ignore_index=True)
    people = t["people"].astype(int)
    cases = (t["observed"] * people).round().astype(int)
    shares = {"share_of_members": people.cumsum() / people.sum(), "share_of_cases": cases.cumsum() / cases.sum()}
    return t[["first_tenth", "last_tenth", "people", "predicted", "observed"]].assign(cases=cases, **shares)
