import numpy as np
import pytest

from spkengine.plugin.masks import bridge, runs, to_ticks, widen


def mask(text):
    return np.array([mark == "#" for mark in text], bool)


@pytest.mark.parametrize("length", [0, 1, 2, 7, 60])
@pytest.mark.parametrize(("early", "late"), [(0, 0), (0, 1), (3, 0), (2, 5), (13, 50)])
def test_widening_is_a_running_maximum(length, early, late):
    values = np.random.default_rng(length).standard_normal(length, np.float32)
    expected = [values[max(n - late, 0) : n + early + 1].max() for n in range(length)]
    before = values.copy()
    assert widen(values, early, late).tolist() == expected
    assert widen(values > 1, early, late).tolist() == (np.array(expected) > 1).tolist()
    assert np.array_equal(values, before)


def test_runs_include_those_at_the_ends():
    assert runs(mask("##..#.###")).tolist() == [[0, 2], [4, 5], [6, 9]]
    assert runs(mask("...")).shape == runs(mask("")).shape == (0, 2)


@pytest.mark.parametrize(
    ("given", "expected"), [(".#..#...#.#.", ".####...###."), ("..", ".."), ("#", "#"), ("", "")]
)
def test_only_short_inner_gaps_are_bridged(given, expected):
    assert np.array_equal(bridge(mask(given), 2), mask(expected))


def test_each_tick_takes_the_nearest_decision():
    assert np.array_equal(to_ticks(mask("#.#"), 320, 1300), mask("##..####"))
    assert np.array_equal(to_ticks(mask("#.#"), 320, 1300, offset=160), mask("###..###"))
    assert np.array_equal(to_ticks(mask(""), 320, 330), mask(".."))
