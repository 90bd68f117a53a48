"""The two bands in which voices are compared.

Two people on the telephone sound alike to a model that listens above 4 kHz, and one person on and
off it sounds like two. So every model and voiceprint exists for each band, and a comparison is made
in the narrow one when either side is narrow.
"""

from typing import Literal

from spkengine.arrays import SAMPLE_RATE

Band = Literal["wide", "narrow"]

BANDS: dict[Band, int] = {"wide": SAMPLE_RATE, "narrow": 8_000}
"""The sample rate at which features are taken in each."""
