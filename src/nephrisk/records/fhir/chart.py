"""One patient's resources, gathered from Bundles, and checked to be whole and to be that patient's."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Generic, TypeVar

from nephrisk.errors import InputError
from nephrisk.records.fhir.resources import (
    Bundle,
    Clinical,
    Condition,
    Encounter,
    Entry,
    Observation,
    OperationOutcome,
    Patient,
    Procedure,
    Reference,
    Resource,
)

Kind = TypeVar("Kind", bound=Resource, covariant=True)

_CUT_SHORT = ("incomplete", "too-costly", "timeout", "throttled")
_CITABLE = re.compile(r"[!-~]{1,500}")


class IncompleteError(InputError):
    """Part of the history is known to be missing."""


@dataclass(frozen=True)
class Record(Generic[Kind]):
    """A resource, and the reference by which to cite it, if it has one."""

    resource: Kind
    reference: str


@dataclass(frozen=True)
class Chart:
    """`listed` names the resource types that were given, even as an empty list. Of the others, nothing is known."""

    patient: Record[Patient]
    observations: list[Record[Observation]]
    conditions: list[Record[Condition]]
    procedures: list[Record[Procedure]]
    encounters: list[Record[Encounter]]
    listed: frozenset[str]
    targets: dict[str, Resource]

    def resolve(self, reference: Reference) -> Resource | None:
        """The resource in this chart that is meant. Nothing is ever fetched."""
        address = reference.reference.partition("/_history/")[0]
        return self.targets.get(address) or self.targets.get("/".join(address.split("/")[-2:]))


def read_chart(resources: Iterable[Resource], searched: Iterable[str] = ()) -> Chart:
    """`searched` names the types for which having no resource means that the patient has none."""
    targets: dict[str, Resource] = {}
    records: list[Record[Resource]] = []
    for url, resource in (pair for each in resources for pair in _unpack("", each)):
        local = f"{resource.resource_type}/{resource.id}" if resource.id else ""
        names = [name for name in (local, url) if name]
        earlier = next((targets[name] for name in names if name in targets), None)
        if earlier and earlier != resource:
            raise InputError(f"Two different {resource.resource_type} resources have one id. Send only the latest.")
        targets.update(dict.fromkeys(names, earlier or resource))
        if not earlier:
            cited = url if url.startswith("urn:") else local or url
            records.append(Record(resource, cited if _CITABLE.fullmatch(cited) else ""))

    def every(kind: type[Kind]) -> list[Record[Kind]]:
        return [Record(each.resource, each.reference) for each in records if isinstance(each.resource, kind)]

    if len(patients := every(Patient)) != 1:
        raise InputError(f"There are {len(patients)} Patient resources. Send one patient, with their Patient resource.")
    if any(link.type == "replaced-by" for link in patients[0].resource.link):
        raise IncompleteError("This Patient was merged into another, whose history may be longer. Send that record.")
    listed = frozenset((*searched, *(each.resource.resource_type for each in records)))
    chart = Chart(
        patients[0], every(Observation), every(Condition), every(Procedure), every(Encounter), listed, targets
    )
    for each in every(Clinical):
        if each.resource.subject and _is_someone_else(chart, each.resource.subject):
            kind = each.resource.resource_type
            raise InputError(f"The subject of one {kind} is not the Patient that was sent. Send one patient's records.")
    return chart


def _is_someone_else(chart: Chart, subject: Reference) -> bool:
    patient = chart.patient.resource
    if subject.reference:
        return chart.resolve(subject) is not patient
    return subject.identifier is not None and subject.identifier not in patient.identifier


def _unpack(url: str, resource: Resource) -> Iterator[tuple[str, Resource]]:
    if isinstance(resource, Bundle):
        _check_whole(resource)
        for entry in resource.entry:
            if entry.resource:
                yield from _unpack(entry.full_url, entry.resource)
    elif isinstance(resource, OperationOutcome):
        if any(each.severity in ("error", "fatal") or each.code in _CUT_SHORT for each in resource.issue):
            raise IncompleteError("An OperationOutcome says that a search failed or was cut short. Send all results.")
    elif isinstance(resource, Patient | Clinical):
        yield url, resource


def _check_whole(bundle: Bundle) -> None:
    paged = any(link.relation in ("next", "previous", "prev") for link in bundle.link)
    if paged or (bundle.total or 0) > sum(map(_is_match, bundle.entry)):
        raise IncompleteError(
            "A Bundle is one page of a longer result, and the rest could change the risk. "
            "Join all its pages into one Bundle, without next or previous links."
        )
    if any(entry.response and entry.response.status.startswith(("4", "5")) for entry in bundle.entry):
        raise IncompleteError("One request in a batch failed, so part of the history is missing. Send all results.")


def _is_match(entry: Entry) -> bool:
    extra = isinstance(entry.resource, OperationOutcome) or (entry.search and entry.search.mode == "include")
    return entry.resource is not None and not extra
