"""Checks that any plugin keeps its contract, on the sample voices. Call `check` from the plugin's tests."""

import copy
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import Any, cast

import numpy as np
import safetensors.numpy

from spkengine import audio
from spkengine.arrays import SAMPLE_RATE, TICK, Arrays, Frames, Samples, Scores
from spkengine.config import Config
from spkengine.demo import SAMPLES
from spkengine.errors import ModelError, PluginError
from spkengine.frontend.features import Extractor
from spkengine.model.choose import blank_model, choose_model, choose_recipe, speaker_model
from spkengine.model.speaker_model import Scorer
from spkengine.plugin import Backend, Feature, Framing, Plugin, TrainingSpeaker, Vad, checked
from spkengine.plugin.registry import Registry

_SPEEDS = (1, 0.8, 1.2, 0.9, 1.1, 1.3)  # Played faster or slower, a voice is somebody else's.


def check(plugin: type[Plugin], /, *, plugins: Iterable[type[Plugin]] = (), **options: Any) -> None:
    """Raise a `PluginError` that says what `plugin`, with these options, does wrong.

    `plugins` are other classes that it needs and that are not installed, such as a feature of its own.
    """
    registry = Registry([*plugins, plugin])  # The last to be handed over comes first.
    instance = registry.entries()[0].create(options)
    if isinstance(instance, Backend):
        config = Config(backend=plugin.name, options=options)
        try:
            model, trained = choose_model(config, registry), True
        except ModelError:
            model, trained = blank_model(choose_recipe(config, registry), registry), False
        for name, scorer in speaker_model(model, registry).scorers.items():
            _check_backend(scorer, model.subsystems[name].shared if trained else _trained(scorer))
    elif isinstance(instance, Feature):
        _check_feature(instance)
    else:
        _check_vad(cast(Vad, instance))


def _require(plugin: Plugin, holds: object, otherwise: str) -> None:
    if not holds:
        raise PluginError(f"the plugin {plugin.name!r} does not conform: {otherwise}")


@cache
def _voice(index: int) -> Samples:
    samples = audio.read(SAMPLES / "enroll" / ("john", "cori")[index % 2] / "passage.opus")
    return audio.read(audio.Audio(samples, round(SAMPLE_RATE * _SPEEDS[index // 2])))


def _awkward_sounds() -> Iterator[Samples]:
    speech = _voice(0)[SAMPLE_RATE:]
    yield from (speech[:length].copy() for length in (4 * TICK, 1_001, 3 * SAMPLE_RATE + 7))
    yield speech[:SAMPLE_RATE] * np.float32(1e-4)
    yield np.zeros(SAMPLE_RATE, np.float32)


def _check_vad(vad: Vad) -> None:
    for samples in _awkward_sounds():
        given = samples.copy()
        first = checked.detect(vad, given)
        _require(vad, np.array_equal(given, samples), "it changes the samples that it is given")
        _require(vad, np.array_equal(first, checked.detect(vad, given)), "it is not repeatable")
    pause = np.random.default_rng(0).normal(0, 1e-4, 2 * SAMPLE_RATE).astype(np.float32)
    mask = checked.detect(vad, np.concatenate([pause, _voice(0)[: 4 * SAMPLE_RATE], pause]))
    _require(vad, mask[200:600].mean() > 0.4, "it drops most of some clean speech")
    _require(vad, mask[:150].mean() < 0.5, "it takes a pause for speech")


def _check_feature(feature: Feature) -> None:
    for rate, low_hz, high_hz in ((SAMPLE_RATE, 0, 8_000), (8_000, 300, 3_400)):
        for framing in (Framing(rate, 32, 16, low_hz, high_hz), Framing(rate, 25, 10, low_hz, high_hz)):
            widths = set()
            for samples in _awkward_sounds():
                given = samples.copy()
                first = checked.extract(feature, given, framing)
                _require(feature, np.array_equal(given, samples), "it changes the samples that it is given")
                _require(
                    feature,
                    np.array_equal(first, checked.extract(feature, given, framing)),
                    "it is not repeatable",
                )
                widths.add(first.shape[1])
            _require(
                feature, len(widths) == 1 and 0 not in widths, "its frames differ in width, or have none"
            )


class _Speakers(list[TrainingSpeaker]):
    def sample(self, frames: int) -> Frames:
        everything = np.concatenate([u for speaker in self for session in speaker.sessions for u in session])
        return everything[:: -(-len(everything) // frames)]


def _frames(extractor: Extractor, voice: int) -> Frames:
    return np.concatenate(extractor.features(list(extractor.segments([_voice(voice)]))).utterances)


def _trained(scorer: Scorer) -> Arrays:
    """What a backend that has no model for its options learns from the sample voices."""
    speakers = _Speakers()
    for voice in range(2 * len(_SPEEDS)):
        sessions = np.array_split(_frames(scorer.extractor, voice), 3)
        speakers.append(TrainingSpeaker(str(voice), [[session] for session in sessions]))
    return checked.train(scorer.recipe.create_backend(scorer.registry), speakers)


def _check_backend(scorer: Scorer, shared: Arrays) -> None:
    recipe, registry = scorer.recipe, scorer.registry

    def loaded(arrays: Arrays) -> Backend:
        backend = recipe.create_backend(registry)
        checked.fetch(backend)
        checked.call(backend, backend.load, arrays)
        return backend

    def score(backend: Backend, probes: Sequence[Frames], voiceprints: Sequence[Arrays]) -> Scores:
        prepared, gallery = (
            checked.call(backend, backend.prepare, probes),
            checked.call(backend, backend.pack, voiceprints),
        )
        return checked.score(backend, prepared, gallery, (len(probes), len(voiceprints)))

    backend, second = loaded(shared), round(1_000 / recipe.shift_ms)
    voices = [_frames(scorer.extractor, voice) for voice in range(4)]
    enrolments = [[frames[: 4 * second], frames[4 * second : 12 * second]] for frames in voices]
    probes = [frames[-(2 + voice) * second :] for voice, frames in enumerate(voices)]
    originals = copy.deepcopy(voices)
    voiceprints = [checked.enroll(backend, utterances) for utterances in enrolments]
    scores = score(backend, probes, voiceprints)

    def require_same(others: Scores, otherwise: str) -> None:
        _require(backend, np.allclose(others, scores, rtol=1e-5, atol=1e-3 * scores.std()), otherwise)

    _require(backend, all(map(np.array_equal, voices, originals)), "it changes the frames that it is given")
    own, others = scores.diagonal(), (scores.sum(axis=1) - scores.diagonal()) / (len(voices) - 1)
    _require(backend, (own > others).sum() >= 3, "a voice's own voiceprint does not get the higher score")
    again = [checked.enroll(backend, utterances) for utterances in enrolments]
    require_same(score(backend, probes, again), "it is not repeatable: seed anything random")
    require_same(
        np.vstack([score(backend, [probe], voiceprints) for probe in probes]),
        "a score depends on the other probes in the call",
    )
    require_same(
        np.hstack([score(backend, probes, [voiceprint]) for voiceprint in voiceprints]),
        "a score depends on the other speakers in the gallery",
    )
    saved = [safetensors.numpy.load(safetensors.numpy.save(arrays)) for arrays in (shared, *voiceprints)]
    require_same(score(loaded(saved[0]), probes, saved[1:]), "its scores change once it is saved and loaded")

    briefest = voices[0][second : second + max(second // 6, 1)]
    score(backend, [briefest], [checked.enroll(backend, [briefest]), *voiceprints])
