import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest

from nephrisk.disclosure import (
    COUNT,
    HIDDEN,
    PLAIN,
    ROC,
    UNPUBLISHED,
    ByRow,
    Decimals,
    Derived,
    Digits,
    Disclosure,
    PValue,
    Rate,
    Share,
)
from nephrisk.errors import InputError
from nephrisk.stats.scoring.roc import roc_curve

RISKS = {"people": COUNT, "events": COUNT, **Share("events", "people").interval("observed")}


def risks(*counts):
    rows = [(n, k, k / n, *binomtest(k, n).proportion_ci(), "") for k, n in counts]
    return pd.DataFrame(rows, columns=["people", "events", "observed", "lower", "upper", "note"])


@pytest.mark.parametrize(
    ("min_count", "expected"),
    [
        (5, [0, None, None, 5, 5, 10, 10, 15]),
        (7, [0, None, None, None, 10, 10, 10, 15]),
        (10, [0, None, None, None, None, None, 10, 15]),
        (1, [0, 5, 5, 5, 5, 10, 10, 15]),
        (0, [0, 5, 5, 5, 5, 10, 10, 15]),
    ],
)
def test_counts_are_hidden_or_rounded(min_count, expected):
    counts = [0, 1, 4, 5, 7, 8, 12, 13]
    assert [Disclosure(min_count).count(each) for each in counts] == expected
    assert [Disclosure(min_count, exact=True).count(each) for each in counts] == counts


def test_counts_in_sentences():
    assert [Disclosure().text(each) for each in (0, 3, 1234)] == ["0", "fewer than 5", "about 1,235"]
    assert Disclosure(exact=True).text(1234) == "1,234"
    assert Disclosure(10, exact=True).for_model.text(9) == "fewer than 10"


@pytest.mark.parametrize("min_count", [-1, 2.5, "five"])
def test_a_bad_min_count_is_refused(min_count):
    with pytest.raises(InputError, match="--min-count"):
        Disclosure(min_count)


@pytest.mark.parametrize("exact", [False, True])
@pytest.mark.parametrize("column", [[1, 2], [0.5, np.nan], ["hidden", 7], pd.array([1, None], dtype="Int64")])
def test_numbers_of_no_declared_kind_are_never_published(exact, column):
    with pytest.raises(TypeError, match="these columns hold: secret"):
        Disclosure(exact=exact).table(pd.DataFrame({"name": ["a", "b"], "chosen": True, "secret": column}), {})


def test_counts_that_round_alike_give_the_same_risk_and_limits():
    published = Disclosure().table(risks(*((k, n) for k in range(8, 13) for n in range(38, 43))), RISKS)
    (row,) = published.drop_duplicates().to_dict("records")
    lower, upper = binomtest(10, 40).proportion_ci()
    assert row == dict(people=40, events=10, observed=0.25, lower=round(lower, 3), upper=round(upper, 3), note="")  # noqa: C408


def test_a_risk_is_hidden_where_its_count_or_the_rest_is_small():
    published = Disclosure().table(risks((3, 41), (38, 41), (0, 41), (41, 41)), RISKS)
    assert published.note.tolist() == [HIDDEN, HIDDEN, "", ""]
    assert published.events.tolist() == [pd.NA, 40, 0, 40]
    assert published.loc[:1, ["observed", "lower", "upper"]].isna().all(axis=None)
    assert published.observed[2:].tolist() == [0, 1]
    assert published.upper[2] == pytest.approx(1 - 0.025 ** (1 / 40), abs=5e-5)


def test_a_low_min_count_never_makes_a_risk_several_times_too_high():
    assert Disclosure(1).table(risks((1, 100), (3, 100)), RISKS).observed.fillna(-1).tolist() == [-1, 0.05]


def test_a_weighted_risk_keeps_its_weight():
    # 12 of 100 have odds of 3/22, and 10 of 100 of 1/9. The risk's odds of 1/4 fall in proportion, to 11/54.
    exact = pd.DataFrame({"people": [100], "events": 12, "observed": 0.2, "expected": 0.1, "ratio": 2.0})
    kinds = RISKS | {"expected": PLAIN, "ratio": Share("events", "people", over="expected")}
    published = Disclosure().table(exact, kinds)
    assert (published.observed[0], published.ratio[0]) == (round(11 / 65, 3), round(110 / 65, 2))


def test_the_other_kinds():
    exact = pd.DataFrame(
        {
            "events": [12, 3, None],
            "rate": 6.0,
            "doubled": 12.0,
            "ratio": 1.2345,
            "p": 0.0501,
            "metric": ["auc", "ratio", "auc"],
            "estimate": 0.87654,
        }
    )
    kinds = {
        "events": UNPUBLISHED,
        "rate": Rate("events"),
        "doubled": Derived(lambda published: 2 * published["rate"]),
        "ratio": Digits(2, "events"),
        "p": PValue("events"),
        "estimate": ByRow("metric", {"auc": Decimals(3), "ratio": Digits(1)}),
    }
    published = Disclosure().table(exact, kinds)
    assert published.iloc[0].tolist() == [5, 10, 1.2, 0.06, "auc", 0.877]
    assert published.iloc[1:, :4].isna().all(axis=None)
    assert published.estimate[1] == 0.9
    pd.testing.assert_frame_equal(Disclosure(exact=True).table(exact, kinds), exact.drop(columns="events"))
    with pytest.raises(TypeError, match="whose metric is brier"):
        Disclosure().table(exact.assign(metric="brier"), kinds)


def test_roc_points_move_five_people_at_a_time():
    rng = np.random.default_rng(0)
    outcome = np.arange(200) < 50
    points = pd.DataFrame(roc_curve(outcome, rng.normal(outcome)).points(60))
    published = Disclosure().table(points, ROC).dropna()
    assert 20 < len(published) <= 60
    assert published.iloc[[0, -1]].to_numpy().tolist() == [[0, 1], [1, 0]]
    assert set(published.sensitivity) <= {each / 10 for each in range(11)}
    np.testing.assert_allclose(published.specificity * 30, np.rint(published.specificity * 30), atol=0.02)
