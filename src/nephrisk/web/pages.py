"""The templates and assets of a page that is one HTML file."""

import hashlib
from base64 import b64encode
from collections.abc import Sequence
from functools import cache
from importlib.resources import files

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined


@cache
def templates(package: str) -> Environment:
    """A package's `assets` and the shared ones. The filter `digest` is the hash by which a page allows its script."""
    environment = Environment(
        loader=ChoiceLoader([PackageLoader(each, "assets") for each in (package, __package__)]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["digest"] = lambda text: b64encode(hashlib.sha256(text.encode()).digest()).decode()
    return environment


def one_file(package: str, scripts: Sequence[str], **context: object) -> str:
    """A package's page.html, which extends one_file.html, with its page.css, and its `data` for the `scripts`.

    They are joined into one, in this order, because a page on a shared drive can import nothing.
    """
    script = "\n".join([_asset(__package__, "common.js"), *(_asset(package, name) for name in scripts)])
    page = templates(package).get_template("page.html")
    return page.render(style=_asset(package, "page.css"), script=script, **context)


def _asset(package: str, name: str) -> str:
    return (files(package) / "assets" / name).read_text(encoding="utf-8")
