"""A real server and a real browser, for the tests, the benchmark and the screenshot."""

import json
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from playwright.sync_api import Browser, sync_playwright

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)


@dataclass
class Served:
    url: str
    port: int
    token: str
    process: subprocess.Popen


@contextmanager
def serving(index: Path, *options: str, folder: Path | None = None) -> Iterator[Served]:
    """Run `goldsearch serve` on a free port. It must end quietly on Ctrl-C, having complained of nothing."""
    command = [
        sys.executable,
        "-P",
        "-m",
        "goldsearch",
        "serve",
        "--port",
        "0",
        "--json",
        "--index",
        str(index),
        *options,
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, cwd=folder) as process:
        try:
            first_line = process.stdout.readline()
            assert first_line, process.stderr.read()
            yield Served(**json.loads(first_line), process=process)
            process.send_signal(signal.SIGINT)
            messages = process.communicate(timeout=60)[1]
            assert (process.returncode, messages.splitlines()[1:]) == (0, []), messages
        finally:
            process.kill()


@contextmanager
def chromium() -> Iterator[Browser]:
    if CHROMIUM is None:
        raise SystemExit("there is no Chromium on PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-gpu", "--disable-quic"])
        yield browser
        browser.close()
