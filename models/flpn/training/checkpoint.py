"""The state of one fit after a whole epoch, in one safetensors file whose notes are JSON.

There is no random state in it: each epoch draws from a generator that its number seeds.
"""

import json
from pathlib import Path

import torch
from torch import Tensor
from torch.optim import Optimizer

from flpn import files
from flpn.errors import FlpnError, ReadError
from flpn.model.network import Network
from flpn.training.log import Log

FORMAT = "1"


def save(path: Path, network: Network, optimizer: Optimizer, log: Log) -> None:
    tensors = {f"network/{name}": tensor for name, tensor in network.own_state().items()}
    for index, state in optimizer.state_dict()["state"].items():
        tensors |= {f"optimizer/{index}/{name}": tensor for name, tensor in state.items()}
    files.write_tensors(path, tensors, {"format": FORMAT, "log": json.dumps(log)})


def restore(path: Path, network: Network, optimizer: Optimizer) -> Log:
    """Loads the checkpoint, if there is one, and gives the log of its epochs."""
    if not path.exists():
        return []
    remedy = "Delete it, and give the same command with --resume: only this fit starts again."
    try:
        return _restore(path, network, optimizer)
    except ReadError as error:
        raise ReadError(f"{error} {remedy}") from error
    except (LookupError, RuntimeError, ValueError) as error:
        raise ReadError(f"{path}: this checkpoint does not fit the run. {remedy}") from error


def _restore(path: Path, network: Network, optimizer: Optimizer) -> Log:
    tensors, notes = files.read_tensors(path)
    if notes.get("format") != FORMAT:
        raise FlpnError(
            f"{path}: this checkpoint has format {notes.get('format')}, not {FORMAT}. Upgrade nesy."
        )
    states: dict[int, dict[str, Tensor]] = {}
    parameters = [parameter for group in optimizer.param_groups for parameter in group["params"]]
    for key, tensor in tensors.items():
        if key.startswith("optimizer/"):
            _, index, name = key.split("/")
            # Fused optimizers pair elements by their place in memory, and weights may be channels-last.
            like = parameters[int(index)] if tensor.ndim else tensor
            states.setdefault(int(index), {})[name] = torch.empty_like(like).copy_(tensor)
    own = {name: tensors[f"network/{name}"] for name in network.own_state()}
    network.load_state_dict(own, strict=False)
    optimizer.load_state_dict(optimizer.state_dict() | {"state": states})
    return json.loads(notes["log"])
