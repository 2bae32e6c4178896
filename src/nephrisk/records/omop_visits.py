"""OMOP's visits, and the settings that they give to other tables' rows."""

from collections import Counter
from functools import cached_property

import ibis
from ibis import _

from nephrisk.clinical.criteria import SETTINGS
from nephrisk.records import parsing
from nephrisk.records.data_quality import USED, DataQuality, RowStatus
from nephrisk.records.meanings import NO_VISIT, setting_of
from nephrisk.records.persons import whole_ids
from nephrisk.records.source import Column, Source, Table
from nephrisk.records.vocabulary import KNOWN, Vocabulary

_MARGIN_DAYS = 7  # a result may be dated a little outside its own visit
_RANKS = {"inpatient": "0", "emergency": "1", "outpatient": "3"}


class OmopVisits:
    def __init__(self, source: Source, account: DataQuality, vocabulary: Vocabulary) -> None:
        self._source, self._account, self._vocabulary = source, account, vocabulary

    @cached_property
    def table(self) -> Table | None:
        """person_id, visit, day, end_day, and the `setting`: our name for it, or else its concept id."""
        if "visit_occurrence" not in self._source:
            return None
        required = ["person_id", "visit_occurrence_id", "visit_concept_id", "visit_start_date"]
        t = self._source.table("visit_occurrence", required, ["visit_end_date"])
        t = whole_ids(self._source, t, "visit_occurrence")
        known: dict[int, str] = {}
        below = self._vocabulary.descendants([each for ids in KNOWN["settings"].values() for each in ids])
        for setting, concepts in reversed(KNOWN["settings"].items()):
            known |= {descendant: setting for concept in concepts for descendant in below[concept]}
        known |= {concept: setting for setting, concepts in KNOWN["settings"].items() for concept in concepts}
        known = {concept: name for concept, name in known.items() if str(concept) not in self._source.site_map.settings}
        concept = parsing.integer(t.visit_concept_id, self._source.engine)
        return t.select(
            "person_id",
            visit=_visit_id(t.visit_occurrence_id),
            day=parsing.day(t.visit_start_date),
            end_day=parsing.day(parsing.optional(t, "visit_end_date", "date")),
            setting=parsing.lookup(concept, known, "string", parsing.text(concept)),
        )

    @cached_property
    def _meanings(self) -> dict[str, tuple[str | None, int]]:
        """What each spelling of a setting means, and how many visits have it."""
        rows = [] if self.table is None else self._source.rows(self.table.group_by("setting").agg(n=_.count()))
        return {row["setting"]: (setting_of(row["setting"], self._source.site_map), row["n"]) for row in rows}

    def with_setting(self, table: Table, name: str, *, by_day: bool = False) -> Table:
        """`table`, with the `setting` of each row's visit, or a blank. Another person's visit is none.

        With `by_day`, neither is a visit far from the row's `day`; and a row with none has the setting NO_VISIT, if
        the visits' dates can show whether it was in hospital.
        """
        kinds = Counter[RowStatus]()
        for meaning, visits in self._meanings.values():
            kinds[USED if meaning else RowStatus("unusable", "unknown setting")] += visits
        can_place = by_day and kinds and not self._account.is_too_many(kinds)
        otherwise = NO_VISIT if can_place and "" not in self._source.site_map.settings else ""
        if self.table is None or "visit_occurrence_id" not in table.columns:
            return table.mutate(setting=ibis.literal(otherwise))
        # A visit that is listed twice must not double its rows. Of its settings, the one most like a stay stands.
        ranks = {text: _RANKS.get(meaning or "") for text, (meaning, _n) in self._meanings.items()}
        visits = self.table.group_by("visit", visitor=_.person_id).agg(
            ranked=parsing.lookup(self.table.setting, ranks, "string", "2").concat(self.table.setting).min(),
            visit_day=_.day.min(),
            visit_end_day=_.end_day.max(),
        )
        table = whole_ids(self._source, table, name)
        own = _visit_id(table.visit_occurrence_id)
        t = table.left_join(
            visits, [parsing.same_id(own, visits.visit), parsing.same_id(table.person_id, visits.visitor)]
        )
        setting = t.ranked.substr(1)
        if can_place:
            near = t.day.between(t.visit_day - _MARGIN_DAYS, t.visit_end_day + _MARGIN_DAYS)
            setting = parsing.first([(~parsing.is_dated(t.visit_end_day) | near, setting)], "string")
        return t.select(*table.columns, setting=setting.fill_null(otherwise))

    def stays(self) -> Table | None:
        """A visit of an unknown kind is passed over: OMOP has hundreds, and its own tests are judged by it anyway."""
        in_hospital = [text for text, (meaning, _n) in self._meanings.items() if meaning in SETTINGS[1:]]
        return None if self.table is None else self.table.drop("visit").filter(parsing.one_of(_.setting, in_hospital))


def _visit_id(visit: Column) -> Column:
    """A column of whole numbers with gaps is often saved as floats."""
    if visit.type().is_floating():
        return ibis.ifelse(visit.abs() < 2.0**53, visit.cast("int64"), ibis.null("int64"))
    return parsing.without_decimals(visit)
