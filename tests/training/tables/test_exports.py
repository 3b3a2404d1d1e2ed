"""Files as instruments, survey tools and other programs export them."""

import csv
import io
import zipfile

import anndata
import h5py
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest
from PIL import Image
from scipy import io as scipy_io
from scipy import sparse

from fewpair.model.cells import Spelling
from fewpair.model.errors import InputError
from fewpair.training.data.options import Options
from fewpair.training.data.request import Request
from fewpair.training.stats.column_outliers import find_outliers
from fewpair.training.tables import open_table, table_from
from tests.training.tables.test_delimited import cells

EXPORTS = {
    "toa5": lambda names, body: [
        ["TOA5", "Hill", "CR300", "771", "Std.10", "CPU:a.CR300", "5120", "Hourly"],
        names,
        ["TS", *["mV"] * (len(names) - 1)],
        ["", *["Avg"] * (len(names) - 1)],
        *body,
    ],
    "qualtrics": lambda names, body: [
        names,
        [f"How much, {name}?\nPick one" for name in names],
        [f'{{"ImportId":"QID{at}"}}' for at in range(len(names))],
        *body,
    ],
    "wide metadata": lambda names, body: [
        [f"About {at}" for at in range(20)],
        ["Sat", 301, *["w/m2"] * 18],
        names,
        *body,
    ],
    "narrow metadata": lambda names, body: [["Lat", "Lon"], [64.8, -147.7], [], names, *body],
    "one line of metadata": lambda names, body: [[723170, "Triad", "NC", -5.0], names, *body],
    "a long preamble": lambda names, body: [
        *([f"# setting {n}"] for n in range(300)),
        names,
        *body,
    ],
    "a table above and a legend below": lambda names, body: [
        ["Latitude: 45.0"],
        ["month", "year"],
        *([month, 2018] for month in range(1, 13)),
        names,
        *body,
        [],
        *([f"v{at}: a note on it (unit)"] for at in range(20)),
        [],
        ["Copyright", " 2001-2025"],
    ],
    "keys and values": lambda names, body: [["Maker", "Acme"], ["Slit", 2], names, *body],
    "a table below": lambda names, body: [names, *body, [], ["Flag", "Count"], ["high", "none"]],
}


def load(tmp_path, content, name="data.csv", **options):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return open_table(tmp_path / name, **options)


def read(*tables, x="x", y="y", **options):
    request = Request(Options(**options), tables, [x], [y])
    return request.read(
        lambda each, name: each if hasattr(each, "chunks") else table_from(each, name=name)
    )


@pytest.mark.parametrize("export", EXPORTS)
@pytest.mark.parametrize(("width", "delimiter"), [(3, ","), (4, "\t"), (8, ";"), (11, ",")])
@pytest.mark.parametrize("padded", [False, True])
def test_the_table_is_found_among_what_stands_round_it(tmp_path, export, width, delimiter, padded):
    values = np.random.default_rng(width).integers(999, size=(width - 1, 30)) / 4
    expected = {"time": [f"2023-05-{day:02} 01:00" for day in range(1, 31)]}
    expected |= {f"v{at}": column.tolist() for at, column in enumerate(values)}
    rows = EXPORTS[export](list(expected), list(map(list, zip(*expected.values(), strict=True))))
    longest = max(map(len, rows)) * padded
    csv.writer(text := io.StringIO(), delimiter=delimiter).writerows(
        [*row, *[""] * (longest - len(row))] for row in rows
    )
    assert cells(load(tmp_path, text.getvalue())) == expected


@pytest.mark.parametrize("delimiter", ["\t", " ", ",", ";"])
@pytest.mark.parametrize("names", [["1", "2", "5"], ["Mazda RX4", "Fiat", "Volvo"]])
def test_r_gives_its_row_names_no_header(tmp_path, delimiter, names):
    rows = [['"a"', '"b"'], *([f'"{name}"', f"{at}.5", "7"] for at, name in enumerate(names))]
    table = load(tmp_path, "\n".join(map(delimiter.join, rows)))
    assert cells(table) == {"a": [0.5, 1.5, 2.5], "b": [7, 7, 7]}


def test_unquoted_decimal_commas_are_not_taken_for_row_names(tmp_path):
    for delimiter in ",;":
        with pytest.raises(InputError, match="row 2 has '5' in column 3"):
            load(tmp_path, "id,mass\n1,2,5\n2,3,7\n3,4,1\n".replace(",", delimiter))


@pytest.mark.parametrize("seed", range(10))
def test_no_row_of_data_is_taken_for_the_header_or_a_summary(tmp_path, seed):
    rng, answers = np.random.default_rng(seed), ["Never", "2", "3", "4", "Always", "Refused"]
    table = pd.DataFrame(
        rng.choice(answers, (600, 2 + seed % 3), p=[0.19] * 5 + [0.05])
    ).add_prefix("q")
    table.insert(0, "id", [range(600), ["Good"] * 450 + ["Average"] * 150][seed % 2])
    found = load(tmp_path, table.to_csv(index=False))
    assert (found.names, found.rows) == (list(table), 600)


@pytest.mark.parametrize(
    ("top", "rows"),
    [
        ("country,2019,2020\nPeru,1,2\nChad,no data,withheld", 8),
        ("t,error,b\ns,mm,kg", 6),
        ("Sample,Nd,La\nid,ppm,ppb", 6),
        ("a,b,c\nq,1,2\n\na,b,c", 9),
    ],
)
def test_the_first_row_of_names_is_the_header(tmp_path, top, rows):
    table = load(tmp_path, top + "\n" + "".join(f"s{n},{n}.5,7\n" for n in range(6)))
    assert (table.names, table.rows) == (top.split("\n")[0].split(","), rows)


@pytest.mark.parametrize("last", ["x,oops", "x,ND", "x,", ",3"])
def test_an_odd_last_row_is_still_data(tmp_path, last):
    assert load(tmp_path, f"id,v\na,1\nb,2\nc,3\n{last}\n").rows == 4
    assert load(tmp_path, "id,v\na,1\nb,2\nc,3\nSource: our lab,\n").rows == 3
    with pytest.raises(InputError, match="row 5 has 1 of"):
        load(tmp_path, "id,v\na,1\nb,2\nc,3\nd\n")


def test_what_is_no_table_is_called_so(tmp_path):
    letter = (
        "Dear Ann,\n\nThank you for the readings that you sent on 12 March, which we have seen.\n"
        "They look fine to us, though the second sensor drifts a little, as you said it might.\n"
        "We will write again when the next ones have come in.\n\nYours,\nBob\n"
    )
    with zipfile.ZipFile(document := io.BytesIO(), "w") as archive:
        archive.writestr("[Content_Types].xml", "<Types/>")
        archive.writestr("word/media/a.png", "")
    Image.new("L", (4, 4)).save(picture := io.BytesIO(), "PNG")
    files = {"a.txt": letter, "b.txt": letter.replace(",", ""), "a.docx": document.getvalue()}
    for name, content in (files | {"a.png": picture.getvalue()}).items():
        with pytest.raises(InputError, match=f"{name} is not a table"):
            load(tmp_path, content, name)
    remarks = "".join(f"it was much as we had hoped on day {day},{day}\n" for day in range(9))
    assert load(tmp_path, "remark,y\n" + remarks).rows == 9


@pytest.mark.parametrize(
    "codes", [[77, 88, 99], [88], [97, 98, 99], [777, 888], [66], [-7, -8, -9]]
)
@pytest.mark.parametrize("top", [4, 10])
def test_a_surveys_codes_are_found(codes, top):
    rng = np.random.default_rng(0)
    is_code = rng.random(300) < 0.12
    values = np.where(is_code, rng.choice(codes, 300), rng.integers(top + 1, size=300))
    np.testing.assert_array_equal(find_outliers(values.astype(float))[1], is_code)


@pytest.mark.parametrize("values", [[*range(18, 70), 77, 88], [4, 25, 55], [*range(101)]])
def test_real_values_that_look_like_such_codes_stay(values):
    assert not find_outliers(np.repeat(values, 5).astype(float))[0].any()


@pytest.mark.parametrize(
    ("answers", "other", "is_category"),
    [
        (["1", "2", "3", "1,3", "2,4"], 0.5, True),
        (["3", "3,1", "1,12", "12"], 0.5, True),
        (["1", "2", "1,2", "2,3"], 1, True),
        (["1,2,4", "1,3", "2,5", "3,6"], 1, True),
        (["1,5", "2,5", "5", "3"], 1, False),
        (["1,3", "2,0", "3,3", "3"], 0.5, False),
    ],
)
def test_ticked_boxes_are_no_decimals(tmp_path, answers, other, is_category):
    lines = (f'{other * at},"{each}"\n' for at, each in enumerate(answers * 4))
    labels = read(load(tmp_path, "x,y\n" + "".join(lines))).y.labels
    assert set(labels.get(0, [])) == (set(answers) if is_category else set())


def test_labels_that_start_with_a_number_are_labels():
    styles = ["1Story", "2Story", "1.5Fin", "2.5Unf", "1.5Unf", "SLvl"] * 5
    assert len(read({"x": styles, "y": range(30)}).x.labels[0]) == 6
    assert read({"x": range(30), "y": ["<=50K", ">50K"] * 15}).y.labels == {0: ["<=50K", ">50K"]}


def test_na_is_a_label_where_the_format_has_nulls_or_the_user_says_so(tmp_path):
    frame = pd.DataFrame({"x": ["1", "NA", "3", "4", "5"], "y": ["NA", "ZA", None, "NA", "null"]})
    frame.to_parquet(tmp_path / "t.parquet")
    text = frame.to_csv(index=False)
    said = load(tmp_path, text, not_missing=["NA", "null"])
    for table in (frame, pl.from_pandas(frame), open_table(tmp_path / "t.parquet"), said):
        data = read(table)
        assert (data.y.labels[0], data.pairs, data.x.labels) == (["NA", "null", "ZA"], 3, {})
    assert cells(load(tmp_path, text))["y"] == [None, "ZA", None, None, None]


@pytest.mark.parametrize("kind", ["sav", "dta", "xport"])
def test_statistical_files_have_their_labels_and_missing_codes(tmp_path, kind):
    frame = pd.DataFrame(
        {"trust": [0.0, 5, 10, 99], "home": [1.0, 2, 1, 2], "land": ["NA", "ZA", "", "BW"]}
    )
    labels = {"trust": {0: "none", 10: "full"}, "home": {1: "own", 2: "rent"}}
    options = {"variable_value_labels": labels, "missing_ranges": {"trust": [99]}}
    if kind == "dta":
        frame["trust"] = [0, 5, 10, "a"]
        options = {"variable_value_labels": labels, "missing_user_values": {"trust": ["a"]}}
    elif kind == "xport":
        frame["trust"], frame["home"], options = [0, 5, 10, None], ["own", "rent"] * 2, {}
    getattr(pyreadstat, f"write_{kind}")(frame, str(path := tmp_path / "upload"), **options)
    expected = {
        "trust": [0, 5, 10, None],
        "home": ["own", "rent"] * 2,
        "land": ["NA", "ZA", None, "BW"],
    }
    assert cells(open_table(path)) == expected
    if kind != "xport":
        # As a model has them: one with a code that has no label, and one as numbers.
        found = cells(open_table(path, not_missing=["full"], expected={"home": Spelling()}))
        assert (found["trust"], found["home"]) == (["none", "5", "full", None], [1, 2, 1, 2])
    path.write_bytes(path.read_bytes()[:150])
    with pytest.raises(InputError, match=r"upload is a damaged S\w+ file"):
        open_table(path)


@pytest.mark.parametrize("frequency", ["M", "Q", "Y", "D", "h"])
def test_parquet_from_pandas_is_the_frame_that_was_written(tmp_path, frequency):
    periods = pd.PeriodIndex(["2020-01-01", None, "1969-11-30"], freq=frequency)
    frame = pd.DataFrame({"when": periods, "v": [1.5, 2, 3]}, pd.RangeIndex(10, 16, 2, name="id"))
    frame.to_parquet(tmp_path / "t")
    assert cells(open_table(tmp_path / "t")) == cells(table_from(frame.reset_index(), name="t"))


def test_a_folder_of_parquet_parts_is_one_table(tmp_path):
    table = pa.table({"v": range(24), "site": ["a"] * 12 + ["b"] * 12})
    pq.write_to_dataset(table, tmp_path, ["site"], max_rows_per_file=1, row_group_size=1)
    (tmp_path / "_SUCCESS").touch()
    assert cells(open_table(tmp_path)) == table.to_pydict()


def test_integers_of_128_bits(tmp_path):
    frame = pl.DataFrame({"n": pl.Series([-5, 0, 2**70], dtype=pl.Int128), "v": [1.0, 2, 3]})
    frame.write_parquet(tmp_path / "t")
    for table in (table_from(frame, name="t"), open_table(tmp_path / "t")):
        assert table.column("n").tolist() == [-5, 0, 2.0**70]


def test_other_single_cell_files_are_read_or_named(tmp_path):
    data = anndata.AnnData(np.arange(6.0).reshape(3, 2))
    data.raw = data
    assert table_from(data[:, :1].raw, name="raw").column("X/1").tolist() == [1, 3, 5]
    scipy_io.mmwrite(tmp_path / "matrix.mtx", sparse.eye(3))
    for name, key in (("ten.h5", "matrix/barcodes"), ("old.h5ad", "obs"), ("any.h5", "values")):
        with h5py.File(tmp_path / name, "w") as file:
            file[key] = [1]
    named = {"matrix.mtx": "Matrix Market", "ten.h5": "10x", "old.h5ad": "before anndata 0.7"}
    for name, message in (named | {"any.h5": "not AnnData"}).items():
        with pytest.raises(InputError, match=message):
            open_table(tmp_path / name)


def test_the_column_that_names_the_images_is_no_y(tmp_path):
    for at in range(4):
        Image.new("L", (2, 2), 50 * at).save(tmp_path / f"{at}.png")
    labels = {"file": ["3.png", "2.png", "1.png", "0.png"], "ink": [3, 2, 1, 0]}
    tables = {"paired_x": open_table(tmp_path), "paired_y": table_from(labels, name="labels")}
    data = Request(Options(), **tables).read(lambda table, _: table)
    assert data.y.names == ["ink"]
    np.testing.assert_allclose(255 * data.x.cells[:, 0], 50 * data.y.cells[:, 0])


def test_names_that_are_numbers_match_however_they_are_typed(tmp_path):
    first = pd.DataFrame({1100.0: [1, 2], 1102.5: [3, 4], "y": [5, 6]})
    second = load(tmp_path, "y;1102,50;1100.0\n7;8;9\n")
    assert read(first, second, x="1100.0,1102.5").x.cells.tolist() == [[1, 3], [2, 4], [9, 8]]
