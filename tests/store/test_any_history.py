"""Two processes do anything to a store, and are killed, while its file is moved and replaced.

The model is a dict for each file, from who is enrolled to which of three voices they have.
"""

import multiprocessing
import os
import random
import shutil
import time
from contextlib import closing, suppress

import pytest

from spkengine import Engine
from spkengine.errors import StoreError, UnknownSpeakerError
from toy_plugins import Means
from voices import people_folder, probe

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")

NAMES, VOICES = ["ann", "ben", "cy"], ["john", "cori", "stranger"]


def open_store(path):
    return Engine.open(
        path, plugins=[Means], backend=None if path.exists() else "means", min_enrolled_seconds=1
    )


def serve(path, pipe):
    engine = open_store(path)
    pipe.send(None)
    while True:
        method, arguments, options = pipe.recv()
        getattr(engine, method)(*arguments, **options)
        pipe.send(None)


def people_of(engine):
    """Each one's voice is the clip that matches their voiceprint exactly."""
    people = {one.name: None for one in engine.speakers()}
    for voice in VOICES * bool(people):
        scores = {
            one.name: one.score for one in engine.identify(probe(voice, 0, 2), closed_set=True).candidates
        }
        assert scores.keys() == people.keys()
        for name, score in scores.items():
            people[name] = max(people[name] or (score, voice), (score, voice))
    return {name: best[1] for name, best in people.items()}


class History:
    """`files` has, for each path, the states that it may be in: two after a kill, until somebody looks."""

    def __init__(self, folder, speakers, rng):
        self.path, self.speakers, self.rng = folder / "voices.db", speakers, rng
        self.files, self.made, self.interrupted = {self.path: [{}]}, 0, 0
        self.engine = open_store(self.path)
        self.start()

    def start(self):
        self.pipe, theirs = multiprocessing.Pipe()
        self.child = multiprocessing.get_context("fork").Process(target=serve, args=(self.path, theirs))
        self.child.start()
        theirs.close()
        self.pipe.recv()

    def close(self):
        self.child.kill()
        self.child.join()
        self.engine.close()
        for path, states in self.files.items():
            with open_store(path) as engine:
                assert people_of(engine) in states

    @property
    def people(self):
        (people,) = self.files[self.path]
        return people

    def new_path(self):
        self.made += 1
        return self.path.with_name(f"{self.made}.db")

    def some_copy(self):
        return self.rng.choice(sorted(self.files.keys() - {self.path}))

    def step(self):
        steps = [self.enroll] * 4 + [self.rebuild, self.back_up, self.move]
        steps += [self.remove] * 2 * bool(self.people) + [self.rename] * (0 < len(self.people) < len(NAMES))
        steps += [self.restore, self.copy_over] * (len(self.files) > 1)
        (self.calibrate if self.rng.random() < 0.03 else self.rng.choice(steps))()
        self.check()

    def do(self, after, method, *arguments, **options):
        who = self.rng.choice(["here", "there"] + ["killed"] * (method != "backup"))
        if who == "here":
            getattr(self.engine, method)(*arguments, **options)
        else:
            self.pipe.send((method, arguments, options))
        if who == "there":
            self.pipe.recv()
        if who != "killed":
            self.files[self.path] = after
            return
        journal = f"{self.path}-journal"
        while not os.path.exists(journal) and not self.pipe.poll():  # noqa: PTH110
            pass
        time.sleep(self.rng.uniform(0, 0.003))
        self.child.kill()
        self.child.join()
        self.files[self.path] = (
            after if self.pipe.poll() and self.acknowledged() else self.files[self.path] + after
        )
        self.interrupted += os.path.exists(journal)  # noqa: PTH110
        if self.rng.random() < 0.5:  # Before anybody has rolled it back.
            self.move()
        self.start()

    def acknowledged(self):
        with suppress(EOFError, ConnectionError):
            return self.pipe.recv() is None
        return False

    def enroll(self):
        name, voice = self.rng.choice(NAMES), self.rng.choice(VOICES)
        self.do([self.people | {name: voice}], "enroll", name, probe(voice, 0, 2), afresh=True)

    def remove(self):
        left = dict(self.people)
        del left[name := self.rng.choice(sorted(left))]
        self.do([left], "remove", name)

    def rename(self):
        after, new_name = dict(self.people), max(set(NAMES) - self.people.keys())
        after[new_name] = after.pop(name := min(after))
        self.do([after], "rename", name, new_name)

    def rebuild(self):
        self.do([self.people], "rebuild", options={"power": self.rng.choice([1, 2, 3])})

    def calibrate(self):
        self.do([self.people], "calibrate", self.speakers)

    def back_up(self):
        self.do([self.people], "backup", path := self.new_path())
        self.files[path] = [self.people]

    def restore(self):
        self.look(path := self.some_copy())
        self.do(self.files[path], "restore", path)

    def move(self):
        other = self.some_copy() if self.rng.random() < 0.5 and len(self.files) > 1 else None
        self.files[self.path.rename(self.new_path())] = self.files.pop(self.path)
        if other:
            self.files[other.rename(self.path)] = self.files.pop(other)
            return
        with pytest.raises(StoreError, match="no store"):
            self.engine.verify("ann", probe("john"), threshold=-1e30)
        open_store(self.path).close()
        self.files[self.path] = [{}]

    def copy_over(self):
        self.look(path := self.some_copy())
        shutil.copyfile(path, self.path)
        self.files[self.path] = self.files[path]

    def look(self, path):
        with open_store(path) as engine:
            people = people_of(engine)
            assert people in self.files[path]
        self.files[path] = [people]

    def check(self):
        people = people_of(self.engine)
        assert people in self.files[self.path]
        self.files[self.path] = [people]
        for name in NAMES:
            if name in people:
                assert self.engine.verify(name, probe(people[name], 0, 2), threshold=-1e30).accepted
            else:
                with pytest.raises(UnknownSpeakerError):
                    self.engine.verify(name, probe("john", 0, 2), threshold=-1e30)


def test_nobody_acknowledged_is_lost_and_nobody_removed_is_accepted(tmp_path_factory):
    speakers, interrupted = people_folder(tmp_path_factory.mktemp("speakers")), 0
    for seed in range(10):
        with closing(History(tmp_path_factory.mktemp("history"), speakers, random.Random(seed))) as history:
            for _ in range(40):
                history.step()
        interrupted += history.interrupted
    assert interrupted >= 10
