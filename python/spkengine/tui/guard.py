"""An error in a handler is shown to the user, where Textual would end the app."""

from dataclasses import dataclass

from textual.events import Compose, Event, Mount
from textual.message_pump import MessagePump


@dataclass
class Fault(Event):
    error: Exception


class Guarded(MessagePump):
    """Textual passes only an `Event` through `on_event`, so every message of the app is one."""

    async def on_event(self, event: Event) -> None:
        try:
            await super().on_event(event)
        except Exception as error:
            if isinstance(
                event, Compose | Mount | Fault
            ):  # What is half built, or cannot report, cannot go on.
                raise
            self.app.post_message(Fault(error))
