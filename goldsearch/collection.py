"""The public face of an index. Each method imports what it alone needs, so that a search starts fast."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Self, TypeAlias, TypeVar

from goldsearch.errors import GoldsearchError, ImageError
from goldsearch.indexing.lock import run_lock
from goldsearch.indexing.report import IndexReport, Progress, no_progress
from goldsearch.recipes import Recipe, RecipeLike, load_recipe
from goldsearch.search.manifest import needs_renewal
from goldsearch.store.store import Store

if TYPE_CHECKING:
    from threading import Event

    from goldsearch.arrays import Floats
    from goldsearch.backing_up import BackupReport
    from goldsearch.classifying import Concepts
    from goldsearch.duplicates.groups import Group
    from goldsearch.filters import Filter
    from goldsearch.indexing.prune import PruneReport
    from goldsearch.indexing.relinking import RelinkReport
    from goldsearch.media.decode import ImageLike
    from goldsearch.merging.report import MergeReport
    from goldsearch.search.hits import Hit
    from goldsearch.search.originals import Box
    from goldsearch.searching import Request, Searcher
    from goldsearch.status import CheckReport, Info
    from goldsearch.updating import Updater

PathLike: TypeAlias = str | os.PathLike[str]
Names: TypeAlias = str | Sequence[str]
Images: TypeAlias = "ImageLike | list[ImageLike] | tuple[ImageLike, ...]"
_Read = TypeVar("_Read")

_QUERIES_PER_BATCH = 32


def default_directory() -> Path:
    """`GOLDSEARCH_INDEX`, or else a folder among the user's application data."""
    if named := os.environ.get("GOLDSEARCH_INDEX"):
        return Path(named)
    import platformdirs

    return platformdirs.user_data_path("goldsearch", appauthor=False) / "index"


class Collection:
    """An index of pictures, kept in one folder. It may be shared between threads, but not across a fork.

    The folder is created by the first call of `index`. `recipe` is a name, a TOML file or a `Recipe`; by default
    it is the index's own, or `photo` for a new one. A recipe that differs from the index's raises `RecipeError`.
    """

    def __init__(self, directory: PathLike | None = None, *, recipe: RecipeLike | None = None) -> None:
        self.directory = Path(os.path.abspath(os.path.expanduser(directory or default_directory())))
        self._wanted_recipe = None if recipe is None else load_recipe(recipe)
        self._opened: Store | None = None
        self._loaded: Searcher | None = None
        if self._wanted_recipe and Store.exists(self.directory):
            self._open(create=True)

    def __repr__(self) -> str:
        return f"Collection({str(self.directory)!r})"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Let go of the index's files and memory. A later call opens them again."""
        self._opened = self._loaded = None

    def __len__(self) -> int:
        """The number of searchable files."""
        if not Store.exists(self.directory):
            return 0
        with self._store.reading() as snapshot:
            return snapshot.file_count()

    @property
    def recipe(self) -> Recipe:
        return self._store.recipe if Store.exists(self.directory) else self._wanted_recipe or load_recipe("photo")

    @property
    def concepts(self) -> Concepts:
        """Teach, find and tag concepts."""
        from goldsearch.classifying import Concepts

        return Concepts(self._open)

    def index(
        self,
        *paths: PathLike,
        exclude: Names = (),
        fit_on: PathLike | None = None,
        video: bool = True,
        clear_excludes: bool = False,
        retry: bool = False,
        workers: int | None = None,
        timeout: float | None = None,
        scheduler: str | None = None,
        progress: Progress = no_progress,
    ) -> IndexReport:
        """Add or refresh folders and files; with no path, refresh all known ones.

        `exclude` globs and `video=False` hold for later scans too, until `clear_excludes`. `retry` tries files again
        that failed to decode. `workers` defaults to the number of cores, and `timeout` to 30 seconds for each file.
        A recipe with a background model fits it once: on the folder `fit_on`, or else on the first pictures given.
        With the address of a Dask `scheduler`, files are described on that cluster.
        """
        updater = self._updater(paths, progress, workers, timeout, fit_on, scheduler)
        return updater.index(paths, exclude=_globs(exclude, video), clear_excludes=clear_excludes, retry=retry)

    def watch(
        self,
        *paths: PathLike,
        stop: Event | None = None,
        exclude: Names = (),
        fit_on: PathLike | None = None,
        video: bool = True,
        clear_excludes: bool = False,
        retry: bool = False,
        workers: int | None = None,
        timeout: float | None = None,
        scheduler: str | None = None,
        progress: Progress = no_progress,
    ) -> Iterator[IndexReport]:
        """Do as `index` does, and follow those folders until `stop` is set. Yields each scan's report."""
        from goldsearch.watching import watch

        updater = self._updater(paths, progress, workers, timeout, fit_on, scheduler)
        return watch(updater, paths, stop, exclude=_globs(exclude, video), clear_excludes=clear_excludes, retry=retry)

    def search(
        self,
        *examples: ImageLike,
        top: int = 10,
        under: PathLike | None = None,
        concept: Names = (),
        kind: str | None = None,
        box: Box | None = None,
        unlike: Images = (),
        expand: bool = False,
        min_score: float | None = None,
        verify: bool = False,
    ) -> list[Hit]:
        """The `top` files most like the examples taken together, best first.

        An example is a path, the bytes of a file, a PIL image or an RGB array; `box` is the left, top, width and
        height of the part of it to use. Only files within `under`, of that `kind` ("image" or "video"), that
        show every named `concept`, and whose `similarity` is at least `min_score` are returned. `unlike` lists negative
        examples. `expand` searches again with the best hits added to the query. `verify` moves up the pictures in
        which its keypoints are found.
        """
        from goldsearch.probes import probes_of

        _require_positive(top=top, examples=len(examples))
        request = self._request(top, self._filter(under, concept, kind), unlike, expand, min_score, verify)
        probes = _all_read(probes_of(self._store, examples, _checked_box(box), verify=verify))
        return self._searcher.search([probes], request)[0]

    def search_each(
        self,
        examples: Iterable[ImageLike],
        *,
        top: int = 10,
        under: PathLike | None = None,
        concept: Names = (),
        kind: str | None = None,
        box: Box | None = None,
        unlike: Images = (),
        expand: bool = False,
        min_score: float | None = None,
        verify: bool = False,
    ) -> Iterator[list[Hit] | ImageError]:
        """Search with each example alone. Yields, in order, its hits or the error that kept it from being read."""
        from goldsearch.probes import probes_of

        _require_positive(top=top)
        request = self._request(top, self._filter(under, concept, kind), unlike, expand, min_score, verify)
        outcomes = probes_of(self._store, list(examples), _checked_box(box), verify=verify)
        while some := list(islice(outcomes, _QUERIES_PER_BATCH)):
            queries = [[outcome] for outcome in some if not isinstance(outcome, ImageError)]
            answers = iter(self._searcher.search(queries, request) if queries else ())
            yield from (outcome if isinstance(outcome, ImageError) else next(answers) for outcome in some)

    def duplicates(
        self,
        *,
        similar: bool = False,
        against: PathLike | None = None,
        workers: int | None = None,
        progress: Progress = no_progress,
    ) -> list[Group]:
        """Groups of identical files and edited copies, those that waste most space first. Nothing is deleted.

        `similar` adds bursts and second shots. With `against`, there is a group for each picture of that folder that
        the index holds elsewhere; the folder is not added to the index.
        """
        from goldsearch.deduplicating import Deduplicator

        _require_positive(workers=workers)
        finder = Deduplicator(self._store, similar, workers, progress)
        return finder.within_index() if against is None else finder.against(against)

    def mark_distinct(self, *paths: PathLike, distinct: bool = True) -> None:
        """Remember that no two of these files are duplicates, whatever they are called later; or take that back."""
        from goldsearch.queries import digest_of_file
        from goldsearch.store.verdicts import set_distinct

        files = {os.path.abspath(os.path.expanduser(path)) for path in paths}
        if len(files) < 2:
            raise GoldsearchError("it takes two or more different files to say that they are not duplicates")
        digests = [digest_of_file(self._store, path) for path in files]
        with self._store.writing() as batch:
            set_distinct(batch, digests, distinct=distinct)

    def remove(self, *paths: PathLike) -> int:
        """Take files or folders out of the index until `index` is given them by name. Return how many files left."""
        from goldsearch.indexing import roots

        with run_lock(self._store, "remove"):
            with self._store.writing() as batch:
                count = roots.remove(batch, paths)
            self._renew()
        return count

    def relink(self, old: PathLike, new: PathLike) -> RelinkReport:
        """Say that the pictures which were in the folder `old` are now in `new`. Only the index changes."""
        from goldsearch.indexing.relinking import relink

        with run_lock(self._store, "relink"), self._store.writing() as batch:
            return relink(batch, old, new)

    def merge(self, *others: PathLike | Collection, progress: Progress = no_progress) -> MergeReport:
        """Add the files, vectors, labels and verdicts of other indexes, which are only read. Nothing is described.

        Their recipes must be this index's; an absent or empty index takes theirs. Where labels conflict, those that
        are here already stay. It can be interrupted and run again.
        """
        from goldsearch.merging.merge import merge
        from goldsearch.merging.sources import common_recipe, open_sources

        sources = open_sources([o.directory if isinstance(o, Collection) else o for o in others], self.directory)
        recipe = common_recipe(sources, self.directory, self._wanted_recipe)
        self._opened = Store(self.directory, create=True, recipe=recipe)
        with run_lock(self._store, "merge"):
            report = merge(self._store, sources, progress)
            self._renew()
        return report

    def backup(self, target: PathLike) -> BackupReport:
        """Copy the index, even while it is written to, into a folder that is new, empty or an earlier backup of it."""
        from goldsearch.backing_up import back_up

        return back_up(self._store, target)

    def prune(self, *, dry_run: bool = False) -> PruneReport:
        """Forget the vectors of deleted and removed files, and free their space. What is offline or labelled stays."""
        from goldsearch.indexing.prune import prune

        with nullcontext() if dry_run else run_lock(self._store, "prune"):
            return prune(self._store, dry_run=dry_run)

    def rebuild(
        self,
        recipe: RecipeLike | None = None,
        *,
        fit_on: PathLike | None = None,
        drop_examples: bool = False,
        workers: int | None = None,
        scheduler: str | None = None,
        progress: Progress = no_progress,
    ) -> int:
        """Refit the PCA and the FAISS index from the stored vectors, without opening a picture.

        With a `recipe`, first describe every picture again; that can be interrupted and resumed, and searches use
        the old vectors until it is complete. It does not switch while a labelled picture has no file, unless
        `drop_examples`. Return the number of pictures described.
        """
        updater, described = self._updater((), progress, workers, None, fit_on, scheduler), 0
        if recipe is not None:
            described = updater.change_recipe(load_recipe(recipe), drop_examples=drop_examples)
            self._wanted_recipe = None
        with run_lock(self._store, "rebuild"):
            self._searcher.renew(refit=True)
        return described

    def info(self) -> Info:
        from goldsearch.status import info_of

        return info_of(self._store)

    def check(self) -> CheckReport:
        """Verify the store and all vectors, and rebuild whatever is derived and damaged."""
        from goldsearch.status import check

        with run_lock(self._store, "check") if self._store.database.writable else nullcontext():
            return check(self._store)

    def vectors(self) -> tuple[list[Path], Floats]:
        """All searchable paths, sorted, and their (files, dimensions) vectors, in memory."""
        from goldsearch.export import searchable_rows

        paths, rows = searchable_rows(self._store)
        with self._store.reading() as snapshot:
            return list(map(Path, paths)), snapshot.vectors(rows)[1]

    def export(self, target: PathLike) -> list[Path]:
        """Stream `vectors` and `paths` into NAME.npz, or into NAME.npy and NAME.paths.npy. Return what was written."""
        from goldsearch.export import export

        return export(self._store, Path(os.path.abspath(os.path.expanduser(target))))

    def _open(self, *, create: bool = False, wanted: Sequence[PathLike] = ()) -> Store:
        if self._opened is None:
            if wanted and not create and not Store.exists(self.directory):
                raise GoldsearchError(f"{os.path.abspath(wanted[0])} does not exist")
            self._opened = Store(self.directory, create=create, recipe=self._wanted_recipe)
        return self._opened

    @property
    def _store(self) -> Store:
        return self._open()

    @property
    def _searcher(self) -> Searcher:
        from goldsearch.searching import Searcher

        if self._loaded is None:
            self._loaded = Searcher(self._store)
        return self._loaded

    def _updater(
        self,
        paths: Sequence[PathLike],
        progress: Progress,
        workers: int | None,
        timeout: float | None,
        fit_on: PathLike | None,
        scheduler: str | None,
    ) -> Updater:
        from goldsearch.updating import Updater

        _require_positive(workers=workers, timeout=timeout)
        store = self._open(create=any(os.path.exists(os.path.expanduser(path)) for path in paths), wanted=paths)
        return Updater(store, self._renew, progress, workers, timeout, fit_on, scheduler)

    def _request(
        self,
        top: int,
        within: Filter,
        unlike: Images,
        expand: bool,
        min_score: float | None,
        verify: bool,
    ) -> Request:
        from goldsearch.queries import examples_of
        from goldsearch.searching import Request

        if min_score is not None and not -1 <= min_score <= 1:
            raise ValueError(f"min_score must be from -1 to 1, not {min_score}")
        negatives = _all_read(examples_of(self._store, unlike if isinstance(unlike, list | tuple) else [unlike]))
        return Request(top, within, negatives, expand, min_score, verify)

    def _filter(self, under: PathLike | None, concept: Names, kind: str | None) -> Filter:
        from goldsearch.filters import Filter

        shown = self.concepts.rows_showing(_listed(concept)) if concept else None
        with self._store.reading() as snapshot:
            return Filter(snapshot, under, shown, kind)

    def _renew(self) -> None:
        """FAISS is not even imported while few changes are pending."""
        with self._store.reading() as snapshot:
            is_due = needs_renewal(snapshot, self.directory)
        if is_due:
            self._searcher.renew()


def _listed(names: Names) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _globs(exclude: Names, video: bool) -> list[str]:
    from goldsearch.indexing.reach import ALL_VIDEOS

    return _listed(exclude) + ([] if video else [ALL_VIDEOS])


def _require_positive(**values: float | None) -> None:
    for name, value in values.items():
        if value is not None and not value > 0:
            raise ValueError(f"{name} must be more than 0, not {value}")


def _checked_box(box: Box | None) -> Box | None:
    if box is not None and (len(box) != 4 or min(box[:2]) < 0 or min(box[2:]) < 1):
        raise ValueError(f"box must be a left and a top of 0 or more, then a width and a height of 1 or more: {box}")
    return None if box is None else (int(box[0]), int(box[1]), int(box[2]), int(box[3]))


def _all_read(outcomes: Iterable[_Read | ImageError]) -> list[_Read]:
    found = []
    for outcome in outcomes:
        if isinstance(outcome, ImageError):
            raise outcome
        found.append(outcome)
    return found
