import csv
import gzip
import hashlib
import io
import re
import subprocess
import sys
import traceback
from datetime import date
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyreadstat
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from nephrisk.clinical.variables import CONCEPTS
from nephrisk.errors import InputError
from nephrisk.tables import column_key, delimited, read_outcome, read_table, read_values
from nephrisk.tables.delimited import HEAD_SIZE, encoding_of, read_layout

DATA = Path(__file__).parent / "data"
CLEAN = "id,age,site,acr_mg_g\n007,70.5,Zürich,1234.5\n8,61,Köln,\n9,80,Köln,2500\n"
GERMAN = "id;age;site;acr_mg_g\n007;70,5;Zürich;1.234,5\n8;61;Köln;\n9;80;Köln;2.500\n"
FRAME = pd.DataFrame(
    {
        "id": ["007", "8", "9"],
        "age": [70.5, 61, 80],
        "site": ["Zürich", "Köln", "Köln"],
        "acr_mg_g": [1234.5, None, 2500],
    }
)


def assert_clean(table):
    assert list(table.ids()) == ["007", "8", "9"]
    assert list(table.text("site")) == ["Zürich", "Köln", "Köln"]
    assert_array_equal(table.numbers("age"), [70.5, 61, 80])
    assert_array_equal(table.numbers("acr_mg_g"), [1234.5, np.nan, 2500])


SAVED = {
    "clean": CLEAN,
    "semicolons and decimal commas": GERMAN,
    "tabs": CLEAN.replace(",", "\t"),
    "windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "old mac": CLEAN.replace("\n", "\r"),
    "utf-16": CLEAN.encode("utf-16"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "title rows": "Renal clinic,,,\nExported,2024-01-02,,\n\n" + CLEAN,
    "sep line": "sep=;\n" + GERMAN,
    "blank rows": CLEAN.replace("\n8", "\n\n,,,\n  \n8") + "\n\n",
    "no last line break": CLEAN.strip(),
    "spaces": CLEAN.replace(",", " , "),
    "empty last column": CLEAN.replace("\n", ",\n"),
    "a delimiter after each row but the header": CLEAN.replace("\n", ",\n").replace(",\n", "\n", 1),
    "thousands": CLEAN.replace("1234.5", '"1,234.5"').replace("2500", '"2,500"'),
    "thousands by spaces": CLEAN.replace("1234.5", "1\N{NO-BREAK SPACE}234.5").replace("2500", "2 500"),
    "missing word": CLEAN.replace("Köln,\n", "Köln,N/A\n"),
    "headers": CLEAN.replace("id,age,site,acr_mg_g", 'ID,Age (years), Site ,"ACR\n(mg/g)"'),
}


@pytest.mark.parametrize("way", SAVED)
def test_files_as_people_save_them(saved, way):
    assert_clean(saved(SAVED[way]))


def test_gzip(saved):
    assert_clean(saved(gzip.compress(GERMAN.encode()), "people.csv.gz"))


@pytest.mark.parametrize(
    ("suffix", "write"),
    [
        ("parquet", FRAME.to_parquet),
        ("xlsx", lambda path: FRAME.to_excel(path, index=False, startrow=2, startcol=1)),
        ("dta", lambda path: FRAME.to_stata(path, write_index=False, version=118)),
    ],
)
def test_typed_files(tmp_path, suffix, write):
    path = tmp_path / f"people.{suffix}"
    write(path)
    assert_clean(read_table(path))
    assert read_table(path).checksum == hashlib.sha256(path.read_bytes()).hexdigest()
    path.write_bytes(path.read_bytes()[:-700])
    with pytest.raises(InputError, match="damaged, cut short"):
        read_table(path)


def test_sas_zeros_are_zeros(shared, tmp_path):
    path = shared / "data" / "nhanes" / "raw_samples" / "DEMO_C.XPT"
    table = read_table(path, {"id": "SEQN", "age": "RIDAGEYR"})
    assert (len(table), table.ids()[0], table.numbers("age").min()) == (10_122, "21005", 0)
    for cut in (1001, 80 * 1001):
        (tmp_path / "cut.xpt").write_bytes(path.read_bytes()[:-cut])
        with pytest.raises(InputError, match="cut short"):
            read_table(tmp_path / "cut.xpt")


def test_sas_files_as_sas_leaves_them():
    assert list(read_table(DATA / "declared_encoding.sas7bdat").ids()) == ["Юг-01"]
    assert list(read_table(DATA / "deleted_row.sas7bdat").ids()) == ["a", "b", "d"]
    with pytest.raises(InputError, match="two or more data sets"):
        read_table(DATA / "two_members.xpt")


@pytest.mark.parametrize("version", [5, 8])
def test_transport_files_in_either_encoding(tmp_path, version):
    path = tmp_path / "people.xpt"
    pyreadstat.write_xport(FRAME, path, file_format_version=version)
    assert_clean(read_table(path))
    data = path.read_bytes()
    for word in ("Zürich", "Köln"):
        data = data.replace(word.encode(), word.encode("cp1252") + b" ")
    path.write_bytes(data)
    assert_clean(read_table(path))


@pytest.mark.parametrize(
    ("suffix", "display", "per_day"),
    [
        *(("xpt", display, 1) for display in ("DATE9.", "YYMMDDN8.", "E8601DA10.", "WORDDATE18.")),
        *(("xpt", display, 86_400) for display in ("DATETIME20.", "E8601DZ20.", "DTDATE9.")),
        *(("dta", display, 1) for display in ("%td", "%tdDD/NN/CCYY", "%d")),
        ("dta", "%tcCCYY-NN-DD_HH:MM", 86_400_000),
    ],
)
def test_dates_are_known_by_their_display_format(tmp_path, suffix, display, per_day):
    frame = pd.DataFrame({"day": [21_999.0 * per_day, -1.0 * per_day, None], "n": [1.0, 2, 3]})
    write = pyreadstat.write_xport if suffix == "xpt" else pyreadstat.write_dta
    write(frame, tmp_path / f"a.{suffix}", variable_format={"day": display})
    table = read_table(tmp_path / f"a.{suffix}")
    assert list(map(str, table.dates("day"))) == ["2020-03-25", "1959-12-31", "NaT"]
    assert list(table.numbers("n")) == [1, 2, 3]


def labeled(folder, **labels):
    frame = pd.DataFrame({name: [*codes, *codes][:3] for name, codes in labels.items()}).assign(time_years=1.0)
    frame.to_stata(folder / "a.dta", write_index=False, value_labels=labels)
    return read_table(folder / "a.dta")


def test_stata_labels_are_read_by_their_words_and_else_by_their_codes(tmp_path):
    def status(*labels):
        table = read_table(labeled(tmp_path, outcome=dict(enumerate(labels))), {"status": "outcome"})
        return list(read_outcome(table, "kidney_failure").status)

    assert status("Censored", "RRT", "Died") == [0, 1, 2]
    assert status("Censored", "Died", "Dialysis") == status("0. Alive", "1. Dead", "2. KRT") == [0, 2, 1]
    for unsure in (("Censored", "Died", "RRT"), ("Censored", "Deceased", "RRT")):
        with pytest.raises(InputError, match="unknown code"):
            status(*unsure)
    table = labeled(tmp_path, sex={1: "Male", 2: "Female"}, diabetes={0: "0. No", 1: "1. Yes"}, cvd={0: "No", 1: "CVD"})
    values = read_values(table, [CONCEPTS[name] for name in ("sex", "diabetes", "cvd")]).columns
    assert [list(each) for each in values.values()] == [[1, 0, 1], [0, 1, 0], [0, 1, 0]]


def test_a_workbook_is_read_whatever_excel_suffix_it_has(tmp_path):
    FRAME.to_excel(tmp_path / "a.xlsx", index=False)
    assert_clean(read_table((tmp_path / "a.xlsx").rename(tmp_path / "a.xls")))


def test_a_formula_needs_its_stored_result(tmp_path):
    def stored(result, settings=b""):
        with ZipFile(DATA / "formula_without_value.xlsx") as source, ZipFile(tmp_path / "a.xlsx", "w") as copy:
            for name in source.namelist():
                data = re.sub(rb">(<f>.*?</f>)<v ?(/>|></v>)", result, source.read(name))
                copy.writestr(name, data.replace(b'fullCalcOnLoad="1"', settings))
        return read_table(tmp_path / "a.xlsx").numbers("acr_mg_g")[0]

    with pytest.raises(InputError, match=r"Cell E2 .* Open the workbook in Excel and save it"):
        read_table(DATA / "formula_without_value.xlsx")
    with pytest.raises(InputError, match="Cell E2"):  # as XlsxWriter leaves it
        stored(rb">\1<v>0</v>", b'fullCalcOnLoad="1"')
    assert (stored(rb">\1<v>300.56</v>"), stored(rb">\1<v>0</v>")) == (300.56, 0)
    assert np.isnan(stored(rb' t="str">\1<v></v>'))


def test_a_formula_needs_its_stored_result_in_the_other_formats(tmp_path):
    """The files are as xlwt and odfpy leave them, with =34*8.84 in C3."""
    for suffix, cell in (("xls", "Cell C3"), ("ods", "A cell")):
        with pytest.raises(InputError, match=f"{cell} of .* has a formula"):
            read_table(DATA / f"formula_without_value.{suffix}")
    data, blank = (DATA / "formula_without_value.xls").read_bytes(), bytes([3, 0, 0, 0, 0, 0, 255, 255])
    (tmp_path / "a.xls").write_bytes(data.replace(blank, np.array(300.56, "<f8").tobytes()))
    assert read_table(tmp_path / "a.xls").numbers("acr_mg_g")[1] == 300.56
    # A record of no consequence becomes the one by which Excel says that it has calculated the workbook.
    (tmp_path / "a.xls").write_bytes(data.replace(b"\xc1\x00\x02\x00", b"\xc1\x01\x02\x00"))
    assert np.isnan(read_table(tmp_path / "a.xls").numbers("acr_mg_g")[1])


def test_excel_errors_long_ids_and_the_1904_date_system(tmp_path):
    book = openpyxl.Workbook()
    book.epoch = openpyxl.utils.datetime.CALENDAR_MAC_1904
    for row in (["id", "day", "x"], [1, date(2020, 3, 25), "#DIV/0!"], [2, "#N/A", 3], [1234567890123450, None, 4]):
        book.active.append(row)
    book.save(tmp_path / "a.xlsm")
    table = read_table(tmp_path / "a.xlsm")
    assert list(map(str, table.dates("day"))) == ["2020-03-25", "NaT", "NaT"]
    assert_array_equal(table.numbers("x"), [np.nan, 3, 4])
    with pytest.raises(InputError, match="too long to be exact in row 4"):
        table.ids()


@pytest.mark.parametrize("version", [114, 117, 118, 119])
def test_stata_versions_from_pandas(tmp_path, version):
    long_strings = {"convert_strl": ["site"]} if version > 114 else {}
    FRAME.to_stata(tmp_path / "a.dta", version=version, byteorder=">", **long_strings)
    assert_clean(read_table(tmp_path / "a.dta"))
    FRAME.astype({"site": "category"}).to_stata(tmp_path / "a.dta", version=version)
    assert_clean(read_table(tmp_path / "a.dta"))


@pytest.mark.parametrize("version", range(8, 16))
def test_stata_versions_in_either_encoding(tmp_path, version):
    path = tmp_path / "a.dta"
    pyreadstat.write_dta(FRAME, path, version=version)
    assert_clean(read_table(path))
    path.write_bytes(path.read_bytes().replace("Köln".encode(), "Köln\0".encode("cp1252")))
    assert_clean(read_table(path))


@given(
    notes=st.lists(st.text('a"\n µ', max_size=6).map("x{}x".format), min_size=1, max_size=12),
    size=st.integers(8, 60),
    line_end=st.sampled_from(["\n", "\r\n", "\r"]),
    encoding=st.sampled_from(["utf-8", "utf-16", "cp1252"]),
)
def test_where_blocks_end_changes_nothing(saved, monkeypatch, notes, size, line_end, encoding):
    monkeypatch.setattr(delimited, "BLOCK_SIZE", size)
    text = io.StringIO(newline="")
    writer = csv.writer(text, lineterminator=line_end, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerows([["id", "note"], *(row for at, note in enumerate(notes) for row in ([at, note], []))])
    table = saved(text.getvalue().encode(encoding))
    assert table.cells["note"].to_pylist() == notes
    assert list(table.row_numbers) == list(range(2, 2 + 2 * len(notes), 2))


def test_quotes_that_are_only_text(saved):
    table = saved('id\tname\tcode\n1\t"drug a\tB01\n2\tinfarction\tI21\n3\tneedle 1/2"\t123\n', "concept.tsv")
    assert list(table.text("name")) == ['"drug a', "infarction", 'needle 1/2"']
    assert len(saved('id,note,age\n1,"seen\nand had a, b, c, d",70\n2,a 5" scar,71\n')) == 2


def test_frames():
    for frame in (FRAME, FRAME.set_index("id"), FRAME.astype({"site": "category"}), pl.from_pandas(FRAME)):
        assert_clean(read_table(frame))
    assert read_table(FRAME).checksum == read_table(FRAME.copy()).checksum != read_table(FRAME.assign(age=1)).checksum


def test_frame_columns_of_odd_types():
    table = read_table(pd.DataFrame({"x": np.float32([1.1, 2]), "mixed": [1.234, "12,5"], "span": pd.Timedelta("1D")}))
    assert list(table.numbers("x")) == [1.1, 2]
    assert list(table.numbers("mixed")) == [1.234, 12.5]
    with pytest.raises(InputError, match="span is not a number"):
        table.numbers("span")


def test_long_ids_stay_exact(saved):
    ids = ["9007199254740993", "9007199254740992"]
    assert list(saved("id,age\n" + "".join(f"{n},1\n" for n in ids)).ids()) == ids
    assert list(read_table(pd.DataFrame({"id": map(int, ids)})).ids()) == ids
    assert list(read_table(pd.DataFrame({"id": [1e15, None]})).ids()) == ["1000000000000000", None]
    with pytest.raises(InputError, match="too long to be exact"):
        read_table(pd.DataFrame({"id": map(float, ids)})).ids()


@pytest.mark.parametrize(
    ("header", "key"),
    [
        ("ACR (mg/g)", "acr_mg_g"),
        ("eGFR (mL/min/1.73 m²)", "egfr"),
        ("eGFR, ml/min/1,73m^2", "egfr"),
        ("eGFR 2021", "egfr_2021"),
        ("Creatinine [µmol/L]", "creatinine_umol_l"),
        (" Time  Years ", "time_years"),
    ],
)
def test_column_key(header, key):
    assert column_key(header) == key


def test_mapped_columns_replace_ours_and_lose_their_own_names(saved):
    table = saved(
        "Age,Age at entry,acr_mg_g_raw\n1,2,3\n", columns={"age": "age at entry", "acr_mg_mmol": "acr_mg_g_raw"}
    )
    assert {name: table.numbers(name)[0] for name in table.columns} == {"age": 2, "acr_mg_mmol": 3}
    with pytest.raises(InputError, match="no column years"):
        read_table(table, {"age": "years"})


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty or has no header"),
        ("1,2\n3,4\n", "no header"),
        ("id,age\n", "no rows"),
        ("Age,id, AGE\n1,2,3\n", "Columns 1 and 3 .* both called age"),
        ("id,age,sex\n1,70,f\nSECRET,7", "more or fewer in row 3"),
        ("Title\nid,age\n1,70\n\nSECRET,7,5\n3,70\n", "more or fewer in row 5"),
        ('id,age,note\n1,70,"SECRET\n2,71,b\n', "unclosed quote in row 2"),
        ('id,age,note\n1,70,a\n2,71,"SECRET', "unclosed quote in row 3"),
        ('id,note,age\n1,"SECRET,70\n2,"b",71\n3,c,72\n', "unclosed quote in row 2"),
        ('"id"\t"note"\n1\t"SECRET\n2\tb\n', "unclosed quote in row 2"),
        (b"\0\1\2\3" * 9, "not a text table"),
    ],
)
def test_broken_files_are_refused_without_their_values(saved, content, message):
    with pytest.raises(InputError, match=message) as raised:
        saved(content)
    assert "SECRET" not in "".join(traceback.format_exception(raised.value))


def test_rows_are_numbered_as_in_a_spreadsheet(saved):
    table = saved('Title\nid,note\n1,"two\nlines"\n\n \n2,a\n3,a\n4,a\n5,a\n6,a\n')
    assert table.rows(np.ones(6, dtype=bool)) == "rows 3, 6, 7 and 3 more"
    part = table.subset([5, 1, 2]).subset(np.array([True, True, False]))
    assert (part.rows(np.ones(2, dtype=bool)), list(part.ids())) == ("rows 10 and 6", ["6", "2"])


@pytest.mark.parametrize(
    "content", ['id,x\n1,"1,234"\n2,5\n', "id;x\n1;1.234\n2;5\n", "id;x\n1;1,234\n", "id;x\n1;1.234\n2;0,5\n3;0.5\n"]
)
def test_ambiguous_numbers_are_refused(saved, content):
    with pytest.raises(InputError, match=r"decimals or thousands in row 2 of people\.csv"):
        saved(content).numbers("x")


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("id,x\n1,1.234\n", 1.234),
        ("id;x\n1;1,234\n2;0,5\n", 1.234),
        ("y;x\n0,5;1.234\n", 1234),
        ('y,x\n0.5,"1,234"\n', 1234),
        ("id;x\n1;0,123\n", 0.123),
        ("id;x\n1;−1,5E-3\n", -0.0015),
    ],
)
def test_the_column_or_the_file_settles_a_number(saved, content, expected):
    assert saved(content).subset([0]).numbers("x")[0] == expected


@pytest.mark.parametrize("cell", ["inf", "1e999", "1.2.3", "12 34", "5%", "0x10", "1_000"])
def test_what_is_not_a_number(cell):
    with pytest.raises(InputError, match="x is not a number in row 2"):
        read_table(pd.DataFrame({"x": ["1", cell]})).numbers("x")


def dates(*cells):
    return [str(day) for day in read_table(pd.DataFrame({"day": cells})).dates("day")]


@pytest.mark.parametrize(
    "cell",
    [
        *("2020-03-25", "2020/3/25", 20200325, "25/03/2020", "3/25/2020 1:05 PM", "25.03.2020", "25MAR2020:00:00:00"),
        *("25-Mar-2020", "March 25, 2020", "2020-03-25T23:30:00-05:00", pd.Timestamp("2020-03-25 23:00-08:00")),
    ],
)
def test_date_spellings(cell):
    assert dates(cell, None) == ["2020-03-25", "NaT"]


def test_the_column_settles_the_order_of_day_and_month():
    assert dates("01/02/2020", "13/02/2020")[0] == "2020-02-01"
    assert dates("01/02/2020", "02/13/2020")[0] == "2020-01-02"
    with pytest.raises(InputError, match="day-first or month-first in row 2"):
        dates("01/01/2020", "01/02/2020")
    with pytest.raises(InputError, match="both day-first and month-first dates in row 2"):
        dates("13/01/2020", "01/13/2020")


@pytest.mark.parametrize("cell", ["25/03/20", "2020-02-30", "43915", "today", "2020111"])
def test_what_is_not_a_date(cell):
    with pytest.raises(InputError, match="not a date"):
        dates(cell)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_layout_from_the_head_of_a_long_file(tmp_path, encoding):
    (tmp_path / "labs.csv").write_bytes(("Labs\n\nOrt;Wert\n" + "Köln;1,5\n" * (HEAD_SIZE // 8)).encode(encoding))
    found = read_layout(tmp_path / "labs.csv")
    assert (found.delimiter, found.skip, found.marks) == (";", 2, {","})
    assert found.header == ("Ort", "Wert")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("text", ['"acr","≤0,5","mg/g"\n', "≤≥±²µ" * 50, "encoding: cp1252\nµ", "Köln"])
def test_unicode_is_never_taken_for_windows_text(text, encoding):
    assert encoding_of(text.encode(encoding), "labs.csv") == encoding


def test_importing_is_light():
    heavy = {"numba", "scipy", "duckdb", "pyreadstat", "charset_normalizer"}
    code = f"import sys, nephrisk.tables; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_the_sheet_of_people_is_read_unless_rows_are_split_over_sheets(tmp_path, caplog):
    def book(hidden=(), **sheets):
        with pd.ExcelWriter(tmp_path / "book.xlsx", engine="openpyxl") as writer:
            for name, frame in sheets.items():
                frame.to_excel(writer, sheet_name=name, index=False)
                writer.sheets[name].sheet_state = "hidden" if name in hidden else "visible"
        return read_table(tmp_path / "book.xlsx")

    code_book = pd.DataFrame({"Column": ["age"] * 99, "Meaning": "in years"})
    assert_clean(book(notes=code_book, empty=pd.DataFrame(), people=FRAME))
    assert "Only 'people'" in caplog.text
    assert_clean(book(["last_year"], today=FRAME, last_year=pd.concat([FRAME] * 3)))
    assert_clean(book(people=FRAME, units=pd.DataFrame([dict.fromkeys(FRAME, "a unit")])))
    assert len(book(people=pd.concat([FRAME] * 9), summary=FRAME.describe(include="all").reset_index())) == 9 * len(
        FRAME
    )
    with pytest.raises(InputError, match="several sheets with the same columns"):
        book(north=FRAME.assign(ward=1), south=FRAME.head(1))
    with pytest.raises(InputError, match="several sheets with the same columns"):
        book(north=pd.concat([FRAME] * 9), south=pd.concat([FRAME, FRAME.head(1).assign(**{FRAME.columns[0]: "Max"})]))


def test_excel_text_that_could_be_thousands_is_refused(tmp_path):
    pd.DataFrame({"text": ["12.345", "980"], "number": [12.345, 980]}).to_excel(tmp_path / "a.xlsx", index=False)
    table = read_table(tmp_path / "a.xlsx")
    assert list(table.numbers("number")) == [12.345, 980]
    with pytest.raises(InputError, match="decimals or thousands in row 2"):
        table.numbers("text")


def test_a_replaced_egfr_loses_its_stated_equation(saved):
    assert "egfr_equation" not in saved("egfr,egfr_2021,egfr_equation\n30,33,2009\n", columns={"egfr": "egfr_2021"})
    assert "egfr_equation" in saved("gfr,egfr_equation\n30,2009\n", columns={"egfr": "gfr"})


def test_mistakes_with_column_are_named(saved):
    with pytest.raises(InputError, match="In CNSR, 1 usually means censored"):
        saved("AVAL,CNSR\n2,1\n", columns={"death": "CNSR"})
    with pytest.raises(InputError, match="has given GFR another name"):
        saved("GFR\n30\n", columns={"egfr": "GFR"}).numbers("GFR")
    with pytest.raises(InputError, match=r"Give --column acr_mg_mmol=Result \(mg/mmol\)"):
        saved("Result (mg/mmol)\n3\n", columns={"acr_mg_g": "Result (mg/mmol)"})
    assert "bicarbonate_mmol_l" in saved("CO2 mEq/L\n24\n", columns={"bicarbonate_mmol_l": "CO2 mEq/L"})
