"""The paper's own setting: one model on all pairs, by the inverse-ot loss and nothing else."""

import copy
import math
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from fewpair.model.arrays import Floats
from fewpair.model.errors import InputError
from fewpair.model.file.graph import Graph
from fewpair.model.mixture.emission import log_masses
from fewpair.model.mixture.entries import mixture_entries
from fewpair.model.model import Model
from fewpair.training.data.options import Options
from fewpair.training.export.model_file import assemble
from fewpair.training.export.solution import Solution
from fewpair.training.export.summaries import SettingReport
from fewpair.training.mixture.closed_form import Cost, Potential, inverse_ot_loss
from fewpair.training.mixture.completion import completed
from fewpair.training.mixture.configurations import Configuration, configurations_for
from fewpair.training.mixture.export import marginal, verify
from fewpair.training.mixture.networks import StackedNetwork
from fewpair.training.preprocess.problem import Problem, indicated
from fewpair.training.regression.mean import fit_mean
from fewpair.training.runtime.adam import Adam
from fewpair.training.runtime.device import choose_device
from fewpair.training.runtime.stages import Stage
from fewpair.training.scale.posterior import Posterior, fit_posterior

_BATCH = 128
_FIRST_VARIANCE = 0.1
_REPORT_EVERY = 100


class Published(nn.Module):
    def __init__(
        self,
        configuration: Configuration,
        features: int,
        y: Tensor,
        labels: tuple[int, ...],
        options: Options,
        generator: torch.Generator,
    ) -> None:
        super().__init__()
        self.gates, self.epsilon = configuration.gates, options.epsilon
        sizes, self.labels = [features, *configuration.hidden], labels
        self.v = StackedNetwork(1, [*sizes, configuration.gates], 3**-0.5, generator)
        self.a = StackedNetwork(1, [*sizes, configuration.gates * y.shape[1]], 0.01, generator)
        first = torch.randperm(max(len(y), configuration.components), generator=generator) % len(y)
        means, indicators = y[None, first[: configuration.components]].split(
            [y.shape[1] - sum(labels), sum(labels)], 2
        )
        self.means, self.label_logits = nn.Parameter(means.clone()), nn.Parameter(2 * indicators)
        self.log_variances = nn.Parameter(torch.full_like(self.means, math.log(_FIRST_VARIANCE)))
        self.log_weights = nn.Parameter(torch.zeros(1, configuration.components))
        # With full covariances: each component's Cholesky off-diagonals.
        self.off_diagonals: nn.Parameter | None = None
        if options.covariance == "full":
            self.off_diagonals = nn.Parameter(torch.zeros(*self.means.shape, means.shape[2]))

    def cost(self, x: Tensor) -> Cost:
        slopes = self.a(x).unflatten(2, (self.gates, -1)).transpose(1, 2)
        return Cost(self.v(x).mT.log_softmax(dim=1), slopes / self.epsilon)

    def potential(self) -> Potential:
        covariances = self.epsilon * self.log_variances.exp()
        if self.off_diagonals is not None:
            # L D Lᵀ, with L unit lower triangular, reaches every positive-definite matrix.
            lower = self.off_diagonals.tril(-1) + torch.eye(self.means.shape[2]).to(self.means)
            covariances = (lower * covariances[..., None, :]) @ lower.mT
        own = Potential(self.log_weights[None], self.means[None], covariances[None])
        return own.labelled(self.label_logits[None], self.labels)


def fit_published(problem: Problem, stage: Stage) -> Solution:
    options, device = problem.options, choose_device(problem.options.device)
    (configuration,) = configurations_for(options)
    generator, pairs = torch.Generator().manual_seed(options.seed), problem.pairs
    points = np.c_[problem.transformed, problem.codes]
    if np.isnan(problem.observed).any():
        points = completed(problem, fit_mean(problem)).points
    x = torch.tensor(problem.features)
    y = torch.tensor(indicated(points, problem.y), dtype=torch.float32)
    starts = y[pairs:] if len(y) > pairs else y
    trained = Published(configuration, x.shape[1], starts, problem.y.sizes, options, generator)
    # A thin full covariance can't be inverted in float32.
    kind = torch.float32 if trained.off_diagonals is None else torch.float64
    trained, x, y = trained.to(device, kind), x.to(device, kind), y.to(device, kind)
    adam = Adam(
        [
            ([*trained.v.parameters(), *trained.a.parameters()], configuration.learning_rate),
            (trained.parameters(recurse=False), configuration.potential_learning_rate),
        ]
    )
    if (saved := stage.restore(device)) is not None:
        adam.load(saved["adam"])
        generator.set_state(saved["generator"])

    def state() -> dict[str, Any]:
        return {"adam": adam.state(), "generator": generator.get_state()}

    def batch(rows: int) -> Tensor:
        return torch.randint(rows, (1, _BATCH), generator=generator).to(device)

    def loss() -> Tensor:
        rows = batch(pairs)
        # A pair's x and y are draws of the marginals too.
        paired, unpaired = trained.cost(x[rows]), trained.cost(x[batch(len(x))])
        return inverse_ot_loss(trained.potential(), paired, y[rows], unpaired, y[batch(len(y))])

    while adam.steps < configuration.steps:
        try:
            for _ in range(min(_REPORT_EVERY, configuration.steps - adam.steps)):
                adam.descend(loss())
            diverged = not adam.weights.isfinite().all()
        except torch.linalg.LinAlgError:  # type: ignore[attr-defined]  # public, yet not exported
            diverged = True
        if diverged:
            raise InputError(
                f"the published loss diverged by step {adam.steps}: use fewer steps, a lower "
                "learning rate, or the default preset, which stops on held-out pairs",
                field="preset",
            )
        stage.checkpoint(state, device)
        stage.report(adam.steps / configuration.steps)
    described = SettingReport(
        name=configuration.name, objective=configuration.objective, steps=configuration.steps
    )
    posterior = fit_posterior(
        problem.sampled_x, problem.targets, problem.folds, problem.rng("posterior")
    )
    model = _export(trained.cpu().requires_grad_(False), problem, points, posterior)
    return Solution(model, [described], posterior=posterior)


def _export(trained: Published, problem: Problem, points: Floats, posterior: Posterior) -> Model:
    width, exact, graph = problem.y.width, copy.deepcopy(trained).double(), Graph()
    potential = exact.potential().served(0, np.zeros(width), np.eye(width))
    features = graph.input("features", ["row", problem.x.width])
    log_v, flat = (
        graph("Gather", each.emit(graph, features), 0) for each in (trained.v, trained.a)
    )
    slopes = graph("Reshape", flat, [0, trained.gates, width + sum(problem.y.sizes)])
    gates = log_masses(graph, log_v, slopes, potential, trained.epsilon)

    def log_prob(rows: Floats, u: Floats) -> Floats:
        cost = exact.cost(torch.tensor(rows[None]).double())
        return exact.potential().log_prob(cost, torch.tensor(u[None]))[0].numpy()

    network = graph.finish({"gates": gates, "slopes": slopes})
    tilted, untilted = [(potential, trained.gates)], marginal(points, potential, problem)
    spec, entries = mixture_entries(network, tilted, untilted, trained.epsilon)
    model = assemble(problem, spec, entries, posterior.spec(), posterior.network())
    verify(model, problem, log_prob)
    return model
