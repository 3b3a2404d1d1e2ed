"""Format 1, turned into format 2 as it is read. Nothing else knows of it.

Its mixture was a stack of *families*. Each had one network for several *members*, which were picked
by a second input, and each member had a weight and a potential. Here the networks become one, whose
gates are all the members' gates side by side.
"""

from typing import Any

import numpy as np

from fewpair.model.errors import InputError, ModelFileError
from fewpair.model.file.archive import Entries
from fewpair.model.file.graph import Graph
from fewpair.model.file.manifest import Spread
from fewpair.model.mixture.covariances import Diagonal
from fewpair.model.mixture.emission import log_masses
from fewpair.model.mixture.entries import mixture_entries
from fewpair.model.mixture.potential import Potential

Fields = dict[str, Any]
_MAX_FAMILIES, _MAX_MEMBERS = 32, 64


def from_format_1(fields: Fields, entries: Entries) -> tuple[Fields, Entries]:
    """The manifest's fields and the entries. They are checked afterwards, as any file's are."""
    try:
        familiar = {"radius": fields["radius"], "fade_start": 0.5, "fade_length": 2.0}
        fields = {name: value for name, value in fields.items() if name != "radius"} | {
            "format": 2,
            "familiar": familiar,
            "x_columns": list(map(_x_column, fields["x_columns"])),
            "y_columns": [{"kind": "number", **column} for column in fields["y_columns"]],
        }
        if fields["distribution"]["method"] == "neural":
            return fields, entries
        distribution, mixture = _mixture(fields["distribution"], entries, len(fields["y_columns"]))
    except InputError:
        raise
    except Exception as error:  # a wrong manifest or graph can fail in any way
        raise ModelFileError("it does not follow format 1") from error
    kept = {name: entries.entry(name) for name in ("factors.npy", "scatter.npy")}
    return fields | {"distribution": distribution}, Entries(kept | mixture)


def _x_column(column: Fields) -> Fields:
    if column["kind"] != "number":
        return column
    return column | {"span": [column["low"], column["high"]], "low": None, "high": None}


def _mixture(old: Fields, entries: Entries, width: int) -> tuple[Fields, dict[str, bytes]]:
    families, epsilon, graph = old["families"], old["epsilon"], Graph()
    if len(families) > _MAX_FAMILIES or any(len(f["weights"]) > _MAX_MEMBERS for f in families):
        raise ModelFileError("it has too many members")
    features = graph.input("features", ["row", len(entries.array("factors.npy", (None, None)))])
    tilted, gates, slopes = [], [], []
    for index, family in enumerate(families):
        folder, count = f"families/{index}", family["gates"]
        members = graph.constant(np.arange(len(family["weights"])))
        inputs = {"features": features, "members": members}
        outputs = graph.include(entries.entry(f"{folder}/network.onnx"), inputs)
        for member, potential in enumerate(_potentials(entries, folder, family, width, epsilon)):
            logits, flat = (graph("Gather", outputs[name], member) for name in ("gates", "slopes"))
            slopes.append(graph("Reshape", flat, [0, count, width]))
            if family.get("gate_output") == "log_v":
                logits = log_masses(graph, logits, slopes[-1], potential, epsilon)
            weight = np.log(family["weights"][member])
            gates.append(graph("Add", graph("LogSoftmax", logits), weight))
            tilted.append((potential, count))
    joined = {"gates": graph("Concat", *gates, axis=1), "slopes": graph("Concat", *slopes, axis=1)}
    [marginal] = _potentials(entries, "marginal", old["marginal"], width, epsilon)
    spec, upgraded = mixture_entries(graph.finish(joined), tilted, marginal, epsilon)
    return spec.model_dump(), upgraded


def _potentials(
    entries: Entries, folder: str, family: Fields, width: int, epsilon: float
) -> list[Potential]:
    members, components = len(family["weights"]), family["components"]
    shapes = {
        "centres": (members, width),
        "rotations": (members, width, width),
        "log_weights": (members, components),
        "means": (members, components, width),
        "variances": (members, components, width),
    }
    arrays = [entries.array(f"{folder}/{name}.npy", shape) for name, shape in shapes.items()]
    spreads = tuple(Spread(**each) for each in family.get("spreads", [{"factor": 1, "weight": 1}]))
    return [
        Potential(centre, rotation, log_w[None], b[None], Diagonal(epsilon * own[None]), spreads)
        for centre, rotation, log_w, b, own in zip(*arrays, strict=True)
    ]
