"""One run of `merge`. Each commit leaves a sound index, and what is there already is passed over."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from goldsearch.indexing.report import Progress, Skipped
from goldsearch.media.walk import absolute
from goldsearch.merging import contents, opinions, rules
from goldsearch.merging.contents import Parcel
from goldsearch.merging.placing import Placer, mark_displaced
from goldsearch.merging.report import MergeReport
from goldsearch.merging.sources import Source, require_recipe
from goldsearch.store.batch import Batch
from goldsearch.store.records import File, Root, root_key
from goldsearch.store.store import Store, recipe_of


def merge(target: Store, sources: Sequence[Source], progress: Progress) -> MergeReport:
    """The caller holds the target's run lock."""
    report, ours, plans = MergeReport(), Source(target.directory), []
    # All rules are settled first, so that the order of the sources does not decide which files come in.
    for source in sources:
        others = [ours, *(other for other in sources if other is not source)]
        agreed = [rules.agreed(root, others) for root in source.roots.values()]
        report.dropped_rules += [f"{rule} ({source.directory})" for _, dropped in agreed for rule in dropped]
        plans.append(sorted((root for root, _ in agreed), key=lambda root: (root.only is not None, root.location)))
    for root in ours.roots.values():
        if any(rules.overlapping(source.roots.values(), root.location) for source in sources):
            mark_displaced(target, root)
    done, total = 0, sum(source.file_count for source in sources)
    for source, roots in zip(sources, plans, strict=True):
        transfer = _Transfer(target, source, report)
        with source.reading_ahead():
            for count in (count for root in roots for count in transfer.files(root)):
                done += count
                progress(done, max(done, total))
        transfer.labels()
        transfer.verdicts()
    return report


@dataclass
class _Transfer:
    target: Store
    source: Source
    report: MergeReport

    def files(self, root: Root) -> Iterator[int]:
        """Yields the number of files in each commit."""
        placer, is_empty = Placer(self.source, root, self.target, self.report), True
        for parcel in self._parcels("files", root_key(root.id), lambda _, value: [File.unpack(0, value).digest]):
            is_empty, sound = False, []
            for file in (File.unpack(root.id, value) for _, value in parcel.entries):
                if parcel.is_damaged(file.digest):
                    reason = f"its vector in {self.source.directory} is damaged; `index` describes it again"
                    self.report.skipped.append(Skipped(Path(absolute(root.location, file.path)), reason))
                else:
                    sound.append(file)
            arrivals = placer.look(sound)
            with self._writing() as batch:
                placer.place(batch, arrivals)
                self.report.pictures += contents.unpack(batch, parcel)
            yield len(parcel.entries)
        if is_empty:
            with self._writing() as batch:
                placer.adopt_root(batch)

    def labels(self) -> None:
        for parcel in self._parcels("labels", b"", lambda digest, _: [digest]):
            with self.source.reading() as snapshot:
                teachings = opinions.teachings_of(snapshot, [digest for digest, _ in parcel.entries])
            with self._writing() as batch:
                opinions.join_labels(batch, teachings, self.source.directory, self.report)
                self.report.pictures += contents.unpack(batch, parcel)

    def verdicts(self) -> None:
        for parcel in self._parcels("verdicts", b"", lambda key, _: opinions.pair_of(key)):
            with self._writing() as batch:
                opinions.join_verdicts(batch, parcel.entries, self.report)
                self.report.pictures += contents.unpack(batch, parcel)

    def _parcels(
        self, table: str, prefix: bytes, digests_in: Callable[[bytes, bytes], Iterable[bytes]]
    ) -> Iterator[Parcel]:
        start = b""
        while True:
            with self.source.reading() as theirs, self.target.reading() as ours:
                parcel = contents.pack(theirs, ours, theirs.tables[table].items(prefix, start=start), digests_in)
            if not parcel.entries:
                return
            yield parcel
            start = parcel.next_key

    @contextmanager
    def _writing(self) -> Iterator[Batch]:
        with self.target.writing() as batch:
            require_recipe(self.source.directory, self.source.recipe, str(self.target.directory), recipe_of(batch))
            yield batch
        self.target.database.release_pages()
