"""Verify the store's pages, its vectors, and that its tables agree; mend what can be derived again."""

from collections.abc import Iterator
from itertools import chain, filterfalse

from goldsearch.media.fingerprint import DIGEST_BYTES
from goldsearch.store.batch import Batch
from goldsearch.store.records import NO_STAMP, is_intact, number_key
from goldsearch.store.snapshot import Snapshot
from goldsearch.store.store import Store


def damaged_contents(store: Store) -> list[bytes]:
    """The digests of contents that lack a record or a row, or have a vector that fails its checksum."""
    with store.reading() as snapshot:
        rows = snapshot.all_rows()
    # The vectors are nearly all of the file, so they are read in the order in which they lie.
    rotten = set(chain.from_iterable(store.in_blocks(rows, _rotten)))
    with store.reading() as snapshot:
        members, contents = snapshot.shelved("members"), snapshot.tables["contents"]

        def is_sound(digest: bytes) -> bool:
            return all(row not in rotten and snapshot.digest_of(row) == digest for row in snapshot.rows_of(digest))

        held = (link[:DIGEST_BYTES] for link in _implied_links(snapshot))
        lacking = (digest for digest in held if digest not in members or digest not in contents)
        return sorted({*filterfalse(is_sound, members.keys()), *lacking})


def _rotten(snapshot: Snapshot, rows: list[int]) -> list[int]:
    vectors = snapshot.shelved("vectors")
    return [row for row in rows if not is_intact(vectors.get(number_key(row)) or b"", snapshot.vector_size)]


def drop_damaged(batch: Batch, digest: bytes) -> None:
    """Drop a content's vectors, and mark its files as changed, so that the next scan describes it again."""
    batch.delete_rows(digest)
    for file in list(batch.files_of(digest)):
        batch.put_file(file._replace(stamp=NO_STAMP))


def link_faults(snapshot: Snapshot) -> tuple[set[bytes], set[bytes]]:
    """The keys in which `links` and `unlinked` differ from what the files imply."""
    links, contents, unlinked = (snapshot.tables[name] for name in ("links", "contents", "unlinked"))
    missing, found = set(), 0
    for link in _implied_links(snapshot):
        if link in links:
            found += 1
        else:
            missing.add(link)
    # All links are held in memory only if some are known to be wrong.
    surplus = set(links.keys()).difference(_implied_links(snapshot)) if found != len(links) else set()
    held_without_link = {link[:DIGEST_BYTES] for link in missing}

    def is_held(digest: bytes) -> bool:
        return digest in held_without_link or any(link not in surplus for link, _ in links.items(digest))

    return missing | surplus, set(filterfalse(is_held, contents.keys())) ^ set(unlinked.keys())


def _implied_links(snapshot: Snapshot) -> Iterator[bytes]:
    return (file.digest + file.key for root in snapshot.roots for file in snapshot.files(root))


def mend_links(batch: Batch) -> None:
    for name, keys in zip(("links", "unlinked"), link_faults(batch), strict=True):
        for key in keys:
            if not batch.tables[name].delete(key):
                batch.tables[name].put(key)
