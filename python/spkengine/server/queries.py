"""What a request can ask for. Names go in the query, as a path cannot hold `..` or tell `/` from `%2F`."""

from typing import Annotated, Any, ClassVar, Literal

from pydantic import BaseModel, ConfigDict, Field
from pydantic.json_schema import SkipJsonSchema

from spkengine import limits, speaker_count
from spkengine.audio.reading import ENCODINGS, Reading

Name = Annotated[str, Field(min_length=1, max_length=limits.MAX_NAME_LENGTH)]
SampleRate = Annotated[int, Field(ge=limits.MIN_SAMPLE_RATE, le=limits.MAX_SAMPLE_RATE)]
Encoding = Annotated[str, Field(pattern=f"^({'|'.join(ENCODINGS)})$")]
Span = Annotated[str, Field(pattern=r"^[0-9]+(\.[0-9]+)?-[0-9]+(\.[0-9]+)?$")]
Unset = SkipJsonSchema[None]


class Asked(BaseModel):
    """A misspelt parameter is an error, so that a stricter rate is never passed over in silence."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    not_the_engines: ClassVar[tuple[str, ...]] = ()

    def choices(self) -> dict[str, Any]:
        """Those that were given, and that the engine's call takes as they are."""
        return self.model_dump(exclude_unset=True, exclude={*Recorded.model_fields, *self.not_the_engines})


class Named(Asked):
    name: Name = Field(description="Any text. Case, Unicode form and spacing make no difference")


class NamedClip(Named):
    id: int = Field(description="As `GET /clips` gives it")


class Speakers(Asked):
    name: Name | Unset = Field(None, description="Give this person alone, and not a list")
    matching: str = Field(
        "", max_length=limits.MAX_NAME_LENGTH, description="Only those with this in their names"
    )
    limit: Annotated[int, Field(ge=0)] | Unset = Field(None, description="Only so many, the first enrolled")


class Mint(Named):
    claims: int = Field(3, ge=1, le=10, description="How many it may make. One that is accepted is the last")
    seconds: float = Field(300, gt=0, le=3_600, description="How long it lasts")


class Token(Asked):
    id: str = Field(description="As `POST /tokens` gave it")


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


class Forced(Asked):
    force: bool = Field(
        False, description="Add it even if it sounds like somebody else, or like several people"
    )


class Enroll(Recorded, Forced, Named):
    not_the_engines = ("span",)

    afresh: bool = Field(False, description="Drop the person's earlier speech")
    span: list[Span] = Field([], description="Take only these seconds of the recording, such as `12.5-20`")

    def choices(self) -> dict[str, Any]:
        spans = [tuple(map(float, span.split("-"))) for span in self.span]
        return super().choices() | {"spans": spans or None}


class Verify(Strict, Recorded, Named):
    pass


class Compare(Strict, Recorded):
    pass


class CompareForm(Compare):
    not_the_engines = "first", "second"

    first: str | None = None
    second: str | None = None


class Identify(Recorded, Open):
    top: int = Field(5, ge=1, description="How many candidates to give")


class Label(Recorded, Open):
    not_the_engines = "format", "title", "transcript_encoding"

    speakers: Annotated[str, Field(pattern=speaker_count.PATTERN)] | Unset = Field(
        None, description="How many people speak, such as `3` or `2-4`; by default it is found"
    )
    format: Literal["json", "rttm", "csv", "vtt", "srt", "html"] | Unset = Field(
        None, description="Of the answer; by default JSON, or the transcript's own"
    )
    title: Name = Field("recording", description="What `rttm` and `html` call the recording")
    transcript_encoding: Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{1,40}$")] | Unset = Field(
        None, description="Of a transcript that is not Unicode, such as `cp1252`"
    )

    def choices(self) -> dict[str, Any]:
        return super().choices() | {"speakers": speaker_count.parse_speaker_count(self.speakers)}


class Listen(Open):
    rate: SampleRate = Field(description="Of the samples, in Hz")
    encoding: Encoding = Field("s16le", description="Of the samples")
