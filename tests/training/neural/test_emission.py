import numpy as np
import pytest
import torch

from fewpair.model.file.graph import Graph
from fewpair.model.file.network import Network
from fewpair.training.neural.emission import emit
from fewpair.training.neural.networks import Domain, encoder, potential


@pytest.mark.parametrize("shape", [None, (3, 28, 28), (1, 13, 30), (4, 1, 9), (2, 2, 1)])
@pytest.mark.parametrize("view", ["colour", "texture", "layout", "potential"])
def test_a_graph_gives_its_networks_value_and_gradient(shape, view):
    torch.manual_seed(0)
    width = int(np.prod(shape or 5))
    domain = Domain(torch.rand(6, width) * 2 - 1, shape)
    network = potential(domain, [7]) if view == "potential" else encoder(domain, view, [7])
    for parameter in network.parameters():
        parameter.data += 0.05 * torch.randn_like(parameter)
    y = domain.rows.clone().requires_grad_()
    value = network(y)
    weights = torch.randn_like(value)
    (gradient,) = torch.autograd.grad(value, y, weights)

    graph, outputs = Graph(), value.shape[1]
    result, backward = emit(graph, network, graph.input("y", ["row", width]), width)
    back = backward(graph.input("weights", ["row", outputs]))
    served = Network(
        graph.finish({"value": result, "gradient": back}),
        {"y": (None, width), "weights": (None, outputs)},
        {"value": (None, outputs), "gradient": (None, width)},
        "cpu",
    )
    served.max_rows = 4
    found = served.by_rows({"y": domain.rows.numpy(), "weights": weights.numpy()})
    for ours, theirs in zip(found, (value.detach(), gradient), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=2e-4 * float(theirs.abs().max()))
