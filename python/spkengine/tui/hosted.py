"""What every part of the app has: a way to the app, and a handler's error does not close it."""

from typing import TYPE_CHECKING, cast

from textual.message import Message
from textual.message_pump import MessagePump

if TYPE_CHECKING:
    from spkengine.tui.app import SpkEngineApp


class Hosted(MessagePump):
    @property
    def host(self) -> "SpkEngineApp":
        return cast("SpkEngineApp", self.app)

    async def _dispatch_message(self, message: Message) -> None:
        # Textual has no public hook for this: it ends the app on any error that a handler lets out.
        try:
            await super()._dispatch_message(message)
        except Exception as error:
            if not self._is_mounted:
                raise
            self.host.report(error)
