"""A person's clips, and taking them back one by one."""

from functools import partial

from spkengine.results import Clip
from spkengine.tui.dialogs.report import Report
from spkengine.tui.pages.page import Page
from spkengine.tui.text import paragraphs
from spkengine.tui.widgets.menu import Item
from spkengine.tui.words import count

_LAST = "The last clip cannot be taken back: add another first, or remove the person."


def _label(clip: Clip) -> str:
    unnamed = count(clip.recordings, "recording") if clip.recordings > 1 else "Recording"
    return f"{clip.id}. {clip.source or unnamed}"


def _detail(clip: Clip) -> str:
    return f"{clip.added_at.astimezone():%Y-%m-%d %H:%M} · {clip.speech_seconds:,.0f} s"


def list_clips(page: Page, name: str, *news: str) -> None:
    engine, title = page.session.engine, f"Clips of {name}"

    def show(clips: list[Clip]) -> None:
        if len(clips) > 1:
            answers = [Item(_label(clip), partial(confirm, clip), detail=_detail(clip)) for clip in clips]
            page.ask(title, [*news, "Choose one to take it back."], *answers)
        else:
            listed = [f"{_label(clip)}  {_detail(clip)}" for clip in clips]
            page.app.push_screen(Report(title, paragraphs([*news, *listed, _LAST])))

    def confirm(clip: Clip) -> None:
        question = [
            f"{_label(clip)}, with {clip.speech_seconds:,.1f} s of speech.",
            f"This erases it, and makes the voiceprint of {name} from the others. It cannot be undone.",
        ]
        page.confirm("Take this clip back?", question, "Keep", Item("Take it back", partial(remove, clip)))

    def remove(clip: Clip) -> None:
        page.write(
            "Removing",
            lambda _: engine.remove_clip(name, clip.id),
            lambda _: list_clips(page, name, f"Took back clip {clip.id}."),
        )

    page.start("Reading", lambda _: engine.clips(name), show)
