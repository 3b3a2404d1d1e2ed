"""What is to be estimated, as users write it: `income>50000`, `income:0.75` or `1d`."""

import operator
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
from pydantic import TypeAdapter, ValidationError

from fewpair.model.arrays import Floats
from fewpair.model.cells import Missing
from fewpair.model.cells.numerals import any_number
from fewpair.model.cells.periods import UNITS, Periods
from fewpair.model.cells.text import quoted, respell
from fewpair.model.columns import LabelColumn
from fewpair.model.errors import InputError, nearest
from fewpair.model.file.manifest import Manifest

MAX_LEVEL, MAX_QUANTITIES = 0.999, 1000
_COMPARISONS = {
    ">=": operator.ge,
    "<=": operator.le,
    "!=": operator.ne,
    "==": operator.eq,
    "=": operator.eq,
    ">": operator.gt,
    "<": operator.lt,
}
_SIGN = re.compile("|".join(_COMPARISONS))
# NumPy's name for each.
_UNITS = UNITS | {"w": 7 * UNITS["d"], "y": 12 * UNITS["mo"]}
_PERIOD = re.compile(rf"([1-9]\d{{0,5}})? ?({'|'.join(_UNITS)})", re.ASCII)
Names = str | Sequence[str] | None


class Asked(NamedTuple):
    mean: Names = None
    total: Names = None
    share: Names = None
    quantile: Names = None
    by: Names = None
    every: str | None = None
    weight: str | None = None
    level: float = 0.95


_CHECK = TypeAdapter(Asked)
_FORMS = {
    "quantile": "text such as 'income:0.75', or a list of them",
    "every": "text such as '1d'",
    "weight": "the name of a column",
    "level": "a number",
}


@dataclass(frozen=True)
class Quantity:
    name: str
    kind: Literal["mean", "total", "share", "quantile"]
    column: int  # of y
    of: Callable[[Floats], Any] = lambda values: values  # what is averaged
    level: float = 0.5  # of a quantile


@dataclass(frozen=True)
class Question:
    quantities: list[Quantity]
    by: list[str]
    every: str | None
    weight: str | None
    level: float

    @property
    def is_sample(self) -> bool:
        """Whether the rows stand for a population. A period's figures are of its own rows."""
        return self.every is None

    @staticmethod
    def of(asked: Asked, manifest: Manifest) -> "Question":
        try:
            mean, total, share, quantile, by, every, weight, level = _CHECK.validate_python(
                asked._asdict()
            )
        except ValidationError as error:
            field = str(error.errors()[0]["loc"][0])
            raise InputError(
                f"{field} must be {_FORMS.get(field, 'text, or a list of texts')}", field=field
            ) from None
        quantities = [
            *(Quantity(f"mean {e}", "mean", _number(manifest, e, "mean")) for e in _listed(mean)),
            *(
                Quantity(f"total {e}", "total", _number(manifest, e, "total"))
                for e in _listed(total)
            ),
            *(_share(manifest, each) for each in _listed(share)),
            *(_quantile(manifest, each) for each in _listed(quantile)),
        ]
        if len(quantities) > MAX_QUANTITIES:
            raise InputError(f"ask for at most {MAX_QUANTITIES:,} quantities at a time")
        if not 0 < level <= MAX_LEVEL:
            raise InputError(
                f"level must be above 0 and at most {MAX_LEVEL}, as 0.95 is", field="level"
            )
        if every is not None and not manifest.clock.dated:
            message = "every needs the rows' dates: train with the option time (--time COLUMN)"
            raise InputError(message, field="every")
        if every is not None:
            period_starts(np.zeros(0), every)
        return Question(
            quantities,
            respell(_listed(by), [each.name for each in manifest.y_columns]),
            every,
            weight,
            level,
        )


def period_starts(wall: Floats, every: str) -> np.ndarray:
    """The start of each time's period, or NaT. A week starts on Monday."""
    if not (found := _PERIOD.fullmatch(every.strip().lower())):
        forms = "15min, 1h, 1d, 1w, 1mo or 1y"
        raise InputError(
            f"every must be a period such as {forms}, not {quoted(every)}", field="every"
        )
    # 1970 began on a Thursday.
    phase = 4 * UNITS["d"] if found[2] == "w" else 0.0
    periods = Periods(seconds=int(found[1] or 1) * _UNITS[found[2]], phase=phase)
    return periods.stamps(wall).astype("M8[s]")


def _listed(names: Names) -> list[str]:
    many = [] if names is None else [names] if isinstance(names, str) else names
    return list(dict.fromkeys(many))


def _column(manifest: Manifest, name: str, field: str) -> int:
    names = [each.name for each in manifest.y_columns]
    if (spelled := respell([name.strip()], names)[0]) not in names:
        raise InputError(f"y has no column {quoted(name)}; {nearest(name, names)}", field=field)
    return names.index(spelled)


def _number(manifest: Manifest, name: str, field: str) -> int:
    at = _column(manifest, name, field)
    if isinstance(column := manifest.y_columns[at], LabelColumn):
        example = quoted(f"{column.name}={column.categories[-1]}")
        raise InputError(
            f"{quoted(name)} holds labels: ask for a share, such as {example}", field=field
        )
    return at


def _share(manifest: Manifest, text: str) -> Quantity:
    if not (signs := list(_SIGN.finditer(text))):
        message = (
            f"a share is a comparison, such as income>50000 or tenure=rent, not {quoted(text)}"
        )
        raise InputError(message, field="share")
    # A name or a label may have such a sign too.
    names = {each.name for each in manifest.y_columns}
    sign = next((each for each in signs if text[: each.start()].strip() in names), signs[0])
    at, written = _column(manifest, text[: sign.start()], "share"), text[sign.end() :].strip()
    column, compare = manifest.y_columns[at], _COMPARISONS[sign[0]]
    if not isinstance(column, LabelColumn):
        if (value := any_number(written)) is None:
            raise InputError(
                f"in the share {quoted(text)}, {quoted(written)} is no number", field="share"
            )
    elif len(column.categories) < 2:
        message = (
            f"{quoted(column.name)} had one label in training, which can't show how rare others are"
        )
        raise InputError(message, field="share")
    elif compare not in (operator.eq, operator.ne):
        raise InputError(
            f"{quoted(column.name)} holds labels: compare it by = or !=", field="share"
        )
    elif not (value := column.parse(np.array([written], object), Missing())[0]) >= 0:
        hint = nearest(written, column.categories)
        raise InputError(
            f"{quoted(column.name)} has no label {quoted(written)}; {hint}", field="share"
        )
    return Quantity(f"share {text}", "share", at, lambda values: compare(values, value))


def _quantile(manifest: Manifest, text: str) -> Quantity:
    name, colon, written = text.rpartition(":")
    if not colon or (level := any_number(written.strip())) is None or not 0 < level < 1:
        message = f"a quantile is a column and a level, such as income:0.75, not {quoted(text)}"
        raise InputError(message, field="quantile")
    return Quantity(
        f"quantile {text}", "quantile", _number(manifest, name, "quantile"), level=level
    )
