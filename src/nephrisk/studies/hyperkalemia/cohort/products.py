"""The user's own map from product codes, such as NDCs, to ingredients and strengths."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from nephrisk.arrays import Floats
from nephrisk.clinical.drugs import Drug, drug_of, is_garbled, near_misses, product_key
from nephrisk.errors import InputError
from nephrisk.tables import Source, Table, read_table

OTHER = "other"  # like any ingredient that is not listed, and looks like none that is


@dataclass(frozen=True)
class Product:
    """`strength_mg` is that of its RAAS inhibitor, in one tablet or other unit of `quantity`."""

    drug: Drug
    strength_mg: float | None = None

    def __add__(self, other: "Product") -> "Product":
        """A combination of the two."""
        main = self if self.drug.ingredient else other
        drug = Drug(self.drug.classes | other.drug.classes, main.drug.ingredient)
        return Product(drug, main.strength_mg if drug.ingredient else None)


def read_products(source: Source) -> Mapping[str, Product]:
    """By `product_key`. The table has a row for each ingredient of each product."""
    table = read_table(source)
    code = next((name for name in ("ndc", "code") if name in table), None)
    if code is None or "ingredient" not in table or "strength_mg" not in table:
        raise InputError(f"The drug map {table.name} needs the columns ndc (or code), ingredient and strength_mg.")
    codes, ingredients = table.text(code), table.text("ingredient")
    table.refuse(pd.isna(codes) | pd.isna(ingredients), f"{code} or ingredient is blank", "Fill it, or drop the row.")
    if pa.types.is_floating(table.cells[str(table.find(code))].type):  # as in an Excel file
        codes = np.array([f"{number:.0f}" for number in table.numbers(code)], dtype=object)
    garbled = np.array(list(map(is_garbled, codes)))
    table.refuse(garbled, f"{code} has lost its digits, as in 6.81801E+10,", "Export the codes again as text.")
    for name in dict.fromkeys(ingredients):
        for words, listed in near_misses(name).items():
            fix = f'If it is that drug, write its name in full. If it is not, write "{OTHER}".'
            table.refuse(ingredients == name, f'The ingredient "{words}" looks like {listed}', fix)
    strengths = _strengths(table)
    table.refuse(strengths <= 0, "strength_mg is 0 or less", "Give the mg in one tablet, or leave it blank.")

    drugs = {name: drug_of(name) for name in set(ingredients)}
    products: dict[str, Product] = {}
    clashes = []
    for key, name, strength in zip(map(product_key, codes), ingredients, strengths, strict=True):
        new, old = drugs[name], products.get(key, Product(Drug()))
        mg = None if math.isnan(strength) else float(strength)
        clashes.append(bool(new.ingredient) and new.ingredient == old.drug.ingredient and mg != old.strength_mg)
        products[key] = old + Product(new, mg)
    table.refuse(pd.Series(clashes).to_numpy(bool), "A product has a second strength", "Keep the right one.")
    return products


def _strengths(table: Table) -> Floats:
    """Drug databases write the unit too, as in "40 MG"."""
    name = str(table.find("strength_mg"))
    if pa.types.is_large_string((cells := table.cells[name]).type):
        bare = pc.replace_substring_regex(pc.utf8_normalize(cells, "NFKC"), r"(?i)\s*mg\s*$", "")
        table = replace(table, cells={name: bare})
    return table.numbers(name)
