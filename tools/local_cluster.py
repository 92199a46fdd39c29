"""A real Dask scheduler and worker processes on the loopback address, for the tests and the benchmarks."""

import json
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Self

from distributed import Client


class LocalCluster:
    def __init__(self, folder: Path, scheduler_environment: Mapping[str, str] | None = None) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self.workers = folder, []
        file = folder / "scheduler.json"
        file.unlink(missing_ok=True)
        words = ["--port", "0", "--scheduler-file", file]
        self.scheduler = self._start("scheduler", words, (), scheduler_environment)
        while not (file.exists() and file.read_text().rstrip().endswith("}")):
            if self.scheduler.poll() is not None:
                raise RuntimeError(f"the scheduler did not start; see {folder / 'log'}")
            time.sleep(0.05)
        self.address = json.loads(file.read_text())["address"]

    def _start(
        self, role: str, words: Sequence[object], prefix: Sequence[object], environment: Mapping[str, str] | None
    ) -> subprocess.Popen:
        local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        command = [*prefix, sys.executable, "-P", "-m", f"distributed.cli.dask_{role}", *local, *words]
        with (self.folder / "log").open("ab") as log:
            return subprocess.Popen(list(map(str, command)), stdout=log, stderr=log, env=environment, cwd=self.folder)

    def add_workers(
        self, count: int, *, prefix: Sequence[object] = (), environment: Mapping[str, str] | None = None
    ) -> list[subprocess.Popen]:
        """Each has one thread, and is not restarted if it dies. `prefix` is a command that runs it."""
        words = [self.address, "--nthreads", 1, "--no-nanny", "--local-directory", self.folder]
        added = [self._start("worker", words, prefix, environment) for _ in range(count)]
        self.workers += added
        self._await_workers()
        return added

    def stop_workers(self) -> None:
        for worker in self.workers:
            worker.kill()
            worker.wait()
        self._await_workers()

    def _await_workers(self) -> None:
        with Client(self.address, set_as_default=False) as client:
            while len(client.nthreads()) != sum(worker.poll() is None for worker in self.workers):
                time.sleep(0.1)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for process in (*self.workers, self.scheduler):
            process.kill()
            process.wait()
