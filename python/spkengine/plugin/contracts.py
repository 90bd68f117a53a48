"""What a VAD, a feature and a backend must do. Plugins subclass these."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Protocol

from spkengine.arrays import Arrays, Frames, Mask, Samples, Scores
from spkengine.config import FrontEnd, Options


class Plugin:
    """A name, a version and a frozen config.

    Change `version` only when the plugin's numbers change: stored voiceprints and calibrations
    are bound to it. One instance is called from several threads at once.
    """

    name: ClassVar[str]
    version: ClassVar[str] = "1"
    Config: ClassVar[type[Options]] = Options

    def __init__(self, config: Options | None = None) -> None:
        self.config: Any = self.Config() if config is None else config

    @classmethod
    def variant(cls, options: Mapping[str, Any]) -> "type[Plugin]":
        """The class that serves these options, where one name covers methods that share little code."""
        return cls

    def identity(self) -> dict[str, Any]:
        """The JSON values that decide this instance's numbers.

        Override it where an option is only a location: give the file's checksum, not its path.
        """
        return dict(self.config.model_dump(mode="json"))


class Vad(Plugin, ABC):
    """Finds where somebody speaks."""

    @abstractmethod
    def detect(self, samples: Samples) -> Mask:
        """Mark each 10 ms of at most 40 s of audio at 16 kHz: (len(samples) // 160,) booleans."""

    def hear_noise(self, samples: Samples) -> None:
        """Take the user's recording of the room, at 16 kHz. Called before `detect`, if there is one."""


@dataclass(frozen=True)
class Framing:
    """How the audio is cut, for all stacked features alike, and which frequencies carry the voice."""

    sample_rate: int
    frame_ms: float
    shift_ms: float
    low_hz: float
    high_hz: float


class Feature(Plugin, ABC):
    """Turns audio into frames."""

    @abstractmethod
    def extract(self, samples: Samples, framing: Framing) -> Frames:
        """Describe at most 40 s of audio, pauses included, in `kernels.frame_count` rows."""


@dataclass(frozen=True)
class TrainingSpeaker:
    """One speaker's frames, as `sessions[session][utterance]`.

    The first session is the speech as recorded. Any others are the same speech through a
    simulated room, microphone, codec or noise.
    """

    name: str
    sessions: Sequence[Sequence[Frames]]


class TrainingSet(Protocol):
    """Speakers that are read from disk one at a time, as often as a backend likes."""

    def __len__(self) -> int: ...

    def __iter__(self) -> Iterator[TrainingSpeaker]: ...

    def sample(self, frames: int) -> Frames:
        """At most this many frames, spread evenly over all speakers and sessions."""


class Backend(Plugin, ABC):
    """Makes a voiceprint from frames, and scores frames against voiceprints.

    Only `enroll` and `score` are required. Names, storage, score normalisation, calibration and
    decisions are the host's.
    """

    front_end: FrontEnd = FrontEnd()
    """The front end to use where the user names none. `__init__` may set it by the options."""

    models: Sequence[Path] = ()
    """Model files that ship with the plugin. The host takes the one that fits the user's choices."""

    needs_training: bool = False
    """Whether `enroll` is impossible without the arrays from `train`."""

    two_bands: bool = True
    """Whether the host runs a second instance on the telephone band. Unset it if one serves all audio."""

    additive: bool = False
    """Whether `merge` is as good as enrolling all the speech at once, which adding a clip then need not do."""

    precedence: ClassVar[int] = 0
    """Above 0 it offers itself for new stores, which take the highest whose `fetch` succeeds. `compact` has 1."""

    shared: Arrays

    def fetch(self, download: bool) -> None:
        """See that all which it needs is on this machine, or raise a `ModelError` with the cause, within seconds.

        It is called before the backend is used. Without `download` it may not touch the network.
        """

    def train(self, speakers: TrainingSet) -> Arrays:
        """Learn the arrays that all speakers share."""
        return {}

    def load(self, shared: Arrays) -> None:
        """Take the arrays from `train`, or none. Called once, before anything is enrolled or scored."""
        self.shared = shared

    @abstractmethod
    def enroll(self, utterances: Sequence[Frames]) -> Arrays:
        """Make one speaker's voiceprint, from 0.2 s to five minutes of speech in all."""

    def merge(self, voiceprints: Sequence[Arrays], seconds: Sequence[float]) -> Arrays | None:
        """Join one speaker's voiceprints, so that speech can be added in a store that keeps none."""
        return None

    def pack(self, voiceprints: Sequence[Arrays]) -> Any:
        """Lay voiceprints out for `score`. The host keeps the result until one of them changes."""
        return list(voiceprints)

    def prepare(self, probes: Sequence[Frames]) -> Any:
        """Do the work on probes, each at most a minute of speech, that is the same for every gallery."""
        return list(probes)

    def prepare_voiceprints(self, voiceprints: Sequence[Arrays]) -> Any | None:
        """Present voiceprints as `prepare` presents probes, if they can stand as such.

        The host then normalises scores from the speaker's side as well as from the probe's.
        """
        return None

    @abstractmethod
    def score(self, probes: Any, gallery: Any) -> Scores:
        """Score what `prepare` gave against what `pack` gave: (probes, speakers), higher is more alike.

        A score must not depend on the other probes or speakers in the call.
        """
