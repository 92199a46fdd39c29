import csv

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from sklearn.metrics import average_precision_score
from sklearn.svm import SVC
from support import picture

from goldsearch import GoldsearchError, describe, load_recipe
from goldsearch.evaluation import variants
from goldsearch.evaluation.classification import Svm, class_rates, class_split
from goldsearch.evaluation.compaction import compacted
from goldsearch.evaluation.datasets import Classes, Item, Query, Retrieval
from goldsearch.evaluation.layouts import read_dataset
from goldsearch.evaluation.metrics import eleven_point_average_precision, mean_class_rate, ranked_average_precision
from goldsearch.evaluation.protocols import evaluate
from goldsearch.evaluation.retrieval import retrieval_scores
from goldsearch.evaluation.vectors import Describing
from goldsearch.indexing.fitting import fit_recipe
from goldsearch.indexing.report import no_progress


def shot(path, scene, view=0):
    """Views of one scene are slightly different crops."""
    path.parent.mkdir(parents=True, exist_ok=True)
    picture(scene, (180, 140)).crop((view, view, 160 + view, 120 + view)).save(path, quality=90)


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def stems(dataset, numbers):
    return [dataset.items[number].paths[0].rpartition("/")[2][:-4] for number in numbers]


def values(dataset, **options):
    return [score.value for score in evaluate(dataset, rankings=["paper"], workers=1, **options)]


@pytest.fixture
def scenes(tmp_path):
    for scene, view in np.ndindex(3, 6):
        shot(tmp_path / "scenes" / f"scene {scene}" / f"{view}.jpg", scene, view)
    return tmp_path / "scenes"


def test_metrics_by_hand():
    ranking = np.array([True, False, True, False])
    assert ranked_average_precision(ranking, trapezoids=False) == pytest.approx((1 + 2 / 3) / 2)
    assert ranked_average_precision(ranking, trapezoids=True) == pytest.approx((1 + (1 / 2 + 2 / 3) / 2) / 2)
    assert ranked_average_precision(ranking[1:3], trapezoids=True) == pytest.approx(1 / 4)
    assert eleven_point_average_precision(np.array([4, 2]), np.array([3, 1])) == pytest.approx((6 + 5 * 2 / 3) / 11)
    assert mean_class_rate(np.array([0, 0, 0, 1]), np.array([0, 0, 0, 0])) == 0.5


@given(st.lists(st.booleans(), min_size=1).filter(any))
def test_average_precision_is_scikit_learns(ranking):
    expected = average_precision_score(ranking, -np.arange(len(ranking))) if not all(ranking) else 1
    assert ranked_average_precision(np.array(ranking), trapezoids=False) == pytest.approx(expected)


def test_l2_and_cosine_rank_differently_and_ties_never_help():
    dataset = Retrieval([Item(("",))] * 3, [Query(0, [1], [0])])
    vectors = np.array([[1, 0], [1, 0.5], [5, 0]], np.float32)
    assert [retrieval_scores(dataset, vectors, metric)["mAP"] for metric in ("l2", "cosine")] == [100, 50]
    assert retrieval_scores(dataset, np.ones((3, 2), np.float32), "cosine")["mAP"] == 50


def test_compaction_keeps_inner_products():
    vectors = (np.random.default_rng(0).normal(1, 1, (20, 500)) / 30).astype(np.float32)
    vectors[3], vectors[7] = vectors[4], 0
    short = compacted(np.hsplit(vectors, [7, 300]), 20)
    assert short.shape == (20, 20)
    np.testing.assert_allclose(short @ short.T, vectors @ vectors.T, atol=1e-4)
    assert not short[7].any()


def test_variants_described_together_equal_those_described_alone(scenes, tmp_path):
    Image.fromarray(np.pad(picture(0, (60, 40)), ((0, 80), (0, 100), (0, 0)))).save(scenes / "mostly blank.png")
    base = load_recipe("paper").varied(descriptors={"bin_sizes": [4]}, encoder={"level_weights": [3, 2, 1]})
    changes = [{}, {"power": 1.0}, {"parts": "covariance"}, {"parts": "mean", "power": 0.3}, {"soft": False}]
    recipes = [base.varied(encoder=change) for change in changes]
    assert len(set(variants.stems(recipes))) == 2
    items = read_dataset("groups", scenes).items[:3]
    together = Describing(items, [], tmp_path, 1, no_progress).vectors(recipes)
    for recipe, found in zip(recipes, together, strict=True):
        alone = np.array([describe(item.paths[0], recipe) for item in items])
        np.testing.assert_allclose(found @ found.T, alone @ alone.T, atol=1e-4)


def test_the_caltech_protocol_agrees_with_libsvm():
    random, classes = np.random.default_rng(0), np.repeat(np.arange(4), [100, 40, 25, 90])
    vectors = (random.normal(size=(4, 80))[classes] + random.normal(0, 4, (len(classes), 80))).astype(np.float32)
    dataset = Classes([], list("abcd"), classes)
    training, testing = split = class_split(dataset, 10, seed=3)
    assert [np.bincount(classes[part]).tolist() for part in split] == [[10] * 4, [50, 30, 15, 50]]
    assert not set(training) & set(testing)
    assert class_split(dataset, 10, 3)[0].tolist() == training.tolist() != class_split(dataset, 10, 4)[0].tolist()
    machines = [SVC(kernel="linear").fit(vectors[training], classes[training] == number) for number in range(4)]
    expected = mean_class_rate(
        classes[testing], np.argmax([m.decision_function(vectors[testing]) for m in machines], 0)
    )
    assert 0.4 < expected < 0.9
    assert dict(class_rates(dataset, vectors, split, Svm(100, False, False))) == {
        None: pytest.approx(100 * expected, abs=2)
    }
    by_epochs = dict(class_rates(dataset, vectors, split, Svm(10, True, False)))
    assert list(by_epochs) == [2, 4, 8, 16, 32]
    assert by_epochs[max(by_epochs)] == pytest.approx(100 * expected, abs=8)


def test_holidays_and_ukbench(tmp_path):
    for scene, view in np.ndindex(3, 4):
        shot(tmp_path / "jpg" / f"100{scene}0{view}.jpg", scene, view)
        shot(tmp_path / "full" / f"ukbench{4 * scene + view:05}.jpg", 9 if (scene, view) == (2, 3) else scene, view)
    holidays = read_dataset("holidays", tmp_path)
    assert stems(holidays, [query.item for query in holidays.queries]) == ["100000", "100100", "100200"]
    assert stems(holidays, holidays.queries[1].relevant) == ["100101", "100102", "100103"]
    assert values(holidays) == [100]
    precision, top_four = values(read_dataset("ukbench", tmp_path))
    assert 75 < precision < 100
    assert 3.5 <= top_four < 4


def test_oxford_crops_queries_and_ignores_junk(tmp_path):
    both = Image.new("RGB", (480, 120))
    for left, scene in ((0, 1), (160, 1), (320, 0)):
        both.paste(picture(scene), (left, 0))
    both.save(tmp_path / "souls_1.jpg")
    for name, scene, view in (("souls_2", 0, 2), ("souls_3", 0, 4), ("souls_4", 0, 6), ("other_1", 1, 0)):
        shot(tmp_path / f"{name}.jpg", scene, view)
    lists = {"good": "souls_2\n", "ok": "souls_4\n", "junk": "souls_3\nsouls_1\n"}
    for kind, text in (lists | {"query": "oxc1_souls_1 320.0 0.0 479.5 120.0\n"}).items():
        write(tmp_path / "gt" / f"souls_1_{kind}.txt", text)
    dataset = read_dataset("oxford", tmp_path)
    assert (len(dataset.searched), stems(dataset, dataset.queries[0].relevant)) == (5, ["souls_2", "souls_4"])
    assert values(dataset) == [100]
    write(tmp_path / "gt" / "souls_1_query.txt", "oxc1_souls_1 0 0 160 120")
    assert values(read_dataset("oxford", tmp_path))[0] < 60
    write(tmp_path / "gt" / "souls_1_ok.txt", "souls_9")
    with pytest.raises(GoldsearchError, match="names souls_9, for which there is no picture"):
        read_dataset("oxford", tmp_path)


def test_cc_web_video_pools_keyframes_and_ranks_within_a_query(tmp_path, caplog):
    videos, lines = {1: (0, 1), 2: (1, 0), 3: (0, 5), 104: (0, 1), 105: (6, 7)}, []
    for video, frames in videos.items():
        for number, scene in enumerate(frames):
            shot(tmp_path / "Keyframes" / str(video // 100) / f"{video}_{number}_RKF.jpg", scene, video == 2)
            lines.append(f"{len(lines) + 1}\t{video}_{number}_RKF\t{video}\t1_{video}_Y\r\n")
    lines += ["11\t2_2_RKF\t2\t1_2_Y\r\n", "12\t2_3_RKF\t2\t1_2_Y\r\n"]
    write(tmp_path / "Keyframes" / "0" / "2_2_RKF.jpg", "a failed download")
    write(tmp_path / "Shot_Info.txt", "".join(lines))
    write(tmp_path / "Seed.txt", "1*\t1\n")
    write(tmp_path / "GT" / "GT1.rst", "1\tE\n2\tS\n3\tX\n4\t-1\n105\tX\n")
    dataset = read_dataset("cc-web-video", tmp_path)
    assert dataset.queries == [Query(0, [0, 1], [], [0, 1, 2, 4])]
    assert values(dataset) == [100]
    assert "1 of the 12 keyframes are missing" in caplog.text
    assert "2_2_RKF.jpg" in caplog.text


def test_caltech256_leaves_out_its_clutter(tmp_path):
    top = tmp_path / "caltech256" / "256_ObjectCategories"
    for scene, name in enumerate(("001.ak47", "002.flag", "257.clutter")):
        for view in range(4):
            shot(top / name / f"{view}.jpg", scene, view)
    (top / "002.flag" / "greg" / "vision309").mkdir(parents=True)  # the archive has such strays
    write(top / "002.flag" / "RENAME2", "#!/usr/bin/perl")
    dataset = read_dataset("caltech256", tmp_path)
    assert (dataset.names, len(dataset.items)) == (["001.ak47", "002.flag"], 8)
    assert values(dataset, train=[2], splits=2) == [100]
    with pytest.raises(GoldsearchError, match=r"001\.ak47 has 4 pictures, too few to train on 30"):
        evaluate(dataset)


def test_voc2007_uses_its_split_and_leaves_out_difficult_pictures(tmp_path):
    top = tmp_path / "VOCdevkit" / "VOC2007"
    for number in range(12):
        shot(top / "JPEGImages" / f"{number:06}.jpg", number % 3, number // 3)
    for scene, name in enumerate(("cat", "dog")):
        signs = [0 if number == 9 else 1 if number % 3 == scene else -1 for number in range(12)]
        for part, numbers in (("trainval", range(6)), ("test", range(6, 12))):
            write(top / "ImageSets/Main" / f"{name}_{part}.txt", "".join(f"{n:06} {signs[n]:2}\n" for n in numbers))
    dataset = read_dataset("voc2007", tmp_path)
    assert (dataset.names, dataset.signs[0, 6:].tolist()) == (["cat", "dog"], [1, -1, -1, 0, -1, -1])
    [score] = evaluate(dataset, rankings=["paper"], workers=1)
    assert (score.measure, score.train, score.runs) == ("mAP", 6, [100])


def test_a_label_table(scenes, tmp_path):
    rows = [(path, path.parent.name + ";early" * (path.parent.name < "scene 2")) for path in scenes.glob("*/*")]
    with (tmp_path / "labels.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("path", "labels"), *sorted(rows)])
    dataset = read_dataset("table", tmp_path / "labels.csv")
    assert dataset.signs.sum(axis=1).tolist() == [6, -6, -6, -6]
    assert values(dataset, splits=2) == [100]


@pytest.mark.parametrize("layout", ["holidays", "ukbench", "oxford", "cc-web-video", "groups", "voc2007"])
def test_a_folder_in_another_layout_is_explained(tmp_path, layout):
    shot(tmp_path / "a" / "one.jpg", 0)
    with pytest.raises(GoldsearchError, match=f"is not in the layout {layout}: (it has no|no query)"):
        read_dataset(layout, tmp_path)


def test_the_cache_is_used_until_a_picture_changes(scenes, tmp_path, caplog):
    def run():
        calls = []
        found = values(read_dataset("groups", scenes), cache=tmp_path / "cache", progress=lambda *_: calls.append(1))
        return found[0], len(calls)

    assert [run(), run()] == [(100, 18), (100, 0)]
    (scenes / "scene 0" / "0.jpg").write_bytes(b"broken")
    (score, described), again = run(), run()
    assert score < 100
    assert described == again[1] == 18
    assert "Taken as blank" in caplog.text


def test_vectors_that_the_disk_cannot_hold_are_refused_at_once(tmp_path):
    class Endless(list):
        def __len__(self):
            return 10**10

    with pytest.raises(GoldsearchError, match=r"need another 7,042,560\.0 GB .* --cache"):
        Describing(Endless(), [], tmp_path, 1, no_progress).vectors([load_recipe("paper")])


def test_ehg_is_compared_by_its_unnormalised_distance(scenes, tmp_path):
    recipe = fit_recipe(load_recipe("ehg").varied(encoder={"components": 4}), scenes, workers=1)
    dataset = read_dataset("groups", scenes)
    evaluate(dataset, recipe, cache=tmp_path / "cache", workers=1)
    lengths = np.linalg.norm(np.load(next((tmp_path / "cache").iterdir())), axis=1)
    assert lengths.std() > 0.01
    assert np.linalg.norm(describe(dataset.items[0].paths[0], recipe)) == pytest.approx(1)


def test_the_command_gives_json_a_table_and_a_plot(cli, scenes, photos, tmp_path):
    pytest.importorskip("matplotlib")
    found = cli.json("evaluate", "groups", scenes, "--recipe", "photo", "--recipe", "vlad", "--fit-on", photos)
    assert [(line["recipe"], line["ranking"]) for line in found] == [
        (recipe, ranking) for recipe in ("photo", "vlad") for ranking in ("paper", "goldsearch")
    ]
    assert all(line["value"] > 90 for line in found)
    words = ("evaluate", "classes", scenes, "--train", 1, "--train", 3, "--splits", 2, "--plot", tmp_path / "plot.png")
    assert b"ranking paper, train 3\tmean class rate\t100.00\t100.00 100.00" in cli.run(*words).stdout
    assert Image.open(tmp_path / "plot.png").width == 600
    assert b"--overwrite" in cli.run(*words, status=1).stderr
    assert b"caltech101" in cli.run("evaluate", "caltech", scenes, status=2).stderr
    assert not cli.index.exists()
