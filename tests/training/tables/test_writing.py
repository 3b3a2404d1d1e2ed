import csv

import numpy as np
import pytest

from fewpair.training.tables import open_table, write_csv


def test_floats_come_back_exactly(tmp_path):
    rng = np.random.default_rng(0)
    values = rng.normal(size=500) * 10.0 ** rng.integers(-300, 300, 500)
    values[::7] = np.nan
    write_csv(tmp_path / "out.csv", [[("y", values[:200])], [("y", values[200:])]])
    [[found]] = open_table(tmp_path / "out.csv").chunks(["y"])
    np.testing.assert_array_equal(found, values)


def test_text_is_never_a_formula(tmp_path):
    texts = ["=1+1", " @x", "-a(1)", "-1+2", "\tx", "-2.5", "007", 'a,"b"\r\n', None]
    write_csv(tmp_path / "out.csv", [[("=id", np.array(texts)), ("y", np.full(9, -1.5))]])
    with (tmp_path / "out.csv").open(newline="") as file:
        ids, values = zip(*csv.reader(file), strict=True)
    assert ids == ("'=id", "'=1+1", "' @x", "'-a(1)", "'-1+2", "'\tx", *texts[5:8], "")
    assert set(values[1:]) == {"-1.5"}


def test_a_failure_keeps_the_old_file_and_leaves_nothing(tmp_path):
    def chunks():
        yield [("y", np.ones(3))]
        raise KeyboardInterrupt

    path = tmp_path / "out.csv"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt):
        write_csv(path, chunks())
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text() == "old"


def test_a_negative_number_is_no_formula_however_it_is_spelled(tmp_path):
    write_csv(tmp_path / "out.csv", [[("t", np.array(["-0,1", "-1.200,5", "-3%", "-1-2"]))]])
    assert (tmp_path / "out.csv").read_text().split() == [
        "t",
        '"-0,1"',
        '"-1.200,5"',
        "-3%",
        "'-1-2",
    ]
