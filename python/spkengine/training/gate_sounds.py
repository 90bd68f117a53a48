"""Made-up sounds that are not speech, far more varied than any folder of noise.

Each maker takes a generator and a length, and gives about that many samples, at any level.
"""

from collections.abc import Callable

import numpy as np

from spkengine.arrays import SAMPLE_RATE, Samples
from spkengine.training import augment
from spkengine.training.augment import Curve, Rng, log_uniform

_TABLE = 4096


def _seconds(length: int) -> Samples:
    return np.arange(length, dtype=np.float32) / np.float32(SAMPLE_RATE)


def _count(seconds: float) -> int:
    return max(int(seconds * SAMPLE_RATE), 32)


def _line(points: Curve, length: int) -> Curve:
    """`points` spread evenly over `length` samples, and joined."""
    return np.interp(np.linspace(0, len(points) - 1, length), np.arange(len(points)), points)


def _wander(rng: Rng, length: int, rate_hz: float) -> Curve:
    """A random line of about unit deviation that turns `rate_hz` times a second."""
    return _line(rng.standard_normal(int(length / SAMPLE_RATE * rate_hz) + 2), length)


def _timbre(rng: Rng) -> Curve:
    """The amplitudes of harmonics: a sine, a square, a saw or anything between."""
    number = np.arange(1, 1 + rng.choice([1, 3, 8, 30, 150, 150]))
    amplitudes = number ** -rng.uniform(0.2, 2) * np.exp(rng.normal(0, rng.choice([0, 0.4, 1]), len(number)))
    if rng.random() < 0.25:
        amplitudes[1::2] = 0
    return np.asarray(amplitudes)


def _oscillate(hz: Curve, timbre: Curve) -> Samples:
    """A periodic wave whose pitch follows `hz`, sample by sample."""
    harmonics = timbre[: max(int(SAMPLE_RATE / 2 / hz.mean()), 1)]
    table = np.fft.irfft(np.append(0, harmonics * -1j), _TABLE).astype(np.float32)
    phase = np.cumsum(hz * (_TABLE / SAMPLE_RATE)).astype(np.int64)
    return np.asarray(table[phase % _TABLE] / augment.rms(table))


def _envelope(length: int, attack: float, release: float, decay: float = 0) -> Samples:
    """Straight ramps of so many seconds at the ends, over an exponential decay of `decay` per second."""
    time = _seconds(length)
    ramps = np.minimum(np.minimum(time / attack, time[::-1] / release), 1)
    return np.asarray(ramps * np.exp(-np.minimum(decay * time, 20)), np.float32)


def _resonances(rng: Rng) -> tuple[Curve, Curve]:
    """The frequencies and gains of a body or a throat with a few peaks."""
    hz = np.geomspace(40, SAMPLE_RATE / 2, 120)
    gain_db = rng.uniform(-5, 3) * np.log2(hz / 1000)
    for _ in range(rng.integers(1, 6)):
        distance = np.log(hz / log_uniform(rng, 200, 6000)) / log_uniform(rng, 0.05, 0.5)
        gain_db += rng.uniform(6, 28) / (1 + distance**2)
    return hz, gain_db


def _scatter(rng: Rng, length: int, event: Callable[[], Samples], period: float, jitter: float) -> Samples:
    """Add events about every `period` seconds, in runs with rests between."""
    sound = np.zeros(length, np.float32)
    start, rests = int(rng.uniform(0, min(period, 0.5)) * SAMPLE_RATE), rng.choice([0, 0, 0.1, 0.3])
    while start < length:
        piece = event()[: length - start]
        sound[start : start + len(piece)] += piece
        start += _count(period * np.exp(rng.normal(0, jitter)) + (rng.random() < rests) * rng.random())
    return sound


def _pulses(rng: Rng, length: int) -> Curve:
    """A loudness that is switched, swayed or shaken."""
    phase = _seconds(length) * log_uniform(rng, 0.4, 14) + rng.random()
    if rng.random() < 0.4:
        phase = phase + rng.uniform(0, 0.5) * _wander(rng, length, 3)
    match rng.integers(5):
        case 0:
            return np.where(phase % 1 < rng.uniform(0.15, 0.85), 1, rng.choice([0, 0, 0.03, 0.2]))
        case 1:
            return np.asarray(np.abs(np.sin(np.pi * phase)) ** log_uniform(rng, 0.5, 4))
        case 2:
            return np.asarray(np.exp(-(phase % 1) * log_uniform(rng, 2, 15)))
        case 3:
            return (_wander(rng, length, log_uniform(rng, 2, 16)) + rng.random()).clip(0)
        case _:
            return np.asarray(np.exp(_wander(rng, length, log_uniform(rng, 1, 25)) * rng.uniform(0.3, 1.5)))


def steady_noise(rng: Rng, length: int) -> Samples:
    """Noise of any colour, or in any band."""
    noise = augment.coloured_noise(rng, length, rng.uniform(-1, 2.5))
    match rng.integers(5):
        case 0:
            return augment.equalise(noise, *_resonances(rng))
        case 1:
            low = log_uniform(rng, 60, 3000)
            return augment.band_pass(noise, low, low * log_uniform(rng, 1.2, 12))
        case 2:
            return augment.random_eq(rng, noise, 8)
        case _:
            return noise


def pulsed_noise(rng: Rng, length: int) -> Samples:
    """One or two noises that come and go."""
    layers = [steady_noise(rng, length) for _ in range(rng.choice([1, 1, 2]))]
    return np.asarray(sum(x / augment.rms(x) * _pulses(rng, length) for x in layers), np.float32)


def hum(rng: Rng, length: int) -> Samples:
    """Mains, a fan or a buzzer: one pitch, held."""
    hz = rng.choice([50, 60, 100, 120, log_uniform(rng, 40, 400), log_uniform(rng, 80, 2000)])
    drift = rng.choice([0, 0.003, 0.02]) * _wander(rng, length, 2)
    sound = _oscillate(hz * np.exp(drift), _timbre(rng))
    if rng.random() < 0.4:
        sound = augment.equalise(sound, *_resonances(rng))
    return (sound * _pulses(rng, length)).astype(np.float32) if rng.random() < 0.5 else sound


def beeps(rng: Rng, length: int) -> Samples:
    """Alarms, ring tones, Morse and dialling."""
    timbre = _timbre(rng) if rng.random() < 0.5 else np.ones(1)
    low, high = (650, 1700) if rng.random() < 0.3 else (100, 4000)
    tones, period = rng.integers(1, 4), log_uniform(rng, 0.07, 1.5)
    chords = [[log_uniform(rng, low, high) for _ in range(tones)] for _ in range(rng.choice([1, 2, 12]))]
    duty, ramp, jitter = rng.uniform(0.2, 1), log_uniform(rng, 1e-4, 0.03), rng.choice([0, 0, 0.4])

    def beep() -> Samples:
        size = _count(period * duty * np.exp(rng.normal(0, jitter)))
        chord = sum(_oscillate(np.full(size, hz), timbre) for hz in chords[rng.integers(len(chords))])
        return chord * _envelope(size, ramp, ramp)

    return _scatter(rng, length, beep, period, jitter)


def sweeps(rng: Rng, length: int) -> Samples:
    """Sirens, chirps and whistles."""
    phase = _seconds(length) * log_uniform(rng, 0.1, 8) + rng.random()
    match rng.integers(4):
        case 0:
            course = np.sin(2 * np.pi * phase)
        case 1:
            course = (2 * (phase % 1) - 1) * rng.choice([-1, 1])
        case 2:
            course = np.sign(np.sin(2 * np.pi * phase))
        case _:
            course = _wander(rng, length, log_uniform(rng, 1, 8)) / 2
    hz = log_uniform(rng, 110, 2500) * np.exp(course * log_uniform(rng, 0.08, 1.6))
    sound = _oscillate(np.minimum(hz, 7900), _timbre(rng))
    return (sound * _pulses(rng, length)).astype(np.float32) if rng.random() < 0.4 else sound


def knocks(rng: Rng, length: int) -> Samples:
    """Ticks, steps, drums, bells and clatter: things that are struck and ring."""
    ring, noisy = log_uniform(rng, 0.02, 1.5), rng.choice([0, 0.3, 1, 10])
    size, pitch = _count(ring), log_uniform(rng, 60, 2500)

    def strike() -> Samples:
        time = _seconds(size)
        sound = steady_noise(rng, size) * np.exp(-time * (rng.uniform(5, 15) / ring))
        sound *= noisy / augment.rms(sound)
        for _ in range(rng.integers(1, 7)):
            hz = min(pitch * log_uniform(rng, 1, 7), 7900)
            sound += np.sin(2 * np.pi * hz * time) * np.exp(-time * (rng.uniform(4, 12) / ring))
        return np.asarray(sound, np.float32)

    strikes, spread = [strike() for _ in range(rng.integers(1, 6))], rng.random()

    def any_strike() -> Samples:
        return strikes[int(rng.integers(len(strikes)))] * float(np.exp(rng.normal(0, spread)))

    return _scatter(rng, length, any_strike, log_uniform(rng, 0.04, 1), rng.choice([0, 0.1, 0.7]))


def _part(rng: Rng, length: int, beat: float, key: float) -> Samples:
    """One instrument's notes."""
    timbre, root = _timbre(rng), key * 2.0 ** rng.choice([0, 1, 1, 2, 2, 3])
    attack, release = log_uniform(rng, 0.001, 0.12), log_uniform(rng, 0.003, 0.15)
    decay, hold = rng.choice([0, 0, 1, 3, 8]), log_uniform(rng, 0.5, 2)
    vibrato, scoop = rng.choice([0, 0, 0.008, 0.03]), rng.choice([0, 0, 0, 0.1])
    chord = [[0], [0], [0], [0, 7], [0, 4, 7], [0, 3, 7]][rng.integers(6)]
    darkens = rng.random() < 0.3

    def note() -> Samples:
        size = _count(beat * hold * rng.choice([1, 1, 1, 2]))
        time = _seconds(size)
        hz = root * 2 ** (rng.integers(15) / 12) * (1 + vibrato * np.sin(35 * time) - scoop / (1 + 30 * time))
        sound = sum(_oscillate(hz * 2 ** (step / 12), timbre) for step in chord)
        if darkens:  # A plucked string loses its high harmonics first.
            sound = sound * np.exp(-10 * time) + _oscillate(hz, timbre[:3])
        return np.asarray(sound * _envelope(size, attack, release, decay) * rng.uniform(0.5, 1), np.float32)

    part = _scatter(rng, length, note, beat, rng.choice([0, 0, 0.4]))
    return augment.equalise(part, *_resonances(rng)) if rng.random() < 0.4 else part


def music(rng: Rng, length: int) -> Samples:
    """Up to three instruments, with or without drums."""
    beat, key = log_uniform(rng, 0.1, 0.6), log_uniform(rng, 55, 130)
    parts = [_part(rng, length, beat * 2**n, key) for n in range(rng.choice([1, 1, 2, 3]))]
    if rng.random() < 0.3:
        parts.append(knocks(rng, length))
    return np.asarray(sum(part / augment.rms(part) * rng.uniform(0.3, 1) for part in parts), np.float32)


def _calls(rng: Rng, length: int, pitch: float, duration: float, breath: float) -> Samples:
    """One creature's cry, again and again. Unlike a talker's, its throat makes the same move each time."""
    timbre = np.arange(1, 100) ** -rng.uniform(0.3, 1.5) if pitch < 1200 else _timbre(rng)
    course = rng.normal(0, log_uniform(rng, 0.04, 0.4), rng.integers(2, 6))
    attack, release = duration * log_uniform(rng, 0.02, 0.5), duration * log_uniform(rng, 0.1, 0.8)
    rough, tremor, tremor_hz = rng.choice([0.003, 0.02, 0.08]), rng.choice([0, 0, 0.7]), rng.uniform(6, 40)
    hz, gain_db = _resonances(rng)
    opening, vary = log_uniform(rng, 0.6, 1.6), rng.uniform(0.02, 0.25)

    def call() -> Samples:
        size = _count(duration * np.exp(rng.normal(0, 1.5 * vary)))
        bend = _line(course + rng.normal(0, vary / 2, len(course)), size) + rough * _wander(rng, size, 200)
        voice = _oscillate(np.minimum(pitch * np.exp(bend + rng.normal(0, vary / 2)), 7900), timbre)
        source = (1 - breath) * voice + breath * rng.standard_normal(size, np.float32)
        shut, wide = (augment.equalise(source, hz * shift, gain_db) for shift in (1, opening))
        mouth = np.sin(np.linspace(0, rng.uniform(1.5, 3.1), size, dtype=np.float32))
        sound = (shut + mouth * (wide - shut)) * (1 + tremor * np.sin(2 * np.pi * tremor_hz * _seconds(size)))
        return np.asarray(sound * _envelope(size, attack, release) * rng.uniform(0.4, 1), np.float32)

    return _scatter(rng, length, call, duration * log_uniform(rng, 1.1, 3.5), rng.uniform(0.03, 0.4))


def cries(rng: Rng, length: int) -> Samples:
    """Barks, mews, bleats, caws, laughs and wails."""
    pitch = log_uniform(rng, 250, 1200) if rng.random() < 0.7 else log_uniform(rng, 70, 250)
    return _calls(rng, length, pitch, log_uniform(rng, 0.08, 1.8), rng.choice([0.01, 0.05, 0.2, 0.5]))


def birds(rng: Rng, length: int) -> Samples:
    """Tweets, squeaks and drips."""
    return _calls(rng, length, log_uniform(rng, 700, 5000), log_uniform(rng, 0.03, 0.4), 0.01)


def breaths(rng: Rng, length: int) -> Samples:
    """Panting, coughs, snores, sawing and scrubbing."""
    pitch, duration = log_uniform(rng, 25, 250), log_uniform(rng, 0.1, 1.3)
    return _calls(rng, length, pitch, duration, rng.choice([0.3, 0.7, 1, 1]))


def engines(rng: Rng, length: int) -> Samples:
    """Motors, creaks and insects: a buzz of changing pitch in a body that does not change."""
    bend = _wander(rng, length, log_uniform(rng, 0.5, 6)) * log_uniform(rng, 0.03, 0.4)
    buzz = _oscillate(log_uniform(rng, 15, 400) * np.exp(bend), np.arange(1, 400) ** -rng.uniform(0, 1.2))
    sound = buzz + rng.standard_normal(length, np.float32) * log_uniform(rng, 0.01, 1)
    if rng.random() < 0.6:
        sound = (sound * _pulses(rng, length)).astype(np.float32)
    return augment.equalise(sound, *_resonances(rng))


def larynx(rng: Rng, length: int, pitch: float) -> Samples:
    """A buzz with a flat spectrum that wavers about `pitch`, and is more or less rough and breathy."""
    bend = _wander(rng, length, log_uniform(rng, 1, 8)) * log_uniform(rng, 0.03, 0.25)
    bend += _wander(rng, length, 200) * log_uniform(rng, 0.003, 0.1)
    buzz = _oscillate(pitch * np.exp(bend), np.ones(200))
    return buzz + rng.standard_normal(length, np.float32) * log_uniform(rng, 0.05, 1.5)


def _loud_piece(rng: Rng, speech: Samples, seconds: float) -> Samples:
    return max((augment.excerpt(rng, speech, _count(seconds)) for _ in range(4)), key=augment.rms)


def moans(rng: Rng, length: int, speech: Samples) -> Samples:
    """Lowing, howling and groaning: moments of a real throat, drawn out far longer than a talker would."""
    pitch, duration = log_uniform(rng, 50, 600), log_uniform(rng, 0.6, 2.5)
    throat = augment.change_speed(speech[: 2 * length], log_uniform(rng, 0.6, 1.4))

    def moan() -> Samples:
        size = _count(duration * rng.uniform(0.8, 1.2))
        sound = augment.vocode(_loud_piece(rng, throat, rng.uniform(0.05, 0.2)), larynx(rng, size, pitch))
        return sound * _envelope(size, rng.uniform(0.02, 0.3), rng.uniform(0.05, 0.4))

    return _scatter(rng, length, moan, duration * rng.uniform(1, 1.8), 0.15)


def hoots(rng: Rng, length: int, speech: Samples) -> Samples:
    """Grunts, clucks and laughs: one scrap of a real voice, larger or smaller, over and over."""
    scrap = _loud_piece(rng, speech, rng.uniform(0.08, 0.25))
    scrap = scrap * _envelope(len(scrap), rng.uniform(0.005, 0.04), rng.uniform(0.02, 0.1))
    speed = log_uniform(rng, 0.4, 2.2)

    def hoot() -> Samples:
        return augment.change_speed(scrap, speed * rng.uniform(0.88, 1.12)) * rng.uniform(0.4, 1)

    return _scatter(rng, length, hoot, len(scrap) / SAMPLE_RATE / speed * log_uniform(rng, 1, 3), 0.2)


def wrong_speed(rng: Rng, length: int, speech: Samples) -> Samples:
    """Growls and chatter: speech played so slowly or so fast that no person could be its source."""
    speed = log_uniform(rng, 2.2, 3.5) if rng.random() < 0.35 else log_uniform(rng, 0.25, 0.5)
    return augment.change_speed(augment.excerpt(rng, speech, int(length * speed)), speed)


def rhythm(rng: Rng, length: int, speech: Samples) -> Samples:
    """Noise or hum that rises and falls as `speech` does."""
    loudness = augment.excerpt(rng, speech, length // 320 * 320).reshape(-1, 320).std(axis=1)
    carrier = (hum if rng.random() < 0.3 else steady_noise)(rng, length)
    return (carrier * _line(loudness, length)).astype(np.float32)


FROM_SPEECH: tuple[Callable[[Rng, int, Samples], Samples], ...] = (moans, hoots, wrong_speed, rhythm)
"""Sounds with the texture or the rhythm of speech, which is their third argument, that are not speech."""

SOUNDS: tuple[Callable[[Rng, int], Samples], ...] = (
    *(steady_noise, pulsed_noise, pulsed_noise, hum, beeps, sweeps, knocks, knocks),
    *(music, music, music, cries, cries, cries, birds, breaths, engines),
)
"""Those that are most like speech stand more than once, to be drawn more often."""
