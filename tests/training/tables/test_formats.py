import datetime
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from fewpair.model.errors import InputError, TooLargeError
from fewpair.training.tables import Table, open_table, source, table_from, workbook

FRAME = pd.DataFrame(
    {
        "id": ["007", "8", None],
        "size": [1.234, None, -200.0],
        "count": pd.array([3, None, 5], dtype="Int64"),
        "ok": [True, False, True],
        "day": pd.to_datetime(["2024-01-15 00:00", None, "2024-03-01 12:30"]),
    },
    index=[7, 3, 9],
)


def read(table: Table, name: str, text: bool = False) -> list:
    [[values]] = table.chunks([name], text=[name] if text else [])
    return [None if value != value else value for value in values.tolist()]


def saved(array: np.ndarray, folder: Path) -> Table:
    np.save(folder / "a.npy", array)
    return open_table(folder / "a.npy")


@pytest.mark.parametrize("form", ["csv", "xlsx", "parquet", "frame"])
def test_every_format_spells_cells_alike(tmp_path, form):
    path = tmp_path / "up[1]*"
    if form == "frame":
        table = table_from(FRAME, name="data", missing=["-200"])
    else:
        with path.open("wb") as file:
            {"csv": FRAME.to_csv, "xlsx": FRAME.to_excel, "parquet": FRAME.to_parquet}[form](file)
        (tmp_path / "up1").write_text("matches the name as a glob")
        table = open_table(path, missing=["-200"])
    assert [column.name for column in table.columns] == list(FRAME)
    assert [column.kind for column in table.columns] == ["number"] * 3 + ["text"] * 2
    assert read(table, "id", text=True) == ["007", "8", None]
    assert read(table, "size") == [1.234, None, None]
    assert read(table, "count") == [3, None, 5]
    assert read(table, "count", text=True) == ["3", None, "5"]
    assert read(table, "ok", text=True) == ["true", "false", "true"]
    assert read(table, "day", text=True) == ["2024-01-15", None, "2024-03-01 12:30:00"]


def test_a_workbook_is_read_from_its_first_sheet_with_data(tmp_path, monkeypatch):
    book = openpyxl.Workbook()
    sheet = book.create_sheet("Readings")
    for cell, value in {"B2": "Title", "B4": "a", "C4": "b", "B5": 1.234, "B6": "2,5"}.items():
        sheet[cell] = value
    sheet["C5"], sheet["C6"] = "#DIV/0!", datetime.date(2024, 1, 2)
    path = tmp_path / "book.xlsx"
    book.save(path)
    table = open_table(path)
    assert read(table, "a") == [1.234, 2.5]
    assert read(table, "b", text=True) == [None, "2024-01-02"]
    assert table.place(1) == "book.xlsx, row 6"
    assert table.notes[0] == "read the sheet 'Readings'"

    sheet["ZZ20000"] = 1
    book.save(path)
    with pytest.raises(TooLargeError, match="spans over"):
        open_table(path)
    monkeypatch.setattr(workbook, "MAX_UNPACKED", 1000)
    with pytest.raises(TooLargeError, match="unpacks to over"):
        open_table(path)


def test_a_long_text_shared_by_many_cells_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "book.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/workbook.xml", "<workbook/>")
        archive.writestr("xl/sharedStrings.xml", f"<sst><si><t>{'x' * 10**6}</t></si></sst>")
        archive.writestr("xl/worksheets/sheet1.xml", '<c t="s"><v>0</v></c>' * 3000)
    with pytest.raises(TooLargeError, match="too much text"):
        open_table(tmp_path / "book.xlsx")


def test_parquet_keeps_names_long_ids_and_narrow_sentinels(tmp_path, monkeypatch):
    columns = {
        "nest": [{"p": 1, "q": [2]}, None],
        't"': [2**62 + 1, None],
        "T": pa.array([-999.9, 0.5], pa.float32()),
        "t": [datetime.datetime(2024, 1, 2, 3, tzinfo=datetime.UTC), None],
    }
    path = tmp_path / "a.parquet"
    pq.write_table(pa.table(columns), path)
    table = open_table(path, missing=["-999.9"])
    assert [column.name for column in table.columns] == list(columns)
    assert read(table, 't"', text=True) == [str(2**62 + 1), None]
    assert read(table, "T") == [None, 0.5]
    assert read(table, "t", text=True) == ["2024-01-02 03:00:00+00:00", None]
    monkeypatch.setattr(source, "MAX_CELLS", 7)
    with pytest.raises(TooLargeError, match="8 cells"):
        open_table(path)


@pytest.mark.parametrize("form", ["xlsx", "parquet", "npy"])
def test_damage_is_an_input_error_that_hides_the_path(tmp_path, form):
    path = tmp_path / "secret"
    writers = {"xlsx": FRAME.to_excel, "parquet": FRAME.to_parquet}
    with path.open("wb") as file:
        writers.get(form, lambda file: np.save(file, np.ones((4, 2))))(file)
    whole = path.read_bytes()
    path.write_bytes(whole[:-20])
    with pytest.raises(InputError, match=r"^upload is .*damaged"):
        open_table(path, name="upload")
    rng = np.random.default_rng(0)
    for _ in range(25):
        damaged = np.frombuffer(whole, np.uint8).copy()
        damaged[rng.integers(6, len(whole), 3)] = rng.integers(0, 256, 3)
        path.write_bytes(damaged.tobytes())
        try:
            open_table(path, name="upload")
        except InputError as error:
            assert "secret" not in str(error)


def test_arrays_keep_every_row(tmp_path):
    table = saved(np.asfortranarray([[1, 2], [3, np.inf], [np.nan, np.nan]]), tmp_path)
    assert (table.rows, table.named, table.image_shape) == (3, False, None)
    assert read(table, "0") == [1, 3, None]
    with pytest.raises(InputError, match=r"a\.npy, index 1, column '1': 'inf' is not finite"):
        read(table, "1")
    assert read(saved(np.array([1, 255], np.uint8), tmp_path), "0") == [1, 255]


@pytest.mark.parametrize(("shape", "image"), [((2, 3, 4), (1, 3, 4)), ((2, 3, 2, 2), (3, 2, 2))])
def test_images_are_flattened_and_scaled(tmp_path, shape, image):
    table = saved(np.arange(24, dtype=np.uint8).reshape(shape), tmp_path)
    assert table.image_shape == image
    [columns] = table.chunks([column.name for column in table.columns])
    np.testing.assert_array_equal(np.column_stack(columns), np.arange(24).reshape(2, 12) / 255)


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.array([{}]), "Python objects"),
        (np.array([1j]), "not real numbers"),
        (np.array(1.0), "has shape"),
        (np.zeros((2, 8, 8, 3)), "channels last"),
        (np.zeros((1, 60_001)), "60,001 columns"),
    ],
)
def test_arrays_that_are_refused(tmp_path, array, message):
    with pytest.raises(InputError, match=message):
        saved(array, tmp_path)


@pytest.mark.parametrize(
    ("data", "name"),
    [
        ({"a": [1.5, None], "b": ["x", "y"]}, "a"),
        ([{"a": 1.5}, {"b": "x"}], "a"),
        ([[1.5, "x"], [None, "y"]], "0"),
        (pd.Series([1.5, None], name="a"), "a"),
        (pd.Series([1.5, None], dtype="Float64"), "0"),
        (pd.DataFrame([[1.5], [None]]), "0"),
        (pd.DataFrame({"a": pd.Categorical([1.5, None])}), "a"),
        (np.ma.masked_equal([1.5, 9], 9), "0"),
        (np.array([(1.5,), (np.nan,)], dtype=[("a", float)]), "a"),
    ],
)
def test_data_in_memory(data, name):
    assert read(table_from(data, name="data"), name) == [1.5, None]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"a": [1, 2], "b": [1]}, "column 'b' has 1 rows"),
        ({"a": 1}, "not a flat sequence"),
        ([[1, 2], [3]], "different lengths"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), "two columns"),
        ({}, "no named columns"),
    ],
)
def test_data_in_memory_that_is_refused(data, message):
    with pytest.raises(InputError, match=message):
        table_from(data, name="data")


def test_importing_loads_nothing_heavy():
    heavy = {"torch", "pandas", "pyarrow", "duckdb", "python_calamine"}
    code = f"import sys, fewpair.training.tables; sys.exit(bool({heavy} & set(sys.modules)))"
    subprocess.run([sys.executable, "-c", code], check=True, cwd=Path(__file__).parents[3])
