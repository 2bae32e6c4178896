"""What kind of figure each column holds, in the tables that several studies share."""

import pandas as pd

from nephrisk.disclosure.kinds import (
    COUNT,
    PLAIN,
    UNPUBLISHED,
    Brier,
    ByRow,
    Decimals,
    Derived,
    Digits,
    ObservedOverExpected,
    PValue,
    Rate,
    Share,
)
from nephrisk.disclosure.rule import Disclosure, Kind, Kinds
from nephrisk.evaluation.curves import net_benefit
from nephrisk.evaluation.observed import rate_limits


def _all(kind: Kind, names: str) -> dict[str, Kind]:
    return dict.fromkeys(names.split(), kind)


# A point that is hidden has NaN: leave it out of the figure.
ROC: Kinds = {
    "sensitivity": Share("cases_flagged", "cases"),
    "specificity": Share("controls - controls_flagged", "controls"),
    **_all(UNPUBLISHED, "cases_flagged cases controls_flagged controls"),
}


def publish_roc(points: pd.DataFrame, disclosure: Disclosure) -> pd.DataFrame:
    """The points that may be shown. Any column of text, but `note`, tells the curves apart."""
    # Points that share their rounded counts would show the single people between them.
    counts = {name: disclosure.rounded(points[name]) for name in ("cases_flagged", "controls_flagged")}
    repeated = points.drop(columns=[*ROC, "note"], errors="ignore").assign(**counts).duplicated()
    return disclosure.table(points[~repeated], ROC).dropna().reset_index(drop=True)


RISK = Share("events", "people")
_SIDES = ("people", "events", "people - events")
_COUNTS = _all(COUNT, "people events")
_SCORED = _all(UNPUBLISHED, "people events observed")
_BRIER, _AREA, _ERROR = Brier("observed", RISK), Decimals(3, *_SIDES), Digits(2, *_SIDES)
_SENSITIVITY = Share("cases_caught", "events")
_OTHERS_NOT_REFERRED = "people - events - referred + cases_caught"

_TABLES: dict[str, dict[str, Kind]] = {
    "metrics": {
        **ByRow(
            "metric", {"brier": _BRIER, "ipa": _AREA, "auc": _AREA, "oe_ratio": ObservedOverExpected("observed", RISK)}
        ).interval(),
        "se": ByRow(
            "metric",
            {
                "brier": Brier("observed", RISK, "se"),
                "ipa": _ERROR,
                "auc": _ERROR,
                "oe_ratio": ObservedOverExpected("observed", RISK, "se"),
            },
        ),
        **_SCORED,
    },
    "contrasts": {
        **_all(ByRow("metric", {"brier": _BRIER, "ipa": _AREA, "auc": _AREA}), "estimate lower upper"),
        "se": ByRow("metric", {"brier": _BRIER, "ipa": _ERROR, "auc": _ERROR}),
        "p_value": PValue(*_SIDES),
        **_SCORED,
    },
    "observed": {**_COUNTS, **RISK.interval("observed")},
    "checks": {
        **_COUNTS,
        "observed": RISK,
        "expected": Digits(3, "people"),
        **Share("events", "people", over="expected", alpha="alpha").interval("oe_ratio"),
        "alpha": UNPUBLISHED,
    },
    "calibration": {
        **_all(PLAIN, "first_tenth last_tenth"),
        **_COUNTS,
        "predicted": Digits(3, "people"),
        **RISK.interval("observed"),
    },
    "smooth_calibration": {
        "predicted": PLAIN,
        **Digits(3, *_SIDES).interval("observed"),
        **_all(UNPUBLISHED, "people events"),
    },
    "decision_curves": {
        "threshold": PLAIN,
        "observed": RISK,
        "sensitivity": _SENSITIVITY,
        "false_positive_rate": Share("referred - cases_caught", "people - events"),
        "net_benefit": Derived(
            lambda t: net_benefit(t["threshold"], t["observed"], t["sensitivity"], t["false_positive_rate"])
        ),
        "treat_all": Derived(lambda t: net_benefit(t["threshold"], t["observed"], 1, 1)),
        **_all(UNPUBLISHED, "people events referred cases_caught"),
    },
    "thresholds": {
        "threshold": PLAIN,
        **_all(COUNT, "referred cases_caught"),
        "referred_share": Share("referred", "people"),
        "sensitivity": _SENSITIVITY,
        "specificity": Share(_OTHERS_NOT_REFERRED, "people - events"),
        "ppv": Share("cases_caught", "referred"),
        "npv": Share(_OTHERS_NOT_REFERRED, "people - referred"),
        **_all(UNPUBLISHED, "people events"),
    },
    "agreement": {
        **{f"share_{name}": Share(name, "people") for name in ("differing", "higher", "lower")},
        **_all(UNPUBLISHED, "people differing higher lower"),
    },
    "agreement_bins": {**_all(PLAIN, "model_from model_to reference_from reference_to"), "people": COUNT},
    "joint_risks": {
        **_all(PLAIN, "kidney_failure_threshold death_threshold"),
        "people": COUNT,
        "share": Share("people", "total"),
        "total": UNPUBLISHED,
    },
    "joint_risk_bins": {**_all(PLAIN, "kidney_failure_from kidney_failure_to death_from death_to"), "people": COUNT},
    "referred_mortality": {
        **_all(PLAIN, "kidney_failure_threshold death_risk_above"),
        "people": COUNT,
        "share": Share("people", "total"),
        "total": UNPUBLISHED,
    },
    "risks_by_stage": {"people": COUNT, **_all(Digits(3, "people / 4"), "median q1 q3")},
    "baseline": {
        "people": COUNT,
        "percent": Share("people", "known", over=0.01),
        # Where nearly everyone is alike, a mean would give away the few others.
        **_all(Digits(3, "known / 4", "differing"), "mean sd"),
        **_all(Digits(3, "known / 4"), "median q1 q3"),
        "p_value": PValue("fewest"),
        **_all(UNPUBLISHED, "known differing fewest"),
    },
    "left_out": {"people": COUNT},
    "scored": {"people": COUNT},
    "observed_by_stage": {**_COUNTS, **RISK.interval("observed")},
    "event_rates": {
        **_COUNTS,
        "person_years": Digits(3, "people"),
        "rate": Rate("events"),
        "lower": Derived(lambda t: rate_limits(t["events"], t["person_years"])[0]),
        "upper": Derived(lambda t: rate_limits(t["events"], t["person_years"])[1]),
    },
}
_TABLES |= {
    "fairness": {
        **_TABLES["decision_curves"],
        **_SENSITIVITY.interval("sensitivity"),
        "referred_share": Share("referred", "people"),
        "people": COUNT,
    },
    "g4_calibration": _TABLES["calibration"],
    "left_out_observed": _TABLES["observed"],
    "joint_bins_by_stage": _TABLES["joint_risk_bins"],
}
EVALUATION: dict[str, Kinds] = {name: {"horizon": PLAIN} | kinds for name, kinds in _TABLES.items()}
