from itertools import product

import pytest

from voices import another_voice, encoded, passage


@pytest.fixture(scope="package")
def people(tmp_path_factory):
    """A sub-folder for each of ten people, one of them john. It is shared, so only to be read."""
    root = tmp_path_factory.mktemp("people")
    for name, speed in product(("john", "cori"), (1, 0.78, 0.88, 1.15, 1.3)):
        (folder := root / (name if speed == 1 else f"{name} at {speed}")).mkdir()
        (folder / "passage.wav").write_bytes(encoded(another_voice(passage(name, 0, 16 * speed), speed)))
    return root
