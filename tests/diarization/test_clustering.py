"""Clustering, on made-up windows that are about as noisy as the network's."""

import itertools

import numpy as np
import pytest

from spkengine.diarization.clustering import cluster
from spkengine.plugin import unit

VOICES = unit(np.random.default_rng(0).normal(size=(40, 192)))


def windows(turns, voices=VOICES, seed=1):
    """The vectors and the speakers of (speaker, seconds) in turn. Neighbours share three quarters of their speech."""
    who = np.repeat([speaker for speaker, _ in turns], [int(4 * seconds) for _, seconds in turns])
    words = 2.9 * unit(np.random.default_rng(seed).normal(size=(len(who) + 3, 192)))
    hops = voices[np.pad(who, (2, 1), "edge")] + words
    return unit(sum(hops[shift : shift + len(who)] for shift in range(4))), who


def order(labels):
    """The turns' speakers, numbered by first speech."""
    first = list(dict.fromkeys(labels.tolist()))
    return [first.index(label) for label, _ in itertools.groupby(labels.tolist())]


@pytest.mark.parametrize("people", [1, 2, 8, 30])
def test_people_are_counted_and_changes_found_within_half_a_second(people):
    vectors, who = windows([(speaker, 5) for speaker in range(people)] * 3)
    labels = cluster([vectors])
    assert order(labels) == order(who)
    np.testing.assert_allclose(np.flatnonzero(np.diff(labels)), np.flatnonzero(np.diff(who)), atol=2)


def test_a_voice_keeps_its_label_through_an_hour_however_the_windows_come():
    middle = [(2, 30), (3, 10)] * 85
    vectors, who = windows([(0, 20), (1, 20), *middle, (4, 30), (1, 20), (0, 20)])
    labels = cluster(np.array_split(vectors, 140))
    assert order(labels) == order(who)
    np.testing.assert_array_equal(labels, cluster([vectors]))


@pytest.mark.parametrize("times", [8, 100])
def test_speech_that_is_repeated_has_no_more_speakers(times):
    vectors, who = windows([(0, 12), (1, 8)])
    assert order(cluster([vectors] * times)) == order(np.tile(who, times))


def test_a_count_that_is_too_high_does_not_split_the_main_voice():
    labels = cluster([windows([(0, 30)])[0]], 3, 3)
    assert sorted(np.bincount(labels)) == [4, 4, 112]


def test_a_count_finds_who_speaks_for_a_second():
    labels = cluster([windows([(0, 15), (1, 1), (0, 15)])[0]], 2, 2)
    assert (order(labels), labels[61] != labels[0]) == ([0, 1, 0], True)


def test_a_count_parts_two_who_sound_alike():
    alike = unit(VOICES[:2] + 1.8 * VOICES[2])
    vectors, who = windows([(0, 15), (1, 15)] * 4, alike)
    assert order(cluster([vectors])) == [0]
    assert order(cluster([vectors], 2, 2)) == order(who)


def test_a_count_that_is_too_low_joins_the_nearest():
    voices = np.array([VOICES[0], VOICES[1], unit(VOICES[0] + 2 * VOICES[2])])
    vectors, _ = windows([(0, 10), (1, 10), (2, 10)], voices)
    assert (order(cluster([vectors])), order(cluster([vectors], 1, 2))) == ([0, 1, 2], [0, 1, 0])


@pytest.mark.parametrize("count", range(1, 14))
def test_any_little_speech_gets_labels_with_none_left_out(count):
    labels = cluster([windows([(0, 4)])[0][:count]], 5, 5)
    assert (len(labels), set(labels)) == (count, set(range(labels.max() + 1)))
