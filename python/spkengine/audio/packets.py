"""One track's packets into frames, stepping over what does not decode, as players do."""

from collections.abc import Iterator
from itertools import chain

import av
import numpy as np
from av.audio.codeccontext import AudioCodecContext
from av.audio.stream import AudioStream
from av.container import InputContainer
from av.stream import Discard

from spkengine import kernels
from spkengine.audio.parts import Part, is_tag
from spkengine.audio.source import Block
from spkengine.audio.timeline import Stamped

# These hold no times. FFmpeg counts some up, which go wrong where the rate changes or a packet is large.
_UNSTAMPED = {"aac", "loas", "mp3", "ac3", "eac3", "dts", "truehd", "amr", "wav", "w64", "avi"}
_CHECKSUMMED = {"flac", "wavpack", "tta"}  # Unless told to check, they make loud noise of a damaged frame.
_BURST, _BURST_SECONDS = 4, 0.05  # Times full scale, which no lossy codec overshoots to; and its ringing.
_RETRIES = 8  # Of a demuxer that fails without reading on.
_BY_CHANCE = 4  # So few packets between two bad ones are most likely damage that happened to decode.


class Packets:
    """Counts what it meets, for the file to be judged by afterwards."""

    def __init__(self, container: InputContainer, stream: AudioStream, part: Part) -> None:
        self._container, self._stream, self._part = container, stream, part
        self._format, codec = container.format.name, stream.cctx.name
        self.stamped = self._format not in _UNSTAMPED or (self._format == "wav" and codec.startswith("adpcm"))
        self.misplaced = self._format == "ogg" and codec in ("vorbis", "flac")
        """Whether FFmpeg has the track start at 0 wherever it does."""
        self.good = self.good_bytes = self.bad = 0
        self.lost = self.lost_at_end = self.doubtful = 0.0
        """Seconds in bad packets before the last good one, and after it; and in good ones amid bad."""
        self.hushed = 0.0
        """Seconds of bursts that were silenced."""
        self.first_byte = self.last_byte = 0
        """Where the good packets begin and end."""
        self.next_part: int | None = None
        """Where a file begins that FFmpeg could not go on into."""
        self._may_burst = not stream.cctx.codec.lossless and self._format != "ogg"  # Ogg has checksums.
        self._last_start = self._good_before_bad = 0
        for other in container.streams:
            other.discard = Discard.default if other is stream else Discard.all

    def frames(self) -> Iterator[Stamped]:
        decoder, stamped, skips = self._decoder(), self.stamped, self._format == "aac"
        decode, rate = decoder.decode, decoder.sample_rate
        frame, lost, run, after = None, 0.0, 0, 0
        for packet in _first_page_in_place(self._demux()) if self.misplaced else self._demux():
            size, start = packet.size, packet.pos
            if skips and start is not None:
                if start > after and frame is not None and not is_tag(self._part.peek(after, 16)):
                    lost += self._lose(_seconds(frame) * self._packets_in(start - after), frame)
                after = start + size
            try:
                frames = decode(packet)
            except av.FFmpegError as error:
                if isinstance(
                    error, BlockingIOError
                ):  # It holds the rest of a bad packet, and takes no other.
                    decoder.flush_buffers()
                if not run and self._meets_another_file((start or 0) + size):
                    return
                if size and not is_tag(bytes(packet)):
                    lost, run = lost + self._lose(self._length(packet, frame), frame), run + 1
                continue
            if size and frames:
                # The packets of a page or a block share its place, or only the first has one.
                if start is not None and start != self._last_start:
                    self._last_start = self.last_byte = start
                if not self.good:
                    self.first_byte = self.last_byte
                self.last_byte += size
                self.good += 1
                self.good_bytes += size
            for frame in frames:
                # Between two timestamps of a broadcast, FFmpeg counts on at the rate that it met first.
                trusted = stamped and (start is not None or frame.sample_rate == rate)
                yield frame, frame.time if trusted else None, lost
                lost, run = 0.0, 0
        self.lost -= lost
        # A recorder may have been stopped in the middle of a packet, and a bare stream takes in whatever follows it.
        if self.good and (run == 1 or not stamped):
            self.bad -= run
        else:
            self.lost_at_end = lost

    def hush(self, block: Block) -> Block:
        """Damage may decode to a burst a thousand times too loud, which would outweigh all the speech."""
        samples, rate = block
        if self._may_burst and not kernels.peak_and_mean(samples.ravel("K"))[0] < _BURST:
            step = round(_BURST_SECONDS * rate)
            loud = np.flatnonzero(~(np.abs(samples) < _BURST).all(axis=1)) // step
            near = np.isin(np.arange(len(samples)) // step, np.unique(loud)[:, None] + [-1, 0, 1])
            samples[near] = 0
            self.hushed += int(near.sum()) / rate
        return block

    def _decoder(self) -> AudioCodecContext:
        decoder = own = self._stream.cctx
        if self._part.head.startswith(b"RIFX") and own.name.endswith("le"):  # FFmpeg swaps only the header.
            decoder = av.Codec(own.name.removesuffix("le") + "be").create("audio")
            decoder.sample_rate, decoder.layout = own.sample_rate, own.layout
        decoder.thread_count = 1
        if decoder.name in _CHECKSUMMED:
            decoder.options = {"err_detect": "crccheck+explode"}
        return decoder

    def _demux(self) -> Iterator["av.Packet[AudioStream]"]:
        stuck, at = 0, -1
        while True:
            try:
                yield from self._container.demux(self._stream)
                return
            except av.FFmpegError:
                if self._meets_another_file(self._part.tell()):
                    return
                stuck, at = stuck + 1 if at == self._part.tell() else 0, self._part.tell()
                if stuck > _RETRIES:
                    raise

    def _meets_another_file(self, before: int) -> bool:
        if self.good:
            self.next_part = self._part.find(self._format, self._last_start + 1, before)
        return self.next_part is not None

    def _lose(self, seconds: float, before: av.AudioFrame | None) -> float:
        if self.bad and before is not None and (between := self.good - self._good_before_bad) <= _BY_CHANCE:
            self.doubtful += between * _seconds(before)
        self.bad, self.lost, self._good_before_bad = self.bad + 1, self.lost + seconds, self.good
        return seconds

    def _packets_in(self, size: int) -> int:
        return round(size * self.good / self.good_bytes)

    def _length(self, packet: "av.Packet[AudioStream]", before: av.AudioFrame | None) -> float:
        """Of a bad packet. In a bare stream, that is all that lay between two good ones."""
        own = float((packet.duration or 0) * packet.time_base)
        if before is None or not self.good:
            return min(own, 1)
        usual = _seconds(before)
        if self.stamped:
            return own if 0 < own < 8 * usual else usual
        return usual * max(self._packets_in(packet.size), 1)


def _seconds(frame: av.AudioFrame) -> float:
    return frame.samples / (frame.sample_rate or 1)


def _first_page_in_place(packets: Iterator["av.Packet[AudioStream]"]) -> Iterator["av.Packet[AudioStream]"]:
    """Ogg says only when a page ends, so the first one's times are counted back from the second's."""
    held: list[av.Packet[AudioStream]] = []
    for packet in packets:
        held.append(packet)
        if packet.pos != held[0].pos:
            break
    if held and (time := held[-1].pts) is not None:
        for packet in reversed(held[:-1]):
            packet.pts = packet.dts = time = time - (packet.duration or 0)
    return chain(held, packets)
