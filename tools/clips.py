"""Make videos for the benchmarks: pans over photos, and edited versions of any frames."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import av
import cv2
import numpy as np
from PIL import Image

RATE = 24
Frames = list[np.ndarray]


def write(path: Path, frames: Iterable[np.ndarray], *, crf: int = 26, preset: str = "veryfast") -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", RATE, {"crf": str(crf), "preset": preset})
        for number, pixels in enumerate(frames):
            if number == 0:
                stream.codec_context.height, stream.codec_context.width = (side // 2 * 2 for side in pixels.shape[:2])
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels))))
        container.mux(stream.encode())
    return path


def read(path: Path, long_side: int = 256) -> Frames:
    """All frames, reduced, at `RATE` frames a second."""
    frames: Frames = []
    with av.open(path) as container:
        for frame in container.decode(video=0):
            width, height = (
                2 * round(n * long_side / max(frame.width, frame.height) / 2) for n in (frame.width, frame.height)
            )
            pixels = np.rot90(frame.to_ndarray(format="rgb24", width=width, height=height), round(frame.rotation / 90))
            frames += [np.ascontiguousarray(pixels)] * (int(frame.time * RATE) + 1 - len(frames))
    return frames


def pans(
    photos: list[Path], seconds: float, size: tuple[int, int], random: np.random.Generator
) -> Iterator[np.ndarray]:
    """Shots of 2 to 6 seconds, each drifting and zooming over another photo."""
    left = round(seconds * RATE)
    while left:
        photo = np.asarray(Image.open(photos[random.integers(len(photos))]).convert("RGB"))
        count, extent = min(left, int(random.uniform(2, 6) * RATE)), np.array(photo.shape[1::-1])
        scales = min(extent / size) * random.uniform(0.55, 0.95, 2)
        ends = [(scale, *random.uniform(0, extent - scale * np.array(size))) for scale in scales]
        for scale, x, y in np.linspace(*ends, count):
            yield cv2.warpAffine(
                photo, np.array([[scale, 0, x], [0, scale, y]]), size, flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
            )
        left -= count


def fitted(frames: Frames, like: Frames) -> Frames:
    return [cv2.resize(frame, like[0].shape[1::-1]) for frame in frames]


def _stamped(frame: np.ndarray) -> np.ndarray:
    frame = cv2.circle(frame.copy(), (frame.shape[1] - 26, 24), 18, (230, 30, 30), -1)
    return cv2.putText(frame, "CHANNEL 9", (6, frame.shape[0] - 10), cv2.FONT_HERSHEY_SIMPLEX, 0.6, (255, 255, 255), 2)


def _each(edit: Callable[[np.ndarray], np.ndarray]) -> Callable[[Frames], Frames]:
    return lambda frames: [edit(frame) for frame in frames]


EDITS = {
    "half": _each(lambda frame: cv2.resize(frame, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)),
    "grey": _each(lambda frame: cv2.cvtColor(cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)),
    "warm": _each(lambda frame: cv2.transform(frame, np.diag([1.3, 1.1, 0.85]))),
    "logo": _each(_stamped),
    "letterbox": _each(lambda frame: cv2.copyMakeBorder(frame, 40, 40, 0, 0, cv2.BORDER_CONSTANT)),
    "mirror": _each(lambda frame: frame[:, ::-1]),
    "trim": lambda frames: frames[len(frames) * 3 // 10 : len(frames) * 7 // 10],
}
