"""A model's inputs, from whichever columns hold them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from nephrisk.arrays import Bools, Floats
from nephrisk.clinical.albuminuria import DIPSTICK_ACR_MG_G, acr_from_pcr
from nephrisk.clinical.egfr import EQUATIONS, USUAL_EQUATION, Equation, ckd_epi, creatinine_behind
from nephrisk.clinical.lab_tests import ALBUMINURIA_TESTS, TESTS, dipstick_grade, dipstick_position
from nephrisk.clinical.numbers import COMPARATOR
from nephrisk.clinical.variables import CONCEPTS, Variable
from nephrisk.errors import InputError
from nephrisk.tables.columns import (
    counts_comorbidities,
    has_variable,
    lacking_comorbidities,
    outranked,
    refuse_overlooked,
    spellings,
    stated_equations,
)
from nephrisk.tables.spellings import COMORBIDITIES, MISSING, SEX, YES_NO, code_key, value_key
from nephrisk.tables.table import AMBIGUOUS, Table
from nephrisk.tables.units import NEED_A_UNIT, TEST_OF, unit_columns, usual_columns, usual_units
from nephrisk.words import listed

URINE_COLUMNS = {column for test in ALBUMINURIA_TESTS for column in unit_columns(test)}
EGFR_COLUMNS = {"egfr", *(f"egfr_{name}" for name in EQUATIONS)}
IS_A_LIMIT = "is a limit, not a value"
_RATIO_COLUMNS = {*unit_columns("acr"), *unit_columns("pcr")}
ZERO_RATIO = 'an ACR or PCR of 0 counts as missing (if it was undetectable, give the laboratory’s limit, such as "<3")'


@dataclass(frozen=True)
class InvalidCells:
    """Cells that hold something unusable. `reason` is a phrase with no patient's value in it.

    `fix` is a phrase too, for where the cells need not be corrected one by one.
    """

    column: str
    rows: Bools
    reason: str
    fix: str = ""


@dataclass(frozen=True)
class Tally:
    """A count of conditions that some rows lack in part."""

    at_least: Floats
    blanks: dict[str, Bools]  # by the column of a condition


@dataclass
class Values:
    """Yes/no is 1/0, and a category is its position in `levels`. A NaN is either missing or has a problem."""

    columns: dict[str, Floats] = field(default_factory=dict)
    missing: dict[str, Bools] = field(default_factory=dict)
    problems: list[InvalidCells] = field(default_factory=list)
    used: set[str] = field(default_factory=set)  # the table's columns that gave some value
    above_limit: dict[str, Bools] = field(default_factory=dict)  # by column, the rows given as ">x"
    bounds: dict[str, Bools] = field(default_factory=dict)  # by variable, the rows whose value stands in for a bound
    zeros: dict[str, Bools] = field(default_factory=dict)  # by variable, the rows whose ACR or PCR of 0 was passed over
    tallies: dict[str, Tally] = field(default_factory=dict)  # by variable
    by_dipstick: Bools = field(default_factory=lambda: np.zeros(1, bool))  # the rows whose ACR is estimated from one
    other_equation: bool = False  # no equation was asked for, and some eGFR is known not to be by the usual one
    egfr_equation: Equation | None = None  # the one asked for, if every eGFR is known to be by it

    def measured(self, name: str) -> Floats:
        """A column to describe or show: NaN where a value only stands in for a bound."""
        return np.where(self.bounds[name], np.nan, self.columns[name]) if name in self.bounds else self.columns[name]


def read_values(table: Table, variables: Sequence[Variable], egfr_equation: Equation | None = None) -> Values:
    """Each variable as numbers. Bad cells are reported, not refused; an absent column is refused."""
    values = Values()
    for variable in variables:
        reader = _VariableReader(table)
        if variable.name == "egfr":
            reader.egfr(variable, egfr_equation, values)
        else:
            reader.read(variable)
        values.columns[variable.name], values.missing[variable.name] = reader.values, reader.unfilled
        values.used |= reader.used
        values.above_limit |= reader.above_limit
        values.by_dipstick = values.by_dipstick | reader.by_dipstick
        if reader.zeros.any():
            values.zeros[variable.name] = reader.zeros
        if reader.tally:
            values.tallies[variable.name] = reader.tally
        for problem in reader.problems:
            _add(values.problems, problem)
    return values


def read_coded(table: Table, column: str, meanings: Mapping[str, float]) -> tuple[Floats, Bools]:
    """Each word's meaning, and the rows that hold neither a known word nor a missing value."""
    words, codes = table.words(column)
    words = [word if word in meanings else code_key(word) for word in words]
    if labels := table.value_labels.get(table.find(column) or column):
        meanings = {**_label_meanings(labels, meanings), **meanings}
    known = np.array([meanings.get(word, np.nan) for word in words], dtype=float)
    return known[codes], (np.isnan(known) & np.array([word not in MISSING for word in words], dtype=bool))[codes]


def is_never_zero(table: Table, column: str, meanings: Mapping[str, float]) -> bool:
    """Whether a column has events or yeses, and no 0. To leave out its blanks would leave only the cases."""
    codes = read_coded(table.whole, column, meanings)[0]
    return bool((codes > 0).any() and not (codes == 0).any())


def _label_meanings(labels: Mapping[str, str], meanings: Mapping[str, float]) -> dict[str, float]:
    """Stata's labels mean what their words do. An unknown one means what its code does, if all the others agree."""
    by_word = {label: meanings.get(label.removeprefix(f"{code}. ")) for label, code in labels.items()}
    known = {label: meaning for label, meaning in by_word.items() if meaning is not None}
    agree = all(meanings.get(labels[label]) == meaning for label, meaning in known.items())
    if agree and len(labels) - len(known) == 1:  # two could be in either order
        return {label: meanings[code] for label, code in labels.items() if code in meanings}
    return known


def _add(problems: list[InvalidCells], new: InvalidCells) -> None:
    """Age and sex may be read twice, for themselves and for eGFR; each problem is told once."""
    for position, old in enumerate(problems):
        if old.reason == new.reason:
            problems[position] = replace(old, rows=old.rows | new.rows)
            return
    problems.append(new)


class _VariableReader:
    """One variable, filled from one column after another. A row takes the first cell it has, good or bad."""

    def __init__(self, table: Table, rows: Bools | None = None) -> None:
        self.table = table
        self.values = np.full(len(table), np.nan)
        self.unfilled = np.ones(len(table), dtype=bool) if rows is None else rows.copy()
        self.problems: list[InvalidCells] = []
        self.used: set[str] = set()
        self.above_limit: dict[str, Bools] = {}
        self.tally: Tally | None = None
        self.zeros, self.by_dipstick = np.zeros((2, len(table)), dtype=bool)
        self.detection_limits = self.whole = False

    def read(self, variable: Variable) -> "_VariableReader":
        self.detection_limits, self.whole = variable.detection_limits, variable.whole
        if variable.name == "sex":
            self.sex(variable)
        elif variable.name == "acr_mg_g":
            self.albuminuria(variable)
        elif counts_comorbidities(variable):
            self.comorbidities(variable)
        elif variable.name in TEST_OF:
            self.lab_test(TEST_OF[variable.name], variable.possible)
        elif variable.name in self.table and variable.kind == "yes_no":
            self.yes_no(variable.name)
        elif variable.name in self.table and variable.kind == "category":
            self.category(variable)
        else:
            self.number(variable.name, variable.possible, variable.unit)
        self.require(variable)
        return self

    def require(self, variable: Variable) -> None:
        if has_variable(self.table, variable):
            return
        name, choices = variable.name, listed(spellings(variable, usual=True), "or")
        if self.table.one_patient:
            raise InputError(f"{name} is needed, but was not given. Give {choices}.")
        raise InputError(
            f"There is no column for {name} in {self.table.name}. Add {choices}, or name yours: --column {name}=YOURS."
        )

    def reject(self, column: str, rows: Bools, reason: str, fix: str = "") -> None:
        if (rows := rows & self.unfilled).any():
            self.problems.append(InvalidCells(column, rows, f"{column} {reason}", fix))
            self.unfilled &= ~rows

    def take(self, values: Floats, column: str = "") -> None:
        rows = self.unfilled & ~np.isnan(values)
        if column and rows.any():
            self.used.add(column)
        np.copyto(self.values, values, where=rows)
        self.unfilled &= ~rows

    def coded(self, column: str, meanings: Mapping[str, float], reason: str) -> None:
        if self.unfilled.any() and column in self.table:
            values, unknown = read_coded(self.table, column, meanings)
            self.reject(column, unknown, reason)
            self.take(values, column)

    def yes_no(self, column: str) -> None:
        self.coded(column, YES_NO, "is not yes or no")
        table = self.table
        if (
            self.unfilled.any()
            and column in table
            and not table.separate_patients
            and is_never_zero(table, column, YES_NO)
        ):
            words, codes = table.words(column)
            blank = np.array([word != "unknown" for word in words])[codes]  # of those that are still unfilled
            fix = f"say what a blank means, with --recode {column}:blank=no or --recode {column}:blank=unknown"
            self.reject(column, blank, "is never no, but is blank", fix)

    def category(self, variable: Variable) -> None:
        levels = {value_key(level): float(position) for position, level in enumerate(variable.levels)}
        self.coded(variable.name, levels, "is a category that the model has not seen")

    def number(self, column: str, possible: tuple[float, float], unit: str, factor: float = 1) -> None:
        if not self.unfilled.any() or column not in self.table:
            return
        table, limits = self.table, self.detection_limits or column in URINE_COLUMNS
        # Markers, and urine tests in their smallest units, run into thousands.
        values, unreadable, ambiguous = table.parse_numbers(
            column, limits=limits, may_be_thousands=limits and factor <= 1
        )
        self.reject(column, ambiguous, f"{AMBIGUOUS} (send a JSON number)")
        if unreadable.any():
            fix = "give the exact eGFR, or the creatinine in its place" if column in EGFR_COLUMNS else ""
            self.reject(column, unreadable & table.begins(column, rf"{COMPARATOR}\s*[\d.,]+\s*$"), IS_A_LIMIT, fix)
            self.reject(column, unreadable, "is not a number")
        if limits and (above := self.unfilled & table.begins(column, "[>≥]")).any():
            self.above_limit[column] = above
        if column in _RATIO_COLUMNS:  # no assay gives 0, but some systems store a missing result so
            self.zeros |= self.unfilled & (values == 0)
            values = np.where(values == 0, np.nan, values)
        low, high = (bound / factor for bound in possible)
        undetected = (values == 0) & self.detection_limits
        self.reject(column, ((values < low) & ~undetected) | (values > high), _impossible(low, high, unit))
        if self.whole:
            self.reject(column, values > np.floor(values), "is not a whole number")
        self.take(values * factor, column)

    def in_any_unit(self, test: str, possible: tuple[float, float]) -> None:
        for column, unit in unit_columns(test).items():
            if not self.unfilled.any():
                return
            factor = TESTS[test].units[unit]
            if column not in usual_columns(test):
                self.reject_other_test(column, possible[1] / factor)
            self.number(column, possible, unit, factor)

    def reject_other_test(self, column: str, highest: float) -> None:
        """Creatinine in mmol/L is often the urine's, whose lowest results would pass for kidney failure."""
        if self.unfilled.any() and not self.table.separate_patients and column in self.table:
            values = self.table.whole.try_numbers(column)[0]
            if (values > highest).sum() > max(1, (values <= highest).sum()):
                reason = "is impossible in most rows, so it seems to be another test or in another unit"
                self.reject(column, ~self.table.missing(column), reason)

    def lab_test(self, name: str, possible: tuple[float, float]) -> None:
        if not self.unfilled.any():
            return
        if name in self.table and not any(column in self.table for column in unit_columns(name)):
            first, second = usual_columns(name)
            raise InputError(
                f"The column {name} of {self.table.name} has no unit, which could be {' or '.join(usual_units(name))}. "
                f"Rename it {first} or {second}, or give --column {first}={name} or --column {second}={name}."
            )
        self.in_any_unit(name, possible)
        for other, column in outranked(self.table, name).items():
            self.table.refuse(
                self.unfilled & ~self.table.missing(other),
                f"{other} is not read beside another column for {name}, but has a result where that is blank",
                f"Merge the two, or give --column {column}={other}. If it is not to be used: --column other={other}.",
            )

    def merge(self, other: "_VariableReader") -> None:
        """Take over the problems of something that this variable is worked out from."""
        self.used |= other.used
        self.above_limit |= other.above_limit
        self.zeros |= other.zeros
        for problem in other.problems:
            self.problems.append(problem)
            self.unfilled &= ~problem.rows

    def stand_in(self, test: str) -> Floats:
        """Another test's results, for the rows that have no value yet."""
        other = _VariableReader(self.table, self.unfilled)
        (other.lab_test if test in NEED_A_UNIT else other.in_any_unit)(test, TESTS[test].possible)
        self.merge(other)
        return other.values

    def sex(self, variable: Variable) -> None:
        if "sex" in self.table:
            words, codes = self.table.words("sex")
            numeric = np.array([bool(re.fullmatch(r"\d+([.,]0+)?", word)) for word in words])[codes]
            if numeric.any() and (numeric | self.table.missing("sex")).all():
                raise InputError(
                    f"sex is given as a number in {self.table.name}, which could mean either sex. Write female or "
                    "male, or say what the numbers mean, as in --recode sex:1=male,2=female. For 0 and 1, "
                    "--column male=sex or --column female=sex also does."
                )
        code = [float(variable.levels.index(sex)) if variable.levels else n for n, sex in enumerate(("female", "male"))]
        self.coded("sex", {word: code[int(male)] for word, male in SEX.items()}, "is not female or male")
        self.coded("male", {word: code[int(yes)] for word, yes in YES_NO.items()}, "is not yes or no")
        self.coded("female", {word: code[1 - int(yes)] for word, yes in YES_NO.items()}, "is not yes or no")

    def albuminuria(self, variable: Variable) -> None:
        refuse_overlooked(self.table)
        self.lab_test("acr", variable.possible)
        if not self.unfilled.any():
            return
        self.derived("acr_mg_g", acr_from_pcr(self.stand_in("pcr")), variable, "PCR")
        unmeasured = np.isnan(self.values)
        self.dipstick()
        self.by_dipstick = unmeasured & ~np.isnan(self.values)

    def dipstick(self) -> None:
        if "dipstick" in self.table:
            grades = {word: dipstick_grade(word) for word in self.table.whole.words("dipstick")[0]}
            # A dash is negative on the scale -, +, ++; beside the word "negative" it is a missing value.
            on_scale = grades.keys() & {"+", "++", "+++"} and "negative" not in grades.values()
            if on_scale and not self.table.separate_patients:
                grades["-"] = "negative"
            acr = {word: DIPSTICK_ACR_MG_G[grade] for word, grade in grades.items() if grade}
            if not (self.table.one_patient or self.table.separate_patients):
                words, codes = self.table.words("dipstick")
                self.reject(
                    "dipstick",
                    np.array([code_key(word).isdecimal() for word in words])[codes],
                    "is a bare number",
                    "say which grade each number is, as in --recode dipstick:0=negative,1=trace,2=1+,3=2+,4=3+, or "
                    "name their unit, as in --column dipstick_mg_dl=dipstick",
                )
            self.coded("dipstick", acr, "is not negative, trace, 1+, 2+, 3+ or 4+")
        protein = self.stand_in("dipstick")
        grade = dipstick_position(protein)
        self.take(np.where(np.isnan(protein), np.nan, np.array(list(DIPSTICK_ACR_MG_G.values()))[grade]))

    def comorbidities(self, variable: Variable) -> None:
        """A count, or else the sum of the conditions. One that is missing leaves the sum missing: it is never a no."""
        name, lacking = variable.name, lacking_comorbidities(self.table)
        if name in self.table:
            self.number(name, variable.possible, variable.unit)
        elif lacking:
            raise InputError(
                f"There is no column for {name} in {self.table.name}. Add {name}, a count, or name yours: --column "
                f"{name}=YOURS. To have them counted instead, add these as yes or no: {', '.join(lacking)}."
            )
        rows, answers = self.unfilled.copy(), {}
        for columns in COMORBIDITIES:
            condition = _VariableReader(self.table, rows)
            for column in columns:
                condition.yes_no(column)
            self.merge(condition)
            answers[next((each for each in columns if each in self.table), columns[0])] = condition.values
        self.derived(name, sum(answers.values(), np.zeros(len(rows))), variable, "the conditions")
        if self.unfilled.any():
            blanks = {column: self.unfilled & np.isnan(each) for column, each in answers.items()}
            self.tally = Tally(sum((each == 1 for each in answers.values()), np.zeros(len(rows))), blanks)

    def derived(self, column: str, values: Floats, variable: Variable, origin: str) -> None:
        low, high = variable.possible
        self.reject(column, (values < low) | (values > high), f"from {origin} {_impossible(low, high, variable.unit)}")
        self.take(values)

    def egfr(self, variable: Variable, asked: Equation | None, result: Values) -> None:
        """By the equation `asked` for. If there is none, an eGFR by any equation will do."""
        equation, stated = asked or USUAL_EQUATION, stated_equations(self.table)
        nobody = np.zeros(len(self.table), dtype=bool)
        same = stated.pop(equation, nobody)
        self.number(f"egfr_{equation}", variable.possible, variable.unit)
        reported = self.reported_egfr(variable, ~np.logical_or.reduce([nobody, *stated.values()]))
        self.take(reported)
        if self.unfilled.any():
            self.from_creatinine(variable, equation)
        if self.unfilled.any():
            self.by_other_equations(variable, asked, stated, result)
        self.require(variable)
        if not result.other_equation and np.isnan(reported[~same]).all():
            result.egfr_equation = equation

    def reported_egfr(self, variable: Variable, rows: Bools, named: Equation | None = None) -> Floats:
        """From the column egfr in these `rows`, or else from that of the `named` equation in any."""
        plain = _VariableReader(self.table, self.unfilled & rows)
        plain.in_any_unit("egfr", variable.possible)
        self.merge(plain)
        if named is None:
            return plain.values
        own = _VariableReader(self.table, self.unfilled & np.isnan(plain.values))
        own.number(f"egfr_{named}", variable.possible, variable.unit)
        self.merge(own)
        return np.asarray(np.fmax(plain.values, own.values))

    def by_other_equations(
        self, variable: Variable, asked: Equation | None, stated: Mapping[str, Bools], result: Values
    ) -> None:
        """One CKD-EPI equation's eGFR gives the creatinine back, and so the other's."""
        convertible = all(has_variable(self.table, CONCEPTS[name]) for name in ("age", "sex"))
        for source in (*(name for name in EQUATIONS if name != (asked or USUAL_EQUATION)), None):
            egfr = self.reported_egfr(variable, stated.get(source or "other", np.zeros_like(self.unfilled)), source)
            if not (rows := ~np.isnan(egfr)).any():
                continue
            if asked is None:
                self.take(egfr)
                result.other_equation = True
            elif source and convertible:
                age, male = self.age_and_sex(rows)
                converted = ckd_epi(creatinine_behind(egfr, age, male, source), age, male, asked)
                self.derived("egfr", converted, variable, f"the {source} equation's")
            else:
                fix = "give age and sex, by which it is converted" if source else "give the creatinine too"
                self.reject("egfr", rows, f"is not by CKD-EPI {asked}", fix)

    def from_creatinine(self, variable: Variable, equation: Equation) -> None:
        creatinine = self.stand_in("creatinine")
        if (rows := ~np.isnan(creatinine)).any():
            self.derived("egfr", ckd_epi(creatinine, *self.age_and_sex(rows), equation), variable, "creatinine")

    def age_and_sex(self, rows: Bools) -> tuple[Floats, Floats]:
        age, sex = (_VariableReader(self.table, rows).read(CONCEPTS[name]) for name in ("age", "sex"))
        self.merge(age)
        self.merge(sex)
        return age.values, sex.values


def _impossible(low: float, high: float, unit: str) -> str:
    if low >= 0 and high >= 1e15:
        return f"is impossible (it must be {f'{low:g} {unit}'.rstrip()} or more)"
    bounds = (np.format_float_positional(bound, precision=4, fractional=False, trim="-") for bound in (low, high))
    return f"is impossible (it must be {' to '.join(bounds)} {unit}".rstrip() + ")"
