"""A user's table, whose cells stay as they were given until a column is asked for as text, numbers or dates."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeAlias, TypeVar

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike, NDArray

from nephrisk.arrays import Bools, Floats, Ints
from nephrisk.errors import InputError
from nephrisk.tables.dates import DateOrderError, Dates, resolve_dates, without_placeholders
from nephrisk.tables.ids import id_column, id_texts, trimmed
from nephrisk.tables.numbers import IN_DOUBT, Marks, Numbers, matches, parse_numbers
from nephrisk.tables.spellings import MISSING, MISSING_TEXT, SPECIMENS, column_key, value_key
from nephrisk.tables.units import NEED_A_UNIT, usual_columns
from nephrisk.words import first_of

Texts: TypeAlias = NDArray[np.object_]
Cell = TypeVar("Cell", bound=np.generic)

ROWS_NAMED = 3
AMBIGUOUS = "has a comma or point that could mark either decimals or thousands"


def name_rows(numbers: Ints) -> str:
    shown = first_of(numbers.tolist(), ROWS_NAMED)
    return f"{'row' if len(numbers) == 1 else 'rows'} {shown}" if shown else "no rows"


@dataclass(frozen=True, eq=False, repr=False)
class Table:
    """Made by `read_table`. A subset shares its table's cells, so the whole column settles how each is read."""

    name: str
    cells: Mapping[str, pa.Array]
    row_numbers: Ints
    digest: Callable[[], str]
    marks: Marks = field(default_factory=frozenset)
    headers: Mapping[str, str] = field(default_factory=dict)  # each column's, as typed
    value_labels: Mapping[str, Mapping[str, str]] = field(default_factory=dict)  # Stata's: by column, each one's code
    one_patient: bool = False
    separate_patients: bool = False  # sent together, but each read as if alone: no row settles or stops another
    chosen: Ints | None = None

    def __len__(self) -> int:
        return len(self.row_numbers if self.chosen is None else self.chosen)

    def __contains__(self, name: str) -> bool:
        return self.find(name) is not None

    def __repr__(self) -> str:
        return f"<Table {self.name}: {len(self):,} rows, {len(self.cells)} columns>"

    @property
    def columns(self) -> list[str]:
        return list(self.cells)

    @property
    def checksum(self) -> str:
        """SHA-256 of the file, or of a frame's content."""
        return self.digest()

    @property
    def whole(self) -> "Table":
        """The table that this is a subset of."""
        return replace(self, chosen=None)

    def find(self, name: str) -> str | None:
        """The column that `name` means: TimeYears is time_years, and uACR (mg/g) is acr_mg_g."""
        key = column_key(name)
        if key in self.cells:
            return key
        alike = [column for column in self.cells if column.replace("_", "") == key.replace("_", "")]
        if key == "id" and not alike:
            return id_column(self.cells)
        alike = alike or [column for column in self._other_names(key) if column in self.cells]
        return alike[0] if len(alike) == 1 else None

    def _other_names(self, key: str) -> Sequence[str]:
        """A test under our own name, in a usual unit, wins over one under another: --column may have chosen it."""
        test = key.partition("_")[0]
        if test in NEED_A_UNIT and (key == test or not self.cells.keys().isdisjoint(usual_columns(test))):
            return ()
        return [prefix + key for prefix in SPECIMENS.get(test, ())]

    def label(self, name: str) -> str:
        """The column's header as it was typed, on one line."""
        return " ".join(self.headers.get(self.find(name) or name, name).split())

    def subset(self, rows: ArrayLike) -> "Table":
        """The rows of a mask, or at some positions. Messages keep their original numbers."""
        index = np.asarray(rows)
        positions = self._pick(np.arange(len(self.row_numbers)))
        return replace(self, chosen=positions[index if index.size else index.astype(int)])

    def rows(self, mask: Bools) -> str:
        """Such as "rows 3, 17, 20 and 41 more", numbered as a spreadsheet would show the file."""
        return name_rows(self._pick(self.row_numbers)[mask])

    def refuse(self, mask: Bools, reason: str, fix: str) -> None:
        """Raise if any row is in `mask`."""
        if mask.any():
            place = "" if self.one_patient else f" in {self.rows(mask)} of {self.name}"
            raise InputError(f"{reason}{place}. {fix}")

    def ids(self) -> Texts | None:
        """Each row's id as text (None if blank), or None without an id column."""
        if "id" not in self:
            return None
        if self.separate_patients:  # each is handed back as it was sent
            return self._pick(trimmed(self.column("id")).to_numpy(zero_copy_only=False))
        text, inexact = id_texts(self.column("id"))
        reason = f"{self.find('id')} is stored as a number too long to be exact"
        self.whole.refuse(inexact, reason, "Export the ids again from their source, as text.")
        ids: Texts = text.to_numpy(zero_copy_only=False)
        return self._pick(ids)

    def as_given(self, name: str) -> NDArray[np.generic]:
        """The cells unchanged, to be handed back."""
        return self._pick(self.column(name).to_numpy(zero_copy_only=False))

    def words(self, name: str) -> tuple[list[str], Ints]:
        """The column's distinct cells as `value_key` leaves them, and each row's position among those."""
        cells, codes = self._distinct(name)
        return [value_key(cell) for cell in cells], self._pick(codes)

    def text(self, name: str) -> Texts:
        """Each cell as text, or None. Cells that differ only in case or spaces take their commonest spelling."""
        cells, codes = self._distinct(name)
        spelling: dict[str, str | None] = dict.fromkeys(MISSING_TEXT)
        for _, cell in sorted(zip(-np.bincount(codes, minlength=len(cells)), cells, strict=True)):
            spelling.setdefault(value_key(cell), cell.strip())
        return np.array([spelling[value_key(cell)] for cell in cells], dtype=object)[self._pick(codes)]

    def missing(self, name: str) -> Bools:
        words, codes = self.words(name)
        return np.array([word in MISSING for word in words], dtype=bool)[codes]

    def begins(self, name: str, pattern: str) -> Bools:
        """Which cells are text that starts so."""
        column = self.column(name)
        return (
            self._pick(matches(column, rf"^\s*{pattern}"))
            if pa.types.is_large_string(column.type)
            else np.zeros(len(self), bool)
        )

    def parse_numbers(self, name: str, *, limits: bool = False, may_be_thousands: bool = False) -> Numbers:
        """With `limits`, "<x" is x/2 and ">x" is x. `may_be_thousands` puts a lone patient's 1.200 in doubt."""
        lone = self.one_patient or self.separate_patients
        marks = IN_DOUBT if lone and may_be_thousands else self.marks
        parsed = parse_numbers(self.column(name), marks, limits=limits, lone=lone)
        if not self.separate_patients:
            self.whole.refuse(
                parsed.ambiguous,
                f"{name} {AMBIGUOUS}",
                "Write it without a thousands separator, or with a decimal point and more or fewer than three decimals."
                if self.one_patient
                else "Write the numbers with a decimal point and without thousands separators.",
            )
        return Numbers(self._pick(parsed.values), self._pick(parsed.unreadable), self._pick(parsed.ambiguous))

    def try_numbers(self, name: str, *, limits: bool = False) -> tuple[Floats, Bools]:
        """The numbers, and the rows that hold something else."""
        values, unreadable, ambiguous = self.parse_numbers(name, limits=limits)
        return values, unreadable | ambiguous

    def numbers(self, name: str) -> Floats:
        """The numbers, with NaN where missing. Anything else is refused."""
        values, unreadable = self.try_numbers(name)
        self.refuse(unreadable, f"{name} is not a number", "Correct those cells, or leave them blank.")
        return values

    def days(self, name: str) -> Floats:
        """Dates as days from 1970, with NaN for a blank."""
        return np.asarray((self.dates(name) - np.datetime64(0, "D")) / np.timedelta64(1, "D"))

    def dates(self, name: str) -> Dates:
        """The dates, with NaT where missing or a placeholder. Anything else is refused."""
        words, codes = self.whole.words(name)
        fix = "Write the dates as YYYY-MM-DD."
        try:
            dates = resolve_dates({name: words})[name]
        except DateOrderError as error:
            self.whole.refuse(error.texts[codes], str(error), fix)
            raise
        unreadable = np.isnat(dates) & np.array([word not in MISSING for word in words], dtype=bool)
        self.refuse(self._pick(unreadable[codes]), f"{name} is not a date with a 4-digit year", fix)
        return self._pick(without_placeholders(dates)[codes])

    def column(self, name: str) -> pa.Array:
        """The cells of the whole table, as they were given."""
        key = self.find(name)
        if key is None and column_key(name) in self.headers:
            raise InputError(f"--column has given {name} another name. Use that name for it.")
        if key is None:
            raise InputError(f"There is no column {name} in {self.name}. Add it, or name it: --column {name}=YOURS.")
        if pa.types.is_nested(self.cells[key].type):
            raise InputError(f"The column {name} of {self.name} holds lists or records. Give one value a cell.")
        return self.cells[key]

    def _distinct(self, name: str) -> tuple[list[str], Ints]:
        column = self.column(name)
        if len(column) == 1 and pa.types.is_large_string(column.type):  # Arrow's kernels are slow to start
            return [column[0].as_py() or ""], np.zeros(1, int)
        encoded = column.cast(pa.large_string()).fill_null("").dictionary_encode()
        return encoded.dictionary.to_pylist(), np.asarray(encoded.indices)

    def _pick(self, values: NDArray[Cell]) -> NDArray[Cell]:
        return values if self.chosen is None else values[self.chosen]
