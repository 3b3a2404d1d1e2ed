"""What the pairs leave unknown at a row: the one measure that widens, flags, fades and suggests.

The mean has a Bayesian last layer, y = mean(x) + ψ(x)ᵀδ + noise, in units of the noise. Given the
pairs δ is standard normal, so the mean's variance is |ψ(x)|². Rows whose ψ are alike err alike.
"""

from dataclasses import replace

import numpy as np

from fewpair.model.arrays import Flags, Floats
from fewpair.model.file.manifest import PosteriorSpec
from fewpair.model.file.network import Network
from fewpair.model.inputs.encoding import FEATURE_LIMIT, Encoded

POSTERIOR = "posterior.onnx"


class Posterior:
    def __init__(self, content: bytes, spec: PosteriorSpec, features: int) -> None:
        self._spec = spec
        outputs = {"variance": (None,), "basis": (None, spec.basis)}
        self.network = Network(content, {"features": (None, features)}, outputs, "cpu")

    def basis(self, features: Floats) -> Floats:
        """ψ [row, term]"""
        return self.network.by_rows({"features": features})[1].astype(float)

    def variance(self, features: Floats) -> Floats:
        """[row], in units of the noise's."""
        return self.network.by_rows({"features": features}, ["variance"])[0]

    def judged(self, encoded: Encoded) -> Encoded:
        variance = self.variance(encoded.given.features)
        return self._with_variance(encoded, variance, ~(variance <= self._spec.limit))

    def with_known(self, encoded: Encoded, u: Floats) -> tuple[Encoded, Flags]:
        """A known cell of y is one more input. `u` [row, y] is NaN where a cell is not known.

        Also gives the rows whose known cells are too far to be evidence.
        """
        farthest = np.fmax.reduce(abs(u), axis=1, initial=0.0)
        # Within the limit nothing is added, so that known cells obey the rule of conditional
        # probability exactly.
        excess = np.maximum(self._spec.known * farthest**2 - self._spec.limit, 0.0)
        excess[(excess > 0) & (farthest > FEATURE_LIMIT)] = self._spec.fade_end
        variance, far = encoded.given.variance + excess, excess > 0
        return self._with_variance(encoded, variance, far), far & (variance >= self._spec.fade_end)

    def _with_variance(self, encoded: Encoded, variance: Floats, far: Flags) -> Encoded:
        given, spec = encoded.given, self._spec
        if not np.count_nonzero(far | (variance > spec.fade_start)):
            return replace(encoded, given=replace(given, variance=variance))
        variance = np.fmin(variance, spec.fade_end)
        share = (variance.astype(float) - spec.fade_start) / (spec.fade_end - spec.fade_start)
        fade = np.maximum(given.fade, np.where(variance < spec.fade_end, share, 1.0))
        # The marginal needs no imputations.
        missing = None if given.missing is None else given.missing & (fade < 1)[:, None]
        given = replace(given, variance=variance, fade=fade, missing=missing)
        return Encoded(given, encoded.unfamiliar | far, encoded.unseen)
