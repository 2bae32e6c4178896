"""A user's own codes, replaced by what the user says that they mean."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, TypeAlias

import pyarrow as pa

from nephrisk.errors import InputError
from nephrisk.tables.frames import cell_text
from nephrisk.tables.spellings import BLANK, code_key
from nephrisk.tables.table import Table

log = logging.getLogger(__name__)

Recoding: TypeAlias = Mapping[str, Mapping[Any, Any]]  # by column, what each of its codes means


def recoded(table: Table, recode: Recoding) -> Table:
    """Each cell is replaced once, so that 1=0,2=1 does what it says. Other cells stay as they are."""
    if not isinstance(recode, Mapping) or not all(isinstance(each, Mapping) for each in recode.values()):
        raise InputError('`recode` takes a mapping for each column, such as {"status": {"blank": 0}}.')
    cells = dict(table.cells)
    for name, given in recode.items():
        distinct = table.column(name).dictionary_encode(null_encoding="encode")
        column = str(table.find(name))
        meanings = {_key(old): "" if _key(new) == "" else cell_text(new) for old, new in given.items()}
        if "" in meanings:
            meanings = dict.fromkeys(BLANK, meanings[""]) | meanings
        # In Stata, a labeled value is known by its number too.
        labels = table.value_labels.get(column, {})
        meanings = {_key(label): meanings[code] for label, code in labels.items() if code in meanings} | meanings
        texts = list(map(cell_text, distinct.dictionary.to_pylist()))
        if meanings.keys().isdisjoint(map(_key, texts)):
            log.warning("--recode changes nothing in %s of %s, which has none of those values.", name, table.name)
        else:
            replaced = [meanings.get(_key(text), text) or None for text in texts]
            cells[column] = pa.array(replaced, pa.large_string()).take(distinct.indices)
    return replace(table, cells=cells)


def _key(value: object) -> str:
    key = code_key(cell_text(value))
    return "" if key == "blank" else key
