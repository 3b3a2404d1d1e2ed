import shutil
import zipfile

import numpy as np
import pytest
from PIL import Image

from fewpair.model.errors import InputError, TooLargeError
from fewpair.training.data.selection import from_sides
from fewpair.training.tables import images, open_table, table_from, write_images


def pixels(rows=3, shape=(3, 5, 7)):
    return np.random.default_rng(0).integers(0, 256, (rows, *shape)) / 255


def read(table, size=50_000):
    chunks = [np.column_stack(chunk) for chunk in table.chunks(table.names, size=size)]
    return np.concatenate(chunks).reshape(-1, *table.image_shape)


@pytest.mark.parametrize("channels", [1, 3])
def test_written_images_are_read_back_in_the_order_of_their_names(tmp_path, channels):
    written = pixels(shape=(channels, 5, 7))
    write_images(tmp_path / "out", ["b.jpg", "a.1", "../c"], written)
    table = open_table(tmp_path / "out")
    assert table.row_names == ["a.1.png", "b.png", "c.png"]
    assert table.place(1) == "out, 'b.png'"
    np.testing.assert_allclose(read(table, size=2), written[[1, 0, 2]])


def test_a_zip_reads_as_its_folder(tmp_path):
    write_images(tmp_path / "in", "abc", pixels())
    (tmp_path / "in" / "._a.png").write_bytes(b"resource fork")
    packed = shutil.make_archive(tmp_path / "packed", "zip", tmp_path, "in")
    table = open_table(tmp_path / packed)
    assert table.row_names == ["a.png", "b.png", "c.png"]
    np.testing.assert_allclose(read(table), pixels())


def test_every_kind_of_pixel_reads_as_a_viewer_shows_it(tmp_path):
    Image.new("L", (4, 2), 51).save(tmp_path / "a.png")
    Image.new("I;16", (4, 2), 13107).save(tmp_path / "b.png")
    Image.new("RGBA", (4, 2), (0, 0, 0, 204)).save(tmp_path / "c.png")
    Image.new("RGB", (4, 2), (51, 51, 51)).quantize(2).save(tmp_path / "d.png")
    turned = Image.Exif()
    turned[0x0112] = 6
    Image.new("RGB", (2, 4), (51, 51, 51)).save(tmp_path / "e.JPG", exif=turned)
    (tmp_path / "notes.txt").write_text("not an image")
    table = open_table(tmp_path)
    np.testing.assert_allclose(read(table), np.full((5, 3, 2, 4), 0.2), atol=0.005)
    assert len(table.notes) == 2


@pytest.mark.parametrize(
    ("name", "image", "message"),
    [
        ("z.png", Image.new("RGB", (9, 9)), "'z.png' is 9 × 9 pixels, but 'a.png' is 7 × 5"),
        ("z.png", Image.new("RGB", (300, 300)), "'z.png' is 300 × 300 pixels, and the limit"),
        ("a.jpg", Image.new("RGB", (7, 5)), "has both"),
    ],
)
def test_an_image_that_does_not_fit_is_named(tmp_path, name, image, message):
    write_images(tmp_path, "abc", pixels())
    image.save(tmp_path / name)
    with pytest.raises(InputError, match=message):
        open_table(tmp_path)


@pytest.mark.parametrize("length", [0, 20, 70])
def test_a_file_cut_short_is_named(tmp_path, length):
    write_images(tmp_path, "abc", pixels())
    (tmp_path / "b.png").write_bytes((tmp_path / "b.png").read_bytes()[:length])
    with pytest.raises(InputError, match=r"'b\.png' is damaged"):
        open_table(tmp_path)


def test_an_empty_folder_and_a_single_image_are_refused(tmp_path):
    with pytest.raises(InputError, match="no PNG, JPEG or Parquet"):
        open_table(tmp_path)
    write_images(tmp_path, "a", pixels(1))
    with pytest.raises(InputError, match=r"not a table.*name their folder"):
        open_table(tmp_path / "a.png")


def test_a_zip_is_bounded_and_holds_one_folder(tmp_path, monkeypatch):
    path = tmp_path / "images.zip"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("x/a.png", images.png(pixels()[0]))
    monkeypatch.setattr(images, "MAX_UNPACKED", 10)
    with pytest.raises(TooLargeError, match="unpacks"):
        open_table(path)
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("y/a.png", images.png(pixels()[0]))
    with pytest.raises(InputError, match="several folders"):
        open_table(path)


def test_folders_pair_by_name_whatever_the_suffix(tmp_path):
    write_images(tmp_path / "x", ["a", "a.k", "b"], pixels())
    (tmp_path / "y").mkdir()
    for name in ("a.jpg", "a.k.jpg", "b.jpg"):
        Image.new("L", (2, 2)).save(tmp_path / "y" / name)
    (block,) = from_sides(open_table(tmp_path / "x"), open_table(tmp_path / "y")).blocks
    assert list(map(images.stem, block.x.row_names)) == list(map(images.stem, block.y.row_names))
    (tmp_path / "y" / "b.jpg").rename(tmp_path / "y" / "c.jpg")
    with pytest.raises(InputError, match=r"x, 'b\.png' has no image of the same name in y"):
        from_sides(open_table(tmp_path / "x"), open_table(tmp_path / "y"))


def test_an_array_of_images_counts_its_empty_pixels_and_refuses_infinite_ones():
    array = pixels()
    array[1, 0, 0, 2] = np.nan
    table = table_from(array, name="x")
    assert table.row_names is None
    assert [column.empty for column in table.columns[:4]] == [0, 0, 1, 0]
    array[2, 0, 0, 1] = np.inf
    with pytest.raises(InputError, match="index 2, column '1'"):
        read(table_from(array, name="x"))
