"""`nephrisk calculator`"""

from pathlib import Path

from nephrisk.arguments import Location
from nephrisk.errors import InputError
from nephrisk.model import ModelSource, load_model
from nephrisk.model.catalog import model_path
from nephrisk.tables import output_file
from nephrisk.web.calculator import calculator_page


def calculator(model: ModelSource, out: Location, *, kfre: str | None = None, force: bool = False) -> None:
    """Write one HTML file that gives risks in the browser. `model` is a Model, its file, or a built-in name.

    `kfre` is the version of the KFRE first shown beside it: "original", "non-north-american" or "uk".
    """
    if Path(out).suffix.lower() not in (".html", ".htm"):
        raise InputError(f"A browser won't open {out} as a page. End the name in .html, such as --out calculator.html.")
    with output_file(out, force=force, inputs=[model_path(model)]) as draft:
        draft.write_bytes(calculator_page(load_model(model), kfre).encode())
