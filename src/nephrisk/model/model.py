"""The Model, as its users meet it."""

from collections.abc import Mapping

import pandas as pd

from nephrisk.arguments import Location
from nephrisk.model.content import ModelContent
from nephrisk.model.description import describe
from nephrisk.model.file import model_bytes
from nephrisk.model.prediction import Prediction, score
from nephrisk.tables import Recoding, Source, output_file


class Model(ModelContent):
    """A risk model from any study. `predict` scores patients, `save` writes its file, and `str` describes it.

    `id` tells it from any other, `parent` is the id of the Model that it was updated from, and `failures` are the
    known reasons to distrust it.
    """

    def score(
        self, patients: Source, *, columns: Mapping[str, str] | None = None, recode: Recoding | None = None
    ) -> Prediction:
        """Every patient's risks as arrays, or the reasons why they have none."""
        return score(self, patients, columns, recode)

    def predict(
        self, patients: Source, *, columns: Mapping[str, str] | None = None, recode: Recoding | None = None
    ) -> pd.DataFrame:
        """A row of risks for each patient, in order. `patients` is a file, a frame, or a mapping for one patient.

        `columns` maps our column names to yours, and `recode` your codes to ours, as in {"cvd": {"blank": "no"}}.
        Someone who gets no risk keeps their row, and `note` says why.
        """
        return self.score(patients, columns=columns, recode=recode).frame()

    def save(self, path: Location, *, force: bool = False) -> None:
        """Write the file that `load_model` opens. An existing one is replaced only with `force`."""
        with output_file(path, force=force) as draft:
            draft.write_bytes(model_bytes(self))

    def __str__(self) -> str:
        return describe(self)

    def __repr__(self) -> str:
        simulated = ", trained on simulated data" if self.origin.simulated else ""
        return f"<Model {self.name!r} for {', '.join(self.outcomes)}{simulated}>"
