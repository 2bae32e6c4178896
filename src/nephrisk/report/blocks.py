"""What a report is made of. Every string here is plain text, never markup."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import TYPE_CHECKING, Literal, TypeAlias

from nephrisk.disclosure import DEFAULT_RULE, Disclosure
from nephrisk.report.table import Table

if TYPE_CHECKING:
    import matplotlib.figure


@dataclass(frozen=True)
class Paragraph:
    """`lead` comes first, in bold."""

    text: str
    _: KW_ONLY
    lead: str = ""


@dataclass(frozen=True)
class Bullets:
    items: Sequence[str | Paragraph]


@dataclass(frozen=True)
class Callout:
    """A box that a reader must not miss."""

    title: str
    items: Sequence[str | Paragraph]
    tone: Literal["note", "warning"] = "note"


@dataclass(frozen=True)
class Facts:
    """Names beside their values."""

    entries: Sequence[tuple[str, str]]


@dataclass(frozen=True)
class Code:
    text: str


@dataclass(frozen=True)
class Figure:
    """`caption` tells a non-statistician how to read it; `alt` says what it shows."""

    title: str
    caption: str
    alt: str
    svg: bytes
    sheet: "matplotlib.figure.Figure | None" = field(default=None, compare=False)  # a flow chart has none


@dataclass(frozen=True)
class Signature:
    """Boxes to tick, and lines to sign on."""

    decisions: Sequence[str] = ("Approved", "Approved with conditions", "Not approved")


# A bare string is a paragraph.
Block: TypeAlias = str | Paragraph | Bullets | Callout | Facts | Code | Table | Figure | Signature


@dataclass(frozen=True)
class Section:
    """A section without blocks is left out."""

    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Page:
    """A whole report. `summary` has the first printed page to itself; sections, tables and figures are numbered."""

    title: str
    _: KW_ONLY
    simulated: bool
    disclosure: Disclosure = DEFAULT_RULE  # under which its figures were published
    subtitle: str = ""
    summary: Sequence[Block] = ()
    sections: Sequence[Section] = ()
