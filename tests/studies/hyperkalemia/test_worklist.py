"""The care manager's list, in mid-year, on members worked by hand."""

from datetime import date
from math import exp

import pandas as pd
import pytest
from claims import Member, build, dx, egfr, fill, plain, potassium, procedure, visits
from reading import text

import nephrisk
from nephrisk import InputError
from nephrisk.disclosure import DEFAULT_RULE, Disclosure
from nephrisk.model import Contributor, Input, Limit, Model, Origin, Outcome, Part, Population, Ranking
from nephrisk.stats.forms import LinearForm
from nephrisk.stats.terms import Sum
from nephrisk.studies.hyperkalemia.cohort.page import flow_text
from nephrisk.studies.hyperkalemia.model import FLAGS
from nephrisk.studies.hyperkalemia.predictors import PART_YEAR, POTASSIUM, PREDICTORS, PRIOR

WEIGHTS = {"mra": 2, "calcineurin_inhibitor": 3, "heart_failure": 1, "age": 0.01}
MODEL = Model(
    name="by hand",
    population=Population(
        description="Members.", limits=[Limit(input="part_year", ranges=[(0, 1)])], study="hyperkalemia"
    ),
    inputs=map(
        Input.of, (PRIOR, PART_YEAR, POTASSIUM, *(each.variable for each in PREDICTORS if each.name in WEIGHTS))
    ),
    terms=[Sum(name="x", of=tuple(WEIGHTS), weights=tuple(WEIGHTS.values()), constant=-0.68)],
    horizons=(1,),
    parts=[Part(outcomes=["hyperkalemia"], form=LinearForm(score="x", link="logit", intercepts=[-4]))],
    outcomes={"hyperkalemia": Outcome()},
    flags=FLAGS,
    ranking=Ranking(term="x", cuts=[1.5] * 9, contributors=[Contributor(input="mra", term="mra", average=0)]),
    origin=Origin(study="hyperkalemia"),
)
NORMAL = potassium("2019-05-01", 4.2)
# In the order that they must have on 30 June 2019. Each was 68 a year before.
LISTED = {
    "z 7.2 three days ago": (
        "dangerous_potassium",
        Member(potassium("2019-06-27", 4.5) + potassium("2019-06-27", 7.2)),
    ),
    "new, with 6.0": ("dangerous_potassium", Member(potassium("2019-05-31", 6.0), spans=[("2019-05-01", None)])),
    "6.4 too long ago": ("recheck_potassium", Member(potassium("2019-05-30", 6.4))),
    "5.5": ("recheck_potassium", Member(potassium("08-01", 5.5))),
    "73%": ("high_risk", Member(fill("2019-06-01", "Aldactone 25 mg", 25) + fill("12-01", "Prograf 1 mg"))),
    "had it": ("high_risk", Member(potassium("12-01", 6.8) + potassium("2019-01-05", 5.3) + NORMAL)),
    "12%": ("high_risk", Member(fill("07-01", "spironolactone", 25) + NORMAL)),
    "part of the year, on a drug": (
        "risk_unknown",
        Member(fill("2019-06-01", "Entresto", 103), spans=[("07-02", None)]),
    ),
    "a part of the year": ("risk_unknown", Member(NORMAL, spans=[("2019-01-01", None)])),
    "untested": (
        "test_due",
        Member(fill("12-01", "Hyzaar", 50) + fill("2019-03-01", "Hyzaar", 100)),
    ),
    "heart failure": ("none", Member(dx("07-01", "I50.9") + potassium("2019-04-01", 6.2) + NORMAL)),
    "all before, or after": (
        "none",
        Member(
            dx("06-30", "I50.9") + potassium("06-30", 7) + potassium("2019-07-01", 7) + egfr("2019-02-01", 41),
            died="2019-07-01",
        ),
    ),
}
NOT_LISTED = {
    "died in spring": Member(potassium("2019-03-01", 7), died="2019-03-02"),
    "died that day": Member(died="2019-06-30"),
    "left the day before": Member(spans=[("2017-01-01", "2019-06-29")]),
    "joins the day after": Member(spans=[("2019-07-01", None)]),
    "on dialysis": Member(procedure("2019-02-01", "90935")),
}
CKD = dx("2019-02-01", "N18.9") + procedure("2019-02-01", "99213") + visits("outpatient", "2019-02-01")
MEMBERS = {name: member for name, (_, member) in LISTED.items()} | NOT_LISTED
RECORDS = plain({name: Member(**vars(each) | {"records": each.records + CKD}) for name, each in MEMBERS.items()})


@pytest.fixture(scope="module")
def place(duck):
    return duck.load(RECORDS)


@pytest.fixture(scope="module")
def listing(place):
    return nephrisk.worklist(**place, model=MODEL, as_of="2019-06-30")


def test_current_members_are_ranked_by_urgency(listing):
    table = listing.table
    assert list(zip(table.id, table.action, strict=True)) == [(name, action) for name, (action, _) in LISTED.items()]
    assert table["rank"].tolist() == list(range(1, len(LISTED) + 1))
    assert listing.flow.set_index("step").excluded["Not alive and enrolled on 2019-06-30"] == 4


def test_risks_are_from_the_twelve_months_before_with_brands_known(listing):
    risks = listing.table.set_index("id").hyperkalemia_1y
    expected = {"73%": 1, "12%": -2, "heart failure": -3, "all before, or after": -4}
    assert risks[list(expected)].tolist() == pytest.approx([1 / (1 + exp(-each)) for each in expected.values()])
    assert set(risks.index[risks.isna()]) == {"new, with 6.0", "had it", *(name for name in LISTED if "part" in name)}


def test_each_row_has_the_last_potassium_the_drug_and_earlier_hyperkalemia(listing):
    t = listing.table.set_index("id")
    assert t.loc["z 7.2 three days ago", ["potassium", "potassium_date"]].tolist() == [7.2, date(2019, 6, 27)]
    assert t.loc["had it", ["potassium", "prior_hyperkalemia_date"]].tolist() == [4.2, date(2019, 1, 5)]
    assert t.loc["all before, or after", ["age", "egfr", "egfr_date"]].tolist() == [69, 41, date(2019, 2, 1)]
    assert pd.isna(t.potassium["all before, or after"])
    assert t.raas_inhibitor.dropna().to_dict() == {
        "73%": "spironolactone 25 mg a day",
        "part of the year, on a drug": "valsartan with sacubitril 103 mg a day",
        "untested": "losartan 100 mg a day (not refilled)",
    }
    assert t.raas_fill_date["untested"] == date(2019, 3, 1)
    assert "after 2019-06-30 are not allowed for" in listing.members.cautions[0]


@pytest.mark.slow
def test_a_gap_scores_more_members_but_lists_none_who_left(place):
    table = nephrisk.worklist(**place, model=MODEL, as_of="2019-06-30", max_gap=30).table.set_index("id")
    assert set(table.index) == set(LISTED)
    assert table.hyperkalemia_1y["part of the year, on a drug"] == pytest.approx(1 / (1 + exp(4)))


@pytest.mark.slow
def test_the_files_of_the_last_day_for_raas_users_mark_who_is_new(place, tmp_path):
    nephrisk.worklist(**place, model=MODEL, out=tmp_path / "may", as_of="2019-05-31", raas_only=True)
    built = nephrisk.worklist(**place, model=MODEL, out=tmp_path / "now", raas_only=True, previous=tmp_path / "may")
    table = pd.read_csv(tmp_path / "now" / "worklist.csv")
    assert built.as_of == date(2019, 7, 1)
    assert table[["id", "new"]].to_numpy().tolist() == [["73%", 1], ["part of the year, on a drug", 1], ["untested", 0]]
    assert built.flow.remaining.iloc[-1] == 3
    assert "untested" not in text((tmp_path / "now" / "summary.html").read_text(encoding="utf-8"))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("without", "options", "words"),
    [
        ("", {"as_of": "2019-09-01"}, "to 2019-07-01, and say nothing of 2019-09-01"),
        ("", {"as_of": "2017-12-01"}, "say nothing of 2017-12-01.*--as-of"),
        ("dispensings", {}, "needs mra and calcineurin_inhibitor"),
        ("labs", {}, "needs the tables enrollment and labs"),
        ("", {"model": "kfre-uk", "raas_only": True}, "is for a model from `nephrisk hyperkalemia`"),
    ],
)
def test_a_list_that_would_mislead_is_refused(duck, without, options, words):
    with pytest.raises(InputError, match=words):
        nephrisk.worklist(
            **duck.load({name: t for name, t in RECORDS.items() if name != without}), **{"model": MODEL} | options
        )


@pytest.mark.slow
def test_common_names_that_were_not_recognized_are_shown(duck):
    known, rare = fill("01-01", "Lasix 40 mg"), [row for day in range(1, 9) for row in fill(f"01-0{day}", "Rarezol")]
    members = {str(at): Member(known + fill("01-01", "Newpril 5 mg") + rare * (at == 0)) for at in range(5)}
    built = build(duck.load(plain(members)), features_only=True)
    assert "count as not moving potassium: newpril. " in flow_text(built, DEFAULT_RULE)
    assert "newpril" not in flow_text(built, Disclosure(6))


@pytest.mark.slow
def test_a_day_with_nobody_to_list_says_why(duck):
    records = plain({"no CKD": Member(dx("09-01", "I10") + NORMAL + fill("09-01", "aspirin"), ckd=False)})
    with pytest.raises(InputError, match=r"nobody to list on 2019-05-01.*No claim for CKD"):
        nephrisk.worklist(**duck.load(records), model=MODEL)


@pytest.mark.slow
def test_an_older_egfr_does_not_stand_in_for_a_later_limit(duck):
    member = Member(CKD + NORMAL + egfr("2019-01-01", 42) + egfr("2019-05-01", ">60"))
    table = nephrisk.worklist(**duck.load(plain(MEMBERS | {"better": member})), model=MODEL, as_of="2019-06-30").table
    assert table.set_index("id").loc["better", ["egfr", "egfr_date"]].tolist() == [60, date(2019, 5, 1)]
