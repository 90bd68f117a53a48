"""Settings: the microphone and the strictness; and under Advanced, how voices are recognised and the plugins."""

import json
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Horizontal

from spkengine.audio.microphone import InputDevice, input_devices
from spkengine.config import PRESETS
from spkengine.errors import ConfigError
from spkengine.plugin.listing import PluginInfo, list_plugins
from spkengine.results import CalibrationReport, Speaker, strictness
from spkengine.tui import theme
from spkengine.tui.dialogs.report import Report
from spkengine.tui.pages.noise import ask_for_noise
from spkengine.tui.pages.page import Page
from spkengine.tui.session import Session
from spkengine.tui.text import Lines, apart, fit, line, muted, wrap
from spkengine.tui.widgets.canvas import Panel, titled
from spkengine.tui.widgets.fields import Field
from spkengine.tui.widgets.menu import Item, Menu
from spkengine.tui.widgets.rows import Rows
from spkengine.tui.widgets.strictness import RATES
from spkengine.tui.words import count, people
from spkengine.tui.work import Job

_KINDS = {"backend": "Backend", "vad": "Speech detector", "feature": "Features"}
_PLUGGED_IN_LATE = "One that was plugged in after the app started shows the next time."
_NO_MICROPHONE = "There is no microphone: connect one, and start the app again. Files work without it."
_STRICTNESS = "For Verify and Identify. The stricter it is, the more often the right person must try again."
_REBUILD = (
    "Everyone is enrolled again from their stored speech. If that fails or is cancelled, nothing changes."
)
_MOVE = (
    "This store uses {}, which makes more errors in rooms, in noise and on calls than today's default. "
    "Moving may first download the new backend, and gives up any model or calibration of your own."
)
_CALIBRATE = (
    "The store corrects its own scores as people are enrolled. This is for a backend that has no calibration, "
    "or to make decisions stricter by what more recordings show."
)


def _as_text(value: object) -> str:
    return "" if value is None else value if isinstance(value, str) else json.dumps(value)


def _as_value(name: str, text: str) -> object:
    """Text stays text, which the plugin's config converts, except for nothing and for JSON lists and objects."""
    try:
        return json.loads(text) if text.startswith(("[", "{")) else text or None
    except ValueError as error:
        raise ConfigError(f"the value of {name} is not valid JSON: {error}") from None


class SettingsPage(Page):
    TITLE = "Settings"
    ABOUT = (
        "The first panel is all that most people need. What is under Advanced changes how voices are recognised, "
        "and enrols everyone again. Each store keeps its own settings."
    )

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.menu, self.advanced = Menu("Settings of this store"), Menu("Advanced")
        self.panel = Panel("Plugin", self._draw)
        self.plugins = Rows(
            self._row,
            moved=self.panel.redraw,
            chosen=self._configure,
            empty="Looking…",
            id="plugins",
            classes="panel",
        )
        titled(self.plugins, "Advanced · Plugins")

    def compose(self) -> ComposeResult:
        yield self.menu
        yield self.advanced
        yield Horizontal(self.plugins, self.panel)

    def enter(self) -> None:
        super().enter()
        self.store_changed()  # The strictness may have been changed on another page.
        if not self.plugins.items:
            self.session.start(lambda _: list_plugins(), self._listed)

    def _listed(self, plugins: list[PluginInfo]) -> None:
        self.plugins.show(plugins, self._first_in_use(plugins))
        self.panel.redraw()

    def store_changed(self) -> None:
        view, recipe = self.session.view, self.session.view.recipe
        noise = "recorded" + ", not in use" * (not view.uses_noise) if view.has_noise else "none"
        features = " + ".join(one.name for one in recipe.features)
        settings = [
            Item("Microphone", self._choose_microphone, detail=view.input_device or "the system's default"),
            Item("Strictness", self._choose_rate, detail=f"{strictness(self.session.rate)} gets in"),
        ]
        advanced = [
            Item(
                "Backend",
                partial(self._choose_plugin, "backend"),
                detail=recipe.backend.name + ", with its own features" * view.own_features,
            ),
            *[Item("Features", partial(self._choose_plugin, "feature"), detail=features)]
            * (not view.own_features),
            Item("Speech detector", partial(self._choose_plugin, "vad"), detail=recipe.vad.name),
            Item("Noise reduction", self._toggle_denoise, detail="on" if recipe.denoise else "off"),
            Item("The room's noise", lambda: ask_for_noise(self), detail=noise),
            Item("Calibrate…", self._calibrate, detail="seldom needed: the store corrects itself"),
        ]
        if view.outdated:
            settings.append(Item("Move the store…", self.offer_move, detail="to today's default backend"))
        self.menu.show(settings, self.menu.cursor)
        self.advanced.show(advanced, self.advanced.cursor)
        self.plugins.refresh()

    def _choose_rate(self) -> None:
        def keep(rate: float) -> None:
            self.session.choose_rate(rate)
            self.store_changed()

        rates = sorted({*RATES, self.session.rate}, reverse=True)
        answers = [Item(f"{strictness(rate)} gets in", partial(keep, rate)) for rate in rates]
        self.ask("Strictness", _STRICTNESS, *answers, cursor=rates.index(self.session.rate))

    def _choose_microphone(self) -> None:
        engine = self.session.engine

        def keep(name: str | None) -> None:
            self.write("Saving", lambda _: setattr(engine, "input_device", name))

        def ask(devices: list[InputDevice]) -> None:
            self.session.repaint()
            answers = [
                Item(one.name, partial(keep, one.name), detail=f"{one.sample_rate:,} Hz") for one in devices
            ]
            default = Item("The system's default", partial(keep, None))
            self.ask("Microphone", _PLUGGED_IN_LATE if devices else _NO_MICROPHONE, default, *answers)

        self.start("Looking for microphones", lambda _: input_devices(), ask)

    def _choose_plugin(self, kind: str) -> None:
        plugins = [one for one in self.plugins.items if one.kind == kind]
        answers = [Item(one.name, partial(self._configure, one), detail=one.summary) for one in plugins]
        for name, preset in PRESETS.items() if kind == "backend" else ():
            about = f"Preset: {preset['backend']} on {' + '.join(one['name'] for one in preset['features'])}."
            answers.append(Item(name, partial(self._confirm, f"Use {name}", backend=name), detail=about))
        self.ask(_KINDS[kind], "Its options come next.", *answers, cursor=self._first_in_use(plugins))

    def _first_in_use(self, plugins: list[PluginInfo]) -> int:
        return next((index for index, one in enumerate(plugins) if self._options_in_use(one) is not None), 0)

    def _options_in_use(self, plugin: PluginInfo) -> Mapping[str, Any] | None:
        recipe = self.session.view.recipe
        parts = {"backend": [recipe.backend], "vad": [recipe.vad], "feature": list(recipe.features), None: []}
        return next((part.options for part in parts[plugin.kind] if part.name == plugin.name), None)

    def _configure(self, plugin: PluginInfo) -> None:
        others = [part.choice for part in self.session.view.recipe.features if part.name != plugin.name]
        if plugin.kind == "feature" and self.session.view.own_features:
            backend = self.session.view.recipe.backend.name
            self.notices.say(
                f"The backend {backend} has its own features. Others, such as gmm, take any.", "warning"
            )
        elif plugin.kind == "feature" and others:
            beside = " + ".join(one.name for one in others)
            answers = [
                Item(f"Use {plugin.name} alone", lambda: self._ask_options(plugin, [])),
                Item(f"Stack it with {beside}", lambda: self._ask_options(plugin, others)),
            ]
            self.ask("Features", "A trained backend needs a model made for them.", *answers)
        elif plugin.kind:
            self._ask_options(plugin, [])

    def _ask_options(self, plugin: PluginInfo, stacked: list[Any]) -> None:
        engine, now = self.session.engine, self._options_in_use(plugin) or {}
        shown = {one.name: _as_text(now.get(one.name, one.default)) for one in plugin.options}

        def settings(typed: Mapping[str, str]) -> dict[str, Any]:
            edited = {key: _as_value(key, text) for key, text in typed.items() if text != shown[key]}
            options = {**now, **edited}
            if plugin.kind == "backend":
                changed = {key: value for key, value in options.items() if typed.get(key) != shown.get(key)}
                return {"backend": plugin.name, "options": changed or None}
            choice = {"name": plugin.name, "options": options}
            return {"vad": choice} if plugin.kind == "vad" else {"features": [*stacked, choice]}

        def rebuild(typed: dict[str, str], job: Job) -> list[Speaker]:
            return engine.rebuild(progress=job.progress, **settings(typed))

        if not shown:
            self._confirm(f"Use {plugin.name}", **settings({}))
            return
        fields = {one.name: Field(shown[one.name], one.description or "") for one in plugin.options}
        self.form(f"Use {plugin.name}", f"{plugin.summary} {_REBUILD}", fields, rebuild, self._rebuilt)

    def _toggle_denoise(self) -> None:
        denoise = not self.session.view.recipe.denoise
        self._confirm(f"Turn noise reduction {'on' if denoise else 'off'}", denoise=denoise)

    def offer_move(self, *advice: str) -> None:
        why = _MOVE.format(self.session.view.recipe.backend.name)
        self._confirm("Move to today's default backend", *advice, why, shipped=True)

    def _confirm(self, deed: str, *reasons: str, **settings: Any) -> None:
        engine = self.session.engine

        def rebuild() -> None:
            self.write(
                "Rebuilding", lambda job: engine.rebuild(progress=job.progress, **settings), self._rebuilt
            )

        self.confirm(f"{deed}?", [*reasons, _REBUILD], "Leave things as they are", Item(deed, rebuild))

    def _rebuilt(self, speakers: list[Speaker]) -> None:
        self.notices.say(f"Rebuilt {people(len(speakers))} with {self.session.view.recipe.backend.name}.")

    def _calibrate(self) -> None:
        engine = self.session.engine

        def done(report: CalibrationReport) -> None:
            said = f"Calibrated on {count(report.speakers, 'speaker')}. {report.summary}"
            self.app.push_screen(Report("Calibrated", [line(said)]))

        def run(folder: Path | None = None) -> None:
            self.write("Calibrating", lambda job: engine.calibrate(folder, progress=job.progress), done)

        on_folder = Item("On a folder of people…", lambda: self.pick_people(run))
        self.ask("Calibrate", _CALIBRATE, on_folder, Item("On the people enrolled", lambda: run()))

    def _row(self, plugin: PluginInfo, width: int) -> Text:
        tick = "  " if self._options_in_use(plugin) is None else "✓ "
        sign = ("✗ ", theme.BAD) if plugin.error else (tick, theme.GOOD)
        return apart(line(sign, plugin.name), muted(plugin.kind or "broken"), width)

    def _draw(self, width: int, height: int) -> Lines:
        if not (plugin := self.plugins.current):
            return []
        now = self._options_in_use(plugin)
        title = line((plugin.name, "bold"), muted(f" from {plugin.package}" if plugin.package else ""))
        lines = [apart(title, line(("✓ in use" * (now is not None), theme.GOOD)), width)]
        lines += wrap(line((plugin.error, theme.WARNING) if plugin.error else plugin.summary), width)
        for option in plugin.options:
            value = _as_text((now or {}).get(option.name, option.default)) or "none"
            shown = "required" if option.required and not now else value
            setting = line((option.name, theme.ACCENT), f" = {shown}  ", muted(option.description or ""))
            lines += [Text()] * (option is plugin.options[0]) + [fit(setting, width)]
        return lines
