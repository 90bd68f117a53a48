"""Lets threads that embed short clips take turns in Python, while the others are in the network.

Decoding and judging a clip is some hundred brief native calls, each of which lets go of the interpreter's lock. Two
threads that are both doing that spend longer on waking each other than on their work.
"""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

_TURN_SECONDS = 0.003
"""About what one clip takes. A turn lapses after it, so a thread that has other things to do holds nobody up."""


class _Turns:
    def reset(self) -> None:
        self.changed, self.holder, self.until = threading.Condition(), 0, 0.0


_turns = _Turns()
_turns.reset()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_turns.reset)


@contextmanager
def out_of_turn() -> Iterator[None]:
    """Give up this thread's turn for the block, and then wait for the next."""
    turns, me = _turns, threading.get_ident()
    with turns.changed:
        if turns.holder == me:
            turns.until = 0
            turns.changed.notify()
    yield
    with turns.changed:
        while (left := turns.until - time.monotonic()) > 0:
            turns.changed.wait(left)
        turns.holder, turns.until = me, time.monotonic() + _TURN_SECONDS
