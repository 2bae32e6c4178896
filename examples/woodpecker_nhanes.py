"""Reproduce the Woodpecker paper on NHANES 1999-2004, and then test its score on 2005-2016, which it never saw.

python examples/woodpecker_nhanes.py FOLDER [--out DIR]

FOLDER holds nhanes_1999_2004_adults.csv and nhanes_2005_2016_adults.csv, with a row for each examined adult.
The data are from the US National Center for Health Statistics: NHANES, with its public linked mortality files.
They are public, so this prints exact figures, where nephrisk's reports would round them. All figures are unweighted.

    age, age_exam_months, sex                 RIDAGEYR, RIDAGEEX, RIAGENDR as male or female
    race, race_reth2                          RIDRETH1, RIDRETH2; only "black" matters
    creatinine_mg_dl, creatinine_std_mg_dl    LBXSCR as released, and with the codebooks' corrections
    acr_mg_g                                  100 x URXUMA / URXUCR
    smoking_paper                             1 if SMQ040 is every day, or BPQ043A is yes
    the 13 CONDITIONS                         the paper's Table 1, with hemoglobin under 13 g/dL (12 in women) and
                                              phosphorus over 4.5 mg/dL
    followup_months, death                    PERMTH_EXM, MORTSTAT
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

import nephrisk
from nephrisk.clinical.egfr import ckd_epi

CONDITIONS = [
    *("diabetes", "hypertension", "coronary_disease", "stroke", "heart_failure", "copd_asthma", "anaemia", "cancer"),
    *("liver_disease", "osteoporosis", "arthritis", "thyroid_disease", "hyperphosphataemia"),
]
PAPER_RATE = 0.0318
# The paper's Table 3, whole cohort: people, and then the observed, logistic, linear and combined percentages.
TABLE_3 = pd.DataFrame(
    {
        "0-2": (343, 0, 0.42, 1.22, 0.82),
        ">2-3": (869, 0.12, 0.88, 1.93, 1.40),
        ">3-4": (1060, 0.57, 1.93, 2.68, 2.31),
        ">4-5": (1276, 2.66, 4.20, 3.43, 3.81),
        ">5-6": (928, 4.53, 8.64, 4.14, 6.39),
        ">6": (585, 13.33, 20.91, 5.08, 12.99),
    },
    index=["people", "observed", "logistic", "linear", "combined"],
).T


def patients(survey, age):
    """The survey in nephrisk's columns, without kidney function."""
    return pd.DataFrame(
        {
            "age": age,
            "sex": survey["sex"],
            # The paper's figures come out only if a blank counts as "no". nephrisk never assumes so: we do it here.
            "acr_mg_g": survey["acr_mg_g"].fillna(1),  # a normal result, since 0 counts as missing
            "smoking": survey["smoking_paper"].fillna(0),
            **survey[CONDITIONS].fillna(0),
            "death_time_months": survey["followup_months"],
            "death": survey["death"],
        }
    )


def paper_cohort(survey, age, race):
    """Everyone with an MDRD eGFR under 91."""
    egfr = 186 * survey["creatinine_mg_dl"] ** -1.154 * age**-0.203
    egfr *= np.where(survey["sex"] == "female", 0.742, 1) * np.where(race == "black", 1.212, 1)
    # The paper's stages start below 91, 61, 31 and 16. Taking 1 off moves them to nephrisk's 90, 60, 30 and 15.
    return patients(survey, age).assign(egfr=egfr - 1)[egfr < 91]


def modern_cohort(survey, below=90):
    """Everyone with a CKD-EPI 2021 eGFR under 90, from standardized creatinine, with the usual stages."""
    creatinine, age = survey["creatinine_std_mg_dl"].to_numpy(), survey["age"].to_numpy(float)
    egfr = ckd_epi(creatinine, age, (survey["sex"] == "male").to_numpy(float), "2021")
    return patients(survey, age).assign(egfr=egfr)[egfr < below]


def with_ckd(cohort):
    return cohort[(cohort["egfr"] < 60) | (cohort["acr_mg_g"] >= 30)]


def died(cohort):
    """Everyone's outcome at two years is known."""
    return (cohort["death"] == 1) & (cohort["death_time_months"] <= 24)


def table_3(cohort):
    published = nephrisk.predict(cohort, "woodpecker")
    people = pd.DataFrame({"observed": died(cohort)})
    for expression in ("logistic", "linear"):
        # The paper's mean score, 3.402, is a log ratio. In points it is 3.402 × 1.229.
        result = nephrisk.woodpecker(rate=PAPER_RATE, horizon=2, mean_score=3.402 * 1.229, expression=expression)
        people[expression] = result.model.predict(cohort)["death_2y"]
    people["combined"] = published["death_2y"]
    bands = people.groupby(
        pd.cut(published["score"].round(9), [0, 2, 3, 4, 5, 6, np.inf], labels=TABLE_3.index), observed=False
    )
    return pd.concat([bands.size().rename("people"), 100 * bands.mean()], axis=1).set_axis(TABLE_3.index)


def by_stage(bands):
    percentages = 100 * bands.filter(regex="^(observed|logistic|linear|combined|published)")
    return bands[["group", "score", "people"]].join(percentages.round(2))


def later_test(earlier, later):
    """The score is adapted to the earlier years' patients and death rate, and learns nothing from the later years."""
    without_outcomes = earlier.drop(columns=["death", "death_time_months"])
    adapted = nephrisk.woodpecker(population=without_outcomes, rate=died(earlier).mean(), horizon=2).model
    evaluation = nephrisk.evaluate(later, ["woodpecker", adapted])
    return pd.DataFrame([summary(evaluation, "woodpecker"), summary(evaluation, adapted.name)])


def summary(evaluation, model):
    metrics = evaluation.metrics[evaluation.metrics["model"] == model].set_index(["group", "metric"]).sort_index()
    auc, ratio, ipa = (metrics.loc["all", metric] for metric in ("auc", "oe_ratio", "ipa"))
    checks = evaluation.checks[evaluation.checks["model"] == model].set_index("group")
    everyone, results = checks.loc["all"], checks["result"]
    return {
        "model": model,
        "people": everyone.people,
        "deaths": everyone.events,
        "AUC": f"{auc.estimate:.3f} ({auc.lower:.3f} to {auc.upper:.3f})",
        "observed": f"{everyone.observed:.2%}",
        "predicted": f"{everyone.expected:.2%}",
        "observed/predicted": f"{ratio.estimate:.2f} ({ratio.lower:.2f} to {ratio.upper:.2f})",
        "IPA": f"{ipa.estimate:.1%}",
        "failed checks": f"{results.isin(['too high', 'too low']).sum()} of {(results != 'not judged').sum()}",
    }


def without_patients(cohorts):
    """Each cohort's mean risk over its death rate, from a score that is given only that rate and the mean score."""
    rows = {}
    for name, cohort in cohorts.items():
        scores = nephrisk.predict(cohort, "woodpecker")["score"].dropna()
        rate, given = died(cohort)[scores.index].mean(), {"mean_score": scores.mean(), "horizon": 2}
        rows[name] = {"rate": rate, "mean score": scores.mean(), "SD": scores.std()}
        ways = {"typical SD": {}, "own SD": {"score_sd": scores.std()}, "combined": {"expression": "combined"}}
        for way, options in ways.items():
            model = nephrisk.woodpecker(rate=rate, **given, **options).model
            rows[name][way] = model.predict(cohort)["death_2y"].mean() / rate
    return pd.DataFrame(rows).T.round(3).reset_index(names="cohort")


def kinds_of_cohort(survey, years):
    everyone = modern_cohort(survey, below=np.inf)
    return {
        f"{years}, the paper's rule": paper_cohort(survey, survey["age"], survey["race"]),
        f"{years}, eGFR < 60 or ACR >= 30": with_ckd(everyone),
        f"{years}, eGFR < 60": everyone[everyone["egfr"] < 60],
        f"{years}, aged 65 or over": everyone[everyone["age"] >= 65],
    }


def run(folder, out=None):
    """Every table, by its title."""
    early, late = (pd.read_csv(folder / f"nhanes_{years}_adults.csv") for years in ("1999_2004", "2005_2016"))
    # Age in months is blank from 85 up, so those people drop out, as they do in the paper.
    cohort = paper_cohort(early, early["age_exam_months"] / 12, early["race_reth2"])
    result = nephrisk.woodpecker(population=cohort, rate=PAPER_RATE, horizon=2, out=out)
    # Later surveys give age in whole years only, so both periods are compared on that.
    by_mdrd = [paper_cohort(survey, survey["age"], survey["race"]) for survey in (early, late)]
    by_ckd_epi = [with_ckd(modern_cohort(survey)) for survey in (early, late)]
    return {
        "1999-2004": pd.DataFrame({"people": [len(cohort)], "deaths": [died(cohort).sum()]}),
        "AUC": result.assessment.auc[["ranking", "auc", "lower", "upper"]].round(3),
        "Table 3, the paper's": TABLE_3.astype({"people": int}).reset_index(names="score"),
        "Table 3, reproduced": table_3(cohort).round(2).reset_index(names="score"),
        "2005-2016, the paper's cohort rule": later_test(*by_mdrd),
        "2005-2016, eGFR < 60 or ACR >= 30": later_test(*by_ckd_epi),
        "Table 3 by stage, adapted to these patients": by_stage(result.assessment.bands),
        "Mean risk / rate, without patients": without_patients(
            kinds_of_cohort(early, "1999-2004") | kinds_of_cohort(late, "2005-2016")
        ),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--out", type=Path, help="also write the 1999-2004 report and model here")
    options = parser.parse_args()
    for title, table in run(options.folder, options.out).items():
        print(f"{title}\n{table.to_string(index=False)}\n")
