"""A small Model with flags and a ranking. Its score is (age - 60) / 10, plus 1 for diabetes, plus the band's part."""

from nephrisk.clinical.variables import CONCEPTS
from nephrisk.model import Contributor, Flag, Input, Model, Origin, Outcome, Part, Population, Ranking
from nephrisk.stats.forms import LinearForm
from nephrisk.stats.terms import Cut, Scale, Sum

MODEL = Model(
    name="ranked",
    population=Population(description="Adults."),
    inputs=(
        Input(name="prior", label="Had it before", kind="yes_no", possible=(0, 1)),
        Input(name="band", label="Band", kind="category", levels=("low", "high", "untested"), possible=(0, 2)),
        *(Input.of(CONCEPTS[name]) for name in ("age", "diabetes")),
    ),
    terms=(
        Scale(name="by age", of="age", center=60, scale=10),
        Cut(name="by band", of="band", cuts=(0.5, 1.5), values=(0, 2, -1)),
        Sum(name="x", of=("by age", "diabetes", "by band"), weights=(1, 1, 1)),
    ),
    horizons=(1,),
    parts=(Part(outcomes=("event",), form=LinearForm(score="x", link="logit", intercepts=(-3,))),),
    outcomes={"event": Outcome()},
    flags=(Flag(input="prior", value=1, text="act now", urgent=True), Flag(input="band", value=2, text="test them")),
    ranking=Ranking(
        term="x",
        cuts=(-4, -3, -2, -1, 0, 1, 2, 3, 4),
        contributors=(
            Contributor(input="age", term="by age", average=0),
            Contributor(input="diabetes", term="diabetes", average=0.3),
            Contributor(input="band", term="by band", average=0.2),
        ),
    ),
    origin=Origin(study="test"),
)
