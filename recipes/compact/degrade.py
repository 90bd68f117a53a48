"""Rooms, microphones and noise, applied to samples. Each run of GROUP clips shares one place."""

import torch
import torch.nn.functional as F
from torch import Tensor

from .frontend import RATE

GROUP, TAPS = 8, 8_000
NEAR = 8 * RATE
"""The clips of one place take their noise from within this many samples of one another."""


def uniform(low: float, high: float, *shape: int) -> Tensor:
    return low + (high - low) * torch.rand(*shape)


def chance(p: float | Tensor, n: int) -> Tensor:
    return torch.rand(n, 1) < p


def unit_power(x: Tensor) -> Tensor:
    return x / (x.square().mean(-1, keepdim=True).sqrt() + 1e-7)


def each(x: Tensor) -> Tensor:
    return x.repeat_interleave(GROUP, 0)


def smooth_curves(n: int, bins: int, knots: int, decibels: float) -> Tensor:
    """Random gains that are smooth on a mel-like axis: (n, bins)."""
    curve = F.interpolate(torch.randn(n, 1, knots) * decibels, 1024, mode="linear", align_corners=True)[:, 0]
    place = torch.log1p(torch.linspace(0, 8000, bins) / 300)
    return 10 ** (curve[:, (place / place[-1] * 1023).long()] / 20)


def made_up_rooms(n: int) -> Tensor:
    """A direct sound, some early echoes and a tail that dies sooner at high frequencies: (n, TAPS)."""
    time, hertz = torch.arange(TAPS) / RATE, torch.linspace(0, 8000, TAPS // 2 + 1)
    t60, rooms = uniform(0.12, 0.9, n, 1), torch.zeros(n, TAPS)
    for low, high, share in ((0, 500, 1.15), (500, 2000, 1.0), (2000, 4500, 0.8), (4500, 8001, 0.6)):
        band = torch.fft.irfft(torch.fft.rfft(torch.randn(n, TAPS)) * ((hertz >= low) & (hertz < high)))
        rooms += band * torch.exp(-6.9 * time / (t60 * share * uniform(0.8, 1.2, n, 1)))
    rooms *= (time / uniform(0.003, 0.03, n, 1)).clamp(max=1)
    rooms /= rooms.norm(dim=1, keepdim=True)
    rooms.scatter_add_(1, torch.randint(4, 500, (n, 8)), torch.randn(n, 8) * uniform(0, 0.35, n, 1))
    rooms *= 10 ** (-uniform(-8, 14, n, 1) / 20)
    rooms[:, 0] = 1
    return rooms


class Degrader:
    """Without recorded `noise` it uses hiss, without `rooms` only made-up ones, and without `devices` only curves."""

    def __init__(
        self, noise: Tensor | None, rooms: Tensor | None, devices: Tensor | None, speech: Tensor
    ) -> None:
        self.noise, self.speech = noise, speech
        self.devices = torch.eye(1, TAPS) if devices is None else devices
        self.rooms = made_up_rooms(6000)
        if rooms is not None:
            self.rooms = torch.cat([rooms.repeat(max(1, 4000 // len(rooms)), 1), self.rooms])

    @staticmethod
    def excerpts(source: Tensor, starts: Tensor, length: int) -> Tensor:
        return unit_power(source.unfold(0, length, 1)[starts].float())

    def __call__(self, x: Tensor, strength: float | Tensor = 1.0) -> Tensor:
        """(batch, samples) to the same. `strength` scales the chance of each harm."""
        batch, length = x.shape
        n, size = batch // GROUP, -(-(length + TAPS // 2) // 8192) * 8192
        bins, hertz = size // 2 + 1, torch.linspace(0, 8000, size // 2 + 1)

        def pick(bank: Tensor) -> Tensor:
            return torch.fft.rfft(bank[torch.randint(len(bank), (n,))], size)

        room = torch.where(chance(0.55 * strength, n), pick(self.rooms), 1)
        # Before the noise, which would give the true colour away.
        room = room * torch.where(chance(0.8, n), smooth_curves(n, bins, 8, 5), 1)
        microphone = torch.where(chance(0.25 * strength, n), pick(self.devices), 1)
        microphone = microphone * torch.where(
            chance(0.8 * strength, n), smooth_curves(n, bins, 7, 4) * smooth_curves(n, bins, 30, 2), 1
        )
        telephone = chance(0.17 * strength, n)
        low = torch.where(
            telephone,
            uniform(50, 330, n, 1),
            torch.where(chance(0.35 * strength, n), uniform(40, 300, n, 1), 10),
        )
        high = torch.where(
            telephone,
            uniform(3300, 3900, n, 1),
            torch.where(chance(0.2 * strength, n), uniform(4500, 7800, n, 1), 9000),
        )
        band = (1 + (low / (hertz + 1)) ** 6).rsqrt() * torch.sigmoid((high - hertz) / uniform(25, 120, n, 1))

        x = unit_power(torch.fft.irfft(torch.fft.rfft(x, size) * each(room), size)[:, :length])
        recorded = None
        if self.noise is not None:
            near = each(torch.randint(len(self.noise) - length - NEAR, (n,))) + torch.randint(NEAR, (batch,))
            recorded = self.excerpts(self.noise, near, length)
        one, other = (
            self.excerpts(self.speech, torch.randint(len(self.speech) - length, (batch // 2,)), length)
            for _ in range(2)
        )
        babble = one + other
        babble = unit_power(torch.cat([babble + babble.roll(1, 0), babble.flip(0) + babble.roll(7, 0)]))
        colour = smooth_curves(n, bins, 9, 6) * (hertz + 60) ** -uniform(0, 1.1, n, 1)
        hiss = unit_power(
            torch.fft.irfft(torch.view_as_complex(torch.randn(batch, bins, 2)) * each(colour), size)[
                :, :length
            ]
        )
        kind = each(torch.rand(n, 1))
        noise = torch.where(
            kind < 0.5, hiss if recorded is None else recorded, torch.where(kind < 0.67, 0.56 * babble, hiss)
        )
        snr = torch.where(chance(0.65 * strength, n), uniform(2, 26, n, 1), uniform(24, 55, n, 1))
        x = x + noise * 10 ** (-(each(snr) + uniform(-2, 2, batch, 1)) / 20)
        drive = each(torch.where(chance(0.08 * strength, n), uniform(0.3, 1.5, n, 1), 0.001))
        x = torch.tanh(x * drive)
        x = unit_power(torch.fft.irfft(torch.fft.rfft(x, size) * each(microphone * band), size)[:, :length])
        return x + torch.randn_like(x) * each(10 ** (-uniform(38, 90, n, 1) / 20))
