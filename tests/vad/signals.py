"""Sounds for testing voice activity detectors. They share no code with those that train the gate."""

import numpy as np
from scipy import linalg, signal

RATE = 16_000


def noise(rng, length, colour):
    white = rng.standard_normal(length)
    if colour == "rumble":
        return signal.lfilter([1], [1, -0.9], white)
    slope = {"blue": -1, "white": 0, "pink": 1, "brown": 2}[colour]
    hz = np.maximum(np.fft.rfftfreq(length, 1 / RATE), 10)
    return np.fft.irfft(np.fft.rfft(white) * hz ** (-slope / 2), length)


def non_speech(rng, seconds):
    """One clip of each kind, by name."""
    time = np.arange(int(seconds * RATE)) / RATE

    def sine(hz):
        return np.sin(2 * np.pi * np.cumsum(np.broadcast_to(hz, time.shape)) / RATE)

    def saw(hz, harmonics=10):
        return sum(sine(n * hz) * (n * hz < RATE / 2) / n for n in range(1, harmonics + 1))

    def stepped(values, period):
        return rng.choice(values, int(seconds / period) + 2)[(time / period).astype(int)]

    def any_noise():
        return noise(rng, len(time), rng.choice(["blue", "white", "pink", "brown", "rumble"]))

    beat, rate = rng.uniform(0.15, 0.5), rng.uniform(2, 6)
    scale = rng.uniform(110, 330) * 2 ** (np.array([0, 2, 4, 5, 7, 9, 11, 12]) / 12)
    tune, within = stepped(scale, beat), time % beat
    keys = sine(stepped([697, 770, 852, 941], beat)) + sine(stepped([1209, 1336, 1477], beat))
    clips = {
        "steady noise": any_noise(),
        "noise bursts": any_noise() * (sine(rate) > 0),
        "swaying noise": any_noise() * (1 + sine(rate)),
        "random bursts": any_noise() * stepped([0, 0.1, 0.5, 1], beat / 2),
        "hum": saw(rng.choice([50, 60, 100, 120])),
        "pulsed buzz": saw(rng.uniform(90, 240), 25) * np.maximum(sine(rate), 0),
        "tone": sine(rng.uniform(100, 3000)),
        "beeps": sine(rng.uniform(300, 3000)) * (within < 0.6 * beat),
        "dialling": keys * (within < 0.6 * beat),
        "ringing": (sine(440) + sine(480)) * (time % 3 < 2),
        "siren": saw(rng.uniform(600, 1000) + 300 * sine(rng.uniform(0.3, 4)), rng.choice([1, 4])),
        "chirps": sine(100 * 50 ** (time / rng.uniform(0.2, 5) % 1)),
        "melody": saw(tune * (1 + 0.01 * sine(5.5)), 6) * np.sin(np.pi * within / beat) ** 0.5,
        "plucked chords": (saw(tune, 6) + saw(tune * 1.26, 6) + saw(tune * 1.5, 6)) * np.exp(-6 * within),
        "drums": sine(60) * np.exp(-15 * within)
        + 0.3 * noise(rng, len(time), "white") * np.exp(-30 * within),
        "clicks": (rng.random(len(time)) < rate / RATE) * 1.0,
    }
    # A short clip may hold no burst or click at all.
    return {name: (0.3 * clip / (np.abs(clip).max() or 1)).astype(np.float32) for name, clip in clips.items()}


def under_thumps(rng, speech, louder_db):
    """`speech` beside somebody who breathes on the microphone: a rumble that swells and fades."""
    rumble = signal.sosfilt(signal.butter(3, 150, fs=RATE, output="sos"), rng.standard_normal(len(speech)))
    swells = rng.standard_normal(3 * len(speech) // RATE + 2)
    rumble *= np.exp(np.interp(np.arange(len(speech)), np.linspace(0, len(speech), len(swells)), swells))
    return (speech + rumble * speech.std() / rumble.std() * 10 ** (louder_db / 20)).astype(np.float32)


def whispered(rng, speech, order=16):
    """Each 10 ms of `speech` made again from noise, through that moment's LPC filter."""
    padded, window = np.pad(speech.astype(np.float64), (120, 400)), np.hamming(400)
    source, whisper = rng.standard_normal(len(speech)), np.zeros(order + len(speech))
    for start in range(0, len(speech), 160):
        frame = padded[start : start + 400] * window
        lags = np.correlate(np.pad(frame, (0, order)), frame) / 160
        lags[0] = lags[0] * (1 + 1e-6) + 1e-14
        predictor = linalg.solve_toeplitz(lags[:-1], lags[1:])
        poles, gain = np.append(1, -predictor), np.sqrt(lags[0] - predictor @ lags[1:])
        state = signal.lfiltic([1], poles, whisper[start : start + order][::-1])
        piece, _ = signal.lfilter([1], poles, gain * source[start : start + 160], zi=state)
        whisper[order + start : order + start + 160] = piece
    return whisper[order:].astype(np.float32)


def reverberant(rng, speech, rt60=0.7):
    """As heard from far off: echoes only."""
    time = np.arange(int(rt60 * RATE)) / RATE
    impulse = rng.standard_normal(len(time)) * 10 ** (-3 * time / rt60)
    return signal.fftconvolve(speech, impulse / np.linalg.norm(impulse))[: len(speech)].astype(np.float32)


def landline(speech):
    """300-3400 Hz, in the 8 bits of mu-law."""
    band = signal.sosfilt(signal.butter(6, [300, 3400], "band", fs=RATE, output="sos"), speech)
    narrow = signal.resample_poly(band, 1, 2)
    code = np.round(127 * np.log1p(255 * np.abs(narrow)) / np.log(256)) / 127
    return signal.resample_poly(np.sign(narrow) * (256**code - 1) / 255, 2, 1).astype(np.float32)


def with_pauses(rng, pieces, background, snr_db):
    """`pieces` of speech between pauses of 0.5-2 s, in `background` noise: the samples, and the truth per 10 ms."""
    parts, truth = [], []
    for piece in (*pieces, pieces[0][:0]):
        pause, ticks = int(rng.integers(50, 201)), len(piece) // 160
        parts += [np.zeros(160 * pause), piece[: 160 * ticks]]
        truth += [False] * pause + [True] * ticks
    clean = np.concatenate(parts)
    background = np.resize(background, len(clean))
    gain = np.concatenate(pieces).std() / background.std() * 10 ** (-snr_db / 20)
    return (clean + gain * background).astype(np.float32), np.array(truth)


def trimmed(speech):
    """Clean `speech` without its pauses: what lies within 100 ms of a moment that is well above them."""
    ticks = speech[: len(speech) // 160 * 160].reshape(-1, 160)
    power = ticks.var(axis=1)
    quiet, loud = np.quantile(power, [0.05, 0.95])
    above = power > max(loud / 1000, np.sqrt(quiet * loud))
    return ticks[np.convolve(above, np.ones(21), "same") > 0].ravel()
