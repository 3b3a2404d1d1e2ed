"""The database's tables. A change here needs a migration. Times are seconds since 1970."""

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Integer,
    MetaData,
    Table,
    Text,
)

metadata = MetaData()

# One row. Writers lock it, and replicas watch `revision` to learn that models have changed.
service = Table(
    "service",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("revision", BigInteger, nullable=False),
    Column("api_key", Text),
)

# A row outlives its versions, so that a number never means two models.
models = Table(
    "models",
    metadata,
    Column("name", Text, primary_key=True),
    Column("last_version", Integer, nullable=False),
    Column("pinned_version", Integer),
)

versions = Table(
    "versions",
    metadata,
    Column("model", Text, ForeignKey("models.name"), primary_key=True),
    Column("version", Integer, primary_key=True),
    Column("promoted", Boolean, nullable=False),
    Column("held_back", Text),
    Column("file", Text, nullable=False),
    Column("report_file", Text),
    Column("size", BigInteger, nullable=False),
    Column("job", Text, unique=True),
    Column("description", JSON, nullable=False),
    Column("created_at", Double, nullable=False),
)

datasets = Table(
    "datasets",
    metadata,
    Column("id", Text, primary_key=True),
    Column("file", Text, nullable=False),
    Column("size", BigInteger, nullable=False),
    Column("survey", JSON, nullable=False),
    Column("created_at", Double, nullable=False),
)

jobs = Table(
    "jobs",
    metadata,
    Column("id", Text, primary_key=True),
    Column("idempotency_key", Text, unique=True),
    Column("request", JSON, nullable=False),
    Column("state", Text, nullable=False, index=True),
    Column("stage", Text),
    Column("progress", Double, nullable=False, default=0),
    Column("checkpointed", Double, nullable=False, default=0),
    # Only the holder of the latest attempt may write to the job.
    Column("attempts", Integer, nullable=False, default=0),
    # Deaths since a checkpoint last moved forward.
    Column("deaths", Integer, nullable=False, default=0),
    Column("seconds", Double, nullable=False, default=0),
    Column("worker", Text),
    Column("device", Text),
    Column("version", Integer),
    Column("held_back", Text),
    Column("error", JSON),
    Column("created_at", Double, nullable=False, index=True),
    Column("started_at", Double),
    Column("finished_at", Double),
)

workers = Table(
    "workers",
    metadata,
    Column("id", Text, primary_key=True),
    Column("process", Text, nullable=False),
    Column("device", Text, nullable=False),
    Column("alive_until", Double, nullable=False),
)

# Folders of the storage to delete once due. Nothing that isn't named here is ever deleted.
discards = Table(
    "discards",
    metadata,
    Column("folder", Text, primary_key=True),
    Column("due_at", Double, nullable=False),
)
