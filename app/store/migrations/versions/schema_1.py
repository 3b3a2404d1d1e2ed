"""Schema 1: models, versions, datasets, jobs and workers."""

from alembic import op
from sqlalchemy import JSON, BigInteger, Boolean, Column, Double, ForeignKey, Integer, Text

revision = "1"
down_revision = None


def upgrade() -> None:
    service = op.create_table(
        "service",
        Column("id", Integer, primary_key=True),
        Column("revision", BigInteger, nullable=False),
        Column("api_key", Text),
    )
    op.bulk_insert(service, [{"id": 1, "revision": 0}])
    op.create_table(
        "models",
        Column("name", Text, primary_key=True),
        Column("last_version", Integer, nullable=False),
        Column("pinned_version", Integer),
    )
    op.create_table(
        "versions",
        Column("model", Text, ForeignKey("models.name"), primary_key=True),
        Column("version", Integer, primary_key=True),
        Column("promoted", Boolean, nullable=False),
        Column("file", Text, nullable=False),
        Column("report_file", Text),
        Column("size", BigInteger, nullable=False),
        Column("job", Text, unique=True),
        Column("description", JSON, nullable=False),
        Column("created_at", Double, nullable=False),
    )
    op.create_table(
        "datasets",
        Column("id", Text, primary_key=True),
        Column("file", Text, nullable=False),
        Column("size", BigInteger, nullable=False),
        Column("survey", JSON, nullable=False),
        Column("created_at", Double, nullable=False),
    )
    op.create_table(
        "jobs",
        Column("id", Text, primary_key=True),
        Column("idempotency_key", Text, unique=True),
        Column("request", JSON, nullable=False),
        Column("state", Text, nullable=False, index=True),
        Column("stage", Text),
        Column("progress", Double, nullable=False),
        Column("checkpointed", Double, nullable=False),
        Column("attempts", Integer, nullable=False),
        Column("deaths", Integer, nullable=False),
        Column("seconds", Double, nullable=False),
        Column("worker", Text),
        Column("device", Text),
        Column("version", Integer),
        Column("error", JSON),
        Column("created_at", Double, nullable=False, index=True),
        Column("started_at", Double),
        Column("finished_at", Double),
    )
    op.create_table(
        "workers",
        Column("id", Text, primary_key=True),
        Column("process", Text, nullable=False),
        Column("device", Text, nullable=False),
        Column("alive_until", Double, nullable=False),
    )
    op.create_table(
        "discards",
        Column("folder", Text, primary_key=True),
        Column("due_at", Double, nullable=False),
    )
