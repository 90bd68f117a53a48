import pytest

from media_files import needs_ffmpeg, two_tracks


@needs_ffmpeg
@pytest.mark.parametrize("page", ["f3", "f4"])
async def test_other_tracks_are_mentioned(run_app, engine, tmp_path, page):
    two_tracks(tmp_path)
    async with run_app(engine) as user:
        await user.press(page)
        await user.open("two.mkv")
        assert "has 2 sound tracks" in user.screen
