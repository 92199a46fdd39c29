"""Named tables of bytes, as one transaction sees them."""

from collections.abc import Iterator
from typing import Any


class Table:
    """One table, within one transaction. Keys are in byte order."""

    def __init__(self, transaction: Any, handle: Any) -> None:
        self._transaction = transaction
        self._handle = handle

    def __len__(self) -> int:
        return int(self._transaction.stat(self._handle)["entries"])

    def __contains__(self, key: bytes) -> bool:
        return bool(self._transaction.cursor(self._handle).set_key(key))

    def get(self, key: bytes) -> bytes | None:
        value: bytes | None = self._transaction.get(key, db=self._handle)
        return value

    def items(self, prefix: bytes = b"", *, start: bytes = b"") -> Iterator[tuple[bytes, bytes]]:
        """The entries whose keys begin with `prefix`, from `start` on."""
        cursor = self._transaction.cursor(self._handle)
        if cursor.set_range(max(prefix, start)):
            for key, value in cursor:
                if not key.startswith(prefix):
                    return
                yield key, value

    def keys(self) -> Iterator[bytes]:
        yield from self._transaction.cursor(self._handle).iternext(values=False)

    def put(self, key: bytes, value: bytes = b"") -> None:
        self._transaction.put(key, value, db=self._handle)

    def delete(self, key: bytes) -> bool:
        return bool(self._transaction.delete(key, db=self._handle))

    def clear(self) -> None:
        self._transaction.drop(self._handle, delete=False)


class Tables:
    """All tables, within one transaction."""

    def __init__(self, transaction: Any, handles: dict[str, Any]) -> None:
        self._transaction = transaction
        self._handles = handles

    def __getitem__(self, name: str) -> Table:
        return Table(self._transaction, self._handles[name])
