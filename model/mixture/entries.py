"""A mixture model's entries in the file. The file has the paper's ε; `Potential` has ε = 1."""

from collections.abc import Sequence

import numpy as np

from fewpair.model.arrays import MAX_MAGNITUDE
from fewpair.model.errors import ModelFileError
from fewpair.model.file.archive import Archive, array_bytes
from fewpair.model.file.manifest import MixtureSpec, PotentialSpec
from fewpair.model.mixture.covariances import Covariances, Diagonal, Full
from fewpair.model.mixture.labels import Labels
from fewpair.model.mixture.potential import Potential

NETWORK = "network.onnx"


def _folders(count: int) -> list[str]:
    return [*(f"potentials/{index}" for index in range(count)), "marginal"]


def mixture_entries(
    network: bytes,
    tilted: Sequence[tuple[Potential, int]],
    marginal: Potential,
    epsilon: float,
    stretched: bool = False,
) -> tuple[MixtureSpec, dict[str, bytes]]:
    """`tilted` has each potential with its number of gates. The network's slopes are ε a_m."""
    specs, entries = [], {NETWORK: network}
    for folder, (each, gates) in zip(_folders(len(tilted)), [*tilted, (marginal, 1)], strict=True):
        arrays = {
            "centre": each.centre,
            "rotation": each.rotation,
            "log_weights": each.log_weights,
            "means": each.means,
            "covariances": each.covariances.values / epsilon,
        }
        arrays |= {"log_odds": each.labels.log_odds} if each.labels else {}
        entries |= {f"{folder}/{name}.npy": array_bytes(array) for name, array in arrays.items()}
        spec = PotentialSpec(
            gates=gates,
            components=each.log_weights.shape[1],
            covariance="diagonal" if isinstance(each.covariances, Diagonal) else "full",
            spreads=list(each.spreads),
        )
        specs.append(spec)
    *own, last = specs
    return MixtureSpec(epsilon=epsilon, potentials=own, marginal=last, stretched=stretched), entries


def read_potentials(
    archive: Archive, spec: MixtureSpec, width: int, sizes: tuple[int, ...] = ()
) -> list[Potential]:
    """The last is the marginal. `sizes` are the numbers of labels in y's categories."""
    specs = zip(_folders(len(spec.potentials)), [*spec.potentials, spec.marginal], strict=True)
    return [_potential(archive, folder, each, width, sizes, spec.epsilon) for folder, each in specs]


def _potential(
    archive: Archive,
    folder: str,
    spec: PotentialSpec,
    width: int,
    sizes: tuple[int, ...],
    epsilon: float,
) -> Potential:
    log_weights = archive.array(f"{folder}/log_weights.npy", (None, spec.components))
    if len(log_weights) not in (1, spec.gates):
        raise ModelFileError(f"its {folder}/log_weights.npy does not fit the manifest")
    shape, diagonal = (*log_weights.shape, width), spec.covariance == "diagonal"
    values = archive.array(f"{folder}/covariances.npy", shape if diagonal else (*shape, width))
    covariances: Covariances = Diagonal(epsilon * values) if diagonal else Full(epsilon * values)
    labels = None
    if sizes:
        log_odds = archive.array(f"{folder}/log_odds.npy", (spec.components, sum(sizes)))
        labels = Labels(log_odds, sizes)
    potential = Potential(
        archive.array(f"{folder}/centre.npy", (width,)),
        archive.array(f"{folder}/rotation.npy", (width, width)),
        log_weights,
        archive.array(f"{folder}/means.npy", shape),
        covariances,
        tuple(spec.spreads),
        labels,
    )
    least = values.min() if diagonal else np.linalg.eigvalsh(values).min()
    symmetric = diagonal or np.allclose(values, values.mT)
    if least <= 0 or not symmetric or not np.linalg.slogdet(potential.rotation).sign:
        raise ModelFileError(f"its {folder} has a covariance that is not positive definite")
    if not abs(potential.unrotation).max() <= MAX_MAGNITUDE:
        raise ModelFileError("it has a rotation that can't be inverted")
    return potential
