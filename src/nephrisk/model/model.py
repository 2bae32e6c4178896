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
    """A risk model, from `load_model` or the `.model` of a study's result. Print it for a full description.

    Attributes:
        inputs: The predictors that it needs, each with its `name`.
        outcomes: What it predicts, by name, such as "kidney_failure" and "death".
        horizons: The times at which it predicts, in years.
        population: The people that it is for. Others get no risk.
        origin: The study and the data that it came from.
        testing: Its measured performance, or None.
        failures: The known reasons to distrust it, such as a subgroup in which it is miscalibrated.
        parent: The `id` of the model that it was recalibrated from, if any.
    """

    def score(
        self, patients: Source, *, columns: Mapping[str, str] | None = None, recode: Recoding | None = None
    ) -> Prediction:
        """The same as `predict`, as arrays: the result's `risks` hold one of shape (horizons, patients) for each
        outcome.
        """
        return score(self, patients, columns, recode)

    def predict(
        self, patients: Source, *, columns: Mapping[str, str] | None = None, recode: Recoding | None = None
    ) -> pd.DataFrame:
        """Predict risks for a table of patients.

        Args:
            patients: A file, a pandas or Polars data frame, or a mapping of one patient's values.
            columns: A mapping from the column names that nephrisk expects to yours, such as {"egfr": "gfr_value"}.
            recode: A translation of codes for each column, such as {"cvd": {"blank": "no"}}.

        Returns:
            A data frame with a row for each patient, in the order given, and a probability from 0 to 1 for each outcome
            and horizon, such as `kidney_failure_5y`. A patient who gets no risk has NaN, and `note` says why.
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
