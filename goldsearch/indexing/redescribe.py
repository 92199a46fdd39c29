"""Change an index's recipe. The new vectors fill the spare shelf, while the old ones go on serving searches."""

import os

from goldsearch.errors import GoldsearchError, ImageError
from goldsearch.indexing.pipeline import Pipeline
from goldsearch.indexing.report import Progress
from goldsearch.indexing.workers import Describer
from goldsearch.recipes import Recipe
from goldsearch.store.records import ONLINE
from goldsearch.store.snapshot import Snapshot
from goldsearch.store.store import Store, recipe_of

_EXAMPLES_PER_BATCH = 50


def redescribe(store: Store, recipe: Recipe, describer: Describer, progress: Progress, *, drop_examples: bool) -> int:
    """Describe every content again, going on from any earlier try, and switch. Return how many were described."""
    with store.writing(spare_shelf=True) as batch:
        if not batch.setting(f"recipe{batch.shelf}") or recipe_of(batch) != recipe:
            batch.reset_shelf(recipe)
    _keep_examples(store)
    with store.reading(spare_shelf=True) as snapshot:
        paths = _lacking(snapshot) + _lacking_examples(snapshot)
    described, done, failures = 0, 0, {}
    with Pipeline[str](store, describer, spare_shelf=True) as pipeline:
        for outcomes in pipeline.batches((path, path) for path in paths):
            with store.writing(spare_shelf=True) as batch:
                for path, outcome in outcomes:
                    if isinstance(outcome, ImageError):
                        failures[path] = str(outcome)
                    elif outcome.description and not batch.rows_of(outcome.digest):
                        batch.put_description(outcome.digest, outcome.description, path)
                        described += 1
            done += len(outcomes)
            progress(done, len(paths))
    with store.reading(spare_shelf=True) as snapshot:
        lacking, examples = _lacking(snapshot), _lacking_examples(snapshot)
    if lacking:
        raise GoldsearchError(
            f"{len(lacking):,} pictures could not be described again, such as {lacking[0]}"
            f" ({failures.get(lacking[0], 'it has changed')}). The index keeps its old recipe, and the work so far."
            " Bring them online or `remove` them, then run this again"
        )
    if examples and not drop_examples:
        raise GoldsearchError(
            f"{len(examples):,} labelled pictures are no longer where they were, such as {examples[0]}, and concepts"
            " would cease to learn from them. The index keeps its old recipe, and the work so far. Bring them back,"
            " or run this again with --drop-examples"
        )
    with store.writing() as batch:
        batch.switch_shelves()
    return described


def _lacking(snapshot: Snapshot) -> list[str]:
    """One path, online if possible, for each searchable content that the snapshot's shelf does not have."""
    members = snapshot.shelved("members")
    digests = (digest for digest in snapshot.tables["contents"].keys() if digest not in members)  # noqa: SIM118
    files = (min(snapshot.files_of(digest), key=lambda file: file.state != ONLINE, default=None) for digest in digests)
    return sorted(snapshot.location(file) for file in files if file)


def _lost_examples(spare: Snapshot) -> dict[bytes, str]:
    """The last path of each labelled content that has no file, and that only the shelf in use has a vector of."""
    in_use, labels = Snapshot(spare.tables), spare.tables["labels"]
    return {d: path for d, path in spare.unlinked() if d in labels and in_use.rows_of(d) and not spare.rows_of(d)}


def _lacking_examples(spare: Snapshot) -> list[str]:
    return sorted(_lost_examples(spare).values())


def _keep_examples(store: Store) -> None:
    """If the recipe stays as it is, their vectors still hold."""
    with store.reading(spare_shelf=True) as spare:
        digests = list(_lost_examples(spare)) if recipe_of(spare) == recipe_of(Snapshot(spare.tables)) else []
    for start in range(0, len(digests), _EXAMPLES_PER_BATCH):
        with store.writing(spare_shelf=True) as spare:
            for digest in digests[start : start + _EXAMPLES_PER_BATCH]:
                if (kept := Snapshot(spare.tables).description(digest)) and kept.rows:
                    spare.put_description(digest, kept, os.fsdecode(spare.tables["unlinked"].get(digest) or b""))
