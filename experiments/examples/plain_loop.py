"""A plain training loop on 20 labelled digits gains a rule about unlabelled pairs, in the marked lines."""

from pathlib import Path

import torch
from sklearn.datasets import load_digits
from torch import nn

import nesy  # 1
from experiments.examples.common import Figures, share, show


def accuracy(seed: int, weight: float) -> float:
    torch.manual_seed(seed)
    pixels, y = map(torch.tensor, load_digits(return_X_y=True))
    x = pixels.float() / 16
    a, b, sums = x[20:620], x[620:1220], y[20:620] + y[620:1220]
    net = nn.Sequential(nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 10))
    optimizer = torch.optim.Adam(net.parameters(), 0.01)
    theory = nesy.load(Path(__file__).with_suffix(".kb")).compile("log")  # 2
    for _ in range(100):
        loss = nn.functional.cross_entropy(net(x[:20]), y[:20])
        result = theory(left=nesy.softmax(net(a)), right=nesy.softmax(net(b)), total=sums)  # 3
        loss = loss + weight * result.loss  # 4
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    if weight:
        print(result.report(worst=1))  # 5
    return share(net(x[1220:]).argmax(1) == y[1220:])


def run(seed: int) -> Figures:
    return {"labels alone": accuracy(seed, weight=0), "with the rule": accuracy(seed, weight=1)}


if __name__ == "__main__":
    show(map(run, range(5)))
