"""An uploaded recording, decoded within the server's limits."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from spkengine.arrays import SAMPLE_RATE, Samples
from spkengine.audio import Reading, Warn, blocks
from spkengine.results import Judgement
from spkengine.server.refusals import Code, Refusal

J = TypeVar("J", bound=Judgement)


@dataclass(frozen=True)
class Decoded:
    samples: Samples
    """Mono at 16 kHz."""
    warnings: list[str]

    def warned(self, answer: J) -> J:
        """An engine that is given the samples knows nothing of what their decoding passed over."""
        return answer.model_copy(update={"warnings": (*self.warnings, *answer.warnings)})


@dataclass(frozen=True)
class Recordings:
    """Those of one request, which share its limits."""

    files: list[bytes]
    reading: Reading
    max_seconds: float
    cpu_seconds: float

    def decoded(self) -> Decoded:
        """The only one."""
        if len(self.files) != 1:
            raise Refusal(Code.BAD_PARAMETER, f"send one recording, not {len(self.files)}")
        warnings: list[str] = []
        return Decoded(np.concatenate(list(self._blocks(warnings.append))), warnings)

    def checked(self) -> list[bytes]:
        """The files as they came, for a call that must hear their channels apart."""
        for _ in self._blocks(None):
            pass
        return self.files

    def _blocks(self, warn: Warn | None) -> Iterator[Samples]:
        """They are measured block by block, since a few kilobytes can unpack into hours."""
        length, deadline = 0, time.thread_time() + self.cpu_seconds
        for file in self.files:
            for block in blocks(file, self.reading, warn):
                length += len(block)
                if length > self.max_seconds * SAMPLE_RATE:
                    cause = f"the recording is longer than this server's limit of {self.max_seconds:g} s"
                    raise Refusal(Code.TOO_LONG, cause)
                if time.thread_time() > deadline:
                    cause = "the recording takes too long to decode: send fewer channels or a lower rate"
                    raise Refusal(Code.TOO_LONG, cause)
                yield block
