"""Raw samples that arrive in messages of any size."""

import av
import numpy as np

from spkengine.audio.decode import as_block
from spkengine.audio.reading import Reading
from spkengine.audio.source import Audio
from spkengine.errors import AudioError

_NOT_PCM = ("g722", "gsm")
_GSM_FRAME_BYTES = 33


class RawStream:
    def __init__(self, reading: Reading) -> None:
        encoding, self._rate = reading.raw_format(".raw") or ("", 0)
        self._decoder = av.Codec(encoding if encoding in _NOT_PCM else f"pcm_{encoding}").create("audio")
        self._decoder.sample_rate, self._decoder.layout = self._rate, "mono"
        bits = int(encoding[1:3]) if encoding.endswith(("le", "be")) else 8
        self._unit, self._held = _GSM_FRAME_BYTES if encoding == "gsm" else bits // 8, b""

    def feed(self, data: bytes) -> Audio:
        """A message may end in the middle of a sample, which then waits for the next."""
        data = self._held + data
        whole = len(data) // self._unit * self._unit
        self._held = data[whole:]
        try:
            frames = self._decoder.decode(av.Packet(data[:whole])) if whole else []
        except av.FFmpegError as error:
            raise AudioError(f"the samples cannot be decoded ({error.strerror})") from None
        blocks = [as_block(frame)[0] for frame in frames]
        return Audio(np.concatenate([np.zeros((0, 1), np.float32), *blocks]), self._rate, channels=1)
