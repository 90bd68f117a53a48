import re

import pytest

from spkengine import Turn
from spkengine.tui.widgets.lanes import Talk


def turn(start, end, number):
    return Turn(start=start, end=end, name=None, speaker=f"Speaker {number}")


async def shown(user, turns, seconds=0):
    await user.press("f4")
    user.app.page._stopped(Talk.of(turns, seconds))
    await user.settle()
    return user.app.page


def rows(user):
    region = user.app.page.timeline.content_region
    return [row.crop(*region.column_span).text for row in user.cells[slice(*region.line_span)]]


def labels(user):
    """The column of the middle of each time on the axis, by its seconds."""
    return {
        sum(int(part) * 60**power for power, part in enumerate(reversed(found[0].split(":")))): found.start()
        + len(found[0]) // 2
        for found in re.finditer(r"[\d:]+", rows(user)[-1])
    }


@pytest.mark.parametrize(("seconds", "width"), [(58, 80), (95, 81), (700, 133), (14_000, 80)])
async def test_a_time_stands_where_a_turn_at_that_time_begins(run_app, empty, seconds, width):
    async with run_app(empty, size=(width, 24)) as user:
        page = await shown(user, [turn(0, 1, 1)], seconds)
        for keys in ((), ("plus",), ("shift+right", "plus")):
            await user.press(*keys)
            places = labels(user)
            assert len(places) >= 3
            for start, column in list(places.items())[1:]:
                page._show(Talk.of([turn(0, 0.1, 1), turn(start, seconds, 2)], seconds), start)
                await user.settle()
                lane = next(row for row in rows(user) if row.startswith("Speaker 2"))
                assert re.search("[▁-▇]", lane).start() == column == rows(user)[-2].index("▲")


async def test_all_of_it_shows_until_it_is_zoomed_and_moved(run_app, empty):
    async with run_app(empty) as user:
        page = await shown(user, [turn(0, 2, 1), turn(3_598, 3_600, 2)])
        assert len(re.findall("[▁-▇]", "".join(rows(user)))) == 2, "even a short turn leaves a trace"
        await user.press("plus", "plus")
        assert max(labels(user)) <= 900
        await user.press("shift+right", "shift+right")
        assert (min(labels(user)) >= 900, page.now) == (True, 0)
        await user.press("down")
        assert min(labels(user)) >= 2_700, "the view follows the mark"
        await user.press("0")
        await user.click("30:00")
        assert page.now == pytest.approx(1_800, abs=100)


async def test_with_more_speakers_than_rows_the_chosen_one_has_a_lane(run_app, empty):
    async with run_app(empty) as user:
        page = await shown(user, [turn(number, number + 1, number) for number in range(1, 31)])
        assert "more below" in user.reads(page.timeline)
        await user.press("end")
        assert "Speaker 30" in user.reads(page.timeline)
        assert "more above" in user.reads(page.timeline)
        await user.pilot.resize_terminal(24, 8)
        await user.press("home", "plus")


async def test_no_key_goes_through_thousands_of_turns(run_app, empty):
    looked_at = set()

    class Watched(Turn):
        def __getattribute__(self, name):
            looked_at.add(id(self))
            return super().__getattribute__(name)

    turns = [Watched(**dict(turn(3 * index, 3 * index + 2, index % 8))) for index in range(5_000)]
    async with run_app(empty) as user:
        await shown(user, turns)
        looked_at.clear()
        await user.press("down", "plus", "right", "minus", "end", "home")
        assert 0 < len(looked_at) < 500
