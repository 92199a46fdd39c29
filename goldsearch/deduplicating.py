"""The runs that find duplicates: within the index, or between it and a folder."""

import logging
import os
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain

from goldsearch.duplicates.examination import Examination
from goldsearch.duplicates.grouping import Grouper, Star
from goldsearch.duplicates.groups import Group, group_of
from goldsearch.duplicates.judge import Item, Judge
from goldsearch.duplicates.keeping import preference
from goldsearch.duplicates.ledger import Ledger, Links
from goldsearch.duplicates.losses import Assessor
from goldsearch.duplicates.verdict import COPY, Verdict
from goldsearch.duplicates.videos import VideoJudge
from goldsearch.duplicates.visitors import visitors_in
from goldsearch.indexing.report import Progress
from goldsearch.media.walk import relative_to
from goldsearch.search.originals import Place
from goldsearch.search.parallel import in_parallel
from goldsearch.store.cache import Cache
from goldsearch.store.store import Store
from goldsearch.store.verdicts import distinct_pairs

_log = logging.getLogger("goldsearch")


@dataclass(frozen=True)
class Deduplicator:
    store: Store
    similar: bool
    workers: int | None
    progress: Progress

    def within_index(self) -> list[Group]:
        items, rows, distinct = self._indexed()
        with Cache(self.store.directory) as cache:
            judge, old = Judge(items, cache), Ledger.load(cache)
            new = [digest for digest in rows if digest not in old.examined]
            found, unfinished = self._examine(new, rows, {}, judge, cache)
            video_judge, videos = VideoJudge(self.store, cache, items, {}), _videos(items)
            found |= video_judge.links([digest for digest in videos if digest not in old.examined], videos)
            present = {*rows, *videos}
            links = {pair: verdict for pair, verdict in old.links.items() if present.issuperset(pair)} | found
            ledger = Ledger(present - unfinished, links)
            if ledger != old:
                ledger.save(cache)
            links = links | video_judge.vouched(links)
            stars = Grouper(items, partial(_verdict, links, judge, video_judge), distinct).stars(
                links, similar=self.similar
            )
        grouped = {digest for star in stars for digest in star.digests}
        stars += [Star(digest) for digest, item in items.items() if len(item.places) > 1 and digest not in grouped]
        _tell_of_unreadable(judge)
        return self._groups([(star, items) for star in stars], items, distinct)

    def against(self, folder: str | os.PathLike[str]) -> list[Group]:
        """A group for each picture of the folder that the index holds elsewhere. The index is not changed."""
        top = os.path.realpath(os.path.expanduser(folder))
        visitors, vectors, unstored = visitors_in(self.store, top, self.workers)
        had, rows, distinct = self._indexed(outside=top)
        items = had | {
            digest: item._replace(places=[*had[digest].places, *item.places]) if digest in had else item
            for digest, item in visitors.items()
        }
        with Cache(self.store.directory) as cache:
            judge = Judge(items, cache)
            new = [digest for digest in vectors if digest not in had]
            links, _ = self._examine(new, rows, vectors, judge, cache)
            new_videos = [digest for digest in _videos(visitors) if digest not in had]
            links |= VideoJudge(self.store, cache, items, unstored).links(new_videos, _videos(had))
        matches: dict[bytes, dict[bytes, Verdict]] = {digest: {} for digest in visitors}
        for (first, second), verdict in links.items():
            if (first, second) not in distinct and (self.similar or verdict.kind == COPY):
                visitor, owned, verdict = (
                    (second, first, verdict) if first in had else (first, second, verdict.swapped())
                )
                matches[visitor][owned] = verdict
        asked = {place.path for item in visitors.values() for place in item.places}
        stars: list[tuple[Star, Mapping[bytes, Item]]] = []
        for digest, item in visitors.items():
            if digest in had:
                stars.append((Star(digest), items))
            elif matches[digest]:
                star = _best_match(digest, matches[digest], items)
                stars.append((star, {**{d: had[d] for d in matches[digest]}, digest: item}))
        _tell_of_unreadable(judge)
        return self._groups(stars, items, distinct, asked)

    def _groups(
        self,
        stars: Sequence[tuple[Star, Mapping[bytes, Item]]],
        items: Mapping[bytes, Item],
        distinct: Container[tuple[bytes, bytes]],
        asked: Container[str] | None = None,
    ) -> list[Group]:
        """Each star comes with the files that its contents stand for. The groups that free the most come first."""
        groups = []
        with Cache(self.store.directory) as cache:
            assessor = Assessor(items, cache)
            made = in_parallel(lambda job: group_of(*job, assessor, distinct, asked), stars, self.workers)
            for done, group in enumerate(made, start=1):
                groups += [group] if group else []
                self.progress(done, len(stars))
        return sorted(groups, key=lambda group: (-group.spare_bytes, group.paths))

    def _indexed(
        self, outside: str | None = None
    ) -> tuple[dict[bytes, Item], dict[bytes, int], set[tuple[bytes, bytes]]]:
        """All contents that have a file, the row of each that is a picture, and the pairs that are to stay apart."""
        items: dict[bytes, Item] = {}
        rows = {}
        with self.store.reading() as snapshot:
            for file in chain.from_iterable(map(snapshot.files, snapshot.roots)):
                path = snapshot.location(file)
                if outside and any(relative_to(outside, form) is not None for form in (path, os.path.realpath(path))):
                    continue
                if file.digest not in items and (content := snapshot.content(file.digest)):
                    items[file.digest] = Item(content, [])
                    if content.kind == "image" and (own := snapshot.rows_of(file.digest)):
                        rows[file.digest] = own[0]
                if file.digest in items:
                    items[file.digest].places.append(Place(path, file.stamp))
            return items, rows, distinct_pairs(snapshot)

    def _examine(
        self,
        new: Sequence[bytes],
        rows: Mapping[bytes, int],
        unstored: Mapping[bytes, bytes],
        judge: Judge,
        cache: Cache,
    ) -> tuple[Links, set[bytes]]:
        """Compare new contents with their neighbours among `rows`. Also give those that could not be finished."""
        if not new or not rows:
            return {}, set()
        parts = self.store, self.store.recipe, cache, judge, rows, unstored
        return Examination(*parts, self.workers, self.progress).run(new)


def _videos(items: Mapping[bytes, Item]) -> list[bytes]:
    return [digest for digest, item in items.items() if item.content.kind == "video"]


def _verdict(links: Links, judge: Judge, video_judge: VideoJudge, first: bytes, second: bytes) -> Verdict | None:
    """The ledger's links hold even when the pictures are offline and the cache has let their verdict go."""
    if reverse := links.get((second, first)):
        return reverse.swapped()
    is_video = video_judge.items[first].content.kind == "video"
    return links.get((first, second)) or (video_judge if is_video else judge).verdict(first, second)


def _best_match(visitor: bytes, matches: Mapping[bytes, Verdict], items: Mapping[bytes, Item]) -> Star:
    """The visitor with an indexed picture that is at least as good, or else with all that it betters."""
    for owned, verdict in sorted(matches.items(), key=lambda match: match[1].kind != COPY):
        is_best_kind = verdict.kind == COPY or all(other.kind != COPY for other in matches.values())
        if is_best_kind and preference(items[owned], items[visitor], verdict).is_first:
            return Star(owned, {visitor: verdict})
    return Star(visitor, {owned: verdict.swapped() for owned, verdict in matches.items()})


def _tell_of_unreadable(judge: Judge) -> None:
    if count := len(judge.unreadable):
        _log.warning(f"Pictures not compared, being offline or changed since they were indexed: {count:,}.")
