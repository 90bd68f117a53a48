"""Saying who speaks when in a recording."""

import json

from fastapi import APIRouter, Request, Response
from pydantic import TypeAdapter

from spkengine import Audio, Engine, reports
from spkengine.arrays import SAMPLE_RATE
from spkengine.page import render_page
from spkengine.results import Turn
from spkengine.server import queries
from spkengine.server.refusals import Code, Refusal
from spkengine.server.routes.entry import FILE, FullCaller, Received, received, service_of, with_audio
from spkengine.transcripts import Transcript

WARNINGS = "Spkengine-Warnings"

_MEDIA = {
    "json": "application/json",
    "rttm": "text/plain",
    "csv": "text/csv",
    "vtt": "text/vtt",
    "srt": "application/x-subrip",
    "html": "text/html",
}
_TRANSCRIPT = "transcript"
_TURNS = TypeAdapter(list[Turn])

router = APIRouter(tags=["Recognition"])

_DESCRIBED = with_audio(
    queries.Label, Code.UNKNOWN_SPEAKER, Code.NOT_CALIBRATED, Code.BAD_TRANSCRIPT, **{_TRANSCRIPT: FILE}
)
_DESCRIBED["responses"][200] = {"content": {media: {} for media in _MEDIA.values()}}


@router.post("/label", response_model=list[Turn], **_DESCRIBED)
async def label(request: Request, caller: FullCaller) -> Response:
    """Say who speaks when. A stranger's turn has no `name`, and a `speaker` such as `Speaker 1`.

    With a file `transcript` in the form (SRT, WebVTT or a Whisper's JSON), the answer is that with the speakers on it.
    Warnings of what was passed over in the recording come as a JSON list in the header `Spkengine-Warnings`.
    """
    service = service_of(request)
    async with received(request, caller, queries.Label) as sent:
        return await service.run(_label, service.engine, sent)


def _label(engine: Engine, sent: Received[queries.Label]) -> Response:
    asked, said = sent.asked, _transcript(sent)
    format = said.output_format(asked.format) if said and asked.format != "html" else asked.format or "json"
    sound = sent.recordings(but=_TRANSCRIPT).decoded()
    audio = Audio(sound.samples, SAMPLE_RATE)
    turns = engine.label(audio, **asked.choices())
    if format == "html":
        text = render_page(turns, audio=audio, title=asked.title, cues=said.cues(turns) if said else ())
    elif said:
        text = said.labelled(turns, format)
    elif format == "json":
        text = _TURNS.dump_json(turns).decode()
    else:
        # The suffix is what would be taken off a file's name.
        text = reports.render_turns(turns, format, source=f"{asked.title}.wav")
    headers = {WARNINGS: json.dumps(sound.warnings)} if sound.warnings else None
    return Response(text, headers=headers, media_type=_MEDIA[format])


def _transcript(sent: Received[queries.Label]) -> Transcript | None:
    files = [data for name, data in sent.files if name == _TRANSCRIPT]
    if len(files) > 1:
        raise Refusal(Code.BAD_PARAMETER, f"send one transcript, not {len(files)}")
    # A browser's form has an empty file where none was chosen.
    return Transcript(files[0], encoding=sent.asked.transcript_encoding) if any(files) else None
