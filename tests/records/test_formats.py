"""Tables saved by Excel, Stata and SAS give what their CSV gives."""

import struct
from datetime import date

import numpy as np
import pandas as pd
import pytest

from nephrisk.errors import InputError
from nephrisk.records.history import NEVER, as_day
from nephrisk.records.reading import open_records
from nephrisk.records.site_map import read_site_map
from nephrisk.tables import read_table

PERSONS = "person_id,birth_date,sex,death_date\n7,1940-03-25,F,\n12345678901,1950-01-13,M,\n"
FILLS = pd.DataFrame(
    {
        "id": [7.0, 12345678901.0],
        "date": pd.to_datetime(["2020-01-02 08:30", "2020-01-31 00:00"]),
        "drug": [68180051703.0, 93736698.0],
        "quantity": [1.234, None],
    }
)
SPANS = pd.DataFrame({"id": [7], "start": [pd.Timestamp("2020-01-02")], "stop": [pd.Timestamp("9999-12-31")]})
COLUMNS = {
    "dispensings": {"person_id": "id"},
    "enrollment": {"person_id": "id", "start_date": "start", "end_date": "stop"},
}


def to_xpt(frame, path):
    """Version 5 of the transport format, for columns of positive numbers and of dates."""

    def record(kind, digits="0" * 30):
        return f"HEADER RECORD*******{kind:8}HEADER RECORD!!!!!!!{digits}  ".encode()

    def padded(data):
        return data + b" " * (-len(data) % 80)

    def ibm(number):
        if pd.isna(number):
            return b"." + bytes(7)
        power = len(f"{int(number):x}")
        return bytes([64 + power]) + int(number * 16.0 ** (14 - power)).to_bytes(7)

    names, columns, stamp = b"", [], "01JAN20:00:00:00"
    for at, (name, column) in enumerate(frame.items()):
        form, numbers = "", column
        if column.dtype.kind == "M":
            form, unit = ("DATETIME", "s") if name == "date" else ("YYMMDD", "D")
            numbers = (column.to_numpy() - pd.Timestamp("1960").to_numpy()).astype(f"m8[{unit}]").astype(float)
        names += struct.pack(">4h8s40s8s", 1, 0, 8, at + 1, f"{name:8}".encode(), b" " * 40, f"{form:8}".encode())
        names += bytes(76)
        columns.append(map(ibm, numbers))
    head = [
        record("LIBRARY") + f"{'SAS     SAS     SASLIB':64}{stamp}{stamp:80}".encode(),
        record("MEMBER", "0" * 17 + "16" + "0" * 8 + "140") + record("DSCRPTR"),
        f"{'SAS     DATA    SASDATA':64}{stamp}{stamp:80}".encode(),
        record("NAMESTR", f"{len(columns):010}" + "0" * 20) + padded(names) + record("OBS"),
    ]
    path.write_bytes(b"".join(head) + padded(b"".join(b"".join(row) for row in zip(*columns, strict=True))))


WRITERS = {
    "xlsx": lambda frame, path: frame.to_excel(path, index=False),
    "dta": lambda frame, path: frame.to_stata(path, write_index=False),
    "xpt": to_xpt,
}


@pytest.mark.parametrize("suffix", WRITERS)
def test_typed_files(tmp_path, suffix):
    (tmp_path / "persons.csv").write_text(PERSONS)
    (tmp_path / "dispensings").mkdir()
    (tmp_path / "dispensings" / "~$0.xlsx").write_text("someone")
    for part in range(2):
        WRITERS[suffix](FILLS[part : part + 1], tmp_path / "dispensings" / f"{part}.{suffix}")
    WRITERS[suffix](SPANS, tmp_path / f"enrollment.{suffix}")
    with open_records(tmp_path, read_site_map({"columns": COLUMNS})) as records:
        fills = records.source.rows(records.dispensings().order("day").select("person_id", "day", "drug", "quantity"))
        (span,) = records.source.rows(records.enrollment().select("* EXCLUDE person_number"))
    assert [tuple(row.values()) for row in fills] == [
        ("7", as_day(date(2020, 1, 2)), "68180051703", 1.234),
        ("12345678901", as_day(date(2020, 1, 31)), "93736698", None),
    ]
    assert span == {"person_id": "7", "start_day": as_day(date(2020, 1, 2)), "end_day": NEVER}


def test_ids_that_excel_has_rounded_are_refused(tmp_path):
    people = {"person_id": [2.0**60], "birth_date": "1940-03-25", "sex": "F", "death_date": None}
    pd.DataFrame(people).to_excel(tmp_path / "persons.xlsx", index=False)
    with open_records(tmp_path) as records, pytest.raises(InputError, match="lost digits"):
        records.absences()


def test_ids_too_long_for_statas_default_type_are_refused(tmp_path):
    persons = pd.DataFrame({"birth_date": "1940-01-01", "sex": "F", "death_date": "", "x": [1.1, 2e7]})
    for name in ("person_id", "id"):
        persons[name] = np.array([20_000_001, 20_000_005], "float32")
    persons.astype({"x": "float32"}).to_stata(tmp_path / "persons.dta", write_index=False)
    with open_records(tmp_path) as records, pytest.raises(InputError, match="lost digits"):
        _ = records.persons
    table = read_table(tmp_path / "persons.dta")
    assert table.numbers("x").tolist() == [1.1, 2e7]
    with pytest.raises(InputError, match="too long to be exact"):
        table.ids()
