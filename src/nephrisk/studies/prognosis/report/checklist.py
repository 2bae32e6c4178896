"""The TRIPOD+AI checklist, filled in as far as a run can. Its numbers are the statement's, and its wording is ours."""

from importlib.resources import files

import pandas as pd

from nephrisk import __version__
from nephrisk.model import outcome_label
from nephrisk.report import Block, Column, Table
from nephrisk.report.summary import purpose
from nephrisk.studies.prognosis.results import Fit
from nephrisk.studies.prognosis.testing import Assessment
from nephrisk.words import listed


def checklist_blocks(fit: Fit, assessment: Assessment) -> list[Block]:
    with (files(__package__) / "checklist.csv").open("rb") as file:
        items = pd.read_csv(file, dtype=str, keep_default_na=False)
    facts = _facts(fit, assessment)
    for column in ("run", "authors"):
        items[column] = [text.format_map(facts) for text in items[column]]
    columns = [
        Column("item", "Item"),
        Column("topic", "Topic"),
        Column("run", "From this run"),
        Column("authors", "Authors must add"),
    ]
    return [
        f"A run can’t know everything: {(items['authors'] != '').sum()} of these {len(items)} items need something "
        "from the authors. The numbers follow the TRIPOD+AI statement (Collins et al., BMJ 2024;385:e078378), and the "
        "topics are shortened. Send a journal the official form.",
        Table("TRIPOD+AI checklist", items, columns, group="part"),
    ]


def _facts(fit: Fit, assessment: Assessment) -> dict[str, str]:
    model, sites, later = fit.model, assessment.sites, assessment.later
    held_out = [name for name, tested in (("sites", sites), ("later entrants", later)) if tested]
    people = "simulated people" if fit.cohort.simulated else "people"
    optional = [each.name for each in model.inputs if each.if_missing]
    learned = f"Where {listed(optional, 'or')} was missing, the model has an indicator and a constant in its place. "
    return {
        "outcomes": listed(map(outcome_label, model.outcomes)),
        "comparator": "The KFRE is the comparator." if assessment.against_kfre else "",
        "population": model.population.description,
        "people": f"{assessment.out_of_sample.published.people_text} {people}",
        "entry": f"People {model.origin.period}." if model.origin.period else "",
        "purpose": purpose(model),
        "later": "The search was repeated on earlier entrants, and tested on later ones." if later else "",
        "sites": f"{'Each' if sites else 'No'} site was predicted from the others.",
        "site_results": "See “Other sites”." if sites else "No site was predicted from the others.",
        "held_out": f"How the {listed(held_out)} that were held out differ." if held_out else "",
        "missing": f"{learned}Rows that lack any other value were left out, and are counted in “The people”."
        if optional
        else "People with a missing value were left out, and are counted in “The people”. Nothing was imputed.",
        "version": __version__,
    }
