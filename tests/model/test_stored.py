"""Model files of each version, from simulated data or made up, with the risks that they gave. Never rewrite these."""

import json
import math
import struct
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import nephrisk
from nephrisk.model.file import NARROW_INTERVALS

STORED = sorted((Path(__file__).parents[1] / "data" / "models").glob("*.nephrisk"))
IDS_AND_STUDIES = {
    "v1-cox": ("93469f482751", None),
    "v1-entry-recalibrated-twice": ("8b59b76ccdd7", "prognosis"),
    "v1-entry": ("1c2496c2a5a2", "prognosis"),
    "v1-forest": ("4abeeb3a02c1", None),
    "v1-hyperkalemia": ("98b99af49d6f", "hyperkalemia"),
    "v1-kfre-recalibrated": ("97898b506d82", None),
    "v1-panel": ("0da922a3e120", None),
    "v1-recalibrated-mix": ("badd4688ded2", None),
    "v1-woodpecker": ("0996844e7223", None),
    "v2-optional-periods": ("c09d4f1e96de", "dynamic"),
    "v2-updated": ("54aa41f898b2", "prognosis"),
}


def stored_risks(path):
    return pd.read_csv(path.with_suffix(".risks.csv"), dtype={"id": str}).drop(columns="note")


def test_every_form_and_part_is_among_the_stored_models():
    models = [nephrisk.load_model(path) for path in STORED]
    outcomes = [each for model in models for each in model.outcomes.values()]
    assert {part.form.kind for model in models for part in model.parts} == {"cox", "forest", "linear", "mix"}
    assert len({term.op for model in models for term in model.terms}) == 7
    assert any(each.recalibration for each in outcomes)
    assert any(each.if_missing for model in models for each in model.inputs)
    assert any(getattr(part.form, "later_periods", ()) for model in models for part in model.parts)
    assert any(each.variance for each in outcomes)
    assert any(model.scale and model.scale.tiers for model in models)
    assert any(model.ranking and model.flags for model in models)


@pytest.mark.parametrize("path", STORED, ids=lambda path: path.stem)
def test_a_stored_model_gives_the_risks_that_it_gave(path):
    found = nephrisk.predict(path.with_suffix(".patients.csv"), path, keep_order=True)
    expected = stored_risks(path)
    pd.testing.assert_frame_equal(found[list(expected)], expected, check_dtype=False, rtol=1e-9, atol=1e-14)


@pytest.mark.parametrize("path", STORED, ids=lambda path: path.stem)
def test_a_stored_model_keeps_its_id_and_study_when_saved_again(path, tmp_path):
    model = nephrisk.load_model(path)
    assert (model.id, model.population.study) == IDS_AND_STUDIES[path.stem]
    model.save(tmp_path / "model.nephrisk")
    again = nephrisk.load_model(tmp_path)
    assert (again, again.id) == (model, model.id)


def assert_holds(found, stored):
    """All that was stored is there, and fields that came later are empty."""
    if isinstance(stored, dict):
        assert not any(found[name] for name in found.keys() - stored.keys())
        for name, value in stored.items():
            assert_holds(found[name], value)
    elif isinstance(stored, list):
        for own, value in zip(found, stored, strict=True):
            assert_holds(own, value)
    else:
        assert np.array_equal(found, stored)


@pytest.mark.parametrize("path", STORED, ids=lambda path: path.stem)
def test_a_stored_model_opens_whole(path):
    stored = read(path)
    if path.stem.startswith("v1"):
        stored["failures"] = [{"text": text} for text in (stored["testing"] or {}).pop("failures", [])]
        if any(each["variance"] for each in stored["outcomes"].values()):
            stored["failures"].append({"text": NARROW_INTERVALS})
        stored["population"]["study"] = IDS_AND_STUDIES[path.stem][1]
    assert_holds(nephrisk.load_model(path).model_dump(), stored)


# What follows scores a file as docs/reference/model-file.md says to, with nothing from nephrisk.


def read(path):
    def array(entry):
        if set(entry) != {"file", "dtype", "shape"}:
            return entry
        code = {"<f8": "<d", "<f4": "<f", "<i4": "<i"}[entry["dtype"]]
        return np.reshape([value for (value,) in struct.iter_unpack(code, archive.read(entry["file"]))], entry["shape"])

    with zipfile.ZipFile(path) as archive:
        return json.loads(archive.read("model.json"), object_hook=array)["model"]


def spline(term, x):
    knots = term["knots"]
    t, u, v = knots[term["index"]], knots[-2], knots[-1]
    c = [max(x - k, 0) ** 3 for k in (t, u, v)]
    return (c[0] - c[1] * (v - t) / (v - u) + c[2] * (u - t) / (v - u)) / (v - knots[0]) ** 2


OPS = {
    "log": lambda t, x: math.log(max(x, t["floor"])),
    "clip": lambda t, x: min(max(x, x if t["low"] is None else t["low"]), math.inf if t["high"] is None else t["high"]),
    "scale": lambda t, x: (x - t["center"]) / t["scale"],
    "spline": spline,
    "cut": lambda t, x: t["values"][sum(cut <= x for cut in t["cuts"])],
    "sum": lambda t, xs: t["constant"] + np.dot(t["weights"], xs),
    "product": lambda t, xs: math.prod(xs),
}


def centered(holder, columns):
    return np.subtract([columns[name] for name in holder["terms"]], holder["centers"])


def cox(form, columns):
    starts = {each["start"]: each["coefficients"] for each in form.get("later_periods", [])}
    survival, gains, coefficients = 1, [], form["coefficients"]
    for step, baseline in enumerate(form["hazards"][:, int(columns.get(form["stratum"], 0))].T):
        coefficients = starts.get(step, coefficients)
        each = baseline * np.exp(coefficients @ centered(form, columns))
        gains.append(survival * each / (each.sum() or 1) * -math.expm1(-each.sum()))
        survival *= math.exp(-each.sum())
    return np.cumsum(gains, axis=0)[np.subtract(form["horizon_steps"], 1)].T


def forest(form, columns):
    leaves = []
    for node in form["roots"]:
        while form["feature"][node] != -1:
            node = form["child"][node] + (columns[form["terms"][form["feature"][node]]] >= form["threshold"][node])
        leaves.append(form["leaves"][form["child"][node]])
    return np.mean(leaves, axis=0)


def linear(form, columns):
    x = np.add([form["intercepts"]], columns[form["score"]])
    return {"identity": x.clip(0, 1), "logit": 1 / (1 + np.exp(-x)), "cloglog": -np.expm1(-np.exp(x))}[form["link"]]


def risks(form, columns, causes):
    if form["kind"] == "mix":
        return sum(w * risks(each, columns, causes) for w, each in zip(form["weights"], form["members"], strict=True))
    return {"cox": cox, "forest": forest, "linear": linear}[form["kind"]](form, columns)[:causes]


def g(p):
    return np.log(-np.log1p(-np.clip(p, 1e-15, 1 - 1e-15)))


def g_inverse(x):
    return -np.expm1(-np.exp(x))


def recalibrated(found, changes):
    wanted = [g_inverse(c["intercepts"] + c["slope"] * g(p)) if c else p for c, p in zip(changes, found, strict=True)]
    reached = [np.zeros(len(found))]
    for each in np.transpose(wanted):
        gains = np.maximum(each - reached[-1], 0)
        reached.append(reached[-1] + gains * min(1, (1 - reached[-1].sum()) / (gains.sum() or 1)))
    return np.transpose(reached[1:])


def bounds(variance, columns, p):
    z = np.r_[1, centered(variance, columns)]
    c = np.clip(variance["correction"][:, :-1] @ z + variance["correction"][:, -1] * g(p), *variance["limits"].T)
    margin = 1.959964 * np.linalg.norm(variance["factor"] @ z, axis=1) * np.exp(c / 2)
    lower, upper = g_inverse(g(p) - margin), g_inverse(g(p) + margin)
    return {"_lower": np.maximum.accumulate(lower), "_upper": np.minimum.accumulate(upper[::-1])[::-1]}


def score(model, patient):
    columns = {}
    for each in model["inputs"]:
        value = patient[each["name"]]
        if optional := each.get("if_missing"):
            columns[optional["indicator"]] = float(value == "")
        if value == "":
            columns[each["name"]] = optional["value"]
        else:
            columns[each["name"]] = each["levels"].index(value) if each["levels"] else float(value)
    for term in model["terms"]:
        x = columns[term["of"]] if isinstance(term["of"], str) else [columns[name] for name in term["of"]]
        columns[term["name"]] = OPS[term["op"]](term, x)
    row = {"score": columns[model["scale"]["term"]]} if model["scale"] else {}
    for part in model["parts"]:
        outcomes = [model["outcomes"][name] for name in part["outcomes"]]
        found = recalibrated(risks(part["form"], columns, len(outcomes)), [each["recalibration"] for each in outcomes])
        for name, outcome, p in zip(part["outcomes"], outcomes, found, strict=True):
            for end, values in {
                "": p,
                **(bounds(outcome["variance"], columns, p) if outcome["variance"] else {}),
            }.items():
                row |= {f"{name}_{h:g}y{end}": value for h, value in zip(model["horizons"], values, strict=True)}
    return row


@pytest.mark.parametrize("path", STORED, ids=lambda path: path.stem)
def test_the_documented_format_is_enough_to_score_it(path):
    model, expected = read(path), stored_risks(path).filter(regex=r"\dy|^score$").dropna()
    patients = pd.read_csv(path.with_suffix(".patients.csv"), dtype=str, keep_default_na=False).loc[expected.index]
    found = pd.DataFrame([score(model, patient) for patient in patients.to_dict("records")], index=expected.index)
    assert len(found) >= 5
    pd.testing.assert_frame_equal(found[list(expected)], expected, check_dtype=False, rtol=1e-6)
