"""The two bands in which voices are compared.

Two people on the telephone sound alike to a model that listens above 4 kHz, and one person on and
off it sounds like two. So every model and voiceprint exists for each band, and a comparison is made
in the narrow one when either side is narrow.
"""

from typing import Literal, NamedTuple

from spkengine.arrays import SAMPLE_RATE

Band = Literal["wide", "narrow"]


class Passband(NamedTuple):
    sample_rate: int
    low_hz: float
    high_hz: float


BANDS: dict[Band, Passband] = {
    "wide": Passband(SAMPLE_RATE, 0, SAMPLE_RATE / 2),
    "narrow": Passband(8_000, 200, 3_600),
}
