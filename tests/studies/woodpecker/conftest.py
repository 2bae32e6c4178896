import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def clinic():
    """Simulated patients, with their score by the paper's rule, whose two-year risk is a known logistic curve of it."""
    random, n = np.random.default_rng(0), 4000
    frame = pd.DataFrame(
        {
            "age": random.integers(30, 90, n),
            "sex": random.choice(["female", "male"], n),
            "egfr": random.integers(8, 90, n),
            "acr_mg_g": random.choice([5, 50, 299, 300, 900], n),
            "smoking": random.binomial(1, 0.2, n),
            "comorbidities": random.integers(0, 8, n),
        }
    )
    stage = sum((frame.egfr < cut).astype(int) for cut in (60, 30, 15))
    frame["by_hand"] = (
        0.048 * frame.age
        + 0.45 * (frame.sex == "male")
        + 0.49 * stage
        + 1.04 * (frame.acr_mg_g >= 300)
        + 0.72 * frame.smoking
        + 0.49 * frame.comorbidities.clip(upper=5)
    )
    frame["true_risk"] = 1 / (1 + np.exp(6.5 - frame.by_hand / 1.229))
    death, leaving = random.exponential(2 / -np.log1p(-frame.true_risk)), random.uniform(0, 8, n)
    return frame.assign(death_time_years=np.minimum(death, leaving), death=(death < leaving).astype(int))


@pytest.fixture
def patients(clinic):
    return clinic.drop(columns=["death", "death_time_years"])
