"""Enrol: a name, a profile if wanted, and speech."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical

from spkengine import names
from spkengine.audio import recordings, unsaid
from spkengine.engine import profiles
from spkengine.errors import ArgumentError, WrongSpeakerError
from spkengine.results import RECOMMENDED_SECONDS, Enrollment
from spkengine.tui.dialogs.files import IMAGES
from spkengine.tui.dialogs.recorder import ENROLLMENT
from spkengine.tui.dialogs.report import Report
from spkengine.tui.pages.enrolling import REMEDY, offer_force, outcome
from spkengine.tui.pages.noise import ask_for_noise
from spkengine.tui.pages.page import OPEN, RECORD, VIEW, Page, Refer
from spkengine.tui.preview import Preview, Source
from spkengine.tui.profile import age_from, card
from spkengine.tui.session import Session
from spkengine.tui.text import Lines, as_block, hint, line, middle, muted, placard, warning, wrap
from spkengine.tui.widgets.avatar import decoded, portrait
from spkengine.tui.widgets.canvas import Panel, titled
from spkengine.tui.widgets.clip_view import ClipView
from spkengine.tui.widgets.fields import Field, Fields
from spkengine.tui.widgets.menu import Item, Menu
from spkengine.tui.words import people
from spkengine.tui.work import Job

if TYPE_CHECKING:
    from PIL.Image import Image


_WIDEST = 60


class EnrollPage(Page):
    TITLE = "Enrol"
    ABOUT = "Teach it a voice: type a name, then record the person or open recordings of them alone."
    BINDINGS: ClassVar[list[BindingType]] = [
        RECORD,
        OPEN,
        Binding("ctrl+l", "add_more", "Add more", tooltip="Add more speech to the person just enrolled"),
        VIEW,
    ]

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.name_field = Field(placeholder="new or enrolled")
        self.age, self.sex = Field(placeholder="optional"), Field(placeholder="optional")
        self.menu = Menu(
            "Their voice",
            [
                Item("Record", self.action_record, "^R"),
                Item("Open files or a folder…", self.action_open, "^O"),
                Item("Choose a picture…", self._choose_picture),
            ],
        )
        self.panel, self.clip_view = Panel("Enrolment", self._draw), ClipView()
        self._notes: list[Text] = []
        self._last: str | None = None
        """Who has just been enrolled, until another name is typed."""
        self._picture: tuple[bytes | None, Image | None] = None, None

    def compose(self) -> ComposeResult:
        fields = Fields({"Name": self.name_field, "Age": self.age, "Sex": self.sex}, classes="panel")
        titled(fields, "Who is it?")
        more = Menu(
            "More",
            [
                Item("Enrol a folder of people…", lambda: self.pick_people(self._enroll_people)),
                Item("Record the room's noise…", lambda: ask_for_noise(self)),
            ],
        )
        more.styles.height = "1fr"
        yield Vertical(fields, self.menu, more, classes="side")
        yield Vertical(self.panel, self.clip_view)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "add_more" or self._last is not None

    def action_add_more(self) -> None:
        if self._last:
            self.take_person(self._last)
            self.screen.set_focus(self.menu)

    def _set_last(self, name: str | None) -> None:
        if name != self._last:
            self._last = name
            self.refresh_bindings()

    def clear(self) -> None:
        self._set_last(None)
        self._tell()
        self.clip_view.show(None)

    def take_person(self, name: str) -> None:
        self._forget_profile()
        self.name_field.put(name)

    def on_field_changed(self, event: Field.Changed) -> None:
        if event.input is self.name_field:
            self.clear()

    def on_field_submitted(self) -> None:
        self.screen.set_focus(self.menu)

    def action_view(self) -> None:
        self.clip_view.next_view()

    def _tell(self, *notes: Text) -> None:
        self._notes = list(notes)
        self.panel.redraw()
        width, height = self.panel.size
        if notes and self.display and len(self._lines(width, height)) > height:
            self.app.push_screen(Report("Enrolment", notes))

    def show_error(self, error: BaseException) -> None:
        self._tell(warning(self.notices.explain(error)))

    def _forget_profile(self) -> None:
        self.age.value = self.sex.value = ""
        self._picture = None, None

    def _choose_picture(self) -> None:
        def keep(picture: "tuple[bytes | None, Image | None]") -> None:
            self._picture = picture
            self._tell(muted("The picture is kept along with the next speech that you add."))

        def load(path: Path) -> None:
            self.start("Reading", lambda _: (png := profiles.avatar_png(path), decoded(png)), keep)

        self.pick("A picture of them", load, IMAGES)

    def _person(self) -> tuple[str, dict[str, Any]] | None:
        """The name and the profile. They are checked now, so that nobody reads aloud for nothing."""
        try:
            if not self.name_field.value.strip():
                again = f", or press Ctrl+L for more of {self._last}" if self._last else ""
                raise ArgumentError(f"a name comes first: type who is to be enrolled{again}")
            name = names.clean(self.name_field.value)
            age, sex = age_from(self.age.value), profiles.checked_sex(self.sex.value.strip())
        except ArgumentError as error:
            self.show_error(error)
            self.enter()
            return None
        profile = {"age": age, "sex": sex, "avatar": self._picture[0]}
        return name, {key: value for key, value in profile.items() if value is not None}

    def action_record(self) -> None:
        if person := self._person():
            self.record(f"Enrolling {person[0]}", ENROLLMENT, lambda audio: self._enroll(*person, [audio]))

    def action_open(self) -> None:
        if person := self._person():
            self.pick_many(f"Recordings of {person[0]}", lambda paths: self._enroll(*person, paths))

    def _enroll(
        self, name: str, profile: dict[str, Any], sources: Sequence[Source], force: bool = False
    ) -> None:
        engine = self.session.engine

        def work(_: Job) -> tuple[Enrollment, Preview | None]:
            first = next(recordings(sources, unsaid))  # The enrolment says what is passed over.
            clip = Preview.of(engine, first) if isinstance(first, Source) else None
            result = engine.enroll(name, sources, force=force)
            if profile:
                engine.set_profile(name, **profile)
            return result, clip

        def failed(error: BaseException) -> None:
            if isinstance(error, WrongSpeakerError):
                force = partial(self._enroll, name, profile, sources, force=True)
                self._tell(warning(offer_force(self, name, error, force)))
            else:
                self.show_error(error)

        self.start("Enrolling", work, lambda found: self._enrolled(*found), writes=True, failed=failed)

    def _enrolled(self, result: Enrollment, clip: Preview | None) -> None:
        # A name that stayed would take the next person's speech. One that was typed meanwhile is theirs.
        if done := names.fold(self.name_field.value) == names.fold(result.name):
            self._forget_profile()
            self.name_field.clear_quietly()
            self._set_last(result.name)
            if self.display:
                self.enter()
        self.clip_view.show(clip)
        self._tell(*outcome(result), *[hint("Next person: type a name. `Ctrl+L` adds more.")] * done)
        self.app.post_message(Refer("Verify", result.name, go=False))

    def _enroll_people(self, folder: Path) -> None:
        enroll = self.session.engine.enroll_folders
        self.write("Enrolling", lambda job: enroll(folder, progress=job.progress), self._people_enrolled)

    def _people_enrolled(self, results: list[Enrollment]) -> None:
        self.name_field.clear_quietly()
        self.clear()
        errors = [(one.name, one.error) for one in results if one.error]
        failures = [warning(f"{name}: {REMEDY.sub('', error)}") for name, error in errors]
        done = f"Enrolled {len(results) - len(failures):,} of {people(len(results))}."
        cautions = [warning(said) for one in results for said in one.warnings]
        forcible = any(REMEDY.search(error) for _, error in errors)
        remedy = muted("To add a refused recording anyway, enrol that person by name.")
        self._tell(line((done, "bold")), *[remedy] * forcible, *failures, *cautions)

    def _draw(self, width: int, height: int) -> Lines:
        return middle(as_block(self._lines(width, height), width), height)

    def _lines(self, width: int, height: int) -> Lines:
        width = min(width, _WIDEST)
        name = self.name_field.value.strip() or self._last
        notes = [one for note in self._notes for one in wrap(note, width)]
        if not name:
            start = hint("Type a name. Then `Ctrl+R` records, and `Ctrl+O` opens recordings.")
            goal = f"{RECOMMENDED_SECONDS:.0f} seconds of speech is enough, and more can be added later."
            return notes or placard([start, Text(), muted(goal)], width, 0)
        person, rows = self.session.view.person(name), 5 if height < 16 else 7
        if image := self._picture[1]:
            face = portrait(image, rows, plain=self.app.no_color)
        else:
            face = self.session.avatars.draw(person.name if person else name, rows)
        whose = "more of their speech" if person else "their speech"
        ways = hint(f"`Ctrl+R` records {whose}. `Ctrl+O` opens recordings.")
        return [*card(face, person or name, width), Text(), *(notes or wrap(ways, width))]
