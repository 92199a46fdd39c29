"""The program of a worker process: describe the files that arrive on stdin, until it closes."""

import os
import signal
import sys
import time
import warnings
from contextlib import suppress
from typing import IO

import numpy as np

from goldsearch.arrays import Floats
from goldsearch.errors import ImageError, ReadError
from goldsearch.indexing.describing import description_of
from goldsearch.indexing.messages import receive, send, send_description, send_failure
from goldsearch.media.decode import GiantHook, decode
from goldsearch.recipes import Recipe


def _give_up_after(seconds: float) -> None:
    """The run enforces the time limit. This is for a worker that hangs after its run was killed."""
    if hasattr(signal, "alarm"):
        signal.alarm(int(seconds))


def _sample(path: str, recipe: Recipe, count: int, before_giant: GiantHook) -> Floats:
    """Up to `count` of a picture's descriptors, always the same ones."""
    values = recipe.source.extract(decode(path, recipe.source.working_size, before_giant=before_giant).pixels).values
    return values[np.random.default_rng(int(values.sum()) % 2**32).permutation(len(values))[:count]]


def serve(requests: IO[bytes], replies: IO[bytes]) -> None:
    settings, model = receive(requests)
    recipe = Recipe.from_table(settings["recipe"], model)
    send(replies, {"ready": True})
    last_word = 0.0

    def wait_for_turn() -> None:
        _give_up_after(0)
        send(replies, {"giant": True})
        _give_up_after(receive(requests)[0]["seconds"] * 2 + 10)

    def alive() -> None:
        nonlocal last_word
        if time.monotonic() > last_word + request["seconds"] / 4:
            last_word = time.monotonic()
            _give_up_after(request["seconds"] * 2 + 10)
            send(replies, {"alive": True})

    while True:
        request, _ = receive(requests)
        last_word = time.monotonic()
        _give_up_after(request["seconds"] * 2 + 10)
        try:
            if "sample" in request:
                send(replies, {}, _sample(request["path"], recipe, request["sample"], wait_for_turn).tobytes())
            else:
                send_description(replies, description_of(request["path"], recipe, wait_for_turn, alive))
        except ImageError as error:
            send_failure(replies, error)
        except Exception as error:
            send_failure(replies, ReadError(f"cannot be described: {error!r}"))
        _give_up_after(0)


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    warnings.simplefilter("ignore")
    replies = os.fdopen(os.dup(1), "wb")
    # Decoders write their complaints straight to these, where they would garble the replies or fill a pipe.
    for descriptor in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
    with suppress(EOFError, BrokenPipeError):
        serve(sys.stdin.buffer, replies)


if __name__ == "__main__":
    main()
