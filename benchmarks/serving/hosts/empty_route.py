"""The ceiling for a FastAPI route: it parses the body, and does nothing."""

from fastapi import FastAPI
from pydantic import BaseModel

app = FastAPI()


class Body(BaseModel):
    x: list[list[float | str | None]]


@app.post("/sample")
async def sample(body: Body) -> dict[str, int]:
    return {}
