"""All that the indexes and exports of a place hold, as a set of facts that can be compared."""

import re
from collections.abc import Iterator
from pathlib import Path

from faults.running import apart
from faults.trial import require
from faults.world import World
from goldsearch import Collection
from goldsearch.media.fingerprint import digest_of
from goldsearch.search.manifest import manifest_of
from goldsearch.store import labels, verdicts
from goldsearch.store.store import NoIndexError, Store

Facts = frozenset[tuple[object, ...]]
_OF_AN_INDEX = re.compile(r"(cache/)?(data|lock)\.mdb|run\.(lock|holder)")


def facts_of(world: World) -> Facts:
    return apart(_facts, world.place)


def require_between(found: Facts, before: Facts, after: Facts) -> None:
    """A command that was cut short has lost nothing that it would have kept, and has left nothing half made."""
    require(not (lost := (before & after) - found), f"lost {_some(lost)}")
    require(not (strange := found - before - after), f"left {_some(strange)}")


def require_same(found: Facts, wanted: Facts) -> None:
    require(found == wanted, f"unlike an undisturbed run, lacks {_some(wanted - found)}, has {_some(found - wanted)}")


def require_sound(world: World, index: Path) -> None:
    """Only what an index can do without may need mending."""
    [report] = world.run("check", index=index).succeeded().lines
    require(
        all(re.search("PCA|cache", part) for part in report["repaired"]), f"check had to rebuild {report['repaired']}"
    )


def require_no_litter(world: World) -> None:
    require(not (litter := apart(_litter, world.place)), f"left the litter {litter}")


def answers_of(world: World) -> Facts:
    """What a search can return from each index, and the concepts that can be found in it."""
    return apart(lambda: frozenset(fact for index in indexes_in(world.place) for fact in _answers(world, index)))


def indexes_in(place: Path) -> list[Path]:
    return [path.parent for path in sorted(place.glob("[!.]*/data.mdb"))]


def _some(facts: Facts) -> str:
    return f"{len(facts)} facts {sorted(map(str, facts))[:2]}"


def _hash(data: bytes) -> str:
    return digest_of(data, 8).hex()


def _facts(place: Path) -> Facts:
    facts = {(index.name, *fact) for index in indexes_in(place) for fact in _stored(index)}
    # An empty sidecar counts as none, here as in the program.
    beside_pictures = (path for path in place.glob("shoot/[!.]*") if path.stat().st_size)
    written = {path.name: _hash(path.read_bytes()) for path in (*place.glob("out/[!.]*"), *beside_pictures)}
    # Vectors without paths mislead nobody. Vectors beside the paths of another export would.
    if paths := written.pop("vectors.paths.npy", None):
        facts.add(("pair", paths, written.get("vectors.npy")))
    return frozenset({*facts, *(("exists", name) for name in written), *(("holds", *i) for i in written.items())})


def _stored(index: Path) -> Iterator[tuple[object, ...]]:
    try:
        store = Store(index)
    except NoIndexError:
        return
    with store.reading() as snapshot:
        for root in snapshot.roots.values():
            yield from (("removed", root.location, path) for path in root.removed)
            yield from (("file", snapshot.location(f), f.digest.hex(), f.state) for f in snapshot.files(root.id))
        for digest, _ in snapshot.shelved("members").items():
            yield "vector", digest.hex(), _hash(snapshot.vectors(snapshot.rows_of(digest))[1].tobytes())
        sets = labels.label_sets(snapshot)
        for digest, said in labels.all_labels(snapshot):
            yield from (("label", digest.hex(), *answer) for answer in said.resolved(sets).items())
        yield from (("concept", key) for key in labels.concept_records(snapshot))
        yield from (("verdict", first.hex(), second.hex()) for first, second in verdicts.distinct_pairs(snapshot))


def _answers(world: World, index: Path) -> Iterator[tuple[object, ...]]:
    collection = Collection(index)
    yield from ((index.name, "hit", hit.path) for hit in collection.search(world.photo(1), top=1000))
    # Using a concept finishes a training that was cut short, so its counts are read afterwards.
    for concept in collection.concepts.all():
        yield index.name, concept.name, len(collection.concepts.find(concept.name, top=1000))
    yield from ((index.name, concept.name, concept.yes, concept.no) for concept in collection.concepts.all())


def _litter(place: Path) -> list[str]:
    litter = set(place.rglob(".*"))
    for index in indexes_in(place):
        with Store(index).reading() as snapshot:
            derived = manifest.paths(index) if (manifest := manifest_of(snapshot)) else []
        files = (path for path in index.rglob("*") if path.is_file() and path not in derived)
        litter |= {path for path in files if not _OF_AN_INDEX.fullmatch(str(path.relative_to(index)))}
    return sorted(str(path.relative_to(place)) for path in litter)
