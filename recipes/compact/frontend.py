"""From samples to log-mel frames, as the Rust core makes them."""

import torch
from torch import Tensor

RATE, FRAME, SHIFT, FFT, FILTERS = 16_000, 400, 160, 512, 80
FLOOR = 1e-4
"""Of the clip's mean filter energy, so that digital silence and an empty band look like a quiet one."""


def mel_bank() -> Tensor:
    """Kaldi's triangles from 20 to 7,600 Hz: (257, 80)."""

    def mel(hertz: Tensor) -> Tensor:
        return 1127 * torch.log1p(hertz / 700)

    bins = mel(torch.arange(FFT // 2 + 1) * RATE / FFT)[:, None]
    edges = torch.linspace(mel(torch.tensor(20.0)).item(), mel(torch.tensor(7600.0)).item(), FILTERS + 2)
    rising, falling = (bins - edges[:-2]) / edges.diff()[0], (edges[2:] - bins) / edges.diff()[0]
    return torch.minimum(rising, falling).clamp(min=0)


def power_spectra(samples: Tensor) -> Tensor:
    """(batch, samples) to (batch, frames, 257), framed as Kaldi does, with a Povey window."""
    frames = samples.unfold(-1, FRAME, SHIFT)
    frames = frames - frames.mean(-1, keepdim=True)
    frames = frames - 0.97 * torch.cat([frames[..., :1], frames[..., :-1]], -1)
    window = torch.hann_window(FRAME, periodic=False, device=samples.device) ** 0.85
    return torch.view_as_real(torch.fft.rfft(frames * window, FFT)).square().sum(-1)


def log_mel(power: Tensor, bank: Tensor) -> Tensor:
    """(batch, frames, 257) to (batch, frames, 80), floored, with each filter's mean removed."""
    energy = power @ bank
    frames = torch.log(energy + FLOOR * energy.mean((1, 2), keepdim=True) + 1e-12)
    return frames - frames.mean(1, keepdim=True)
