"""`duplicates --extra` must be safe to pipe into rm."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import skimage.data
from PIL import ExifTags, Image
from support import picture
from test_decode import write_dng

from goldsearch.media.decode import decode

sys.path.append(str(Path(__file__).parents[1] / "tools"))
from edits import EDITS, PLAIN_EDITS, exposed, next_frame, scaled

SIZE, SMALL = (480, 360), (320, 240)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "photos").mkdir()
    picture(1, SIZE).save(tmp_path / "photos" / "a.jpg", quality=95)
    return tmp_path / "photos"


@pytest.fixture
def group_in(collection):
    def group_in(*folders, **options):
        collection.index(*folders, workers=1)
        [group] = collection.duplicates(**options)
        return group

    return group_in


def names(group):
    return sorted(path.name for path in group.extras())


def test_piping_into_rm_leaves_exactly_the_best_of_each(collection, cli, folder):
    picture(2, SIZE).save(folder / "b.jpg")
    for name in ("-rf copy.jpg", "line\nbreak\x1b[31m.jpg", "caf\udce9.jpg"):
        shutil.copy(folder / "a.jpg", folder / name)
    picture(2, SMALL).save(folder / "b-small.jpg")
    collection.index(folder, workers=1)
    before = sum(path.stat().st_size for path in folder.iterdir())
    promised = sum(group["spare_bytes"] for group in cli.json("duplicates"))
    assert b"\x1b[31m." not in cli.on_terminal("duplicates")
    assert b"break" not in cli.run("duplicates", "--extra").stdout
    subprocess.run(["xargs", "-0", "rm"], input=cli.run("duplicates", "--extra", "-0").stdout, check=True)
    assert sorted(os.listdir(folder)) == ["a.jpg", "b.jpg"]
    assert before - sum(path.stat().st_size for path in folder.iterdir()) == promised
    assert cli.run("duplicates", "--extra", "-0").stdout == b""


def overwrite_unnoticed(path):
    status, data = path.stat(), path.read_bytes()
    path.write_bytes(data[:-100] + bytes(100))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


def replace_with_link(path):
    path.unlink()
    path.symlink_to("twin2.jpg")


@pytest.mark.parametrize("mishap", [os.unlink, overwrite_unnoticed, replace_with_link])
def test_the_kept_file_is_checked_as_each_extra_is_named(group_in, folder, mishap):
    for number in (1, 2):
        shutil.copy(folder / "a.jpg", folder / f"twin{number}.jpg")
    group = group_in(folder)
    extras = group.extras()
    assert next(extras).name == "twin1.jpg"
    mishap(group.keep)
    assert list(extras) == names(group) == []


def test_an_extra_that_changed_is_not_named(group_in, folder):
    shutil.copy(folder / "a.jpg", folder / "twin.jpg")
    group = group_in(folder)
    overwrite_unnoticed(folder / "twin.jpg")
    assert names(group) == []


def test_links_are_neither_extras_nor_waste(group_in, folder):
    os.link(folder / "a.jpg", folder / "hard.jpg")
    (folder / "0.jpg").symlink_to("a.jpg")
    group = group_in(folder)
    assert (group.keep.name, len(group.paths), group.spare_bytes, names(group)) == ("a.jpg", 3, 0, [])
    shutil.copy(folder / "a.jpg", folder / "twin.jpg")
    os.link(folder / "twin.jpg", folder / "twin-hard.jpg")
    assert group_in(folder).spare_bytes == (folder / "a.jpg").stat().st_size
    os.link(folder / "twin.jpg", folder.parent / "outside.jpg")
    assert group_in(folder).spare_bytes == 0


@pytest.mark.parametrize("kind", ["bind", "overlay"])
def test_a_second_mount_of_one_disk_holds_no_extras(group_in, mount, folder, tmp_path, kind):
    """An overlay, like a network mount, shows the file under another device number."""
    mount(tmp_path / "other", "1m")
    (second := tmp_path / "second").mkdir()
    overlay = ["-t", "overlay", "-o", f"lowerdir={folder}:{tmp_path / 'other'}", "none"]
    if subprocess.run(["mount", *(["--bind", folder] if kind == "bind" else overlay), second]).returncode:
        pytest.skip(f"this user may not make a {kind} mount")
    try:
        group = group_in(folder, second)
        assert (len(group.paths), group.spare_bytes, names(group)) == (2, 0, [])
    finally:
        subprocess.run(["umount", "--lazy", second], check=True)


def test_a_true_copy_on_another_disk_is_an_extra(group_in, mount, folder, tmp_path):
    mount(tmp_path / "second-disk", "1m")
    shutil.copy2(folder / "a.jpg", tmp_path / "second-disk")
    assert list(group_in(folder, tmp_path / "second-disk").extras()) == [tmp_path / "second-disk" / "a.jpg"]


def test_the_companion_of_a_raw_file_stays_even_if_that_is_not_indexed(group_in, folder):
    picture(1, SMALL).save(folder / "IMG_1.jpg")
    assert names(group_in(folder)) == ["IMG_1.jpg"]
    (folder / "img_1.NEF").write_bytes(b"no decoder reads this")
    assert names(group_in(folder)) == []


def test_raw_and_its_jpeg_go_only_if_identical(group_in, tmp_path):
    pytest.importorskip("rawpy")
    for name in ("raw", "jpeg"):
        (tmp_path / "shoot" / name).mkdir(parents=True)
    write_dng(tmp_path / "shoot" / "raw" / "IMG_1.dng")
    developed = decode(tmp_path / "shoot" / "raw" / "IMG_1.dng", lambda *size: size).pixels
    Image.fromarray(developed).save(tmp_path / "shoot" / "jpeg" / "IMG_1.jpg", quality=95)
    group = group_in(tmp_path / "shoot")
    assert (group.kind, names(group)) == ("copy", [])
    assert ["RAW" in reason for reason in group.withheld.values()] == [True]
    (tmp_path / "shoot" / "jpeg" / "IMG_1.jpg").unlink()
    shutil.copy(tmp_path / "shoot" / "raw" / "IMG_1.dng", tmp_path / "shoot" / "raw" / "IMG_1 again.dng")
    assert names(group_in()) == ["IMG_1 again.dng"]


def test_multi_frame_files_go_only_if_identical(group_in, folder):
    for name, second in (("one.png", 2), ("other.png", 3)):
        picture(1, SMALL).save(folder / name, save_all=True, append_images=[picture(second, SMALL)])
    group = group_in(folder)
    assert (len(group.paths), names(group)) == (3, [])
    (folder / "a.jpg").unlink()
    (folder / "other.png").unlink()
    shutil.copy(folder / "one.png", folder / "one-again.png")
    assert names(group_in(folder)) == ["one-again.png"]


def test_similar_shots_are_never_extras(group_in, folder):
    wide = picture(1, (600, 450))
    wide.crop((0, 0, *SIZE)).save(folder / "a.jpg")
    wide.crop((60, 40, 540, 400)).save(folder / "b.jpg")
    group = group_in(folder, similar=True)
    assert (group.kind, names(group), group.spare_bytes) == ("similar", [], 0)


def test_a_sharp_crop_is_not_given_up_for_a_small_whole(group_in, folder):
    picture(1, (960, 720)).crop((100, 100, 860, 660)).save(folder / "crop.jpg")
    group = group_in(folder)
    assert (group.keep.name, group.reason, names(group)) == ("a.jpg", "uncropped", [])
    assert "higher resolution" in group.withheld[folder / "crop.jpg"]


def test_against_a_link_to_the_indexed_folder_names_nothing(collection, folder, tmp_path):
    collection.index(folder, workers=1)
    (tmp_path / "card").mkdir()
    (tmp_path / "card" / "link").symlink_to(folder)
    assert [names(group) for group in collection.duplicates(against=tmp_path / "card")] == [[]]
    assert collection.duplicates(against=folder) == []


def test_only_copies_that_add_nothing_are_extras(group_in, tmp_path):
    folder, random, scene = tmp_path / "cat", np.random.default_rng(0), Image.fromarray(skimage.data.chelsea())
    folder.mkdir()
    exposed(scene, random).save(folder / "original.jpg", quality=92)
    original = Image.open(folder / "original.jpg")
    os.utime(folder / "original.jpg", (0, 0))
    exposed(scene, random).save(folder / "tripod.jpg", quality=92)
    scaled(next_frame(scene, np.random.default_rng(1), 0.001), 0.7).save(folder / "tremor.jpg")
    original.save(folder / "coarse.jpg", quality=25)
    retouched = original.copy()
    retouched.paste("red", (200, 150, 204, 154))
    retouched.save(folder / "retouched.jpg")
    for name in (*PLAIN_EDITS, "captioned", "watermarked", "in a screenshot", "filtered", "sepia"):
        EDITS[name](original, np.random.default_rng(list(name.encode()))).convert("RGB").save(folder / f"{name}.jpg")
    group = group_in(folder)
    assert (group.keep.stem, len(group.paths)) == ("original", len(os.listdir(folder)))
    assert names(group) == sorted(f"{name}.jpg" for name in (*PLAIN_EDITS, "coarse"))


@pytest.mark.parametrize(("name", "factor"), [("resaved.png", 1.5), ("resaved.jpg", 1)])
def test_an_original_is_not_given_up_for_what_was_made_from_it(group_in, tmp_path, name, factor):
    (folder := tmp_path / "cat").mkdir()
    Image.fromarray(skimage.data.chelsea()).crop((0, 0, 450, 300)).save(folder / "original.jpg")
    scaled(Image.open(folder / "original.jpg"), factor).save(folder / name, quality=97)
    group = group_in(folder)
    assert (group.keep.name, names(group)) == (name, [])
    assert "made from it" in group.withheld[folder / "original.jpg"]


def test_a_copy_that_holds_more_than_pixels_stays(group_in, folder):
    small, timed, placed = Image.open(folder / "a.jpg").reduce(2), Image.Exif(), Image.Exif()
    timed.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = "2020:01:01 10:00:00"
    placed.get_ifd(ExifTags.IFD.GPSInfo)[ExifTags.GPS.GPSLatitude] = (48, 51, 30)
    small.save(folder / "time.jpg", exif=timed)
    small.save(folder / "location.jpg", exif=placed)
    small.save(folder / "rating.jpg", xmp=b'<rdf:Description xmp:Rating="5"/>')
    small.convert("RGBA").save(folder / "transparency.png")
    deep = np.asarray(small.convert("L"), np.uint16) * 257
    Image.fromarray(deep).save(folder / "8 bits.png")
    for suffix in ("png", "webp", "tiff", "bmp"):
        small.save(folder / f"plain.{suffix}")
    group = group_in(folder)
    assert names(group) == ["plain.bmp", "plain.png", "plain.tiff", "plain.webp"]
    assert [path.stem in reason for path, reason in group.withheld.items()] == [True] * 5
