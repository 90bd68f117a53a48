"""Folders of speakers, noises and impulse responses, as tensors."""

import logging
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from spkengine import audio
from spkengine.arrays import TICK, Samples
from spkengine.audio.folders import passed_over
from spkengine.builtin.gate import Gate
from spkengine.errors import ArgumentError, AudioError
from spkengine.frontend.segments import cut
from spkengine.plugin.masks import widen

from .degrade import NEAR, TAPS
from .frontend import RATE

_log = logging.getLogger(__name__)

_MARGIN_TICKS = 8  # The shipped weights learnt from speech with 80 ms of each pause.
_LEAST_SPEECH = RATE // 2
_LOOPED_TO = 3 * RATE  # Excerpts of up to 2 s are taken from one speaker, or one stretch of noise.
_LONGEST_DELAY = 1024  # Silence before an impulse would push the speech out of its clip.
_DEVICES = {"loudspeakers", "microphones"}


@dataclass(frozen=True)
class Speech:
    """All the speech end to end, and where each speaker's lies."""

    samples: Tensor
    starts: Tensor
    lengths: Tensor


def read_speakers(folder: Path, seconds: float) -> Speech:
    """At most `seconds` of each speaker, without the pauses."""
    gate, speakers, voices = Gate(), audio.speaker_folders(folder), []
    for reason in passed_over(folder, speakers).values():
        _log.warning("Left out: %s", reason)
    for name, files in speakers.items():
        voice = _voice(gate, files, round(seconds * RATE))
        if len(voice) < _LEAST_SPEECH:
            _log.warning("Left out: %r has less than %g s of speech", name, _LEAST_SPEECH / RATE)
        else:
            voices.append(voice)
    if len(voices) < 2:
        raise ArgumentError(f"training needs at least 2 speakers with speech, and {folder} has {len(voices)}")
    _log.info("%d speakers, %.1f minutes of speech", len(voices), sum(map(len, voices)) / RATE / 60)
    voices = [_looped(voice, _LOOPED_TO) for voice in voices]
    lengths = torch.tensor([len(voice) for voice in voices])
    return Speech(torch.as_tensor(np.concatenate(voices)), lengths.cumsum(0) - lengths, lengths)


def read_noise(folder: Path) -> Tensor:
    """All the noises end to end, each as loud as the others."""
    noise = np.concatenate([_levelled(sound) for _, sound in _sounds(folder)])
    return torch.as_tensor(_looped(noise, NEAR + _LOOPED_TO))


def read_impulses(folder: Path) -> tuple[Tensor | None, Tensor | None]:
    """The responses (count, TAPS) of rooms and of devices, which are told apart by the names of their folders."""
    rooms: list[Samples] = []
    devices: list[Samples] = []
    for path, sound in _sounds(folder):
        response = sound[max(int(np.abs(sound).argmax()) - _LONGEST_DELAY, 0) :][:TAPS]
        names = {name.lower() for name in (folder.name, *path.relative_to(folder).parent.parts)}
        (devices if names & _DEVICES else rooms).append(np.pad(response, (0, TAPS - len(response))))
    _log.info("Impulse responses of %d rooms and %d devices", len(rooms), len(devices))
    return _stacked(rooms), _stacked(devices)


def _voice(gate: Gate, files: Sequence[Path], most: int) -> NDArray[np.float16]:
    kept, length = [np.zeros(0, np.float16)], 0
    # Neighbouring files tend to be of one session, and several sessions teach more.
    for speech in _spoken(gate, random.sample(files, len(files))):
        kept.append(_levelled(speech)[: most - length])
        if (length := length + len(speech)) >= most:
            break
    return np.concatenate(kept)


def _spoken(gate: Gate, files: Sequence[Path]) -> Iterator[Samples]:
    for file in files:
        try:
            for stretch in cut(audio.blocks(file)):
                if (speech := gate.detect(stretch)).any():
                    near = widen(speech, _MARGIN_TICKS, _MARGIN_TICKS)
                    yield stretch[: len(near) * TICK].reshape(-1, TICK)[near].ravel()
        except AudioError as error:
            _log.warning("Left out: %s", error)


def _sounds(folder: Path) -> Iterator[tuple[Path, Samples]]:
    found = False
    for path in audio.audio_files(folder):
        try:
            if (sound := audio.read(path)).any():
                found = True
                yield path, sound
        except AudioError as error:
            _log.warning("Left out: %s", error)
    if not found:
        raise ArgumentError(f"{folder} holds no audio, or only silence")


def _levelled(samples: Samples) -> NDArray[np.float16]:
    """At unit power, where float16 loses nothing audible and halves the memory."""
    return (samples / np.sqrt(np.square(samples, dtype=np.float64).mean())).astype(np.float16)


def _looped(samples: NDArray[np.float16], least: int) -> NDArray[np.float16]:
    return samples if len(samples) >= least else np.resize(samples, least)


def _stacked(responses: list[Samples]) -> Tensor | None:
    return F.normalize(torch.as_tensor(np.array(responses))) if responses else None
