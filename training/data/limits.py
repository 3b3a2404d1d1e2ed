"""What a method can't be asked to fit, found quickly and without torch."""

from collections.abc import Sequence

import numpy as np

from fewpair.model.arrays import Floats, Integers
from fewpair.model.cells.text import fold, quoted
from fewpair.model.columns.label import MAX_LABELS
from fewpair.model.errors import InputError, TooLargeError
from fewpair.training.data.keys import locate
from fewpair.training.data.options import Options
from fewpair.training.data.selection import WIDE, Selection, match
from fewpair.training.tables import Table
from fewpair.training.tables.dates import date_columns

MIN_PAIRS = 3
MAX_CELLS = 500_000_000
# Of a side that is not an image to the method. To a mixture, pixels are columns like any others.
MAX_COLUMNS = {"mixture": {"x": 100_000, "y": 20_000}, "neural": {"x": 5000, "y": 256}}
MAX_UNREDUCED = {"x": 5000, "y": 1000}
MANY = 16  # columns of y: the most that a mixture over components has
_MAX_LINE_INPUTS, _MAX_LINE_WEIGHTS = 4096, 10_000_000
MAX_FEATURES = 10_000  # of x, once it is encoded
MAX_CATEGORIES = 1000  # labels of one x column that get a feature
# With fewer pairs to a typical label, a column may be an identifier.
_PAIRS_PER_LABEL = 5
MAX_IMAGE_SIDE, MAX_CHANNELS = 128, 4
MAX_FULL_COLUMNS = 64  # of y: a full covariance costs their cube


def image_shape(
    tables: Sequence[Table | None], names: Sequence[str]
) -> tuple[int, int, int] | None:
    """The shape of a side that is whole images, all alike. Anything else is a table."""
    present = [table for table in tables if table]
    shapes = {table.image_shape for table in present}
    return shapes.pop() if len(shapes) == 1 and list(names) == present[0].names else None


def check(selection: Selection, options: Options) -> None:
    """Refuse what can't work, from the tables' names and sizes."""
    cells = 0
    for side, names in (("x", selection.x_names), ("y", selection.y_names)):
        tables = [getattr(block, side) for block in selection.blocks]
        shape = image_shape(tables, names)
        if shape and options.method == "neural":
            _check_image(side, shape)
        else:
            _check_columns(side, len(names), options, is_image=bool(shape))
        if shape and side == "x" and options.categories:
            raise InputError("categories: x is an image, so it has none", field="categories")
        # A sparse x is never made dense. An outline can't tell, so its job finds out.
        may_be_sparse = side == "x" and reduces(options) and len(names) > WIDE
        dense = [
            t
            for t in tables
            if t and not (may_be_sparse and (t.keeps_sparse(names[0]) or not t.has_cells))
        ]
        cells += len(names) * sum(table.rows for table in dense)
    if cells > MAX_CELLS:
        raise TooLargeError(f"the data has {cells:,} cells, and the limit is {MAX_CELLS:,}")
    if options.covariance == "full" and len(selection.y_names) > MAX_FULL_COLUMNS:
        raise TooLargeError(
            f"y has {len(selection.y_names):,} columns, and the limit for full covariances is "
            f"{MAX_FULL_COLUMNS}: choose fewer, or leave covariance at auto",
            field="covariance",
        )
    match(options.categories, [*selection.x_names, *selection.y_names], "categories")
    bounds_of(options, selection.y_names)
    paired = [block for block in selection.blocks if block.x and block.y]
    for field, name in (("group", options.group), ("time", options.time)):
        if name and paired:
            locate([table for block in paired for table in block.tables], name, field)
    require_pairs(sum(block.rows for block in paired), key=_likely_key(selection))


def reduces(options: Options) -> bool:
    """Whether a wide side is seen through its components."""
    return options.method == "mixture" and options.preset != "published"


def line_fits(inputs: int, outputs: int) -> bool:
    """Whether a model may hold a weight from each of so many inputs to each column of y."""
    return inputs <= _MAX_LINE_INPUTS and inputs * outputs <= _MAX_LINE_WEIGHTS


def _likely_key(selection: Selection) -> str | None:
    """A column that a table of only x and a table of only y both have."""
    x, y = (
        [name for block in selection.blocks if one_sided(block) for name in block.tables[0].names]
        for one_sided in (lambda block: not block.y, lambda block: not block.x)
    )
    theirs = set(map(fold, y))
    shared = [name for name in x if fold(name) in theirs]
    if not shared and x and y:
        dated = [
            name
            for b in selection.blocks
            for t in b.tables
            if t.has_cells
            for name in date_columns(t, t.names)
        ]
        both = [name for name in dated if name in x][:1] + [name for name in dated if name in y][:1]
        shared = ["=".join(both)] * (len(both) == 2)
    return shared[0] if shared else None


def check_labels(names: list[str], labels: dict[int, list[str]], options: Options) -> None:
    """Of the categories in y."""
    bounded = bounds_of(options, names)
    for at, found in labels.items():
        start = f"column {quoted(names[at])} of y"
        if len(found) > MAX_LABELS:
            message = f"{start} has {len(found):,} labels, and the limit is {MAX_LABELS}"
            raise TooLargeError(f"{message}: merge some, or leave it out", field="y")
        if options.method == "neural":
            message = f"{start} holds labels, and the neural method takes only numbers"
            raise InputError(f"{message}: use the mixture method", field="y", column=names[at])
        if at in bounded:
            raise InputError(f"{start} holds labels, so it has no bounds", field="bounds")


def may_be_identifier(paired: Floats | Integers) -> bool:
    """Whether the pairs' labels are many and seldom repeat. It must then show an effect on y."""
    counts = np.unique(paired, return_counts=True)[1]
    return bool(np.median(counts) < _PAIRS_PER_LABEL < len(counts))


def check_features(x: Floats, y: Floats, labels: dict[int, list[str]]) -> None:
    """Refuse the pairs if the categories that are sure to be used make too many features."""
    if sum(min(len(each) + 1, MAX_CATEGORIES) for each in labels.values()) <= MAX_FEATURES:
        return
    # Copies of a row would make an identifier look like a category.
    first = np.unique(np.nan_to_num(np.c_[x, y], nan=np.inf), axis=0, return_index=True)[1]
    columns = [x[first, at] for at in labels]
    sizes = [len(np.unique(each)) for each in columns if not may_be_identifier(each)]
    features = sum(min(size, MAX_CATEGORIES) for size in sizes if 1 < size < len(first))
    if features > MAX_FEATURES:
        raise TooLargeError(
            f"x's categories make {features:,} features, and the limit is {MAX_FEATURES:,}: "
            "merge some labels, or leave some columns out",
            field="x",
        )


def require_pairs(pairs: int, partial_y_rows: int = 0, key: str | None = None) -> None:
    if pairs < MIN_PAIRS:
        partial = f"; rows with only part of y: {partial_y_rows}" if partial_y_rows else ""
        join = (
            f". To pair the tables' rows by a key, give `on`, as in --on {quoted(key)}"
            if key
            else ""
        )
        raise InputError(
            f"there are {pairs or 'no'} pairs, and at least {MIN_PAIRS} are needed: a pair is a "
            f"row with some x cell and {'every' if partial else 'some'} y cell filled"
            f"{partial}{join}",
            field="y",
        )


def bounds_of(options: Options, y_names: list[str]) -> dict[int, tuple[float | None, float | None]]:
    """By the index of the y column. Of two patterns that match a column, the later holds."""
    places = {name: at for at, name in enumerate(y_names)}
    return {
        places[name]: (low, high)
        for pattern, (low, high) in options.bounds.items()
        for name in match([pattern], y_names, "bounds")
    }


def _check_image(side: str, shape: tuple[int, int, int]) -> None:
    channels, height, width = shape
    if max(height, width) > MAX_IMAGE_SIDE:
        raise TooLargeError(
            f"{side} images are {width} × {height} pixels, and the limit is {MAX_IMAGE_SIDE} a "
            "side: make them smaller",
            field=side,
        )
    if channels > MAX_CHANNELS:
        message = f"{side} images have {channels} channels, and the limit is {MAX_CHANNELS}"
        raise TooLargeError(message, field=side)


def _check_columns(side: str, count: int, options: Options, *, is_image: bool) -> None:
    method = options.method
    limit = MAX_COLUMNS[method][side]
    if method == "mixture" and (is_image or not reduces(options)):
        limit = MAX_UNREDUCED[side]
    if count <= limit:
        return
    hint = "choose fewer"
    if is_image:
        hint = "for images, use the neural method"
    elif method == "mixture" and count <= MAX_COLUMNS[method][side]:
        hint = "use the default preset"
    elif count <= MAX_COLUMNS["mixture"][side]:
        hint = "use the mixture method, or give images as [row, channel, height, width]"
    raise TooLargeError(
        f"{side} has {count:,} columns, and the {method} method's limit is {limit:,}: {hint}",
        field=side,
    )
