"""The command that shows the product on sample voices."""

from typing import Annotated

from typer import Option

from spkengine.cli import options as o
from spkengine.cli import output
from spkengine.cli.tui import has_terminal


def demo(
    store: o.Store = None,
    text: Annotated[bool, Option("--text", help="Print a few decisions, and do not open the app.")] = False,
    as_json: o.Json = False,
) -> None:
    """Try the app on synthetic sample voices, in a throw-away store. Your own store is not touched."""
    if text or as_json or not has_terminal():
        _print_decisions(as_json)
        return
    from spkengine.demo import CLIPS, CONVERSATIONS, sample_engine
    from spkengine.tui import Samples, SpkEngineApp

    with sample_engine() as engine:
        SpkEngineApp(engine, Samples(CLIPS, CONVERSATIONS)).launch()
    output.say("The demo's store is gone. For one that lasts, run: spkengine tui")


def _print_decisions(as_json: bool) -> None:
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
