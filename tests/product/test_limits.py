"""Past each stated limit the refusal is quick, and a damaged specification gets a message."""

import io
import json
import math
import os
import re
import subprocess
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import TIED

from nephrisk import InputError, load_model
from nephrisk.model.file import model_bytes
from nephrisk.model.woodpecker.building import PAPER, read_score
from nephrisk.stats.design import Design, Predictor
from nephrisk.stats.survival.training_data import TrainingData
from nephrisk.studies.prognosis.libraries import learners_of

MEGABYTES, CPU_SECONDS = 600, 8  # for each refusal, beyond what the imports take
CAPPED = f"""
import contextlib, io, json, resource, signal, sys, time
import nephrisk.api.results, nephrisk.studies.prognosis.report, nephrisk.studies.woodpecker.report
from nephrisk.cli import main
most = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize() + {MEGABYTES} * 2**20
resource.setrlimit(resource.RLIMIT_AS, (most, most))
for line in sys.stdin:
    sys.argv, said = ["nephrisk", *json.loads(line)], io.StringIO()
    signal.setitimer(signal.ITIMER_PROF, {CPU_SECONDS})
    with contextlib.redirect_stderr(said), contextlib.redirect_stdout(said):
        try:
            main()
        except SystemExit as stopped:
            code = stopped.code
    print(json.dumps([code, said.getvalue()]), flush=True)
"""


@pytest.fixture(scope="module")
def refusal():
    """The message for a command, from one child process that the kernel ends if it passes a cap."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    threads = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1", "MALLOC_ARENA_MAX": "1"}  # each reserves memory
    with subprocess.Popen([sys.executable, "-c", CAPPED], env=os.environ | threads, **pipes) as child:

        def run(*arguments):
            print(json.dumps(list(map(str, arguments))), file=child.stdin, flush=True)
            code, said = json.loads(child.stdout.readline() or '[null, "ended at a cap"]')
            assert code == 2, said
            return said

        yield run


def zipped(members):
    def write(path):
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, data in members():
                archive.writestr(name, data)

    return write


def edited(**changes):
    def members():
        with zipfile.ZipFile(io.BytesIO(model_bytes(load_model("kfre-uk")))) as archive:
            manifest = json.loads(archive.read("model.json"))
        model = manifest["model"]
        model |= {key: change(model[key]) for key, change in changes.items()}
        yield "model.json", json.dumps(manifest)

    return zipped(members)


def with_form(form, **changes):
    return edited(parts=lambda parts: [parts[0] | {"form": form}], **changes)


def of_size(size):
    def write(path):
        with path.open("wb") as file:
            file.truncate(size)

    return write


def claiming(size):
    def write(path):
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("arrays/0", b"")
            archive.getinfo("arrays/0").file_size = size

    return write


def millions_of_members(path):
    zipped(lambda: [("a", b"")])(path)
    data = path.read_bytes()
    start, end = data.index(b"PK\1\2"), data.index(b"PK\5\6")
    directory = data[start:end] * 2_000_000
    path.write_bytes(data[:start] + directory + data[end : end + 12] + len(directory).to_bytes(4, "little") + data[-6:])


def with_hazards(causes, strata):
    """Few bytes, since they are all zeros."""

    def write(path):
        hazards = {"file": "zeros", "dtype": "<f8", "shape": [causes, strata, 2]}
        form = {"kind": "cox", "terms": [], "centers": [], "stratum": "sex", "horizon_steps": [1, 2]}
        with_form(form | {"coefficients": [[]] * causes, "hazards": hazards})(path)
        with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("zeros", bytes(causes * strata * 16))

    return write


def with_trees(trees, depth):
    """Each goes left to a leaf and right to its next split."""

    def write(path):
        nodes = np.arange(2 * depth + 1)
        feature = np.where((nodes % 2 == 0) & (nodes < 2 * depth), 0, -1)
        arrays = {"roots": np.arange(trees), "feature": np.tile(feature, trees)}
        arrays |= {"child": np.tile(np.where(feature, 0, nodes + 1), trees), "threshold": np.zeros(trees * len(nodes))}
        entries = {name: {"file": name, "dtype": "<i4", "shape": [len(array)]} for name, array in arrays.items()}
        with_form({"kind": "forest", "terms": ["age"], "leaves": [[[0.1, 0.2]]], **entries})(path)
        with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED) as archive:
            for name, array in arrays.items():
                archive.writestr(name, array.astype("<i4").tobytes())

    return write


LINEAR = {"kind": "linear", "score": "age", "link": "logit", "intercepts": [0, 0]}
ENVELOPE = '{"format": "nephrisk-model", "version": 1, "model": {"inputs": [%s{}]}}'
MODELS = [
    ("larger than a model file may be", of_size(2**30 + 1)),
    ("unpacks to over 1024 MiB", claiming(2**30 + 1)),
    ("100 times its size", zipped(lambda: [("arrays/0", bytes(2**26 + 1))])),
    ("5,000 members", zipped(lambda: [(str(number), b"") for number in range(5001)])),
    ("5,000 members", millions_of_members),
    ("over 8 MiB", zipped(lambda: [("model.json", b" " * (2**23 + 1))])),
    ("200,000 values", zipped(lambda: [("model.json", ENVELOPE % ("{}," * 2_500_000))])),
    ("the fields of its format version", zipped(lambda: [("model.json", ENVELOPE % ("{}," * 99_000))])),
    ("recursion limit", zipped(lambda: [("model.json", "[" * 99_000)])),
    ("1,000 inputs", edited(inputs=lambda own: own + [own[0] | {"name": f"x{n}"} for n in range(1000)])),
    (
        "10,000 terms",
        edited(terms=lambda own: own + [{"op": "scale", "name": f"x{n}", "of": "age"} for n in range(10**4)]),
    ),
    ("10,000 terms", edited(terms=lambda own: [*own, {"op": "product", "name": "x", "of": ["age"] * 99_000}])),
    ("120 horizons", with_form(LINEAR | {"intercepts": [0] * 9000}, horizons=lambda _: list(range(1, 9001)))),
    ("2,000 forms", with_form({"kind": "mix", "weights": [1] + [0] * 2000, "members": [LINEAR] * 2001})),
    ("2,000 flags", edited(flags=lambda _: [{"input": "age", "value": 1, "text": ""}] * 2001)),
    ("20 outcomes or causes", with_hazards(21, 1)),
    ("1,000,000 baseline hazards", with_hazards(2, 1_000_000)),
    ("200,000 trees", with_trees(200_001, 0)),
    ("at most 60 deep", with_trees(1, 61)),
]


@pytest.mark.slow
@pytest.mark.parametrize(("message", "write"), MODELS, ids=[message for message, _ in MODELS])
def test_a_model_file_past_a_limit_is_refused_under_the_caps(refusal, tmp_path, message, write):
    write(tmp_path / "model.nephrisk")
    assert message in refusal("models", tmp_path / "model.nephrisk")


def test_a_model_that_could_not_be_read_is_not_written():
    model = load_model("kfre-uk")
    with pytest.raises(InputError, match=r"too large to store.*2,000 flags"):
        model_bytes(model.replace(flags=[{"input": "age", "value": 1, "text": ""}] * 2001))


def cox(number, settings=""):
    return f'[[cox]]\nname = "{number}"\n{settings}\n'


def knots(number):
    return [round(30 + step + number / 1000, 3) for step in range(20)]


ANY_SPECIFICATION = [
    ("256 KiB", "#" * (2**18 + 1)),
    ("nested too deeply", "a = " + "[" * 200_000),
    ("nested too deeply", "a = " + "{a = " * 50_000),
    ("nested too deeply", "a" + ".a" * 130_000 + " = 1"),
    ("nested too deeply", "[a" + " . 'a'.\"a\"" * 25_000 + "]"),
    ("not valid TOML", "a = " + "9" * 250_000),
    ("over 1,000 digits", "a = 0x" + "f" * 5000),
]
LIBRARIES = [
    ("at most 500 items", "".join(map(cox, range(501)))),
    ("less than or equal to 5000", '[[forest]]\nname = "f"\ntrees = 1_000_000_000'),
    ("at most 200 items", cox(1, f"interactions = {[['age', 'egfr']] * 201}")),
    ("3 to 20 rising knots", cox(1, f"splines.age = {list(range(30_000))}")),
    (
        "5,000 different terms",
        "".join(cox(n, f"splines = {{age = {knots(n)}, egfr = {knots(n)}}}") for n in range(500)),
    ),
    ("more than 500 terms", cox(1, 'interactions = [["a", "b", "c"]]')),
    ("a stratum has fewer than 10", cox(1, 'strata = ["a", "b", "c", "sex", "ckd_stage"]')),
]
YES_NO = '[predictors.x{}]\nkind = "yes_no"\nratio = 1.1\ncitation = "c"\n'
SCORES = [
    ("at most 50 items", 'name = "n"\noutcome = "death"\n' + "".join(map(YES_NO.format, range(3000)))),
    ("at most 20 items", f'name = "n"\noutcome = "death"\nbands = {list(range(1, 30_000))}\n' + YES_NO.format(1)),
]


@pytest.fixture(scope="module")
def train(tmp_path_factory):
    """The command, for a cohort that has three categories of 40 levels."""
    folder, cohort = tmp_path_factory.mktemp("cohort"), pd.read_csv(TIED / "cohort.csv")
    levels = {name: "level " + (cohort.id // step % 40).astype(str) for step, name in enumerate("abc", 1)}
    cohort.assign(**levels).to_csv(folder / "cohort.csv", index=False)
    return ["train", folder / "cohort.csv", "--predictors", "age,sex,egfr,a,b,c", "--jobs", 1, "--out", folder / "out"]


@pytest.mark.slow
@pytest.mark.parametrize(("message", "text"), ANY_SPECIFICATION + LIBRARIES, ids=lambda text: text[:20])
def test_a_library_past_a_limit_is_refused_under_the_caps(refusal, train, tmp_path, message, text):
    (tmp_path / "library.toml").write_text(text)
    assert message in refusal(*train, "--library", tmp_path / "library.toml")


@pytest.mark.slow
def test_thousands_of_horizons_are_refused_before_training(refusal, train):
    assert "120 horizons" in refusal(*train, "--horizons", ",".join(str(n / 1000) for n in range(1, 5000)))


@pytest.mark.slow
@pytest.mark.parametrize(("message", "text"), ANY_SPECIFICATION + SCORES, ids=lambda text: text[:20])
def test_a_score_s_specification_past_a_limit_is_refused_under_the_caps(refusal, tmp_path, message, text):
    (tmp_path / "score.toml").write_text(text)
    settings = ["--mean-score", 4, "--rate", 0.1, "--horizon", 2, "--out", tmp_path / "out"]
    assert message in refusal("woodpecker", tmp_path / "score.toml", *settings)


LIBRARY = (
    TIED / "library.toml"
).read_text() + '[[forest]]\nname = "f"\ntrees = 9\nmin_leaf = 15\nfeatures_per_split = 2\n'
SCORE = (
    PAPER.read_text(encoding="utf-8").partition("[published]")[0]
    + """
[predictors.crp]
kind = "continuous"
per = "doubling"
ratio = 1.2
origin = 1
cap = 50
citation = "c"

[predictors.frailty]
kind = "ordered"
levels = ["fit", "frail"]
by_category = { values = [0, 1], ratios = [1, 3], fit = "linear" }
citation = "c"
"""
)
NUMBERS = ["0", "-1", "0.5", "1e308", "-1e308", "1e-320", "nan", "inf", "9" * 400, "0x" + "f" * 5000]
ODD = [*NUMBERS, "true", '""', '"age"', '"sex"', "[]", "[1]", "[[]]", "{}", "{a = 1}", "2020-01-01", '"\\u0000"']


@st.composite
def damaged(draw, text):
    """With a value or two replaced, a line lost or moved, or some bytes overwritten."""
    how = draw(st.sampled_from(["value", "number", "number", "line", "bytes"]))
    if how == "bytes":
        data, at = text.encode(), draw(st.integers(0, len(text)))
        return data[:at] + draw(st.binary(max_size=4)) + data[at + draw(st.sampled_from([0, 1, 9999])) :]
    if how == "line":
        lines = text.splitlines()
        line = lines.pop(draw(st.integers(0, len(lines) - 1)))
        lines.insert(draw(st.integers(0, len(lines))), line * draw(st.booleans()))
        return "\n".join(lines).encode()
    pattern, values = (r"(?<== )[^{\n]+$", ODD) if how == "value" else (r"(?<=[=,] |= |.\[)[\d.]+", NUMBERS)
    for _ in range(draw(st.integers(1, 2))):
        start, end = draw(st.sampled_from([found.span() for found in re.finditer(pattern, text, re.MULTILINE)]))
        text = text[:start] + draw(st.sampled_from(values)) + text[end:]
    return text.encode()


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("damaged") / "specification.toml"


def design():
    columns = {"age": np.linspace(40, 95, 60), "egfr": np.linspace(59, 15, 60), "sex": np.arange(60) % 2.0}
    return Design([Predictor("age"), Predictor("egfr"), Predictor("sex", ("female", "male"))], columns)


@settings(max_examples=200)
@given(damaged(LIBRARY))
def test_a_damaged_library_gives_a_message_or_finite_terms(path, data):
    path.write_bytes(data)
    people = design()
    try:
        TrainingData(people, [], learners_of(path, people, 5))
    except InputError:
        return
    assert np.isfinite(list(people.columns.values())).all()


@settings(max_examples=200)
@given(damaged(SCORE) | damaged(PAPER.read_text(encoding="utf-8")))
def test_a_damaged_score_gives_a_message_or_finite_points(path, data):
    path.write_bytes(data)
    try:
        score = read_score(path)
    except InputError:
        return
    assert score.terms
    assert all(each.published() for each in score.specification.predictors.values())
    assert math.isfinite(score.most) if score.published() else score.most == pytest.approx(10)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_library_as_editors_save_it_is_the_same_library(path, encoding):
    text = LIBRARY.replace('"linear"', '"linéaire"')
    path.write_text(text, encoding="utf-8")
    expected = learners_of(path, design(), 5)
    path.write_text(text, encoding=encoding, newline="\r\n")
    assert learners_of(path, design(), 5) == expected


@pytest.mark.parametrize("line", ["name = “a”", 'name =\xa0"a"', '\xa0name = "a"'])
def test_what_a_word_processor_adds_is_named(path, line):
    path.write_text(f"[[cox]]\n{line}", encoding="utf-8")
    with pytest.raises(InputError, match=r"line 2.*curly quotes or no-break spaces"):
        learners_of(path, design(), 5)
