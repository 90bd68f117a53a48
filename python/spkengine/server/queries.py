"""What a request can ask for. Names go in the query, as a path cannot hold `..` or tell `/` from `%2F`."""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field
from pydantic.json_schema import SkipJsonSchema

from spkengine import limits, speaker_count
from spkengine.audio.reading import ENCODINGS, Reading

Name = Annotated[str, Field(min_length=1, max_length=limits.MAX_NAME_LENGTH)]
SampleRate = Annotated[int, Field(ge=limits.MIN_SAMPLE_RATE, le=limits.MAX_SAMPLE_RATE)]
Encoding = Annotated[str, Field(pattern=f"^({'|'.join(ENCODINGS)})$")]
Unset = SkipJsonSchema[None]


class Asked(BaseModel):
    """A misspelt parameter is an error, so that a stricter rate is never passed over in silence."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    def choices(self) -> dict[str, Any]:
        """Those that were given, and that the engine's call takes as they are."""
        return self.model_dump(exclude_unset=True, exclude=set(Recorded.model_fields))


class Named(Asked):
    name: Name = Field(description="Any text. Case, Unicode form and spacing make no difference")


class NamedClip(Named):
    id: int = Field(description="As `GET /clips` gives it")


class Recorded(Asked):
    channel: Annotated[int, Field(ge=0, lt=limits.MAX_CHANNELS)] | Unset = Field(
        None, description="Listen to this channel alone, counted from 0"
    )
    track: Annotated[int, Field(ge=0)] | Unset = Field(
        None, description="Listen to this sound track, counted from 0; by default, a player's choice"
    )
    rate: SampleRate | Unset = Field(None, description="The body is raw mono samples at this rate, in Hz")
    encoding: Encoding | Unset = Field(None, description="Of raw samples; by default, `s16le`")

    def reading(self) -> Reading:
        return Reading(self.channel, self.track, self.rate, self.encoding)


class Strict(Asked):
    false_accept_rate: Annotated[float, Field(gt=0, lt=1)] | Unset = Field(
        None, description="The chance that a stranger gets through; by default, the server's"
    )
    threshold: float | Unset = Field(None, description="Decide by this score, not by a rate")


class Open(Strict):
    among: list[Name] = Field([], description="Consider only these people")
    closed_set: bool = Field(False, description="Name the best match, whatever its score")


class Enroll(Recorded, Named):
    force: bool = Field(
        False, description="Add it even if it sounds like somebody else, or like several people"
    )
    afresh: bool = Field(False, description="Drop the person's earlier speech")


class Verify(Strict, Recorded, Named):
    pass


class Identify(Recorded, Open):
    top: int = Field(5, ge=1, description="How many candidates to give")


class Label(Recorded, Open):
    speakers: Annotated[str, Field(pattern=speaker_count.PATTERN)] | Unset = Field(
        None, description="How many people speak, such as `3` or `2-4`; by default it is found"
    )

    def choices(self) -> dict[str, Any]:
        return super().choices() | {"speakers": speaker_count.parse_speaker_count(self.speakers)}


class Listen(Open):
    rate: SampleRate = Field(description="Of the samples, in Hz")
    encoding: Encoding = Field("s16le", description="Of the samples")
