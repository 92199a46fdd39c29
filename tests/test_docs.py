import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import picture, write_pictures
from typer.testing import CliRunner

from goldsearch import Collection, load_recipe
from goldsearch.cli.app import app

TOP = Path(__file__).parents[1]
PAGES = [TOP / "README.md", *sorted((TOP / "docs").glob("*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text()):
        assert (page.parent / target).exists(), target


def test_the_readme_lists_every_page():
    assert {f"docs/{page.name}" for page in PAGES[1:]} <= set(re.findall(r"docs/\w+\.md", PAGES[0].read_text()))


def blocks(page, *languages):
    found = re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)
    return [text for language, text in found if language in languages]


def commands(page):
    lines = (line.removeprefix("$ ") for block in blocks(page, "", "sh", "console") for line in block.splitlines())
    return [line for line in lines if line.startswith("goldsearch ")]


@pytest.fixture
def home(isolated_user, monkeypatch):
    """A working folder with all that the examples name. `/mnt` and `/media` lie within it."""
    folders = (
        "Pictures",
        "Pictures/private",
        "mnt/archive",
        "media/card",
        "photos",
        "others",
        "scans",
        "train",
        "test",
    )
    for number, folder in enumerate((*folders, "albums/a", "albums/b", "mnt/stick")):
        write_pictures(isolated_user / folder, range(10 * number, 10 * number + 6), size=(320, 240))
    shutil.copy(isolated_user / "Pictures" / "0.jpg", isolated_user / "Pictures" / "copy.jpg")
    names = {name for page in PAGES for name in re.findall(r"""[ "]([a-z-]+\.jpg)""", page.read_text())}
    for seed, name in enumerate(sorted(names - {"query.jpg"})):
        picture(seed, (1920, 1440) if name == "shelf.jpg" else (160, 120)).save(isolated_user / name)
    shutil.copy(isolated_user / "photos" / "43.jpg", isolated_user / "query.jpg")
    monkeypatch.chdir(isolated_user)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    return isolated_user


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)], ids=lambda page: page.name)
def test_the_commands_run(page, home):
    """Those that never end, or need a terminal, data sets, downloads or other machines, are only parsed."""
    Collection().index("Pictures", workers=1)
    for line in commands(page):
        if re.search(r"serve|evaluate|fuse|--watch|--show|--scheduler|neural|vlad|--fit-on|/@", line):
            assert CliRunner().invoke(app, [*shlex.split(line, comments=True)[1:], "--help"]).exit_code == 0, line
        else:
            line = re.sub(r" /(mnt|media)/", r" ./\1/", line)
            done = subprocess.run(["bash", "-o", "pipefail", "-c", line], capture_output=True, text=True)
            assert done.returncode == 0, (line, done.stderr)


def test_the_python_examples_run(home):
    # The README's makes the index that others use. A watch never ends.
    examples = [block for page in PAGES for block in blocks(page, "python") if ".watch(" not in block]
    done = subprocess.run([sys.executable, "-c", "\n".join(examples)], capture_output=True, text=True)
    assert (done.returncode, done.stdout.count(str(home / "photos" / "43.jpg"))) == (0, 3), done.stderr


def test_the_recipe_files_load(tmp_path):
    examples = [block for page in PAGES for block in blocks(page, "toml")]
    for example in examples:
        (tmp_path / "example.toml").write_text(example)
        assert load_recipe(tmp_path / "example.toml") != load_recipe("photo")
    assert examples


def test_the_demo_finds_the_other_shot(tmp_path):
    done = subprocess.run([sys.executable, TOP / "tools" / "demo.py"], cwd=tmp_path, capture_output=True, text=True)
    assert re.search(r"--top 5.*\n.*motorcycle_left.png\n", done.stdout), done.stderr
