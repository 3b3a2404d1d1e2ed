"""What a method can't be asked to fit, found quickly and without torch."""

from collections.abc import Sequence

from training.options import Options
from training.selection import Selection, names_of
from training.tables import Table


def image_shape(
    tables: Sequence[Table | None], names: Sequence[str]
) -> tuple[int, int, int] | None:
    """The shape of a side that is whole images, all alike. Anything else is a table."""
    present = [table for table in tables if table]
    shapes = {table.image_shape for table in present}
    return shapes.pop() if len(shapes) == 1 and list(names) == names_of(present[0]) else None


def check(selection: Selection, options: Options) -> None:
    """Refuse what can't work, without reading a row."""
