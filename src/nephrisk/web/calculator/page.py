"""The page, put together."""

from nephrisk import __version__
from nephrisk.clinical.criteria import CKD_EGFR
from nephrisk.errors import InputError
from nephrisk.model import Model, Performance, outcome_label
from nephrisk.model.prediction import failure_note
from nephrisk.stats.trends import WINDOW_YEARS
from nephrisk.web.calculator.data import (
    DEATHS,
    KFRE_VERSIONS,
    KIDNEY_FAILURE,
    death_outcome,
    fitted_word,
    kfres_beside,
    page_data,
    thresholds_of,
)
from nephrisk.web.calculator.fields import fields_of
from nephrisk.web.pages import one_file, templates
from nephrisk.words import capital, in_sentence, listed, years

SCRIPTS = (
    "data.js",
    "risks.js",
    "display.js",
    "patient.js",
    "history.js",
    "picture.js",
    "results.js",
    "sheet.js",
    "form.js",
)
METRICS = {"auc": "AUC", "oe_ratio": "Observed ÷ expected", "brier": "Brier score", "ipa": "IPA"}
# By the study whose rules chose the people that the Model learned from.
WHEN = {
    "prognosis": "Use it only within a year of the patient’s stage first being documented.",
    "dynamic": "Use it on any day, however long ago the patient’s kidney disease was first documented.",
}

templates(__package__).filters |= {
    "capital": capital,
    "in_sentence": in_sentence,
    "outcome": outcome_label,
    "plain": "{:g}".format,
    "years": years,
}


def calculator_page(model: Model, kfre: str | None = None) -> str:
    """One HTML file that asks the network for nothing. The same Model always gives the same text; save it as UTF-8.

    `kfre` is the version of the KFRE that the page starts with.
    """
    kfres = list(kfres_beside(model))
    if kfre is not None and kfre not in KFRE_VERSIONS:
        raise InputError(f"--kfre takes {listed(KFRE_VERSIONS, 'or')}.")
    if kfre and not kfres:
        raise InputError(
            f"No KFRE is shown beside {model.name}, so leave out --kfre. For a KFRE alone, give --model kfre-{kfre}."
        )
    fields = fields_of(model)
    performance = _performance(model)
    return one_file(
        __package__,
        SCRIPTS,
        model=model,
        fields=fields,
        when=WHEN.get(str(model.population.study), ""),
        window_years=WINDOW_YEARS,
        death=death_outcome(model),
        kidney=KIDNEY_FAILURE in model.outcomes,
        may_omit_death=0 < len(DEATHS.keys() & model.outcomes.keys()) < len(model.outcomes),
        failed=failure_note(model),
        low_egfr=CKD_EGFR,
        fitted=fitted_word(model),
        recalibrated=any(map(model.is_recalibrated, model.outcomes)),
        thresholds=thresholds_of(model),
        kfres=kfres,
        first_kfre=KFRE_VERSIONS[kfre or "original"],
        performance=performance,
        metrics={name: title for name, title in METRICS.items() if any(name in row for row in performance.values())},
        data=page_data(model, fields),
        version=__version__,
    )


def _performance(model: Model) -> dict[tuple[str, float], dict[str, Performance]]:
    rows: dict[tuple[str, float], dict[str, Performance]] = {}
    for figure in model.testing.performance if model.testing else ():
        if figure.metric in METRICS:
            rows.setdefault((figure.outcome, figure.horizon), {})[figure.metric] = figure
    return rows
