"""The section that ends every report: the command that repeats it, and the checksums of its inputs."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from nephrisk import __version__
from nephrisk.report.blocks import Code, Facts, Section


@dataclass(frozen=True)
class Run:
    """`command` has the command's name and arguments. `options` are by their names, without the dashes."""

    command: Sequence[str]
    options: Mapping[str, object]
    checksums: Sequence[tuple[str, str]] = ()

    def __str__(self) -> str:
        return shlex.join(["nephrisk", *self.command, *self._words()])

    def _words(self) -> Iterator[str]:
        for name, value in self.options.items():
            if isinstance(value, Mapping):
                value = [_pair(key, each) for key, each in value.items()]
            for each in value if isinstance(value, list) else [value]:
                if each is True:
                    yield f"--{name}"
                elif each is not False and each is not None and each != "":
                    yield from (f"--{name}", str(each))


def _pair(key: object, value: object) -> str:
    """As --column takes it, or with a mapping as --recode does."""
    if isinstance(value, Mapping):
        return f"{key}:{','.join(_pair(old, new) for old, new in value.items())}"
    return "=".join("blank" if each is None or each == "" else str(each) for each in (key, value))


def repeat_section(run: Run) -> Section:
    same = "files that have these checksums" if run.checksums else "the same input"
    checksums = [(f"SHA-256 of {name}", checksum) for name, checksum in run.checksums]
    return Section(
        "How to repeat this run",
        [
            f"Run this command with the version below, on {same}. The tables stand beside this report as CSV files, "
            "with more rows and digits.",
            Code(f"{run} --out DIR"),
            Facts([("Software", f"nephrisk {__version__}"), *checksums]),
        ],
    )
