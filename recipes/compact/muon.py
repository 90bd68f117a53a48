"""The optimiser: Muon for the matrices of the network, and AdamW for all else."""

import torch
from torch import Tensor, nn


def orthogonal(gradient: Tensor) -> Tensor:
    """Muon's direction (Jordan et al. 2024), at the size of an Adam step."""
    x = gradient.reshape(len(gradient), -1)
    tall = x.shape[0] > x.shape[1]
    x = (x.T if tall else x) / (x.norm() + 1e-7)
    for _ in range(5):
        a = x @ x.T
        x = 3.4445 * x + (2.0315 * a @ a - 4.775 * a) @ x
    return 0.2 * max(x.shape) ** 0.5 * (x.T if tall else x).reshape(gradient.shape)


class Optimiser:
    def __init__(self, network: nn.Module, centres: Tensor, decay: float) -> None:
        self.decay = decay
        self.momenta = {
            p: torch.zeros_like(p) for p in network.parameters() if p.ndim > 1 and p[0].numel() > 30
        }
        rest = [p for p in network.parameters() if p not in self.momenta]
        self.adam = torch.optim.AdamW(
            [{"params": rest, "weight_decay": 0}, {"params": [centres], "weight_decay": 0.05}],
            betas=(0.9, 0.99),
        )

    def step(self, loss: Tensor, rate: float) -> None:
        self.adam.zero_grad()
        for p in self.momenta:
            p.grad = None
        torch.autograd.backward(loss)
        for group in self.adam.param_groups:
            group["lr"] = rate
        self.adam.step()
        with torch.no_grad():
            for p, momentum in self.momenta.items():
                assert p.grad is not None
                momentum.mul_(0.95).add_(p.grad)
                p.sub_(rate * (orthogonal(p.grad + 0.95 * momentum) + self.decay * p))
