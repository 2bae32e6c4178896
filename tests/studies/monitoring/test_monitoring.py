from datetime import date

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from reading import first_page
from scipy.stats import poisson
from shifted import TRUE, draw

import nephrisk
from nephrisk import InputError
from nephrisk.disclosure import Disclosure
from nephrisk.model import Input, Outcome, Part, Performance
from nephrisk.stats.forms import LinearForm
from nephrisk.studies.monitoring.checks import Followed, checks_in, published_checks
from nephrisk.studies.monitoring.months import Span, last_complete
from nephrisk.tables import read_table

YEAR = Span(date(2020, 1, 1), date(2020, 12, 31))


def checks(table, model=TRUE, span=YEAR):
    followed = Followed.of(model, read_table(table), ())
    return checks_in(followed, {name: {"all": span} for name in model.outcomes})


def test_a_landmark_table_by_hand():
    """With x = 0, the hazards are e^-3 and e^-2 a year. Twenty people of each of three kinds have rows each 1 July."""
    ends = {"fails": ("2020-09-30", 1), "died before": ("2019-12-31", 2), "stays": ("2021-03-01", 0)}
    rows = [
        {"id": f"{kind}{number}", "landmark_date": day, "time_days": (pd.Timestamp(end) - day).days, "status": status}
        for kind, (end, status) in ends.items()
        for number in range(20)
        for day in pd.to_datetime(["2018-07-01", "2019-07-01", "2020-07-01"])
        if day < pd.Timestamp(end)
    ]
    model = TRUE.replace(parts=TRUE.parts[:1], outcomes={"kidney_failure": Outcome()})
    found = checks(pd.DataFrame(rows).assign(x=0), model).set_index("group")
    # A case 91 days into its year counts to 178 days: the mean under a total hazard of e^-3 + e^-2.
    years = 20 * (274 + (178 - 91) + 366) / 365.25
    assert found.loc["all", ["people", "observed"]].tolist() == [40, 20]
    assert found.expected["all"] == pytest.approx(np.exp(-3) * years, rel=0.005)
    assert found.expected["follow-up: year 2"] == pytest.approx(np.exp(-3) * years, rel=0.005)
    assert found.expected["follow-up: year 3"] == pytest.approx(np.exp(-3) * 20 * (177 + 184) / 365.25, rel=0.005)
    assert found.result.iloc[[0, -1]].tolist() == ["too low", "not judged"]
    lower, upper = found.loc["all", ["lower", "upper"]] * found.expected["all"]
    assert_allclose([poisson.sf(19, lower), poisson.cdf(20, upper)], 0.025)


@pytest.mark.parametrize(
    ("kidney", "death", "results"), [(1, 1, ["pass", "pass"]), (0.5, 1.4, ["too high", "too low"])]
)
def test_the_ratios_are_the_true_factors_in_every_year_of_follow_up(kidney, death, results):
    found = checks(draw(100_000, kidney, death))
    assert found.query("group == 'all'").result.tolist() == results
    mean = found.expected * np.where(found.outcome == "death", death, kidney)
    assert (abs(found.observed - mean) < 3.5 * np.sqrt(mean)).all()


def test_true_risks_pass_however_late_in_the_year_the_events_come():
    """Each has a 70% risk in their first year, all of it in the second half. Plain time at risk would give 0.7."""
    rng = np.random.default_rng(0)
    fails, index = (
        rng.random(20_000) < 0.7,
        pd.Timestamp("2018") + pd.to_timedelta(rng.integers(1096, size=20_000), "D"),
    )
    people = pd.DataFrame({"x": 0, "index_date": index, "death": fails})
    time, left = np.where(fails, rng.uniform(0.5, 1, len(people)), 1), (pd.Timestamp("2021") - index).days / 365.25
    people = people.assign(death_time_years=np.minimum(time, left), death=fails & (time <= left))
    form = LinearForm(score="x", link="identity", intercepts=(0.7,))
    model = TRUE.replace(horizons=(1,), parts=(Part(outcomes=("death",), form=form),), outcomes={"death": Outcome()})
    assert checks(people, model).oe_ratio[0] == pytest.approx(1, abs=0.03)
    updated = nephrisk.recalibrate(people, model, since="2020-01-01").model
    assert updated.predict({"x": 0}).death_1y[0] == pytest.approx(0.7, abs=0.02)


def test_a_models_own_error_widens_the_interval_but_never_by_more_than_the_band():
    def limits(error):
        figure = Performance(outcome="death", horizon=1, metric="oe_ratio", estimate=1, lower=1 / error, upper=error)
        model = TRUE.replace(testing=nephrisk.model.Testing(method="", performance=(figure,)))
        found = checks(draw(2000), model).query("outcome == 'death' and group == 'all'").iloc[0]
        return np.log([found.oe_ratio / found.lower, found.upper / found.oe_ratio])

    assert_allclose(limits(1.1), np.hypot(limits(1), np.log(1.1)))
    assert_allclose(limits(3), np.hypot(limits(1), np.log(1.25)))


def test_a_risk_with_no_risk_of_death_beside_it_is_tested_with_the_dead_kept_at_risk():
    people, share = draw(60_000).query("abs(x) < 0.3"), 1 / (1 + np.e)
    risks = share * -np.expm1(-(np.exp(-3) + np.exp(-2)) * np.array([1, 2, 5]))
    form = LinearForm(score="x", link="cloglog", intercepts=tuple(np.log(-np.log1p(-risks))))
    model = TRUE.replace(parts=(Part(outcomes=("kidney_failure",), form=form),), outcomes={"kidney_failure": Outcome()})
    span = Span(date(2016, 1, 1), YEAR.last)
    assert checks(people, model, span).oe_ratio[0] == pytest.approx(1, abs=0.06)
    # A KFRE's hazard is of the living, so the same numbers would then promise too few.
    kfre = model.replace(population=nephrisk.load_model("kfre-uk").population.replace(limits=()))
    assert checks(people, kfre, span).oe_ratio[0] > 1.15


def test_published_ratios_rest_on_rounded_counts_and_a_hidden_count_never_passes():
    exact = checks(draw(600))
    shown = published_checks(exact, Disclosure())
    small = exact.observed.between(1, 4)
    assert small.any()
    assert shown.loc[small, ["observed", "oe_ratio", "lower", "upper"]].isna().all(axis=None)
    assert "pass" not in set(shown.result[small])
    assert (shown.observed[~small] % 5 == 0).all()
    assert_allclose(shown.oe_ratio[~small], (shown.observed / shown.expected)[~small].astype(float), rtol=1e-3)


@pytest.mark.parametrize(("day", "last"), [("2020-03-15", "2020-02-29"), ("2020-03-31", "2020-03-31")])
def test_an_unfinished_month_is_left_out(day, last):
    assert last_complete(date.fromisoformat(day)) == date.fromisoformat(last)


BY_AGE = TRUE.replace(
    inputs=(Input.of(nephrisk.load_model("kfre-uk").inputs[0].variable), *nephrisk.load_model("kfre-uk").inputs[2:]),
    parts=(Part(outcomes=("death",), form=LinearForm(score="age", link="cloglog", intercepts=(-200,) * 3)),),
    outcomes={"death": Outcome()},
)


@pytest.fixture(scope="module")
def records():
    return nephrisk.simulate_records(2500, seed=3, last_day="2019-12-15")


def written(tables, folder):
    for name, table in tables.items():
        table.to_parquet(folder / f"{name}.parquet")
    return folder


@pytest.mark.slow
def test_the_command_exits_with_3_and_says_what_moved(records, tmp_path, cli):
    labs = records["labs"]
    is_urine = labs.test.astype(str).str.contains("(?i)acr|pcr|dip|urin|9318|14959|2890|20454|5804")
    stopped = records | {"labs": labs[~is_urine | (labs.date.astype(str) < "2017")]}
    BY_AGE.replace(origin=BY_AGE.origin.replace(data_end="2017-12")).save(tmp_path / "never.nephrisk")
    (folder := tmp_path / "records").mkdir()
    ran = cli("monitor", written(stopped, folder), "--model", tmp_path / "never.nephrisk", "--out", tmp_path / "out")
    assert ran.code == 3, ran.err
    found = pd.read_csv(tmp_path / "out/checks.csv")
    assert ",".join(found.columns).startswith("outcome,period,group,observed,expected,oe_ratio,lower,upper,result")
    assert found.query("group == 'all'").period.tolist() == ["2018", "2019", "all"]
    page = first_page((tmp_path / "out/report.html").read_text(encoding="utf-8"))
    assert "2018-12-01 to 2019-11-30" in page
    for words in ("no longer holds", "death from any cause is too low overall", "recalibrate --since 2018-12-01"):
        assert words in page
        assert words in ran.out
    assert "missing: the share went from" in page


@pytest.mark.slow
@pytest.mark.parametrize(("fall", "last"), [("2019-08-01", "2019-07-31"), ("2018-10-01", "2019-11-30")])
def test_a_short_fall_in_deaths_is_a_late_feed_and_a_long_one_is_real(records, tmp_path, fall, last):
    """Three hundred more deaths a month, of people with no tests, fall to a tenth."""
    days = pd.date_range("2008", "2019-12-15").repeat(10)
    days = days[(days < fall) | (np.arange(len(days)) % 10 == 0)]
    others = (
        records["persons"].iloc[[0] * len(days)].assign(person_id=10**6 + np.arange(len(days)), death_date=days.date)
    )
    persons = pd.concat([records["persons"], others.assign(end_date=None)]).astype(records["persons"].dtypes)
    at_entry = BY_AGE.replace(population=BY_AGE.population.replace(study="prognosis"))
    result = nephrisk.monitor(written(records | {"persons": persons}, tmp_path), at_entry, since="2018-01-01")
    assert str(result.span.last) == last
    assert "the deaths stop being complete" in result.cautions[0]


@pytest.mark.slow
def test_a_kfre_by_clinic_without_a_registry(records, tmp_path):
    persons, coded = records["persons"], records["procedures"]
    new = persons.person_id[persons.death_date.isna() & ~persons.person_id.isin(coded.person_id)].iloc[0]
    session = coded[-1:].assign(
        person_id=new, date=coded.date[coded.date.astype(str) < "2019-12"].max(), code="90935", system="cpt"
    )
    tables = records | {"procedures": pd.concat([coded, session])}
    folder = written({name: each for name, each in tables.items() if name != "kidney_replacement"}, tmp_path)
    result = nephrisk.monitor(folder, "kfre-uk", since="2016-01-01", by="clinic")
    assert result.span.last == date(2019, 7, 31)
    assert "without a registry" in result.cautions[0]
    assert "clinic: East" in set(result.recent.group)
    table = (
        nephrisk.cohort(folder, study="dynamic")
        .table.dropna(subset="acr_mg_g")
        .query("status == 1 and time_years <= 1")
    )
    days = pd.to_datetime(table.landmark_date) + pd.to_timedelta((table.time_years * 365.25).round(), "D")
    overall = result.checks.query("group == 'all'").set_index("period").observed
    assert overall["2017"] == (days.dt.year == 2017).sum() > 0
    assert overall["all"] == overall.drop("all").sum()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({}, {"as_of": "2021-01-01"}, "say nothing of 2021-01-01"),
        ({}, {"since": "2019-12-01"}, "no complete month to monitor"),
        ({"labs": lambda t: t[t.date.astype(str) < "2019-06"]}, {}, "lab feed seems to have stopped"),
        ({"persons": lambda t: t.assign(death_date="")}, {}, "no deaths"),
        ({"diagnoses": lambda t: t[:0]}, {"model": "kfre6-original"}, "needs diabetes and hypertension"),
    ],
)
def test_records_that_cannot_serve_are_refused(records, tmp_path, change, options, message):
    folder = written({name: change.get(name, lambda t: t)(each) for name, each in records.items()}, tmp_path)
    with pytest.raises(InputError, match=message):
        nephrisk.monitor(folder, **{"model": "kfre-uk", "since": "2018-01-01"} | options)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("kfre-uk", "such as --since"),
        (TRUE, "needs x, which nephrisk can't work out from records"),
        (
            BY_AGE.replace(parts=(BY_AGE.parts[0].replace(outcomes=("gout",)),), outcomes={"gout": Outcome()}),
            "gout, but",
        ),
    ],
)
def test_a_model_that_cannot_be_monitored_is_refused_before_any_reading(model, message):
    with pytest.raises(InputError, match=message):
        nephrisk.monitor("no such folder", model)


@pytest.mark.parametrize(("option", "message"), [({"egfr": 2021}, "Leave out --egfr"), ({"max_gap": 9}, "--max-gap")])
def test_an_option_that_would_be_ignored_is_refused(option, message):
    with pytest.raises(InputError, match=message):
        nephrisk.monitor("no such folder", "kfre-uk", since="2018-01-01", **option)
