from pathlib import Path

import numpy as np
import pytest
from support import counts, picture, searchable, store_of, write_pictures

from goldsearch import Collection, GoldsearchError, Recipe, RecipeError, StoreError, describe, load_recipe
from goldsearch.symmetry import ORIENTATIONS

SMALL = "[descriptors]\nfrequencies = 3\n[encoder]\nlevels = [[1, 1]]\nlevel_weights = [1]\n"


@pytest.fixture
def small(tmp_path):
    (tmp_path / "small.toml").write_text(SMALL)
    return tmp_path / "small.toml"


def pinned_picture(height, width):
    """Made of integer arithmetic alone, so that it is the same everywhere."""
    y, x = np.indices((height, width))
    rings, waves, checks = (x * x + 2 * y * y) // 97, abs((3 * x + y * y // 40) % 200 - 100), (x // 23 + y // 17) % 2
    return np.stack([abs(rings % 256 - 128) + 60 * checks, 2 * waves, y * 200 // height + 40 * checks], 2).astype(
        np.uint8
    )


def test_the_photo_recipe_gives_its_pinned_vectors():
    """If this fails, stored indexes no longer match new queries. Undo the change, or raise the recipe version."""
    pinned = np.load(Path(__file__).parent / "data" / "photo-vectors.npy").astype(np.float32)
    for expected, shape in zip(pinned, [(480, 640), (401, 233)], strict=True):
        assert describe(pinned_picture(*shape)) @ expected == pytest.approx(1, abs=5e-4)


def test_the_example_file_is_the_photo_recipe():
    assert load_recipe(Path(__file__).parents[1] / "indexes" / "photo.toml") == load_recipe("photo")


def test_all_eight_orientations_follow_from_one_vector():
    recipe, pixels = load_recipe("photo"), np.asarray(picture(3, (320, 240)))
    vector = recipe.encode(pixels)
    for orientation, change in zip(ORIENTATIONS[1:], recipe.reorientations[1:], strict=True):
        described_again = recipe.encode(orientation.apply(pixels))
        assert change.apply(vector) @ described_again > 0.995
        assert vector @ described_again < 0.95


def test_a_recipe_survives_its_table_and_a_windows_editor(small, tmp_path):
    recipe = load_recipe(small)
    assert Recipe.from_table(recipe.to_table()) == recipe != load_recipe("photo")
    (tmp_path / "WIN.TOML").write_bytes(SMALL.replace("\n", "\r\n").encode("utf-8-sig"))
    assert load_recipe(tmp_path / "WIN.TOML") == recipe


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("[encoder]\nrigde = 1", "encoder.rigde"),
        ("[encoder]\nridge = 'ten'", "encoder.ridge must be a number"),
        ("[encoder]\nridge = nan", "encoder.ridge"),
        (f"[encoder]\nridge = {'9' * 400}", "encoder.ridge"),
        ("[encoder]\nlevels = [[1, 1]]", "encoder.level_weights"),
        ("[encoder]\nlevels = [1, 2]", r"encoder.levels\[0\]"),
        ("[encoder]\nkind = 'silver'", "encoder.kind"),
        ("[descriptors]\nbin_sizes = []", "descriptors.bin_sizes"),
        ("[descriptors]\nstep = true", "descriptors.step"),
        ("[encoder]\nkind = 'llc'\ncomponents = 2", "neighbours must be no more than components"),
        ("[encodr]", "encodr"),
        ("", "is empty"),
        ("version = 99", "version"),
        ("[encoder\n", "line 1"),
        ("[encoder]\nlevels = [[16, 16], [16, 16]]\ntiles = 16", "1,235,968 numbers"),
    ],
)
def test_a_bad_recipe_is_refused_with_its_key(tmp_path, text, named):
    (tmp_path / "bad.toml").write_text(text)
    with pytest.raises(RecipeError, match=named):
        load_recipe(tmp_path / "bad.toml")


def test_recipes_are_never_mixed(indexed, small, cli, photos):
    message = cli.run("index", photos, "--recipe", small, status=1).stderr.decode()
    assert "rebuild --recipe" in message
    assert "descriptors.frequencies is 6, not 3" in message
    assert indexed.info().recipe == "photo"


def test_an_index_remembers_its_recipe_without_the_file(collection, small, photos):
    Collection(collection.directory, recipe=small).index(photos)
    expected = load_recipe(small)
    small.unlink()
    write_pictures(photos, [20])
    collection.index()
    assert collection.recipe == expected
    assert collection.vectors()[1].shape == (13, expected.size)


def test_a_change_of_recipe_waits_for_offline_files_and_resumes(indexed, small, photos, tmp_path):
    drive = tmp_path / "drive"
    write_pictures(drive, range(20, 23))
    indexed.index(drive)
    indexed.remove(photos / "0.jpg")
    with store_of(indexed).writing() as batch:
        label = batch.file(1, "1.jpg").digest + b"sunset"
        batch.tables["labels"].put(label, b"1")
    drive.rename(tmp_path / "away")
    with pytest.raises(GoldsearchError, match="3 pictures could not be described again"):
        indexed.rebuild(small)
    assert indexed.recipe.name == "photo"
    assert len(searchable(indexed)) == 14

    (tmp_path / "away").rename(drive)
    assert indexed.rebuild(small) == 3
    assert indexed.recipe.name == "small"
    assert indexed.search(picture(21))[0].path == drive / "21.jpg"
    assert counts(indexed.index()) == {"unchanged": 14}
    assert counts(indexed.index(photos / "0.jpg")) == {"added": 1, "described": 1}
    assert indexed.check().ok
    with store_of(indexed).reading() as snapshot:
        assert label in snapshot.tables["labels"]


def test_a_later_format_is_refused_untouched(indexed):
    with store_of(indexed).writing() as batch:
        batch.set_setting("format", 99)
    with pytest.raises(StoreError, match=r"format 99.*upgrade"):
        Collection(indexed.directory).index()
