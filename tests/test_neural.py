import hashlib
import os
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest
from local_cluster import LocalCluster
from PIL import Image
from support import picture, store_of, write_pictures
from test_recipes import pinned_picture
from test_video import footage, write_video

from goldsearch import Collection, Recipe, RecipeError, describe, load_recipe
from goldsearch.descriptors.neural import network, weights
from goldsearch.search import derived
from goldsearch.symmetry import ORIENTATIONS

pytest.importorskip("safetensors")
NEURAL = load_recipe("neural")
QUICK = NEURAL.varied("quick", descriptors={"patches": 48})


@pytest.fixture(scope="module")
def published():
    try:
        return weights.downloaded_file(weights.PUBLISHED)
    except RecipeError as error:
        pytest.skip(str(error))


@pytest.fixture(scope="module")
def shared_cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture
def ready(published, shared_cache, monkeypatch):
    monkeypatch.setenv("GOLDSEARCH_WEIGHTS", str(published.parent))
    monkeypatch.setenv("XDG_CACHE_HOME", str(shared_cache))


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """A stand-in for Hugging Face that serves `body`, or 403 while that is None, and counts its `requests`."""

    class Hub(BaseHTTPRequestHandler):
        body, requests = None, 0

        def do_HEAD(self):
            Hub.requests += 1
            self.send_response(403 if self.body is None else 200)
            self.send_header("X-Repo-Commit", weights.REVISION)
            self.send_header("ETag", weights.PUBLISHED)
            self.send_header("Content-Length", str(len(self.body or b"")))
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            self.wfile.write(self.body or b"")

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "hub"))
        for name in ("HF_HUB_OFFLINE", "HF_HUB_DISABLE_TELEMETRY"):
            monkeypatch.delenv(name, raising=False)
        yield Hub
        server.shutdown()


def test_the_neural_recipe_gives_its_pinned_vectors(ready):
    """If this fails, stored indexes no longer match new queries. The pins are of the network in float32."""
    pinned = np.load(Path(__file__).parent / "data" / "neural-vectors.npy").astype(np.float32)
    in_float32 = NEURAL.varied(descriptors={"quantised": False})
    for expected, shape in zip(pinned, [(480, 640), (401, 233)], strict=True):
        assert describe(pinned_picture(*shape), in_float32) @ expected == pytest.approx(1, abs=1e-3)
        # If every processor comes this near, any two agree within the whole distance.
        assert np.linalg.norm(describe(pinned_picture(*shape), NEURAL) - expected) < NEURAL.rounding_distance / 2


def test_the_setting_for_older_processors_changes_no_number(ready, monkeypatch):
    usual = describe(picture(4), QUICK)
    monkeypatch.setattr(network, "_VNNI", frozenset())
    monkeypatch.setattr(network, "_session", network._session.__wrapped__)
    np.testing.assert_allclose(describe(picture(4), QUICK), usual, atol=1e-6)


def test_a_faint_picture_survives_8_bits(ready):
    fog = np.asarray(picture(5, (320, 240))) // 24 + 180
    assert describe(fog, NEURAL) @ describe(fog, NEURAL.varied(descriptors={"quantised": False})) > 0.98


def test_any_shape_gets_a_vector(ready):
    for odd in (np.zeros((50, 60), np.uint8), picture(0, (1, 1)), picture(0, (900, 2)), picture(0, (2, 900))):
        assert np.linalg.norm(describe(odd, QUICK)) == pytest.approx(1)


def test_a_vector_depends_on_its_picture_alone_and_a_turned_query_finds_it(ready, photos, tmp_path):
    with Collection(tmp_path / "index", recipe=QUICK) as collection:
        collection.index(photos, workers=1)
        paths, vectors = collection.vectors()
        assert vectors[paths.index(photos / "3.jpg")] @ describe(photos / "3.jpg", QUICK) > 0.999
        [hit] = collection.search(Image.open(photos / "3.jpg").transpose(Image.Transpose.TRANSVERSE), top=1)
        assert hit.path == photos / "3.jpg"
        assert hit.similarity > 0.98


def test_the_rough_maps_come_nearer_than_the_upright_vector(ready):
    pixels = np.asarray(picture(3, (320, 240)))
    vector = QUICK.encode(pixels)
    for orientation, change in zip(ORIENTATIONS[1:], QUICK.reorientations[1:], strict=True):
        described_again = QUICK.encode(orientation.apply(pixels))
        assert change.apply(vector) @ described_again > vector @ described_again + 0.02


def test_pooled_frames_keep_their_global_features_and_its_weight(ready):
    encoder, ending = QUICK.encoder, slice(-QUICK.source.global_size, None)
    summaries = [encoder.accumulate(QUICK.descriptors.extract(np.asarray(picture(seed)))) for seed in (1, 2)]
    first, second = (encoder.finish(summary)[ending] for summary in summaries)
    direction = (first + second) / np.linalg.norm(first + second)
    pooled = encoder.finish(encoder.merge(*summaries))[ending]
    np.testing.assert_allclose(pooled, direction * np.linalg.norm(first), atol=1e-6)


def test_the_tokens_work_with_a_pca_and_a_codebook(ready):
    recipe = QUICK.varied(descriptors={"pca": 8, "photo_weight": 0}, encoder={"kind": "vlad", "components": 4})
    recipe = recipe.fitted_to(np.concatenate([QUICK.source.extract(np.asarray(picture(n))).values for n in range(3)]))
    again = Recipe.from_table(recipe.to_table(), recipe.model)
    assert again == recipe
    assert describe(picture(7), again).shape == (4 * 8 + 384,)


def test_it_learns_a_concept_and_its_searches_are_damped_less(ready, tmp_path):
    pictures = write_pictures(tmp_path / "photos", range(24))
    for path in pictures[:12]:
        Image.open(path).convert("L").save(path)
    with Collection(tmp_path / "index", recipe=QUICK) as collection:
        collection.index(tmp_path / "photos", workers=1)
        collection.concepts.train("grey", yes=pictures[:6], no=pictures[-6:])
        assert {hit.path for hit in collection.concepts.find("grey", top=12)} == set(pictures[:12])
        vectors, scales = collection.vectors()[1], derived.load(store_of(collection)).pca.scales
    variances = np.linalg.svd(vectors - vectors.mean(axis=0), compute_uv=False) ** 2
    assert scales[0] == pytest.approx((variances[0] / variances[len(scales)]) ** -0.15, rel=0.03)


def test_a_cluster_gives_the_same_vectors(ready, photos, tmp_path):
    with LocalCluster(tmp_path / "dask") as cluster, Collection(tmp_path / "index", recipe=QUICK) as collection:
        cluster.add_workers(1)
        assert collection.index(photos, scheduler=cluster.address).described == 12
        paths, vectors = collection.vectors()
    assert vectors[0] @ describe(paths[0], QUICK) > 0.999


def test_a_mirrored_video_is_a_copy(ready, tmp_path):
    write_video(tmp_path / "films" / "film.mp4", frames := footage(1, 2))
    write_video(tmp_path / "films" / "mirrored.mp4", [frame[:, ::-1] for frame in frames], crf="30")
    write_video(tmp_path / "films" / "other.mp4", footage(3, 4))
    with Collection(tmp_path / "index", recipe=QUICK) as collection:
        collection.index(tmp_path / "films", workers=1)
        [group] = collection.duplicates()
    assert {path.name for path in group.paths} == {"film.mp4", "mirrored.mp4"}


def test_a_failed_download_names_the_remedy_and_a_good_one_is_the_last(published, hub, cli, tmp_path, isolated_user):
    [path] = write_pictures(tmp_path / "photos", [0])
    for hub.body, cause in [(None, "403"), (b"a login page", "wrong SHA-256")]:
        done = cli.run("index", path.parent, "--recipe", "neural", status=1)
        assert cause in done.stderr.decode()
        assert "set GOLDSEARCH_WEIGHTS" in done.stderr.decode()
    hub.body = published.read_bytes()
    assert cli.json("index", path.parent, "--recipe", "neural")[0]["added"] == 1
    hub.body, hub.requests = None, 0
    shutil.rmtree(isolated_user / ".cache" / "goldsearch")
    assert cli.json("search", path)[0]["path"] == str(path)
    assert hub.requests == 0


def test_a_damaged_graph_is_built_again(ready, shared_cache):
    whole = network.prepared_graph(weights.PUBLISHED, quantised=True)
    [path] = shared_cache.rglob("*int8*")
    os.truncate(path, 1_000_000)
    assert network.prepared_graph(weights.PUBLISHED, quantised=True) == whole
    assert path.read_bytes().endswith(whole)


def test_other_weights_are_refused_unless_the_recipe_names_them(ready, tmp_path, monkeypatch):
    NEURAL.source.check_installed()
    monkeypatch.setenv("GOLDSEARCH_WEIGHTS", str(tmp_path))
    with pytest.raises(RecipeError, match=r"must name a folder that holds model\.safetensors"):
        NEURAL.source.check_installed()
    (tmp_path / "model.safetensors").write_bytes(b"other")
    sha256 = hashlib.sha256(b"other").hexdigest()
    with pytest.raises(RecipeError, match=f"other weights.*{sha256}"):
        NEURAL.source.check_installed()
    other = NEURAL.varied(descriptors={"weights": sha256})
    assert not NEURAL.is_met_by(other)
    with pytest.raises(RecipeError, match="is not DINOv2-small"):
        other.source.check_installed()
    monkeypatch.delenv("GOLDSEARCH_WEIGHTS")
    with pytest.raises(RecipeError, match="Set GOLDSEARCH_WEIGHTS"):
        other.source.check_installed()


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(RecipeError, match=r"needs onnxruntime: .*\[neural\]"):
        NEURAL.source.check_installed()


def test_the_runtime_reports_to_nobody(ready, shared_cache, isolated_user):
    """With its telemetry on, ONNX Runtime keeps a device identifier and a queue of events in the user's folders."""
    code = "import numpy, goldsearch; goldsearch.describe(numpy.zeros((9, 9), 'uint8'), 'neural')"
    plain = {
        name: os.environ[name] for name in ("HOME", "PATH", "PYTHONPATH", "GOLDSEARCH_WEIGHTS") if name in os.environ
    }
    subprocess.run([sys.executable, "-c", code], env=plain, check=True)
    assert [path.suffix for path in isolated_user.rglob("*") if path.is_file()] == [".graph"]
