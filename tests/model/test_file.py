import io
import json
import zipfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import nephrisk
from nephrisk import InputError, load_model
from nephrisk.model.file import model_bytes


@pytest.fixture(scope="module")
def members(model):
    with zipfile.ZipFile(io.BytesIO(model_bytes(model))) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("files") / "damaged.nephrisk"


def write(path, members):
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return path


def test_a_saved_model_is_the_same_model(model, patients, tmp_path):
    model.save(tmp_path / "model.nephrisk")
    loaded = load_model(tmp_path)
    assert loaded == model
    assert loaded.predict(patients).equals(model.predict(patients))
    with pytest.raises(InputError, match="already exists"):
        model.save(tmp_path / "model.nephrisk")


def test_no_patient_s_value_is_left_in_the_files(patients, tmp_path):
    random = np.random.default_rng(0)
    blurred = {name: patients[name] + random.uniform(0.01, 0.09, len(patients)) for name in ("age", "egfr", "acr_mg_g")}
    later = random.uniform(1e-4, 1e-3, len(patients))
    blurred |= {name: patients[name] + later for name in ("time_years", "death_time_years")}
    marked = patients.assign(id="marker" + patients.id.astype(str), **blurred)
    for library in ('[[cox]]\nname = "c"\nsplines = {age = 5, log_acr = 3}', '[[forest]]\nname = "f"\ntrees = 9'):
        (tmp_path / "library.toml").write_text(library)
        model = nephrisk.train(marked, library=tmp_path / "library.toml", splits=2).model
        numbers = []
        text = json.dumps(model.model_dump())
        json.loads(text, parse_float=lambda digits, numbers=numbers: numbers.append(float(digits)))
        values = np.concatenate([*blurred.values(), np.log(marked.acr_mg_g)])
        assert "marker" not in text
        assert not np.isin(np.round(numbers, 9), values.round(9)).any()
        assert model.parts[0].form.kind == "forest" or model.parts[0].form.hazards.shape[-1] == 60


def test_a_newer_version_is_refused_by_name(members, path):
    manifest = json.dumps(json.loads(members["model.json"]) | {"version": 7, "model": {"anything": 1}})
    with pytest.raises(InputError, match=r"format version 7.*Upgrade nephrisk"):
        load_model(write(path, members | {"model.json": manifest}))


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        (lambda model: model["parts"][0]["form"]["members"][0].update(frailty=2), "frailty: unknown key"),
        (lambda model: model["terms"][0].update(op="root"), "'root'"),
        (lambda model: model["population"].update(study="transplant"), "population study"),
    ],
)
def test_what_a_later_release_adds_is_refused_and_never_passed_over(members, path, edit, words):
    manifest = json.loads(members["model.json"])
    edit(manifest["model"])
    with pytest.raises(InputError, match=f"doesn't know .*{words}.*Upgrade nephrisk"):
        load_model(write(path, members | {"model.json": json.dumps(manifest)}))


@pytest.mark.parametrize("content", [None, [], {}, {"testing": 1}, {"origin": {"study": "recalibration"}}])
def test_a_damaged_version_1_file_gets_a_message(path, content):
    manifest = json.dumps({"format": "nephrisk-model", "version": 1, "model": content})
    with pytest.raises(InputError, match="is damaged"):
        load_model(write(path, {"model.json": manifest}))


def test_sizes_are_checked_before_unpacking(members, path):
    with zipfile.ZipFile(write(path, members), "a") as archive:
        archive.writestr("more", b"")
        archive.getinfo("more").file_size = 2**31 - 1
    with pytest.raises(InputError, match="unpacks to over 1024 MiB"):
        load_model(path)


@pytest.mark.parametrize(
    "manifest", [b"", b"[]", b"[" * 100_000, b'{"format": "other", "version": 1}', b"\xff"], ids=len
)
def test_something_else_in_a_zip_is_refused(path, manifest):
    with pytest.raises(InputError, match="not a model file"):
        load_model(write(path, {"model.json": manifest}))


def test_a_tree_that_loops_is_refused(model):
    forest = next(member for member in model.parts[0].form.members if member.kind == "forest")
    with pytest.raises(ValueError, match="share no node"):
        forest.replace(child=np.where(forest.feature < 0, forest.child, 0))


@pytest.fixture(scope="module")
def whole(model):
    return model_bytes(model)


@settings(max_examples=150)
@given(st.floats(0, 1, exclude_max=True), st.integers(0, 255), st.booleans())
def test_damaged_bytes_give_a_message_or_the_same_model(model, whole, path, where, flip, near_end):
    data = bytearray(whole)
    at = len(data) - 1 - int(where * 1500) if near_end else int(where * len(data))
    data[at] ^= flip
    path.write_bytes(data if flip else data[:at])
    try:
        loaded = load_model(path)
    except InputError:
        return
    assert model_bytes(loaded) == whole


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list) and key != "testing":
            yield from places(value[key])


@settings(max_examples=300)
@given(st.floats(0, 1, exclude_max=True), st.sampled_from([None, -1, 0, 10**30, 1e308, "", "age", [], [1], {}, True]))
def test_any_edit_of_the_manifest_gives_a_message_or_probabilities(members, patients, path, where, value):
    manifest = json.loads(members["model.json"])
    found = list(places(manifest))
    holder, key = found[int(where * len(found))]
    holder[key] = value
    try:
        loaded = load_model(write(path, members | {"model.json": json.dumps(manifest)}))
        risks = loaded.predict(patients[:5]).drop(columns=["id", "note"])
    except InputError:
        return
    assert str(loaded)
    assert not ((risks < 0) | (risks > 1)).any(axis=None)
