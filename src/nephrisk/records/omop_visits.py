"""OMOP's visits, and the settings that they give to other tables' rows."""

from collections import Counter
from functools import cached_property

from nephrisk.clinical.criteria import SETTINGS
from nephrisk.records import parsing
from nephrisk.records.data_quality import USED, DataQuality, RowStatus
from nephrisk.records.meanings import NO_VISIT, setting_of
from nephrisk.records.persons import whole_ids
from nephrisk.records.source import Source
from nephrisk.records.sql import Sql, Table, drop, join, literal, lookup, mutate, one_of, select, summarize, tally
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
        t = mutate(t, concept=parsing.integer(t, "visit_concept_id"))
        t = select(
            t,
            "person_id",
            visit=_visit_id(t),
            day=parsing.day(t, "visit_start_date"),
            end_day=parsing.day(t, "visit_end_date"),
            setting=lookup("concept", known, "VARCHAR", parsing.text(t, "concept")),
        )
        return self._source.keep(t)

    @cached_property
    def _meanings(self) -> dict[str, tuple[str | None, int]]:
        """What each spelling of a setting means, and how many visits have it."""
        rows = [] if self.table is None else self._source.rows(tally(self.table, "setting"))
        return {row["setting"]: (setting_of(row["setting"], self._source.site_map), row["n"]) for row in rows}

    def with_setting(self, table: Table, name: str, *, by_day: bool = False) -> Table:
        """`table`, with the `setting` of each row's visit, or a blank. Another person's visit is none.

        With `by_day`, neither is a visit far from the row's `day`; and a row with none has the setting NO_VISIT, if
        the visits' dates can show whether it was in hospital.
        """
        kinds = Counter[RowStatus]()
        for meaning, n in self._meanings.values():
            kinds[USED if meaning else RowStatus("unusable", "unknown setting")] += n
        can_place = by_day and kinds and not self._account.is_too_many(kinds)
        otherwise = NO_VISIT if can_place and "" not in self._source.site_map.settings else ""
        if self.table is None or "visit_occurrence_id" not in table.columns:
            return mutate(table, setting=literal(otherwise))
        t, visits = mutate(whole_ids(self._source, table, name), visit=_visit_id(table)), self._distinct
        on = " AND ".join(parsing.same_id(t, each, visits, each) for each in ("visit", "person_id"))
        t, setting = join(t, visits, on, "ranked", "visit_day", "visit_end_day"), "ranked[2:]"
        if can_place:
            near = f"day BETWEEN visit_day - {_MARGIN_DAYS} AND visit_end_day + {_MARGIN_DAYS}"
            setting = f"if(NOT {parsing.is_dated('visit_end_day')} OR {near}, {setting}, NULL)"
        return select(t, *table.columns, setting=f"coalesce({setting}, {literal(otherwise)})")

    @cached_property
    def _distinct(self) -> Table:
        """A visit that is listed twice must not double its rows. Of its settings, the one most like a stay stands."""
        assert self.table is not None
        ranks = {text: _RANKS.get(meaning or "") for text, (meaning, _n) in self._meanings.items()}
        ranked = f"min({lookup('setting', ranks, 'VARCHAR', literal('2'))} || setting)"
        columns = {"ranked": ranked, "visit_day": "min(day)", "visit_end_day": "max(end_day)"}
        return self._source.keep(summarize(self.table, ["visit", "person_id"], **columns))

    def stays(self) -> Table | None:
        """A visit of an unknown kind is passed over: OMOP has hundreds, and its own tests are judged by it anyway."""
        in_hospital = [text for text, (meaning, _n) in self._meanings.items() if meaning in SETTINGS[1:]]
        return None if self.table is None else drop(self.table, "visit").filter(one_of("setting", in_hospital))


def _visit_id(table: Table) -> Sql:
    """A column of whole numbers with gaps is often saved as floats."""
    name = "visit_occurrence_id"
    if parsing.is_float(table, name):
        return f"if(abs({name}) < {2**53}, {name}::BIGINT, NULL)"
    return parsing.without_decimals(table, name)
