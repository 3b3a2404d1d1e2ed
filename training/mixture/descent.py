"""Trains one configuration's fold models together, and stops them on their held-out pairs."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from fewpair.model.arrays import Floats
from fewpair.training.mixture.closed_form import inverse_ot_loss
from fewpair.training.mixture.clusters import fit_clusters
from fewpair.training.mixture.configurations import Configuration
from fewpair.training.mixture.coordinates import Coordinates
from fewpair.training.mixture.fold_models import FoldModels
from fewpair.training.preprocess.problem import Problem
from fewpair.training.runtime.adam import Adam
from fewpair.training.runtime.stages import Stage

_PAIR_BATCH, _X_BATCH, _Y_BATCH = 256, 192, 112
_CLUSTER_ROWS = 2000
_ROWS_PER_COMPONENT = 8
_CHECK_EVERY = 10
_SHARP = 1e-3
_MAX_HELD_OUT = 1000


class Rows:
    """Each fold model's training rows of an array whose first rows are the pairs."""

    def __init__(self, values: Tensor, folds: Tensor, generator: torch.Generator) -> None:
        self.values, self._generator = values, generator
        every = torch.arange(int(folds.max()) + 1)[:, None]
        held = torch.zeros(len(every), len(values), dtype=torch.bool)
        held[:, : len(folds)] = folds == every
        self._training_first = held.to(torch.uint8).argsort(dim=1, stable=True)
        self.counts = (~held).sum(dim=1, keepdim=True)

    def pick(self, count: int) -> Tensor:
        """Row numbers [fold, count]: consecutive from a random place if they are few."""
        if count >= int(self.counts.max()):
            offsets = torch.randint(2**30, self.counts.shape, generator=self._generator)
            positions = offsets + torch.arange(int(self.counts.max()))
        else:
            positions = torch.randint(2**30, (len(self.counts), count), generator=self._generator)
        return self._training_first.gather(1, positions % self.counts).to(self.values.device)


def train(
    configuration: Configuration,
    problem: Problem,
    inputs: Floats,
    indicated: Floats,
    coordinates: Coordinates,
    device: torch.device,
    stage: Stage,
) -> tuple[FoldModels, list[tuple[int, float]]]:
    """The models, and their curve of out-of-fold NLL by step. The pairs are the first rows.

    `inputs` is [row of x, feature + y + label], and `indicated` [row of y, y + label].
    """
    generator = torch.Generator().manual_seed(int(problem.rng(configuration.name).integers(2**62)))
    folds, pairs, width = torch.tensor(problem.folds.of_pair), problem.pairs, problem.y.width
    # float32 is twice as fast, but a sharp window's terms cancel beyond its digits.
    sharp = coordinates.residual_variances.min() < _SHARP
    kind = torch.float64 if sharp else torch.float32
    x = Rows(torch.tensor(inputs, dtype=kind, device=device), folds, generator)
    u = torch.tensor(indicated, dtype=kind, device=device)
    y = Rows(u, folds, generator)
    paired = Rows(u[:pairs], folds, generator)

    def blurred(count: int) -> Tensor:
        chosen = y.values[y.pick(count)]
        noise = torch.randn(chosen.shape, generator=generator).to(device)
        noise[..., width:] = 0
        return chosen + math.sqrt(coordinates.floor) * noise

    points = blurred(_CLUSTER_ROWS).cpu().double()
    points = points[:, torch.randperm(points.shape[1], generator=generator)]
    centres, rotations = torch.tensor(coordinates.centres), torch.tensor(coordinates.rotations)
    points[..., :width] = (points[..., :width] - centres[:, None]) @ rotations
    components = max(1, min(configuration.components, points.shape[1] // _ROWS_PER_COMPONENT))
    clusters = fit_clusters(points.float().to(device), components, problem.y.sizes)
    models = FoldModels(configuration, problem.features.shape[1], coordinates, clusters, generator)
    models.to(device, kind)
    # Unpaired rows never count for more than they would in the plain likelihood of all rows.
    marginal_weight = min(configuration.marginal_weight, (len(u) - pairs) / pairs)

    def loss() -> Tensor:
        chosen, potential = paired.pick(_PAIR_BATCH), models.potential()
        paired_x, paired_z = x.values[chosen], models.rotate(u[chosen])
        if configuration.objective == "likelihood" and not marginal_weight:
            return -models.log_prob(paired_x, paired_z, potential).mean(dim=1)
        other = models.cost(x.values[x.pick(_X_BATCH)], potential)
        other_z = models.rotate(blurred(_Y_BATCH))
        if configuration.objective == "inverse-ot":
            cost = models.cost(paired_x, potential)
            return inverse_ot_loss(potential, cost, paired_z, other, other_z)
        conditional = models.log_prob(paired_x, paired_z, potential).mean(dim=1)
        return -conditional - marginal_weight * potential.log_marginal(other, other_z).mean(dim=1)

    held_out = _HeldOut(problem, x.values, u, coordinates)
    potential = list(models.parameters(recurse=False))
    adam = Adam(
        [
            (models.network.parameters(), configuration.learning_rate),
            (potential, configuration.potential_learning_rate),
        ]
    )
    best, done = adam.average.clone(), False
    curve: list[tuple[int, float]] = []
    if (saved := stage.restore(device)) is not None:
        adam.load(saved["adam"])
        generator.set_state(saved["generator"])
        best, done, curve = saved["stopping"]

    def state() -> dict[str, Any]:
        stopping = best, bool(done), curve
        return {"adam": adam.state(), "generator": generator.get_state(), "stopping": stopping}

    # All fold models stop at one step: a fold of twenty pairs is too few to choose its own.
    while not done:
        with adam.averaged():
            nll = held_out.nll(models)
        if not math.isfinite(nll):
            break
        curve.append((adam.steps, nll))
        best_step, _ = min(curve, key=lambda point: point[1])
        if best_step == adam.steps:
            best = adam.average.clone()
        done = adam.steps >= min(
            configuration.steps, 1.3 * best_step + configuration.patience + pairs // 25
        )
        for _ in range(0 if done else min(_CHECK_EVERY, configuration.steps - adam.steps)):
            adam.descend(
                loss().sum() + configuration.prior / (2 * pairs) * models.network.squares()
            )
        stage.checkpoint(state, device, final=done)
        stage.report(adam.steps / max(configuration.steps, 1))
    adam.weights.copy_(best)
    return models.cpu().double().requires_grad_(False), curve


class _HeldOut:
    def __init__(
        self, problem: Problem, inputs: Tensor, u: Tensor, coordinates: Coordinates
    ) -> None:
        order = np.random.default_rng(0).permutation(problem.pairs)
        held = [order[problem.folds.of_pair[order] == fold] for fold in range(problem.folds.count)]
        length = min(_MAX_HELD_OUT, max(map(len, held)))
        rows = torch.tensor(np.array([np.resize(each, length) for each in held]))
        self._inputs, self._u = inputs[rows], u[rows]
        real = torch.arange(length) < torch.tensor(list(map(len, held)))[:, None]
        self._shares = real / real.sum()
        self._jacobians = torch.tensor(np.linalg.slogdet(coordinates.rotations).logabsdet)[:, None]

    @torch.no_grad()
    def nll(self, models: FoldModels) -> float:
        z = models.rotate(self._u)
        log_prob = models.log_prob(self._inputs, z, models.potential()).cpu()
        return -float(((log_prob + self._jacobians) * self._shares).sum())
