"""Damage each file that an index can do without. Commands give the same answers, and `check` mends the rest."""

import shutil
from collections.abc import Callable
from pathlib import Path
from random import Random

from faults import facts
from faults.readers import answer_of, readers_of
from faults.trial import Trial, require
from faults.world import World

_PAGE = 4096
_CACHE_ROUNDS = 12
_OF_DERIVED = ("search", "concept suggest", "duplicates", "info")
_OF_CACHE = ("search --verify", "search --sheet", "duplicates")
_TARGETS = {
    **dict.fromkeys(("derived/*.pca", "derived/*.faiss", "derived/*.gone", "derived"), _OF_DERIVED),
    **dict.fromkeys(("cache/data.mdb", "cache/lock.mdb", "cache"), _OF_CACHE),
    **dict.fromkeys(("lock.mdb", "run.lock", "run.holder"), ("search", "info")),
}


def _delete(path: Path, _: Random) -> None:
    shutil.rmtree(path) if path.is_dir() else path.unlink()


def _empty(path: Path, _: Random) -> None:
    path.write_bytes(b"")


def _truncate(path: Path, random: Random) -> None:
    data = path.read_bytes()
    path.write_bytes(data[: random.randint(0, len(data))])


def _flip(path: Path, random: Random) -> None:
    """Half of the bits are near the start of a page, where LMDB keeps its offsets."""
    data = bytearray(path.read_bytes() or b"\0")
    for _ in range(random.choice((1, 30, 300))):
        at = random.randrange(0, len(data), _PAGE) + random.randrange(random.choice((64, _PAGE)))
        data[at % len(data)] ^= 1 << random.randrange(8)
    path.write_bytes(data)


def _overwrite_pages(path: Path, random: Random) -> None:
    """With zeros, noise or other pages, as a write that was lost or went astray does."""
    data = bytearray(path.read_bytes() or b"\0")
    for _ in range(random.choice((1, 10, 40))):
        at, other = (random.randrange(0, len(data), _PAGE) for _ in range(2))
        data[at : at + _PAGE] = random.choice((bytes(_PAGE), random.randbytes(_PAGE), data[other : other + _PAGE]))
    path.write_bytes(data)


def _swap(path: Path, random: Random) -> None:
    """With another dispensable file, or else for a copy of the index's data."""
    others = [other for other in sorted(path.parent.iterdir()) if other.is_file() and other != path]
    other = random.choice(others)
    ours, theirs = path.read_bytes(), other.read_bytes()
    path.write_bytes(theirs)
    if other.name != "data.mdb" or other.parent.name == "cache":
        other.write_bytes(ours)


def _exchange_kind(path: Path, random: Random) -> None:
    """A folder for a file, and a file for a folder."""
    was_folder = path.is_dir()
    _delete(path, random)
    path.write_text("in the way") if was_folder else path.mkdir()


def _dangle(path: Path, random: Random) -> None:
    _delete(path, random)
    path.symlink_to(path.parent / "nowhere" / path.name)


_Damage = Callable[[Path, Random], None]
_OF_ANYTHING: list[_Damage] = [_delete, _exchange_kind, _dangle]
_AT_RANDOM: list[_Damage] = [_truncate, _flip, _overwrite_pages]


def run(world: World, trial: Trial) -> None:
    readers, answers = readers_of(world), {}
    for name in {*_OF_DERIVED, *_OF_CACHE}:
        world.reset()
        answers[name] = answer_of(readers[name].run())
    before = facts.facts_of(world)
    for pattern, names in _TARGETS.items():
        damages = _OF_ANYTHING + ([] if pattern in ("derived", "cache") else [_empty, _swap, *_AT_RANDOM])
        # Nothing but LMDB's own checks stands between this file and a crash.
        damages += _AT_RANDOM * trial.scaled(_CACHE_ROUNDS) * (pattern == "cache/data.mdb")
        for number, damage in enumerate(damages):
            label = f"{pattern} {damage.__name__.strip('_')} {number}"
            if not trial.wants(label):
                continue
            trial.counts["damaged files"] += 1
            for name in (*names, "check", "prune"):
                world.reset()
                damage(sorted(world.index.glob(pattern))[0], trial.random(label))
                with trial.case(f"{label}, {name}"):
                    trial.counts["runs"] += 1
                    if name in readers:
                        facts.require_same(answer_of(readers[name].run()), answers[name])
                    elif name == "prune":
                        world.run("prune").succeeded()
                    else:
                        _require_mended(world)
                        facts.require_same(facts.facts_of(world), before)


def _require_mended(world: World) -> None:
    facts.require_sound(world, world.index)
    require(not world.run("check").succeeded().lines[0]["repaired"], "check mends it each time anew")
    facts.require_no_litter(world)
