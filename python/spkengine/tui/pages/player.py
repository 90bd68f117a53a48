"""Playing part of a recording aloud, beside whatever else a page is doing."""

from collections.abc import Callable

from spkengine.audio.playback import play
from spkengine.audio.tape import Tape
from spkengine.tui.session import Session
from spkengine.tui.work import Job


class Player:
    """`moved` follows the time that is heard, and `changed` is called when it starts or stops."""

    def __init__(
        self, session: Session, moved: Callable[[float], object], changed: Callable[[], object]
    ) -> None:
        self._session, self._moved, self._changed = session, moved, changed
        self._job: Job | None = None
        self.sounding = False
        """False while the device opens, or while a long file is still being read up to the place."""

    @property
    def playing(self) -> bool:
        return bool(self._job and self._job.active)

    def play(self, tape: Tape, start: float, end: float, *, then: float) -> None:
        """At the end it moves to `then`."""

        def work(job: Job) -> None:
            play(tape.blocks(start, end), lambda seconds: job.post(self._heard, start + seconds))

        def ended(_: None) -> None:
            self._moved(then)
            self._changed()

        def failed(error: BaseException) -> None:
            self._changed()
            self._session.repaint()
            self._session.notices.report(error)

        if self._job:
            self._job.cancel()
        self._job, self.sounding = self._session.start(work, ended, failed), False
        self._changed()

    def _heard(self, time: float) -> None:
        if not self.sounding:
            self.sounding = True
            self._session.repaint()
        self._moved(time)

    def stop(self) -> None:
        if self._job and self._job.active:
            self._job.cancel()
            self._changed()
