"""One track's packets into frames, stepping over what does not decode, as players do."""

from collections.abc import Iterator
from contextlib import suppress

import av
from av.audio.codeccontext import AudioCodecContext
from av.audio.stream import AudioStream
from av.container import InputContainer

from spkengine.audio.parts import Part, is_tag
from spkengine.audio.timeline import Stamped

# These hold no times. FFmpeg counts some up, which go wrong where the rate changes or a packet is large.
_UNSTAMPED = {"aac", "loas", "mp3", "ac3", "eac3", "dts", "truehd", "amr", "wav", "w64", "avi"}
_AMR_PAUSE_BYTES, _AMR_SECONDS = 6, 0.02
_RETRIES = 8  # Of a demuxer that fails without reading on.


class Packets:
    """Counts what it meets, for the file to be judged by afterwards."""

    def __init__(self, container: InputContainer, stream: AudioStream, part: Part) -> None:
        self._container, self._stream, self._part = container, stream, part
        self._format = container.format.name
        self._last: av.Packet[AudioStream] | None = None
        self.stamped = self._format not in _UNSTAMPED or (
            self._format == "wav" and stream.codec_context.name.startswith("adpcm")
        )
        self.good = self.good_bytes = self.bad = 0
        self.lost = 0.0
        """Seconds in the `bad` packets."""
        self.paused = self.last_pause = 0.0
        """Seconds in which a telephone sent no speech: in all, and at the very end."""
        self.first_byte = self._next_byte = 0
        self.next_part: int | None = None
        """Where a file begins that FFmpeg could not go on into."""

    @property
    def last_byte(self) -> int:
        """Where the last good packet ends."""
        return 0 if self._last is None else (self._last.pos or 0) + self._last.size

    def frames(self) -> Iterator[Stamped]:
        decoder, stamped = self._decoder(), self.stamped
        rate = decoder.sample_rate
        frame, seconds, lost, run = None, 0.0, 0.0, 0
        skips = self._format == "aac"
        for packet in self._demux():
            if skips and packet is not None and frame is not None:
                lost += self._skipped(packet, frame)
            try:
                frames = decoder.decode(packet)
            except av.FFmpegError as error:
                if packet is None:
                    break
                if isinstance(
                    error, BlockingIOError
                ):  # It holds the rest of a bad packet, and takes no other.
                    decoder.flush_buffers()
                if not run and self._meets_another_file((packet.pos or 0) + packet.size):
                    return
                if decoder.name.startswith("amr") and packet.size <= _AMR_PAUSE_BYTES:
                    self.paused += _AMR_SECONDS
                    self.last_pause += _AMR_SECONDS
                    lost += _AMR_SECONDS
                elif packet.size and not is_tag(bytes(packet)):
                    seconds = self._length(packet, frame)
                    self.bad, self.lost, lost, run = (
                        self.bad + 1,
                        self.lost + seconds,
                        lost + seconds,
                        run + 1,
                    )
                continue
            if packet is not None and (size := packet.size):
                if not self.good:
                    self.first_byte = packet.pos or 0
                self._last = packet
                self.good += 1
                self.good_bytes += size
            for frame in frames:
                # Between two timestamps of a broadcast, FFmpeg counts on at the rate that it met first.
                trusted = stamped and (
                    frame.sample_rate == rate or (packet is not None and packet.pos is not None)
                )
                yield frame, frame.time if trusted else None, lost
                if lost:
                    lost, run, self.last_pause = 0.0, 0, 0.0
        if run == 1 and self.good and seconds < 1:  # A recorder was stopped in the middle of a packet.
            self.bad, self.lost = self.bad - 1, self.lost - seconds

    def _decoder(self) -> AudioCodecContext:
        decoder = own = self._stream.codec_context
        if self._part.head.startswith(b"RIFX") and own.name.endswith("le"):  # FFmpeg swaps only the header.
            decoder = av.Codec(own.name.removesuffix("le") + "be").create("audio")
            decoder.sample_rate, decoder.layout = own.sample_rate, own.layout
        decoder.thread_count = 1
        if decoder.name == "flac":  # It would make loud noise of a frame whose checksum is wrong.
            decoder.options = {"err_detect": "crccheck+explode"}
        return decoder

    def _demux(self) -> Iterator["av.Packet[AudioStream] | None"]:
        stuck, at = 0, -1
        while True:
            try:
                with suppress(IndexError):  # PyAV's, after the last packet, if a stream appeared midway.
                    yield from self._container.demux(self._stream)
                return
            except av.FFmpegError:
                if self._meets_another_file(self._part.tell()):
                    yield None  # Empties the decoder.
                    return
                stuck, at = stuck + 1 if at == self._part.tell() else 0, self._part.tell()
                if stuck > _RETRIES:
                    raise

    def _meets_another_file(self, before: int) -> bool:
        if self._last is not None and self._last.pos is not None:
            self.next_part = self._part.find(self._format, self._last.pos + 1, before)
        return self.next_part is not None

    def _skipped(self, packet: "av.Packet[AudioStream]", before: av.AudioFrame) -> float:
        """Seconds in the bytes before it, which the demuxer stepped over without a word."""
        if packet.pos is None:
            return 0
        start, self._next_byte = self._next_byte or packet.pos, packet.pos + packet.size
        if packet.pos <= start or is_tag(self._part.peek(start, 8)):
            return 0
        count = round((packet.pos - start) * self.good / self.good_bytes)
        seconds = count * before.samples / before.sample_rate
        self.bad, self.lost = self.bad + count, self.lost + seconds
        return seconds

    def _length(self, packet: "av.Packet[AudioStream]", before: av.AudioFrame | None) -> float:
        """Of a bad packet. In a bare stream, that is all that lay between two good ones."""
        own = float((packet.duration or 0) * packet.time_base)
        if before is None or not self.good:
            return min(own, 1)
        usual = before.samples / (before.sample_rate or 1)
        if self.stamped:
            return own if 0 < own < 8 * usual else usual
        return usual * max(round(packet.size * self.good / self.good_bytes), 1)
