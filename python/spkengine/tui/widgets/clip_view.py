"""The last clip as a waveform, a spectrogram or cepstra, above a line that marks its speech."""

import numpy as np
from numpy.typing import NDArray
from rich.color import Color
from textual.content import Content

from spkengine.tui import theme
from spkengine.tui.preview import Preview
from spkengine.tui.text import Lines, line, muted, placard
from spkengine.tui.widgets import picture
from spkengine.tui.widgets.canvas import Canvas, titled
from spkengine.tui.widgets.waveform import pooled, waveform

VIEWS = ("Waveform", "Spectrogram to 8 kHz", "Cepstrum")
_RANGE = 10  # Of natural logarithms of energy: 43 dB.
_STEPS = 24


def _ramp(*stops: str) -> NDArray[np.uint8]:
    channels = np.array([Color.parse(stop).get_truecolor() for stop in stops]).T
    places = np.linspace(0, len(stops) - 1, _STEPS)
    return np.stack([np.interp(places, range(len(stops)), one) for one in channels], axis=1).astype(np.uint8)


_HEAT = _ramp(theme.BACKGROUND, "#33246b", "#8c3a94", "#e2606f", "#fba55f", "#fdf1b8")
_SIGNED = _ramp("#8fd3ff", "#3566b8", theme.BACKGROUND, "#b8543f", "#ffc98a")


class ClipView(Canvas):
    def __init__(self) -> None:
        super().__init__(classes="panel padded")
        self.clip: Preview | None = None
        self.view = 0
        titled(self, VIEWS[0])

    def show(self, clip: Preview | None) -> None:
        if clip is not self.clip:
            self.clip = clip
            self._changed()

    def _changed(self) -> None:
        clip = self.clip
        titled(self, VIEWS[self.view] + (f" · {clip.title}" if clip else ""))
        if clip:
            whole = "the first 60" if clip.seconds >= 60 else f"{clip.seconds:.1f}"
            self.border_subtitle = Content.assemble(
                ("━", theme.GOOD), f" speech: {clip.speech_seconds:.1f} of {whole} s"
            )
        self.redraw()

    def next_view(self) -> None:
        self.view = (self.view + 1) % len(VIEWS)
        self._changed()

    def on_click(self) -> None:
        self.next_view()

    def draw(self, width: int, height: int) -> Lines:
        if not (clip := self.clip):
            return placard([muted("The clip shows here, with its speech marked.")], width, height)
        rows, speech = max(height - 1, 1), pooled(clip.speech, width) > 0.5
        if self.view == 0:
            loudness = pooled(clip.loudness, 2 * width)
            heights = (loudness / max(loudness.max(), 1e-4)) ** 0.7
            lines = waveform(heights, speech, rows, (theme.LINE, theme.ACCENT))
        else:
            lines = self._map(clip, width, rows)
        return [*lines, line(("".join(np.where(speech, "━", " ")), theme.GOOD))]

    def _map(self, clip: Preview, width: int, rows: int) -> Lines:
        values = pooled(clip.spectra if self.view == 1 else clip.cepstra[:, : 2 * rows], width)
        values = pooled(values.T, 2 * rows)[::-1]
        if self.view == 1:
            # Digital silence has no peak to scale by, and stays dark.
            levels, ramp = 1 + (values - max(values.max(), -_RANGE)) / _RANGE, _HEAT
        else:
            spread = 5 * values.std(axis=1, keepdims=True) + 1e-3
            levels, ramp = 0.5 + (values - values.mean(axis=1, keepdims=True)) / spread, _SIGNED
        levels = np.clip(levels, 0, 1) * bool(len(clip.spectra))
        if self.app.no_color:
            return picture.shaded(levels)
        return picture.coloured(ramp[np.round(levels * (_STEPS - 1)).astype(int)])
