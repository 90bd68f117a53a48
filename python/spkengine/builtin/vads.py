"""The classic voice activity detectors. They find sound above the background, whether it is speech or not."""

import numpy as np
from pydantic import Field

from spkengine import kernels
from spkengine.plugin import SAMPLE_RATE, TICK, Mask, Options, Samples, Vad
from spkengine.plugin.masks import bridge, to_ticks, widen
from spkengine.plugin.noise import background, live_ticks, noise_colour, standardise

_LTSD_HOP = 368  # The kernels' 23 ms.
_LTSD_GAP = 12  # Frames. With the envelope's own reach, gaps of about 0.5 s are bridged.
_LTSD_HANGOVER = 3
_LTSD_BIAS_DB = 1


class EnergyConfig(Options):
    ratio: float = Field(0.01, gt=0, le=1, description="The least energy of speech, over the clip's mean")
    hangover_ms: int = Field(0, ge=0, le=1000, description="How long speech is held after the energy falls")


class EnergyVad(Vad):
    """Drops the frames that are far below the clip's mean energy. For clean speech only."""

    name = "energy"
    Config = EnergyConfig
    config: EnergyConfig

    def detect(self, samples: Samples) -> Mask:
        energy = kernels.frame_energy(standardise(samples), SAMPLE_RATE, frame_ms=30, shift_ms=10)
        loud = energy > self.config.ratio * energy.sum() / max(len(energy), 1)
        return to_ticks(widen(loud, 0, self.config.hangover_ms // 10), TICK, len(samples), offset=TICK)


class LtsdConfig(Options):
    margin_db: float = Field(
        0.7, gt=0, description="How far speech must diverge beyond what steady noise does"
    )
    order: int = Field(5, ge=1, le=20, description="The frames on either side that form the envelope")
    quietest: float = Field(0.1, gt=0, le=1, description="The share of the clip that is taken to be noise")


class LtsdVad(Vad):
    """Long-term spectral divergence from the noise (Ramírez et al. 2004). For speech in steady noise."""

    name = "ltsd"
    Config = LtsdConfig
    config: LtsdConfig
    _colour: Samples | None = None

    def hear_noise(self, samples: Samples) -> None:
        self._colour = noise_colour(samples)

    def detect(self, samples: Samples) -> Mask:
        samples = standardise(samples)
        noise = background(samples, self._colour, self.config.quietest)
        if noise is None:
            return np.zeros(len(samples) // TICK, np.bool_)
        order = self.config.order
        # The largest of n powers of noise is on average 1 + 1/2 + ... + 1/n times their mean.
        steady_db = 10 * np.log10((1 / np.arange(1, 2 * order + 2)).sum())
        divergence = kernels.ltsd(samples, SAMPLE_RATE, noise, order=order)
        heard = divergence[divergence >= min(divergence.max(), steady_db - 1)]  # Not digital silence.
        # The quietest frames understate the noise, by an amount that the lowest divergences show.
        floor_db = np.clip(np.quantile(heard, self.config.quietest), steady_db, steady_db + _LTSD_BIAS_DB)
        above = divergence > floor_db + self.config.margin_db
        # The envelope makes each sound `order` frames longer at both ends. Take some of that back.
        excess = max(order - _LTSD_HANGOVER, 0)
        speech = ~widen(~bridge(above, _LTSD_GAP), excess, excess)
        return to_ticks(speech, _LTSD_HOP, len(samples), offset=_LTSD_HOP // 2) & live_ticks(samples)
