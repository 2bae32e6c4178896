"""OMOP's vocabulary tables. Any of them may be missing, empty, or an excerpt."""

import tomllib
from collections.abc import Iterable, Mapping
from functools import cached_property
from importlib.resources import files

import ibis

from nephrisk.clinical.codes import CodeList, bare, system_of
from nephrisk.records import parsing
from nephrisk.records.source import Column, Source, Table

KNOWN = tomllib.loads(files("nephrisk.clinical").joinpath("data/omop_concepts.toml").read_text(encoding="utf-8"))
_STANDARD = {
    "loinc": ["LOINC"],
    "snomed": ["SNOMED"],
    "cpt": ["CPT4", "HCPCS"],
    "icd10pcs": ["ICD10PCS"],
    "icd9proc": ["ICD9Proc"],
}
_MILLIGRAM = 8576


class Vocabulary:
    def __init__(self, source: Source) -> None:
        self._source = source

    def _integer(self, column: Column) -> Column:
        return parsing.integer(column, self._source.engine)

    @cached_property
    def _concept(self) -> Table | None:
        if "concept" not in self._source:
            return None
        words = ["concept_name", "vocabulary_id", "concept_code"]
        t = self._source.table("concept", ["concept_id", *words], ["concept_class_id"])
        texts = {word: parsing.text(parsing.optional(t, word)) for word in [*words, "concept_class_id"]}
        concepts = t.select(concept_id=self._integer(t.concept_id), **texts)
        return concepts.filter(concepts.concept_id != 0)  # "No matching concept"

    @cached_property
    def _ancestry(self) -> Table | None:
        if "concept_ancestor" not in self._source:
            return None
        t = self._source.table("concept_ancestor", ["ancestor_concept_id", "descendant_concept_id"])
        return t.select(
            ancestor=self._integer(t.ancestor_concept_id), descendant=self._integer(t.descendant_concept_id)
        )

    def described(self, table: Table, concept: Column, *columns: str) -> Table:
        """`table`, with these columns of each row's concept; null where it has none."""
        if self._concept is None:
            return table.mutate(**{column: ibis.null("string") for column in columns})
        right = self._concept.select("concept_id", *columns)
        return table.left_join(right, concept == right.concept_id).drop("concept_id")

    def find(self, codes: Mapping[str, Iterable[str]]) -> dict[int, tuple[str, str]]:
        """The system and code of the concepts that have these codes, given by system."""
        if (t := self._concept) is None:
            return {}
        bare_code = t.concept_code.replace(".", "")
        wanted = [t.vocabulary_id.isin(_STANDARD[name]) & parsing.one_of(bare_code, codes[name]) for name in codes]
        rows = self._source.rows(t.filter(ibis.or_(*wanted)).select("concept_id", "vocabulary_id", "concept_code"))
        return {row["concept_id"]: (system_of(row["vocabulary_id"]) or "loinc", row["concept_code"]) for row in rows}

    def names(self, concepts: Iterable[int]) -> dict[int, tuple[str, str]]:
        """The name and code of those of these concepts that the vocabulary has."""
        if (t := self._concept) is None or not (wanted := set(concepts)):
            return {}
        rows = self._source.rows(t.filter(parsing.one_of(t.concept_id, wanted)))
        return {row["concept_id"]: (row["concept_name"], row["concept_code"]) for row in rows}

    def descendants(self, concepts: Iterable[int]) -> dict[int, set[int]]:
        """Each concept's descendants, with itself."""
        found = {concept: {concept} for concept in concepts}
        if (t := self._ancestry) is not None and found:
            for row in self._source.rows(t.filter(parsing.one_of(t.ancestor, found))):
                found[row["ancestor"]].add(row["descendant"])
        return found

    def members(self, lists: Mapping[str, CodeList]) -> dict[str, set[int]]:
        parts = [part for each in lists.values() for part in (each.codes, each.exceptions)]
        coded = self.find({name: [code for part in parts for code in part.get(name, ())] for name in _STANDARD})

        def roots(part: Mapping[str, tuple[str, ...]]) -> set[int]:
            by_code = {concept for concept, (system, code) in coded.items() if bare(code) in part.get(system, ())}
            return by_code | {int(code) for code in part.get("omop", ()) if code.isdecimal()}

        below = self.descendants(root for part in parts for root in roots(part))

        def family(part: Mapping[str, tuple[str, ...]]) -> set[int]:
            return {concept for root in roots(part) for concept in below[root]}

        return {name: family(each.codes) - family(each.exceptions) for name, each in lists.items()}

    def with_ingredients(self, table: Table, drug: Column) -> Table:
        """A row for each ingredient of each drug, with its `concept_name` and `strength_mg` where they are known."""
        if "drug_strength" in self._source:
            columns = ["drug_concept_id", "ingredient_concept_id", "amount_value", "amount_unit_concept_id"]
            t = self._source.table("drug_strength", columns)
            in_mg = self._integer(t.amount_unit_concept_id) == _MILLIGRAM
            parts = t.select(
                product=self._integer(t.drug_concept_id),
                ingredient=self._integer(t.ingredient_concept_id),
                strength_mg=parsing.first([(in_mg, parsing.number(t.amount_value, self._source.engine))], "float64"),
            )
        elif self._ancestry is not None and self._concept is not None:
            ingredients = self._concept.filter(self._concept.concept_class_id == "Ingredient")
            t = self._ancestry.semi_join(ingredients, self._ancestry.ancestor == ingredients.concept_id)
            parts = t.select(product="descendant", ingredient="ancestor", strength_mg=ibis.null("float64"))
        else:
            return self.described(table, drug, "concept_name").mutate(strength_mg=ibis.null("float64"))
        table = table.mutate(drug=drug)
        table = table.left_join(parts, table.drug == parts.product)
        table = table.select(*table.columns)
        return self.described(table, ibis.coalesce(table.ingredient, table.drug), "concept_name")
