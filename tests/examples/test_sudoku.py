import torch

import nesy
from experiments.examples import digits, sudoku


def test_dealt_boards_obey_the_rule_and_share_no_image():
    torch.manual_seed(0)
    labels = torch.arange(10).repeat(40)
    labelled, boards = sudoku.deal(digits.Digits(images=torch.arange(400), labels=labels))
    used = torch.cat([labelled.flatten(), boards.flatten()])
    assert len(used.unique()) == len(used) == 18 + 4 * 81

    theory = sudoku.KB.compile(nesy.Godel(), only=["no_digit_twice"])
    holds = torch.eye(9)[labels[boards] - 1]
    assert theory(holds=holds).sat == 1
    assert theory(holds=holds.roll(1, dims=1)).sat == 0


def test_the_rule_helps():
    figures = sudoku.run(*digits.load(None), steps=80, seed=0)
    assert figures["with the rule"] > figures["labels alone"] + 0.1
