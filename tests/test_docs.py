"""Every `sh` and `python` block in the manual runs, in its page's order. `console` blocks need a reader's own data."""

import re
import runpy
import shlex
import shutil
import tomllib
from pathlib import Path

import numpy as np
import pytest
import typer

import nephrisk
from nephrisk.cli import app
from nephrisk.model.woodpecker.specification import Specification
from nephrisk.records.site_map import SiteMap
from nephrisk.stats.superlearner.library import Library

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]
REFERENCE = runpy.run_path(str(ROOT / "scripts" / "reference.py"))


def text_of(page):
    return page.read_text(encoding="utf-8")


def blocks(page, languages="sh|python"):
    return re.findall(rf"^```({languages})\n(.*?)^```", text_of(page), re.MULTILINE | re.DOTALL)


@pytest.fixture(scope="module")
def given(tmp_path_factory):
    """The files that a page may expect its reader to have."""
    folder = tmp_path_factory.mktemp("given")
    cohort = nephrisk.simulate_cohort(2000, seed=1)
    cohort["hospital"] = np.where(cohort.index % 2, "east", "west")
    cohort.to_csv(folder / "cohort.csv", index=False)
    cohort.assign(smoking=cohort.cvd, comorbidities=cohort.diabetes).to_csv(folder / "patients.csv", index=False)
    (folder / "results").mkdir()
    nephrisk.train(cohort, library="quick", splits=5).model.save(folder / "results" / "model.nephrisk")
    for name, page in {"draft.toml": "train.md", "ratios.toml": "woodpecker.md"}.items():
        (folder / name).write_text(blocks(ROOT / "docs" / page, "toml")[0][1], encoding="utf-8")
    return folder


def provide(given, words):
    for name in {Path(word).parts[0] for before, word in zip(["", *words], words, strict=False) if before != "--out"}:
        if name in {path.name for path in given.iterdir()} and not Path(name).exists():
            (shutil.copytree if (given / name).is_dir() else shutil.copy)(given / name, name)


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda page: page.stem)
def test_the_examples_run(page, given, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for language, text in blocks(page):
        if language == "python":
            exec(text, names)
            continue
        for line in text.replace("\\\n", " ").splitlines():
            if words := shlex.split(line, comments=True):
                assert words[0] == "nephrisk"
                provide(given, words)
                result = cli(*words[1:])
                assert result.code == (3 if line.endswith("# exits with 3") else 0), (line, result.err)


@pytest.mark.parametrize("page", REFERENCE["PAGES"], ids=lambda page: page.stem)
def test_the_reference_is_up_to_date(page):
    assert text_of(page) == REFERENCE["regenerated"](text_of(page)), "Run `make docs`."


def test_examples_that_cannot_run_use_real_options():
    commands = dict(REFERENCE["leaf_commands"](typer.main.get_command(app)))
    text = "".join(text for page in PAGES for _, text in blocks(page, "console")).replace("\\\n", " ")
    found = re.findall(r"nephrisk (\w+) (.*)", text)
    assert found
    for name, rest in found:
        assert set(re.findall(r" (--[\w-]+)", f" {rest}")) <= {each.opts[0] for each in commands[name].params}, rest


@pytest.mark.parametrize(
    ("page", "kind"), [("records", SiteMap), ("worklist", SiteMap), ("train", Library), ("woodpecker", Specification)]
)
def test_the_toml_examples_are_valid(page, kind):
    ((_, text),) = blocks(ROOT / "docs" / f"{page}.md", "toml")
    assert kind.model_validate(tomllib.loads(text)).model_fields_set


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r'(?:\]\(|src=")(?!https?:)([^)#"]*)(?:#([^)]+))?[)"]', text_of(page)):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.+)", text_of(target), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_pages_that_the_source_names_exist():
    sources = [*(ROOT / "src").rglob("*.py"), *(ROOT / "src").rglob("*.toml")]
    named = {name for source in sources for name in re.findall(r"docs/[\w/-]+\.md", text_of(source))}
    assert named
    assert [name for name in named if not (ROOT / name).exists()] == []
