"""Measuring how well a model tells speakers apart."""

from spkengine.evaluation.systems import evaluate
from spkengine.evaluation.metrics import Evaluation, Figure

__all__ = ["Evaluation", "Figure", "evaluate"]
