"""A potential's Gaussians, factorised for one pattern of known columns. None of it depends on x."""

from dataclasses import dataclass

import numpy as np

from fewpair.model.arrays import Flags, Floats


@dataclass(frozen=True)
class Split:
    errors: Floats  # [gate, component · known, y + known + 1]: [slope, cells, 1] → white misses
    log_volumes: Floats  # [gate, component, 1]: of the known columns
    gains: Floats  # [gate, component, y, known]: how a miss moves each column
    variances: Floats  # [gate, component, y]: what is left; 1 in a known column

    @property
    def size(self) -> int:
        return self.gains.shape[3] + 1

    @staticmethod
    def of(known: Flags, offsets: Floats, pulls: Floats, covariances: Floats) -> "Split":
        """Each Gaussian's mean is its offset [y] plus its pull [y, y] times the slope."""
        count, among = int(known.sum()), covariances[..., known, :][..., known]
        roots = np.linalg.cholesky(among * (1 + 1e-13 * np.eye(count)))
        whitener = np.linalg.inv(roots)
        errors = np.concatenate(
            [-whitener @ pulls[..., known, :], whitener, -whitener @ offsets[..., known, None]], -1
        )
        across, whole = covariances[..., known] @ whitener.mT, covariances.diagonal(0, -2, -1)
        left = np.maximum(whole - np.vecdot(across, across), 1e-12 * whole)
        volumes = np.log(roots.diagonal(0, -2, -1)).sum(axis=-1) + count * np.log(2 * np.pi) / 2
        return Split(
            errors.reshape(len(errors), -1, errors.shape[-1]),
            volumes[..., None],
            across @ whitener,
            np.where(known, 1.0, left),
        )
