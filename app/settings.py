"""The service's settings. Each is also an environment variable: FEWPAIR_ and its name."""

import ipaddress
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, PositiveFloat, PositiveInt, ValidationError, model_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from fewpair.model.errors import InputError
from fewpair.model.file.network import Device

Key = Annotated[str, Field(min_length=16, pattern=r"^[!-~]+$")]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="FEWPAIR_", env_ignore_empty=True, frozen=True)

    host: str = Field("127.0.0.1", min_length=1)
    port: int = Field(8000, ge=0, le=65535)
    workers: int = Field(1, ge=1, le=256)
    train: bool = True
    device: Device = "auto"
    access_log: bool = False

    data_dir: Path = Path("fewpair-data")
    database_url: str | None = Field(None, repr=False)
    storage_url: str | None = Field(None, repr=False)

    api_key: Key | None = Field(None, repr=False)
    inference_key: Key | None = Field(None, repr=False)
    allowed_origins: list[str] = []

    max_upload_mb: PositiveInt = 2048
    max_request_mb: PositiveInt = 128
    max_numbers: PositiveInt = 5_000_000
    max_request_seconds: PositiveFloat = 120
    backlog_seconds: PositiveFloat = 10
    backlog_mb: PositiveInt = 1024
    cache_mb: PositiveInt = 1024

    max_queued_jobs: PositiveInt = 100
    max_job_seconds: PositiveFloat = 6 * 3600
    checkpoint_seconds: PositiveFloat = 5
    takeover_seconds: float = Field(15, ge=2)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.database_url and not self.database_url.startswith(("postgresql://", "postgres://")):
            raise ValueError("the database URL must start with postgresql://")
        if self.database_url and not self.storage_url:
            raise ValueError("a shared database needs shared files: give --storage-url too")
        if self.api_key and self.api_key == self.inference_key:
            raise ValueError("the inference key must differ from the API key")
        return self

    @property
    def needs_key(self) -> bool:
        return bool(self.api_key or self.inference_key) or not is_loopback(self.host)


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def settings_from(**flags: Any) -> Settings:
    """Flags that were given win over the environment."""
    try:
        return Settings(**{name: value for name, value in flags.items() if value is not None})
    except ValidationError as error:
        first = error.errors()[0]
        place = ""
        for name in map(str, first["loc"][:1]):
            place = f"FEWPAIR_{name.upper()}: " if flags.get(name) is None else f"--{name}: "
        raise InputError(place + first["msg"].removeprefix("Value error, ")) from None
    except ValueError as error:
        raise InputError(f'{error}: write a list as JSON, such as ["a", "b"]') from None
