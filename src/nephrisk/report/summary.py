"""A first page that fits one sheet and ends with a place to sign."""

import math
from collections.abc import Sequence

from nephrisk.model import Input, Model, outcome_label
from nephrisk.report.blocks import Block, Bullets, Callout, Paragraph, Section, Signature
from nephrisk.report.table import Table
from nephrisk.words import in_sentence, listed, years

# What a Letter sheet holds beside the title, a banner, the boxes' titles and the signature. A test prints it.
_LINES, _LETTERS = 40, 112
_BANNER_LINES = 3
_LONGEST = 5 * _LETTERS
FINDINGS = "Every failure and gap"


def first_page(
    opening: Sequence[Block],
    table: Table,
    failures: Sequence[str],
    gaps: Sequence[str],
    *,
    passed: str,
    brief: Table | None = None,
    simulated: bool = True,
) -> tuple[list[Block], Section]:
    """The summary, and a section that holds the findings in full. It is empty if the summary could.

    `table` gives way to a `brief` one if it would push a finding off the page. That one pushes off the later gaps, but
    never a failure: it then opens the section.
    `passed` is what to say if there are no failures. A page that is not `simulated` has a banner's room to spare.
    """
    lines = _LINES if simulated else _LINES + _BANNER_LINES
    needed = _height(Bullets(failures or [passed]))
    least_for_gaps = _height(Bullets(_first(gaps, 0)))
    spare = lines - sum(map(_height, opening)) - needed
    shown = table if _height(table) + _height(Bullets(gaps)) <= spare else brief or table
    fits = _height(shown) + least_for_gaps <= spare
    opening = [*opening, shown if fits else f"“{table.title}” is the first table after this page."]
    room = lines - sum(map(_height, opening))
    some_failures = _first(failures, room - least_for_gaps)
    some_gaps = _first(gaps, room - _height(Bullets(some_failures or [passed])))
    summary = [
        *opening,
        Callout("Where it fails", some_failures, "warning") if failures else Callout("No failure was found", [passed]),
        *([Callout("What was not checked", some_gaps)] if gaps else []),
        Signature(),
    ]
    whole: list[Block] = [] if fits else [table]
    if whole or (some_failures, some_gaps) != (list(failures), list(gaps)):
        for lead, sentences in (("Where it fails", failures), ("What was not checked", gaps)):
            if sentences:
                whole += [Paragraph("", lead=lead), Bullets(sentences)]
    return summary, Section(FINDINGS, whole)


def _first(sentences: Sequence[str], room: float) -> list[str]:
    """As many as fit, and at least one."""
    cut = [each if len(each) <= _LONGEST else f"{each[:_LONGEST]}… (see “{FINDINGS}”)" for each in sentences]
    for kept in range(len(cut), 0, -1):
        shown = cut[:kept]
        if more := len(cut) - kept:
            shown.append(f"And {more} more: read “{FINDINGS}” before signing.")
        if kept == 1 or _height(Bullets(shown)) <= room:
            return shown
    return []


def _height(block: Block) -> float:
    """Roughly how many printed lines a block takes."""
    match block:
        case str():
            return math.ceil(len(block) / _LETTERS) + 0.2
        case Paragraph():
            return _height(f"{block.lead} {block.text}") + 0.2
        case Bullets():
            return sum(map(_height, block.items))
        case Table():
            rows, reasons = block.layout()
            texts = [[len(cell.text + cell.interval) + 3 for cell in row.cells] for row in rows]
            wraps = sum(map(max, zip(*texts, strict=True))) / (1.2 * _LETTERS)
            return 3.5 + (0.2 + math.ceil(wraps)) * len(rows) + _height(" ".join([block.note, *reasons]))
        case _:
            raise TypeError(f"A first page opens with text and tables, not a {type(block).__name__}.")


def purpose(model: Model) -> str:
    """What a Model predicts, and from what."""
    outcomes = listed((outcome_label(name) for name in model.outcomes), "and of")
    read = {*model.sources, *(name for term in model.terms for name in term.sources)}  # others serve only notes
    used = [each for each in model.inputs if each.name in read]
    inputs = [_label(each) for each in used]
    inputs = inputs if len(inputs) <= 10 else [*inputs[:8], f"{len(inputs) - 8} other inputs"]
    optional = [_label(each) for each in used if each.if_missing]
    lacking = listed(optional, "or") if len(optional) <= 3 else f"{optional[0]} or any of {len(optional) - 1} others"
    also = f" It also scores people who lack {lacking}." if optional else ""
    return f"It gives the risk of {outcomes} within {years(*model.horizons)}, from {listed(inputs)}.{also}"


def _label(each: Input) -> str:
    """Within a sentence."""
    return in_sentence(each.label) if each.concept else each.label
