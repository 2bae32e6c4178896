"""OMOP's vocabulary tables. Any of them may be missing, empty, or an excerpt."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

from nephrisk.clinical.codes import CodeList, bare, system_of
from nephrisk.clinical.registry import registry
from nephrisk.records import parsing
from nephrisk.records.source import Source, Wanted
from nephrisk.records.sql import Sql, Table, any_of, join, mutate, one_of, select

KNOWN = registry("omop_concepts")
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

    def _concepts(self, **wanted: Collection[Any]) -> Table | None:
        if "concept" not in self._source:
            return None
        words = ["concept_name", "vocabulary_id", "concept_code"]
        t = self._source.table("concept", ["concept_id", *words], ["concept_class_id"], **wanted)
        texts = {word: parsing.text(t, word) for word in [*words, "concept_class_id"]}
        t = select(t, concept_id=parsing.integer(t, "concept_id"), **texts)
        return _among(t, wanted).filter("concept_id != 0")  # "No matching concept"

    def _ancestry(self, **wanted: Collection[int]) -> Table | None:
        if "concept_ancestor" not in self._source:
            return None
        ids = ["ancestor_concept_id", "descendant_concept_id"]
        t = self._source.table("concept_ancestor", ids, (), **wanted)
        return _among(select(t, **{name: parsing.integer(t, name) for name in ids}), wanted)

    def _ids(self, table: Table, concept: Sql) -> list[int]:
        return [row["id"] for row in self._source.rows(select(table, id=concept).distinct().filter("id != 0"))]

    def described(self, table: Table, concept: Sql, *columns: str) -> Table:
        """`table`, with these columns of each row's concept; null where it has none."""
        ids = self._ids(table, concept) if "concept" in self._source else []
        if not ids or (concepts := self._concepts(concept_id=ids)) is None:
            return mutate(table, **dict.fromkeys(columns, "NULL::VARCHAR"))
        concepts = self._source.keep(select(concepts, "concept_id", *columns))
        return join(mutate(table, described=concept), concepts, "l.described = r.concept_id", *columns)

    def find(self, codes: Mapping[str, Collection[str]]) -> dict[int, tuple[str, str]]:
        """The system and code of the concepts that have these codes, given by system."""
        spelled = {
            name: [f"{code[:2]}.{code[2:]}" for code in own] + [*own] if name == "icd9proc" else own
            for name, own in codes.items()
        }
        if (t := self._concepts(concept_code={code for own in spelled.values() for code in own})) is None:
            return {}
        wanted = any_of(
            f"{one_of('vocabulary_id', _STANDARD[name])} AND {one_of('concept_code', own)}"
            for name, own in spelled.items()
        )
        rows = self._source.rows(t.filter(wanted))
        return {row["concept_id"]: (system_of(row["vocabulary_id"]) or "loinc", row["concept_code"]) for row in rows}

    def names(self, concepts: Iterable[int]) -> dict[int, tuple[str, str]]:
        """The name and code of those of these concepts that the vocabulary has."""
        if not (wanted := set(concepts)) or (t := self._concepts(concept_id=wanted)) is None:
            return {}
        return {row["concept_id"]: (row["concept_name"], row["concept_code"]) for row in self._source.rows(t)}

    def descendants(self, concepts: Iterable[int]) -> dict[int, set[int]]:
        """Each concept's descendants, with itself."""
        found = {concept: {concept} for concept in concepts}
        if found and (t := self._ancestry(ancestor_concept_id=found)) is not None:
            for row in self._source.rows(t):
                found[row["ancestor_concept_id"]].add(row["descendant_concept_id"])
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

    def with_ingredients(self, table: Table, drug: Sql) -> Table:
        """A row for each ingredient of each drug, with its `concept_name` and `strength_mg` where they are known."""
        if (parts := self._ingredients(self._ids(table, drug))) is None:
            return mutate(self.described(table, drug, "concept_name"), strength_mg="NULL::DOUBLE")
        t = join(mutate(table, drug=drug), self._source.keep(parts), "l.drug = r.product", "ingredient", "strength_mg")
        return self.described(t, "coalesce(ingredient, drug)", "concept_name")

    def _ingredients(self, drugs: Collection[int]) -> Table | None:
        if "drug_strength" in self._source:
            columns = ["drug_concept_id", "ingredient_concept_id", "amount_value", "amount_unit_concept_id"]
            t = self._source.table("drug_strength", columns, drug_concept_id=drugs)
            in_mg = f"{parsing.integer(t, 'amount_unit_concept_id')} = {_MILLIGRAM}"
            return select(
                t,
                product=parsing.integer(t, "drug_concept_id"),
                ingredient=parsing.integer(t, "ingredient_concept_id"),
                strength_mg=f"if({in_mg}, {parsing.number(t, 'amount_value')}, NULL)",
            )
        ancestry, ingredients = (
            self._ancestry(descendant_concept_id=drugs),
            self._concepts(concept_class_id=["Ingredient"]),
        )
        if ancestry is None or ingredients is None:
            return None
        t = join(ancestry, ingredients, "l.ancestor_concept_id = r.concept_id", how="semi")
        return select(t, product="descendant_concept_id", ingredient="ancestor_concept_id", strength_mg="NULL::DOUBLE")


def _among(table: Table, wanted: Wanted) -> Table:
    return table.filter(" AND ".join(one_of(column, values) for column, values in wanted.items()))
