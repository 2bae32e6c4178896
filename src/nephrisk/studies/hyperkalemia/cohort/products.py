"""The user's own map from product codes, such as NDCs, to ingredients and strengths."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd

from nephrisk.clinical.drugs import Drug, drug_of, product_key
from nephrisk.errors import InputError
from nephrisk.tables import Source, read_table


@dataclass(frozen=True)
class Product:
    """`strength_mg` is that of its RAAS inhibitor, in one tablet or other unit of `quantity`."""

    drug: Drug
    strength_mg: float | None = None


def read_products(source: Source) -> Mapping[str, Product]:
    """By `product_key`. The table has a row for each ingredient of each product."""
    table = read_table(source)
    code = next((name for name in ("ndc", "code") if name in table), None)
    if code is None or "ingredient" not in table or "strength_mg" not in table:
        raise InputError(f"The drug map {table.name} needs the columns ndc (or code), ingredient and strength_mg.")
    codes, ingredients = table.text(code), table.text("ingredient")
    table.refuse(pd.isna(codes) | pd.isna(ingredients), f"{code} or ingredient is blank", "Fill it, or drop the row.")
    strengths = table.numbers("strength_mg")
    table.refuse(strengths <= 0, "strength_mg is 0 or less", "Give the mg in one tablet, or leave it blank.")

    drugs = {name: drug_of(name) for name in set(ingredients)}
    products: dict[str, Product] = {}
    clashes = []
    for key, name, strength in zip(map(product_key, codes), ingredients, strengths, strict=True):
        new, old = drugs[name], products.get(key, Product(Drug()))
        mg = None if math.isnan(strength) else float(strength)
        clashes.append(bool(new.ingredient) and new.ingredient == old.drug.ingredient and mg != old.strength_mg)
        ingredient, mg = (old.drug.ingredient, old.strength_mg) if old.drug.ingredient else (new.ingredient, mg)
        products[key] = Product(Drug(old.drug.classes | new.classes, ingredient), mg if ingredient else None)
    table.refuse(pd.Series(clashes).to_numpy(bool), "A product has a second strength", "Keep the right one.")
    return products
