import pandas as pd
import pytest
from support import TIED

import nephrisk


@pytest.fixture(scope="package")
def patients():
    table = pd.read_csv(TIED / "cohort.csv")
    return table.assign(region=pd.Series(["north", "south", "west"]).take(table.id % 3).array)


@pytest.fixture(scope="package")
def model(patients, tmp_path_factory):
    """An ensemble, so that it has a Cox model with strata and a forest."""
    library = tmp_path_factory.mktemp("library") / "library.toml"
    library.write_text('[[cox]]\nname = "c"\nsplines = {age = 3}\nstrata = ["sex"]\n[[forest]]\nname = "f"\ntrees = 5')
    predictors = "age,sex,egfr,log_acr,region"
    trained = nephrisk.train(patients, predictors=predictors, library=library, splits=50, ensemble=True).model
    assert {member.kind for member in trained.parts[0].form.members} == {"cox", "forest"}
    return trained
