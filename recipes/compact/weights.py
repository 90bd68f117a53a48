"""The network's weights in the form that `model_file` takes."""

from pathlib import Path

import safetensors.torch
from safetensors import SafetensorError
from torch import Tensor

from spkengine.errors import ModelError

from .network import Network


def load(network: Network, path: Path) -> None:
    """Give `network` the weights in `path`, which may be of any precision."""
    try:
        weights = safetensors.torch.load(path.read_bytes())
        network.load_state_dict(weights)
    except OSError as error:
        raise ModelError(f"cannot read the weights {path}: {error.strerror}") from None
    except (SafetensorError, RuntimeError):
        raise ModelError(f"{path} does not hold weights from this recipe") from None
    if not _finite(weights):
        raise ModelError(f"{path} holds weights that are not finite")


def saved(network: Network) -> bytes:
    weights = {name: array.cpu().contiguous() for name, array in network.state_dict().items()}
    if not _finite(weights):
        raise ModelError("training diverged: lower --rate")
    return safetensors.torch.save(weights)


def _finite(weights: dict[str, Tensor]) -> bool:
    return all(array.isfinite().all() for array in weights.values())
