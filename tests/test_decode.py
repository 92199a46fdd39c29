import io
import struct
import sys
import zlib

import numpy as np
import pillow_heif
import pytest
import tifffile
from PIL import Image, ImageOps
from support import picture

from goldsearch import DecodeError, ReadError, describe, load_recipe
from goldsearch.media.decode import decode

ORIGINAL = picture(5, (640, 480))
SIZING = load_recipe("photo").descriptors.working_size
# What a camera stores for each EXIF orientation.
STORED = dict(enumerate(map(Image.Transpose, (0, 3, 1, 5, 2, 6, 4)), start=2))


def saved(image, kind, **options):
    pillow_heif.register_heif_opener()
    stream = io.BytesIO()
    image.save(stream, kind, **options)
    return stream.getvalue()


def difference(image, expected):
    """Mean absolute difference in grey levels, at a small size."""
    found = Image.fromarray(decode(image, SIZING).pixels).resize((64, 48), Image.Resampling.BOX)
    return np.abs(
        np.asarray(found, float) - np.asarray(expected.convert("RGB").resize((64, 48), Image.Resampling.BOX))
    ).mean()


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "AVIF", "HEIF", "TIFF", "GIF", "BMP", "PPM"])
def test_each_format_decodes_whatever_its_name(kind, tmp_path):
    for name in ("query", "query.PNG", "query.nef.txt"):
        (tmp_path / name).write_bytes(saved(ORIGINAL, kind))
        assert difference(tmp_path / name, ORIGINAL) < 4
    assert decode(tmp_path / "query", SIZING)[1:4] == (640, 480, kind)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF", "HEIF"])
@pytest.mark.parametrize("orientation", STORED)
def test_exif_orientation_is_undone(kind, orientation):
    exif = Image.Exif()
    exif[0x112] = orientation
    data = saved(ORIGINAL.transpose(STORED[orientation]), kind, exif=exif.tobytes())
    assert difference(data, ORIGINAL) < 4
    assert decode(data, SIZING)[1:3] == (640, 480)


def test_capture_time_is_read_and_broken_exif_is_ignored():
    exif = Image.Exif()
    exif.get_ifd(0x8769)[0x9003] = "2019:07:04 18:30:05"
    assert decode(saved(ORIGINAL, "JPEG", exif=exif), SIZING).taken == "2019-07-04T18:30:05"
    assert difference(saved(ORIGINAL, "PNG", exif=b"Exif\0\0nonsense"), ORIGINAL) < 1


@pytest.mark.parametrize(("mode", "kind"), [("CMYK", "JPEG"), ("P", "PNG"), ("1", "PNG"), ("L", "JPEG"), ("LA", "PNG")])
def test_modes(mode, kind):
    image = ORIGINAL.convert(mode)
    assert difference(saved(image, kind), image) < 2


@pytest.mark.parametrize(
    ("dtype", "scale", "kind"),
    [("u2", 257, "PNG"), (">u2", 257, "TIFF"), ("u2", 16, "TIFF"), ("u2", 257, "PPM"), ("f4", 1 / 255, "TIFF")],
)
def test_deep_greys_are_scaled_not_clipped(dtype, scale, kind):
    grey = ORIGINAL.convert("L")
    assert difference(saved(Image.fromarray((np.asarray(grey, float) * scale).astype(dtype)), kind), grey) < 1.5


@pytest.mark.parametrize(("dtype", "scale"), [("f2", 1 / 255), (">f2", 1), ("f4", 1 / 255), ("f8", 1), ("u2", 257)])
def test_deep_colour_tiffs(dtype, scale, tmp_path):
    tifffile.imwrite(tmp_path / "deep.tif", (np.asarray(ORIGINAL, float) * scale).astype(dtype), photometric="rgb")
    assert difference(tmp_path / "deep.tif", ORIGINAL) < 1.5


@pytest.mark.parametrize("mode", ["L", "RGB"])
def test_half_floats_under_the_floating_point_predictor(mode, tmp_path):
    expected = ORIGINAL.convert(mode)
    pixels = np.asarray(expected)
    halves = (np.atleast_3d(pixels) / 255).astype(">f2")[..., None].view(np.uint8)
    rows = np.concatenate([halves[..., 0], halves[..., 1]], axis=1)
    differences = np.diff(rows, axis=1, prepend=np.uint8(0)).tobytes()
    # tifffile cannot apply this predictor alone, so it is given the finished strip.
    options = {"shape": pixels.shape, "rowsperstrip": len(pixels), "compression": "zlib", "predictor": 2}
    options["photometric"] = "rgb" if mode == "RGB" else "minisblack"
    tifffile.imwrite(tmp_path / "half.tif", iter([zlib.compress(differences)]), dtype="i2", **options)
    with tifffile.TiffFile(tmp_path / "half.tif", mode="r+") as file:
        file.pages[0].tags["Predictor"].overwrite(3)
        file.pages[0].tags["SampleFormat"].overwrite([3] * len(mode))
    assert difference(tmp_path / "half.tif", expected) < 1.5


def test_floats_in_separate_planes_are_refused_and_not_read_as_noise(tmp_path):
    planes = np.asarray(ORIGINAL, np.float32).transpose(2, 0, 1)
    tifffile.imwrite(tmp_path / "planes.tif", planes, photometric="rgb", planarconfig="separate")
    with pytest.raises(DecodeError, match="a plane for each channel"):
        decode(tmp_path / "planes.tif", SIZING)


def test_colours_hidden_under_alpha_stay_hidden():
    mask = Image.new("L", ORIGINAL.size)
    mask.paste(255, (0, 0, 320, 480))
    cut_out = ORIGINAL.copy()
    cut_out.putalpha(mask)
    on_white = Image.composite(ORIGINAL, Image.new("RGB", ORIGINAL.size, "white"), mask)
    assert difference(saved(cut_out, "PNG"), on_white) < 1
    white_logo = Image.new("RGB", ORIGINAL.size, "white")
    white_logo.putalpha(mask)
    assert difference(saved(white_logo, "PNG"), mask) < 1


@pytest.mark.parametrize("kind", ["GIF", "PNG", "WEBP", "TIFF"])
def test_an_animation_is_its_first_frame(kind):
    data = saved(ORIGINAL, kind, save_all=True, append_images=[ImageOps.invert(ORIGINAL)])
    assert difference(data, ORIGINAL) < 4
    assert decode(data, SIZING).multi_frame


def test_paths_bytes_arrays_and_pillow_images_agree(tmp_path):
    ORIGINAL.save(tmp_path / "a.png")
    array, expected = np.asarray(ORIGINAL), describe(tmp_path / "a.png")
    same = [str(tmp_path / "a.png"), saved(ORIGINAL, "PNG"), ORIGINAL, array, array / 255, array.astype(int)]
    for image in [*same, np.asarray(ORIGINAL.convert("RGBA")), np.asfortranarray(array)]:
        np.testing.assert_allclose(describe(image), expected, atol=1e-6)


def test_the_callers_image_is_left_as_it_was():
    image = Image.open(io.BytesIO(saved(ORIGINAL, "JPEG")))
    describe(image)
    assert image.size == (640, 480)


@pytest.mark.parametrize("shape", [(1, 1), (2, 3), (1, 5000), (5000, 1), (40, 30_000), (480, 640)])
@pytest.mark.parametrize("fill", [0, 128, 255, None])
def test_degenerate_pictures_give_unit_vectors(shape, fill):
    array = (
        np.random.default_rng(0).integers(0, 256, shape, np.uint8) if fill is None else np.full(shape, fill, np.uint8)
    )
    assert np.linalg.norm(describe(array)) == pytest.approx(1, abs=1e-4)


def test_floats_that_are_not_finite_do_not_spread():
    array = np.asarray(ORIGINAL) / 255
    array[0, :3] = np.nan, np.inf, -np.inf
    assert describe(array) @ describe(ORIGINAL) > 0.99


def test_a_200_megapixel_photo():
    grey = ORIGINAL.convert("L")
    data = saved(grey.resize((16320, 12240), Image.Resampling.NEAREST), "JPEG")
    assert decode(data, SIZING)[1:3] == (16320, 12240)
    assert difference(data, grey) < 2


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [18_000, 100_000])
def test_too_many_pixels_are_refused_from_the_header(side):
    data = bytearray(saved(Image.new("L", (1, 1)), "PNG"))
    data[16:24] = struct.pack(">II", side, side)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    with pytest.raises(DecodeError, match="300,000,000"):
        describe(bytes(data))


def test_a_webp_canvas_that_a_flipped_bit_has_widened_is_refused():
    data = bytearray(saved(ORIGINAL, "WEBP", save_all=True, append_images=[ORIGINAL.rotate(180)]))
    data[26] ^= 1  # the highest byte of the width
    with pytest.raises(DecodeError, match="does not hold 66176 x 480"):
        describe(bytes(data))


def test_a_tiff_that_is_taller_than_its_strips_is_refused():
    height = struct.pack("<HHI", 257, 4, 1)
    data = saved(ORIGINAL, "TIFF").replace(height + struct.pack("<I", 480), height + struct.pack("<I", 4800))
    with pytest.raises(DecodeError, match="does not hold 640 x 4800"):
        describe(data)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "AVIF", "HEIF", "TIFF"])
def test_a_truncated_file_is_refused(kind):
    data = saved(ORIGINAL, kind)
    with pytest.raises(DecodeError):
        describe(data[: len(data) // 2])


def test_other_things_are_refused_with_their_cause(tmp_path):
    for image, error, cause in [
        (b"", DecodeError, "empty"),
        (saved(ORIGINAL, "EPS"), DecodeError, "not a picture"),
        (np.zeros((3, 50, 50)), DecodeError, "shape"),
        (tmp_path / "absent.jpg", ReadError, "No such file"),
        (tmp_path, ReadError, "directory"),
        (7, TypeError, "not int"),
    ]:
        with pytest.raises(error, match=cause):
            describe(image)


def write_dng(path, orientation=1):
    """A Bayer mosaic of the picture, behind a tiny black thumbnail, as cameras lay it out."""
    linear = (
        (np.asarray(ORIGINAL.transpose(STORED[orientation]) if orientation > 1 else ORIGINAL) / 255) ** 2.2
    ) * 4095
    y, x = np.indices(linear.shape[:2])
    tags = [(50706, "B", 4, (1, 4, 0, 0)), (271, "s", 0, "Test"), (272, "s", 0, "Test"), (274, "H", 1, orientation)]
    mosaic_tags = [(33421, "H", 2, (2, 2)), (33422, "B", 4, (0, 1, 1, 2)), (50717, "H", 1, 4095)]
    with tifffile.TiffWriter(path) as tiff:
        tiff.write(np.zeros((12, 16, 3), np.uint8), subfiletype=1, subifds=1, extratags=tags)
        tiff.write(linear[y, x, y % 2 + x % 2].astype(np.uint16), photometric="cfa", extratags=mosaic_tags)


@pytest.mark.parametrize(("name", "orientation"), [("a.DNG", 1), ("no-extension", 6), ("b.dng", 8)])
def test_raw_is_developed_and_not_taken_from_its_thumbnail(tmp_path, name, orientation):
    write_dng(tmp_path / name, orientation)
    found = decode(tmp_path / name, SIZING)
    assert found[1:4] == (640, 480, "RAW")
    assert np.corrcoef(found.pixels.ravel(), np.asarray(ORIGINAL.reduce(2)).ravel())[0, 1] > 0.9


def test_raw_without_rawpy_names_the_extra(tmp_path, monkeypatch):
    write_dng(tmp_path / "a.dng")
    monkeypatch.setitem(sys.modules, "rawpy", None)
    with pytest.raises(DecodeError, match="`raw` extra"):
        describe(tmp_path / "a.dng")


def test_every_picture_of_the_format_set_is_indexed(shared, collection):
    pictures = {p for p in (shared / "formats").glob("*/*") if not p.name.startswith(("LICENSE", "README"))}
    assert collection.index(shared / "formats").skipped == []
    assert set(collection.vectors()[0]) == pictures
    turned = sorted((shared / "formats" / "exif-orientation").glob("*.jpg"))
    assert sorted(hit.path for hit in collection.search(turned[5], top=8)) == turned
    vectors = np.array([describe(path) for path in turned])
    assert (vectors @ vectors.T).min() > 0.97
