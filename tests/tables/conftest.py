import pytest

from nephrisk.tables import read_table


@pytest.fixture
def saved(tmp_path):
    """Save text or bytes as a file, and read it."""

    def read(content, name="people.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(tmp_path / name, **options)

    return read
