"""The command that shows the product on sample voices."""

from spkengine.cli import options as o
from spkengine.cli import output


def demo(store: o.Store = None, as_json: o.Json = False) -> None:
    """Try it on synthetic sample voices, in a throw-away store. Your own store is not touched."""
    from spkengine.demo import SAMPLES, sample_engine
    from spkengine.results import Identification, Verification

    probes = SAMPLES / "probes"
    with sample_engine() as engine:
        people = ", ".join(f"{one.name} ({one.speech_seconds:.0f} s)" for one in engine.speakers())
        steps: dict[str, Verification | Identification] = {
            "John claims to be john": engine.verify("john", probes / "john.opus"),
            "A stranger claims to be cori": engine.verify("cori", probes / "stranger.opus"),
            "Cori speaks, and claims nothing": engine.identify(probes / "cori.opus"),
            "A stranger speaks": engine.identify(probes / "stranger.opus"),
        }
    if not as_json:
        output.say(f"Enrolled these synthetic voices in a throw-away store: {people}")
    for step, result in steps.items():
        if as_json:
            output.say_json(result)
        else:
            output.say("")
            output.say(step)
            output.show_decision(result)
