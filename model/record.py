"""The base of everything that is stored in a model file's manifest."""

from pydantic import BaseModel, ConfigDict


class Record(BaseModel):
    """Immutable, with no unknown field and no infinite number."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)
