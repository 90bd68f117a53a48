"""What is said of a track once it has been read: a warning for what was passed over, or an error if that is most."""

from collections.abc import Iterator

from av.audio.stream import AudioStream
from av.container import InputContainer

from spkengine.audio.length import falls_short, nominal_seconds
from spkengine.audio.packets import Packets
from spkengine.audio.timeline import Timeline
from spkengine.errors import AudioError

_LEAST_GAP = 0.05
_LEAST_SOUND_SHARE = 0.4
_FILE_BYTES, _PACKET_BYTES = 4_096, 20  # What a container may spend on itself.


def check_damage(container: InputContainer, stream: AudioStream, packets: Packets, times: Timeline) -> None:
    if packets.lost > times.heard or (packets.bad and not times.heard):
        raise AudioError(
            f"it is damaged: {packets.lost:.1f} s of it cannot be decoded, and only {times.heard:.1f} s can"
        )
    # A demuxer steps over bytes without a word. That leaves a gap as a pause does, but a pause takes no room.
    missing = max(times.gaps + times.skipped, nominal_seconds(container, stream) - times.heard)
    doubted = missing > 2 * times.heard or (packets.bad and not packets.stamped)
    if doubted and len(container.streams) == 1 and packets.next_part is None:
        sound = packets.good_bytes + _PACKET_BYTES * packets.good + _FILE_BYTES
        size = (container.size or 0) - packets.first_byte
        if sound < _LEAST_SOUND_SHARE * size or container.format.name == "flac":  # FLAC has no pauses.
            raise AudioError(f"it is damaged: most of it cannot be read, and only {times.heard:.1f} s can")


def warnings(
    container: InputContainer, stream: AudioStream, packets: Packets, times: Timeline
) -> Iterator[str]:
    if packets.bad:
        yield (
            f"is damaged: {packets.lost:.2f} s, in {packets.bad:,} of its {packets.bad + packets.good:,} packets, "
            "cannot be decoded and was taken for silence"
        )
    if (gaps := times.gaps - packets.lost - packets.paused) > _LEAST_GAP:
        yield f"has {gaps:.2f} s of gaps, from pauses or from damage: they were taken for silence"
    if times.skipped:
        yield (
            f"has a jump of {times.skipped:,.0f} s, too long for a pause: "
            "later times are earlier than a player's by that much"
        )
    if container.format.name == "avi" and falls_short(
        times.heard, nominal := nominal_seconds(container, stream)
    ):
        yield f"has {times.heard:.1f} s of sound in a track of {nominal:.1f} s, and does not say where the rest was"
