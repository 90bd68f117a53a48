"""A continuous restricted Boltzmann machine for each speaker."""

from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path

import numpy as np
from pydantic import Field

from spkengine.plugin import Arrays, Backend, Choice, Frames, FrontEnd, Options, Scores, TrainingSet
from spkengine_crbm.machine import Floats, Machine, Reconstructor, fit

_TRAINING_FRAMES = 50_000
_DEVIATIONS = 1.5
_ANYBODY_FRAMES = 512
_HANDICAP = 0.5
_BLOCK = 1_024  # Frames that stay in the cache while every machine reconstructs them.

Gallery = tuple[list[Reconstructor], Floats]


class Crbm(Backend):
    """A continuous restricted Boltzmann machine for each speaker: the least reconstruction error wins."""

    name = "crbm"
    needs_training = True
    models = (Path(__file__).with_name("crbm.safetensors"),)
    front_end = FrontEnd(features=(Choice.of("mfcc", cepstra=32, low_hz=40, high_hz=7_000, deltas=1),))

    class Config(Options):
        hidden: int = Field(32, ge=1, le=1_024, description="Hidden units")
        noise: float = Field(
            0.5, ge=0, le=2, description="The spread of the noise in each unit while it learns"
        )
        steps: int = Field(150, ge=1, le=100_000, description="Updates by contrastive divergence")

    def train(self, speakers: TrainingSet) -> Arrays:
        frames = speakers.sample(_TRAINING_FRAMES)
        return {"centre": frames.mean(axis=0), "spread": np.maximum(frames.std(axis=0), 1e-6)}

    def load(self, shared: Arrays) -> None:
        self._centre, self._spread = shared["centre"], shared["spread"]
        draws = np.random.default_rng(0).standard_normal((_ANYBODY_FRAMES, len(self._centre)), np.float32)
        self._anybody = np.tanh(draws / _DEVIATIONS)

    def enroll(self, utterances: Sequence[Frames]) -> Arrays:
        machine = fit(
            self._states(utterances), self.config.hidden, steps=self.config.steps, noise=self.config.noise
        )
        # Some machines reconstruct anybody well, and would win too often without a handicap.
        allowance = Reconstructor(machine).errors(self._anybody).mean(keepdims=True) * _HANDICAP
        return {name: array.astype(np.float16) for name, array in vars(machine).items()} | {
            "allowance": allowance
        }

    def pack(self, voiceprints: Sequence[Arrays]) -> Gallery:
        machines = (
            Machine(*(one[part.name].astype(np.float32) for part in fields(Machine))) for one in voiceprints
        )
        return list(map(Reconstructor, machines)), np.concatenate([one["allowance"] for one in voiceprints])

    def prepare(self, probes: Sequence[Frames]) -> tuple[Floats, list[int]]:
        """All the probes end to end, so that many short ones cost no more than one long one, and their lengths."""
        return self._states(probes), list(map(len, probes))

    def score(self, probes: tuple[Floats, list[int]], gallery: Gallery) -> Scores:
        (states, lengths), (machines, allowances) = probes, gallery
        blocks, starts = np.split(states, range(_BLOCK, len(states), _BLOCK)), np.cumsum([0, *lengths[:-1]])
        totals = [
            np.add.reduceat(
                np.concatenate([machine.errors(block) for block in blocks], dtype=np.float64), starts
            )
            for machine in machines
        ]
        scores: Scores = allowances - (np.array(totals) / lengths).T
        return scores

    def _states(self, utterances: Sequence[Frames]) -> Floats:
        """Frames squeezed between -1 and 1, where the visible units lie."""
        states: Floats = np.tanh((np.concatenate(utterances) - self._centre) / (self._spread * _DEVIATIONS))
        return states
