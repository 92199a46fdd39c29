"""Edits that make a copy of a picture, and pictures that only look like copies."""

import io
from collections.abc import Callable

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter, ImageOps

Edit = Callable[[Image.Image, np.random.Generator], Image.Image]
_TEXT = "when the coffee finally works monday again look at this view best day ever total due invoice paid"


def words(random, count):
    return " ".join(random.choice(_TEXT.split(), count))


def scaled(image, factor):
    return image.resize((round(image.width * factor), round(image.height * factor)), Image.Resampling.LANCZOS)


def recompressed(image, random):
    image.save(stream := io.BytesIO(), "JPEG", quality=int(random.integers(15, 35)))
    return Image.open(stream)


def cropped(image, random, least=0.35, most=0.9):
    area, shape = random.uniform(least, most), random.uniform(0.8, 1.25)
    width, height = image.width * min(1, (area * shape) ** 0.5), image.height * min(1, (area / shape) ** 0.5)
    left, top = random.uniform(0, image.width - width), random.uniform(0, image.height - height)
    return image.crop((int(left), int(top), int(left + width), int(top + height)))


def tilted(image, random):
    turned = image.rotate(random.uniform(2, 9) * random.choice([-1, 1]), Image.Resampling.BICUBIC)
    return ImageOps.crop(turned, (image.width // 9, image.height // 9))


def filtered(image, random):
    pixels = (np.asarray(image) / 255) ** random.uniform(0.6, 1.5) * random.uniform(0.8, 1.25, 3)
    toned = Image.fromarray((pixels.clip(0, 1) * 255).astype(np.uint8))
    return ImageEnhance.Color(toned).enhance(random.uniform(0.5, 1.7))


def noisy(image, random):
    pixels = np.asarray(image) + random.normal(0, 6, (image.height, image.width, 1))
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8))


def captioned(image, random):
    image, size = image.copy(), int(image.width / random.uniform(8, 18))
    place = image.width * random.uniform(0.03, 0.2), image.height * random.choice([0.05, 0.45, 0.8])
    colour, stroke = str(random.choice(["white", "yellow", "red"])), int(random.integers(0, 3))
    ImageDraw.Draw(image).text(
        place, words(random, 3).upper(), colour, font_size=size, stroke_width=stroke, stroke_fill="black"
    )
    return image


def bannered(image, random):
    image, top = image.copy(), image.height * 0.84
    pen = ImageDraw.Draw(image)
    pen.rectangle((0, top, image.width, image.height), str(random.choice(["black", "white", "darkred"])))
    pen.text((10, top + 5), words(random, 4), "orange", font_size=image.height // 12)
    return image


def watermarked(image, random):
    layer = Image.new("RGBA", image.size)
    place = image.width * random.uniform(0.1, 0.4), image.height * random.uniform(0.3, 0.8)
    ImageDraw.Draw(layer).text(place, words(random, 2), (255, 255, 255, 120), font_size=image.width // 10)
    return Image.alpha_composite(image.convert("RGBA"), layer)


def framed(image, random):
    widths = tuple(int(width) for width in random.integers(8, image.width // 5, 4))
    return ImageOps.expand(image, widths, str(random.choice(["white", "black", "tan"])))


def in_screenshot(image, random):
    ground, ink = [("white", "black"), ("#16181c", "#e0e0e0"), ("#f0f2f5", "#333333")][random.integers(3)]
    page = Image.new("RGB", [(540, 1100), (1280, 800)][random.integers(2)], ground)
    photo = ImageOps.contain(image, (int(page.width * random.uniform(0.6, 1)), page.height * 3 // 5))
    pen, top = ImageDraw.Draw(page), int(random.integers(90, page.height // 4))
    pen.rectangle((0, 0, page.width, 56), "#3b5998")
    for y in (64, *range(top + photo.height + 14, page.height - 30, 30)):
        pen.text((14, y), words(random, 7), ink, font_size=18)
    page.paste(photo, ((page.width - photo.width) // 2, top))
    return page


EDITS: dict[str, Edit] = {
    "shrunk": lambda image, random: scaled(image, random.uniform(0.25, 0.7)),
    "enlarged": lambda image, random: scaled(image, random.uniform(1.3, 2)),
    "stretched": lambda image, _: image.resize((image.width * 3 // 4, image.height)),
    "recompressed": recompressed,
    "grey": lambda image, _: image.convert("L"),
    "sepia": lambda image, _: ImageOps.colorize(image.convert("L"), "#2b1700", "#fff0d0"),
    "filtered": filtered,
    "contrast": lambda image, random: ImageEnhance.Contrast(image).enhance(random.choice([0.6, 1.5])),
    "brightened": lambda image, random: ImageEnhance.Brightness(image).enhance(random.uniform(1.2, 1.5)),
    "blurred": lambda image, random: image.filter(ImageFilter.GaussianBlur(random.uniform(1, 2.5))),
    "sharpened": lambda image, _: image.filter(ImageFilter.UnsharpMask(2, 120)),
    "noisy": noisy,
    "reoriented": lambda image, random: image.transpose(Image.Transpose(random.integers(7))),
    "tilted": tilted,
    "tilted with corners": lambda image, random: image.rotate(
        random.uniform(3, 15), Image.Resampling.BICUBIC, random.random() < 0.5
    ),
    "cropped": cropped,
    "cropped, mirrored, shrunk": lambda image, random: scaled(ImageOps.mirror(cropped(image, random, 0.5)), 0.7),
    "framed": framed,
    "captioned": captioned,
    "bannered": bannered,
    "watermarked": watermarked,
    "in a screenshot": in_screenshot,
}
PLAIN_EDITS = ("shrunk", "stretched", "grey", "reoriented", "cropped", "framed")
"""Those that add nothing to the picture."""


def next_frame(photo: Image.Image, random: np.random.Generator, shake: float) -> Image.Image:
    """One frame of a burst: the camera shakes by that share of the view, and near things move more than far ones."""
    pixels = np.asarray(photo)
    height, width = pixels.shape[:2]
    coarse = random.normal(0, shake * width, 2) + random.normal(0, shake * width / 6, (3, 3, 2))
    flow = cv2.resize(coarse.astype(np.float32), (width, height), interpolation=cv2.INTER_CUBIC)
    places = flow + np.dstack(np.meshgrid(np.arange(width), np.arange(height))).astype(np.float32)
    moved = cv2.remap(pixels, places, None, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)
    return Image.fromarray((moved + random.normal(0, 2, moved.shape)).clip(0, 255).astype(np.uint8))


def exposed(scene: Image.Image, random: np.random.Generator) -> Image.Image:
    """A shot from a tripod: the scene with a sensor's noise."""
    return next_frame(scene, random, 0)


def _with_small_change(scene: Image.Image, random: np.random.Generator) -> Image.Image:
    """Something of 2% of the width moves by a third of its size, as an eyelid does."""
    side = scene.width // 50
    left, top = (int(random.integers(side, length - 2 * side)) for length in scene.size)
    changed = scene.copy()
    changed.paste(scene.crop((left, top, left + side, top + side)), (left, top + side // 3))
    return exposed(changed, random)


SECOND_SHOTS: dict[str, Edit] = {
    "tripod": exposed,
    "blink": _with_small_change,
    "tremor": lambda scene, random: next_frame(scene, random, 0.001),
    "steady hand": lambda scene, random: next_frame(scene, random, 0.003),
    "bracket": lambda scene, random: exposed(ImageEnhance.Brightness(scene).enhance(1.4), random),
    "steady hand, shrunk": lambda scene, random: scaled(next_frame(scene, random, 0.003), 0.6),
    "steady hand, cropped": lambda scene, random: cropped(next_frame(scene, random, 0.003), random),
}


def page(random: np.random.Generator, last_line: str | None = None) -> Image.Image:
    """A screenshot of one app, with random text."""
    image = Image.new("RGB", (900, 1400), "white")
    pen = ImageDraw.Draw(image)
    pen.rectangle((0, 0, 900, 110), "teal")
    pen.text((30, 30), "Notes   File   Edit   View", "white", font_size=44)
    for y in range(150, 1250, 44):
        pen.text((40, y), words(random, 8), "black", font_size=26)
    pen.text((40, 1300), last_line or words(random, 5), "black", font_size=26)
    return image
