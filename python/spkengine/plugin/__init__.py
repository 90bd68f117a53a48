"""All that a plugin needs, besides `spkengine.kernels`."""

from spkengine.arrays import SAMPLE_RATE, TICK, Arrays, Frames, Mask, Samples, Scores, Spans
from spkengine.config import Choice, FrontEnd, Options
from spkengine.errors import ModelError
from spkengine.jobs import parallel
from spkengine.plugin.batches import map_batches
from spkengine.plugin.contracts import Backend, Feature, Framing, Plugin, TrainingSet, TrainingSpeaker, Vad
from spkengine.plugin.embeddings import EmbeddingBackend, Survey
from spkengine.plugin.hooks import hookimpl
from spkengine.plugin.vectors import VectorBackend, Vectors, unit

__all__ = [
    "SAMPLE_RATE",
    "TICK",
    "Arrays",
    "Backend",
    "Choice",
    "EmbeddingBackend",
    "Feature",
    "Frames",
    "Framing",
    "FrontEnd",
    "Mask",
    "ModelError",
    "Options",
    "Plugin",
    "Samples",
    "Scores",
    "Spans",
    "Survey",
    "TrainingSet",
    "TrainingSpeaker",
    "Vad",
    "VectorBackend",
    "Vectors",
    "hookimpl",
    "map_batches",
    "parallel",
    "unit",
]
