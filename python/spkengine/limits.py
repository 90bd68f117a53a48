"""Bounds on input, well above real use. Past one, a call is refused at once."""

MAX_HOURS = 24
MAX_CHANNELS = 64
MIN_SAMPLE_RATE = 4_000
MAX_SAMPLE_RATE = 768_000
MAX_NAME_LENGTH = 200
MAX_AVATAR_BYTES = 20_000_000
MAX_AVATAR_PIXELS = 64_000_000
