"""The report's grid of sample images."""

import base64
from dataclasses import dataclass

import numpy as np

from fewpair.model.arrays import Floats
from fewpair.model.file.manifest import Manifest
from fewpair.training.data.rows import Data
from fewpair.training.export.solution import HeldOut
from fewpair.training.tables.images import png

_PAIRS, _DRAWS = 8, 8
_GAP = 2
_CELL = 84  # about how many screen pixels an image takes


@dataclass(frozen=True)
class Grid:
    """One held-out pair a row: its x if that is an image, its y, then draws."""

    picture: Floats  # [3, height, width]
    zoom: int
    shows_x: bool

    @property
    def width(self) -> int:
        return self.picture.shape[2] * self.zoom

    @property
    def source(self) -> str:
        """A data URL. It is enlarged here, since a browser would blur it."""
        large = self.picture.repeat(self.zoom, axis=1).repeat(self.zoom, axis=2)
        return "data:image/png;base64," + base64.b64encode(png(large)).decode()


def sample_grid(data: Data, manifest: Manifest, held: HeldOut | None) -> Grid | None:
    x_shape, y_shape = manifest.x_shape, manifest.y_shape
    if y_shape is None or held is None:
        return None
    pairs, draws = held.pairs[:_PAIRS], held.draws[:_PAIRS, :_DRAWS]
    groups = [(data.y.cells[pairs, None], y_shape), (draws, y_shape)]
    if x_shape:
        groups.insert(0, (data.x.cells[pairs, None], x_shape))
    height = max(shape[1] for _, shape in groups)
    blocks = [_tiles(cells.reshape(*cells.shape[:2], *shape), height) for cells, shape in groups]
    spaced = [np.pad(block, ((0, 0), (0, 0), (0, 3 * _GAP)), constant_values=1) for block in blocks]
    zoom = max(1, _CELL // max(height, y_shape[2]))
    return Grid(np.concatenate(spaced, axis=2), zoom, x_shape is not None)


def _tiles(images: Floats, height: int) -> Floats:
    """[row, column, channel, height, width] as one colour picture, with white between them."""
    colour = images[:, :, [0, 1, 2] if images.shape[2] > 2 else [0, 0, 0]]
    margins = [(0, 0)] * 3 + [(0, height - images.shape[3] + _GAP), (0, _GAP)]
    padded = np.pad(np.nan_to_num(colour), margins, constant_values=1)
    return padded.transpose(2, 0, 3, 1, 4).reshape(3, len(images) * (height + _GAP), -1)
