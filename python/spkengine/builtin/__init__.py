"""The plugins that come with spkengine, offered through the same hooks as any other."""

from spkengine.builtin.compact import Compact
from spkengine.builtin.features import Fbank, Lpc, Lpcc, Mfcc, Waveform
from spkengine.builtin.gate import Gate
from spkengine.builtin.gmm import Gmm
from spkengine.builtin.gmm_ubm import GmmUbm
from spkengine.builtin.vads import EnergyVad, LtsdVad
from spkengine.builtin.vq import Vq
from spkengine.plugin import Backend, Feature, Vad, hookimpl


@hookimpl
def spkengine_vads() -> list[type[Vad]]:
    return [Gate, EnergyVad, LtsdVad]


@hookimpl
def spkengine_features() -> list[type[Feature]]:
    return [Mfcc, Fbank, Lpc, Lpcc, Waveform]


@hookimpl
def spkengine_backends() -> list[type[Backend]]:
    return [Compact, GmmUbm, Gmm, Vq]
