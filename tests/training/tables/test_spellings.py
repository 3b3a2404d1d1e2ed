"""One table in many formats and spellings gives the same cells, to training and to a model."""

import csv
import datetime
import gzip
import json
import random
from types import SimpleNamespace

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlwt
from odf import table as odf
from odf.opendocument import OpenDocumentSpreadsheet
from odf.text import P

from fewpair.model.cells import UNSEEN, RowReader, fold, parse_labels, parse_numbers, parse_times
from fewpair.model.errors import InputError
from fewpair.training.data.options import Options
from fewpair.training.data.request import Request
from fewpair.training.tables import open_table, parquet, source, table_from
from tests.training.tables.test_delimited import cells

NUMBERS = {
    "plain": lambda value: f"{value:.2f}",
    "grouped": lambda value: f"{value:,.2f}",
    "comma": lambda value: f"{value:.2f}".replace(".", ","),
    "german": lambda value: f"{value:,.2f}".translate(str.maketrans(".,", ",.")),
    "minus": lambda value: f"{value:.2f}".replace("-", "−"),
    "dollars": lambda value: f"{'-' * (value < 0)}${abs(value):,.2f}",
    "accounts": lambda value: f"(£{-value:,.2f})" if value < 0 else f"£{value:,.2f}",
    "brackets": lambda value: f"({-value:.2f})" if value < 0 else f"{value:.2f}",
    "euros": lambda value: f"{value:.2f} €".replace(".", ","),
    "unit": lambda value: f"{value:.2f} µg/m3",
    "percent": lambda value: f"{value * 100:.0f}%",
}


def random_table(pick, rows=30):
    def gaps(values):
        return [
            None if 0 < at < rows - 1 and pick.random() < 0.2 else v for at, v in enumerate(values)
        ]

    return {
        "NO₂": gaps(pick.randint(-300_000, 300_000) / 100 for _ in range(rows)),
        "site": gaps(
            pick.choice(["Genève", "a,b", 'c"d', "None", "Saint Malo"]) for _ in range(rows)
        ),
        "y": [pick.randint(-999, 999) / 8 + 0.0625 for _ in range(rows)],
    }


def write_delimited(path, rows, delimiter):
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=delimiter, quoting=int(delimiter == " ")).writerows(rows)


def write_xls(path, rows):
    book = xlwt.Workbook()
    sheet = book.add_sheet("data")
    for (row, column), cell in np.ndenumerate(np.array(rows, object)):
        sheet.write(row, column, cell)
    book.save(str(path))


def write(path, table, form):
    rows = [list(table), *map(list, zip(*table.values(), strict=True))]
    records = [dict(zip(table, row, strict=True)) for row in rows[1:]]
    if form in ("xlsx", "ods"):
        with path.open("wb") as file:
            engine = {"xlsx": "openpyxl", "ods": "odf"}[form]
            pd.DataFrame(table).to_excel(file, index=False, engine=engine)
    elif form == "xls":
        write_xls(path, rows)
    elif form == "parquet":
        pq.write_table(pa.table(table), path, row_group_size=7)
    elif form == "json":
        path.write_text(json.dumps(records, indent=1))
    elif form.startswith("jsonl"):
        path.write_text("".join(json.dumps(record) + "\n" for record in records))
    elif form == "units":
        write_delimited(path, [rows[0], ["ppm", "", "mg/L"], *rows[1:]], ",")
    elif form == "summary":
        under = [["Mean", "", 2], ["SD", "", 1], [], ["Source: our lab"]]
        write_delimited(path, [*rows, *under], ",")
    else:
        write_delimited(path, rows, {"tsv": "\t", "semicolons": ";", "spaces": " "}.get(form, ","))
    if form.endswith(".gz"):
        path.write_bytes(gzip.compress(path.read_bytes()))


FORMS = ["csv", "tsv", "semicolons", "spaces", "csv.gz", "jsonl", "jsonl.gz", "json", "parquet"]
FORMS += ["xlsx", "xls", "ods", "units", "summary"]


@pytest.mark.parametrize("form", FORMS)
def test_random_tables_in_random_spellings(tmp_path, monkeypatch, form):
    pick = random.Random(form)
    monkeypatch.setattr(source, "BLOCK_CELLS", 50)
    for spelling in pick.sample(list(NUMBERS), 3):
        monkeypatch.setattr(parquet, "_MIN_ROWS", pick.choice([1, 1000]))
        table = random_table(pick)
        written = [None if each is None else NUMBERS[spelling](each) for each in table["NO₂"]]
        write(tmp_path / "data", table | {"NO₂": written}, form)
        assert cells(open_table(tmp_path / "data"), pick.randint(5, 40)) == table, spelling


def reader_of(side, markers):
    def column(at, name):
        def parse(cells, missing):
            if at in side.spellings:
                return parse_numbers(cells, side.spellings[at], missing)
            if at in side.times:
                return parse_times(cells, missing)
            codes, labels = parse_labels(cells, missing)
            known = {fold(label): code for code, label in enumerate(side.labels[at])}
            return np.array([*(known.get(fold(each), UNSEEN) for each in labels), np.nan])[codes]

        return SimpleNamespace(
            name=name, numeric=at in side.spellings, in_context=at in side.times, parse=parse
        )

    return RowReader([column(*each) for each in enumerate(side.names)], "x", markers)


@pytest.mark.parametrize("library", ["pandas", "polars", "arrow", "lists"])
@pytest.mark.parametrize("seed", range(5))
def test_whatever_fit_reads_a_model_reads_alike(seed, library):
    pick, rows = random.Random(seed), 24

    def some(values):
        return [*values, *pick.choices(values, k=rows - len(values))]

    days = pd.to_datetime(some(["2024-01-01 00:00", "2024-03-31 01:30", None]))
    frame = pd.DataFrame(
        {
            name: some(
                [write(pick.randint(-300_000, 300_000) / 100) for _ in range(9)] + ["NA", "?"]
            )
            for name, write in NUMBERS.items()
        }
        | {
            "id": some([610_000_000_000_000_001, 610_000_000_000_000_002]),
            "narrow": np.array(some([0.1, 0.7, np.nan]), np.float32),
            "sentinel": np.array(some([0.1, -999.9, 2]), np.float32),
            "count": pd.array(some([1, None, 3]), "Int64"),
            "sex": pd.Categorical(some(["Male", "male", "Female", None])),
            "flag": pd.array(some([True, False, None]), "boolean"),
            "day": days,
            "zoned": days.tz_localize("Asia/Tokyo"),
            "wait": pd.to_timedelta(some([1.5, 90, None]), unit="s"),
        }
    )
    if library == "pandas":
        frame[1100.0], frame[1102.5] = 1.0, np.arange(rows)
        frame["band"] = pd.cut(np.arange(rows), 3)
        frame["month"] = days.to_period("M")
    given = {"polars": pl.from_pandas, "arrow": pa.table}.get(library, lambda each: each)(frame)
    options = Options(categories=["id", "narrow"], missing=["-999.9"])
    request = Request(options, paired_x=given, paired_y=np.arange(rows))
    x = request.read(lambda data, name: table_from(data, name=name, missing=options.missing)).x
    assert [len(x.labels[x.names.index(name)]) for name in ("id", "narrow", "sex")] == [2, 2, 2]
    assert set(NUMBERS) | {"wait"} <= {x.names[at] for at in x.spellings}
    if library == "lists":
        frame["narrow"] = frame["narrow"].astype(str)
        given = frame.astype(object).where(frame.notna(), None).to_numpy().tolist()
    np.testing.assert_array_equal(reader_of(x, [-999.9])(given), x.cells)


@pytest.mark.parametrize("unit", ["s", "ms", "us", "ns"])
def test_parquet_times_do_not_depend_on_their_unit_or_zone(tmp_path, unit):
    moment = datetime.datetime(2024, 1, 2, 3, tzinfo=datetime.UTC)
    table = pa.table(
        {
            "nest": [{"p": 1}, None],
            "at": pa.array([moment, None], pa.timestamp(unit, "Asia/Tokyo")),
            "wait": pa.array([datetime.timedelta(seconds=90), None], pa.duration(unit)),
        }
    )
    pq.write_table(table, tmp_path / "arrow")
    pl.from_arrow(table).write_parquet(tmp_path / "polars")
    tables = [open_table(tmp_path / "arrow"), open_table(tmp_path / "polars")]
    for found in map(cells, [*tables, table_from(table, name="frame")]):
        assert (found["at"], found["wait"]) == (["2024-01-02 03:00:00+00:00", None], [90, None])


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return book


def test_the_sheet_is_the_only_one_with_data_or_is_named(tmp_path):
    path, readme = tmp_path / "a.xlsx", [["About"], ["Trial of 2024"], ["Year", 2024]]
    january, february = ([["y"], [first], [2], [3]] for first in (0, 1))
    workbook(path, Readme=readme, Jan=january)
    assert cells(open_table(path)) == {"y": [0, 2, 3]}
    workbook(path, Readme=readme, Jan=january, Feb=february)
    with pytest.raises(InputError, match="several sheets that could be data, 'Jan', 'Feb'"):
        open_table(path)
    assert cells(open_table(path, sheet="feb")) == {"y": [1, 2, 3]}
    with pytest.raises(InputError, match="no sheet 'Febr'; did you mean 'Feb'"):
        open_table(path, sheet="Febr")


def test_a_merged_range_of_an_ods_has_its_value_in_every_cell(tmp_path):
    book, sheet = OpenDocumentSpreadsheet(), odf.Table(name="data")

    def cell(text, **span):
        made = odf.TableCell(valuetype="string", **span)
        made.addElement(P(text=text))
        return made

    north = [cell("1"), cell("north", numberrowsspanned=2)]
    for row in ([cell("a"), cell("site")], north, [cell("2"), odf.CoveredTableCell()]):
        sheet.addElement(made := odf.TableRow())
        for each in row:
            made.addElement(each)
    book.spreadsheet.addElement(sheet)
    book.save(str(tmp_path / "a.ods"))
    assert cells(open_table(tmp_path / "a.ods")) == {"a": [1, 2], "site": ["north", "north"]}


def test_a_merged_range_has_its_value_in_every_cell_but_a_title_is_no_header(tmp_path):
    book = workbook(tmp_path / "a.xlsx", Data=[["Title"], ["a", "b", "c"], [1, 2], [None, 4, 5]])
    for merged in ("A1:C1", "A3:A4", "B3:C3"):
        book["Data"].merge_cells(merged)
    book.save(tmp_path / "a.xlsx")
    assert cells(open_table(tmp_path / "a.xlsx")) == {"a": [1, 1], "b": [2, 4], "c": [2, 5]}


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("  a     b\n1.5    -2\n  3  4.25\n", {"a": [1.5, 3], "b": [-2, 4.25]}),
        ("a b\n1,5 2\n3 4\n", {"a": [1.5, 3], "b": [2, 4]}),
        ("my site\nSaint Malo\nLe Havre\n", {"my site": ["Saint Malo", "Le Havre"]}),
        ('a,b\n"$1,400",1\n"$2,000",2\n', {"a": [1400, 2000], "b": [1, 2]}),
        ("a,b\nNY,1\nCA,2\nSD,3\n", {"a": ["NY", "CA", "SD"], "b": [1, 2, 3]}),
        ("a,b\nx,1\ny,2\nTotal,3\n", {"a": ["x", "y"], "b": [1, 2]}),
        ("a,b\nmean,1\ny,2\nmean,3\n", {"a": ["mean", "y", "mean"], "b": [1, 2, 3]}),
        ("a,b\nx,oops\ny,2\nz,3\n", {"a": ["x", "y", "z"], "b": ["oops", "2", "3"]}),
        ("a,b\n1,5 kg\n3a,3 lb\n", {"a": ["1", "3a"], "b": ["5 kg", "3 lb"]}),
    ],
)
def test_what_only_looks_like_a_summary_a_unit_or_a_separator(tmp_path, content, expected):
    (tmp_path / "a").write_text(content)
    assert cells(open_table(tmp_path / "a")) == expected


def test_percentages_beside_bare_numbers_are_refused():
    with pytest.raises(InputError, match=r"index 2, column 'a': '12 %' and an earlier '12'"):
        table_from({"a": ["12", "13", "12 %"]}, name="t").column("a")
