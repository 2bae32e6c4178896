"""The predictor sets of the prognosis study."""

from collections.abc import Sequence

from nephrisk.errors import InputError

LOG_ACR = "log_acr"
_FOUR = ("age", "sex", "egfr", LOG_ACR)
_SETS = {"4": _FOUR, "6": (*_FOUR, "diabetes", "cvd")}
# Each summary of earlier results: the measured predictor that it follows, and its field in `stats.trends.Trend`.
TRENDS = {"egfr_mean": ("egfr", "mean"), "egfr_slope": ("egfr", "slope"), "log_acr_mean": ("acr_mg_g", "mean")}
# What `--predictors history` adds to the six, where the records have them.
HISTORY = (
    *TRENDS,
    *("admissions", "albumin_g_dl", "bicarbonate_mmol_l", "phosphate_mg_dl", "calcium_mg_dl", "hemoglobin_g_dl"),
)


def predictor_columns(predictors: int | str | Sequence[str]) -> list[str]:
    """The columns behind 4, 6, "a,b,c" or a list of names."""
    if isinstance(predictors, int | str):
        text = str(predictors).strip()
        predictors = _SETS.get(text) or text.split(",")
    names = [name.strip() for name in predictors]
    if not names or not all(names) or (len(names) == 1 and names[0].isdigit()):
        raise InputError("Predictors are 4, 6, or column names with commas between them, such as age,sex,egfr,log_acr.")
    return ["acr_mg_g" if name.lower() == LOG_ACR else name for name in names]
