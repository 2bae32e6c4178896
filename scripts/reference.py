"""Rewrite the generated parts of docs/reference from the code and the rule tests: `make docs`.

A part stands between `<!-- generated:NAME -->` and `<!-- end -->`, and PARTS has the function that writes it.
"""

import re
import runpy
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial
from importlib import import_module
from itertools import groupby
from pathlib import Path

import typer

import nephrisk
from nephrisk.cli import app
from nephrisk.clinical.actions import TRIGGER_YEARS, TRIGGERS
from nephrisk.clinical.lab_tests import TESTS
from nephrisk.clinical.variables import CONCEPTS
from nephrisk.features.predictors import PREDICTORS
from nephrisk.tables.spellings import COMORBIDITIES, OTHER_IDS
from nephrisk.words import listed

ROOT = Path(__file__).parents[1]
PAGES = sorted((ROOT / "docs" / "reference").glob("*.md"))
SHARED_BY = 3  # an option of this many commands is described once


def code(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def leaf_commands(group, path: str = "") -> Iterator[tuple[str, object]]:
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from leaf_commands(command, f"{name} ")
        else:
            yield path + name, command


def option_line(option) -> str:
    usage = " ".join(filter(None, [option.opts[0], option.metavar]))
    default = "" if option.default is None or option.is_flag else f" Default: {option.default}."
    return f"- `{usage}` {option.help or ''}{default}".rstrip()


def commands() -> Iterator[str]:
    found = dict(leaf_commands(typer.main.get_command(app)))
    options = {name: [each for each in found[name].params if each.param_type_name == "option"] for name in found}
    uses = Counter(option_line(each) for own in options.values() for each in own)
    for name, command in found.items():
        positional = [each for each in command.params if each not in options[name]]
        arguments = [each.metavar if each.required else f"[{each.metavar}]" for each in positional]
        required = [f"{each.opts[0]} {each.metavar}" for each in options[name] if each.required]
        summary = " ".join(command.help.split("\n\n")[0].split())
        yield from (f"## {name}", "", f"`{' '.join(['nephrisk', name, *arguments, *required])}`", "", summary, "")
        if own := [line for line in map(option_line, options[name]) if uses[line] < SHARED_BY]:
            yield from (*own, "")
        if shared := [each.opts[0] for each in options[name] if uses[option_line(each)] >= SHARED_BY]:
            yield from (f"Shared options: {code(shared)}.", "")
    yield from ("## Shared options", "", *(line for line, count in uses.items() if count >= SHARED_BY))


def lab_tests() -> Iterator[str]:
    yield from ("| Test | LOINC codes | Units | Possible, in the first unit |", "|---|---|---|---|")
    for name, test in TESTS.items():
        low, high = test.possible
        yield f"| `{name}` | {', '.join(test.loinc)} | {', '.join(test.units)} | {low:,g} to {high:,g} |"


def names() -> Iterator[str]:
    yield f"- Records can supply these predictors: {code(name for name in CONCEPTS if name in PREDICTORS)}."
    yield f"- A table with no `id` is identified by the first of {code(OTHER_IDS)}."
    yield f"- `comorbidities` may be given as these yes/no columns: {code(each[0] for each in COMORBIDITIES)}."


def built_in_models() -> Iterator[str]:
    def described(item) -> str:
        model = item[1]
        years = listed(f"{horizon:g}" for horizon in model.horizons)
        return f"{code(model.outcomes)} at {years} years, from {code(each.name for each in model.inputs)}"

    for description, models in groupby(nephrisk.models().items(), described):
        yield f"- {code(name for name, _ in models)}: {description}."


# Each {} is filled with the constant that it names.
LIMITS = """\
A cohort may have {tables.outcomes.LONGEST_YEARS} years of follow-up, {tables.variables.MOST_LEVELS} levels in a \
category, {studies.prognosis.transport.MAX_SITES} sites and {evaluation.columns.MOST_GROUPS} groups in a `--by` column.
A library may have {stats.superlearner.library.MAX_LEARNERS} learners of each kind, and a Cox model \
{stats.survival.cox.MAX_TERMS} terms. A panel may have {studies.panel.people.MOST_CANDIDATES} candidates.
A model file may have {model.file.MAX_HORIZONS} horizons and {model.file.MAX_UNPACKED_BYTES} bytes.
The worklist's page and workbook show the {web.worklist.page.MOST_SHOWN} most urgent patients. Its CSV has everyone.
A request to the service may have {web.service.bodies.MOST_BYTES} bytes, sent within \
{web.service.bodies.SECONDS_TO_SEND} seconds. A batch may have {web.service.predictions.MOST_PATIENTS} patients, and \
its answer {web.service.predictions.MOST_VALUES} values.
For one call, the service fetches at most {web.service.fetching.MOST_PAGES} pages or \
{web.service.fetching.MOST_BYTES} bytes, in {web.service.fetching.MOST_SECONDS} seconds. It holds \
{web.service.connections.MOST_CONNECTIONS} connections."""


def limits() -> Iterator[str]:
    def constant(match: re.Match[str]) -> str:
        return f"{getattr(import_module(f'nephrisk.{match[1]}'), match[2]):,}"

    return (f"- {line}" for line in re.sub(r"\{([\w.]+)\.(\w+)\}", constant, LIMITS).splitlines())


def thresholds() -> Iterator[str]:
    for action, trigger in TRIGGERS.items():
        egfr = f", or an eGFR under {trigger.egfr:g}" if trigger.egfr else ""
        risk = f"a {TRIGGER_YEARS[action]:g}-year risk of kidney failure of {trigger.risk:.0%} or more"
        yield f"- `{action}`: {risk}{egfr}."


@cache
def rule_tests(name: str) -> dict:
    sys.path.append(str(ROOT / "tests"))
    return runpy.run_path(str(ROOT / "tests" / "cohorts" / f"test_{name}.py"))


def record_words(table: str, *cells) -> str:
    """A record of tests/patients.py, without its day."""
    if table == "visits":
        return f"an {cells[1]} stay to day {cells[0]} that began"
    setting = "" if cells[-1] == "outpatient" else f"{cells[-1]} "
    if table == "labs":
        test = {"egfr": "eGFR", "acr": "ACR", "pcr": "PCR"}.get(cells[0], cells[0])
        unit = f" {cells[2]}" if cells[2] and test != "eGFR" else ""
        return f"{setting}{test} {cells[1]}{unit}"
    return f"{setting}code {cells[0]}"


def history_words(patient, base) -> str:
    """What the patient has that `base` has not."""
    records = [record for record in patient.records if record not in base.records]
    parts = []
    for words, same in groupby(records, lambda record: record_words(record[0], *record[2:])):
        days = [str(record[1]) for record in same]
        parts.append(f"{words} on {'day' if len(days) == 1 else 'days'} {listed(days)}")
    parts += [f"{word} on day {day}" for word, day in (("death", patient.died), ("departure", patient.left)) if day]
    text = ", ".join(parts) or "nothing more"
    return text if text.startswith("eGFR") else text[0].upper() + text[1:]


def result_words(expected) -> str:
    if isinstance(expected, int):
        return f"left out at step {expected}"
    if isinstance(expected, list):
        return f"{'a row on day' if len(expected) == 1 else 'rows on days'} {listed(map(str, expected))}"
    words = {"index": "the index is day {}", "days": "the event is {} days after the index"}
    return " and ".join(words.get(name, f"`{name}` is {{}}").format(value) for name, value in expected.items())


def cases(module: str, group: str, base: str, *chosen: str) -> Iterator[str]:
    tests = rule_tests(module)
    for name in chosen:
        patient, expected = tests[group][name]
        yield f"- {history_words(patient, tests[base]())}: {result_words(expected)}."


entry_cases = partial(cases, "rules", "CASES")
PARTS: dict[str, Callable[[], Iterable[str]]] = {
    "commands": commands,
    "tests": lab_tests,
    "names": names,
    "models": built_in_models,
    "limits": limits,
    "thresholds": thresholds,
    "entry": partial(
        entry_cases,
        "tested",
        *("90 days below 45 is not enough", "91 days is", "45 breaks a run", "a later test of the run may be"),
        *("hospital tests start no run", "a reported >60 breaks a run", "91 days below 15"),
    ),
    "albuminuria": partial(
        entry_cases, "with_urine", "1095 days before", "1096 days before", "an old ACR before a new PCR", "<3 is 1.5"
    ),
    "diabetes": partial(
        entry_cases, "entering", "diabetes once in hospital", "diabetes once elsewhere", "twice, 731 days apart"
    ),
    "outcomes": partial(
        entry_cases,
        "entering",
        *("91 days below 10", "90 days of sessions", "91 days, dated from the first", "a gap of 31 days"),
        *("a session coded as ESKD", "a series confirmed after the index"),
    ),
    "landmarks": partial(
        cases,
        *("dynamic", "DAYS", "low", "an eGFR serves for 365 days", "a recovery to 60", "dialysis 90 days before"),
        *("a fall of 35%", "a fall of less", "urine tests that disagree"),
    ),
}


def regenerated(text: str) -> str:
    def part(match: re.Match[str]) -> str:
        return "\n".join([f"<!-- generated:{match[1]} -->", *PARTS[match[1]](), "<!-- end -->"])

    return re.sub(r"<!-- generated:(\w+) -->.*?<!-- end -->", part, text, flags=re.DOTALL)


if __name__ == "__main__":
    for page in PAGES:
        page.write_text(regenerated(page.read_text(encoding="utf-8")), encoding="utf-8")
