"""`nephrisk models`"""

from nephrisk.model import Model
from nephrisk.model.catalog import BUILT_INS


def models() -> dict[str, Model]:
    """The built-in Models, by name. `load_model` opens any one Model, and printing it describes it."""
    return {name: build() for name, build in BUILT_INS.items()}
