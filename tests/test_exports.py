import ast
from pathlib import Path

import nephrisk


def test_the_stub_names_every_export_and_its_home():
    stub = ast.parse(Path(nephrisk.__file__).with_suffix(".pyi").read_text(encoding="utf-8"))
    imports = [node for node in stub.body if isinstance(node, ast.ImportFrom)]
    homes = {alias.name: node.module.removeprefix("nephrisk.") for node in imports for alias in node.names}
    assert homes == nephrisk._HOMES
    assert all(callable(getattr(nephrisk, name)) for name in homes)
