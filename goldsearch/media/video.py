"""Sample the frames of a video, through PyAV, decoding no more than needed."""

import bisect
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import pairwise
from typing import Any, BinaryIO, NamedTuple, NoReturn

import av
import numpy as np

from goldsearch.arrays import Floats, Pixels
from goldsearch.errors import DecodeError
from goldsearch.media.failures import explained
from goldsearch.media.fingerprint import opened
from goldsearch.media.formats import MOST_PIXELS, video_container
from goldsearch.media.picture import Picture, Sizing

MOST_SAMPLES = 512
_SHORTEST_INTERVAL = 0.25
# A video with more pixels than this, about 8 seconds of 1080p, is sampled at its codec's own keyframes.
_CHEAP_PIXELS = 500_000_000
_KEYFRAME_INTERVAL = 2.0
_LONGEST_UNSEEN = 15.0
_SPARE_SIZE = 1.25  # so that enough is left when bars are cut off
_BAR_LEVEL, _BAR_SHARE, _EDGE_SHARE, _WIDEST_BAR = 26, 0.85, 0.5, 0.4
_BLANK_DEVIATION = 3.0


class Frame(NamedTuple):
    time: float
    """In seconds from the start."""
    pixels: Pixels
    """Upright RGB, reduced, without black bars."""


def is_blank(pixels: Pixels) -> bool:
    return bool(pixels[::4, ::4].std(axis=(0, 1)).max() < _BLANK_DEVIATION)


def without_bars(pixels: Pixels) -> Pixels:
    """Cut off dark bands that face each other. A logo or subtitle in one does not save it."""
    dark = np.maximum(np.maximum(pixels[:, :, 0], pixels[:, :, 1]), pixels[:, :, 2]) < _BAR_LEVEL
    top, left = (_bar_width(dark.mean(axis=axis)) for axis in (1, 0))
    return np.ascontiguousarray(pixels[top : len(pixels) - top, left : pixels.shape[1] - left])


def _bar_width(darkness: Floats) -> int:
    """From the dark share of each line. A bar ends at an edge, unlike the dark round a title or a lamp."""
    width = int((np.minimum(darkness, darkness[::-1]) > _BAR_SHARE).argmin())
    if not 0 < width < _WIDEST_BAR * len(darkness):
        return 0
    width += 1  # after scaling, the next line is half bar
    return width if min(darkness[width], darkness[-1 - width]) < _EDGE_SHARE else 0


def _refuse_other_files(*_: object) -> NoReturn:
    raise DecodeError("it refers to another file")


class Video:
    """An open file's main video stream. Get one from `open_video`."""

    def __init__(self, file: BinaryIO, sizing: Sizing) -> None:
        self._file, self._sizing = file, sizing
        self.rotation = 0
        self._bar_votes = 0
        self._open()
        stream = self._stream
        self._start = (stream.start_time or 0) * float(stream.time_base)
        self._coded_size = stream.codec_context.width, stream.codec_context.height
        if self._coded_size[0] * self._coded_size[1] > MOST_PIXELS:
            raise DecodeError(f"its frames have more pixels than the limit of {MOST_PIXELS:,}")
        self._pixel_aspect = float(stream.sample_aspect_ratio or 1)
        self.duration = (self._container.duration or 0) / av.time_base

    def _open(self) -> None:
        self._file.seek(0)
        container = video_container(self._file.read(16))
        if container is None:
            raise DecodeError("not an MP4, MOV, Matroska, WebM or AVI file")
        self.format = container
        self._file.seek(0)
        # Naming the demuxer keeps FFmpeg from recognising a playlist, and the rest keeps any from opening anything.
        self._container: Any = av.open(
            self._file,
            "r",
            format={"MP4": "mov", "MKV": "matroska", "AVI": "avi"}[container],
            container_options={"protocol_whitelist": "none"},
            options={"max_pixels": str(MOST_PIXELS)},
            io_open=_refuse_other_files,
        )
        streams = [s for s in self._container.streams.video if not s.disposition & av.stream.Disposition.attached_pic]
        if not streams:
            raise DecodeError("it has no video stream")
        if streams[0].codec_context is None:
            raise DecodeError("its video codec is not supported")
        self._stream: Any = streams[0]
        self._stream.codec_context.thread_count = 1
        self._stream.codec_context.options["max_pixels"] = str(MOST_PIXELS)

    def close(self) -> None:
        self._container.close()

    @property
    def size(self) -> tuple[int, int]:
        """As it is shown. The rotation is known once a frame has been decoded."""
        width, height = round(self._coded_size[0] * self._pixel_aspect), self._coded_size[1]
        return (height, width) if self.rotation % 180 else (width, height)

    @property
    def is_barred(self) -> bool:
        """Whether most of the frames so far had black bars."""
        return self._bar_votes > 0

    def _time_of(self, item: Any) -> float | None:
        stamp = item.pts if item.pts is not None else item.dts
        return None if stamp is None else max(0.0, stamp * float(self._stream.time_base) - self._start)

    def _survey(self, alive: Callable[[], None]) -> tuple[list[float], int]:
        """The times of the codec's keyframes, and the number of frames, from the packets alone."""
        keyframes, count, end, video_end, is_cut = [], 0, 0.0, 0.0, False
        for packet in self._container.demux():
            alive()
            stamp = packet.pts if packet.pts is not None else packet.dts
            if not packet.size or stamp is None:
                continue
            finish, is_cut = float((stamp + (packet.duration or 0)) * packet.time_base), packet.is_corrupt
            end = max(end, finish)
            if packet.stream is self._stream:
                count, video_end = count + 1, max(video_end, finish - self._start)
                if packet.is_keyframe:
                    keyframes.append(self._time_of(packet) or 0.0)
        if is_cut or self._is_short() or end < 0.98 * self.duration - 0.5:
            raise DecodeError(f"it is truncated: it ends after {end:.1f} s")
        self.duration = video_end
        self.close()
        self._open()
        return sorted(keyframes), count

    def _is_short(self) -> bool:
        """FFmpeg shortens a cut AVI's duration to fit, so only the length in its header shows the loss."""
        if self.format != "AVI":
            return False
        self._file.seek(4)
        return int.from_bytes(self._file.read(4), "little") > self._file.seek(0, os.SEEK_END)

    def samples(self, alive: Callable[[], None]) -> Iterator[Frame]:
        """About `MOST_SAMPLES` frames at most, spread over the video. `alive` is called as the work goes on."""
        keyframes, count = self._survey(alive)
        is_cheap = count * self._coded_size[0] * self._coded_size[1] <= _CHEAP_PIXELS
        interval = max(_SHORTEST_INTERVAL if is_cheap else _KEYFRAME_INTERVAL, self.duration / MOST_SAMPLES)
        # From each keyframe to the next is a run. A long one is decoded whole; of others, at most the keyframe is.
        runs = dict(pairwise([*keyframes, self.duration]))
        whole = {start for start, end in runs.items() if is_cheap or end - start > max(_LONGEST_UNSEEN, 2 * interval)}
        ticks = np.arange(0, self.duration, interval)
        wanted = {keyframes[max(0, bisect.bisect(keyframes, tick) - 1)] for tick in ticks} if keyframes else set()
        due, alone = 0.0, wanted - whole
        for frame in self._decoded(self._packets(whole, alone, alive)):
            time = self._time_of(frame) or 0.0
            if time >= due or (frame.key_frame and not is_cheap):
                due = (time // interval + 1) * interval
                yield Frame(time, self._pixels(frame))

    def _packets(self, whole: set[float], alone: set[float], alive: Callable[[], None]) -> Iterator[Any]:
        """The packets of whole runs, and lone keyframes. None marks each place where the decoder must start afresh."""
        in_whole_run = not alone
        for packet in self._container.demux(self._stream):
            alive()
            if packet.size and packet.is_keyframe:
                time = self._time_of(packet) or 0.0
                if in_whole_run and time not in whole:
                    yield None
                in_whole_run = time in whole
                if time in alone:
                    yield from (packet, None)
            if packet.size and in_whole_run:
                yield packet
        yield None

    def _decoded(self, packets: Iterator[Any]) -> Iterator[Any]:
        decoder, failures, successes = self._stream.codec_context, 0, 0
        decoder.skip_frame = "NONREF"
        for packet in packets:
            try:
                frames = decoder.decode(packet)  # for None, it gives up the frames that it has held back
            except av.error.InvalidDataError:
                frames, failures = [], failures + 1  # players go on past a damaged frame too
            if packet is None:
                decoder.flush_buffers()
            successes += len(frames)
            yield from frames
        if failures > successes:
            raise DecodeError("most of its frames are damaged")

    def frame_at(self, seconds: float) -> Frame:
        """The first frame at or after a time, or else the last."""
        with suppress(av.error.FFmpegError):  # a file without an index is decoded from its start
            self._container.seek(int((seconds + self._start) / self._stream.time_base), stream=self._stream)
        last = None
        for last in self._container.decode(self._stream):
            if (self._time_of(last) or 0.0) >= seconds - 1e-3:
                break
        if last is None:
            raise DecodeError("it has no frame that can be decoded")
        return Frame(self._time_of(last) or 0.0, self._pixels(last))

    def _pixels(self, frame: Any) -> Pixels:
        width, height = max(1, round(frame.width * self._pixel_aspect)), frame.height
        least_width, least_height = self._sizing(width, height)
        scale = min(1.0, _SPARE_SIZE * max(least_width / width, least_height / height))
        size = {"width": max(1, round(width * scale)), "height": max(1, round(height * scale))}
        self.rotation = round(frame.rotation / 90) * 90
        pixels = frame.to_ndarray(format="rgb24", interpolation="AREA", threads=1, **size)
        inner = without_bars(np.rot90(pixels, self.rotation // 90))
        self._bar_votes += 1 if inner.size < pixels.size else -1
        return inner


@contextmanager
def open_video(file: BinaryIO, sizing: Sizing) -> Iterator[Video]:
    with explained():
        try:
            video = Video(file, sizing)
            try:
                yield video
            finally:
                video.close()
        except av.error.FFmpegError as error:
            raise DecodeError(f"cannot be decoded; it may be truncated: {error.strerror}") from error


def still_of(file: BinaryIO, seconds: float | None, sizing: Sizing) -> Picture:
    """One frame; by default a third of the way in, past any titles."""
    with open_video(file, sizing) as video:
        frame = video.frame_at(video.duration / 3 if seconds is None else seconds)
        return Picture(frame.pixels, *video.size, video.format, multi_frame=True)


def frame_at(path: str | os.PathLike[str], seconds: float | None, sizing: Sizing) -> Picture:
    with opened(path) as file:
        return still_of(file, seconds, sizing)
