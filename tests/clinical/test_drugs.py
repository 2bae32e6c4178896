import tomllib
from importlib.resources import files

import pytest

from nephrisk.clinical.drugs import MAXIMUM_MG, drug_of, near_misses, product_key


@pytest.mark.parametrize(
    ("text", "classes", "ingredient"),
    [
        ("Losartan Potassium/HCTZ 100-25 mg", "arb thiazide", "losartan"),
        ("diclofenac potassium", "nsaid", ""),
        ("Diclofenac 1% topical gel", "", ""),
        ("ibuprofen 200 mg liquid gel", "nsaid", ""),
        ("cycloSPORINE ophthalmic emulsion", "", ""),
        ("PEG-3350, potassium chloride, sodium bicarbonate", "", ""),
        ("Potassium Chloride ER", "potassium_supplement", ""),
        ("calcium polystyrene sulphonate", "potassium_binder", ""),
        ("sulfamethoxazole-trimethoprim", "trimethoprim", ""),
        ("\uff4cisinopril", "ace_inhibitor", "lisinopril"),
        ("POTASSIUM CL ER", "potassium_supplement", ""),
        ("Entresto", "arb arni", "valsartan"),
        ("c09dx04", "arb arni", "valsartan"),
        ("C09BA03", "ace_inhibitor thiazide", "lisinopril"),
        ("C10BX07", "ace_inhibitor", "C10BX07"),
        ("C03EB01", "loop_diuretic potassium_sparing_diuretic", ""),
        *[(other, "", "") for other in ("V03AE", "V03AE02", "M01AX05", "C09XX01", "atorvastatin", "")],
    ],
)
def test_drugs(text, classes, ingredient):
    assert (drug_of(text).classes, drug_of(text).ingredient) == (set(classes.split()), ingredient)


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("spironolacton 25 mg", "spironolactone"),
        ("lisinipril", "lisinopril"),
        ("METOPROL SUC", "metoprolol"),
        ("ZIRC CYCLOSIL", "zirconium cyclosilicate"),
        ("POT CHLOR", "potassium chloride"),
        ("losartan-hydrochlorot", "hydrochlorothiazide"),
        ("LISINOPRILHCTZ", "lisinopril"),
    ],
)
def test_near_misses(text, name):
    assert list(near_misses(text).values()) == [name]


@pytest.mark.parametrize(
    ("brand", "generic"),
    [
        ("Aldactone 25 mg", "spironolactone"),
        ("PROGRAF 1MG CAP", "tacrolimus"),
        ("Diovan HCT 160-12.5", "valsartan and hydrochlorothiazide"),
        ("Edarbyclor", "azilsartan and chlorthalidone"),
        ("Lotrel 5-20", "amlodipine and benazepril"),
        ("KLOR-CON M20", "potassium chloride"),
        ("Voltaren gel", "diclofenac gel"),
        ("K-Tab 10", "potassium chloride"),
        ("PENICILLIN V K TAB", "penicillin"),
        ("Restasis", "cyclosporine ophthalmic"),
    ],
)
def test_a_brand_is_its_ingredients(brand, generic):
    assert drug_of(brand) == drug_of(generic)


def test_every_brand_stands_for_listed_ingredients():
    data = tomllib.loads(files("nephrisk.clinical").joinpath("data/drugs.toml").read_text(encoding="utf-8"))
    listed = {name for entry in data["classes"].values() for name in entry["names"]}
    for ingredients, brands in [*data["brands"].items(), *data["more_brands"].items()]:
        assert ingredients in listed or listed.issuperset(ingredients.split())
        assert {drug_of(brand) for brand in brands} == {drug_of(ingredients)}


def test_real_drugs_are_no_near_misses():
    names = """timolol, pindolol, penbutolol, metipranolol, carteolol, cilazapril, spirapril, enalaprilat, fimasartan,
        amiodarone, amlodipine, sirolimus, cycloserine, fenoprofen, aceclofenac, metaxalone, clotrimazole, chloroquine,
        maxidex, hydroflumethiazide,
        metformin hydrochlor, potassium nitrate, potassium iodide, potassium chlorate, losartan pot,
        amoxicillin/pot clavulanate, calcium polycarbophil, diclofenak gel, chlortalidone, polystyrene sulphonate"""
    assert not any(map(near_misses, names.split(",")))


def test_every_raas_inhibitor_has_a_class():
    assert [drug_of(name).ingredient for name in MAXIMUM_MG] == list(MAXIMUM_MG)


def test_an_ndc_is_the_same_however_it_is_written():
    spellings = ["0012-0345-06", "00012-345-06", "00012-0345-6", "00012034506", "12034506", "12034506.0"]
    spellings += ["'00012034506", '="00012034506"', "NDC 00012-0345-06", "12034506,0"]
    assert len(set(map(product_key, spellings))) == 1
    assert product_key("00012-3450-6") != product_key("00012-345-06")


def test_potassium_cl_is_chloride_unless_it_is_clavulanate():
    assert drug_of("POT CL MICRO TAB 20MEQ ER").classes == {"potassium_supplement"}
    assert not drug_of("AMOXICILLIN/POTASSIUM CL 875-125").classes
