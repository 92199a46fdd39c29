"""Report tags as they stream by. Each step hands its results on, so that one pass can feed several outputs."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from goldsearch.cli.output import harmless, print_json, say
from goldsearch.errors import ImageError

if TYPE_CHECKING:
    from goldsearch.tagging import Tagged


class Tally:
    read = unread = written = kept = unwritten = 0

    @property
    def has_failed(self) -> bool:
        return bool((self.unread and not self.read) or self.unwritten)

    def usable(self, outcomes: "Iterable[Tagged | ImageError]") -> "Iterator[Tagged]":
        for outcome in outcomes:
            if isinstance(outcome, ImageError):
                self.unread += 1
                say(f"Skipped {outcome}")
            else:
                self.read += 1
                yield outcome

    def with_sidecars(self, results: "Iterable[Tagged]") -> "Iterator[Tagged]":
        for result in results:
            try:
                if result.write_sidecar():
                    self.written += 1
                elif result.tags:
                    self.kept += 1
            except OSError as error:
                self.unwritten += 1
                say(f"Cannot write the sidecar of {result.path}: {error.strerror}")
            yield result


def printed(results: "Iterable[Tagged]", *, as_json: bool) -> "Iterator[Tagged]":
    for result in results:
        if as_json:
            print_json(vars(result))
        else:
            tags = ", ".join(f"{name} ({result.scores[name]:.2f})" for name in result.tags)
            print(harmless(result.path), harmless(tags or "-"), sep="\t")
        yield result
