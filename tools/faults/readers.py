"""The commands that only ask, and whether two runs of one gave the same answer."""

from faults.jobs import Job
from faults.running import Outcome
from faults.world import World

_SAME_AFTER_A_REFIT = ("path", "paths", "keep", "tags", "name", "files", "inliers")


def readers_of(world: World) -> dict[str, Job]:
    everything = ("--top", 1000)
    commands = {
        "search": ("search", world.photo(1), *everything),
        "search --verify": ("search", world.photo(1), "--verify", *everything),
        "search --concept": ("search", world.photo(2, "outside"), "--concept", "warm", *everything),
        "search --sheet": ("search", world.photo(1), "--sheet", world.top / "hits.html", *everything),
        "duplicates": ("duplicates",),
        "duplicates --against": ("duplicates", "--against", world.place / "shoot"),
        "concept list": ("concept", "list"),
        "concept find": ("concept", "find", "warm", *everything),
        "concept suggest": ("concept", "suggest", "warm", *everything),
        "concept tag": ("concept", "tag"),
        "prune --dry-run": ("prune", "--dry-run"),
        "info": ("info",),
    }
    return {name: Job(world, name, words, changes_index=False) for name, words in commands.items()}


def answer_of(outcome: Outcome) -> frozenset[tuple[object, ...]]:
    """Scores and ranks are left out, since they shift when the PCA is fitted again."""
    return frozenset(tuple(str(line.get(key)) for key in _SAME_AFTER_A_REFIT) for line in outcome.succeeded().lines)
