"""What a server and the process that answers for a dataset tell each other."""

from pathlib import Path

from pydantic import BaseModel

from fewpair.app.refusal import Refusal
from fewpair.app.tabular.requests import EvaluateRequest, TableRequest
from fewpair.model.file.network import Device


class Upload(BaseModel):
    name: str
    sheet: str | None


class Order(BaseModel):
    request: TableRequest | EvaluateRequest
    versions: list[int]
    datasets: dict[str, Upload]
    folder: Path  # holds a copy of each of those, and is removed however the process ends
    device: Device

    def model_file(self, version: int) -> Path:
        return self.folder / f"version-{version}"

    def dataset_file(self, dataset_id: str) -> Path:
        return self.folder / f"dataset-{list(self.datasets).index(dataset_id)}"


class Head(BaseModel):
    refusal: Refusal | None = None
    rows: int = 0
