"""Sound that follows what a WAV file's header counts, as when a recorder wrote the header only once."""

from spkengine.audio.parts import Part, is_tag

_LEAST_SECONDS = 0.25
_LOOK = 1 << 20


def uncounted_bytes(part: Part, end: int, bit_rate: int) -> int:
    """How many bytes there are after `end`, unless they are few, or tags, or padding."""
    extra = (part.size or part.tell()) - end
    if 8 * extra <= _LEAST_SECONDS * bit_rate:
        return 0
    if (
        part.size is None
    ):  # What has passed through a pipe cannot be looked at, and tags are small beside the sound.
        return extra if 2 * extra > end else 0
    if any(_is_chunk(part.peek(at, 8), extra) for at in (end, end + 1)):  # Chunks start at even places.
        return 0
    return extra if any(part.peek(at, _LOOK).strip(b"\0") for at in range(end, part.size, _LOOK)) else 0


def _is_chunk(head: bytes, room: int) -> bool:
    named = head[:4].replace(b" ", b"").replace(b"_", b"").isalnum()
    return is_tag(head) or (
        named and min(int.from_bytes(head[4:], order) for order in ("little", "big")) <= room
    )
