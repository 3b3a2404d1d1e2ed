"""The neural model in torch: the twin of `model.neural.langevin.Langevin`, which serves it."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from fewpair.model.file.manifest import Chain
from fewpair.model.neural.proposal import Proposal, ProposalParameters
from fewpair.training.neural.contrast import Term
from fewpair.training.neural.langevin import run_chain
from fewpair.training.neural.relation import Relation

_CHUNK_NUMBERS = 2**21


class Sampler:
    """c(x, y) = pull · ½ ‖t(x) − y · directions‖² − Σ weight · ⟨g(x), h(y)⟩."""

    def __init__(
        self,
        parameters: ProposalParameters,
        relation: Relation,
        terms: Sequence[tuple[Term, float]],
        potential: nn.Sequential,
        chain: Chain,
        pull: bool,
    ) -> None:
        self.parameters, self.potential, self.chain, self.pull = parameters, potential, chain, pull
        self.terms, self.weights = [term for term, _ in terms], [weight for _, weight in terms]
        self.device = next(potential.parameters()).device
        self._start = {
            name: torch.tensor(array, dtype=torch.float32, device=self.device)
            for name, array in vars(Proposal(parameters)).items()
        }
        arrays = relation.weight, relation.bias, parameters.axes.T @ parameters.directions
        self.weight, self.bias, self.directions = (
            torch.tensor(array, dtype=torch.float32, device=self.device) for array in arrays
        )
        self.centre = self._start["centre"]

    def context(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """t(x), and every term's g(x) times its weight."""
        terms = zip(self.terms, self.weights, strict=True)
        query = torch.cat([weight * term.of_x(x) for term, weight in terms], dim=1)
        return x @ self.weight + self.bias, query

    def key(self, y: Tensor) -> Tensor:
        """Every term's h(y)."""
        return torch.cat([term.of_y(y) for term in self.terms], dim=1)

    def cost(self, context: tuple[Tensor, Tensor], y: Tensor) -> Tensor:
        targets, query = context
        cost = -(query * self.key(y)).sum(dim=1)
        if self.pull:
            cost = cost + (targets - (y - self.centre) @ self.directions).square().sum(dim=1) / 2
        return cost

    @torch.no_grad()
    def pick(self, x: Tensor, components: Tensor, normal: Tensor, uniform: Tensor) -> Tensor:
        """Where each row's chain starts: one of its candidates, with odds exp(−sharpness · c)."""
        targets, query = self.context(x)
        candidates = self._candidates(targets, components, normal)
        keys = self.key(candidates.flatten(0, 1)).unflatten(0, components.shape)
        logits = self.chain.sharpness * (keys @ query[..., None])[..., 0]
        picked = _choose(logits, uniform[:, None])[:, 0]
        return candidates[torch.arange(len(x), device=self.device), picked]

    @torch.no_grad()
    def refine(self, x: Tensor, y: Tensor, noise: Tensor) -> Tensor:
        """The end of the chains from y, given normal noise [step, row, y]."""
        context = self.context(x)
        return run_chain(
            lambda y: self.cost(context, y) - self.potential(y)[:, 0], y, self.chain, noise
        )

    def starts(self, x: Tensor, generator: torch.Generator) -> Tensor:
        width, parts = len(self._start["axes"]), []
        numbers = self.chain.candidates * max(len(self.centre), 64)
        for rows in x.split(max(1, _CHUNK_NUMBERS // numbers)):
            shape = len(rows), self.chain.candidates
            components = torch.rand(shape, generator=generator, device=self.device)
            normal = torch.randn((*shape, width), generator=generator, device=self.device)
            uniform = torch.rand(len(rows), generator=generator, device=self.device)
            parts.append(self.pick(rows, components, normal, uniform))
        return torch.cat(parts)

    def ends(self, x: Tensor, y: Tensor, generator: torch.Generator) -> Tensor:
        shape = self.chain.steps, *y.shape
        return self.refine(x, y, torch.randn(shape, generator=generator, device=self.device))

    def sample(self, x: Tensor, generator: torch.Generator) -> Tensor:
        """One draw for each row."""
        chunks = x.split(max(16, _CHUNK_NUMBERS // (16 * len(self.centre))))
        return torch.cat(
            [self.ends(rows, self.starts(rows, generator), generator) for rows in chunks]
        )

    def _candidates(self, targets: Tensor, uniform: Tensor, normal: Tensor) -> Tensor:
        start = self._start
        gaps = targets - start["expected"][:, None]
        logits = start["log_weights"][:, None] - (gaps @ start["whitening"]).square().sum(dim=2) / 2
        means = start["means"][:, None] + gaps @ start["gains"]
        components = _choose(logits.T, uniform)
        z = means[components, torch.arange(len(targets), device=self.device)[:, None]].flatten(0, 1)
        components, normal = components.flatten(), normal.flatten(0, 1)
        order = components.argsort(stable=True)
        groups = normal[order].split(components.bincount(minlength=len(means)).tolist())
        z[order] += torch.cat(list(map(torch.mm, groups, start["factors"])))
        y = torch.addmm(self.centre, z, start["axes"]).clamp_(-self.chain.bound, self.chain.bound)
        return y.unflatten(0, uniform.shape)


def _choose(logits: Tensor, uniform: Tensor) -> Tensor:
    """Indices [row, draw] with odds exp(logits [row, index]), by inverting the CDF."""
    totals = logits.softmax(dim=1).cumsum(dim=1).contiguous()
    return torch.searchsorted(totals, uniform.contiguous(), right=True).clamp_(
        max=logits.shape[1] - 1
    )
