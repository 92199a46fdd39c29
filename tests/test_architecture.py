import ast
import re
import subprocess
import sys
from pathlib import Path

import typer

import goldsearch
from goldsearch.cli.app import app

PACKAGE = Path(goldsearch.__file__).parent
USES = {"every other module and folder at the top of the package"}
# A module may import from its own layer and from later ones.
LAYERS = [
    {"cli", "__main__"},
    {"web"},
    {"__init__"},
    {"evaluation", "vectorizer", "fusion"},
    {"collection"},
    USES,
    {"indexing", "search", "concepts", "duplicates"},
    {"store"},
    {"recipes"},
    {"encoders", "descriptors", "media"},
    {"arrays", "errors", "parameters", "symmetry"},
]


def imports():
    for path in PACKAGE.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                yield from ((path.relative_to(PACKAGE), alias.name.split(".")) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield path.relative_to(PACKAGE), node.module.split(".")


def test_imports_run_one_way():
    depth = {path.stem: LAYERS.index(USES) for path in PACKAGE.iterdir()}
    depth |= {name: number for number, layer in enumerate(LAYERS) for name in layer}
    for path, parts in imports():
        if parts[0] == "goldsearch":
            assert depth[path.parts[0].removesuffix(".py")] <= depth[[*parts, "__init__"][1]], (path, parts)


def test_one_module_touches_lmdb_and_one_faiss():
    users = {(parts[0], path.as_posix()) for path, parts in imports() if parts[0] in ("lmdb", "faiss")}
    assert users == {("lmdb", "store/database.py"), ("faiss", "search/shortlist.py")}


def test_a_search_imports_nothing_heavy(indexed, cli, photos):
    command = cli.command("search", photos / "0.jpg")
    timings = subprocess.run([sys.executable, "-X", "importtime", *command[1:]], capture_output=True, text=True).stderr
    loaded = set(re.findall(r"\| +(\w+)", timings))
    assert "faiss" in loaded
    assert not loaded & {"scipy", "sklearn", "rich", "pillow_heif", "av", "numba"}


def test_all_public_names_load():
    assert all(getattr(goldsearch, name) for name in goldsearch.__all__)


def test_the_manual_names_every_command_and_option():
    manual = "".join(page.read_text() for page in (Path(__file__).parents[1] / "docs").glob("*.md"))

    def check(command):
        for name, subcommand in getattr(command, "commands", {}).items():
            assert re.search(rf"goldsearch (\w+ )?{name}\b", manual), name
            check(subcommand)
        for parameter in command.params:
            assert all(option in manual for option in parameter.opts if option.startswith("-")), parameter.opts

    check(typer.main.get_command(app))
