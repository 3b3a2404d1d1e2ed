import csv
import io
import random
from pathlib import Path

import numpy as np
import pytest

from fewpair.model.errors import InputError, TooLargeError
from fewpair.training.tables import ColumnInfo, Table, delimited, open_table, parquet, source


@pytest.fixture
def load(tmp_path: Path):
    def load(content: str | bytes, **options) -> Table:
        path = tmp_path / "secret"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return open_table(path, name="data.csv", **options)

    return load


def cells(table: Table, size: int = 50_000) -> dict[str, list]:
    names = [column.name for column in table.columns]
    text = [column.name for column in table.columns if column.kind == "text"]
    found: dict[str, list] = {name: [] for name in names}
    for chunk in table.chunks(names, text=text, size=size):
        for name, values in zip(names, chunk, strict=True):
            found[name] += [None if value != value else value for value in values.tolist()]
    return found


PLAIN = "site,température,n\nGenève,1.5,1200\nNone,-2.25,\n"
SAVED = {
    "plain": PLAIN,
    "bom": "\ufeff" + PLAIN,
    "utf-16": PLAIN.replace(",", "\t").encode("utf-16"),
    "cp1252": PLAIN.encode("cp1252"),
    "crlf": PLAIN.replace("\n", "\r\n"),
    "cr": PLAIN.replace("\n", "\r"),
    "padded": ' site , température,n \n "Genève", 1.5 ,1200\nNone ,-2.25, \n',
    "sep": "sep=|\n" + PLAIN.replace(",", "|"),
    "german": "site;température;n;;\nGenève;1,5;1.200;;\nNone;-2,25;#NV;;\n;;;;\n\n",
    "french": "site;température;n\nGenève;1,5;1\u202f200\nNone;−2,25;NA\n",
    "thousands": 'site,température,n\nGenève,1.5,"1,200"\nNone,-2.25,?\n',
    "percent": "site,température,n\nGenève,150%,+1200\nNone,-225 %,None\n",
    "title": "Readings; spring,,\n\n" + PLAIN,
    "metadata": "Exported,2024-05-01\nBy,Ann\n" + PLAIN,
    "index": ",site,température,n\n0,Genève,1.5,1200\n1,None,-2.25,\n",
    "margins": ",,,,\n,site,,température,n\n,Genève,,1.5,1200\n,None,,-2.25,\n",
}


@pytest.mark.parametrize("form", SAVED)
def test_every_way_of_saving_gives_the_same_cells(load, form):
    expected = {"site": ["Genève", "None"], "température": [1.5, -2.25], "n": [1200, None]}
    assert cells(load(SAVED[form])) == expected


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("y\n1\n\n3\n\n", {"y": [1, None, 3]}),
        ("y\n1,5\n2\n2,25\n", {"y": [1.5, 2, 2.25]}),
        ("Title\n\ny\n1\n2\n", {"y": [1, 2]}),
        ("y\na\nb;c\nd\n", {"y": ["a", "b;c", "d"]}),
        (",0\n0,1.5\n1,2.5\n", {"0": [1.5, 2.5]}),
        ("0,1,2\n.5,.5,.5\n", {"0": [0.5], "1": [0.5], "2": [0.5]}),
        ("1100,1102\n0.1,0.2\n0.3,0.4\n", {"1100": [0.1, 0.3], "1102": [0.2, 0.4]}),
        ("a,b\n1,2\n,\n\n3,4\n", {"a": [1, None, None, 3], "b": [2, None, None, 4]}),
        ("a,b\n1,2\n\nx,y\n3,4\n", {"a": ["1", None, "x", "3"], "b": ["2", None, "y", "4"]}),
        ('a,b\n"x\n""y""",1.234\n', {"a": ['x\n"y"'], "b": [1.234]}),
        ("a,b\n1_000,TRUE\n1;2,Nan\n", {"a": ["1_000", "1;2"], "b": ["true", "Nan"]}),
        ("a;b\n1.360E+03;2,5\n", {"a": [1360], "b": [2.5]}),
        ("PAR1\n1\n", {"PAR1": [1]}),
    ],
)
def test_layouts(load, content, expected):
    assert cells(load(content)) == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("a,b\n", "has no rows"),
        (" \n,,\n", "is empty"),
        (bytes(range(256)), "not a table"),
        (b"\x1f\x8b\x08", "gzip"),
        ("a,b,a\n1,2,3\n", "two columns called 'a'"),
        ("a,b\n1,2\n3\n4,5\n", "row 3 has 1 of the header's 2 cells"),
        ("a,b\n1,2\n3,4,5\n", "row 3 has '5' in column 3"),
        ("a,,c\n1,2,3\n", "row 2 has '2' in column 2"),
        ('a,b\n1,"2\n3,4\n', "row 2 has a stray quote"),
        ("1,2,3\n2,3,4\n3,5,7\n", "row 1 looks like data"),
        ("5.1,3.5,setosa\n4.9,3.0,setosa\n", "row 1 looks like data"),
        ("0.5\n0.7\n", "row 1 looks like data"),
        ('a,b\n1,7\n2,"1,234"\n', "row 3, column 'b': '1,234' could be"),
        ("a;b\n1;1.234\n", "row 2, column 'b': '1.234' could be"),
        ("a,b\n1,2\n3,1e999\n", "row 3, column 'b': '1e999' is not finite"),
    ],
)
def test_refusals_name_the_file_and_the_fault(load, content, message):
    with pytest.raises(InputError, match=message) as caught:
        cells(load(content))
    assert str(caught.value).startswith("data.csv")
    assert "\n" not in str(caught.value)


def test_text_among_numbers_is_found_by_its_spreadsheet_row(load):
    content = "Title\n\na,b\n1,2\n\n3,low\n"
    table = load(content)
    assert table.columns[1] == ColumnInfo("b", "text", numbers=1, texts=1, empty=1)
    assert table.place(2) == "data.csv, row 6"
    with pytest.raises(InputError, match=r"row 6, column 'b'.*'low'.*missing value") as caught:
        list(table.chunks(["b"]))
    assert (caught.value.row, caught.value.column) == (2, "b")
    assert cells(load(content, missing=["low"]))["b"] == [2, None, None]


def test_missing_values_match_as_numbers_but_never_in_a_verbatim_column(load):
    table = load("id;a\n007;-200,0\nNA;2,5\n-200;-200\n", missing=["-200"])
    assert table.columns[1] == ColumnInfo("a", "number", numbers=1, texts=0, empty=2)
    assert next(table.chunks(["id"], text=["id"]))[0].tolist() == ["007", None, None]
    assert next(table.chunks(["id"], verbatim=["id"]))[0].tolist() == ["007", "NA", "-200"]


def test_an_unknown_column_gets_the_nearest_name(load):
    with pytest.raises(InputError, match="did you mean 'site'"):
        list(load(PLAIN).chunks(["Sites"]))


def test_late_evidence_decides_how_early_cells_read(load, monkeypatch):
    monkeypatch.setattr(source, "BLOCK_CELLS", 300)
    found = cells(load("a;b;c\n" + "1.200;1,200;1\n" * 300 + "0,5;0,5;1,5\n"))
    assert found == {"a": [1200] * 300 + [0.5], "b": [1.2] * 300 + [0.5], "c": [1] * 300 + [1.5]}


@pytest.mark.parametrize(
    ("early", "encoding"), [("x", "cp1252"), ("é東", "utf-8"), ("é", "utf-16")]
)
def test_encodings_of_files_past_the_sample(load, early, encoding):
    content = "a,b\n" + f"{early * 601},1\n" * 1000 + "Genève,2\n"
    assert cells(load(content.encode(encoding)))["a"][-2:] == [early * 601, "Genève"]


def test_as_many_columns_as_the_limit(load):
    table = load(",".join(f"c{i}" for i in range(20_000)) + "\n" + "1.5," * 19_999 + "7\n")
    assert table.column("c19999").tolist() == [7]


def test_limits(load):
    with pytest.raises(TooLargeError, match="60,001 columns"):
        load(",".join(f"c{i}" for i in range(60_001)))
    with pytest.raises(TooLargeError, match="a line of over"):
        load("x" * 3_000_000)


def test_the_copy_of_a_text_file_goes_with_its_table(load, tmp_path):
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    table = load(PLAIN, scratch=scratch)
    assert list(scratch.iterdir())
    del table
    with pytest.raises(InputError):
        load("a,b\n1\n2,3\n", scratch=scratch)
    assert not list(scratch.iterdir())


def test_a_file_that_is_absent(tmp_path):
    with pytest.raises(InputError, match=r"^data\.csv can't be read \(No such file"):
        open_table(tmp_path / "secret", name="data.csv")


@pytest.mark.parametrize("seed", range(16))
def test_random_tables_come_back_exactly(load, monkeypatch, seed):
    pick = random.Random(seed)
    monkeypatch.setattr(source, "BLOCK_CELLS", 300)
    monkeypatch.setattr(parquet, "_MIN_ROWS", pick.choice([1, 1000]))
    monkeypatch.setattr(delimited, "WIDE", 1 if seed % 3 == 0 else 300)
    makers = [
        lambda: pick.gauss(0, 1) * 10.0 ** pick.randint(-30, 30),
        lambda: pick.randint(-5000, 5000),
        lambda: pick.choice(["a,b", "c;d", 'e"f', "g\nh", "Zürich", "None at all"]),
    ]
    rows = pick.randint(1, 180)
    expected = {}
    for column in range(pick.randint(2, 6)):
        make = pick.choice(makers)
        values = [make() if pick.random() < 0.6 else None for _ in range(rows - 1)]
        expected[f"c{column}"] = [*values, make()]
    mark, blank = pick.choice(".,"), pick.choice(["", "NA", " "])
    text = io.StringIO()
    writer = csv.writer(text, delimiter=pick.choice(",;\t"), quoting=pick.choice([0, 1]))
    writer.writerows([["A title"], []] * pick.randint(0, 1) + [list(expected)])
    for row in zip(*expected.values(), strict=True):
        writer.writerow(blank if cell is None else str(cell).replace(".", mark) for cell in row)
    table = load(text.getvalue().encode(pick.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"])))
    size = pick.randint(1, 70)
    assert cells(table, size) == expected
    lengths = [len(chunk[0]) for chunk in table.chunks(["c0"], text=["c0"], size=size)]
    assert lengths == np.diff([*range(0, rows, size), rows]).tolist()


BODY = "a,b\nx,1\ny,2\nz,4\n"


@pytest.mark.parametrize(
    "content",
    [
        BODY + "Total (n=3),7\n",
        BODY + "Promedio,2\n",
        BODY + "Mean ± SD,2 ± 1\n",
        BODY + "Mean,2\nSt. Dev.,1\nRange,3\nCV%,50\n",
        BODY + "count,3\nmean,2\nstd,1\nmin,1\n25%,1\n50%,2\n75%,3\nmax,4\n",
        BODY + "Min,1\nMax,4\n",
        BODY + "Total,7\nSource: our lab\n",
        BODY + "\x1a",
        f"```csv\n{BODY}```\n",
        "# by Ann, Bob\n# in May\n" + BODY,
        "# " + BODY.replace(",", " "),
    ],
)
def test_what_stands_round_a_table_is_left_out(load, content):
    assert cells(load(content)) == {"a": ["x", "y", "z"], "b": [1, 2, 4]}


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        (["2.09-", "3"], [-2.09, 3]),
        (["1-", "2"], ["1-", "2"]),
        (["\u20131.5", "\uff11\uff13\uff0e\uff18"], [-1.5, 13.8]),
        (["kr 12", "kr 13.5"], [12, 13.5]),
        (["Rs1", "Rs2"], ["Rs1", "Rs2"]),
        (["12 mg/100g", "5 mg/100g"], [12, 5]),
        (["1 m3", "1 m2"], ["1 m3", "1 m2"]),
        (["1"] * 2000 + ["+-1"], ["1"] * 2000 + ["+-1"]),
        (["5%", "10%", "25%", "50%", "Total"], [0.05, 0.1, 0.25, 0.5]),
    ],
)
def test_signs_digits_and_units(load, written, expected):
    assert cells(load("a,b\n" + "".join(f"{cell},1\n" for cell in written)))["a"] == expected


def test_a_first_row_below_the_detection_limit_is_no_row_of_units(load):
    table = load("id,b,c\nw,ND,BDL\nx,1,2\ny,3,4\n", missing=["ND", "BDL"])
    assert cells(table)["b"] == [None, 1, 3]


def test_names_that_start_with_a_hash_are_not_a_comment_over_their_units(load):
    assert cells(load("#YY,T\n#yr,degC\n20,1\n21,2\n")) == {"#YY": [20, 21], "T": [1, 2]}


def test_a_json_number_is_not_read_by_the_text_beside_it(load):
    assert cells(load('{"a": 1.234, "b": "1,5"}\n')) == {"a": [1.234], "b": [1.5]}


@pytest.mark.parametrize("content", ['{"a": [1, 2]}', '{"a": {"0": 1, "1": 2}}'])
def test_json_by_columns_is_refused(load, content):
    with pytest.raises(InputError, match="orient='records'"):
        load(content)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("notes.md", '# Notes\n\n"A" is, I think\n'),
        ("plain.MD", "# Notes\n\nNothing here\n"),
        ("rows.json", '[["a", "b"],\n ["c", "d"]]'),
        ("numbers.json", "[1, 2, 3]"),
    ],
)
def test_a_document_is_called_no_table_unless_it_holds_one(tmp_path, name, content):
    (path := tmp_path / name).write_text(content)
    with pytest.raises(InputError, match=f"{name} is not a table"):
        open_table(path)
    path.write_text("a,b\n1,2\n")
    assert open_table(path).names == ["a", "b"]
