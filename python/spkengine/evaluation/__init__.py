"""Measuring how well a model tells speakers apart."""

from spkengine.evaluation.der import DiarizationErrors, DiarizationEvaluation
from spkengine.evaluation.metrics import Evaluation, Figure
from spkengine.evaluation.systems import evaluate

__all__ = ["DiarizationErrors", "DiarizationEvaluation", "Evaluation", "Figure", "evaluate"]
