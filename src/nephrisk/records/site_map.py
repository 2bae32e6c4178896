"""A site's own spellings and codes, from its map file."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, ValidationInfo, field_validator, model_validator

from nephrisk.arguments import Location
from nephrisk.clinical.actions import TRIGGERS, Trigger
from nephrisk.clinical.codes import SYSTEMS, CodeList, code_lists, system_of, unwrapped
from nephrisk.clinical.lab_tests import TESTS
from nephrisk.errors import InputError
from nephrisk.stats.plain import message_of
from nephrisk.tables.specifications import read_toml
from nephrisk.tables.spellings import value_key

IGNORE = "ignore"


def key(spelling: object) -> str:
    """Letter case and outer spaces don't matter, and a missing value is blank."""
    return "" if spelling is None else str(spelling).strip().lower()


def word_key(spelling: str) -> str:
    """Nor, in a word, do full-width letters, spare spaces or a last period."""
    return value_key(unwrapped(spelling)).removesuffix(".")


def meaning_of(spelling: str, mapped: Mapping[str, str], ours: Mapping[str, str]) -> str | None:
    """By the site's map, or else by our own words."""
    return mapped.get(key(spelling)) or mapped.get(word_key(spelling)) or ours.get(word_key(spelling))


class SiteMap(BaseModel):
    """Each table goes from the site's spelling to ours, or to "ignore"."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    dates: Literal["day-first", "month-first"] | None = None
    max_unusable: float = Field(0.05, ge=0, le=1)
    observation_periods: Literal["use", "ignore"] | None = None
    accept_surge: bool = False
    columns: dict[str, dict[str, str]] = {}
    tests: dict[str, str] = {}
    units: dict[str, dict[str, str]] = {}
    values: dict[str, dict[str, str]] = {}
    settings: dict[str, Literal["outpatient", "inpatient", "emergency", "problem_list", "ignore"]] = {}
    sexes: dict[str, Literal["female", "male", "ignore"]] = {}
    kinds: dict[str, Literal["dialysis", "transplant", "ignore"]] = {}
    systems: dict[str, str] = {}
    codes: dict[str, dict[str, Any]] = {}
    actions: dict[str, Trigger] = TRIGGERS

    @field_validator("actions", mode="before")
    @classmethod
    def _over_the_defaults(cls, own: Any) -> Any:
        if not (isinstance(own, dict) and all(name in TRIGGERS and isinstance(own[name], dict) for name in own)):
            raise ValueError(f"set risk, egfr or acr_mg_g under [actions.NAME], for {', '.join(TRIGGERS)}")
        return {name: trigger.model_dump() | own.get(name, {}) for name, trigger in TRIGGERS.items()}

    @field_validator("tests", "settings", "sexes", "kinds", "systems")
    @classmethod
    def _keyed(cls, table: dict[str, Any]) -> dict[str, Any]:
        return {key(theirs): ours for theirs, ours in table.items()}

    @field_validator("columns")
    @classmethod
    def _named(cls, columns: dict[str, dict[str, str]]) -> dict[str, dict[str, str]]:
        for table, names in columns.items():
            if blank := [ours for ours, theirs in names.items() if not theirs.strip(" .")]:
                raise ValueError(f"give your own column's name for {blank[0]} in [columns.{table}], or drop the line")
        return columns

    @field_validator("tests", "units", "values")
    @classmethod
    def _known_tests(cls, table: dict[str, Any], field: ValidationInfo) -> dict[str, Any]:
        for name in set(table.values()) - {IGNORE} if field.field_name == "tests" else table:
            if name not in TESTS:
                raise ValueError(f"{name!r} is not one of the tests {', '.join(TESTS)}")
        return table

    @field_validator("units")
    @classmethod
    def _known_units(cls, units: dict[str, dict[str, str]]) -> dict[str, dict[str, str]]:
        for name, table in units.items():
            for ours in table.values():
                if ours != IGNORE and not TESTS[name].known_unit(ours):
                    raise ValueError(f"{ours!r} is no unit of {name}; use one of {', '.join(TESTS[name].units)}")
        return {name: cls._keyed(table) for name, table in units.items()}

    @model_validator(mode="after")
    def _known_lists(self) -> Self:
        for name in self.codes:
            if name not in code_lists():
                raise ValueError(f"there is no code list {name!r} to replace; they are {', '.join(code_lists())}")
        known = {IGNORE, *(system for each in self.code_lists().values() for system in each.codes)}
        for ours in self.systems.values():
            if not system_of(ours) and key(ours) not in known:
                raise ValueError(f"{ours!r} is no code system; use {', '.join(SYSTEMS)}, one in [codes], or ignore")
        return self

    def own_system(self, spelling: str) -> str | None:
        """A code system that nephrisk has no name for, if some list has codes in it."""
        return key(spelling) if any(key(spelling) in own.codes for own in self.code_lists().values()) else None

    def code_lists(self) -> dict[str, CodeList]:
        return {**code_lists(), **{name: CodeList.read(name, entry) for name, entry in self.codes.items()}}


def read_site_map(source: Location | Mapping[str, Any] | None, **overrides: Any) -> SiteMap:
    """From a TOML file or its contents, with any `overrides` that are not None."""
    if isinstance(source, str | os.PathLike):
        if not Path(source).is_file():
            raise InputError(f"There is no map file {source}. Check the path.")
        source = read_toml(Path(source), "docs/records.md")
    try:
        return SiteMap(**{**(source or {}), **{name: value for name, value in overrides.items() if value is not None}})
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"][:2])) or "[codes] or [systems]"
        problem = message_of(first)
        if first["type"] == "extra_forbidden":
            known = Trigger if first["loc"][0] == "actions" else SiteMap
            problem = f"unknown name; use {', '.join(known.model_fields)}"
        raise InputError(f"In the map, at {place}: {problem}.") from None
