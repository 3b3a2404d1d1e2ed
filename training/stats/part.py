"""The base of every figure that goes into the report."""

from pydantic import BaseModel, ConfigDict


class ReportPart(BaseModel):
    """It ignores unknown fields, so that a report from an earlier release still reads."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)
