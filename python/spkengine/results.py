"""What the engine answers. Results are frozen, and `to_json` gives the same fields as `--json`."""

from collections.abc import Iterable
from datetime import datetime
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, computed_field

RECOMMENDED_SECONDS = 20.0


def strictness(false_accept_rate: float) -> str:
    """A false-accept rate in plain words."""
    people = 1 / false_accept_rate
    return f"1 stranger in {people:,.0f}" if people >= 10 else f"1 stranger in {people:.2g}"


class Result(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    def to_json(self) -> str:
        return self.model_dump_json()


class Speaker(Result):
    """An enrolled person. `ready` says that there is enough speech for decisions."""

    name: str
    speech_seconds: float
    ready: bool
    clips: int
    enrolled_at: datetime
    age: int | None = None
    sex: str | None = None
    has_avatar: bool = False


class Clip(Result):
    """Something that a person was enrolled from. `id` counts from 1 for each person, and is never given twice."""

    id: int
    source: str | None
    """The file's name, where the audio was one."""
    speech_seconds: float
    added_at: datetime
    speech_kept: bool
    recordings: int = 1
    """More than one only for what was enrolled in a store of format 1, which did not keep them apart."""


class Enrollment(Result):
    """How far a person's enrolment has come. `speech_seconds` is net speech, over all their clips."""

    name: str
    speech_seconds: float
    added_seconds: float
    ready: bool
    clips: int
    recommended_seconds: float = RECOMMENDED_SECONDS
    warnings: tuple[str, ...] = ()
    sounds_like: str | None = None
    """Somebody already enrolled whom a new person's voice matches."""
    error: str | None = None
    """Only from `enroll_folders`: why nothing was added to this person."""

    @computed_field  # type: ignore[prop-decorator]
    @property
    def fraction(self) -> float:
        """Progress toward the recommended speech, from 0 to 1."""
        return min(self.speech_seconds / self.recommended_seconds, 1)


class Judgement(Result):
    """What `verify` and `identify` have in common. Higher scores mean more alike."""

    reason: str
    score: float | None = None
    threshold: float | None = None
    false_accept_rate: float | None = None
    """The rate that set the threshold, unless the threshold was given."""
    speech_seconds: float = 0
    warnings: tuple[str, ...] = ()
    """What was passed over in the recording: damage, gaps and other sound tracks."""


class Verification(Judgement):
    """The answer to a claim. It is true only if the claim is accepted."""

    name: str
    decision: Literal["accept", "reject", "inconclusive"]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def accepted(self) -> bool:
        return self.decision == "accept"

    def __bool__(self) -> bool:
        return self.accepted


class Candidate(Result):
    """An enrolled person, and the clip's score against them."""

    name: str
    score: float


class Identification(Judgement):
    """Who speaks. It is true, and has a `name`, only if somebody is identified."""

    decision: Literal["identified", "unknown", "inconclusive"]
    name: str | None = None
    candidates: tuple[Candidate, ...] = ()
    """Best first, whatever the decision."""
    margin: float | None = None
    """The best score less the runner-up's."""
    source: str | None = None
    """The file, where the audio was one."""
    error: str | None = None
    """Only from a batch: why this input could not be read."""

    def __bool__(self) -> bool:
        return self.decision == "identified"


class CalibrationReport(Result):
    """What so much speech can support."""

    backend: str
    speakers: int
    lowest_false_accept_rate: float
    """For one call, among any number of people. A store's own people lower it as they grow in number."""

    @property
    def summary(self) -> str:
        lowest = self.lowest_false_accept_rate
        return (
            f"It supports false-accept rates down to {lowest:.2g} ({strictness(lowest)}), "
            "and lower ones as a store's own people grow in number."
        )


class Turn(Result):
    """A stretch of one person's speech, in seconds. `name` is `None` for somebody who is not enrolled."""

    start: float
    end: float
    name: str | None
    speaker: str = Field(default_factory=lambda fields: fields.get("name") or "unknown")
    """The name or else, in order of first speech, "Speaker 1", "Speaker 2" and so on."""
    score: float | None = None
    """That of the best match for all of this voice's speech; none if nobody is enrolled."""

    @property
    def seconds(self) -> float:
        return self.end - self.start


class Turns(list[Turn]):
    """A list of turns, with `warnings` of what was passed over in their recording."""

    def __init__(self, turns: Iterable[Turn] = (), warnings: Iterable[str] = ()) -> None:
        super().__init__(turns)
        self.warnings = tuple(warnings)


class Labelling(Result):
    """The turns of one recording among several."""

    turns: tuple[Turn, ...]
    source: str | None = None
    """The file, where the audio was one."""
    error: str | None = None
    """Why it could not be read."""
    warnings: tuple[str, ...] = ()
