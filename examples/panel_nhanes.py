"""Derive a panel for death within 5 years on NHANES 1999-2002, and test it on 2003-2004.

python examples/panel_nhanes.py nhanes_1999_2004_adults.csv [--out DIR]

The people are adults with diabetes, an eGFR (CKD-EPI 2021) under 60, or an ACR of 30 mg/g or more.
The data are from the US National Center for Health Statistics: NHANES, its stored-serum biomarkers, and its public
linked mortality files. All figures are unweighted. The file is not shipped. It joins these on `seqn`:

    cycle                        the survey's years
    age, sex, bmi                RIDAGEYR, RIAGENDR, BMXBMI
    systolic_bp, hba1c_pct       the mean of BPXSY1-4, LBXGH
    diabetes                     DIQ010 or DIQ050
    creatinine_std_mg_dl         LBXSCR, with the codebooks' corrections
    acr_mg_g                     100 x URXUMA / URXUCR
    nt_probnp_pg_ml              SSBNP, from stored serum, as are the next three
    hs_troponin_t_ng_l           SSTNT
    cystatin_c_mg_l              SSCYST
    beta2_microglobulin_mg_l     SSB2M
    followup_months, death       PERMTH_EXM and MORTSTAT of the linked mortality files
"""

import argparse

import pandas as pd

import nephrisk
from nephrisk.clinical.egfr import ckd_epi

CLINICAL = ["age", "sex", "bmi", "systolic_bp", "hba1c_pct"]
BIOMARKERS = ["nt_probnp_pg_ml", "hs_troponin_t_ng_l", "cystatin_c_mg_l", "beta2_microglobulin_mg_l", "acr_mg_g"]
SHOWN = {
    "bmi": ("BMI", "kg/m²"),
    "systolic_bp": ("Systolic pressure", "mmHg"),
    "hba1c_pct": ("HbA1c", "%"),
    "nt_probnp_pg_ml": ("NT-proBNP", "pg/mL"),
    "hs_troponin_t_ng_l": ("Troponin T", "ng/L"),
    "cystatin_c_mg_l": ("Cystatin C", "mg/L"),
    "beta2_microglobulin_mg_l": ("Beta-2 microglobulin", "mg/L"),
}
SEEDS = range(20)


def cohorts(path):
    people = pd.read_csv(path).rename(columns={"seqn": "id", "followup_months": "death_time_months"})
    people["egfr"] = ckd_epi(people.creatinine_std_mg_dl, people.age, people.sex == "male", "2021")
    people = people.query("diabetes == 1 or egfr < 60 or acr_mg_g >= 30")
    people = people[["id", "cycle", "egfr", *CLINICAL, *BIOMARKERS, "death_time_months", "death"]]
    return people.query("cycle != '2003-2004'"), people.query("cycle == '2003-2004'")


def complete(*cohorts):
    return [each.dropna(subset=CLINICAL + BIOMARKERS) for each in cohorts]


def study(earlier, later, **options):
    options["labels"] = {name: label for name, (label, _) in SHOWN.items()}
    options["units"] = {name: unit for name, (_, unit) in SHOWN.items()}
    return nephrisk.panel(
        earlier, outcome="death", horizon=5, clinical=CLINICAL, biomarkers=BIOMARKERS, external=later, **options
    )


def over_seeds(earlier, later):
    """Each seed's C-statistics on the later people, and the variables that it chose."""
    panels = [study(earlier, later, seed=seed, bootstraps=0) for seed in SEEDS]
    tests = [each.frames["c_statistics"].query("sample == 'external'") for each in panels]
    chosen = pd.Series([name for each in panels for name in each.variables]).value_counts()
    return pd.concat(tests).groupby("model", sort=False).estimate.agg(["median", "min", "max"]), chosen


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("file")
    parser.add_argument("--out", help="write the first seed's model and report here")
    arguments = parser.parse_args()
    earlier, later = cohorts(arguments.file)
    for name, people in (("1999-2002", earlier), ("2003-2004", later)):
        print(f"{name}: {len(people):,} people, {len(people.query('death == 1 and death_time_months <= 60'))} deaths")
    c_statistics, chosen = over_seeds(earlier, later)
    print(f"\nC-statistic on 2003-2004, over {len(SEEDS)} seeds:\n{c_statistics.round(3).to_string()}")
    without_blanks = complete(earlier, later)
    print(f"\nAmong the {' and '.join(f'{len(each):,}' for each in without_blanks)} who have every candidate:")
    print(over_seeds(*without_blanks)[0].round(3).to_string())
    print(f"\nSeeds that chose each variable:\n{chosen.to_string()}")
    if arguments.out:
        study(earlier, later, out=arguments.out)


if __name__ == "__main__":
    main()
