"""Writes drawn values as the other cells of their column are written."""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import numpy as np

from fewpair.model.arrays import Floats
from fewpair.model.cells import Spelling
from fewpair.model.cells.missing import AS_WRITTEN
from fewpair.model.cells.numerals import PERCENT, Mark, number, split_limit, split_unit
from fewpair.model.cells.text import spell
from fewpair.model.columns import LabelColumn, NumberColumn
from fewpair.model.columns.transforms import Transforms

EXAMPLES = 100  # so many different cells show how a column's numbers are written
# Fewer cells may all be round by chance, so y's scale must still span so many steps: if they have
# decimals, and if they are whole.
_ENOUGH, _STEPS, _STEPS_IF_WHOLE = 10, 3, 1000
_MAX_DECIMALS = 12  # beyond these, a column was not rounded at all


@dataclass(frozen=True)
class Style:
    column: NumberColumn
    mark: Mark = "."
    decimals: int | None = None
    padded: bool = False  # whether every cell has them all
    before: str = ""  # a currency
    after: str = ""  # a unit

    @staticmethod
    def of(column: NumberColumn, cells: Sequence[Any], spelling: Spelling) -> "Style":
        """`cells` are some of the column's different ones, of any type."""
        texts = (
            split_unit(split_limit(each.strip())[1])[0] for each in cells if isinstance(each, str)
        )
        has_commas = any(
            number(each, ".") is None and number(each, ",") is not None for each in texts
        )
        mark: Mark = "," if has_commas else spelling.decimal or "."
        exponents, before, after = [], "", ""
        for cell in cells[:EXAMPLES]:
            text = split_limit(spell(cell))[1]
            digits, unit = split_unit(text)
            own = mark if isinstance(cell, str) else "."
            if number(digits, own) is None or not digits[-1].isdigit():
                continue
            bare = "".join(each for each in digits if each.isalnum() or each in f"+-{own}")
            exponents.append(int(Decimal(bare.replace(",", ".").lstrip("+-")).as_tuple().exponent))
            if unit:
                space = " " * (f" {unit}" in text or f"{unit} " in text)
                leads = text.lstrip("-−+(").startswith(unit)
                before, after = (unit + space, "") if leads else ("", space + unit)
        # A few cells may have the digits of a rounding error.
        decimals = (
            max(0, -sorted(exponents)[len(exponents) // 10]) if exponents else _MAX_DECIMALS + 1
        )
        if len(exponents) < _ENOUGH and not column.whole:
            usual = Transforms([column.transform]).inverse(np.array([[-0.5], [0.5]]))
            scale = float(np.ptp(usual)) * (100 if after.strip() == PERCENT else 1)
            steps = _STEPS if decimals else _STEPS_IF_WHOLE
            decimals = max(decimals, int(np.ceil(np.log10(steps / (scale + 1e-300)))))
        padded = set(exponents) == {-decimals}
        rounded = decimals if decimals <= _MAX_DECIMALS else None
        return Style(column, mark, rounded, padded, before, after)

    @property
    def _percent(self) -> bool:
        return self.after.strip() == PERCENT

    def rounded(self, values: Floats) -> Floats:
        """But for any that would then be no value of the column."""
        if self.decimals is None or self.column.levels:
            return values
        found, (low, high) = values.round(self.decimals + 2 * self._percent), self.column.bounds
        # Adding zero turns a rounded -0.0 into 0.0.
        return np.where((low <= found) & (found <= high), found + 0.0, values)

    def texts(self, values: Floats) -> list[str]:
        sizes = abs(values).tolist()
        if self._percent:
            sizes = [float(Decimal(repr(each)).scaleb(2)) for each in sizes]
        texts = list(map(spell, sizes))
        if self.padded:
            fixed = (f"{each:.{self.decimals}f}" for each in sizes)
            texts = [a if float(a) == float(b) else b for a, b in zip(fixed, texts, strict=True)]
        return [
            f"{'-' * negative}{self.before}{text.replace('.', self.mark)}{self.after}"
            for text, negative in zip(texts, (values < 0).tolist(), strict=True)
        ]


def as_spelled(column: LabelColumn, cells: Sequence[Any]) -> np.ndarray:
    """Each label as the first of these cells that means it has it, such as TRUE for true."""
    texts = np.array([cell for cell in cells if isinstance(cell, str)], object)
    first = dict(zip(column.parse(texts, AS_WRITTEN)[::-1].tolist(), texts[::-1], strict=True))
    return np.array([first.get(at, each) for at, each in enumerate(column.categories)], object)
