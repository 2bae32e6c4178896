"""One patient's resources, gathered from Bundles, and checked to be whole and to be that patient's."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar
from urllib.parse import parse_qs, unquote

from nephrisk.errors import InputError
from nephrisk.records.fhir.codes import Codebook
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
from nephrisk.records.site_map import SiteMap

Kind = TypeVar("Kind", bound=Resource, covariant=True)

CLINICAL_TYPES = ("Observation", "Condition", "Procedure", "Encounter")

_USUAL = Codebook(SiteMap())
_WITHHELD = frozenset(["suppressed", "forbidden", "59204", "59205"])  # the numbers are Epic's
_ALL_WITHHELD = (
    "An OperationOutcome says that results were withheld, and none were given, which does not show that the patient "
    "has none. Ask the EHR's administrator to let this application read them."
)
_CUT_SHORT = ("incomplete", "too-costly", "timeout", "throttled")
_CITABLE = re.compile(r"[!-~]{1,500}")


class IncompleteError(InputError):
    """Part of the history is known to be missing."""


class Record(NamedTuple, Generic[Kind]):
    """A resource, and the reference by which to cite it, if it has one."""

    resource: Kind
    reference: str


@dataclass(frozen=True)
class Chart:
    """`listed` names the resource types that were given, even as an empty list. Of the others, nothing is known.

    Some resources of the `withheld` types may have been kept back. An `invalid` Encounter is also among `encounters`.
    """

    patient: Record[Patient]
    observations: list[Record[Observation]]
    conditions: list[Record[Condition]]
    procedures: list[Record[Procedure]]
    encounters: list[Record[Encounter]]
    invalid: list[Clinical]
    listed: frozenset[str]
    withheld: frozenset[str]
    targets: dict[str, Resource]
    codebook: Codebook

    def resolve(self, reference: Reference) -> Resource | None:
        """The resource in this chart that is meant. No reference is ever followed."""
        if found := self.targets.get(reference.reference):
            return found
        address = reference.reference.partition("/_history/")[0]
        return self.targets.get(address) or self.targets.get("/".join(address.split("/")[-2:]))


def read_chart(resources: Iterable[Resource], searched: Iterable[str] = (), codebook: Codebook = _USUAL) -> Chart:
    """`searched` names the types for which having no resource means that the patient has none."""
    targets: dict[str, Resource] = {}
    records: dict[str, list[Record[Any]]] = defaultdict(list)
    withheld: set[str] = set()
    linked: set[str] = set()
    for url, resource in (pair for each in resources for pair in _unpack("", each, withheld, linked)):
        local = f"{resource.resource_type}/{resource.id}" if resource.id else ""
        earlier = targets.get(local) or targets.get(url)
        if earlier and earlier != resource:
            raise InputError(f"Two different {resource.resource_type} resources have one id. Send only the latest.")
        for name in filter(None, (local, url)):
            targets[name] = earlier or resource
        if not earlier:
            cited = url if url.startswith("urn:") else local or url
            records[resource.resource_type].append(Record(resource, cited if _CITABLE.fullmatch(cited) else ""))
    listed = frozenset((*searched, *linked, *records))

    if len(patients := records["Patient"]) != 1:
        raise InputError(f"There are {len(patients)} Patient resources. Send one patient, with their Patient resource.")
    if any(link.type == "replaced-by" for link in patients[0].resource.link):
        raise IncompleteError("This Patient was merged into another, whose history may be longer. Send that record.")
    if "Condition" in withheld and not records["Condition"]:
        raise IncompleteError(_ALL_WITHHELD)
    # Where links account for everything that was sent, they also show what was never sought.
    unsought = [kind for kind in CLINICAL_TYPES[1:] if kind not in listed]
    if unsought and linked and all(kind in linked or not records[kind] for kind in CLINICAL_TYPES):
        raise IncompleteError(
            f"The Bundle's links show no search for {' or '.join(unsought)}, so dialysis, a transplant or a stay in "
            "hospital could be missed. Add the results of those searches, even if they are empty."
        )
    clinical = [each.resource for kind in CLINICAL_TYPES for each in records[kind]]
    observations, conditions, procedures = (
        [each for each in records[kind] if not each.resource.fault] for kind in CLINICAL_TYPES[:-1]
    )
    invalid, encounters = [each for each in clinical if each.fault], records["Encounter"]
    lists = (observations, conditions, procedures, encounters, invalid)
    chart = Chart(patients[0], *lists, listed, frozenset(withheld), targets, codebook)
    for each in clinical:
        if each.subject and _is_someone_else(chart, each.subject):
            kind = each.resource_type
            raise InputError(f"The subject of one {kind} is not the Patient that was sent. Send one patient's records.")
    return chart


def _is_someone_else(chart: Chart, subject: Reference) -> bool:
    patient = chart.patient.resource
    if subject.reference:
        return chart.resolve(subject) is not patient
    return subject.identifier is not None and subject.identifier not in patient.identifier


def _unpack(url: str, resource: Resource, withheld: set[str], linked: set[str]) -> Iterator[tuple[str, Resource]]:
    if resource.resource_type in ("Patient", *CLINICAL_TYPES):
        yield url, resource
    elif isinstance(resource, Bundle):
        _check_whole(resource)
        withheld |= _withheld_types(resource)
        linked |= _searched_types(resource)
        for entry in resource.entry:
            if entry.resource:
                yield from _unpack(entry.full_url, entry.resource, withheld, linked)
    elif isinstance(resource, OperationOutcome):
        check_outcome(resource)


def _searched_types(bundle: Bundle) -> set[str]:
    """By the link with which a server says what it searched for. Finding no Condition of one code says little."""
    path, _, query = next((link.url for link in bundle.link if link.relation == "self"), "").partition("?")
    kind, asked = path.removesuffix("/_search").rpartition("/")[2], parse_qs(query)
    if unquote(kind) == "$everything":
        kinds = ",".join(asked.get("_type", CLINICAL_TYPES)).split(",")
    else:
        kinds = [each.partition(":")[0] for each in asked.get("_revinclude", ())]
        kinds += [kind] if kind == "Observation" or "code" not in asked else []
    return set(kinds).intersection(CLINICAL_TYPES)


def check_outcome(outcome: OperationOutcome) -> None:
    if any(each.severity in ("error", "fatal") or each.code in _CUT_SHORT for each in outcome.issue):
        raise IncompleteError("An OperationOutcome says that a search failed or was cut short. Send all results.")


def withholds(outcome: OperationOutcome) -> bool:
    details = {coding.code for each in outcome.issue if each.details for coding in each.details.coding}
    return not _WITHHELD.isdisjoint(details | {each.code for each in outcome.issue})


def _withheld_types(bundle: Bundle) -> set[str]:
    """A warning names no type. It is about the one that its Bundle holds, or in a mixed Bundle about any."""
    if not any(type(each.resource) is OperationOutcome and withholds(each.resource) for each in bundle.entry):
        return set()
    types = {each.resource.resource_type for each in bundle.entry if each.resource and is_match(each)}
    if not types:
        raise IncompleteError(_ALL_WITHHELD)
    return types if len(types) == 1 and types.issubset(CLINICAL_TYPES) else set(CLINICAL_TYPES)


def is_partial(bundle: Bundle) -> bool:
    return bundle.has_link("next", "previous", "prev") or (bundle.total or 0) > sum(map(is_match, bundle.entry))


def _check_whole(bundle: Bundle) -> None:
    if is_partial(bundle):
        raise IncompleteError(
            "A Bundle is one page of a longer result, and the rest could change the risk. "
            "Join all its pages into one Bundle, without next or previous links."
        )
    if any(entry.response and entry.response.status.startswith(("4", "5")) for entry in bundle.entry):
        raise IncompleteError("One request in a batch failed, so part of the history is missing. Send all results.")


def is_match(entry: Entry) -> bool:
    extra = type(entry.resource) is OperationOutcome or (entry.search and entry.search.mode == "include")
    return entry.resource is not None and not extra
