"""Tiny pictures, and a prepared index of them that each case gets a copy of."""

import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import clips
import numpy as np
import samples
from PIL import Image

from faults.running import Outcome, apart, command
from faults.trial import require

_FOLDERS = {"album": 30, "album/dropped": 8, "album/trip": 4, "later": 8, "theirs": 6, "outside": 4}


@cache
def _photo(number: int) -> np.ndarray:
    return np.asarray(Image.open(samples.shipped_photos()[number]).convert("RGB").resize((320, 240)))


def picture(seed: int, size: tuple[int, int] = (160, 120)) -> Image.Image:
    return samples.view(_photo(seed % len(samples.shipped_photos())), size, np.random.default_rng(seed))


def frames(seed: int, count: int = 12) -> list[np.ndarray]:
    """A pan."""
    wide = np.asarray(picture(seed, (96 + 2 * count, 64)))
    return [wide[:, 2 * number : 2 * number + 96] for number in range(count)]


@dataclass(frozen=True)
class World:
    top: Path

    @property
    def pictures(self) -> Path:
        return self.top / "pictures"

    @property
    def place(self) -> Path:
        """Holds all that a command may write. `reset` restores it."""
        return self.top / "place"

    @property
    def index(self) -> Path:
        return self.place / "index"

    def photo(self, number: int, folder: str = "album") -> Path:
        return self.pictures / folder / f"{number}.jpg"

    def run(self, *words: object, index: Path | None = None) -> Outcome:
        return command(*words, "--json", "--index", index or self.index)

    def reset(self) -> None:
        for folder in self.place.iterdir():
            shutil.rmtree(folder)
        shutil.copytree(self.top / "prepared", self.place, dirs_exist_ok=True)

    @contextmanager
    def on_own_disk(self, megabytes: int = 24) -> Iterator[None]:
        mounting = ["mount", "-t", "tmpfs", "-o", f"size={megabytes}m", "none", self.place]
        require(not subprocess.run(mounting).returncode, "not run, since this user may not mount a tmpfs")
        try:
            yield
        finally:
            subprocess.run(["umount", "--lazy", self.place], check=True)

    @classmethod
    def built_in(cls, top: Path) -> "World":
        world = cls(top)
        for name in ("out", "temporary", "inbox", "arriving", "shoot"):
            (world.place / name).mkdir(parents=True)
        os.environ["TMPDIR"] = str(world.place / "temporary")
        apart(world._write_pictures)
        world._index_pictures()
        shutil.copytree(world.place, top / "prepared")
        return world

    def _write_pictures(self) -> None:
        for group, (folder, count) in enumerate(_FOLDERS.items()):
            (self.pictures / folder).mkdir(parents=True)
            for number in range(count):
                picture(100 * group + number).save(self.photo(number, folder), quality=90)
        for number in range(4):
            Image.open(self.photo(number)).save(self.pictures / "album" / f"copy{number}.jpg", quality=60)
            shutil.copy(self.photo(number), self.place / "shoot")
            shutil.copy(self.photo(number, "later"), self.place / ("arriving" if number else "inbox"))
        clips.write(self.pictures / "later" / "pan.mp4", frames(0))
        shutil.copytree(self.pictures / "album" / "trip", self.pictures / "moved")
        (self.top / "small.toml").write_text("[descriptors]\npixels = 12288\nbin_sizes = [4, 8]\ncolour = false\n")

    def _index_pictures(self) -> None:
        """It has labels, verdicts, vectors to prune, a cache, each kind of derived file, and outdated exports."""
        photo, other = self.photo, self.top / "other"
        for words in (
            ("index", self.pictures / "album", "--workers", 1),
            ("export", self.place / "out" / "vectors.npy"),
            ("export", self.place / "out" / "vectors.npz"),
            ("concept", "train", "warm", "--yes", *map(photo, range(4)), "--no", photo(4), photo(0, "outside")),
            ("concept", "train", "cold", "--yes", photo(5), photo(6), photo(0, "album/dropped")),
            ("concept", "export", self.place / "out" / "labels.csv"),
            ("backup", self.place / "backup"),
            ("duplicates", "--dismiss", photo(0), self.pictures / "album" / "copy0.jpg"),
            ("duplicates", "--sheet", self.place / "out" / "sheet.html"),
            ("search", photo(1), "--verify"),
            ("remove", self.pictures / "album" / "dropped"),
        ):
            self.run(*words).succeeded()
        for words in (
            ("index", self.pictures / "theirs", "--workers", 1),
            ("concept", "train", "warm", "--yes", photo(0, "theirs"), "--no", photo(1, "theirs")),
            ("duplicates", "--dismiss", photo(2, "theirs"), photo(3, "theirs")),
        ):
            self.run(*words, index=other).succeeded()
