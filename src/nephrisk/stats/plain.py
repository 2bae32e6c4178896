"""The base of everything that is stored: checked, immutable data that holds no code."""

from collections.abc import Callable, Mapping
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import (
    BaseModel,
    ConfigDict,
    PlainSerializer,
    PlainValidator,
    SerializationInfo,
    ValidationError,
    ValidationInfo,
)


class Plain(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    def replace(self, **changes: Any) -> Self:
        """A checked copy with some fields changed."""
        return type(self)(**{**dict(self), **changes})

    def __eq__(self, other: object) -> bool:
        return isinstance(other, type(self)) and self.model_dump() == other.model_dump()


def require(condition: object, expected: str) -> None:
    """A validator's check."""
    if not condition:
        raise ValueError(f"expected {expected}")


def message_of(problem: Mapping[str, Any]) -> str:
    """The words of one of pydantic's errors, without its prefix or a full stop."""
    return str(problem["msg"]).removeprefix("Value error, ").rstrip(".")


def first_problem(error: ValidationError) -> str:
    """Where the data are wrong and how, without echoing them. Lists count from 1."""
    problem = error.errors(include_input=False)[0]
    place = " ".join(str(step + 1) if isinstance(step, int) else step for step in problem["loc"])
    message = "unknown key" if problem["type"] == "extra_forbidden" else message_of(problem)
    return f"{place}: {message}" if place else message


def _array_of(dtype: str) -> Callable[[Any, ValidationInfo], NDArray[Any]]:
    def validate(value: Any, info: ValidationInfo) -> NDArray[Any]:
        if isinstance(value, dict) and info.context:
            value = info.context["read_array"](value)
        array = np.asarray(value)
        require(np.can_cast(array.dtype, dtype, "same_kind"), f"an array of {np.dtype(dtype).name}")
        with np.errstate(over="ignore"):
            array = np.array(array, dtype, order="C")
        require(np.isfinite(array).all(), "finite numbers")
        array.flags.writeable = False
        return array

    return validate


def _serialize(array: NDArray[Any], info: SerializationInfo) -> Any:
    return info.context["write_array"](array) if info.context else array.tolist()


# In JSON an array is nested lists, unless the context has `read_array` and `write_array` to keep it elsewhere.
Float64Array = Annotated[NDArray[np.float64], PlainValidator(_array_of("<f8")), PlainSerializer(_serialize)]
Float32Array = Annotated[NDArray[np.float32], PlainValidator(_array_of("<f4")), PlainSerializer(_serialize)]
Int32Array = Annotated[NDArray[np.int32], PlainValidator(_array_of("<i4")), PlainSerializer(_serialize)]
