"""One year of claims. What a member's claims will show is drawn first, and rows are then made that show it."""

from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd

from nephrisk.arrays import Bools, Floats, Ints
from nephrisk.clinical.egfr import ckd_epi
from nephrisk.records.history import ranges
from nephrisk.simulate.claims.members import CONDITIONS, DRUGS, Members, day_of
from nephrisk.stats.follow_up import DAYS_PER_YEAR

_STAGES = np.array(["not stated", "G1-G2", "G3", "G4", "G5"])
_STAGE_CODES = (("N18.9", "585.9"), ("N18.2", "585.2"), ("N18.3", "585.3"), ("N18.4", "585.4"), ("N18.5", "585.5"))
_POTASSIUM_BANDS = np.array(["up to 4.0", "4.1 to 4.5", "4.6 to 5.0", "over 5.0", "not tested"])
_POSSIBLE_CREATININE = (0.3, 12)


class Year:
    """`rows` holds each table's parts, with the columns `member` and `day`. `facts` is what they show, by member."""

    def __init__(self, members: Members, year: int, cases: Bools, rng: np.random.Generator) -> None:
        self._members, self._rng, self._n = members, rng, len(members)
        self._first, self._days = day_of(year), day_of(year + 1) - day_of(year)
        self.rows: dict[str, list[dict[str, Any]]] = defaultdict(list)
        born = pd.DatetimeIndex(members.birth_day.astype("datetime64[D]"))
        self.facts = pd.DataFrame(
            {
                "prior_hyperkalemia": cases,
                "age": year - born.year - (born.day_of_year > 1),
                "sex": pd.Categorical.from_codes(members.male.astype(int), pd.Index(["female", "male"])),
            }
        )
        self._conditions()
        self._kidneys()
        self._potassium()
        self._hyperkalemia(np.flatnonzero(cases))
        self._dispensings()
        self._visits()

    def _some(self, share: float | Floats) -> Bools:
        return self._rng.random(self._n) < share

    def _each(self, counts: Ints | Bools) -> Ints:
        """A member's position, once for each of their rows."""
        return np.repeat(np.arange(self._n, dtype=np.int32), counts.astype(int))

    def _add(self, table: str, member: Ints, day: Ints | None = None, **columns: Any) -> None:
        day = self._rng.integers(0, self._days, len(member)) if day is None else day
        self.rows[table].append({"member": member, "day": (self._first + day).astype(np.int32), **columns})

    def _diagnose(self, member: Ints, icd10: str, icd9: str, day: Ints | None = None) -> None:
        day = self._rng.integers(0, self._days, len(member)) if day is None else day
        spellings = [(icd10, "icd10"), (icd10.replace(".", ""), "icd10"), (icd9, "icd9")]
        chosen = self._rng.choice(3, len(member), p=[0.3, 0.68, 0.02])
        for at, (code, system) in enumerate(spellings):
            self._add("diagnoses", member[chosen == at], day[chosen == at], code=code, system=system)

    def _test(self, member: Ints, test: str, value: Floats, unit: str, day: Ints | None = None) -> None:
        self._add("labs", member, day, test=test, value=value, unit=unit)

    def _conditions(self) -> None:
        for name, (_, icd10, icd9) in CONDITIONS.items():
            self.facts[name] = coded = self._members.conditions[name] & self._some(0.93)
            self._diagnose(self._each(coded * (1 + self._rng.poisson(1.2, self._n))), icd10, icd9)
        self._diagnose(self._each(self.facts["diabetes"].to_numpy() & self._some(0.35)), "E11.42", "250.60")
        self._diagnose(self._each(self._rng.poisson(4, self._n)), "M54.5", "724.2")
        for code, since in {"90935": self._members.dialysis_day, "Q5001": self._members.hospice_day}.items():
            member = self._each(since < self._first + self._days)
            self._add("procedures", member, np.maximum(since[member] - self._first, 0), code=code, system="cpt")

    def _kidneys(self) -> None:
        members, rng, n = self._members, self._rng, self._n
        day = rng.integers(0, self._days, n)
        creatinine = np.clip(members.creatinine * rng.lognormal(0, 0.08, n), *_POSSIBLE_CREATININE).round(2)
        egfr = ckd_epi(creatinine, (self._first + day - members.birth_day) / DAYS_PER_YEAR, members.male)
        tested = self._some(0.8)
        self._test(self._each(tested), "2160-0", creatinine[tested], "mg/dL", day[tested])

        stage = 4 - np.searchsorted([15, 30, 60], egfr, side="right")
        coded = self._some(np.where(stage > 1, 0.7, 0.85)) | (~tested & self._some(0.8))
        coded_stage = np.where(self._some(0.3), 0, stage)
        for at, codes in enumerate(_STAGE_CODES):
            self._diagnose(self._each((coded & (coded_stage == at)) * (1 + rng.poisson(1, n))), *codes)
        self.facts["ckd"] = coded | (tested & (stage > 1))
        self.facts["ckd_stage"] = pd.Categorical(_STAGES[np.maximum(coded * coded_stage, tested * stage)])

        diabetes = members.conditions["diabetes"]
        acr = rng.lognormal(2.2 + 0.4 * stage + 0.7 * diabetes, 1.4).clip(1, 9000).round(1)
        tested = self._some(np.where(diabetes, 0.55, 0.2))
        self._test(self._each(tested), "9318-7", acr[tested], "mg/g")
        self.facts["albuminuria"] = pd.Categorical(
            np.select([~tested, acr > 300, acr >= 30], ["not tested", "A3", "A2"], "A1")
        )

    def _potassium(self) -> None:
        """No one has more than one piece of evidence here: a single high result, or a single claim."""
        members, rng, n = self._members, self._rng, self._n
        usual = 4.35 + 0.25 * np.log(members.creatinine) + 0.08 * members.drugs["ace_inhibitor"]
        highest = rng.normal(usual - 0.12 * members.drugs["thiazide"], 0.38).clip(2.8, 6.5).round(1)
        tested = self._some(0.76)
        self._test(self._each(tested), "2823-3", highest[tested], "mmol/L")
        again = self._each(tested * rng.poisson(0.9, n))
        lower = np.minimum(highest[again], 5) - rng.uniform(0, 0.6, len(again))
        self._test(again, "2823-3", lower.round(1), "mEq/L")
        slips = self._each(self._some(0.003))  # a lost decimal point
        self._test(slips, "2823-3", (10 * highest[slips]).round(), "mmol/L")
        band = np.where(tested, np.searchsorted([4, 4.5, 5], highest), 4)
        self.facts["potassium_band"] = pd.Categorical(_POTASSIUM_BANDS[band])
        self._diagnose(self._each((band != 3) & self._some(0.006)), "E87.5", "276.7")

    def _hyperkalemia(self, cases: Ints) -> None:
        rng = self._rng
        way = rng.choice(["results", "claims", "both", "binder"], len(cases), p=[0.55, 0.2, 0.17, 0.08])
        first = rng.integers(0, self._days, len(cases))
        second = (first + rng.integers(1, self._days, len(cases))) % self._days
        for ways, day in ((["results", "both"], first), (["results"], second)):
            own = np.isin(way, ways)
            self._test(cases[own], "2823-3", rng.uniform(5.1, 6.4, own.sum()).round(1), "mmol/L", day[own])
        for ways, day in ((["claims"], first), (["claims", "both"], second)):
            own = np.isin(way, ways)
            self._diagnose(cases[own], "E87.5", "276.7", day[own])
        self._add("dispensings", cases[way == "binder"], drug="patiromer", daily_dose_mg=8400.0, days_supply=30.0)

    def _dispensings(self) -> None:
        rng = self._rng
        for name, (ingredient, doses, *_) in DRUGS.items():
            self.facts[name] = taking = self._members.drugs[name] & self._some(0.92)
            users = self._each(taking)
            supply, dose = rng.choice([30, 90], len(users), p=[0.25, 0.75]), rng.choice(doses, len(users))
            start, interval = rng.integers(0, supply), supply * rng.lognormal(0.15, 0.3, len(users)).clip(0.9)
            fills = 1 + ((self._days - 1 - start) / interval).astype(int)
            user, number = ranges(0, fills)
            self._add(
                "dispensings",
                users[user],
                (start[user] + number * interval[user]).astype(int),
                drug=ingredient,
                daily_dose_mg=dose[user].astype(np.float32),
                days_supply=np.where(rng.random(len(user)) < 0.002, np.nan, supply[user]).astype(np.float32),
            )
        self.facts["arb"] |= self.facts["arni"]

    def _visits(self) -> None:
        rng, need = self._rng, np.exp(0.5 * self._members.sickness)
        self._add("visits", self._each(rng.poisson(7 * need)), setting="outpatient")
        self._add("visits", self._each(rng.poisson(0.35 * need)), setting="emergency")
        self.facts["hospital_stays"] = stays = np.minimum(rng.poisson(0.2 * need**2), 5)
        member = self._each(stays)
        # Each in its own fifth of the year, so that no two run together.
        fifth = (np.arange(len(member)) + rng.integers(0, 5, self._n)[member]) % 5
        self._add("visits", member, 73 * fifth + rng.integers(0, 72, len(member)), setting="inpatient")
