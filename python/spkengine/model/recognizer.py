"""A model made ready for use: its front end, and a scorer for each band."""

from collections.abc import Mapping, Sequence

from spkengine.arrays import Samples
from spkengine.audio import AudioInput, blocks
from spkengine.model.file import Model
from spkengine.model.scorer import Scorer, Voiceprint
from spkengine.pipeline.bands import Band
from spkengine.pipeline.listener import Speech
from spkengine.pipeline.pieces import Piece, speech_seconds, spread
from spkengine.plugin.registry import Registry

PROBE_SECONDS = 60
"""The most audio that one score is made from. Of a longer clip, pieces are taken from all over."""

ENROLL_SECONDS = 300
"""The same for one voiceprint."""

_ENOUGH_WIDE_SECONDS = 10

Voiceprints = dict[Band, Voiceprint]
"""One speaker's. There is always a narrow one, and a wide one unless the speech was narrowband."""


class Recognizer:
    """Holds no speakers, and can be used from several threads at once."""

    def __init__(self, model: Model, registry: Registry, noise: Samples | None = None) -> None:
        self.model = model
        self.listener = model.recipe.create_listener(registry, noise)
        self.mapper = model.recipe.mapper(registry)
        self._registry = registry
        self._scorers: dict[Band, Scorer] = {}

    def scorer(self, band: Band) -> Scorer:
        if band not in self._scorers:
            backend = self.model.recipe.create_backend(self._registry)
            self._scorers.setdefault(band, Scorer(backend, self.model.bands[band]))
        return self._scorers[band]

    def probe(self, audio: AudioInput, channel: int | None = None) -> list[Piece]:
        """The speech in `audio` that it is to be judged by."""
        pieces = self.listener.pieces(blocks(audio, channel=channel))
        return spread(pieces, lambda piece: piece.seconds, PROBE_SECONDS)

    def enroll(self, pieces: Sequence[Piece]) -> Voiceprints:
        """The voiceprints of the person who speaks in `pieces`; none if the VAD keeps no frame."""
        return self.voiceprints(self.hear(pieces))

    def hear(self, pieces: Sequence[Piece]) -> dict[Band, Speech]:
        """One person's speech, in each band in which it can make a voiceprint."""
        chosen: dict[Band, Sequence[Piece]] = {"narrow": pieces}
        wide = [piece for piece in pieces if not piece.narrowband]
        if wide and speech_seconds(wide) >= min(_ENOUGH_WIDE_SECONDS, speech_seconds(pieces) / 2):
            chosen["wide"] = wide
        heard = {band: self.listener.speech(pieces, band) for band, pieces in chosen.items()}
        return {band: speech for band, speech in heard.items() if speech.utterances}

    def voiceprints(self, heard: Mapping[Band, Speech]) -> Voiceprints:
        return {band: self.scorer(band).enroll(speech) for band, speech in heard.items()}
