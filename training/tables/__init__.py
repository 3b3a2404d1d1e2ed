"""Users' tables, from files or memory, behind one streaming interface. Never imports torch."""

from fewpair.training.tables.images import write_images
from fewpair.training.tables.opening import open_table, outline, table_from
from fewpair.training.tables.pairing import line_up
from fewpair.training.tables.table import ColumnInfo, Table
from fewpair.training.tables.writing import refuse_overwrite, write_csv

__all__ = [
    "ColumnInfo",
    "Table",
    "line_up",
    "open_table",
    "outline",
    "refuse_overwrite",
    "table_from",
    "write_csv",
    "write_images",
]
