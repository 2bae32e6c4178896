"""Every `sh` and `python` block in the docs runs, in its page's order. `console` blocks need a reader's own data."""

import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest

import nephrisk

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page):
    return re.findall(r"^```(sh|python)\n(.*?)^```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)


@pytest.fixture(scope="module")
def given(tmp_path_factory):
    """The files that a page may expect its reader to have."""
    folder = tmp_path_factory.mktemp("given")
    cohort = nephrisk.simulate_cohort(2000, seed=1)
    cohort["hospital"] = np.where(cohort.index % 2, "east", "west")
    cohort.to_csv(folder / "cohort.csv", index=False)
    cohort.assign(smoking=cohort.cvd, comorbidities=cohort.diabetes).to_csv(folder / "patients.csv", index=False)
    nephrisk.train(cohort, folder / "results", library="quick", splits=5)
    (folder / "draft.toml").write_text('[[cox]]\nname = "linear"')
    shutil.copytree(ROOT / "examples", folder / "examples")
    return folder


def provide(given, words):
    for name in {Path(word).parts[0] for before, word in zip(["", *words], words, strict=False) if before != "--out"}:
        if name == "other_tool.csv" and not Path(name).exists():
            nephrisk.predict("cohort.csv" if Path("cohort.csv").exists() else given / "cohort.csv", "kfre-uk", name)
        elif name in {path.name for path in given.iterdir()} and not Path(name).exists():
            (shutil.copytree if (given / name).is_dir() else shutil.copy)(given / name, name)


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda page: page.stem)
def test_the_examples_run(page, given, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for language, text in blocks(page):
        if language == "python":
            provide(given, re.findall(r'"([\w./]+)"', text))
            exec(text, names)
            continue
        for line in text.replace("\\\n", " ").splitlines():
            if words := shlex.split(line, comments=True):
                assert words[0] == "nephrisk"
                provide(given, words)
                result = cli(*words[1:])
                assert result.code == 0, (line, result.err)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)(?:#([^)]+))?\)", page.read_text(encoding="utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.+)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
