"""A small speaker network: log-mel frames in, a vector out. Every layer is local in time, up to the pooling."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

DIMENSIONS = 192


def convolution(inputs: int, outputs: int, size: int = 3, stride: tuple[int, int] = (1, 1)) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False), nn.BatchNorm2d(outputs)
    )


class PlaneBlock(nn.Module):
    """Two 3 x 3 convolutions over time and frequency, with a shortcut."""

    def __init__(self, inputs: int, outputs: int, stride: tuple[int, int] = (1, 1)) -> None:
        super().__init__()
        self.first, self.second = convolution(inputs, outputs, 3, stride), convolution(outputs, outputs)
        self.shortcut = nn.Identity() if stride == (1, 1) else convolution(inputs, outputs, 1, stride)

    def forward(self, x: Tensor) -> Tensor:
        return F.relu(self.second(F.relu(self.first(x))) + self.shortcut(x))


class TimeBlock(nn.Module):
    """Each channel filtered over seven steps, then two dense layers, with a shortcut."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.filter = nn.Sequential(
            nn.Conv2d(width, width, (7, 1), 1, (3, 0), groups=width, bias=False), nn.BatchNorm2d(width)
        )
        self.expand, self.reduce = convolution(width, 2 * width, 1), convolution(2 * width, width, 1)
        nn.init.constant_(self.reduce[1].weight, 0.2)

    def forward(self, x: Tensor) -> Tensor:
        return x + self.reduce(F.relu(self.expand(self.filter(x))))


class Pooling(nn.Module):
    """Attentive mean and deviation over time: (batch, steps, width) to (batch, DIMENSIONS)."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.attention = nn.Sequential(nn.Linear(width, 64), nn.ReLU(), nn.Linear(64, width))
        self.norm, self.out = nn.BatchNorm1d(2 * width), nn.Linear(2 * width, DIMENSIONS, bias=False)
        self.centre = nn.BatchNorm1d(DIMENSIONS, affine=False)

    def forward(self, x: Tensor) -> Tensor:
        weights, x = self.attention(x).float().softmax(1), x.float()
        mean = (weights * x).sum(1)
        deviation = ((weights * x * x).sum(1) - mean * mean).clamp(min=1e-4).sqrt()
        return self.centre(self.out(self.norm(torch.cat([mean, deviation], 1))).float())


class Network(nn.Module):
    """(batch, frames, 80) to (batch, 192), not yet of unit length. It takes one step for every four frames."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = convolution(1, 32, 5, (2, 2))
        self.planes = nn.Sequential(
            PlaneBlock(32, 32), PlaneBlock(32, 48, (2, 2)), PlaneBlock(48, 48), PlaneBlock(48, 64, (1, 2))
        )
        self.merge = convolution(640, 256, 1)
        self.times = nn.Sequential(*(TimeBlock(256) for _ in range(4)))
        self.widen, self.pooling = convolution(256, 768, 1), Pooling(768)

    def forward(self, frames: Tensor) -> Tensor:
        x = self.planes(F.relu(self.stem(frames[:, None].contiguous(memory_format=torch.channels_last))))
        # Channel f * 64 + c of each step.
        x = x.permute(0, 2, 3, 1).flatten(2)[:, :, None].permute(0, 3, 1, 2)
        x = F.relu(self.widen(self.times(self.merge(x))))
        return self.pooling(x[..., 0].transpose(1, 2))
