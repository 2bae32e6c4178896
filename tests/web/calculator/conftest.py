"""Models that between them use every term, form and option, and a patient's way through the page."""

import re

import numpy as np
import pytest

from nephrisk import calculator, load_model
from nephrisk.clinical.variables import CONCEPTS
from nephrisk.model import (
    Failure,
    IfMissing,
    Input,
    Limit,
    Model,
    Origin,
    Outcome,
    Part,
    Performance,
    PointScale,
    Population,
    Recalibration,
)
from nephrisk.model import Testing as Tested
from nephrisk.stats.forms import CoxForm, CoxPeriod, ForestForm, LinearForm, MixForm
from nephrisk.stats.intervals import Variance
from nephrisk.stats.terms import Clip, Cut, Log, Product, Scale, Spline, Sum, indicator

TERMS = (
    Log(name="log_acr", of="acr_mg_g", floor=0.1),
    Clip(name="capped", of="age", low=30, high=90),
    Clip(name="floored", of="egfr", low=18),
    Scale(name="a", of="capped", center=70, scale=15),
    Scale(name="g", of="floored", center=35, scale=12),
    Scale(name="u", of="log_acr", center=4, scale=2.5),
    Spline(name="s0", of="g", knots=(-1, -0.4, 0.2, 1), index=0),
    Spline(name="s1", of="g", knots=(-1, -0.4, 0.2, 1), index=1),
    Product(name="ag", of=("a", "g", "sex")),
    Cut(name="stage", of="egfr", cuts=(30,), values=(0, 1)),
    Sum(name="x", of=("a", "g", "u", "s0"), weights=(0.3, -0.4, 0.3, 0.05), constant=0.1),
)
USED = ("a", "g", "u", "s0", "s1", "ag")
BOTH = ("kidney_failure", "death_before_kidney_failure")
ADULTS = Limit(input="age", ranges=((18, None),))


def cox(random, causes, stratum=None):
    hazards = random.uniform(0, 0.006, (causes, 2 if stratum else 1, 60))
    hazards[:, :, 7] = 0
    return CoxForm(
        terms=USED,
        stratum=stratum,
        coefficients=random.normal(0, 0.3, (causes, len(USED))),
        centers=random.normal(0, 0.2, len(USED)),
        hazards=hazards,
        horizon_steps=(12, 24, 36, 48, 60),
    )


def forest(random, trees=20, depth=6):
    size, inner = 2 ** (depth + 1) - 1, 2**depth - 1
    tree, node = np.divmod(np.arange(trees * size), size)
    feature = np.where(node < inner, random.integers(0, 3, node.size), -1)
    return ForestForm(
        terms=("age", "g", "u"),
        roots=np.arange(trees) * size,
        feature=feature,
        # Patients' ages are whole numbers too, so some fall exactly on a threshold.
        threshold=np.where(feature == 0, random.integers(40, 90, node.size), random.normal(size=node.size)),
        child=np.where(node < inner, tree * size + 2 * node + 1, tree * (inner + 1) + node - inner),
        leaves=random.uniform(0, 0.09, (trees * (inner + 1), 2, 5)).cumsum(axis=2),
    )


def variance(random):
    return Variance(
        terms=("a", "u"),
        centers=(0.1, -0.2),
        factor=random.normal(0, 0.1, (5, 3, 3)),
        correction=random.normal(0, 0.5, (5, 4)),
        limits=np.tile([-0.7, 0.6], (5, 1)),
    )


def prognosis(parts, outcomes=None, horizons=(1, 2, 3, 4, 5), testing=None, failures=()):
    trained = {"age": (35, 95), "acr_mg_g": (2, 3000)}
    return Model(
        name="test model",
        population=Population(
            description="Adults at their first documented G3b or G4.",
            limits=(ADULTS, Limit(input="egfr", ranges=((15, 45),))),
            egfr_equation="2021",
        ),
        inputs=[Input.of(CONCEPTS[name], trained.get(name)) for name in ("age", "sex", "egfr", "acr_mg_g")],
        terms=TERMS,
        horizons=horizons,
        parts=[Part(outcomes=names, form=form) for names, form in parts.items()],
        outcomes=outcomes or {name: Outcome() for names in parts for name in names},
        origin=Origin(study="prognosis", source="Northtown", period="entered 2010 to 2018", people=12345),
        testing=testing,
        failures=failures,
    )


def updated(random, change):
    """By temporal recalibration."""
    own = variance(random).replace(recalibration=random.normal(0, 0.1, (5, 2, 2)))
    model = prognosis({BOTH[:1]: cox(random, 2)}, {BOTH[0]: Outcome(variance=own)})
    return model.replace(parts=(model.parts[0].replace(hazards=(change, change.replace(slope=0.8))),))


def optional(random):
    """ACR and diabetes may be missing, and the coefficients change after one year and within the third."""
    model = prognosis({("kidney_failure",): cox(random, 2, "stage"), ("death",): cox(random, 1)})
    *required, acr = model.inputs
    acr = acr.replace(if_missing=IfMissing(value=30, indicator="no acr"))
    diabetes = Input.of(CONCEPTS["diabetes"]).replace(if_missing=IfMissing(value=0, indicator="no diabetes entry"))
    terms, parts = (*USED, "no acr", "diabetes", "no diabetes entry"), []
    for part in model.parts:
        first, *later = random.normal(0, 0.3, (3, part.form.shape[0], len(terms)))
        periods = [CoxPeriod(start=start, coefficients=own) for start, own in zip((12, 30), later, strict=True)]
        form = part.form.replace(terms=terms, centers=[0] * len(terms), coefficients=first, later_periods=periods)
        parts.append(part.replace(form=form))
    return model.replace(inputs=(*required, acr, diabetes), parts=parts)


def history(random):
    """For any day, with trends and optional tests. Only kidney failure has intervals."""
    model = prognosis(
        {("kidney_failure",): cox(random, 2), ("death",): cox(random, 1)},
        {"kidney_failure": Outcome(variance=variance(random)), "death": Outcome()},
    )
    stand_ins = {"acr_mg_g": 30, "log_acr_mean": 3.4, "albumin_g_dl": 4, "hemoglobin_g_dl": 12}
    centers = {
        "egfr_mean": 35,
        "egfr_slope": 0,
        "albumin_g_dl": 4,
        "hemoglobin_g_dl": 12,
        "log_acr_mean": 4,
        "admissions": 0,
    }
    inputs = [
        each.replace(if_missing=IfMissing(value=stand_ins[each.name], indicator=f"no {each.name}"))
        if each.name in stand_ins
        else each
        for each in (*model.inputs, *(Input.of(CONCEPTS[name]) for name in centers))
    ]
    centers |= {f"no {name}": 0 for name in stand_ins}
    parts = []
    for part in model.parts:
        more = random.normal(0, 0.03, (part.form.shape[0], len(centers)))
        form = part.form.replace(
            terms=(*USED, *centers),
            centers=[*part.form.centers, *centers.values()],
            coefficients=np.hstack([part.form.coefficients, more]),
        )
        parts.append(part.replace(form=form))
    limits = (ADULTS, Limit(input="egfr", ranges=((None, 60),)))
    population = model.population.replace(description="Adults with G3b to G5.", limits=limits, study="dynamic")
    return model.replace(inputs=inputs, parts=parts, population=population)


def claims(random):
    """Some 50 inputs of every kind, a point scale, and neither eGFR nor age."""
    flags = [Input(name=f"f{n}", label=f"Condition number {n}", kind="yes_no", possible=(0, 1)) for n in range(45)]
    others = [
        Input(name="region", label="Region", kind="category", levels=tuple("abcdefgh"), possible=(0, 7)),
        Input(name="plan", label="Plan", kind="category", levels=("private", "public", "other"), possible=(0, 2)),
        Input(name="change", label="Change in weight", unit="kg", possible=(-50, 50), trained=(-10, 10)),
        *(Input.of(CONCEPTS[name]) for name in ("calcium_mg_dl", "bicarbonate_mmol_l")),
    ]
    names = [*(each.name for each in flags), "south", "plan", "change", "calcium_mg_dl"]
    return Model(
        name="claims",
        population=Population(description="Adult members.", limits=(ADULTS,)),
        inputs=others + flags,
        terms=(
            indicator("south", "region", 3),
            Sum(name="x", of=names, weights=random.normal(0, 0.12, len(names)), constant=-1),
            Scale(name="points", of="x", center=-5, scale=0.8),
        ),
        horizons=(1,),
        parts=(Part(outcomes=("hyperkalemia",), form=LinearForm(score="x", link="logit", intercepts=(-1,))),),
        outcomes={"hyperkalemia": Outcome()},
        scale=PointScale(term="points", cuts=(4, 6), tiers=("low", "intermediate", "high")),
        origin=Origin(study="hyperkalemia", simulated=True),
    )


@pytest.fixture(scope="session")
def models():
    random = np.random.default_rng(0)
    testing = Tested(
        method="out of sample",
        performance=[
            Performance(outcome=outcome, horizon=horizon, metric=metric, estimate=0.81, lower=0.78, upper=0.84)
            for outcome in ("kidney_failure", "death")
            for horizon in range(1, 6)
            for metric in ("auc", "brier", "ipa", "oe_ratio")
        ],
    )
    failures = [
        Failure(
            text=f"The risk of death from any cause is too high at site {site}, at 1 to 5 years (observed over "
            "expected 0.71), and too low for people aged 85 or over, at 2 to 5 years (observed over expected 1.32).",
            outcome="death",
        )
        for site in "ABCDE"
    ]
    # So strong that the two risks would pass 1, and uneven, so that they would fall with time.
    stretch = Recalibration(slope=1.3, intercepts=(1.5, 0.2, 1.6, 1.9, 2.4))

    def linear(link, *intercepts):
        return LinearForm(score="x", link=link, intercepts=intercepts)

    members = (cox(random, 2, "sex"), forest(random))
    single = (linear("identity", 0, 0.2), linear("logit", -2, -1), linear("cloglog", -3, -1))
    return {
        "cox": prognosis(
            {("kidney_failure",): cox(random, 2, "stage"), ("death",): cox(random, 1)},
            {name: Outcome(variance=variance(random)) for name in ("kidney_failure", "death")},
            testing=testing,
            failures=failures,
        ),
        "forest": prognosis({BOTH: forest(random)}, {name: Outcome(variance=variance(random)) for name in BOTH}),
        "mix": prognosis({BOTH: MixForm(weights=(0.3, 0.7), members=members)}),
        "recalibrated": prognosis(
            {BOTH: cox(random, 2)},
            {BOTH[0]: Outcome(recalibration=stretch, variance=variance(random)), BOTH[1]: Outcome()},
        ),
        "updated": updated(random, stretch),
        **{form.link: prognosis({("stroke",): form}, horizons=(0.5, 10)) for form in single},
        "linear mix": prognosis({("death",): MixForm(weights=(0.5, 0.2, 0.3), members=single)}, horizons=(1, 2)),
        "claims": claims(random),
        "optional": optional(random),
        "history": history(random),
        "kfre8": load_model("kfre8-original"),
    }


class Visit:
    """The page, used through its roles and labels as a person would."""

    def __init__(self, page):
        self.page = page

    def choose(self, group, choice):
        self.page.get_by_role("radiogroup", name=group, exact=True).get_by_role(
            "radio", name=choice, exact=True
        ).check()

    def box(self, label):
        return self.page.get_by_role("textbox", name=label, exact=True)

    def type(self, label, text, unit=None):
        if unit:
            self.choose(f"Unit of {label}", unit)
        self.box(label).fill(text)

    def press(self, button):
        self.page.get_by_role("button", name=button).click()

    def patient(self):
        self.type("Age", "80")
        self.choose("Sex", "Male")
        self.type("eGFR", "30")
        self.type("ACR", "100", "mg/g")
        return self

    def current_patient(self):
        self.patient().type("Hospital admissions in the last year", "0")
        return self

    def dated(self, test, latest, *earlier):
        for number, (text, day) in enumerate(earlier, 1):
            self.press(f"Add an earlier {test}")
            self.type(f"Earlier {test} {number}", text)
            self.type(f"Date of earlier {test} {number}", day)
        self.type(f"Date of the latest {test}", latest)
        return self

    def member(self):
        self.page.get_by_role("combobox", name="Region").select_option(label="D")
        self.choose("Plan", "Public")
        self.type("Change in weight", "-2,5")
        self.type("Calcium", "2.3", "mmol/L")
        self.type("Bicarbonate", "24")
        self.choose("Condition number 3", "Yes")
        self.press("Answer No to the remaining")
        return self

    def printed(self, copy, pages=1):
        """The text that a print button puts on paper, on which it must fill so many pages."""
        self.page.emulate_media(media="screen")
        self.page.evaluate("() => { window.print = () => {}; }")
        self.press(copy)
        self.page.emulate_media(media="print")
        for paper in ("A4", "Letter"):
            assert len(re.findall(rb"/Type\s*/Page\b", self.page.pdf(format=paper))) == pages
        return self.page.locator("body").inner_text()

    @property
    def figures(self):
        return self.page.evaluate(
            "Object.fromEntries([...document.querySelectorAll('data')].map(d => [d.dataset.name, Number(d.value)]))"
        )

    @property
    def result(self):
        return self.page.locator("#result").inner_text()


@pytest.fixture
def visit(chromium, tmp_path):
    """Open a Model's page from its file. Any script error, blocked content or further request fails the test."""
    context = chromium.new_context()
    context.set_default_timeout(15_000)
    complaints = []

    def open_page(model, width=1280, **options):
        file = tmp_path / f"{len(context.pages)}.html"
        calculator(model, file, **options)
        page = context.new_page()
        page.set_viewport_size({"width": width, "height": 800})
        page.on("pageerror", lambda error: complaints.append(error))
        page.on("console", lambda message: complaints.append(message.text))
        page.on("request", lambda request: request.url == file.as_uri() or complaints.append(request.url))
        page.goto(file.as_uri())
        page.get_by_text("The result appears here").wait_for()
        return Visit(page)

    yield open_page
    context.close()
    assert not complaints
