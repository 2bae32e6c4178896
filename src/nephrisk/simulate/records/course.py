"""What happens to people, month after month, before any of it is written down. The constants are invented.

Each month's events follow from the state at its start, and fall on days of their own.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from nephrisk.arrays import Bools, Floats, Ints
from nephrisk.clinical.criteria import CHRONIC_DAYS, FAILURE_EGFR, STAGE_G5_EGFR
from nephrisk.simulate.hazards import NEVER
from nephrisk.simulate.records.events import Events, joined
from nephrisk.simulate.records.population import CARDIOVASCULAR, FIRST_DAY, Population
from nephrisk.stats.follow_up import DAYS_PER_YEAR

MONTH_DAYS = 30
MONTH = MONTH_DAYS / DAYS_PER_YEAR
LEAST_EGFR, DIALYSIS_EGFR, RALLIED_EGFR, TRANSPLANT_EGFR, MOST_EGFR = 4, 7, 20, 52, 120
TRANSPLANT_STAY_DAYS = 6
RECOVERY_DAYS = 45  # from the start of acute dialysis, in which maintenance treatment doesn't begin


class Shift(NamedTuple):
    """From `day` on, the rates of death and of kidney failure are multiplied by these factors.

    Kidney failure is the end of a decline, so a lower hazard of dialysis would only put it off, or turn it into
    failure by eGFR. Below 1, the factor is therefore the chance that a failure of any kind goes ahead; otherwise those
    kidneys rally. Above 1, dialysis begins that much faster, and kidneys decline fast enough to keep up with it.
    """

    day: int = NEVER
    death: float = 1.0
    kidney_failure: float = 1.0


class Tests(NamedTuple):
    """Outpatient visits with a creatinine: the eGFR that it shows, and the true state on that day."""

    events: Events
    egfr: Floats
    true_egfr: Floats
    true_acr_mg_g: Floats
    frailty: Floats


class Emergencies(NamedTuple):
    """Emergency visits. With `nights`, they lead to a stay in hospital. `egfr` is true, after any acute injury."""

    events: Events
    nights: Ints
    injured: Bools
    dialyzed: Bools
    egfr: Floats


@dataclass(frozen=True)
class Course:
    """For each person, the day of each event, or NEVER. Nothing happens after their `last_day`."""

    people: Population
    end_day: int  # of the records
    last_day: Ints
    death_day: Ints
    leaving_day: Ints
    referral_day: Ints
    failure_day: Ints  # the first of dialysis, a transplant and the test that confirms an eGFR under 10
    dialysis_day: Ints
    transplant_day: Ints
    onset_day: dict[str, Ints]  # of each condition
    tests: Tests
    emergencies: Emergencies

    def on_record(self, events: Events) -> Bools:
        return np.asarray(events.day <= self.last_day[events.person])

    def has(self, condition: str, events: Events) -> Bools:
        return np.asarray(self.onset_day[condition][events.person] <= events.day)

    @cached_property
    def stays(self) -> tuple[Events, Ints]:
        """The first and last days of stays in hospital."""
        nights, transplants = self.emergencies.nights, self.people.once(self.transplant_day)
        starts = joined(self.emergencies.events[nights > 0], transplants)
        ends = starts.day + np.r_[nights[nights > 0], np.full(len(transplants), TRANSPLANT_STAY_DAYS)]
        return starts, np.minimum(ends, self.last_day[starts.person])


def draw_course(people: Population, end_day: int, shift: Shift) -> Course:
    region = _Region(people, shift)
    months = [region.live_month(start) for start in range(FIRST_DAY, end_day + 1, MONTH_DAYS)]
    last_day = np.minimum(np.minimum(region.death_day, region.leaving_day), end_day)

    def if_reached(day: Ints) -> Ints:
        return np.where(day <= last_day, day, NEVER)

    def recorded(parts: Sequence[Tests | Emergencies]) -> list[object]:
        events = joined(*(part.events for part in parts))
        kept = events.day <= last_day[events.person]
        _, *columns = zip(*parts, strict=True)
        return [events[kept], *(np.concatenate(column)[kept] for column in columns)]

    return Course(
        people,
        end_day,
        last_day,
        death_day=if_reached(region.death_day),
        leaving_day=if_reached(region.leaving_day),
        referral_day=if_reached(region.referral_day),
        failure_day=if_reached(region.failure_day),
        dialysis_day=if_reached(region.dialysis_day),
        transplant_day=if_reached(region.transplant_day),
        onset_day={name: if_reached(days) for name, days in zip(people.conditions, region.onset_day, strict=True)},
        tests=Tests._make(recorded([tests for tests, _ in months])),
        emergencies=Emergencies._make(recorded([emergencies for _, emergencies in months])),
    )


class _Region:
    """Everyone's state. `pace` and `frailty` are standard normal scores that drift, and that no record shows."""

    def __init__(self, people: Population, shift: Shift) -> None:
        self.people, self.shift, first = people, shift, people.first_tests
        self.death_day, self.referral_day, self.dialysis_day, self.low_since = np.full((4, len(people)), NEVER)
        self.leaving_day = first.day + 1 + (100 * DAYS_PER_YEAR * first.exponential("leaving")).astype(np.int64)
        self.transplant_day = np.where(people.transplanted, first.day, NEVER)
        self.failure_day = self.transplant_day.copy()
        self.discharge_day, self.recovery_day = first.day - 1, first.day - 1
        self.onset_day = np.where(list(people.conditions.values()), first.day, NEVER)
        self.diabetes, self.lung_disease, self.cancer, self.cvd = self._ill(first.person)
        self.pace, self.frailty = first.normal("first pace"), first.normal("first frailty")
        self.declines_dialysis = first.chance("declines dialysis", expit((people.age(first) - 84) / 6))
        self.log_acr = np.log(people.acr_mg_g / 30)
        self.dip = np.zeros(len(people))  # in log eGFR: what is left of an acute injury, and will pass
        self.egfr = people.egfr.copy()
        declined = self.egfr * np.exp(-people.years_ill * self._yearly_loss(first))
        self.egfr = np.where(people.transplanted, TRANSPLANT_EGFR, np.maximum(declined, DIALYSIS_EGFR))

    def live_month(self, start: int) -> tuple[Tests, Emergencies]:
        first = self.people.first_tests
        who = np.flatnonzero((first.day < start + MONTH_DAYS) & (np.minimum(self.death_day, self.leaving_day) >= start))
        month = Events(first.seed, who, np.full(len(who), start))
        sickness = self._sickness(month)
        self.death_day[who] = self._happening(month, "death", 0.031 * np.exp(sickness), self.shift.death)
        emergencies = self._emergencies(month, sickness)
        test_day = self._test_days(month, sickness, emergencies)
        tests = self._follow_kidneys(month, test_day, self._treatment_days(month, emergencies))
        self._refer(tests)
        self._fall_ill(month, sickness)
        self._drift(month, emergencies)
        return tests, emergencies

    def _happening(self, month: Events, name: str, per_year: Floats, factor: float = 1.0) -> Ints:
        """The day in this month on which it happens to each person, or NEVER. `factor` applies from the shift on."""
        luck = month.uniform(name) / (per_year * MONTH)
        rows = np.flatnonzero(luck < max(factor, 1))
        some = month[rows]
        day = some.day + some.integers(f"day of {name}", MONTH_DAYS)
        happens = luck[rows] < np.where(day >= self.shift.day, factor, 1)
        days = np.full(len(month), NEVER)
        days[rows] = np.where(happens & (day > self.people.first_tests.day[some.person]), day, NEVER)
        return days

    def _ill(self, who: Ints) -> list[Bools]:
        """Who has diabetes, lung disease, cancer, and cardiovascular disease."""
        has = dict(zip(self.people.conditions, self.onset_day[:, who] < NEVER, strict=True))
        return [has["diabetes"], has["lung_disease"], has["cancer"], np.any([has[n] for n in CARDIOVASCULAR], axis=0)]

    def _sickness(self, month: Events) -> Floats:
        """The log hazard ratio of death."""
        who, age = month.person, np.maximum(self.people.age(month), 40) - 75
        diseases = 0.2 * self.diabetes[who] + 0.5 * self.cvd[who]
        diseases += 0.2 * self.lung_disease[who] + 0.3 * self.cancer[who]
        kidneys = -0.6 * np.log(self.egfr[who] / 37) + (0.13 - 0.002 * age) * self.log_acr[who]
        others = 0.06 * age + 0.0007 * age**2 + 0.2 * self.people.male[who] + 0.4 * self.frailty[who]
        return np.asarray(diseases + kidneys + others)

    def _yearly_loss(self, at: Events) -> Floats:
        """In log eGFR. A steady loss of filtration is a growing share of what is left."""
        who = at.person
        drivers = 0.38 * self.log_acr[who] + 0.15 * self.diabetes[who] + 0.1 * self.people.male[who]
        drivers += 0.6 * self.pace[who] - 0.012 * (self.people.age(at) - 75)
        return np.asarray(0.0238 * np.exp(drivers) * np.sqrt(37 / self.egfr[who]))

    def _emergencies(self, month: Events, sickness: Floats) -> Emergencies:
        day = self._happening(month, "emergency", 0.35 * np.exp(0.5 * sickness))
        visits = month.on(day)[(day < NEVER) & (day > self.discharge_day[month.person])]
        who, admitted = visits.person, visits.chance("admitted", 0.5)
        nights = np.where(admitted, 1 + (4 * visits.exponential("nights")).astype(np.int64), 0)
        injured = admitted & visits.chance("acute injury", expit(-1.1 - np.log(self.egfr[who] / 37)))
        egfr = self.egfr[who] * np.exp(-np.where(injured, 0.3 + 0.4 * visits.exponential("injury"), self.dip[who]))
        dialyzed = injured & (egfr < STAGE_G5_EGFR) & visits.chance("acute dialysis", 0.1)
        return Emergencies(visits, nights, injured, dialyzed, np.maximum(egfr, LEAST_EGFR))

    def _test_days(self, month: Events, sickness: Floats, emergencies: Emergencies) -> Ints:
        """At most one outpatient test a month, and none while in hospital."""
        who, visits = month.person, emergencies.events
        per_year = 2.8 * (37 / self.egfr[who]) ** 0.8 * np.exp(0.12 * sickness + 0.3 * (self.referral_day[who] < NEVER))
        first = self.people.first_tests.day[who]
        day = np.where(first >= month.day, first, self._happening(month, "test", per_year))
        return _unless_busy(month.on(day), self.discharge_day, visits, emergencies.nights)

    def _follow_kidneys(self, month: Events, test_day: Ints, treatment_day: Ints) -> Tests:
        """The month's results, and the kidney failures by them or by the start of treatment."""
        who, tested = month.person, test_day < NEVER
        tests = month.on(test_day)[tested]
        # Now and then a result is low for a passing reason, such as dehydration.
        noise = np.exp(0.035 * tests.normal("eGFR") - 0.25 * tests.chance("passing dip", 0.02))

        def true_egfr() -> Floats:
            return np.asarray(np.maximum(self.egfr[tests.person] * np.exp(-self.dip[tests.person]), LEAST_EGFR))

        true = true_egfr()
        confirms = (true * noise < FAILURE_EGFR) & (tests.day - self.low_since[tests.person] > CHRONIC_DAYS)
        failure_day = np.full(len(month), NEVER)
        failure_day[tested] = np.where(confirms, tests.day, NEVER)
        failure_day = np.where(self.failure_day[who] == NEVER, np.minimum(failure_day, treatment_day), NEVER)

        rallies = (self.shift.day <= failure_day) & (failure_day < NEVER)
        rallies[rallies] = ~month[rallies].chance("fails all the same", self.shift.kidney_failure)
        self.egfr[who[rallies]], self.dip[who[rallies]] = np.maximum(self.egfr[who[rallies]], RALLIED_EGFR), 0
        true = np.where(tests.day >= failure_day[tested], true_egfr(), true)
        self.failure_day[who] = np.where(rallies, NEVER, np.minimum(self.failure_day[who], failure_day))
        self._treat(month.on(treatment_day)[(treatment_day < NEVER) & ~rallies])

        low_since = np.minimum(self.low_since[tests.person], tests.day)
        self.low_since[tests.person] = np.where(true * noise < FAILURE_EGFR, low_since, NEVER)
        return Tests(tests, true * noise, true, 30 * np.exp(self.log_acr[tests.person]), self.frailty[tests.person])

    def _treatment_days(self, month: Events, emergencies: Emergencies) -> Ints:
        who = month.person
        per_year = np.minimum(1.5 * np.exp((9 - self.egfr[who]) / 2), 4)
        per_year[self.declines_dialysis[who]] *= 0.05
        day = self._happening(month, "kidney replacement", per_year, max(self.shift.kidney_failure, 1))
        day[self.dialysis_day[who] < NEVER] = NEVER
        return _unless_busy(month.on(day), self.recovery_day, emergencies.events[emergencies.dialyzed], RECOVERY_DAYS)

    def _treat(self, starts: Events) -> None:
        grafted = starts.chance("transplant", 0.1) & (self.people.age(starts) < 70)
        grafted &= self.transplant_day[starts.person] == NEVER
        self.transplant_day[starts.person[grafted]] = starts.day[grafted]
        self.dialysis_day[starts.person[~grafted]] = starts.day[~grafted]
        self.egfr[starts.person] = np.where(grafted, TRANSPLANT_EGFR, DIALYSIS_EGFR)

    def _refer(self, tests: Tests) -> None:
        visits = tests.events
        log_odds = -4.6 - 4 * np.log(tests.egfr / 37) + 0.3 * self.log_acr[visits.person]
        referred = visits.some("referral", expit(log_odds - 0.05 * (self.people.age(visits) - 75)))
        self.referral_day[referred.person] = np.minimum(self.referral_day[referred.person], referred.day)

    def _fall_ill(self, month: Events, sickness: Floats) -> None:
        day = self._happening(month, "new condition", 0.12 * np.exp(0.3 * sickness))
        onsets = month.on(day)[day < NEVER]
        who, which = onsets.person, onsets.integers("which condition", len(self.onset_day))
        self.onset_day[which, who] = np.minimum(self.onset_day[which, who], onsets.day)
        self.diabetes[who], self.lung_disease[who], self.cancer[who], self.cvd[who] = self._ill(who)

    def _drift(self, month: Events, emergencies: Emergencies) -> None:
        """Move the state on to the start of the next month."""
        who, visits = month.person, emergencies.events
        speed = np.where(month.day + MONTH_DAYS > self.shift.day, max(self.shift.kidney_failure, 1) ** 0.7, 1)
        change = 0.05 * np.sqrt(speed * MONTH) * month.normal("kidneys") - speed * MONTH * self._yearly_loss(month)

        # An acute injury mostly passes, and now and then stays whole.
        depth = np.where(emergencies.injured, np.log(self.egfr[visits.person] / emergencies.egfr), 0)
        rows = np.searchsorted(who, visits.person)
        lasting = depth * np.where(visits.chance("injury stays", 0.1 * speed[rows]), 1, 0.05)
        change[rows] -= lasting
        self.dip[visits.person] += depth - lasting
        self.dip[who] *= 0.3
        egfr = np.clip(self.egfr[who] * np.exp(change), LEAST_EGFR, MOST_EGFR)
        self.egfr[who] = np.where(self.dialysis_day[who] < NEVER, DIALYSIS_EGFR, egfr)

        self.log_acr[who] = np.minimum(self.log_acr[who] + 0.3 * MONTH**0.5 * month.normal("albuminuria"), 5.7)
        self.frailty[visits.person] += 0.25 * (emergencies.nights > 0)
        for name, score, years in [("pace", self.pace, 4), ("frailty", self.frailty, 3)]:
            kept = np.exp(-MONTH / years)
            score[who] = kept * score[who] + np.sqrt(1 - kept**2) * month.normal(name)


def _unless_busy(planned: Events, busy_until: Ints, starts: Events, days: Ints | int) -> Ints:
    """The planned days, but NEVER within a spell: an earlier one, or one of `starts`, which go into `busy_until`."""
    day = np.where(planned.day <= busy_until[planned.person], NEVER, planned.day)
    busy_until[starts.person] = starts.day + days
    rows = np.searchsorted(planned.person, starts.person)
    day[rows[(starts.day <= day[rows]) & (day[rows] <= starts.day + days)]] = NEVER
    return day
