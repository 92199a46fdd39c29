"""Write a small index and its answers, which the tests then ask of every later release.

    python tools/freeze_index.py FOLDER tests/data/format-N.tar.xz

Run it with the release that introduces a format. FOLDER must not exist, and its name is stored in the index.
"""

import json
import shutil
import sys
import tarfile
from pathlib import Path

import numpy as np
from clips import pans, write
from PIL import Image
from samples import shipped_photos

from goldsearch import Collection


def answers(collection: Collection, top: Path, query: Path) -> dict:
    """What the index says, with paths relative to `top`."""

    def listed(hits):
        return [[hit.path.relative_to(top).as_posix(), hit.score, hit.time] for hit in hits]

    concepts = collection.concepts
    return {
        "search": listed(collection.search(query, top=100)),
        "find": {concept.name: listed(concepts.find(concept.name, top=100)) for concept in concepts.all()},
        "labels": {path.relative_to(top).as_posix(): said for path, said in concepts.labels().items()},
        "missing": collection.info().missing,
    }


def freeze(folder: Path, archive: Path) -> None:
    photos, collection = folder / "photos", Collection(folder / "index")
    photos.mkdir(parents=True)
    for path in shipped_photos():
        Image.open(path).convert("RGB").resize((96, 72)).save(photos / f"{path.stem}.jpg")
    shutil.move(photos / "motorcycle_right.jpg", folder / "query.jpg")
    shutil.copy(photos / "coffee.jpg", photos / "café.jpg")
    Image.open(photos / "rocket.jpg").save(photos / "rocket.png")
    write(photos / "clip.mp4", pans(shipped_photos()[:1], 2, (96, 72), np.random.default_rng(0)))
    collection.index(photos, exclude="page.*")
    collection.concepts.train("Texture", yes=[photos / f"{name}.jpg" for name in ("brick", "grass", "gravel")])
    collection.concepts.train("Person", yes=[photos / "astronaut.jpg", photos / "camera.jpg"], no=photos / "moon.jpg")
    collection.mark_distinct(photos / "rocket.jpg", photos / "rocket.png")
    # This leaves a labelled picture without a file, and a change that the derived files do not include.
    (photos / "gravel.jpg").unlink()
    collection.index()
    said = {"top": str(photos), "answers": answers(collection, photos, folder / "query.jpg")}
    (folder / "answers.json").write_text(json.dumps(said))
    with tarfile.open(archive, "w:xz") as tar:
        for name in ("answers.json", "query.jpg", "photos", "index/data.mdb", "index/derived"):
            tar.add(folder / name, name)
    shutil.rmtree(folder)


if __name__ == "__main__":
    freeze(*map(Path, sys.argv[1:]))
