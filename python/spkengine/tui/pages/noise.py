"""The recording of the room, which Enrol and Settings both offer."""

from typing import Any

from spkengine.audio import AudioInput
from spkengine.tui.dialogs.recorder import ROOM
from spkengine.tui.pages.page import Page
from spkengine.tui.widgets.menu import Item
from spkengine.tui.work import ignore

_USERS = "Only the ltsd speech detector and noise reduction use the room's noise"


def ask_for_noise(page: Page) -> None:
    session, say = page.session, page.notices.say

    def keep(audio: AudioInput | None) -> None:
        page.write("Saving", lambda _: session.engine.set_noise(audio), lambda _: kept())

    def kept() -> None:
        if not session.view.has_noise or session.view.uses_noise:
            say("The room's noise is kept." if session.view.has_noise else "The room's noise is forgotten.")
            return
        page.ask(
            "The room's noise is kept",
            f"{_USERS}, and both are off. Switching enrols everyone again from their stored speech.",
            Item("Leave things as they are", ignore),
            Item("Switch to the ltsd detector", lambda: switch(vad="ltsd")),
            Item("Turn noise reduction on", lambda: switch(denoise=True)),
        )

    def switch(**settings: Any) -> None:
        page.write(
            "Rebuilding",
            lambda job: session.engine.rebuild(progress=job.progress, **settings),
            lambda _: say("The room's noise is now in use."),
        )

    ways = [
        Item("Record it now", lambda: page.record("The room", ROOM, keep)),
        Item("Open a recording of it…", lambda: page.pick("The room", keep)),
        *[Item("Forget the present one", lambda: keep(None))] * session.view.has_noise,
    ]
    page.ask("The room's noise", f"A few seconds in which nobody speaks. {_USERS}.", *ways)
