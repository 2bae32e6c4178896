"""The candidate predictors, in the paper's five groups. Each is a column of the cohort table."""

from dataclasses import dataclass

from nephrisk.clinical.stages import ALBUMINURIA_CATEGORIES
from nephrisk.clinical.variables import CONCEPTS, Variable

OUTCOME = "hyperkalemia"
GROUPS = DEMOGRAPHICS, DISEASES, DRUGS, USE, LABS = (
    "Demographics",
    "CKD stage and comorbidities",
    "Drugs",
    "Use of care",
    "Laboratory values",
)
NOT_TESTED, NOT_GIVEN = "not tested", "not given"


@dataclass(frozen=True)
class ClaimsPredictor:
    """A number counts up to `cap`, with an odds ratio `per` so many. The first `graded` levels are in order."""

    variable: Variable
    group: str
    per: float = 1
    cap: float | None = None
    graded: int = 0

    @property
    def name(self) -> str:
        return self.variable.name


def category(name: str, label: str, *levels: str) -> Variable:
    return Variable(name, label, "category", levels=levels)


def _yes_no(group: str, **labels: str) -> list[ClaimsPredictor]:
    return [ClaimsPredictor(Variable(name, label, "yes_no"), group) for name, label in labels.items()]


def _count(name: str, label: str, group: str, cap: float, per: float = 1) -> ClaimsPredictor:
    return ClaimsPredictor(Variable(name, label, possible=(0, 366)), group, per, cap)


PRIOR = Variable("prior_hyperkalemia", "Hyperkalemia in the past year", "yes_no")
PART_YEAR = Variable("part_year", "Enrolled for only part of the past year", "yes_no")
TESTED = category("potassium_tested", "Potassium tested", "no", "yes")
STAGE = category("ckd_stage", "CKD stage", "G1-G2", "G3", "G4", "G5", "not stated")
DOSE = category("raas_dose", "RAAS inhibitor dose", "no RAAS inhibitor", "below maximum", "maximum", "dose not known")
ADHERENCE = category("raas_adherence", "Days covered by RAS antagonists", "under 80%", "at least 80%", "not measured")
POTASSIUM = category(
    "potassium_band", "Highest potassium", "up to 4.0", "4.1 to 4.5", "4.6 to 5.0", "over 5.0", NOT_TESTED
)
EGFR = category("egfr_band", "Last eGFR", "under 30", "30 to 44", "45 to 59", "at least 60", NOT_TESTED)
ALBUMINURIA = category("albuminuria", "Albuminuria", *ALBUMINURIA_CATEGORIES, NOT_TESTED)

PREDICTORS = (
    ClaimsPredictor(CONCEPTS["age"], DEMOGRAPHICS, per=10),
    ClaimsPredictor(CONCEPTS["sex"], DEMOGRAPHICS),
    ClaimsPredictor(STAGE, DISEASES, graded=4),
    ClaimsPredictor(Variable("charlson", "Charlson-Deyo index", possible=(0, 29)), DISEASES, cap=15),
    *_yes_no(
        DISEASES,
        hypertension="Hypertension",
        hyperlipidemia="Hyperlipidemia",
        diabetes="Diabetes",
        complicated_diabetes="Diabetes with complications",
        heart_failure="Heart failure",
        myocardial_infarction="Myocardial infarction",
        stroke_or_tia="Stroke or TIA",
        peripheral_vascular_disease="Peripheral vascular disease",
        atrial_fibrillation="Atrial fibrillation",
        acute_kidney_injury="Acute kidney injury",
        adrenal_insufficiency="Adrenal insufficiency",
        kidney_transplant="Kidney transplant",
        lung_disease="Chronic lung disease",
        cancer="Cancer",
        liver_disease="Liver disease",
        dementia="Dementia",
        rheumatic_disease="Rheumatic disease",
        peptic_ulcer="Peptic ulcer",
        paralysis="Hemiplegia or paraplegia",
        hiv="HIV",
        hyperkalemia_claim="A claim for hyperkalemia",
    ),
    *_yes_no(
        DRUGS,
        ace_inhibitor="ACE inhibitor",
        arb="Angiotensin receptor blocker",
        arni="Sacubitril with valsartan",
        mra="Mineralocorticoid receptor antagonist",
        renin_inhibitor="Renin inhibitor",
    ),
    ClaimsPredictor(DOSE, DRUGS, graded=3),
    ClaimsPredictor(ADHERENCE, DRUGS, graded=2),
    *_yes_no(
        DRUGS,
        potassium_sparing_diuretic="Other potassium-sparing diuretic",
        loop_diuretic="Loop diuretic",
        thiazide="Thiazide",
        nsaid="NSAID",
        beta_blocker="Beta blocker",
        calcineurin_inhibitor="Calcineurin inhibitor",
        trimethoprim="Trimethoprim",
        potassium_supplement="Potassium supplement",
    ),
    _count("outpatient_visits", "Outpatient visits", USE, cap=50, per=5),
    _count("emergency_visits", "Emergency visits", USE, cap=10),
    _count("hospital_stays", "Hospital stays", USE, cap=5),
    _count("pharmacy_days", "Days with a dispensing", USE, cap=50, per=5),
    ClaimsPredictor(POTASSIUM, LABS, graded=4),
    _count("potassium_tests", "Days with a potassium result", LABS, cap=12),
    ClaimsPredictor(EGFR, LABS, graded=4),
    ClaimsPredictor(ALBUMINURIA, LABS, graded=3),
)
