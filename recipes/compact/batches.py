"""Batches to learn from: clips of the bank, each group of them through one place and perhaps one codec."""

from collections.abc import Iterator

import torch
from torch import Tensor

from .degrade import GROUP, Degrader, each
from .frontend import RATE, log_mel, mel_bank, power_spectra
from .lossy import CODECS, through_codec
from .spectral import compress, mask, suppress
from .voices import draw

LENGTH = 2 * RATE


class Batches:
    """Gives frames (size, time, 80) with their classes. Codecs are slow, so it codes the last clips once, in place."""

    def __init__(self, clips: Tensor, labels: Tensor, degrade: Degrader, size: int) -> None:
        self.clips, self.labels, self.degrade, self.size = clips, labels, degrade, size
        self.coded = max(GROUP, len(clips) // 400)
        self.plain, self.filters = len(clips) - len(CODECS) * self.coded, mel_bank()
        for codec in range(len(CODECS)):
            rows, at = torch.randint(self.plain, (self.coded,)), self.plain + codec * self.coded
            clips[at : at + self.coded] = torch.tensor(through_codec(clips[rows].cpu().numpy(), codec))
            labels[at : at + self.coded] = labels[rows]

    def clean(self, most: int) -> Iterator[tuple[Tensor, Tensor]]:
        for rows in torch.randperm(self.plain)[:most].split(self.size):
            yield log_mel(power_spectra(draw(self.clips, rows, LENGTH)), self.filters), self.labels[rows]

    def degraded(self) -> tuple[Tensor, Tensor]:
        is_coded = torch.rand(self.size // GROUP) < 0.11
        first = each(self.plain + self.coded * torch.randint(len(CODECS), is_coded.shape))
        rows = torch.where(
            each(is_coded),
            first + torch.randint(self.coded, first.shape),
            torch.randint(self.plain, first.shape),
        )
        samples = self.degrade(draw(self.clips, rows, LENGTH), torch.where(is_coded, 0.4, 0.85)[:, None])
        return mask(compress(log_mel(suppress(power_spectra(samples)), self.filters))), self.labels[rows]
