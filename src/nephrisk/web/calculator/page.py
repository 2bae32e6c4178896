"""The page, put together."""

import hashlib
from base64 import b64encode
from dataclasses import replace
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined

from nephrisk import __version__
from nephrisk.errors import InputError
from nephrisk.model import Model, Performance, outcome_label
from nephrisk.web.calculator.data import KFRE_VERSIONS, death_outcome, kfres_beside, page_data, thresholds_of
from nephrisk.web.calculator.fields import fields_of
from nephrisk.words import capital, listed, years

# They are joined into one script, in this order, because a page on a shared drive can import nothing.
SCRIPTS = ("data.js", "risks.js", "display.js", "patient.js", "picture.js", "results.js", "form.js")
METRICS = {"auc": "AUC", "oe_ratio": "Observed ÷ expected", "brier": "Brier score", "ipa": "IPA"}
MAY_BE_MISSING = "Optional: leave it blank if it is not known."

_TEMPLATES = Environment(
    loader=PackageLoader(__package__, "assets"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters |= {
    "capital": capital,
    "outcome": outcome_label,
    "plain": "{:g}".format,
    "years": years,
    "digest": lambda text: b64encode(hashlib.sha256(text.encode()).digest()).decode(),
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
    fields = [replace(each, optional=MAY_BE_MISSING) if each.input.if_missing else each for each in fields_of(model)]
    performance = _performance(model)
    return _TEMPLATES.get_template("page.html").render(
        model=model,
        fields=fields,
        death=death_outcome(model),
        thresholds=thresholds_of(model),
        kfres=kfres,
        first_kfre=KFRE_VERSIONS[kfre or "original"],
        performance=performance,
        metrics={name: title for name, title in METRICS.items() if any(name in row for row in performance.values())},
        data=page_data(model, fields),
        style=_asset("page.css"),
        script="\n".join(map(_asset, SCRIPTS)),
        version=__version__,
    )


def _asset(name: str) -> str:
    return (files(__package__) / "assets" / name).read_text(encoding="utf-8")


def _performance(model: Model) -> dict[tuple[str, float], dict[str, Performance]]:
    rows: dict[tuple[str, float], dict[str, Performance]] = {}
    for figure in model.testing.performance if model.testing else ():
        if figure.metric in METRICS:
            rows.setdefault((figure.outcome, figure.horizon), {})[figure.metric] = figure
    return rows
