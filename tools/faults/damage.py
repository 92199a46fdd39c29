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
_CACHE = "cache/data.mdb"
_CACHE_ROUNDS = 20
_OF_DERIVED = ("search", "concept suggest", "duplicates", "info")
_OF_CACHE = ("search --verify", "search --sheet", "duplicates")
_TARGETS = {
    **dict.fromkeys(("derived/*.pca", "derived/*.faiss", "derived/*.gone", "derived"), _OF_DERIVED),
    **dict.fromkeys((_CACHE, "cache/lock.mdb", "cache"), _OF_CACHE),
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
    """With a file beside it. The index's own data file is only copied."""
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
_OBSTACLES: list[_Damage] = [_exchange_kind, _dangle]
_AT_RANDOM: list[_Damage] = [_truncate, _flip, _overwrite_pages]


def run(world: World, trial: Trial) -> None:
    readers, answers = readers_of(world), {}
    for name in {*_OF_DERIVED, *_OF_CACHE}:
        world.reset()
        answers[name] = answer_of(readers[name].run())
    before = facts.facts_of(world)
    for pattern, names in _TARGETS.items():
        for label, damage in _damages(pattern, trial).items():
            trial.counts["damaged files"] += 1
            # Looking at a cache anew costs a second, so its many cases take turns with the commands that read it.
            asked = [trial.random(label).choice(names)] if pattern == _CACHE else names
            for name in (*asked, "prune", "check"):
                world.reset()
                damage(path := sorted(world.index.glob(pattern))[0], trial.random(label))
                with trial.case(f"{label}, {name}"):
                    trial.counts["runs"] += 1
                    outcome = (readers[name].run() if name in readers else world.run(name)).explained()
                    may_refuse = damage in _OBSTACLES and (name not in readers or pattern == "lock.mdb")
                    if outcome.status and may_refuse:
                        trial.counts["refused, naming what is in the way"] += 1
                        require(str(path) in outcome.errors, f"says only {outcome.errors}")
                    elif name in readers:
                        facts.require_same(answer_of(outcome), answers[name])
                    else:
                        outcome.succeeded()
                    if name == "check" and damage not in _OBSTACLES:
                        _require_mended(world, before)


def _damages(pattern: str, trial: Trial) -> dict[str, _Damage]:
    damages = [_delete, *_OBSTACLES] + ([] if pattern in ("derived", "cache") else [_empty, _swap, *_AT_RANDOM])
    # Flipped bits are what crashes LMDB, about once in 40 times.
    damages += [*_AT_RANDOM, _flip, _flip] * trial.scaled(_CACHE_ROUNDS) * (pattern == _CACHE)
    labelled = {f"{pattern} {damage.__name__.strip('_')} {number}": damage for number, damage in enumerate(damages)}
    return {label: damage for label, damage in labelled.items() if trial.wants(label)}


def _require_mended(world: World, before: facts.Facts) -> None:
    require(not world.run("check").succeeded().lines[0]["repaired"], "check mends it each time anew")
    facts.require_same(facts.facts_of(world), before)
    facts.require_no_litter(world)
