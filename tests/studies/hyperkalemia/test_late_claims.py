"""Claims for the last months arrive late, and their events with them."""

import numpy as np
import pandas as pd
import pytest
from engines import write_folder

import nephrisk


@pytest.mark.parametrize(("name", "options"), [("diagnoses", {}), ("labs", {}), ("labs", {"features_only": True})])
@pytest.mark.slow
def test_claims_that_have_not_all_arrived(small_plan, tmp_path, name, options):
    tables = {path.stem: pd.read_parquet(path) for path in small_plan[1].glob("*.parquet") if path.stem != "truth"}
    months = pd.to_datetime(tables[name]["date"]).dt.strftime("%Y-%m")
    arrived = months.map({"2017-10": 0.8, "2017-11": 0.5, "2017-12": 0.15}).fillna(1)
    tables[name] = tables[name][np.random.default_rng(0).random(len(months)) < arrived]
    records = write_folder(tables, tmp_path / "claims", "parquet")
    if options:
        members = nephrisk.cohort(records, study="hyperkalemia", baseline_year=2017, **options)
        assert any("thin out from" in caution for caution in members.cautions)
    else:
        with pytest.raises(nephrisk.InputError, match=r"thin out from (October|November) 2017"):
            nephrisk.cohort(records, study="hyperkalemia", baseline_year=2016)
