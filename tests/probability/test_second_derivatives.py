import pytest
import torch

import nesy


@pytest.mark.parametrize("wrapper", [nesy.sigmoid, nesy.softmax, torch.sigmoid])
def test_a_circuit_refuses_a_second_derivative(wrapper):
    kb = nesy.parse("sort X sort C pred k(X, C) axiom a: forall x in X: count(c in C: k(x, c)) == 1")
    logits = torch.randn(2, 3, requires_grad=True)
    with pytest.raises(nesy.NesyError, match="no second derivative"):
        torch.autograd.grad(kb.compile("probability")(k=wrapper(logits)).loss, logits, create_graph=True)
    (slope,) = torch.autograd.grad(kb.compile("log")(k=wrapper(logits)).loss, logits, create_graph=True)
    assert torch.autograd.grad(slope.square().sum(), logits)[0].any()
