"""Made-up places that a whole group of people share: a line, a codec, a room, a noise gate."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from spkengine import kernels
from spkengine.arrays import SAMPLE_RATE, TICK, Samples
from spkengine.audio import quality
from spkengine.frontend.segments import Segment
from spkengine.plugin.noise import background
from spkengine.training import augment
from spkengine.training.augment import Rng
from spkengine.training.channels import Surroundings, far_microphone, microphone, steady_noise, through_codec

Change = Callable[[Rng, Samples], Samples]

_CALL_CODECS = {
    "g726": (16_000, 24_000, 32_000),
    "gsm": (None,),
    "g723_1": (6_300,),
    "libopus": (6_000, 8_000, 12_000),
}
CALLS = tuple(_CALL_CODECS)
KINDS = ("as recorded", *CALLS, "landline", "conference", "noise", "room", "loudspeaker", "gate", "higher")


@dataclass(frozen=True)
class Place:
    """Voices are played at `speed`, which makes other people of them, and then go through `changes`."""

    changes: Sequence[Change] = ()
    speed: float = 1

    def play(self, rng: Rng, segment: Segment) -> Segment:
        """The speech stays marked where it was. `rng` is the person's own."""
        segment = at_speed(segment, self.speed)
        samples = segment.samples
        for change in self.changes:
            samples = change(rng, samples).astype(np.float32)
        return Segment.whole(samples, segment.speech)


def at_speed(segment: Segment, speed: float) -> Segment:
    if speed == 1:
        return segment
    samples = augment.change_speed(segment.samples, speed)
    return Segment(
        samples, segment.speech.take((np.arange(len(samples) // TICK) * speed).astype(np.intp), mode="clip")
    )


def place(kind: str, rng: Rng, surroundings: Surroundings) -> Place:
    """One of that kind."""

    def some(sounds: Sequence[Samples], otherwise: Samples) -> Samples:
        return sounds[int(rng.integers(len(sounds)))] if sounds else otherwise

    def noise(low_db: float, high_db: float) -> Change:
        sound, snr_db = (
            some(surroundings.noises if rng.random() < 0.4 else (), steady_noise(rng)),
            rng.uniform(low_db, high_db),
        )
        return lambda own, samples: augment.mix(samples, augment.excerpt(own, sound, len(samples)), snr_db)

    def through(impulse: Samples) -> Change:
        return lambda _, samples: augment.convolve(samples, impulse)

    def coded(codec: str, rate: int, bit_rates: Sequence[int | None]) -> Change:
        bit_rate = bit_rates[int(rng.integers(len(bit_rates)))]
        return lambda _, samples: through_codec(samples, codec, rate, bit_rate)

    def line() -> Change:
        low_hz, high_hz = rng.uniform(80, 320), rng.uniform(3_200, 3_700)
        return lambda _, samples: augment.band_pass(samples, low_hz, high_hz)

    def handset() -> list[Change]:
        """Many suppress noise, and level the voice."""
        return [
            _own_microphone,
            noise(15, 40),
            *(change for change in (_suppressed, _levelled) if rng.random() < 0.5),
        ]

    match kind:
        case "landline":
            return Place(
                [line(), noise(30, 50), coded("pcm_mulaw", 8_000, [None])] if rng.random() < 0.5 else [line()]
            )
        case "conference":
            return Place([*handset(), coded("libopus", SAMPLE_RATE, [9_000, 12_000, 16_000])])
        case "noise":
            return Place([noise(5, 15)])
        case "room":
            return Place([through(far_microphone(rng)), noise(18, 35)])
        case "loudspeaker":
            return Place(
                [through(some(surroundings.impulses, far_microphone(rng))[: SAMPLE_RATE // 2]), noise(20, 45)]
            )
        case "gate":
            share = rng.uniform(0.01, 0.1)
            return Place([lambda _, samples: _gated(samples, share)])
        case "higher":
            return Place(speed=rng.uniform(1.12, 1.4))
    return Place([*handset(), line(), coded(kind, 8_000, _CALL_CODECS[kind])] if kind in CALLS else [])


def _own_microphone(rng: Rng, samples: Samples) -> Samples:
    return augment.convolve(samples, microphone(rng, echoes=rng.random() < 0.3))


def _power(samples: Samples, ticks: int) -> Samples:
    """Around each sample, against the mean."""
    power = quality.tick_power(np.pad(samples, ticks * TICK // 2), ticks=ticks)
    return np.asarray(
        np.interp(np.arange(len(samples)) / TICK, np.arange(len(power)), power / power.mean()), np.float32
    )


def _gated(samples: Samples, share: float) -> Samples:
    return np.asarray(samples * np.clip(4 * (_power(samples, 3) / share - 1), 0, 1), np.float32)


def _levelled(_: Rng, samples: Samples) -> Samples:
    return np.multiply(samples, (_power(samples, 20) + 0.05) ** -0.3, dtype=np.float32)


def _suppressed(_: Rng, samples: Samples) -> Samples:
    noise = background(samples, None)
    return samples if noise is None else kernels.denoise(samples, SAMPLE_RATE, noise)
