"""What the report's sections share."""

import pandas as pd

from nephrisk.report import Column, formats
from nephrisk.studies.panel.results import EXTERNAL, HELD_OUT, TRAINING

SAMPLES = {TRAINING: "Training 60%", HELD_OUT: "Held-out 40%", EXTERNAL: "External cohort"}
PEOPLE, EVENTS = Column("people", "People", formats.count), Column("events", "Events", formats.count)
P_VALUE = Column("p_value", "P", formats.p_value)


def estimate(header: str, write: formats.Format, prefix: str = "") -> Column:
    return Column(f"{prefix}estimate", header, write, interval=(f"{prefix}lower", f"{prefix}upper"))


def titled(frame: pd.DataFrame) -> pd.DataFrame:
    """With each `sample` as a heading."""
    return frame.replace({"sample": SAMPLES})


def measure(name: str, header: str, write: formats.Format) -> Column:
    return Column(name, header, write, interval=(f"{name}_lower", f"{name}_upper"), why=f"{name}_note")
