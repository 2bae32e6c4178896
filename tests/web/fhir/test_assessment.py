import math
from datetime import date

import pytest
from charts import (
    ACR,
    CREATININE,
    DIPSTICK,
    EGFR,
    ICD10,
    PCR,
    ago,
    bundle,
    ckd,
    coded,
    condition,
    encounter,
    lab,
    patient,
    procedure,
    resource,
)

from nephrisk import InputError, load_model
from nephrisk.clinical.variables import CONCEPTS
from nephrisk.model import IfMissing, Input, Limit
from nephrisk.records.fhir.chart import CLINICAL_TYPES
from nephrisk.web.fhir import Bundle, IncompleteError, assess, read_chart

KFRE, KFRE6, KFRE8 = (load_model(f"kfre{n}-original") for n in ("", 6, 8))
BEFORE, LATEST, URINE = ckd()


def judge(*resources, model=KFRE, who=None, as_of=None, **elements):
    chart = read_chart([Bundle.model_validate(bundle(who or patient(), *resources, **elements))])
    return assess(model, chart, as_of)


def changed(**population):
    return KFRE.model_copy(update={"population": KFRE.population.model_copy(update=population)})


def refused(assessment):
    assert not assessment.risks
    return " ".join([assessment.refusal, *assessment.reasons])


def used(assessment, concept):
    assert assessment.risks
    return assessment.findings[concept].value


def test_the_worked_case():
    found = judge(*ckd())
    assert found.risks[-1].estimate == pytest.approx(0.104688, abs=1e-6)
    assert found.findings["egfr"].basis == ("Observation/latest", "Observation/before")
    assert "dialysis and a transplant are not ruled out" in " ".join(found.notes)


@pytest.mark.parametrize(
    ("equation", "expected"),
    [("2009", 141 * (2 / 0.9) ** -1.209 * 0.993**80), ("2021", 142 * (2 / 0.9) ** -1.2 * 0.9938**80)],
)
@pytest.mark.parametrize(("value", "unit"), [(2, "mg/dL"), (176.8, "umol/L")])
def test_creatinine_outranks_the_reported_egfr_and_takes_the_models_equation(equation, expected, value, unit):
    model = changed(egfr_equation=equation)
    found = judge(BEFORE, URINE, lab(EGFR, 40, 0), lab(CREATININE, value, 0, unit), model=model)
    assert used(found, "egfr") == pytest.approx(expected)


@pytest.mark.parametrize("unit", ["mL/min", "mL/min/1.73m2", "mL/min/(173.10*-2.m2)", "mL/min/{1.73_m2}"])
def test_egfr_units(unit):
    assert used(judge(BEFORE, URINE, lab(EGFR, 31, 1, unit)), "egfr") == 31


@pytest.mark.parametrize(
    "elements",
    [
        *({"status": each} for each in ("cancelled", "entered-in-error", "registered", "preliminary", "unknown")),
        {"modifierExtension": [{"url": "urn:x"}]},
        {"valueQuantity": None, "dataAbsentReason": {"text": "haemolysed"}},
        {"effectiveDateTime": None},
        {"effectiveDateTime": ago(0)[:7]},
        {"effectiveDateTime": ago(-5)},
        {"encounter": {"reference": "Encounter/not-sent"}},
    ],
)
def test_results_that_are_left_out_and_counted(elements):
    found = judge(*ckd(), lab(EGFR, 25, 1, **elements))
    assert used(found, "egfr") == 30
    assert any(note.startswith("Left out: 1 result ") for note in found.notes)


def test_an_older_result_does_not_stand_in_for_a_withheld_one():
    found = judge(*ckd(), lab(EGFR, 25, 1, valueQuantity=None, dataAbsentReason={"coding": [{"code": "masked"}]}))
    assert not found.risks
    assert "was withheld" in found.reasons[0]


@pytest.mark.parametrize("equation", ["2021", None])
def test_a_reported_egfr_is_noted_only_if_the_model_names_an_equation(equation):
    assert ("CKD-EPI" in " ".join(judge(*ckd(), model=changed(egfr_equation=equation)).notes)) == bool(equation)


def test_an_egfr_with_a_race_factor_is_not_read():
    codes = {"coding": [{"system": "http://loinc.org", "code": code} for code in ("33914-3", "48643-1")]}
    assert used(judge(*ckd(), lab(EGFR, 35, 10) | {"code": codes}), "egfr") == 30


@pytest.mark.parametrize(
    ("setting", "expected"), [("AMB", 25), ("IMP", 30), ("EMER", 30), ("OBSENC", 30), ("local-7", 30)]
)
def test_only_outpatient_results_count(setting, expected):
    linked = lab(EGFR, 25, 3, encounter={"reference": "https://ehr.example/fhir/Encounter/e/_history/2"})
    assert used(judge(*ckd(), linked, encounter(setting, id="e")), "egfr") == expected
    assert used(judge(*ckd(), lab(EGFR, 25, 3), encounter(setting, 5, 3)), "egfr") == expected


@pytest.mark.parametrize(
    ("stay", "expected"),
    [
        (encounter("IMP", 5, status="in-progress"), 30),
        (encounter("IMP", 5, 4), 25),
        (encounter("IMP", 5, 1, status="cancelled"), 25),
    ],
)
def test_a_stay_covers_its_days(stay, expected):
    assert used(judge(*ckd(), lab(EGFR, 25, 3), stay), "egfr") == expected


@pytest.mark.parametrize(
    ("history", "chronic"),
    [
        ([], False),
        ([lab(EGFR, 33, 100)], False),  # exactly 90 days
        ([lab(EGFR, 33, 101)], True),
        ([BEFORE, lab(EGFR, 60, 50)], False),
        ([BEFORE, lab(EGFR, 60, 50, comparator=">")], False),
        ([BEFORE, lab(EGFR, None, 50, valueString="> 60")], False),
        ([BEFORE, lab(CREATININE, 0.5, 50, comparator="<")], False),
        ([lab(EGFR, 60, 200, comparator="<")], True),
        ([lab(EGFR, 60, 200, comparator="<=")], False),
        ([lab(EGFR, 90, 400), BEFORE], True),
        ([BEFORE, encounter("IMP", 205, 195)], False),
        # Injury on top of CKD: a fall of 35% or more, within 90 days or not yet repeated.
        ([BEFORE, lab(EGFR, 50, 40), lab(EGFR, 31, 20)], False),
        ([lab(EGFR, 50, 200)], False),
        ([lab(EGFR, 50, 200), lab(EGFR, 31, 20)], True),
        ([lab(EGFR, 50, 200), lab(EGFR, 31, 17)], False),  # repeated within a week
        ([lab(EGFR, 50, 200), lab(EGFR, 31, 18)], True),
        ([lab(EGFR, 50, 300), lab(EGFR, 33, 200), lab(EGFR, 31, 12)], True),
        ([lab(EGFR, 46, 200)], True),
        ([lab(EGFR, 50, 400)], True),
    ],
)
def test_acute_injury_is_not_scored(history, chronic):
    found = judge(LATEST, URINE, *history)
    assert bool(found.risks) == chronic
    assert chronic or "needs a repeat outpatient serum creatinine" in refused(found)


def test_low_means_what_it_means_to_the_model():
    stage_3b_and_4 = changed(limits=(Limit(input="egfr", ranges=((15, 45),)),))
    results = (lab(EGFR, 46, 200), lab(EGFR, 43, 1), URINE)
    assert judge(*results).risks
    assert "stayed under 45" in refused(judge(*results, model=stage_3b_and_4))
    assert judge(lab(EGFR, 75, 1), URINE, model=changed(limits=())).risks
    assert "has fallen" in refused(judge(lab(EGFR, 110, 5), lab(EGFR, 62, 1), URINE, model=changed(limits=())))


@pytest.mark.parametrize(
    ("taken", "end", "expected"),
    [
        ("20:30:00-08:00", "09:00:00Z", 30),
        ("20:30:00-08:00", None, 30),
        ("09:30:00-08:00", "09:00:00Z", 25),
        ("20:30:00 or so", "09:00:00Z", 25),
    ],
)
def test_a_stay_dated_in_another_time_zone(taken, end, expected):
    period = {"start": f"{ago(3)}T04:00:00Z"} | ({"end": f"{ago(3)}T{end}"} if end else {})
    stay = encounter("EMER", status="finished" if end else "in-progress") | {"period": period}
    assert used(judge(*ckd(), lab(EGFR, 25, 4, effectiveDateTime=f"{ago(4)}T{taken}"), stay), "egfr") == expected


def test_a_units_code_and_text_must_agree():
    def acr(text):
        return lab(ACR, 0, 1, valueQuantity={"value": 50, "code": "mg/g", "unit": text})

    assert "another in its text" in refused(judge(*ckd(), acr("mg/mmol")))
    assert used(judge(*ckd(), acr("mcg/mg creat")), "acr_mg_g") == 50


def test_a_merged_record_is_not_a_whole_history():
    assert judge(*ckd(), who=patient(link=[{"type": "replaces"}])).risks
    with pytest.raises(IncompleteError, match="merged"):
        judge(*ckd(), who=patient(link=[{"type": "replaced-by"}]))


@pytest.mark.parametrize("code", [coded("1511000119107"), coded("1234", "urn:local")])
def test_a_code_that_could_be_anything_is_not_taken_for_no(code):
    def chart(**more):
        return *ckd(), condition("38341003"), resource("Condition", id="odd", code=code | more)

    assert "any diagnosis: Condition/odd. Send the code's display" in refused(judge(*chart(), model=KFRE6))
    assert "Condition/odd. An ICD coding" in refused(judge(*chart(text="Diabetic neuropathy"), model=KFRE6))
    assert used(judge(*chart(text="Gout"), model=KFRE6), "diabetes") == "no"
    with_icd = chart(coding=code["coding"] + coded("E11.42", ICD10)["coding"])
    assert used(judge(*with_icd, model=KFRE6), "diabetes") == "yes"
    assert "dialysis or a transplant: Condition/odd." in " ".join(judge(*chart()).notes)


@pytest.mark.parametrize(
    ("concept", "codes", "texts"),
    [
        ("diabetes", "313436004 771000119108 731000119105 721000119107 140111000119107", "DM type 2,DMII,T2D,DM2"),
        ("cvd", "401314000 401303003 399211009 703272007 432504007 840580004", "HFrEF,MI 2019,PAD,Heart attack"),
        ("hypertension", "1201005 129151000119102 140111000119107", "HTN,High BP"),
    ],
)
def test_common_codes_count_and_shorthand_leaves_doubt(concept, codes, texts):
    model = KFRE.replace(inputs=(*KFRE.inputs, Input.of(CONCEPTS[concept])))
    for code in codes.split():
        assert used(judge(*ckd(), condition(code), model=model), concept) == "yes"
    for text in texts.split(","):
        assert "Worded like" in refused(judge(*ckd(), condition("709044004"), worded(text), model=model))


def local(text, value, unit="mg/dL", days=2):
    return lab(CREATININE, value, days, unit) | {"code": coded("L1", "urn:local") | {"text": text}}


@pytest.mark.parametrize(
    ("later", "words"),
    [
        ([encounter("IMP", 5, status="in-progress"), lab(CREATININE, 6.5, 2)], "from inpatient or emergency care"),
        ([encounter("EMER", 5, 3), lab(EGFR, 19.4, 5), lab(EGFR, 28, 3)], "from inpatient or emergency care"),
        ([encounter("local-7", 2, 2), lab(EGFR, 15, 2, comparator="<")], "unknown class"),
        ([lab(CREATININE, 5.5, 2, status="preliminary")], "not marked as final"),
        ([lab(EGFR, 12, 2, encounter={"reference": "Encounter/not-sent"})], "that was not sent"),
        ([local("Creatinine, serum", 5.5)], "without a LOINC code"),
        ([local("Creatinine concentration", 5.5)], "without a LOINC code"),
        ([local("eGFR", 12, "mL/min")], "without a LOINC code"),
        ([lab(EGFR, 19.6, 2, status="preliminary")], None),  # 35% below 30 is 19.5
        ([lab(EGFR, 12, 2, status="entered-in-error")], None),
        ([encounter("IMP", 50, 40), lab(EGFR, 12, 45)], None),  # an outpatient result has followed it
        ([local("Creatinine, urine", 30)], None),
        ([local("", 5.5) | {"code": coded("11041-1", "http://loinc.org") | {"text": "Creatinine"}}], "without a LOINC"),
        ([local("Creatinine", 18) | {"code": coded("2161-8", "http://loinc.org") | {"text": "Creatinine"}}], None),
    ],
)
def test_a_much_worse_result_that_is_left_out_stops_the_risk(later, words):
    found = judge(*ckd(), *later)
    if words:
        assert "needs a repeat outpatient serum creatinine A later result" in refused(found)
        assert words in refused(found)
    else:
        assert used(found, "egfr") == 30


def test_a_result_with_a_local_code_is_counted_and_not_scored():
    found = judge(*ckd(), local("Creatinine, serum", 2.3))
    assert used(found, "egfr") == 30
    assert "Left out: 1 result without a LOINC code that is read." in found.notes


def dipstick(grade, days=5):
    return lab(DIPSTICK, None, days, valueString=grade)


@pytest.mark.parametrize(
    ("acr", "other", "stands"),
    [
        (20, lab(PCR, 4500, 30), False),
        (20, lab(PCR, 4500, 1001), True),
        (43, lab(PCR, 500, 30), False),  # a PCR of 500 stands for an ACR of 219.6
        (44, lab(PCR, 500, 30), True),
        (1100, lab(PCR, 500, 30), False),
        (2, lab(PCR, 200, 30), True),
        (20, dipstick("1+"), True),
        (20, dipstick("2+"), False),
        (250, dipstick("negative"), True),
        (400, dipstick("negative"), False),
        (6000, dipstick("3+"), True),
        (20, lab(ACR, 900, 5, status="preliminary"), False),
        (900, lab(ACR, 20, 5, status="preliminary"), True),
        (20, local("Albumin/creatinine ratio", 900, "mg/g"), False),
    ],
)
def test_an_old_acr_stands_unless_a_later_test_clearly_disagrees(acr, other, stands):
    found = judge(BEFORE, LATEST, lab(ACR, acr, 1000), other)
    if stands:
        assert used(found, "acr_mg_g") == acr
    else:
        assert "needs an outpatient urine albumin-to-creatinine ratio A later urine test" in refused(found)


def test_a_later_dipstick_can_contradict_a_pcr():
    assert "clearly disagrees" in refused(judge(BEFORE, LATEST, lab(PCR, 100, 900), dipstick("3+")))


@pytest.mark.parametrize(
    ("results", "words"),
    [
        ([BEFORE, LATEST], "needs an outpatient urine albumin-to-creatinine ratio There is no usable"),
        ([BEFORE, LATEST, lab(ACR, 100, 1096)], "is over 3 years old"),
        ([lab(EGFR, 30, 600), lab(EGFR, 30, 366), URINE], "is over a year old"),
        ([], "needs an outpatient serum creatinine and an outpatient urine"),
        ([BEFORE, LATEST, lab(EGFR, 60, 1, comparator=">")], "the model is for egfr under 60"),
        ([lab(EGFR, 95, 1)], "the model is for egfr under 60"),
        ([*ckd(), lab(EGFR, 15, 1, comparator="<")], "is a limit, not a value"),
        ([*ckd(), lab(EGFR, 30, 1, comparator=">")], "is a limit, not a value"),
        ([*ckd(), lab(CREATININE, 177, 1)], "is impossible in its unit"),
        ([*ckd(), lab(CREATININE, 2, 1, "furlongs")], "has no unit that is known"),
        ([*ckd(), lab(ACR, 30, 1, "mg/L")], "has no unit that is known"),
        ([*ckd(), lab(ACR, None, 1, valueString="see comment")], "is not a number"),
        ([*ckd(), lab(ACR, None, 1, valueString="1,200 mg/g")], "is not a number"),
    ],
)
def test_no_risk_and_which_test_is_needed(results, words):
    assert words in refused(judge(*results))


def test_results_at_their_greatest_age():
    assert judge(lab(EGFR, 30, 600), lab(EGFR, 30, 365), lab(ACR, 100, 1095)).risks


@pytest.mark.parametrize(
    ("urine", "acr"),
    [
        ([lab(ACR, 10, 5, "mg/mmol{creat}")], 88.4),
        ([lab(ACR, 50, 900), lab(PCR, 500, 5)], 50),
        ([lab(ACR, 50, 1200), lab(PCR, 0.5, 5, "g/g")], math.exp(5.392)),
        ([lab(ACR, value, 5) for value in (10, 20, 90)], 20),
        ([lab(ACR, 3, 5, comparator="<")], 1.5),
        ([lab(ACR, None, 5, valueString=">300 mg/g")], 300),
        ([lab(DIPSTICK, None, 5, valueCodeableConcept=coded("167276005"))], 337.4),
        ([lab(DIPSTICK, None, 5, valueString=grade) for grade in ("Negative", "2+")], 11.9),
        ([lab("5804-0", 30, 5, "mg/dL")], 66.6),
    ],
)
def test_albuminuria(urine, acr):
    assert used(judge(BEFORE, LATEST, *urine), "acr_mg_g") == pytest.approx(acr, rel=3e-3)


def test_the_eight_variable_worked_case_in_si_units():
    woman = patient(gender="female", birthDate=ago(27394))
    blood = [lab("1751-7", 34, 1, "g/L"), lab("14879-1", 5.1 * 0.3229, 1, "mmol/L"), lab("2028-9", 20, 1, "meq/L")]
    results = [lab(EGFR, 21, 200), lab(EGFR, 20, 1), lab(ACR, 500, 1), *blood]
    assert "needs an outpatient serum calcium" in refused(judge(*results, model=KFRE8, who=woman))
    found = judge(*results, lab("2000-8", 8.6 * 0.2495, 1, "mmol/L"), model=KFRE8, who=woman)
    assert found.risks[0].estimate == pytest.approx(0.320880, abs=1e-5)


def worded(text):
    return resource("Condition", code={"text": text})


@pytest.mark.parametrize(
    ("conditions", "diabetes"),
    [
        ([condition("44054006")], "yes"),
        ([condition("E11.22", ICD10, "confirmed")], "yes"),
        ([condition("44054006", clinicalStatus=coded("remission"))], "yes"),
        *(([condition("44054006", verification=v)], "no") for v in ("refuted", "entered-in-error", "differential")),
        ([condition("160245001")], "no"),
        ([condition("709044004"), worded("Prediabetes"), worded("Family history of diabetes")], "no"),
        ([resource("Condition", code=coded("R73.9", ICD10) | {"text": "Borderline diabetes"})], "no"),
        ([], None),
        ([worded("Gout")], None),
        ([condition("709044004"), worded("Type 2 diabetes")], None),
        ([condition("709044004"), worded("Type 2 diabetes, at high risk of foot ulcer")], None),
        ([condition("709044004"), worded("At high risk of diabetes")], "no"),
    ],
)
def test_diabetes_is_no_only_by_a_list_that_can_be_read(conditions, diabetes):
    found = judge(*ckd(), *conditions, model=KFRE6)
    if diabetes:
        assert used(found, "diabetes") == diabetes
    else:
        assert "needs a coded list of diagnoses" in refused(found)


@pytest.mark.parametrize(
    ("records", "words"),
    [
        ([condition("Z99.2", ICD10)], "dialysis"),
        ([condition("N18.6", ICD10, "provisional")], "end-stage"),
        ([condition("Z94.0", ICD10)], "transplant"),
        ([procedure("70536003", 4000)], "transplant"),
        ([procedure("302497006", 30)], "dialysis"),
        ([procedure("302497006", 300, "in-progress")], "dialysis"),
        ([procedure("302497006", days) for days in (300, 200)], "dialysis"),
        ([encounter("AMB", 2, 2, type=[{"text": "Haemodialysis"}])], "dialysis"),
        ([worded("Dependence on peritoneal dialysis")], "dialysis"),
        ([worded("History of renal transplant")], "transplant"),
        ([resource("Condition", code=coded("E11.22", ICD10) | {"text": "Diabetes with CKD on dialysis"})], "dialysis"),
        *(
            ([resource("Procedure", code=coded(code, "http://hl7.org/fhir/sid/icd-9-cm"))], why)
            for code, why in {"55.69": "transplant", "5569": "transplant", "585.6": "dialysis"}.items()
        ),
        ([resource("Procedure", code=coded("0TY00Z0", ICD10))], "transplant"),
        ([resource("Procedure", code=coded("90935-26", "http://www.ama-assn.org/go/cpt"))], "dialysis"),
        ([encounter("AMB", 2, 2, reasonCode=[coded("Z99.2", ICD10)])], "dialysis"),
        *(
            ([worded(text)], "dialysis")
            for text in (
                "Haemodialysis via arteriovenous fistula",
                "On home hemodialysis, fistula in left arm",
                "On dialysis, at risk of falls",
                "Haemodiafiltration",
                "CAPD peritonitis",
                "CKD 5 on HD",
                "CKD 5D",
                "CKD stage G5D",
                "HD MWF",
                "HD",
                "CKD 5 - HD",
                *("Maintenance HD", "HD 3x/week", "Receiving HD", "HD (MWF)", "Missed HD", "CKD 5D/PD", "On PD, no HD"),
                *("Peritoneal dialysis, may need HD", "Hemodialysis, no dialysis complications", "No HD since Monday"),
                "Started HD 2024",
                "On HD, may need new access",
                "HD via fistula",
                "On PD",
                "ESRF",
            )
        ),
        *(
            ([worded(text)], "transplant")
            for text in (
                "Kidney transplant recipient, annual assessment",
                "Post kidney transplant evaluation",
                "Transplantation of kidney from living kidney donor",
                "Kidney and pancreas transplant",
                "Kidney-pancreas transplantation",
                "Kidney replaced by transplant",
                "Renal graft dysfunction",
                "s/p DDKT",
                "s/p LURT, annual assessment",
                "Kidney txp 2019",
                "KTx 2012",
            )
        ),
        *(
            ([worded(text)], None)
            for text in (
                "Creation of fistula for dialysis",
                "CKD 5, not yet on dialysis",
                "Advice on dialysis planning",
                "At high risk of needing dialysis",
                "Kidney transplant evaluation",
                "Listed for DDKT",
                "CKD 5, not yet on HD",
                "CKD 5 due to IgA nephropathy",
                "IHD, ADHD",
                "CKD stage 5 d/t diabetes",
                "CKD stage 4, no HD needed",
                "CKD 4, may need HD in future",
                "Huntington disease (HD)",
                "Influenza vaccine, Fluzone HD",
                "Lymphoma, s/p HD chemotherapy",
                "On PD-1 inhibitor",
                "Liver transplant, chronic kidney disease",
            )
        ),
        ([condition("428982002", id="hd")], "See Condition/hd."),
        ([procedure("302497006", 700)], None),
        ([procedure("70536003", 30, "not-done")], None),
        ([condition("Z99.2", ICD10, "refuted")], None),
        ([worded("Awaiting transplantation of kidney"), worded("CKD 4, not on dialysis")], None),
    ],
)
def test_dialysis_and_transplants(records, words):
    found = judge(*ckd(), *records)
    assert words in refused(found) if words else found.risks


@pytest.mark.parametrize(
    ("elements", "words"),
    [
        ({"deceasedBoolean": True}, "has died"),
        ({"deceasedDateTime": ago(-1)}, "has died"),
        ({"gender": "unknown"}, "needs the patient's sex"),
        ({"birthDate": None}, "needs the patient's birth date"),
        ({"birthDate": ago(6000)}, "the model is for age 18 or over"),
        ({"birthDate": ago(-400)}, "age is impossible"),
    ],
)
def test_patients_who_get_no_risk(elements, words):
    assert words in refused(judge(*ckd(), who=patient(**elements)))


def test_as_of_sees_nothing_later():
    later = [lab(EGFR, 12, 4), condition("Z99.2", ICD10, onsetDateTime=ago(3))]
    found = judge(*ckd(), *later, who=patient(deceasedDateTime=ago(1)), as_of=date.fromisoformat(ago(5)))
    assert used(found, "egfr") == 30
    with pytest.raises(InputError, match="in the future"):
        judge(*ckd(), as_of=date.fromisoformat(ago(-1)))


@pytest.mark.parametrize(
    "part",
    [
        bundle(link=[{"relation": "next", "url": "urn:x"}]),
        bundle(link=[{"relation": "previous", "url": "urn:x"}]),
        bundle(BEFORE, total=2),
        bundle(total=1, entry=[{"resource": encounter("AMB"), "search": {"mode": "include"}}]),
        bundle(entry=[{"response": {"status": "403 Forbidden"}}]),
        {"resourceType": "OperationOutcome", "issue": [{"severity": "warning", "code": "incomplete"}]},
    ],
)
def test_part_of_a_history_is_not_taken_for_the_whole(part):
    with pytest.raises(IncompleteError):
        judge(*ckd(), part)


@pytest.mark.parametrize(
    ("extra", "words"),
    [
        (patient(id="p2"), "2 Patient resources"),
        (lab(EGFR, 20, 1, subject={"reference": "Patient/p2"}), "not the Patient"),
        (lab(EGFR, 20, 1, subject={"identifier": {"value": "7"}}), "not the Patient"),
        (LATEST | {"status": "entered-in-error"}, "have one id"),
    ],
)
def test_muddled_charts(extra, words):
    with pytest.raises(InputError, match=words):
        judge(*ckd(), extra)


def test_a_resource_sent_twice_counts_once():
    assert used(judge(*ckd(), LATEST, lab(EGFR, 32, 10)), "egfr") == 31


def diagnosed_at_a_visit(days, visit=None):
    return condition(
        "E11.9",
        ICD10,
        recordedDate=ago(days),
        category=[coded("encounter-diagnosis", "http://terminology.hl7.org/CodeSystem/condition-category")],
        encounter=visit and {"reference": f"Encounter/{visit['id']}"},
    )


@pytest.mark.parametrize(
    ("days", "expected"),
    [([400], "no"), ([400, 400], "no"), ([400, 401], "yes"), ([400, 1130], "yes"), ([400, 1131], "no")],
)
def test_diabetes_takes_two_encounter_diagnoses_within_two_years(days, expected):
    assert used(judge(*ckd(), *map(diagnosed_at_a_visit, days), model=KFRE6), "diabetes") == expected


def test_one_diagnosis_of_diabetes_is_enough_in_hospital_or_on_the_problem_list():
    stay = encounter("IMP", 402, 399)
    assert used(judge(*ckd(), stay, diagnosed_at_a_visit(400, stay), model=KFRE6), "diabetes") == "yes"
    assert used(judge(*ckd(), condition("E11.9", ICD10), model=KFRE6), "diabetes") == "yes"


def test_over_90_days_below_10_is_kidney_failure_already():
    before = [lab(EGFR, 12, 300), URINE, lab(EGFR, 9, 10)]
    assert used(judge(*before, lab(EGFR, 9.5, 100)), "egfr") == 9
    assert "kidney failure" in refused(judge(*before, lab(EGFR, 9.5, 101)))


@pytest.mark.parametrize(
    "zero", [lab(ACR, 0, 1), lab(CREATININE, 0.0, 1), lab(ACR, None, 1, valueString="0,0 mg/g"), lab(EGFR, 0, 1)]
)
def test_a_result_of_zero_is_no_measurement(zero):
    found = judge(*ckd(), zero)
    assert (used(found, "egfr"), used(found, "acr_mg_g")) == (30, 100)
    assert "Left out: 1 result of exactly 0, which stands for no measurement." in found.notes


def test_a_dipstick_of_zero_is_negative():
    assert used(judge(BEFORE, LATEST, lab(DIPSTICK, 0, 1, "mg/dL")), "acr_mg_g") == pytest.approx(11.9, abs=0.05)


def test_an_optional_acr_may_be_missing_or_old_but_not_in_doubt():
    stand_in = IfMissing(value=100, indicator="no urine test")
    model = KFRE.replace(inputs=[i.replace(if_missing=stand_in) if i.name == "acr_mg_g" else i for i in KFRE.inputs])
    for urine in ([], [lab(ACR, 900, 1096)], [lab(ACR, 0, 1)]):
        found = judge(BEFORE, LATEST, *urine, model=model)
        assert found.risks[-1].estimate == pytest.approx(0.104688, abs=1e-6)
        assert "a urine test would sharpen the risk" in found.notes[0]
    assert "clearly disagrees" in refused(judge(*ckd(), lab(PCR, 4500, 1), model=model))


def test_a_history_models_trends_come_from_the_chart():
    names = ("egfr_mean", "egfr_slope", "log_acr_mean", "admissions")
    model = KFRE.replace(inputs=(*KFRE.inputs, *(Input.of(CONCEPTS[name]) for name in names)))
    stays = [encounter("IMP", 100, 95), encounter("IMP", 94, 90), encounter("IMP", 400, 399), encounter("EMER", 50, 50)]
    found = judge(lab(EGFR, 36, 375), LATEST, URINE, lab(ACR, 400, 375), lab(EGFR, 22, 97), *stays, model=model)
    # With the weights 1/2 and 1, sum(w dt dy) is -2 and sum(w dt^2) is 1/3. A stay that follows on is the same one.
    expected = [(36 + 2 * 30) / 3, -2 / (1 / 3 + 1), (math.log(400) + 2 * math.log(100)) / 3, 1]
    assert [used(found, name) for name in names] == pytest.approx(expected, rel=1e-3)
    assert f"from 2 days' results since {ago(375)}" in found.findings["egfr_slope"].shown


def test_a_model_trained_at_entry_is_for_the_year_after_the_index():
    def chart(index):
        return lab(EGFR, 34, index + 100), lab(EGFR, 33, index), LATEST, URINE

    assert judge(*chart(366), model=changed(study="prognosis")).risks
    assert "cohort --study dynamic" in refused(judge(*chart(367), model=changed(study="prognosis")))
    assert judge(*chart(367), model=changed(study="dynamic")).risks


def search(query, *resources):
    return bundle(*resources, type="searchset", link=[{"relation": "self", "url": f"https://ehr.example/fhir/{query}"}])


@pytest.mark.parametrize(
    "sent",
    [
        [search("Observation?patient=1", *ckd()), *map(search, ("Condition?x", "Procedure/_search", "Encounter"))],
        [search("Patient/1/$everything", *ckd())],
        [search("Patient?" + "&".join(f"_revinclude={kind}:patient" for kind in CLINICAL_TYPES), *ckd())],
    ],
)
def test_a_search_that_found_nothing_shows_that_there_is_nothing(sent):
    found = judge(*sent, model=KFRE6)
    assert used(found, "diabetes") == "no"
    assert "was sent" not in " ".join(found.notes)


@pytest.mark.parametrize(
    "sent",
    [
        [search("Observation?patient=1&code=33914-3", *ckd())],
        [search("Patient/1/%24everything?_type=Observation,Encounter", *ckd())],
        [search("Observation", *ckd()), *map(search, ("Condition?code=E11", "Procedure", "Encounter"))],
    ],
)
def test_a_search_that_was_never_made_gives_no_risk(sent):
    with pytest.raises(IncompleteError, match="no search for Condition"):
        judge(*sent)


def test_links_say_nothing_of_a_bundle_that_was_added_to():
    assert judge(search("Observation?patient=1", *ckd(), encounter("AMB", 5, 5))).risks
