"""A ChartAssessment as a CDS Hooks card."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from nephrisk.clinical.actions import ACTIONS
from nephrisk.model.description import marked_outcome, percent
from nephrisk.web.fhir import ChartAssessment
from nephrisk.web.fhir.output import Credits, input_rows, risk_words
from nephrisk.words import years

LONGEST_SUMMARY = 139

# An EHR ties a clinician's overrides to this code, so it must never change. Epic allows only letters and digits.
_TOPIC = {
    "system": "urn:uuid:6f1c2b52-8f0e-4f7b-9c55-3d0a7e41b9a4",
    "code": "nephriskKidneyRisk",
    "display": "Risks in chronic kidney disease",
}
# Not "refer": a chart doesn't show who has been referred already.
_WARNINGS = ("repeat_test", "prepare_kidney_replacement", "multidisciplinary_care")


def card(assessment: ChartAssessment, about: Credits) -> dict[str, Any]:
    model, risks = assessment.model, assessment.risks
    if risks:
        last = [each for each in risks if each.horizon == model.horizons[-1]]
        figures = ", ".join(f"{marked_outcome(model, each.outcome)} {percent(each.estimate)}" for each in last)
        summary = f"Risk within {years(model.horizons[-1])}: {figures}"
        header = ["Within", *(marked_outcome(model, name).capitalize() for name in model.outcomes)]
        rows = [[years(at), *map(risk_words, risks[n :: len(model.horizons)])] for n, at in enumerate(model.horizons)]
        blocks = [_table(header, rows), _text(assessment.score)]
    else:
        summary = f"No risk estimate: {assessment.refusal}"
        blocks = [_text(text) for text in (f"{summary}.", *assessment.reasons)]
    if inputs := input_rows(assessment):
        blocks.append(_table(["Input", "Value", "Date"], inputs))
    blocks.append("\n".join(f"- {_text(note)}" for note in assessment.notes))
    blocks.append(_text(" ".join(about.small_print)))
    if model.origin.simulated:
        summary = f"SIMULATED model, not for real patients. {summary}"
    action = "" if assessment.action in ("", "risk_unknown") else ACTIONS[assessment.action]  # the summary says why
    return {
        "summary": _fitted(summary, action),
        "indicator": "warning" if assessment.action in _WARNINGS else "info",
        "source": {"label": f"nephrisk: {model.name} ({about.model_id})", "topic": _TOPIC},
        "detail": "\n\n".join(filter(None, blocks)),
    }


def _fitted(summary: str, action: str) -> str:
    """Cut between words, never within a figure or the action."""
    room = LONGEST_SUMMARY - len(f". {action}") if action else LONGEST_SUMMARY
    if len(summary) > room:
        return f"{summary[:room].rpartition(' ')[0]}… {action}".strip()
    return f"{summary}. {action}" if action else summary


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(map(_text, row))} |" for row in (header, *rows)]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]])


def _text(words: str) -> str:
    """Words that stay words in Markdown."""
    return re.sub(r"[\\`*_\[\]<>|~#&]", r"\\\g<0>", " ".join(words.split()))
