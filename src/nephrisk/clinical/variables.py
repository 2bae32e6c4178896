"""The patient characteristics that nephrisk knows by name, with their units and possible values."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from nephrisk.clinical.egfr import POSSIBLE_CREATININE_MG_DL

Kind: TypeAlias = Literal["number", "yes_no", "category"]

ADULT_AGE = 18.0


@dataclass(frozen=True)
class Variable:
    """One characteristic. As a number, yes/no is 1/0 and a category is its position in `levels`."""

    name: str
    label: str
    kind: Kind = "number"
    unit: str = ""
    possible: tuple[float, float] = (-1e15, 1e15)
    levels: tuple[str, ...] = ()
    detection_limits: bool = False  # whether "<x" counts as x/2, and ">x" as x, as they always do for ACR
    whole: bool = False  # a count, of which a fraction is impossible

    @property
    def choices(self) -> tuple[str, ...]:
        """The words for a category's or a yes/no's codes."""
        return ("no", "yes") if self.kind == "yes_no" else self.levels

    @property
    def heading(self) -> str:
        return ", ".join(filter(None, (self.label, self.unit)))


CONCEPTS = {
    variable.name: variable
    for variable in (
        Variable("age", "Age", unit="years", possible=(0, 120)),
        Variable("sex", "Sex", "category", levels=("female", "male")),
        Variable("egfr", "eGFR", unit="mL/min/1.73 m²", possible=(1, 250)),
        Variable("acr_mg_g", "ACR", unit="mg/g", possible=(0, 100_000)),
        Variable("pcr_mg_g", "PCR", unit="mg/g", possible=(0, 100_000), detection_limits=True),
        Variable("creatinine_mg_dl", "Serum creatinine", unit="mg/dL", possible=POSSIBLE_CREATININE_MG_DL),
        Variable("diabetes", "Diabetes", "yes_no"),
        Variable("cvd", "Cardiovascular disease", "yes_no"),
        Variable("hypertension", "Hypertension", "yes_no"),
        Variable("lung_disease", "Chronic lung disease", "yes_no"),
        Variable("cancer", "Cancer", "yes_no"),
        Variable("albumin_g_dl", "Serum albumin", unit="g/dL", possible=(0.5, 7)),
        Variable("phosphate_mg_dl", "Phosphate", unit="mg/dL", possible=(0.3, 25)),
        Variable("bicarbonate_mmol_l", "Bicarbonate", unit="mmol/L", possible=(2, 60)),
        Variable("calcium_mg_dl", "Calcium", unit="mg/dL", possible=(3.5, 22)),
        Variable("hemoglobin_g_dl", "Hemoglobin", unit="g/dL", possible=(2, 25)),
        Variable("egfr_mean", "Recent mean eGFR", unit="mL/min/1.73 m²", possible=(1, 250)),
        Variable("egfr_slope", "eGFR slope", unit="mL/min/1.73 m² a year", possible=(-250, 250)),
        Variable("log_acr_mean", "Recent mean of log ACR", unit="ln mg/g", possible=(-2.31, 11.52)),
        Variable("admissions", "Hospital admissions in the last year", possible=(0, 366), whole=True),
    )
}
