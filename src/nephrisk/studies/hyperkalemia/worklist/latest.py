"""What a care manager needs before a call: the last results, and the RAAS inhibitors in use."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from nephrisk.clinical import drugs
from nephrisk.clinical.egfr import Equation
from nephrisk.clinical.potassium import RAAS_GRACE_DAYS
from nephrisk.features import claims, results
from nephrisk.records.history import NEVER, History, take
from nephrisk.studies.hyperkalemia.cohort.table import whole_years
from nephrisk.web.worklist import Results

COLUMNS = (
    *("potassium", "potassium_date", "egfr", "egfr_date", "on_raas_inhibitor", "raas_inhibitor"),
    *("raas_fill_date", "prior_hyperkalemia_date", "age_today"),
)
_LONGEST_USUAL_SUPPLY = 90  # for a fill that states none, so that its user is not missed


@dataclass
class Latest:
    """Gathered from each batch of members' twelve months. Dates are day numbers."""

    day: int
    equation: Equation
    _frames: list[pd.DataFrame] = field(default_factory=list)
    _charts: dict[str, list[Results]] = field(default_factory=lambda: {"potassium": [], "egfr": []})

    def read(self, window: History) -> None:
        at, anywhere = window.on(self.day), results.in_any_setting(window)
        tests, _ = claims.potassium(anywhere)
        # So that the last of a day's results is its highest.
        tests = tests[np.lexsort((tests.value, tests.key))]
        daily, egfr = claims.egfrs(anywhere, self.equation)
        columns = {"id": window.details["id"].astype(str)}
        for name, events, values in (("potassium", tests, tests.value), ("egfr", daily, egfr)):
            last = events.latest(at, ~np.isnan(values))
            columns |= {name: take(values, last, np.nan), f"{name}_date": take(events.day, last, np.nan)}
            self._charts[name].append(Results.of(window, at, events, events.value, np.zeros(len(events), bool)))
        onset = claims.hyperkalemia_day(window)
        columns["prior_hyperkalemia_date"] = np.where(onset < NEVER, onset, np.nan)
        columns["age_today"] = whole_years(window.birth_day, self.day)
        frame = pd.DataFrame(columns).join(_raas_inhibitors(window, self.day))
        self._frames.append(frame.assign(on_raas_inhibitor=np.where(frame["raas_inhibitor"].isna(), "no", "yes")))

    def table(self) -> pd.DataFrame:
        return pd.concat(self._frames, ignore_index=True).round({"egfr": 1, "potassium": 2})

    def results(self) -> dict[str, Results]:
        return {name: Results.joined(parts) for name, parts in self._charts.items()}


def _raas_inhibitors(window: History, day: int) -> pd.DataFrame:
    """By person, those in use, each with the dose of its last fill; and the day of the last fill of any."""
    fills = window.fills
    names = np.array([*drugs.MAXIMUM_MG, "an unnamed RAAS inhibitor"], object)
    name = names[np.minimum(fills.ingredient, len(drugs.MAXIMUM_MG))]
    name[claims.is_with_sacubitril(window)] = "valsartan with sacubitril"
    frame = pd.DataFrame({"person": fills.person, "name": name, "day": fills.day, "dose": fills.dose})
    frame["end"] = fills.day + np.nan_to_num(fills.supply, nan=_LONGEST_USUAL_SUPPLY) - 1
    frame = frame[fills.ingredient >= 0].sort_values(["day", "dose"], na_position="first")
    last = frame.assign(end=frame.groupby(["person", "name"])["end"].cummax()).drop_duplicates(
        ["person", "name"], keep="last"
    )
    last = last[last["end"] >= day - RAAS_GRACE_DAYS].sort_values(["person", "name"])
    words = [
        f"{each}{'' if np.isnan(dose) else f' {dose:.3g} mg a day'}{' (not refilled)' if end < day else ''}"
        for each, dose, end in zip(last["name"], last["dose"], last["end"], strict=True)
    ]
    by_person = last.assign(words=words).groupby("person")
    return pd.DataFrame(
        {"raas_inhibitor": by_person["words"].agg("; ".join), "raas_fill_date": by_person["day"].max()}
    ).astype({"raas_inhibitor": "string", "raas_fill_date": float})
