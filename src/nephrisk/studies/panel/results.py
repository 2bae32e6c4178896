"""What a panel study finds, and how each of its tables is published.

`sample` is "training", "held out" or "external". `lower` and `upper` bound the 95% interval of `estimate`. A figure
that is hidden or can't be estimated is missing, and its row's `note` says why. Follow-up ends at the horizon.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial

import pandas as pd

from nephrisk.disclosure import ROC, Disclosure, Kind, PublishedEvaluation, publish_baseline, publish_roc
from nephrisk.disclosure.kinds import COUNT, PLAIN, UNPUBLISHED, ByRow, Decimals, Derived, Digits, PValue, Rate, Share
from nephrisk.evaluation.rows import Row
from nephrisk.model import Model
from nephrisk.reported import Reported
from nephrisk.stats.intervals import Z_95
from nephrisk.studies.panel.candidates import BLANK
from nephrisk.studies.panel.cuts import Cuts, Targets
from nephrisk.studies.panel.trial import rate_difference

TRAINING, HELD_OUT, EXTERNAL = "training", "held out", "external"
OWN_FILE, EXTERNAL_FILE = "training and held out", "external cohort"  # the samples of the tables of those left out
INCLUDED, LEFT_OUT = "included", "left out"


def _text(*names: str) -> dict[str, None]:
    return dict.fromkeys(names)


def _unpublished(*names: str) -> dict[str, Kind]:
    return dict.fromkeys(names, UNPUBLISHED)


def _test(*counts: str) -> dict[str, Kind]:
    return {"statistic": Digits(2, *counts), "degrees_of_freedom": PLAIN, "p_value": PValue(*counts)}


_COUNTS = {"people": COUNT, "events": COUNT}
_OUTCOMES, _SIDES = ("events", "people - events"), ("group_events", "reference_events")
_C_STATISTIC = Decimals(3, *_OUTCOMES)
# A ratio per point is no ratio of counts, so it keeps a third digit.
_PER_POINT, _BETWEEN_GROUPS = Digits(3, *_SIDES), Digits(2, *_SIDES)
_RATIO_TEST = {"p_value": PValue(*_SIDES), **_unpublished(*_SIDES)}
_COMPARISONS = ("per tier", "medium against low", "high against low", "at or above Youden’s cut")
_MEASURES = {"c_statistic": _C_STATISTIC, "hazard_ratio_per_point": _PER_POINT, "hazard_ratio_at_cut": _BETWEEN_GROUPS}
_BY_GROUP = _text("sample", "group") | _COUNTS | _text("measure") | ByRow("measure", _MEASURES).interval() | _RATIO_TEST
_OPERATING = {
    "sensitivity": Share("positive_events", "events"),
    "specificity": Share("negative_people - negative_events", "people - events"),
    "ppv": Share("positive_events", "positive_people"),
    "npv": Share("negative_people - negative_events", "negative_people"),
}
_ODDS_RATIO = ByRow(
    "kind", {"number": Digits(3, "smallest_cell")} | dict.fromkeys(("level", BLANK), Digits(2, "smallest_cell"))
)
_ON_CURVE = Digits(3, "control_events", "treated_events")
_BOOTSTRAPPED = ByRow("metric", {"auc": Decimals(3, "smallest_cell"), "brier": Digits(2, "smallest_cell")})

# Each table's columns in order, but for `note`, with their kinds. Text has none.
_COLUMNS: dict[str, Mapping[str, Kind | None]] = {
    "samples": {"sample": None, **_COUNTS, "hosmer_lemeshow_p": PValue(*_OUTCOMES)},
    "left_out": {**_text("sample", "reason"), "people": COUNT},
    "left_out_outcomes": {
        **_text("sample", "group"),
        **_COUNTS,
        **Share("events", "people").interval(),
        "p_value": PValue("smallest_cell"),
        **_unpublished("everyone", "smallest_cell"),
    },
    "blanks": {"variable": None, "people": COUNT, "in_panel": None},
    "selection": {
        "step": PLAIN,
        **_text("variable", "result"),
        "bic_change": Digits(2, "smallest_cell"),
        **dict.fromkeys(("aic", "bic"), Decimals(-1, "smallest_cell")),  # five events move them by about 10
        "hosmer_lemeshow_p": PValue("smallest_cell"),
        "bootstrap_share": PLAIN,
        "smallest_cell": UNPUBLISHED,
    },
    "contributions": {
        **_text("variable", "kind", "per"),
        **_ODDS_RATIO.interval("odds_ratio"),
        "p_value": PValue("smallest_cell"),
        "new_information": Digits(2, "smallest_cell"),
        "bootstrap_share": PLAIN,
        "smallest_cell": UNPUBLISHED,
    },
    "formula": {
        "variable": None,
        **dict.fromkeys(("floor", "low", "high", "center", "scale", "weight", "if_blank"), PLAIN),
        "unit": None,
    },
    "bootstrap": {
        "metric": None,
        **dict.fromkeys(("apparent", "out_of_bag", "out_of_bag_low", "out_of_bag_high", "corrected"), _BOOTSTRAPPED),
        "smallest_cell": UNPUBLISHED,
    },
    "c_statistics": {
        **_text("sample", "model"),
        "people": COUNT,
        **_C_STATISTIC.interval(),
        **_C_STATISTIC.interval("gain", "gain_lower", "gain_upper"),
        "p_value": PValue(*_OUTCOMES),
        "events": UNPUBLISHED,
    },
    "roc": {**_text("sample", "model"), **ROC},
    "operating_characteristics": {
        **_text("sample", "cut"),
        "score": PLAIN,
        "measure": None,
        **ByRow("measure", _OPERATING).interval(),
        **_unpublished(*_COUNTS, "positive_people", "positive_events", "negative_people", "negative_events"),
    },
    "tiers": {
        **_text("sample", "tier"),
        **_COUNTS,
        "predicted": Digits(3, "people"),
        **Share("events", "people").interval(),
    },
    "distribution": {
        **_text("sample", "group"),
        **dict.fromkeys(("score_from", "score_to"), PLAIN),
        "people": COUNT,
        "share": Share("people", "everyone"),
        "everyone": UNPUBLISHED,
    },
    "hazard_ratios": {
        **_text("sample", "comparison"),
        **ByRow("comparison", {"per point": _PER_POINT} | dict.fromkeys(_COMPARISONS, _BETWEEN_GROUPS)).interval(),
        **_RATIO_TEST,
    },
    "log_rank": {"sample": None, **_test("smallest_cell"), "smallest_cell": UNPUBLISHED},
    "kaplan_meier": {
        **_text("sample", "tier"),
        "years": PLAIN,
        "risk": Share("events", "people"),
        "at_risk": COUNT,
        **_unpublished(*_COUNTS),
    },
    "acr_strata": _BY_GROUP,
    "secondary_outcomes": _BY_GROUP,
    "treatment": {
        "score": None,
        **{"control_people": COUNT, "control_events": COUNT, "control_rate": Rate("control_events")},
        **{"treated_people": COUNT, "treated_events": COUNT, "treated_rate": Rate("treated_events")},
        "difference": Derived(rate_difference),
        "difference_lower": Derived(partial(rate_difference, standard_errors=-Z_95)),
        "difference_upper": Derived(partial(rate_difference, standard_errors=Z_95)),
        **_BETWEEN_GROUPS.interval(),
        **_RATIO_TEST,
    },
    "interaction": {
        "effect": None,
        **_test("control_events", "treated_events"),
        **_unpublished("control_events", "treated_events"),
    },
    "treatment_curve": {
        "score": PLAIN,
        **dict.fromkeys(("control_rate", "treated_rate"), _ON_CURVE),
        **_ON_CURVE.interval("difference", "difference_lower", "difference_upper"),
        **_ON_CURVE.interval(),
        **_unpublished("control_events", "treated_events"),
    },
    "change": {
        "arm": None,
        "people": COUNT,
        **Digits(3, "people / 4").interval("median", "q1", "q3"),
        "p_value": PValue("smaller_arm"),
        "smaller_arm": UNPUBLISHED,
    },
    "change_and_events": {
        "change": None,
        "people": COUNT,
        "treated_share": Share("treated", "people"),
        "events": COUNT,
        **_BETWEEN_GROUPS.interval(),
        **_RATIO_TEST,
        **_BETWEEN_GROUPS.interval("adjusted_estimate", "adjusted_lower", "adjusted_upper"),
        "treated": UNPUBLISHED,
    },
}
_COLUMNS |= {f"percent_{name}": _COLUMNS[name] for name in ("change", "change_and_events")}


def frame(table: str, rows: Iterable[Row]) -> pd.DataFrame:
    """An exact table. A cell that is not given is missing."""
    kinds = _COLUMNS[table]
    whole = [name for name in kinds if kinds[name] in (COUNT, UNPUBLISHED) or name in ("step", "degrees_of_freedom")]
    found = pd.DataFrame([{"note": ""} | row for row in rows], columns=[*kinds, "note"])
    return found.astype(dict.fromkeys(whole, "Int64"))


@dataclass(frozen=True, repr=False)
class Panel(Reported):
    """What `panel` returns. `tables()` and every sentence hide small counts.

    Attributes:
        model: The panel as a `Model`, whose predictions have a `score` and a `tier`.
        variables: The chosen variables, from the most informative.
        cuts: The scores at which the tiers begin, and Youden's cut. It is None if no variable was chosen.
        frames: The exact tables by name.
        failures: Where the panel fails or misses its targets, as sentences.
    """

    model: Model
    variables: tuple[str, ...]
    labels: dict[str, str]  # of each column, variable and candidate, for readers
    cuts: Cuts | None  # None if no variable was chosen
    targets: Targets
    frames: dict[str, pd.DataFrame]
    evaluations: dict[str, PublishedEvaluation]  # by sample, for calibration
    disclosure: Disclosure
    comparators: str  # what they are, in sentences
    gaps: tuple[str, ...]  # what was not checked
    notices: tuple[str, ...]  # rules that were applied to the candidates
    censored: bool  # whether any training person's outcome is unknown at the horizon
    competing: bool  # whether anyone died without the event
    simulated: bool
    bootstraps: int
    control: str  # the control arm, if there are arms
    failures: tuple[str, ...] = ()
    missed_targets: tuple[str, ...] = ()  # those of the failures that are about --npv and --ppv

    def tables(self) -> dict[str, pd.DataFrame]:
        """The published tables, by their files' stems. Those that don't apply are left out."""
        tables = {name: self.table(name) for name in self.frames}
        for name in ("metrics", "checks", "smooth_calibration") if self.evaluations else ():
            each = pd.concat({sample: getattr(own, name) for sample, own in self.evaluations.items()}, names=["sample"])
            tables[name] = each.reset_index("sample").reset_index(drop=True)
        return {name: table for name, table in tables.items() if len(table)}

    def table(self, name: str) -> pd.DataFrame:
        """One of `frames`, as it is published."""
        if name not in self._published:
            self._published[name] = self._publish(name)
        return self._published[name].copy()

    @cached_property
    def _published(self) -> dict[str, pd.DataFrame]:
        return {}

    def _publish(self, name: str) -> pd.DataFrame:
        exact, rounded = self.frames[name], self.disclosure.rounded
        if name.startswith("baseline"):
            return publish_baseline(exact, self.disclosure)
        if name == "roc":
            return publish_roc(exact, self.disclosure)
        if name == "kaplan_meier" and not self.disclosure.exact:
            # Points that share their rounded counts would show the single people between them.
            counts = exact[["sample", "tier"]].assign(events=rounded(exact["events"]))
            exact = exact[~counts.duplicated() | exact["at_risk"].notna()]
            # Without censoring, a number at risk is the people less the events, which it could then give back.
            exact = exact.assign(at_risk=exact["at_risk"].mask(self.disclosure.is_small(exact["events"])))
        table = self.disclosure.table(exact, {column: kind for column, kind in _COLUMNS[name].items() if kind})
        return table.reset_index(drop=True)

    @property
    def for_model(self) -> "Panel":
        """Under the rule for what a Model stores."""
        if not self.disclosure.exact:
            return self
        evaluations = {sample: each.for_model for sample, each in self.evaluations.items()}
        return replace(self, disclosure=self.disclosure.for_model, evaluations=evaluations)

    def __repr__(self) -> str:
        return f"<Panel of {', '.join(self.variables) or 'no variables'}>"
