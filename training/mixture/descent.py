"""Trains one setting's members together, and stops them on their held-out pairs."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from fewpair.model.arrays import Floats
from fewpair.training.mixture.closed_form import inverse_ot_loss
from fewpair.training.mixture.clusters import fit_clusters
from fewpair.training.mixture.coordinates import Coordinates
from fewpair.training.mixture.members import Members
from fewpair.training.mixture.settings import Setting
from fewpair.training.preprocess.problem import Problem
from fewpair.training.runtime.adam import Adam
from fewpair.training.runtime.stages import Stage

_PAIR_BATCH, _X_BATCH, _Y_BATCH = 256, 192, 112
_CLUSTER_ROWS = 2000
_ROWS_PER_COMPONENT = 8
_CHECK_EVERY = 10
# A setting this far behind, in nats for the root of the columns, would get no weight.
_BEHIND, _RECENT, _HORIZON = 0.07, 3, 4
_SHARP = 1e-3
_MAX_HELD_OUT = 1000


@dataclass(frozen=True)
class Trained:
    members: Members
    curve: list[tuple[int, float]]  # step, and held-out NLL of the transformed y


class Rows:
    """Each member's own rows of an array whose first rows are the pairs."""

    def __init__(self, values: Tensor, folds: Tensor, generator: torch.Generator) -> None:
        self.values, self._generator = values, generator
        members = torch.arange(int(folds.max()) + 1)[:, None]
        held = torch.zeros(len(members), len(values), dtype=torch.bool)
        held[:, : len(folds)] = folds == members
        self._own_first = held.to(torch.uint8).argsort(dim=1, stable=True)
        self.counts = (~held).sum(dim=1, keepdim=True)

    def pick(self, count: int) -> Tensor:
        """Row numbers [member, count]: consecutive from a random place if they are few."""
        if count >= int(self.counts.max()):
            offsets = torch.randint(2**30, self.counts.shape, generator=self._generator)
            positions = offsets + torch.arange(int(self.counts.max()))
        else:
            positions = torch.randint(2**30, (len(self.counts), count), generator=self._generator)
        return self._own_first.gather(1, positions % self.counts).to(self.values.device)


def train_setting(
    setting: Setting,
    problem: Problem,
    inputs: Floats,
    coordinates: Coordinates,
    *,
    seed: int,
    device: torch.device,
    stage: Stage,
    rival: float = math.inf,
) -> Trained:
    """`inputs` is each x row's features, followed by the start's prediction.

    `rival` is a held-out NLL that another setting is sure to reach.
    """
    generator = torch.Generator().manual_seed(seed)
    folds, pairs, width = torch.tensor(problem.folds), problem.pairs, problem.y.width
    # float32 is twice as fast, but a sharp window's terms cancel beyond its digits.
    sharp = coordinates.residual_variances.min() < _SHARP
    kind = torch.float64 if sharp else torch.float32
    rows = slice(None if setting.uses_unpaired else pairs)
    x = Rows(torch.tensor(inputs[rows], dtype=kind, device=device), folds, generator)
    u = torch.tensor(problem.indicated[rows], dtype=kind, device=device)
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
    components = max(1, min(setting.components, points.shape[1] // _ROWS_PER_COMPONENT))
    clusters = fit_clusters(points.float().to(device), components, problem.y.sizes)
    members = Members(setting, problem.features.shape[1], coordinates, clusters, generator)
    members.to(device, kind)
    # Unpaired rows never count for more than they would in the plain likelihood of all rows.
    marginal_weight = min(setting.marginal_weight, (len(u) - pairs) / pairs)
    marginal_weight *= pairs <= setting.marginal_up_to

    def loss() -> Tensor:
        chosen, potential = paired.pick(_PAIR_BATCH), members.potential()
        paired_x, paired_z = x.values[chosen], members.rotate(u[chosen])
        if setting.objective == "likelihood" and not marginal_weight:
            return -members.log_prob(paired_x, paired_z, potential).mean(dim=1)
        other = members.cost(x.values[x.pick(_X_BATCH)], potential)
        other_z = members.rotate(blurred(_Y_BATCH))
        if setting.objective == "inverse-ot":
            cost = members.cost(paired_x, potential)
            return inverse_ot_loss(potential, cost, paired_z, other, other_z)
        conditional = members.log_prob(paired_x, paired_z, potential).mean(dim=1)
        return -conditional - marginal_weight * potential.log_marginal(other, other_z).mean(dim=1)

    held_out = _HeldOut(problem, x.values, u, coordinates)
    potential = list(members.parameters(recurse=False))
    adam = Adam(
        [
            (members.network.parameters(), setting.learning_rate),
            (potential, setting.potential_learning_rate),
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

    # All members stop at one step: a fold of twenty pairs is too few to choose its own.
    while not done:
        with adam.averaged():
            nll = held_out.nll(members)
        if not math.isfinite(nll):
            break
        curve.append((adam.steps, nll))
        best_step, _ = min(curve, key=lambda point: point[1])
        if best_step == adam.steps:
            best = adam.average.clone()
        done = adam.steps >= min(setting.steps, 1.3 * best_step + setting.patience + pairs // 25)
        done |= _hopeless(curve, rival + _BEHIND * math.sqrt(members.width))
        for _ in range(0 if done else min(_CHECK_EVERY, setting.steps - adam.steps)):
            adam.descend(loss().sum() + setting.prior / (2 * pairs) * members.network.squares())
        stage.checkpoint(state, device, final=done)
        stage.report(adam.steps / max(setting.steps, 1))
    adam.weights.copy_(best)
    return Trained(members.cpu().double().requires_grad_(False), curve)


def _hopeless(curve: list[tuple[int, float]], needed: float) -> bool:
    """Whether its recent gains, kept up for much longer, would still leave it short."""
    if len(curve) <= _RECENT:
        return False
    now, before = (min(nll for _, nll in part) for part in (curve, curve[:-_RECENT]))
    return now - _HORIZON * (before - now) > needed


class _HeldOut:
    def __init__(
        self, problem: Problem, inputs: Tensor, u: Tensor, coordinates: Coordinates
    ) -> None:
        order = np.random.default_rng(0).permutation(problem.pairs)
        held = [order[problem.folds[order] == fold] for fold in range(problem.members)]
        length = min(_MAX_HELD_OUT, max(map(len, held)))
        rows = torch.tensor(np.array([np.resize(each, length) for each in held]))
        self._inputs, self._u = inputs[rows], u[rows]
        real = torch.arange(length) < torch.tensor(list(map(len, held)))[:, None]
        self._shares = real / real.sum()
        self._jacobians = torch.tensor(np.linalg.slogdet(coordinates.rotations).logabsdet)[:, None]

    @torch.no_grad()
    def nll(self, members: Members) -> float:
        z = members.rotate(self._u)
        log_prob = members.log_prob(self._inputs, z, members.potential()).cpu()
        return -float(((log_prob + self._jacobians) * self._shares).sum())
