"""Which pictures are grouped, and which is kept."""

import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import skimage.data
from PIL import Image, ImageOps
from support import picture, write_pictures

from goldsearch import Collection, GoldsearchError
from goldsearch.duplicates import judge
from goldsearch.search.shortlist import Neighbourhood

sys.path.append(str(Path(__file__).parents[1] / "tools"))
from edits import EDITS, next_frame, page, scaled

SIZE = (480, 360)


@pytest.fixture
def folder(tmp_path):
    write_pictures(tmp_path / "photos", range(100, 104), size=SIZE)
    return tmp_path / "photos"


@pytest.fixture
def groups_of(collection, folder):
    """Saves pictures by name, and gives each group as its kind, its kept file's name and the other names."""

    def groups_of(pictures=(), **options):
        for name, image in dict(pictures).items():
            image.convert("RGB").save(folder / f"{name}.jpg", quality=85)
        collection.index(folder, workers=1)
        groups = collection.duplicates(**options)
        return sorted((g.kind, g.keep.stem, *sorted(path.stem for path in g.paths[1:])) for g in groups)

    return groups_of


def taken_at(time):
    exif = Image.Exif()
    exif.get_ifd(0x8769)[0x9003] = f"2020:01:01 10:00:{time:02}"
    return exif


@pytest.fixture(scope="module")
def edited(tmp_path_factory):
    """Every edit of one real photo, among other pictures."""
    folder, random = tmp_path_factory.mktemp("edited"), np.random.default_rng(0)
    photo = Image.fromarray(skimage.data.chelsea())
    write_pictures(folder / "photos", range(10))
    photo.save(folder / "photos" / "original.jpg", quality=95, exif=taken_at(0))
    for name in EDITS.keys() - {"enlarged"}:
        random = np.random.default_rng(list(name.encode()))
        EDITS[name](photo, random).convert("RGB").save(folder / "photos" / f"{name}.jpg", quality=75)
    collection = Collection(folder / "index")
    collection.index(folder / "photos", workers=1)
    return collection.duplicates()


def test_every_edit_joins_its_original_which_is_kept(edited):
    [group] = edited
    assert {path.stem for path in group.paths} == EDITS.keys() - {"enlarged"} | {"original"}
    assert (group.kind, group.keep.stem) == ("copy", "original")
    assert {"uncropped", "highest resolution", "in colour", "no caption or watermark"} <= set(group.reason.split(", "))
    assert group.spare_bytes == sum(path.stat().st_size for path in group.extras()) > 0


def test_second_shots_are_similar_and_not_copies(groups_of):
    left, right, _ = skimage.data.stereo_motorcycle()
    random, photo = np.random.default_rng(0), Image.fromarray(skimage.data.coffee())
    shots = {f"burst{number}": next_frame(photo, random, 0.01) for number in range(3)}
    assert groups_of(shots | {"left": Image.fromarray(left), "right": Image.fromarray(right)}) == []
    groups = groups_of({"small": Image.fromarray(left).reduce(2)}, similar=True)
    assert sorted((kind, *sorted(names)) for kind, *names in groups) == [
        ("similar", *shots),
        ("similar", "left", "right", "small"),
    ]
    assert groups_of() == [("copy", "left", "small")]


def test_a_thing_that_moves_before_a_tripod_makes_a_second_shot(groups_of):
    shots = {name: Image.fromarray(skimage.data.coffee()) for name in ("before", "after", "empty")}
    figure = Image.fromarray(skimage.data.chelsea()).resize((60, 110))
    shots["before"].paste(figure, (100, 200))
    shots["after"].paste(figure, (400, 200))
    assert groups_of(shots) == []


def test_capture_times_tell_shots_apart(groups_of, folder):
    for time in (1, 2):
        picture(1, SIZE).save(folder / f"at{time}.jpg", exif=taken_at(time))
    assert groups_of() == []
    assert [group[0] for group in groups_of(similar=True)] == ["similar"]


def test_blank_pictures_and_pages_of_one_app_are_not_copies(groups_of):
    pictures = {f"blank{level}": Image.new("L", (300 + level, 200), level) for level in (0, 1, 128, 254, 255)}
    pictures |= {"dot": Image.new("L", (1, 1)), "strip": picture(1, (3000, 2)), "thread": picture(1, (2, 3000))}
    pictures |= {f"page{seed}": page(np.random.default_rng(seed)) for seed in range(3)}
    pictures |= {f"total{n}": page(np.random.default_rng(9), f"Total {n}") for n in (1380, 1330, "")}
    assert groups_of(pictures, similar=True) == []
    assert groups_of({"smaller": scaled(pictures["page0"], 0.6)}) == [("copy", "page0", "smaller")]


def test_a_collage_does_not_chain_two_groups(groups_of, collection):
    pictures = {
        "a": picture(1, SIZE),
        "b": picture(2, SIZE),
        "a2": picture(1, (320, 240)),
        "b2": picture(2, (320, 240)),
    }
    groups = groups_of(pictures | {"both": Image.fromarray(np.hstack([pictures["a"], pictures["b"]]))})
    assert [[name for name in group[1:] if name != "both"] for group in groups] == [["a", "a2"], ["b", "b2"]]
    assert sorted(path.stem for group in collection.duplicates() for path in group.extras()) == ["a2", "b2"]


def test_overlapping_views_do_not_chain_into_one_similar_group(groups_of):
    wide = np.hstack([picture(seed, SIZE) for seed in (1, 2, 3)])
    views = {str(left): Image.fromarray(wide[:, left : left + 480]) for left in range(0, 961, 120)}
    groups = groups_of(views, similar=True)
    assert len(groups) >= 2
    assert all(abs(int(name) - int(keep)) < 480 for _, keep, *others in groups for name in others)


def test_not_duplicates_is_remembered_by_content(groups_of, collection, folder, cli):
    pictures = {"large": picture(1, SIZE), "medium": picture(1, (400, 300)), "small": picture(1, (240, 180))}
    assert groups_of(pictures) == [("copy", "large", "medium", "small")]
    cli.run("duplicates", "--dismiss", folder / "medium.jpg", folder / "large.jpg")
    away = (folder / "medium.jpg").rename(folder.parent / "away")
    collection.index()
    assert collection.prune().kept == 1
    away.rename(folder / "renamed.jpg")
    shutil.rmtree(collection.directory / "cache")
    assert groups_of() == groups_of(similar=True) == [("copy", "large", "small")]
    cli.run("duplicates", "--restore", folder / "renamed.jpg", folder / "large.jpg")
    assert groups_of() == [("copy", "large", "renamed", "small")]


def test_identical_files_can_be_dismissed_too(groups_of, collection, folder):
    shutil.copy(folder / "100.jpg", folder / "backup.jpg")
    assert groups_of() == [("identical", "100", "backup")]
    collection.mark_distinct(folder / "100.jpg", folder / "backup.jpg")
    assert groups_of() == []
    with pytest.raises(GoldsearchError, match=r"absent\.jpg: cannot be read"):
        collection.mark_distinct(folder / "100.jpg", folder / "absent.jpg")


def test_a_later_run_compares_only_the_new_pictures(groups_of, collection, monkeypatch):
    assert groups_of({"a": picture(1, SIZE), "a2": picture(1, (320, 240))}) == [("copy", "a", "a2")]
    compared, real = [], judge.compare
    monkeypatch.setattr(judge, "compare", lambda *pair: compared.append({s.content.width for s in pair}) or real(*pair))
    collection.rebuild()
    assert (groups_of(), compared) == ([("copy", "a", "a2")], [])
    assert groups_of({"new": ImageOps.mirror(picture(100, (300, 225)))}) == [
        ("copy", "100", "new"),
        ("copy", "a", "a2"),
    ]
    assert compared
    assert all(300 in widths for widths in compared)


def test_the_order_of_indexing_changes_no_comparison(tmp_path, monkeypatch):
    paths = write_pictures(tmp_path / "photos", range(40))
    compared = []
    monkeypatch.setattr(judge.Judge, "verdict", lambda _, *pair: compared[-1].add(pair))
    for name, first in (("one", paths[:25]), ("other", paths[15:])):
        compared.append(set())
        with Collection(tmp_path / name) as collection:
            collection.index(*first, workers=1)
            collection.index(tmp_path / "photos", workers=1)
            collection.duplicates()
    assert compared[0] == compared[1] != set()


def test_a_picture_that_was_offline_is_compared_when_it_returns(groups_of, collection, folder, caplog):
    picture(100, (320, 240)).save(folder / "small.jpg")
    collection.index(folder, workers=1)
    away = (folder / "100.jpg").rename(folder.parent / "away")
    assert collection.duplicates() == []
    assert "offline" in caplog.text
    away.rename(folder / "100.jpg")
    assert [group.keep.stem for group in collection.duplicates()] == ["100"]


@pytest.mark.parametrize("is_indexed", [False, True])
def test_against_shows_what_the_index_has_already(groups_of, collection, folder, tmp_path, is_indexed):
    card = tmp_path / "card"
    write_pictures(card, [7], size=SIZE)
    picture(7, (320, 240)).save(card / "only-on-the-card.jpg")
    shutil.copy(folder / "100.jpg", card / "same.jpg")
    picture(101, SIZE).crop((60, 40, 440, 330)).convert("L").save(card / "crop.jpg")
    picture(102, (800, 600)).save(card / "better.jpg")
    (card / "broken.jpg").write_bytes(b"junk")
    shutil.copy(folder / "100.jpg", folder / "own-twin.jpg")
    if is_indexed:
        collection.index(card, workers=1)
    assert groups_of(against=card) == [
        ("copy", "101", "crop"),
        ("copy", "better", "102"),
        ("identical", "100", "own-twin", "same"),
    ]
    extras = {path for group in collection.duplicates(against=card) for path in group.extras()}
    assert extras == {card / "same.jpg", card / "crop.jpg"}
    assert len(collection) == 5 + 5 * is_indexed


def test_the_command_line_on_empty_and_wrong_input(cli, collection, tmp_path):
    assert b"no index" in cli.run("duplicates", status=1).stderr
    (tmp_path / "empty").mkdir()
    collection.index(tmp_path / "empty")
    assert cli.json("duplicates") == cli.json("duplicates", "--against", tmp_path / "empty") == []
    assert b"does not exist" in cli.run("duplicates", "--against", tmp_path / "absent", status=1).stderr
    for words in (["-0"], ["--dismiss", "one.jpg"], [tmp_path]):
        cli.run("duplicates", *words, status=2)


def test_a_neighbourhood_too_large_to_search_whole_still_finds_near_copies():
    random = np.random.default_rng(0)
    vectors = random.normal(size=(8000, 32)).astype(np.float32)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    index = Neighbourhood(vectors[: Neighbourhood.sample_size(8000)], 8000)
    index.add(np.arange(8000), vectors)
    found, _ = index.nearest(vectors[:300] + random.normal(0, 0.05, (300, 32)).astype(np.float32), 1)
    assert np.mean(found[:, 0] == np.arange(300)) > 0.98
