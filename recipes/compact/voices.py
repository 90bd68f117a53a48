"""A bank of short clips in memory. Changes of speed and of formants make new voices from the recorded ones."""

import random

import torch
from torch import Tensor

from .corpus import Speech
from .degrade import unit_power

CLIP, PARTS, SIZE, HOP = 44_800, 3, 512, 128
SPEEDS, SPEED_SHARES = (0.81, 0.9, 1.0, 1.1, 1.21), (1, 2, 3, 2, 1)


def spliced(speech: Tensor, starts: Tensor, lengths: Tensor, total: int) -> Tensor:
    """From each speaker, PARTS excerpts that fade into one another: (batch, total)."""
    fade = 160
    part = -(-total // PARTS) + fade
    offsets = (torch.rand(len(starts), PARTS) * (lengths[:, None] - part)).long()
    parts = speech.unfold(0, part, 1)[starts[:, None] + offsets].float()
    ramp = torch.linspace(0, 1, fade)
    parts[:, 1:, :fade] = parts[:, 1:, :fade] * ramp + parts[:, :-1, -fade:] * (1 - ramp)
    return parts[..., :-fade].flatten(1)[:, :total]


def move_formants(x: Tensor, factor: float) -> Tensor:
    """Stretch the spectral envelope by `factor`, leaving the pitch alone."""
    window = torch.hann_window(SIZE)
    spectra = torch.stft(x, SIZE, HOP, window=window, return_complex=True)
    cepstra = torch.fft.irfft(torch.log(spectra.abs() + 1e-2), dim=1)
    lag = torch.minimum(torch.arange(SIZE), SIZE - torch.arange(SIZE))
    envelope = torch.fft.rfft(cepstra * ((36 - lag) / 10).clamp(0, 1)[:, None], dim=1).real
    place = (torch.arange(SIZE // 2 + 1) / factor).clamp(max=SIZE // 2 - 1.001)
    moved = torch.lerp(envelope[:, place.long()], envelope[:, place.long() + 1], place.frac()[:, None])
    return torch.istft(
        spectra * (moved - envelope).clamp(-2.3, 2.3).exp(), SIZE, HOP, window=window, length=x.shape[1]
    )


def make_bank(speech: Speech, count: int, batch: int, spread: float) -> tuple[Tensor, Tensor]:
    """Clips (count, CLIP) as int16, and their classes: one for each speaker at each speed.

    They are made `batch` at a time, all at one speed and pitch. `count` is rounded up to whole batches.
    """
    count += -count % batch
    # People with more speech are drawn a little more often.
    weights = speech.lengths**0.65
    clips, labels = torch.empty(count, CLIP, dtype=torch.int16), torch.empty(count, dtype=torch.long)
    for at in range(0, count, batch):
        chosen = torch.multinomial(weights, batch, replacement=True)
        n = random.choices(range(len(SPEEDS)), SPEED_SHARES)[0]
        formants, label = SPEEDS[n] * random.uniform(0.985, 1.015), chosen * len(SPEEDS) + n
        # The same person at times speaks higher, and less often lower.
        pitch = formants * (
            min(1.45, max(0.84, random.lognormvariate(0.3 * spread, spread))) if random.random() < 0.5 else 1
        )
        total = round(CLIP * pitch / 256) * 256
        x = spliced(speech.samples, speech.starts[chosen], speech.lengths[chosen], total)
        x = unit_power(torch.fft.irfft(torch.fft.rfft(x), CLIP))
        if pitch != formants:
            x = unit_power(move_formants(x, formants / pitch))
        clips[at : at + batch], labels[at : at + batch] = (x * 2_000).clamp(-32_767, 32_767), label
    return clips, labels


def draw(clips: Tensor, rows: Tensor, length: int) -> Tensor:
    """An excerpt of each of the rows."""
    return clips.unfold(1, length, 1)[rows, torch.randint(CLIP - length + 1, rows.shape)].float()
