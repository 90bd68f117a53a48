"""Harm that is cheaper to do to spectra than to samples: gates, suppressors, compressors and lost bands."""

import torch
import torch.nn.functional as F
from torch import Tensor

from .degrade import GROUP, chance, each, uniform


def suppress(power: Tensor) -> Tensor:
    """What noise gates do to weak frames, and what suppressors and lossy codecs do to weak bins."""
    n, loudness = len(power) // GROUP, power[..., :60].sum(2)
    gate = each(torch.where(chance(0.1, n), 10 ** uniform(-2.5, -0.6, n, 1), 0)) * loudness.mean(
        1, keepdim=True
    )
    power = power * (F.max_pool1d(loudness[:, None], 3, 1, 1)[:, 0] >= gate)[..., None]
    usual = torch.log(power + 1e-9).mean(1, keepdim=True).exp()
    level = each(torch.where(chance(0.16, n), 10 ** uniform(-1, 0.4, n, 1), 0))[..., None] * usual
    return power * (power / (power + level + 1e-12)).square().clamp(min=0.003)


def compress(frames: Tensor) -> Tensor:
    """What compressors and vocal effort do: the level of each broad band swings less, or more."""
    n = len(frames)
    level = F.avg_pool2d(frames[:, None], (5, 21), 1, (2, 10), count_include_pad=False)[:, 0]
    share = F.interpolate(0.08 * torch.randn(n, 1, 4), frames.shape[2], mode="linear") + uniform(
        -0.1, 0.25, n, 1, 1
    )
    frames = frames - level * share * chance(0.5, n)[..., None]
    return frames - frames.mean(1, keepdim=True)


def mask(frames: Tensor) -> Tensor:
    """Blank a few neighbouring filters in half of the clips."""
    n, filters = len(frames), torch.arange(frames.shape[2])
    start = torch.randint(frames.shape[2], (n, 1))
    return (
        frames
        * ~((filters >= start) & (filters < start + torch.randint(9, (n, 1))) & chance(0.5, n))[:, None]
    )
