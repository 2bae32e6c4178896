import ast
import inspect
import re
from pathlib import Path

import pytest

import nephrisk


def test_the_stub_names_every_export_and_its_home():
    stub = ast.parse(Path(nephrisk.__file__).with_suffix(".pyi").read_text(encoding="utf-8"))
    imports = [node for node in stub.body if isinstance(node, ast.ImportFrom)]
    homes = {alias.name: node.module.removeprefix("nephrisk.") for node in imports for alias in node.names}
    assert homes == nephrisk._HOMES
    assert all(callable(getattr(nephrisk, name)) for name in homes)


@pytest.mark.parametrize("name", sorted(set(nephrisk.__all__) - {"InputError", "Model"}))
def test_a_docstring_explains_every_argument_in_pythons_terms(name):
    export = getattr(nephrisk, name)
    for parameter in inspect.signature(export).parameters:
        assert re.search(rf"^ +\**{parameter}: \S|`{parameter}`", export.__doc__, re.MULTILINE), parameter
    assert not re.search(r" --[a-z]", export.__doc__)
