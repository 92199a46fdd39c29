import csv
import shutil
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image, ImageDraw
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC
from support import picture, searchable, write_pictures

from goldsearch import Collection, describe
from goldsearch.concepts import dual, learning
from goldsearch.errors import ConceptError
from goldsearch.vectorizer import GoldVectorizer

KINDS = ("bars", "dots", "rings")


def pattern(kind, seed):
    """Its shapes show its kind; its colours are chance."""
    random = np.random.default_rng([KINDS.index(kind), seed])
    image = Image.new("RGB", (128, 96), tuple(random.integers(0, 110, 3)))
    pen, ink = ImageDraw.Draw(image), tuple(random.integers(150, 256, 3))
    for x, y in random.integers(0, (128, 96), ({"bars": 9, "dots": 70, "rings": 8}[kind], 2)).tolist():
        if kind == "bars":
            pen.line((0, y, 128, y), ink, 3)
        else:
            pen.circle((x, y), *((2, ink) if kind == "dots" else (20, None, ink, 2)))
    return image


def write_patterns(folder, seeds, kinds=KINDS):
    for kind in kinds:
        (folder / kind).mkdir(parents=True, exist_ok=True)
        for seed in seeds:
            pattern(kind, seed).save(folder / kind / f"{kind}{seed}.jpg", quality=90)
    return folder


@pytest.fixture
def classes(tmp_path):
    return write_patterns(tmp_path / "classes", range(6))


@pytest.fixture
def library(collection, tmp_path):
    collection.index(write_patterns(tmp_path / "library", range(100, 110)))
    return tmp_path / "library"


def kinds(hits):
    return [hit.path.parent.name for hit in hits]


def summary(collection):
    return {concept.name: (concept.yes, concept.no) for concept in collection.concepts.all()}


@pytest.mark.parametrize("solver", ["batch", "sgd"])
def test_folders_teach_concepts_that_find_later_pictures(collection, classes, library, monkeypatch, solver):
    monkeypatch.setattr(dual, "MOST_EXAMPLES", 10 if solver == "sgd" else 1000)
    report = collection.concepts.train_folders(classes)
    assert report.solver == solver
    assert [(c.name, c.yes, c.no, c.average_precision > 0.9) for c in report.concepts] == [
        (k, 6, 12, True) for k in KINDS
    ]
    assert len(searchable(collection)) == 30
    collection.index(write_patterns(library, [200]))
    assert kinds(collection.concepts.find("DOTS", top=11)) == ["dots"] * 11
    assert kinds(collection.concepts.find("dots", top=99, at_least=0.5)) == ["dots"] * 11
    assert set(kinds(collection.concepts.find("dots", under=library / "bars"))) == {"bars"}
    for tagged in collection.concepts.tag():
        assert tagged.tags == [tagged.path.parent.name]
    assert next(collection.concepts.tag(np.asarray(pattern("rings", 300)))).tags == ["rings"]


def test_no_picture_is_described_twice(collection, classes, library, monkeypatch):
    collection.concepts.train_folders(classes)
    monkeypatch.setattr("goldsearch.indexing.workers.WorkerPool.describe", lambda *_: pytest.fail("described"))
    monkeypatch.setattr("goldsearch.queries.description_of", lambda *_: pytest.fail("described"))
    collection.concepts.train_folders(library)
    assert len(list(collection.concepts.tag(classes, library))) == 48
    assert collection.index(classes).described == 0


@pytest.mark.parametrize("count", [1, 2, 6])
def test_positives_alone_work_against_the_collection(collection, classes, library, photos, count):
    collection.index(photos)
    [concept] = collection.concepts.train("bars", yes=sorted((classes / "bars").iterdir())[:count]).concepts
    assert (concept.yes, concept.no, concept.average_precision is None) == (count, 0, count < 5)
    assert kinds(collection.concepts.find("bars")).count("bars") >= (8 if count > 1 else 6)
    if count == 6:
        likely = kinds(collection.concepts.find("bars", top=99, at_least=0.5))
        assert (set(likely), len(likely) >= 5) == ({"bars"}, True)


def test_more_examples_extend_a_concept_and_labels_can_be_retracted(collection, classes, library):
    concepts, wrong = collection.concepts, library / "bars" / "bars100.jpg"
    concepts.train("Bars", yes=classes / "bars")
    concepts.train("bars", yes=library / "bars", no=[wrong, classes / "dots"])
    assert summary(collection) == {"Bars": (15, 7)}
    assert wrong not in [hit.path for hit in concepts.find("bars", top=99)]
    assert next(concepts.tag(wrong)).tags == []
    assert concepts.unlabel("bars", wrong, classes / "dots", library / "rings") == 7
    assert summary(collection) == {"Bars": (15, 0)}
    with pytest.raises(ConceptError, match="concept remove"):
        concepts.unlabel("bars", classes, library)
    assert summary(collection) == {"Bars": (15, 0)}


def test_later_folders_extend_and_correct_earlier_ones(collection, tmp_path):
    first = write_patterns(tmp_path / "first", range(4), ["bars", "dots"])
    (first / "dots" / "dots0.jpg").rename(first / "bars" / "misfiled.jpg")
    collection.concepts.train_folders(first)
    (first / "bars" / "misfiled.jpg").rename(first / "dots" / "dots0.jpg")
    collection.concepts.train_folders(first)
    collection.concepts.train_folders(write_patterns(tmp_path / "second", range(4, 7), ["bars", "rings"]))
    assert summary(collection) == {"bars": (7, 7), "dots": (4, 10), "rings": (3, 11)}
    collection.concepts.remove("rings")
    collection.concepts.train("dots")
    assert summary(collection) == {"bars": (7, 7), "dots": (4, 10)}


def test_search_by_concept_returns_the_full_top(collection, classes, library, photos):
    write_pictures(photos, range(20, 260), size=(64, 48))
    collection.index(photos)
    collection.concepts.train("dots", yes=classes / "dots", no=[classes / "bars", classes / "rings", photos])
    assert kinds(collection.search(picture(0), top=8, concept="dots")) == ["dots"] * 8
    assert collection.search(picture(0), concept="dots", under=photos) == []
    (library / "dots" / "dots100.jpg").unlink()
    collection.index()
    assert len(collection.search(picture(0), top=99, concept="dots")) == 9


def test_suggestions_are_unlabelled_and_uncertain(collection, classes, library):
    for seed in range(3):
        Image.blend(pattern("bars", seed + 50), pattern("dots", seed + 50), 0.5).save(library / f"mixed{seed}.jpg")
    collection.index()
    collection.concepts.train_folders(classes)
    [first] = collection.concepts.suggest("bars", top=1)
    assert first.path.name.startswith("mixed")
    collection.concepts.train("bars", no=first.path)
    later = [hit.path for hit in collection.concepts.suggest("bars", top=99)]
    assert (first.path in later, len(later)) == (False, 32)


def test_labels_and_models_survive_everything(collection, classes, library, tmp_path):
    concepts = collection.concepts
    concepts.train_folders(classes)
    concepts.train_folders(library)
    before = next(concepts.tag(pattern("dots", 999))).scores

    def rate(path):
        data = path.read_bytes()
        path.write_bytes(data[:2] + b"\xff\xfe\x00\x0aRating=5" + data[2:])

    rate(library / "bars" / "bars100.jpg")
    rate((library / "bars" / "bars101.jpg").rename(library / "rated-and-moved.jpg"))
    (library / "dots").rename(library / "spots")
    (library / "rings" / "rings100.jpg").unlink()
    pattern("dots", 555).save(library / "rings" / "rings101.jpg")
    collection.index()
    collection.prune()
    collection.rebuild()
    labels = concepts.labels()
    assert labels[library / "bars" / "bars100.jpg"]["bars"] and labels[library / "rated-and-moved.jpg"]["bars"]
    assert labels[library / "spots" / "dots100.jpg"] == {"bars": False, "dots": True, "rings": False}
    assert library / "rings" / "rings101.jpg" not in labels
    assert next(Collection(collection.directory).concepts.tag(pattern("dots", 999))).scores == before
    concepts.train_folders(classes)
    assert summary(collection) == dict.fromkeys(KINDS, (16, 32))

    (tmp_path / "small.toml").write_text("[descriptors]\nfrequencies = 3")
    collection.rebuild(tmp_path / "small.toml", drop_examples=True)
    assert next(concepts.tag(pattern("dots", 999))).tags == ["dots"]
    assert summary(collection)["bars"] == (16, 30)


def test_an_interrupted_training_keeps_its_labels_and_catches_up(collection, classes, library, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(learning, "train", lambda *_: 1 / 0)
        collection.concepts.train_folders(classes)
    assert kinds(collection.concepts.find("rings")) == ["rings"] * 10


def test_saved_scores_follow_new_pictures_and_new_models(collection, classes, library, monkeypatch):
    monkeypatch.setattr("goldsearch.concepts.scoring._UNSAVED_ROWS", 0)
    for step in (
        lambda: collection.concepts.train_folders(classes),
        lambda: collection.index(write_patterns(library, [7])),
        lambda: collection.concepts.train("bars", yes=library / "dots"),
    ):
        step()
        expected = {tagged.path: tagged.scores["bars"] for tagged in collection.concepts.tag()}
        assert {hit.path: hit.score for hit in collection.concepts.find("bars", top=99)} == pytest.approx(
            expected, abs=2e-4
        )


def test_bad_lessons_change_nothing(collection, classes, tmp_path):
    concepts, example = collection.concepts, classes / "bars" / "bars0.jpg"
    with pytest.raises(ConceptError, match="nothing to tell bars from"):
        concepts.train("bars", yes=example)
    concepts.train_folders(classes)
    before = concepts.labels(), concepts.all()
    (classes / "empty").mkdir()
    for lesson, cause in [
        (lambda: concepts.train_folders(classes), "class empty is empty"),
        (lambda: concepts.train_folders(classes / "bars"), "no subfolders"),
        (lambda: concepts.train("bars", no=[example, tmp_path / "typo.jpg"]), "typo.jpg"),
        (lambda: concepts.train("bars", yes=example, no=example), "both yes and no"),
        (lambda: concepts.train("new", no=example), "new is empty"),
        (lambda: concepts.train("\x1b[2J", yes=example), "control characters"),
        (lambda: concepts.find("typo"), "no concept named typo"),
    ]:
        with pytest.raises(ConceptError, match=cause):
            lesson()
    assert (concepts.labels(), concepts.all()) == before


def test_labels_export_and_import_exactly(collection, classes, library, tmp_path):
    concepts = collection.concepts
    concepts.train_folders(classes)
    concepts.train("=1+1, or; Label", yes=shutil.copy(library / "dots" / "dots100.jpg", tmp_path / 'a,"b"\n\udce9.jpg'))
    concepts.unlabel("dots", classes / "bars" / "bars0.jpg")
    assert concepts.export_labels(tmp_path / "labels.csv") == 19
    other = Collection(tmp_path / "other")
    other.index(library)
    other.concepts.train_table(tmp_path / "labels.csv")
    assert other.concepts.labels() == concepts.labels()


def test_the_command_line(cli, classes, library, tmp_path):
    (classes / "dots").rename(classes / "=dots<&>")
    (classes / "bars" / "broken.jpg").write_bytes(b"no")
    trained = cli.run("concept", "train", "--folders", classes)
    assert b"broken.jpg" in trained.stderr
    few = cli.run(
        "concept", "train", "few", "--yes", *sorted((classes / "rings").iterdir())[:3], "--no", classes / "bars"
    )
    assert few.stdout == b"few\t3\t6\ttoo few examples to tell\n"
    cli.run("concept", "remove", "few")
    assert [row["name"] for row in cli.json("concept", "list")] == ["=dots<&>", "bars", "rings"]
    assert b"/bars/" in cli.run("concept", "find", "bars", "--top", 1).stdout
    assert len(cli.json("concept", "suggest", "bars", "--top", 4)) == 4
    assert "/rings/" in cli.json("search", library / "bars" / "bars100.jpg", "--concept", "rings")[0]["path"]

    tagged = cli.json("concept", "tag", library, "--csv", tmp_path / "tags.csv")
    assert set(tagged[0]["scores"]) == {"=dots<&>", "bars", "rings"}
    rows = list(csv.reader((tmp_path / "tags.csv").read_text("utf-8-sig").splitlines()))
    assert (len(rows), rows[11][1]) == (31, "'=dots<&>")
    assert not any(cell.startswith(("=", "+", "-", "@")) for row in rows for cell in row)
    assert b"exists" in cli.run("concept", "export", tmp_path / "tags.csv", status=1).stderr
    assert not list(library.rglob("*.xmp"))

    theirs = [library / "dots" / "dots100.jpg.xmp", library / "dots" / "dots101.xmp"]
    for sidecar in theirs:
        sidecar.write_text("my edits")
    cli.run("concept", "tag", library / "dots", "--xmp")
    assert ([sidecar.read_text() for sidecar in theirs], len(list(library.rglob("*.xmp")))) == (["my edits"] * 2, 10)
    subject = ElementTree.parse(library / "dots" / "dots102.jpg.xmp").find(
        ".//{http://purl.org/dc/elements/1.1/}subject"
    )
    assert [item.text for item in subject.iterfind(".//{*}li")] == ["=dots<&>"]
    cli.run("concept", "train", "--yes", library, status=2)


def test_the_vectorizer_under_grid_search(classes, tmp_path):
    paths = sorted(classes.glob("*/*"))
    np.testing.assert_array_equal(GoldVectorizer().transform(np.array(paths[:1])[:, None])[0], describe(paths[0]))
    (tmp_path / "grey.toml").write_text("[descriptors]\ncolour = false")
    grid = {"goldvectorizer__recipe": ["photo", tmp_path / "grey.toml"], "linearsvc__C": [1, 10]}
    search = GridSearchCV(make_pipeline(GoldVectorizer(), LinearSVC()), grid, cv=2, error_score="raise")
    search.fit(paths, [path.parent.name for path in paths])
    assert search.predict([pattern(kind, 77) for kind in KINDS]).tolist() == list(KINDS)
