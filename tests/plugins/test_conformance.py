import itertools

import numpy as np
import pytest

from spkengine import kernels
from spkengine.conformance import check
from spkengine.errors import PluginError
from spkengine.plugin import Choice, Feature, FrontEnd, Vad
from spkengine.plugin.registry import Registry
from toy_plugins import Means, spoilt

BUILT_IN = [entry.plugin for entry in Registry().entries() if entry.package == "spkengine"]


@pytest.mark.parametrize("plugin", [*BUILT_IN, Means], ids=lambda plugin: plugin.name)
def test_ours_conform(plugin):
    check(plugin)


class Forgetful(Means):
    """Keeps part of a voiceprint in itself."""

    offset = 0

    def enroll(self, utterances):
        self.offset = 100
        return super().enroll(utterances)

    def score(self, probes, gallery):
        return super().score(probes, gallery) + self.offset


class Greedy(Means):
    def enroll(self, utterances):
        utterances[0] += 1
        return super().enroll(utterances)


class AllSpeech(Vad):
    name = "all"

    def detect(self, samples):
        return np.ones(len(samples) // 160, bool)


@pytest.mark.parametrize(
    ("plugin", "fault"),
    [
        (spoilt(lambda scores: -scores), "higher score"),
        (spoilt(lambda scores: scores * np.nan), "NaN"),
        (spoilt(lambda scores, calls=itertools.count(): scores + next(calls)), "not repeatable"),  # noqa: B008
        (spoilt(lambda scores: scores - scores.mean(axis=0)), "other probes"),
        (spoilt(lambda scores: scores - scores.mean(axis=1, keepdims=True)), "other speakers"),
        (Forgetful, "saved and loaded"),
        (Greedy, "changes the frames"),
        (AllSpeech, "pause for speech"),
    ],
)
def test_each_fault_is_found(plugin, fault):
    with pytest.raises(PluginError, match=fault):
        check(plugin)


def test_a_backend_is_checked_with_a_feature_that_is_not_installed():
    class Bands(Feature):
        name = "bands"

        def extract(self, samples, framing):
            cut = {"frame_ms": framing.frame_ms, "shift_ms": framing.shift_ms, "high_hz": framing.high_hz}
            return kernels.mfcc(samples, framing.sample_rate, **cut)

    class Banded(Means):
        front_end = FrontEnd(features=(Choice.of("bands"),))

    check(Banded, plugins=[Bands], power=1)
    with pytest.raises(PluginError, match="no feature named 'bands'"):
        check(Banded)
