"""Measuring how well a model tells speakers apart."""

from spkengine.evaluation.evaluate import evaluate
from spkengine.evaluation.metrics import Evaluation, Figure

__all__ = ["Evaluation", "Figure", "evaluate"]
