"""The parts of FHIR R4 resources that are read. Every other element and resource type is passed over."""

from typing import Annotated, Any, Literal, TypeAlias, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Discriminator,
    FailFast,
    Field,
    InstanceOf,
    Tag,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
)
from pydantic.alias_generators import to_camel
from pydantic.json_schema import SkipJsonSchema

from nephrisk.records.fhir.dates import start_day
from nephrisk.stats.plain import message_of


def _in_calendar(text: str) -> str:
    try:
        start_day(text)
    except ValueError:
        raise ValueError("this is not a day in the calendar") from None
    return text


Item = TypeVar("Item")
Many: TypeAlias = Annotated[list[Item], FailFast(), Field(default_factory=list)]
DateTime: TypeAlias = Annotated[
    str, Field(pattern=r"^[0-9]{4}(-[0-9]{2}(-[0-9]{2}(T.{5,30})?)?)?$"), AfterValidator(_in_calendar)
]


class Element(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, strict=True, allow_inf_nan=False, hide_input_in_errors=True)


class Coding(Element):
    system: str = ""
    code: str = ""
    display: str = ""


class CodeableConcept(Element):
    coding: Many[Coding]
    text: str = ""

    @property
    def words(self) -> list[str]:
        return [text for text in (self.text, *(each.display for each in self.coding)) if text]


class Identifier(Element):
    system: str = ""
    value: str = ""


class Reference(Element):
    reference: str = ""
    display: str = ""
    identifier: Identifier | None = None


class Period(Element):
    start: DateTime | None = None
    end: DateTime | None = None


class Quantity(Element):
    value: float | None = None
    comparator: Literal["<", "<=", ">=", ">"] | None = None
    unit: str = ""
    code: str = ""


class Resource(Element):
    resource_type: str
    id: str = ""


class PatientLink(Element):
    type: str = ""


class Patient(Resource):
    resource_type: Literal["Patient"]
    identifier: Many[Identifier]
    gender: str = ""
    birth_date: DateTime | None = None
    deceased_boolean: bool = False
    deceased_date_time: DateTime | None = None
    link: Many[PatientLink]


class Fault(str):
    """Names an element and what is wrong with it, but not its value. No JSON can pass for one."""


class Clinical(Resource):
    """A resource about a patient. One that is not valid has a `fault`, and only the elements that say what it is."""

    subject: Reference | None = None
    fault: SkipJsonSchema[InstanceOf[Fault] | None] = Field(None, alias="__fault")


class Component(Element):
    code: CodeableConcept = CodeableConcept()
    value_quantity: Quantity | None = None
    value_codeable_concept: CodeableConcept | None = None
    value_string: str | None = None
    value_integer: int | None = None
    value_range: dict[str, Any] | None = None
    value_ratio: dict[str, Any] | None = None
    data_absent_reason: CodeableConcept | None = None


class Observation(Clinical, Component):
    resource_type: Literal["Observation"]
    status: str
    modifier_extension: list[Any] | None = None
    encounter: Reference | None = None
    effective_date_time: DateTime | None = None
    effective_instant: DateTime | None = None
    effective_period: Period | None = None
    issued: DateTime | None = None
    component: Many[Component]

    @property
    def when(self) -> str | None:
        period = self.effective_period or _NO_PERIOD
        return self.effective_date_time or self.effective_instant or period.start or period.end or self.issued


class Condition(Clinical):
    resource_type: Literal["Condition"]
    code: CodeableConcept | None = None
    category: Many[CodeableConcept]
    encounter: Reference | None = None
    clinical_status: CodeableConcept | None = None
    verification_status: CodeableConcept | None = None
    onset_date_time: DateTime | None = None
    onset_period: Period | None = None
    abatement_date_time: DateTime | None = None
    recorded_date: DateTime | None = None


class Procedure(Clinical):
    resource_type: Literal["Procedure"]
    status: str = ""
    code: CodeableConcept | None = None
    performed_date_time: DateTime | None = None
    performed_period: Period | None = None


class Encounter(Clinical):
    resource_type: Literal["Encounter"]
    status: str = ""
    setting: Coding | None = Field(None, alias="class")
    type: Many[CodeableConcept]
    reason_code: Many[CodeableConcept]
    period: Period | None = None


class Issue(Element):
    severity: str = ""
    code: str = ""
    details: CodeableConcept | None = None


class OperationOutcome(Resource):
    resource_type: Literal["OperationOutcome"]
    issue: Many[Issue]


class Link(Element):
    relation: str = ""
    url: str = ""


class Search(Element):
    mode: str = ""


class EntryResponse(Element):
    status: str = ""


class Entry(Element):
    full_url: str = ""
    resource: "AnyResource | None" = None
    search: Search | None = None
    response: EntryResponse | None = None


class Bundle(Resource):
    resource_type: Literal["Bundle"]
    total: int | None = None
    link: Many[Link]
    entry: Many[Entry]

    def has_link(self, *relations: str) -> bool:
        return any(link.relation in relations for link in self.link)


_NO_PERIOD = Period()
_IDENTIFYING = ("resourceType", "id", "subject", "code", "class", "type", "reasonCode")
_READ = ("Patient", "Observation", "Condition", "Procedure", "Encounter", "OperationOutcome", "Bundle")


def _type_of(resource: Any) -> str:
    name = resource.get("resourceType") if isinstance(resource, dict) else None
    return str(name) if name in _READ else "Resource"


def _or_its_codes(resource: Any, validate: ValidatorFunctionWrapHandler) -> Any:
    """Whether an invalid resource matters depends on what it is, which is for the chart to judge."""
    try:
        return validate(resource)
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
        codes = {name: resource[name] for name in _IDENTIFYING if name in resource}
        if isinstance(parts := resource.get("component"), list):
            codes["component"] = [{"code": each.get("code", {})} if isinstance(each, dict) else each for each in parts]
        fault = Fault(f"{'.'.join(map(str, first['loc']))}: {message_of(first)}.")
        return validate(codes | {"status": "", "__fault": fault})


_TOLERANT = WrapValidator(_or_its_codes)
AnyResource: TypeAlias = Annotated[
    Annotated[Patient, Tag("Patient")]
    | Annotated[Observation, _TOLERANT, Tag("Observation")]
    | Annotated[Condition, _TOLERANT, Tag("Condition")]
    | Annotated[Procedure, _TOLERANT, Tag("Procedure")]
    | Annotated[Encounter, _TOLERANT, Tag("Encounter")]
    | Annotated[OperationOutcome, Tag("OperationOutcome")]
    | Annotated[Bundle, Tag("Bundle")]
    | Annotated[Resource, Tag("Resource")],
    Discriminator(_type_of),
]
Entry.model_rebuild()
Bundle.model_rebuild()
