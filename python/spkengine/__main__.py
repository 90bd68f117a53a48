from spkengine.cli import run

run()
