"""What is said of a track once it has been read: a warning for what was passed over, or an error if that is most."""

from collections.abc import Iterator
from dataclasses import dataclass

from av.audio.stream import AudioStream
from av.container import InputContainer

from spkengine.audio.length import falls_short, in_fragments, nominal_seconds
from spkengine.audio.packets import Packets
from spkengine.audio.parts import Part
from spkengine.audio.timeline import Timeline
from spkengine.errors import AudioError

_LEAST_GAP, _LEAST_END = 0.05, 1  # Seconds. Lengths in headers are rough.
_INDEX_SHARE = 0.02  # Of a file, that may follow its sound.
_LEAST_SOUND_SHARE = 0.4
_FILE_BYTES, _PACKET_BYTES = 4_096, 20  # What a container may spend on itself.


@dataclass(frozen=True)
class Damage:
    """`declared` is the track's length where the file gives it. If `continued`, other sound follows in the file."""

    container: InputContainer
    stream: AudioStream
    part: Part
    packets: Packets
    times: Timeline
    declared: float
    continued: bool

    def judge(self, live: bool) -> tuple[float, list[str]]:
        """The seconds at the end that cannot be read, and the warnings. A `live` track may stop anywhere."""
        packets, heard = self.packets, self.times.heard
        played = heard + self.times.gaps + self.times.skipped
        end = max(packets.lost_at_end, 0 if live or self.continued else self._unreadable_end(played))
        declared = self.declared - self.times.late
        if self.part.size and (size := self.part.declared_size):  # FFmpeg does not tell of missing bytes.
            declared = max(declared, played * size / self.part.size)
        if live or self.continued or (packets.bad and not heard):
            declared = 0
        if falls_short(played + end, declared):
            raise AudioError(
                f"it is cut short: it declares {declared:.1f} s, and its audio ends after {played:.1f} s"
            )
        noise = max(packets.doubtful, packets.hushed)
        lost, sound = packets.lost + noise + end, max(heard - noise, 0)
        if lost > sound or (packets.bad and not heard) or self._mostly_stepped_over():
            raise AudioError(f"it is damaged: most of it cannot be read, and only {sound:.1f} s can")
        return end, list(self._warnings(end, declared - played - end))

    @property
    def _nominal(self) -> float:
        return nominal_seconds(self.container, self.stream)

    def _unreadable_end(self, played: float) -> float:
        """Bytes that are there tell a damaged end from one that was cut off."""
        packets, size = self.packets, self.part.size or self.part.tell()
        if not played or packets.last_byte <= packets.first_byte:
            return 0
        byte_seconds = played / (packets.last_byte - packets.first_byte)
        room = (size - packets.last_byte) * byte_seconds
        # FFmpeg takes the length of Ogg from its last page, even where it cannot read that far.
        ogg, alone = self.part.format == "ogg", len(self.container.streams) == 1
        length = (self._nominal if ogg else self.declared) - self.times.late
        if length - played > _LEAST_END or falls_short(played, length):
            return length - played if room > (length - played) / 2 or (ogg and not alone) else 0
        # A file that gives its length may keep more than it plays, as when an editor trimmed it.
        indexed = self.declared and packets.stamped and not in_fragments(self.container, self.stream)
        if indexed or not alone:
            return 0
        if room < _LEAST_END + _INDEX_SHARE * played:
            return 0
        return self.part.unexplained(packets.last_byte) * byte_seconds

    def _mostly_stepped_over(self) -> bool:
        """A demuxer steps over bytes without a word. That leaves a gap as a pause does, but a pause takes no room."""
        packets, times = self.packets, self.times
        if len(self.container.streams) > 1:  # A picture takes room too, so only bad packets can tell.
            return times.broken > 2 * times.heard
        missing = max(times.gaps + times.skipped, self._nominal - times.heard)
        if self.continued or not (packets.bad or missing > 2 * times.heard):
            return False
        if missing > times.heard and self.container.format.name == "flac":  # It has no pauses.
            return True
        sound = packets.good_bytes + _PACKET_BYTES * packets.good + _FILE_BYTES
        return sound < _LEAST_SOUND_SHARE * ((packets.last_byte or self.part.size or 0) - packets.first_byte)

    def _warnings(self, end: float, missing: float) -> Iterator[str]:
        packets, times = self.packets, self.times
        if packets.bad or packets.hushed or end:
            lost = packets.lost + packets.hushed + end
            yield f"is damaged: {lost:.2f} s of it cannot be decoded and was taken for silence"
        if (gaps := times.gaps - packets.lost) > _LEAST_GAP:
            yield f"has {gaps:.2f} s of gaps, from pauses or from damage: they were taken for silence"
        if times.skipped:
            yield (
                f"has a jump of {times.skipped:,.0f} s, too long for a pause: "
                "later times are earlier than a player's by that much"
            )
        if missing > _LEAST_END:
            yield f"ends {missing:,.1f} s before the length that it declares"
        counted = self.container.format.name == "avi" and self.part.declared_size
        if counted and self._nominal > times.heard + _LEAST_END:
            yield (
                f"has {times.heard:.1f} s of sound in a track of {self._nominal:.1f} s, "
                "and does not say where the rest was"
            )
