"""The maths of spkengine, computed in Rust: for plugins, and for people who want only the maths.

Arrays are float32 with a row per frame; other real types and layouts are converted. All but the briefest
calls release the GIL. They give the same result at any thread count, and raise `ArgumentError` for input they
cannot use.
"""

from spkengine.kernels.clustering import Clustering, kmeans, lbg
from spkengine.kernels.features import (
    deltas,
    fbank,
    frame_count,
    frame_energy,
    frame_samples,
    lpc,
    lpcc,
    mfcc,
    remove_local_mean,
    running_max,
    spectrogram,
)
from spkengine.kernels.mixtures import Gmm, GmmStats, fit_gmm
from spkengine.kernels.networks import (
    Block,
    Convolution,
    Dense,
    DenseStack,
    MaskedBlock,
    MaskedLayer,
    Network,
    Normed,
    SpeakerNetwork,
    TimeDelayNetwork,
    TimeFilter,
    time_delay_inputs,
)
from spkengine.kernels.noise import denoise, ltsd, noise_spectrum
from spkengine.kernels.runtime import (
    instruction_set,
    instruction_sets,
    peak_multiply_adds,
    set_instruction_set,
    set_threads,
    threads,
)
from spkengine.kernels.scoring import CodebookGallery, GmmGallery, VectorGallery, best_path, quantize
from spkengine.kernels.summary import peak_and_mean, top_moments

__all__ = [
    "Block",
    "Clustering",
    "CodebookGallery",
    "Convolution",
    "Dense",
    "DenseStack",
    "Gmm",
    "GmmGallery",
    "GmmStats",
    "MaskedBlock",
    "MaskedLayer",
    "Network",
    "Normed",
    "SpeakerNetwork",
    "TimeDelayNetwork",
    "TimeFilter",
    "VectorGallery",
    "best_path",
    "deltas",
    "denoise",
    "fbank",
    "fit_gmm",
    "frame_count",
    "frame_energy",
    "frame_samples",
    "instruction_set",
    "instruction_sets",
    "kmeans",
    "lbg",
    "lpc",
    "lpcc",
    "ltsd",
    "mfcc",
    "noise_spectrum",
    "peak_and_mean",
    "peak_multiply_adds",
    "quantize",
    "remove_local_mean",
    "running_max",
    "set_instruction_set",
    "set_threads",
    "spectrogram",
    "threads",
    "time_delay_inputs",
    "top_moments",
]
