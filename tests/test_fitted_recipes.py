from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support import picture, store_of, write_pictures

from goldsearch import Collection, GoldsearchError, Recipe, RecipeError, StoreError, describe, load_recipe
from goldsearch.indexing.fitting import fit_recipe
from goldsearch.recipes import RECIPES

SMALL_VLAD = load_recipe("vlad").varied(encoder={"components": 8})


def ready(recipe):
    """Fitted in this process, with few components so that it is quick."""
    if hasattr(recipe.encoder, "components"):
        recipe = recipe.varied(encoder={"components": min(recipe.encoder.components, 12)})
    if not recipe.needs_fit:
        return recipe
    values = np.concatenate([recipe.source.extract(np.asarray(picture(seed))).values for seed in range(6)])
    return recipe.fitted_to(np.random.default_rng(0).permutation(values)[:3000])


def on_source(kind, encoder="vlad"):
    return Recipe.from_table({"name": kind, "descriptors": {"kind": kind}, "encoder": {"kind": encoder}})


@pytest.mark.parametrize("name", [*RECIPES, "sift", "hessian-affine"])
def test_every_recipe_knows_a_scene_again_and_takes_any_picture(name):
    if name == "hessian-affine":
        pytest.importorskip("pyhesaff")
    recipe = ready(load_recipe(name) if name in RECIPES else on_source(name))
    assert Recipe.from_table(recipe.to_table(), recipe.model) == recipe
    vectors = np.array([describe(picture(seed), recipe) for seed in range(10, 14)])
    assert vectors.shape[1] == recipe.size
    np.testing.assert_allclose(np.linalg.norm(vectors, axis=1), 1, atol=1e-4)
    assert (vectors @ describe(picture(12, (152, 114)), recipe)).argmax() == 2
    for odd in (np.zeros((50, 60), np.uint8), picture(0, (1, 1)), picture(0, (900, 2))):
        assert np.isfinite(describe(odd, recipe)).all()


@pytest.mark.parametrize("encoder", ["gold", "mixture", "fisher"])
@pytest.mark.parametrize("source", ["dense-rootsift", "sift"])
def test_any_source_works_with_any_encoder(source, encoder):
    recipe = ready(on_source(source, encoder).varied(descriptors={"pca": 8}))
    assert np.linalg.norm(describe(picture(1), recipe)) == pytest.approx(1)
    assert np.isfinite(describe(np.zeros((40, 40), np.uint8), recipe)).all()


def test_the_pca_keeps_the_strongest_directions():
    recipe = load_recipe("paper").varied(descriptors={"pca": 3})
    sample = (np.random.default_rng(0).normal(5, 1, (4000, 128)) * np.r_[np.ones(125), 5, 7, 9]).astype(np.float32)
    projected = recipe.fitted_to(sample).descriptors.project(sample)
    np.testing.assert_allclose(projected.mean(axis=0), 0, atol=1e-3)
    np.testing.assert_allclose(projected.std(axis=0), [9, 7, 5], rtol=0.05)


def test_the_papers_sizes():
    assert load_recipe("paper").size == 176_064
    assert load_recipe("mixture").size == 8 * 16 * (80 + 80 * 81 // 2)
    assert [load_recipe(name).size for name in ("vlad", "fisher", "ehg")] == [8192, 16384, 16384]


def test_a_mixture_stored_by_the_first_release_keeps_its_numbers(tmp_path, photos):
    recipe = ready(on_source("dense-rootsift", "mixture").varied(descriptors={"pca": 8}, encoder={"prior": 0}))
    collection = Collection(tmp_path / "old", recipe=recipe)
    collection.index(photos / "0.jpg")
    table = recipe.to_table()
    del table["encoder"]["prior"]
    table["encoder"]["stretch"] = 1.35
    with store_of(collection).writing() as batch:
        batch.set_setting("recipe0", table)
    assert Collection(tmp_path / "old").recipe == recipe


def test_the_paper_recipe_gives_its_pinned_numbers():
    """If this fails, stored indexes no longer match new queries."""
    from test_recipes import pinned_picture

    pinned = np.load(Path(__file__).parent / "data" / "paper-numbers.npy").astype(np.float32)
    found = describe(pinned_picture(200, 300), "paper")[::41]
    assert found @ pinned / np.linalg.norm(found) / np.linalg.norm(pinned) == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize("file", sorted((Path(__file__).parents[1] / "indexes").glob("*.toml")), ids=lambda f: f.stem)
def test_the_example_files_load(file):
    recipe = load_recipe(file)
    assert recipe.name == file.stem
    assert file.stem not in RECIPES or recipe == load_recipe(file.stem)


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("base = 'vald'", "base must be one of"),
        ("base = ['vlad']", "base must be one of"),
        ("model = 'abc'", "model is not a known key"),
        ("base = 'paper'\n[descriptors]\npca = 129", "descriptors.pca must be from 1 to 128"),
        ("base = 'paper'\n[descriptors]\ncolour_space = 'hsv'", "descriptors.colour_space"),
        ("base = 'paper'\n[descriptors]\npixels = 16000000\nstep = 1", "descriptors.step"),
        ("base = 'paper'\n[encoder]\nparts = 'variance'", "encoder.parts"),
        ("base = 'vlad'\n[encoder]\narrays = 1", "encoder.arrays is not a known key"),
        ("base = 'llc'\n[encoder]\ncomponents = 3", "encoder.neighbours"),
        ("base = 'mixture'\n[encoder]\ncomponents = 512", "13,598,720 numbers"),
    ],
)
def test_a_bad_recipe_is_refused_with_its_key(tmp_path, text, named):
    (tmp_path / "bad.toml").write_text(text)
    with pytest.raises(RecipeError, match=named):
        load_recipe(tmp_path / "bad.toml")


def test_a_model_is_fitted_once_and_kept_in_the_index(cli, photos, tmp_path):
    (photos / "broken.jpg").write_bytes(b"no picture")
    assert cli.json("index", photos, "--recipe", "vlad")[0]["added"] == 12
    recipe = Collection(cli.index).recipe
    write_pictures(photos, [20])
    assert cli.json("index", "--recipe", "vlad")[0]["added"] == 1
    assert b"keeps the background model" in cli.run("index", "--fit-on", photos).stderr
    assert Collection(cli.index).recipe == recipe != load_recipe("vlad")
    picture(20, (150, 112)).save(tmp_path / "query.png")
    assert cli.json("search", tmp_path / "query.png")[0]["path"] == str(photos / "20.jpg")
    paths, vectors = Collection(cli.index).vectors()
    assert describe(paths[0], recipe) @ vectors[0] > 0.999

    assert cli.json("rebuild", "--fit-on", photos)[0]["described"] == 13
    assert Collection(cli.index).recipe.model not in (b"", recipe.model)
    with pytest.raises(RecipeError, match="fitted to other pictures"):
        Collection(cli.index, recipe=recipe)


def test_too_little_data_is_explained_and_another_folder_helps(tmp_path, photos):
    few = write_pictures(tmp_path / "few", [30, 31])
    collection = Collection(tmp_path / "index", recipe=SMALL_VLAD)
    with pytest.raises(RecipeError, match=r"at least 5 readable pictures.*has 2.*--fit-on"):
        collection.index(tmp_path / "few", workers=1)
    with pytest.raises(RecipeError, match="not fitted yet"):
        describe(few[0], collection.recipe)
    assert collection.index(fit_on=photos, workers=1).added == 2
    assert collection.recipe == fit_recipe(SMALL_VLAD, photos, workers=2)
    assert collection.search(picture(31))[0].path == few[1]


def test_blank_pictures_fit_nothing(tmp_path):
    for level in range(6):
        Image.new("L", (99, 99), level).save(tmp_path / f"{level}.png")
    with pytest.raises(RecipeError, match=r"needs 80 distinct descriptors.*6 pictures gave 1\."):
        fit_recipe(SMALL_VLAD, tmp_path, workers=1)


def test_a_recipe_that_fits_nothing_refuses_a_folder(collection, photos):
    with pytest.raises(RecipeError, match="photo is fitted to nothing"):
        collection.index(photos, fit_on=photos)


def test_a_change_of_recipe_resumes_with_its_model_and_notices_damage(indexed, tmp_path):
    write_pictures(tmp_path / "drive", [20, 21])
    indexed.index(tmp_path / "drive", workers=1)
    (tmp_path / "drive").rename(tmp_path / "away")
    with pytest.raises(GoldsearchError, match="2 pictures could not be described again"):
        indexed.rebuild(SMALL_VLAD, workers=1)
    (tmp_path / "away").rename(tmp_path / "drive")
    assert indexed.rebuild(SMALL_VLAD, workers=1) == 2
    assert indexed.search(picture(21))[0].path.name == "21.jpg"
    with store_of(indexed).writing() as batch:
        batch.tables["models"].put(b"recipe1", indexed.recipe.model[:-1])
    with pytest.raises(StoreError, match="background model is damaged"):
        indexed.search(picture(21))


def test_concepts_work_once_the_model_is_fitted(tmp_path, photos):
    collection = Collection(tmp_path / "index", recipe=SMALL_VLAD)
    with pytest.raises(RecipeError, match="not fitted yet"):
        collection.concepts.train("trip", yes=photos / "trip", no=photos / "0.jpg")
    collection.index(photos, workers=1)
    collection.concepts.train("trip", yes=photos / "trip", no=list(photos.glob("*.jpg")))
    assert {hit.path.parent.name for hit in collection.concepts.find("trip", top=4)} == {"trip"}
