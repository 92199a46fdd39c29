"""Run the program, or a function, in a process of its own under a cap on memory and time.

A command is the program's own `main` in a fork of this process, which has done the imports. That makes it ten times
cheaper. This process itself never opens an index or starts a thread, since neither survives a fork.
"""

import ctypes
import gc
import json
import os
import pickle
import pkgutil
import re
import resource
import select
import signal
import sys
import tempfile
import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import Any, NoReturn

import psutil

import goldsearch
from faults.trial import Fault, require
from goldsearch.cli.app import main

MOST_BYTES = 4 << 30
MOST_SECONDS = 120
_ORPHAN_SECONDS = 20
_TICK = 0.02
_SET_CHILD_SUBREAPER = 36
_NOT_PRELOADED = re.compile(r"web|evaluation|neural|cluster|terminal|__main__")
# The program turns any exception into one line, which then holds the exception's repr.
_UNEXPLAINED = re.compile(r".*(Traceback|GOLDSEARCH_DEBUG|cannot be described|out of memory|Exception ignored).*")

libc = ctypes.CDLL(None, use_errno=True)


def prepare() -> None:
    libc.prctl(_SET_CHILD_SUBREAPER, 1, 0, 0, 0)  # so that orphans become this process's children
    for name in [name for name in os.environ if name.startswith("GOLDSEARCH_")]:
        del os.environ[name]
    for module in pkgutil.walk_packages(goldsearch.__path__, "goldsearch."):
        if not _NOT_PRELOADED.search(module.name):
            import_module(module.name)
    gc.freeze()


@dataclass(frozen=True)
class Outcome:
    status: int
    output: str
    errors: str

    @property
    def lines(self) -> list[Any]:
        return [json.loads(line) for line in self.output.splitlines()]

    def explained(self) -> "Outcome":
        """It may have failed, but only with words meant for a user."""
        if self.status < 0:
            raise Fault(f"died of {signal.Signals(-self.status).name}: {self.errors[-300:]}")
        if found := _UNEXPLAINED.search(f"{self.errors}\n{self.output}"):
            raise Fault(self.errors[-400:] if found[1] == "Traceback" else found[0][max(0, found.start(1) - 300) :])
        require(self.status == 0 or (self.status == 1 and self.errors + self.output), f"exit status {self.status}")
        return self

    def succeeded(self) -> "Outcome":
        require(self.explained().status == 0, f"failed: {self.errors or self.output}")
        return self


class Process:
    def __init__(self, work: Callable[[], object]) -> None:
        self._streams = [os.memfd_create(name) for name in ("output", "errors")]
        sys.stdout.flush()
        self._pid = os.fork()
        if not self._pid:
            self._become(work)
        self._ended = os.pidfd_open(self._pid)

    def _become(self, work: Callable[[], object]) -> NoReturn:
        status = 1
        try:
            for number, stream in enumerate([os.open(os.devnull, os.O_RDONLY), *self._streams]):
                os.dup2(stream, number)
            resource.setrlimit(resource.RLIMIT_DATA, (MOST_BYTES, MOST_BYTES))
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            tempfile.tempdir = None
            work()
            status = 0
        except SystemExit as stop:
            status = int(stop.code or 0)
        except BaseException as error:
            print(error if isinstance(error, Fault) else traceback.format_exc(limit=-1), file=sys.stderr)
        finally:
            sys.stderr.flush()
            os._exit(status)

    def written(self) -> list[str]:
        """Its stdout and its stderr so far."""
        return [os.pread(stream, os.fstat(stream).st_size, 0).decode(errors="replace") for stream in self._streams]

    def send(self, number: int) -> None:
        os.kill(self._pid, number)

    def finish(self, *tenders: Callable[["Process"], None], wake_on: Sequence[int] = ()) -> Outcome:
        """Wait for it and its workers. `tenders` are called often meanwhile, and at once when `wake_on` is readable."""
        try:
            ticks = 0  # unlike a clock, these stand still while the campaign is suspended
            while self._ended not in (ready := select.select([self._ended, *wake_on], [], [], _TICK)[0]):
                ticks += not ready
                require(ticks * _TICK < MOST_SECONDS, f"hangs: {self.written()[1][-300:]}")
                for tend in tenders:
                    tend(self)
            status = os.waitstatus_to_exitcode(os.waitpid(self._pid, 0)[1])
            orphans = psutil.wait_procs(psutil.Process().children(), _ORPHAN_SECONDS)[1]
            require(not orphans, f"leaves {len(orphans)} processes running")
            return Outcome(status, *self.written())
        finally:
            while children := psutil.Process().children():
                for child in children:
                    child.kill()
                    child.wait()
            for descriptor in (self._ended, *self._streams):
                os.close(descriptor)


def start(*words: object, through: Sequence[str] = ()) -> Process:
    """With `through`, the program starts afresh below that command."""

    def program() -> None:
        sys.argv = ["goldsearch", *map(str, words)]
        if through:
            os.execvp(through[0], [*through, sys.executable, "-m", *sys.argv])
        main()

    return Process(program)


def command(*words: object) -> Outcome:
    return start(*words).finish()


def apart(function: Callable[..., Any], *arguments: object) -> Any:
    """What the function returns in another process."""
    with open(os.memfd_create("result"), "w+b", buffering=0) as result:
        Process(lambda: pickle.dump(function(*arguments), result)).finish().succeeded()
        result.seek(0)
        return pickle.loads(result.read())
