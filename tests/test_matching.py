"""Boxes, negative examples, expansion, the score's floor, and geometric verification."""

import shutil
from dataclasses import dataclass

import cv2
import numpy as np
import pytest
from PIL import Image, ImageOps
from support import picture, write_pictures

from goldsearch import ImageError, Recipe, describe
from goldsearch.probes import in_all_orientations
from goldsearch.recipes import PHOTO
from goldsearch.search.geometry import corners_of, mapped, match
from goldsearch.search.keypoints import grey_of, keypoints_of
from goldsearch.symmetry import ORIENTATIONS

SIZE = (640, 480)


@pytest.fixture
def scenes(collection, tmp_path):
    paths = write_pictures(tmp_path / "scenes", range(12), size=SIZE)
    collection.index(tmp_path / "scenes", workers=1)
    return paths


def held_up(seed):
    """A picture in perspective before another scene."""
    warp = cv2.getPerspectiveTransform(
        corners_of(0, 0, *SIZE).astype(np.float32), np.float32([[200, 90], [560, 140], [520, 400], [170, 370]])
    )
    ground = np.array(picture(5, SIZE))
    return cv2.warpPerspective(np.asarray(picture(seed, SIZE)), warp, SIZE, ground, borderMode=cv2.BORDER_TRANSPARENT)


@pytest.mark.parametrize("orientation", ORIENTATIONS)
def test_keypoints_match_in_every_orientation(orientation):
    grey = grey_of(np.asarray(picture(1, (320, 240))))
    turned = orientation.apply(grey)
    found = match(*(keypoints_of(pixels, area=grey.size, most=300) for pixels in (grey, turned)), 3)
    marked = np.zeros_like(grey)
    marked[50, 70] = 1
    expected = np.argwhere(orientation.apply(marked))[0, ::-1] + 0.5
    np.testing.assert_allclose(mapped(found.transform, np.array([[70.5, 50.5]]))[0], expected, atol=0.3)


def test_verification_finds_an_object_before_a_distracting_scene(collection, scenes):
    query = held_up(3)
    assert collection.search(query)[0].path == scenes[5]
    hits = collection.search(query, verify=True, top=12)
    assert {hit.path for hit in hits if hit.inliers > 15} == {hit.path for hit in hits[:2]} == {scenes[3], scenes[5]}
    assert [hit.score for hit in hits] == sorted((hit.score for hit in hits), reverse=True)
    assert all((hit.inliers == 0) == (hit.outline is None) for hit in hits)


def test_the_outline_is_in_upright_original_pixels(collection, tmp_path):
    large, exif = picture(2, (2400, 1800)), Image.Exif()
    exif[0x112] = 6
    large.transpose(Image.Transpose.ROTATE_90).save(tmp_path / "large.jpg", exif=exif)
    collection.index(tmp_path / "large.jpg", workers=1)
    [hit] = collection.search(ImageOps.mirror(large.crop((600, 300, 2100, 1500)).reduce(3)), verify=True)
    np.testing.assert_allclose(hit.outline, [(2100, 300), (600, 300), (600, 1500), (2100, 1500)], atol=15)
    [hit] = collection.search(tmp_path / "large.jpg", box=(600, 300, 1500, 9999), verify=True)
    np.testing.assert_allclose(hit.outline, corners_of(600, 300, 1500, 1500), atol=15)


def test_an_offline_file_keeps_its_unverified_score(collection, scenes):
    query = picture(3, SIZE).crop((100, 50, 600, 450))
    plain, verified = collection.search(query)[0], collection.search(query, verify=True)[0]
    assert plain.inliers is None
    assert verified.score > plain.score
    scenes[3].unlink()
    [hit] = [hit for hit in collection.search(query, verify=True) if hit.path == scenes[3]]
    assert (hit.score, hit.offline, hit.inliers) == (plain.score, True, None)


def test_a_replaced_file_does_not_lend_its_keypoints_to_the_old_content(collection, scenes):
    shutil.copy(scenes[4], scenes[3])
    hits = collection.search(picture(4, SIZE), verify=True, top=12)
    assert [hit.path for hit in hits if hit.inliers is None] == [scenes[3]]


def test_the_cache_spares_decoding_and_may_be_deleted_or_damaged(collection, scenes, monkeypatch):
    first = collection.search(held_up(3), verify=True)
    with monkeypatch.context() as patch:
        patch.setattr("goldsearch.search.verification.reopened", lambda *_: pytest.fail("a picture was opened"))
        assert collection.search(held_up(3), verify=True) == first
    shutil.rmtree(collection.directory / "cache")
    assert collection.search(held_up(3), verify=True) == first
    (collection.directory / "cache" / "data.mdb").write_bytes(b"junk" * 5000)
    assert collection.search(held_up(3), verify=True) == first


def test_a_read_only_index_verifies_and_finds_duplicates(collection, scenes, cli):
    picture(3, (320, 240)).save(scenes[0].with_name("small.jpg"))
    collection.index(workers=1)
    for path in (*collection.directory.rglob("*"), collection.directory):
        path.chmod(0o555)
    reader = cli.without_privileges()
    assert reader.json("search", scenes[3], "--verify")[1]["inliers"] > 15
    assert [group["keep"] for group in reader.json("duplicates")] == [str(scenes[3])]
    assert not (collection.directory / "cache").exists()


def test_a_box_searches_with_that_part_alone(collection, scenes, cli, tmp_path):
    pair = tmp_path / "pair.png"
    Image.fromarray(np.hstack([picture(1, SIZE), picture(2, SIZE)])).save(pair)
    for left, seed in ((0, 1), (640, 2)):
        hit = collection.search(pair, box=(left, 0, *SIZE))[0]
        assert (hit.path, hit.similarity > 0.9) == (scenes[seed], True)
    piped = cli.json("search", "/dev/stdin", "--box", "640,0,640,480", "--verify", input=pair.read_bytes())
    assert piped[0]["path"] == str(scenes[2])
    with pytest.raises(ImageError, match=r"pair.png: the box lies outside its 1280 x 480 pixels"):
        collection.search(pair, box=(1280, 0, 5, 5))
    assert collection.search(pair, box=(1279, 479, 1, 1), verify=True)[0].inliers == 0


@pytest.mark.parametrize(
    "words", [("--box", "1,2,3"), ("--box", "0,0,0,5"), ("--min-score", "nan"), ("-", "--not", "-")]
)
def test_wrong_options_are_wrong_usage(cli, words):
    cli.run("search", "query.jpg", *words, status=2)


def test_a_negative_example_pushes_its_likes_down(collection, scenes):
    both = np.hstack([picture(1, SIZE), picture(2, SIZE)])
    for wanted, unwanted in ((1, 2), (2, 1)):
        plain = {hit.path: hit.score for hit in collection.search(both, top=12)}
        hits = collection.search(both, unlike=[picture(unwanted)], top=12)
        assert hits[0].path == scenes[wanted]
        assert {hit.path: hit.score for hit in hits}[scenes[unwanted]] < plain[scenes[unwanted]] - 0.2
    assert {hit.path for hit in collection.search(both, unlike=scenes[1], top=12)} == set(scenes) - {scenes[1]}


def test_expansion_reaches_further_along_a_pan(collection, scenes):
    wide = np.hstack([picture(seed, SIZE) for seed in (20, 21)])
    for left in (100, 200, 300, 400):
        Image.fromarray(wide[:, left : left + 640]).save(scenes[0].with_name(f"pan{left}.jpg"))
    collection.index(workers=1)
    plain, expanded = (
        {hit.path.stem: hit for hit in collection.search(wide[:, :640], top=16, expand=expand)}
        for expand in (False, True)
    )
    assert expanded["pan400"].score > plain["pan400"].score + 0.05
    assert expanded["pan400"].similarity == plain["pan400"].similarity


def test_the_cut_is_on_a_score_that_a_refit_does_not_move(collection, scenes):
    query = picture(3, SIZE).crop((100, 50, 600, 450))
    before = {hit.path: hit for hit in collection.search(query, top=12)}
    assert before[scenes[3]].similarity == pytest.approx(describe(query) @ describe(scenes[3]), abs=0.005)
    write_pictures(scenes[0].parent, range(12, 40))
    collection.index(workers=1)
    after = {hit.path: hit for hit in collection.search(query, top=40)}
    assert any(after[path].score != hit.score for path, hit in before.items())
    assert all(after[path].similarity == pytest.approx(hit.similarity, abs=1e-4) for path, hit in before.items())
    floor = sorted(hit.similarity for hit in after.values())[-5]
    assert [hit.path for hit in collection.search(query, top=40, min_score=floor)] == [
        path for path, hit in after.items() if hit.similarity >= floor
    ]


def test_without_a_map_the_query_is_described_again():
    @dataclass(frozen=True)
    class Unmapped(type(PHOTO.descriptors)):
        def reorientation(self, orientation):
            return None

    pixels = np.asarray(picture(1))
    again = in_all_orientations(describe(pixels), Recipe("plain", Unmapped(), PHOTO.encoder), lambda: pixels)
    assert np.vecdot(again, np.array([describe(turn.apply(pixels)) for turn in ORIENTATIONS])).min() > 0.999
