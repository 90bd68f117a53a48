"""The clips that the release was asked about, under the names that its recorded answers give them."""

from functools import cache

from voices import SAMPLES, SHARED, another_voice, probe, resampled

NETWORK = SHARED / "models" / "campplus-for-tests.onnx"

JOHN, CORI, CALLER, BRIEF = "John", "Cori Weiß-Ōta 李", "Caller", "Brief"

_CLIPS = {
    "john": lambda: probe("john"),
    "cori": lambda: probe("cori"),
    "stranger": lambda: probe("stranger"),
    "caller": lambda: as_caller(probe("cori")),
    "john by telephone": lambda: resampled(probe("john"), 8_000),
    "john, too short": lambda: probe("john", 0, 0.8),
    "conversation": lambda: SAMPLES / "conversation.opus",
}


def as_caller(sound):
    """Cori's voice as that of somebody else, on the telephone."""
    return resampled(another_voice(sound, 0.78), 8_000)


@cache
def clip(name):
    return _CLIPS[name]()


def ask(engine, question):
    """Put a question, as it is recorded, to an engine."""
    names = [question["name"]] if "name" in question else []
    return getattr(engine, question["call"])(*names, clip(question["clip"]), **question["choices"])
