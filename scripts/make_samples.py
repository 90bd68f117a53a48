"""Speak the demo's sample clips with Piper voices. Needs piper-tts and huggingface_hub.

python scripts/make_samples.py python/spkengine/demo/samples
"""

import sys
from functools import cache
from pathlib import Path

import numpy as np
import soundfile
import soxr
from huggingface_hub import hf_hub_download
from piper import PiperVoice

RATE = 16_000
VOICES = {
    "john": "en/en_US/john/medium/en_US-john-medium",
    "cori": "en/en_GB/cori/high/en_GB-cori-high",
    "stranger": "en/en_US/ljspeech/medium/en_US-ljspeech-medium",
}
PASSAGE = (
    "The ferry leaves the harbour just after six, when the gulls are still quiet. "
    "Most mornings I stand by the rail with a flask of ginger tea and watch the fog lift off the marsh. "
    "On the far shore there is a bakery with a yellow door, a chapel, and a shop that mends bicycles. "
    "Nobody hurries there. If you miss the bus, you simply walk up through the orchard, "
    "and you usually arrive before it does. In the evening the same boat brings everyone home again."
)
CLIPS = {
    "enroll/john/passage": ("john", PASSAGE),
    "enroll/cori/passage": ("cori", PASSAGE),
    "probes/john": (
        "john",
        "Good morning. I have come to collect the parcel that was left here on Thursday.",
    ),
    "probes/cori": (
        "cori",
        "Could you open the side gate, please? I am carrying rather a lot of boxes today.",
    ),
    "probes/stranger": (
        "stranger",
        "Hello there. I believe you are expecting me, although we have never met before.",
    ),
}
CONVERSATION = (
    ("john", "Did you manage to find the key to the boat shed, or shall I look again?"),
    ("cori", "I found it under the blue flower pot, exactly where you said it would not be."),
    ("john", "Then we can leave at noon, as long as the wind stays in the west."),
    ("stranger", "Excuse me, is this the right place to wait for the ferry to the island?"),
    ("cori", "It is, but the next one is not for an hour, so you have time for some lunch."),
)


@cache
def voice(name: str) -> PiperVoice:
    hf_hub_download("rhasspy/piper-voices", f"{VOICES[name]}.onnx.json")
    return PiperVoice.load(hf_hub_download("rhasspy/piper-voices", f"{VOICES[name]}.onnx"))


def speak(name: str, text: str) -> np.ndarray:
    pause = np.zeros(RATE // 4, np.float32)
    sentences = [
        soxr.resample(s.audio_float_array, s.sample_rate, RATE) for s in voice(name).synthesize(text)
    ]
    return 0.7 * np.concatenate([part for sentence in sentences for part in (sentence, pause)])


def main(folder: Path) -> None:
    clips = {path: speak(*line) for path, line in CLIPS.items()}
    clips["conversation"] = np.concatenate([speak(*line) for line in CONVERSATION])
    for path, samples in clips.items():
        file = folder / f"{path}.opus"
        file.parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(file, samples, RATE, "OPUS", format="OGG")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
