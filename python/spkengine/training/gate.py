"""Train the speech gate from folders of speech, noise and impulse responses."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from safetensors.numpy import save

from spkengine import audio
from spkengine.arrays import SAMPLE_RATE, Arrays, Samples
from spkengine.errors import ArgumentError
from spkengine.files import Output
from spkengine.jobs import Progress, checkpoint, tracked
from spkengine.kernels import time_delay_inputs
from spkengine.training import augment, gate_scenes
from spkengine.training.augment import Rng
from spkengine.training.gate_network import Learner
from spkengine.training.gate_scenes import Mixer, Take, Tape

STEPS = 8000

_FLOORS = 500
_BATCH_FRAMES = 3600
_SCENE_FRAMES = (26, 50, 76, 100, 150, 150, 200, 200, 300)
_PEAK_RATE = 6e-3
_FALSE_ALARM_COST = 2


def record_tapes(
    rng: Rng,
    speech_files: Sequence[Path],
    noises: Sequence[Samples],
    impulses: Sequence[Samples],
    progress: Progress | None,
) -> tuple[Tape, Tape, Tape]:
    """Tapes of speech (each file as it is, and altered), of about as much other sound, and of noise floors."""

    def record(job: tuple[Path, Rng]) -> tuple[list[Take], list[Take]]:
        samples, own = audio.read(job[0]), job[1]
        if len(samples) < SAMPLE_RATE // 4:
            return [], []
        count = 1 + len(samples) // (gate_scenes.CLIP_SECONDS * SAMPLE_RATE)
        return (
            [gate_scenes.speech_take(samples), gate_scenes.altered_speech_take(own, samples, impulses)],
            [gate_scenes.sound_take(own, noises, impulses, samples) for _ in range(count)],
        )

    # A generator for each file, so that the tapes do not depend on the threads.
    jobs = list(zip(speech_files, rng.spawn(len(speech_files)), strict=True))
    takes = list(tracked(record, jobs, "Preparing sounds", progress))
    speech = [take for spoken, _ in takes for take in spoken]
    if not any(labels.any() for _, labels in speech):
        raise ArgumentError("the speech folder holds no speech to train the gate on")
    return (
        Tape.join(speech),
        Tape.join(take for _, sounds in takes for take in sounds),
        Tape.join(gate_scenes.floor_take(rng) for _ in range(min(len(speech), _FLOORS))),
    )


def fit(rng: Rng, mixer: Mixer, steps: int, progress: Progress | None) -> Arrays:
    """Minimise cross-entropy on fresh scenes, and give the weights as float16."""
    learner = Learner(rng)
    for step in range(steps):
        checkpoint()
        # Scenes of many lengths teach the network to decide near the ends of a clip, and on one word.
        frames = int(rng.choice(_SCENE_FRAMES))
        scenes = mixer.mix(_BATCH_FRAMES // frames, frames)
        log_odds = learner.forward(np.array(list(map(time_delay_inputs, scenes.log_mel))))
        belief = 0.5 + 0.5 * np.tanh(log_odds / 2)
        slope = belief - scenes.speech.reshape(len(belief), -1, 2).mean(axis=2, dtype=np.float32)
        slope[scenes.talking :] *= _FALSE_ALARM_COST
        rate = _PEAK_RATE * min((step + 1) / 200, 1, 1.5 * (1 - step / steps))
        learner.update(learner.backward(slope / slope.size), rate)
        mixer.remember(scenes.sound_starts[scenes.talking :][belief[scenes.talking :].max(axis=1) > 0.3])
        if progress:
            progress("Training", step + 1, steps)
    return {name: array.astype(np.float16) for name, array in learner.arrays.items()}


def train_gate(
    speech_folder: Path,
    noise_folder: Path,
    impulses_folder: Path,
    out: Path,
    progress: Progress | None = None,
    *,
    steps: int = STEPS,
    seed: int = 0,
    replace: bool = False,
) -> None:
    """Write weights for the gate's `weights` option to `out`, and over older ones only with `replace`.

    The speech should be fairly clean utterances, each a few seconds long, since it is labelled by its level.
    Nobody may speak in the noise. All of it is held in memory, as mel powers.
    """
    if steps < 1 or seed < 0:
        raise ArgumentError(f"steps must be at least 1 and seed at least 0, not {steps} and {seed}")
    file = Output(out, inputs=[speech_folder, noise_folder, impulses_folder], replace=replace)
    rng = np.random.default_rng(seed)
    noises, impulses = augment.load_folder(noise_folder), augment.load_folder(impulses_folder)
    tapes = record_tapes(rng, audio.audio_files(speech_folder), noises, impulses, progress)
    file.write(save(fit(rng, Mixer(rng, *tapes), steps, progress)))
