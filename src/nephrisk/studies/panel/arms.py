"""A trial's two arms."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from nephrisk.arrays import Floats
from nephrisk.errors import InputError
from nephrisk.tables import Table
from nephrisk.tables.spellings import MISSING, YES_NO, column_key, value_key

CONTROLS = ("placebo", "control", "usual care", "standard care", "untreated", "none")


@dataclass(frozen=True)
class Arms:
    """A column that tells two arms apart."""

    column: str
    control: str
    treated: str

    @classmethod
    def of(cls, table: Table, column: str, control: str | None) -> "Arms":
        words, codes = table.words(column)
        given = {words[code] for code in np.unique(codes)}
        levels = sorted(given - MISSING)
        if len(levels) == 1 and "none" in given:  # elsewhere it means a missing value
            levels.append("none")
        problem = f"--treatment needs two arms, and {table.label(column)} has {len(levels):,}"
        if len(levels) < 2:
            raise InputError(f"{problem}. Name another column.")
        cells = np.array(words)[codes]
        rarer = [level for level, _ in Counter(cells[np.isin(cells, levels)]).most_common()[2:]]
        fix = "Correct those cells if they are typos. Otherwise join arms, or remove those rows."
        table.refuse(np.isin(cells, rarer), f"{problem}. It is neither of the two commonest", fix)
        if control is None:
            found = [each for each in levels if each in CONTROLS or YES_NO.get(each) == 0]
        else:
            found = [each for each in levels if each == value_key(control)]
        if len(found) != 1:
            raise InputError(f"Say which arm of {column} is the control: --control {' or --control '.join(levels)}.")
        return cls(column_key(column), found[0], levels[1 - levels.index(found[0])])

    def read(self, table: Table) -> Floats:
        """1 if treated, 0 if not, and NaN if unknown."""
        words, codes = table.words(self.column)
        return np.array([{self.control: 0.0, self.treated: 1.0}.get(word, np.nan) for word in words])[codes]
