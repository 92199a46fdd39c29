"""Indexes written by earlier releases, with tools/freeze_index.py. Their pictures are scikit-image's samples."""

import json
import shutil
import tarfile
from pathlib import Path

import pytest
from freeze_index import answers
from support import counts

from goldsearch import Collection


@pytest.fixture(params=sorted((Path(__file__).parent / "data").glob("format-*.tar.xz")), ids=lambda path: path.name)
def frozen(request, tmp_path):
    with tarfile.open(request.param) as tar:
        tar.extractall(tmp_path, filter="data")
    said = json.loads((tmp_path / "answers.json").read_text())
    return Collection(tmp_path / "index"), Path(said["top"]), said["answers"]


def assert_same(found, expected):
    def close(hits):
        return [[path, pytest.approx(score, abs=0.005), time] for path, score, time in hits]

    assert sorted(found["search"]) == close(sorted(expected["search"]))
    assert found["find"] == {name: close(hits) for name, hits in expected["find"].items()}
    assert (found["labels"], found["missing"]) == (expected["labels"], expected["missing"])


def test_it_gives_the_same_answers_and_needs_no_repair(frozen, tmp_path):
    collection, top, expected = frozen
    written = (collection.directory / "data.mdb").read_bytes()
    assert_same(answers(collection, top, tmp_path / "query.jpg"), expected)
    assert (collection.directory / "data.mdb").read_bytes() == written
    report = collection.check()
    assert (report.repaired, report.problems) == ([], [])


def test_a_label_follows_a_picture_that_is_renamed_and_given_a_comment(frozen, tmp_path):
    """Its vector is not quite the one that the index was made with."""
    collection, photos = frozen[0], tmp_path / "photos"
    collection.index(photos)
    labelled = {path: said for path, said in collection.concepts.labels().items() if path.suffix == ".jpg"}
    path = next(path for path in labelled if path.exists() and path.stem not in ("coffee", "café"))
    (photos / "renamed.jpg").write_bytes(path.read_bytes().replace(b"\xff\xd8", b"\xff\xd8\xff\xfe\0\4hi", 1))
    path.unlink()
    assert collection.index().described == 1
    assert collection.concepts.labels()[photos / "renamed.jpg"] == labelled[path]


def test_it_follows_its_pictures_and_goes_on_growing(frozen, tmp_path):
    collection, _, expected = frozen
    photos = tmp_path / "photos"
    assert counts(collection.index(photos)) == {"moved": len(expected["search"])}
    assert [{path.name for path in group.paths} for group in collection.duplicates()] == [{"coffee.jpg", "café.jpg"}]
    assert collection.prune().kept == 1

    shutil.copy(tmp_path / "query.jpg", photos / "new.jpg")
    (photos / "text.jpg").unlink()
    assert counts(collection.index())["described"] == 1
    found = [hit.path.name for hit in collection.search(tmp_path / "query.jpg", top=100)]
    assert found[:2] == ["new.jpg", "motorcycle_left.jpg"]
    assert set(found) == {path for path, *_ in expected["search"]} - {"text.jpg"} | {"new.jpg"}
    assert collection.check().repaired == []
