"""How soon the app opens on a large store, and its slowest keys: python benches/tui.py [SPEAKERS]

It runs the real command on a pseudo-terminal. A key's time ends with the last byte that it causes to be drawn.
"""

import os
import pty
import select
import shutil
import statistics
import subprocess
import sys
import tempfile
import termios
import time
from contextlib import closing
from pathlib import Path

from stores import kept_store

from spkengine.store import Store, blocks

SIZE = (36, 120)
RUNS = 3
QUIET_SECONDS = 0.25
CODES = {
    **{"F1": "\x1bOP", "F2": "\x1bOQ", "F3": "\x1bOR", "F4": "\x1bOS", "F5": "\x1b[15~", "F6": "\x1b[17~"},
    **{"Down": "\x1b[B", "PageDown": "\x1b[6~", "Tab": "\t", "Enter": "\r", "Backspace": "\x7f"},
    # Sent as a terminal with the kitty protocol does: a bare escape waits to see if a sequence follows.
    **{"Esc": "\x1b[27u", "^G": "\x07", "^L": "\x0c", "^O": "\x0f", "^T": "\x14", "^U": "\x15"},
}
KEYS = (
    "s p 9 Backspace ^U 山 田 Down PageDown ^U PageDown Enter Tab ^T ^G ^O Down Esc "
    "F2 山 s ^U F3 F4 F5 4 2 Down Enter ^L Esc F6 Down Enter Esc F1"
)


def with_wide_names(path: Path) -> Path:
    """For 500 people from all over it, so that no block of names is plain ASCII."""
    with closing(Store.open(path, None)) as store, store.transaction(write=True) as db:
        people = blocks.count(db)
        for number, person in enumerate(range(0, people, max(people // 500, 2))):
            store.rename(f"speaker {person:05}", f"山田 {chr(0x4E00 + number)}太郎")
    return path


def drawing_time(terminal: int, start: float, until: bytes = b"") -> float:
    drawn, last = b"", start
    while select.select([terminal], [], [], QUIET_SECONDS if until in drawn else 60)[0]:
        drawn, last = drawn + os.read(terminal, 1 << 16), time.perf_counter()
    if until not in drawn:
        raise SystemExit(f"the app never drew {until!r}")
    return last - start


def one_run(store: Path, speakers: int) -> tuple[float, list[float]]:
    terminal, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, SIZE)
    command = [sys.executable, "-m", "spkengine", "tui", "--store", str(store)]
    environment = os.environ | {"TERM": "xterm-256color", "COLORTERM": "truecolor"}
    # An installed package has its bytecode, which the first run leaves here.
    environment |= {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(store.parent / "bytecode")}
    start = time.perf_counter()
    with subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs, env=environment) as app:
        try:
            opening, keys = drawing_time(terminal, start, f"{speakers:,} people".encode()), []
            for key in KEYS.split():
                start = time.perf_counter()
                os.write(terminal, CODES.get(key, key).encode())
                keys.append(drawing_time(terminal, start))
            if app.poll() is not None:
                raise SystemExit("the app has closed")
        finally:
            app.kill()
            os.close(terminal)
            os.close(theirs)
    return opening, keys


def main(speakers: int = 10_000) -> None:
    with tempfile.TemporaryDirectory() as folder:
        store = with_wide_names(Path(shutil.copy(kept_store(speakers), folder)))
        one_run(store, speakers)
        openings, runs = zip(*(one_run(store, speakers) for _ in range(RUNS)), strict=True)
    keys = sorted(
        zip(map(statistics.median, zip(*runs, strict=True)), KEYS.split(), strict=True), reverse=True
    )
    print(f"{speakers:,} speakers, {SIZE[1]}x{SIZE[0]}, medians of {RUNS} runs")
    print(f"opens in {statistics.median(openings):.2f} s")
    print(f"median key {1_000 * statistics.median(seconds for seconds, _ in keys):.0f} ms")
    print("slowest keys:", ", ".join(f"{key} {1_000 * seconds:.0f} ms" for seconds, key in keys[:6]))
    print(f"slowest of all {len(keys) * RUNS} presses: {1_000 * max(map(max, runs)):.0f} ms")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
