"""What a worker and its training process tell each other, and the files that they share."""

from pydantic import BaseModel

from fewpair.app.jobs.task import Task
from fewpair.app.store.descriptions import Description
from fewpair.app.store.jobs import Fault

# In the task's folder.
CHECKPOINTS, MODEL, PAGE = "checkpoints", "model.fewpair", "report.html"


class Order(BaseModel):
    task: Task
    checkpoint_seconds: float


class Result(BaseModel):
    description: Description
    device: str


class Update(BaseModel):
    """One line from the training process."""

    stage: str
    progress: float
    checkpoint: str | None = None
    fault: Fault | None = None
    result: Result | None = None
