"""Recipe files with a hostile value for each key, and mutated ones. Each is refused at once and by name, or works."""

import json
import time
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import numpy as np

from faults.batches import try_each
from faults.mutation import mutated
from faults.running import apart
from faults.trial import Trial, require
from faults.world import World, picture
from goldsearch import GoldsearchError, RecipeError, describe, load_recipe
from goldsearch.recipes import RECIPES, Recipe

_MUTANTS = 1500
_REFUSAL_SECONDS = 1
_HOSTILE = [
    *("0", "-1", "1", "-0.0", "0.5", "1e-320", "1e308", "-1e308", "nan", "inf", "-inf", "true", '""', '"\\u0000"'),
    *(str(2**31), str(2**63), "9" * 400, "1979-05-27", "[]", "[[]]", "{}"),
]
_WORDS = [word.encode() for word in (*_HOSTILE, "\n", "=", "[", "]", ",", "#", "e9", "-", ".", "\ufeff", "\0")]
_FEW_PIXELS = {"pixels": 96 * 96}
_SOURCES = ("sift", "hessian-affine")


def run(world: World, trial: Trial) -> None:
    (folder := world.top / "recipes").mkdir()
    tables = {name: table for name, table in apart(_small_tables).items() if trial.wants(name)}
    hostile = [item for name, table in tables.items() for item in _hostile(name, table)]
    texts = dict(trial.random("hostile").sample(hostile, min(len(hostile), trial.scaled(len(hostile)))))
    trial.counts["hostile values"] = len(texts)
    for number in range(trial.scaled(_MUTANTS)):
        random = trial.random(number)
        texts[f"mutant{number}"] = mutated(_toml(random.choice([*tables.values()])), random, _WORDS)
        trial.counts["mutated files"] += 1
    for name, text in texts.items():
        (folder / f"{name}.toml").write_bytes(text)
    try_each(_attempt, sorted(folder.iterdir()), trial)


def _small_tables() -> dict[str, dict]:
    """Each kind of descriptor and of encoder, with every key, and cheap to fit. `neural` would need a download."""
    recipes = {name: load_recipe(name) for name in RECIPES if name not in ("neural", "bow-hellinger")}
    recipes |= {kind: recipes["paper"].varied(descriptors={"kind": kind}) for kind in _SOURCES}
    tables = {name: recipe.to_table() for name, recipe in recipes.items()}
    for table in tables.values():
        table["descriptors"] |= _FEW_PIXELS | {"pca": min(8, table["descriptors"].get("pca", 0))}
        table["encoder"] |= {"components": 6} if "components" in table["encoder"] else {}
    return tables


def _toml(table: dict, hostile: tuple[str, str, str] = ("", "", "")) -> bytes:
    lines = []
    for section in ("", "descriptors", "encoder"):
        lines += [f"[{section}]"] * bool(section)
        for key, value in table.get(section, table).items():
            if not isinstance(value, dict):
                lines.append(f"{key} = {hostile[2] if hostile[:2] == (section, key) else json.dumps(value)}")
    return "\n".join(lines).encode()


def _hostile(name: str, table: dict) -> Iterator[tuple[str, bytes]]:
    """A list gets each value in its place, and in the place of its first number. The file's name ends in the key."""
    for section in ("descriptors", "encoder"):
        # The recipes that differ only in their encoders share these keys.
        if section == "descriptors" and name not in ("photo", "paper", "mixture", *_SOURCES):
            continue
        for key, value in table[section].items():
            values = list(_HOSTILE)
            if isinstance(value, list | tuple):
                first = json.dumps(np.ravel(value)[0].item())
                values += [json.dumps(value).replace(first, hostile, 1) for hostile in _HOSTILE]
            for number, hostile in enumerate(values):
                yield f"{name}-{number}@{key}", _toml(table, (section, key, hostile))


def _attempt(path: Path) -> str:
    started = time.process_time()
    try:
        recipe = load_recipe(path)
    except RecipeError as error:
        require(time.process_time() - started < _REFUSAL_SECONDS, "is slow to refuse")
        require(path.stem.partition("@")[2] in str(error).removeprefix(f"in the recipe {path}"), f"says only {error}")
        return "refused"
    try:
        return _outcome_of(recipe)
    except GoldsearchError:
        return "refused at the fit"


@cache
def _outcome_of(recipe: Recipe) -> str:
    if recipe.needs_fit:
        size = recipe.source.working_size(160, 120)
        sample = np.concatenate([recipe.source.extract(np.asarray(picture(n, size))).values for n in range(12)])
        if len(np.unique(sample, axis=0)) < recipe.least_sample:
            return "need more pictures to fit"
        recipe = recipe.fitted_to(np.random.default_rng(0).permutation(sample)[: 2 * recipe.least_sample + 200])
    vector = describe(picture(0), recipe)
    require(vector.shape == (recipe.size,) and np.isfinite(vector).all(), "gives a vector that is not all numbers")
    return "work"
