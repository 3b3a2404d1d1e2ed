"""Schema 2: why a version, or a job's version, was not promoted."""

from alembic import op
from sqlalchemy import Column, Text

revision = "2"
down_revision = "1"


def upgrade() -> None:
    for table in ("versions", "jobs"):
        op.add_column(table, Column("held_back", Text))
