"""Indexing on a real Dask scheduler, with worker processes."""

import os
import shutil
import socket
import subprocess
import sys

import clips
import numpy as np
import pytest
from support import counts, picture, wait_until, write_pictures
from test_workers import SABOTAGE

from goldsearch import Collection, GoldsearchError, describe
from goldsearch.indexing import cluster as cluster_module
from goldsearch.indexing import cluster_member

pytest.importorskip("distributed")
from local_cluster import LocalCluster


def with_module(folder, name, code):
    """An environment in which this module comes first."""
    folder.mkdir(exist_ok=True)
    (folder / f"{name}.py").write_text(code)
    return os.environ | {"PYTHONPATH": os.pathsep.join([str(folder), *filter(None, sys.path)])}


@pytest.fixture(scope="module")
def scheduler(tmp_path_factory):
    """One that cannot import goldsearch."""
    folder = tmp_path_factory.mktemp("cluster")
    with LocalCluster(folder, with_module(folder / "bare", "goldsearch", "raise ImportError")) as cluster:
        yield cluster


@pytest.fixture
def cluster(scheduler):
    yield scheduler
    scheduler.stop_workers()


def assert_right_vectors(collection, step=1):
    for path, vector in list(zip(*collection.vectors(), strict=True))[::step]:
        assert vector @ describe(path, collection.recipe) > 0.999, path


def test_a_worker_that_is_killed_midway_loses_and_doubles_nothing(cluster, collection, tmp_path, monkeypatch):
    # More than LMDB has reader slots.
    files = write_pictures(tmp_path / "many", range(600), size=(64, 48))
    victim, _ = cluster.add_workers(2)
    tasks, ask = [], cluster_member.Member._ask

    def ask_and_kill(member, requests):
        tasks.append((member, len(requests)))
        wait_until(lambda: len({member for member, _ in tasks}) == 2)
        if len(tasks) > 8:
            victim.kill()
        return ask(member, requests)

    monkeypatch.setattr(cluster_member.Member, "_ask", ask_and_kill)
    report = collection.index(tmp_path / "many", scheduler=cluster.address)
    assert counts(report) == {"added": 600, "described": 600}
    assert sum(size for _, size in tasks) > 600, "the lost files went out again"
    assert len(tasks) < 100
    assert collection.vectors()[0] == sorted(files)
    assert collection.check().problems == []
    assert_right_vectors(collection, step=13)


def test_a_worker_with_other_files_at_the_same_paths_gets_the_bytes(cluster, collection, photos, tmp_path, monkeypatch):
    clips.write(photos / "clip.mp4", (np.asarray(picture(n // 10)) for n in range(40)))
    (photos / "broken.jpg").write_bytes(b"nonsense")
    (photos / "empty.jpg").touch()
    (photos / "0.jpg").rename(photos / os.fsdecode(b"caf\xe9.jpg"))
    for number, impostor in enumerate(write_pictures(tmp_path / "theirs", range(20, 26))):
        impostor.rename(impostor.with_name(f"{number}.jpg"))
    script = 'mount --bind "$1" "$2" && shift 2 && exec "$@"'
    elsewhere = ["unshare", "-Urm", "sh", "-c", script, "-", tmp_path / "theirs", photos]
    if not shutil.which("unshare") or subprocess.run([*elsewhere, "true"], capture_output=True).returncode:
        pytest.skip("there are no mount namespaces, in which a worker would see other files")
    cluster.add_workers(1, prefix=elsewhere)
    left_by_others = set(cluster.folder.rglob("goldsearch-*"))
    monkeypatch.setattr(cluster_member, "PIECE_BYTES", 10_000)
    sent, ask = [], cluster_member.Member._ask
    monkeypatch.setattr(
        cluster_member.Member, "_ask", lambda self, some: sent.append(sum(len(p) for _, p in some)) or ask(self, some)
    )
    assert (photos / "clip.mp4").stat().st_size > 10_000
    assert counts(collection.index(photos, scheduler=cluster.address)) == {"added": 13, "described": 13, "skipped": 2}
    assert max(sent) == 10_000
    assert_right_vectors(collection)
    wait_until(lambda: set(cluster.folder.rglob("goldsearch-*")) <= left_by_others, 10)


def test_a_misbehaving_decoder_costs_that_file_alone(cluster, cli, photos, tmp_path):
    environment = with_module(tmp_path / "site", "sitecustomize", SABOTAGE) | {"SABOTAGE_LOG": str(tmp_path / "log")}
    cluster.add_workers(1, environment=environment)
    for number, name in enumerate(["crash", "growing", "hang"]):
        (photos / f"{number}.jpg").rename(photos / f"{name}.jpg")
    [report] = cli.json("index", photos, "--scheduler", cluster.address, "--timeout", 3)
    assert report["added"] == 9
    for skipped, reason in zip(report["skipped"], ["SIGSEGV", "changed while", "timed out"], strict=True):
        assert reason in skipped["reason"]


def test_a_fitted_recipe_and_a_change_to_it(cluster, indexed, photos):
    cluster.add_workers(1)
    recipe = indexed.recipe.varied("reduced", descriptors={"pca": 16})
    assert indexed.rebuild(recipe, workers=1, scheduler=cluster.address) == 12
    assert indexed.recipe.model
    assert_right_vectors(indexed)


MIRRORING = """
from PIL import Image
real = Image.open
Image.open = lambda *arguments, **options: real(*arguments, **options).transpose(Image.Transpose.FLIP_LEFT_RIGHT)
"""


def test_unfit_workers_are_named_and_left_out(cluster, collection, photos, tmp_path, caplog):
    cluster.add_workers(1, environment=with_module(tmp_path / "bare", "goldsearch", ""))
    with pytest.raises(GoldsearchError, match=r"worker at tcp://127.0.0.1:\d+ cannot be used: it lacks goldsearch"):
        collection.index(photos, scheduler=cluster.address)
    cluster.add_workers(1, environment=with_module(tmp_path / "odd", "sitecustomize", MIRRORING))
    with pytest.raises(GoldsearchError, match="gives other vectors"):
        collection.index(photos, scheduler=cluster.address)
    assert (len(collection), collection.info().skipped) == (0, [])
    cluster.add_workers(1)
    caplog.clear()
    assert collection.index(photos, scheduler=cluster.address).added == 12
    assert "Going on with the others" in caplog.text
    assert_right_vectors(collection)


def test_a_cluster_without_workers(cluster, collection, photos, monkeypatch):
    monkeypatch.setattr(cluster_module, "_NO_WORKER_SECONDS", 0.5)
    with pytest.raises(GoldsearchError, match="has had no workers"):
        collection.index(photos, scheduler=cluster.address)
    assert collection.info().skipped == []


def test_a_scheduler_that_vanishes_is_one_line_of_error(cli, photos, tmp_path):
    with (
        LocalCluster(tmp_path / "cluster") as cluster,
        cli.start("index", photos, "--scheduler", cluster.address) as run,
    ):
        wait_until(lambda: (cluster.folder / "log").read_text().count("Receive client connection") == 2)
        cluster.scheduler.kill()
        [line] = run.communicate(timeout=60)[1].decode().splitlines()
    assert run.returncode == 1
    assert line.startswith("Error:") and f"Dask scheduler at {cluster.address}" in line
    assert Collection(cli.index).info().skipped == []


def test_bad_addresses_and_a_missing_extra(collection, photos, monkeypatch):
    monkeypatch.setattr(cluster_module, "_CONNECT_SECONDS", 0.3)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(GoldsearchError, match="cannot reach a Dask scheduler"):
            collection.index(photos, scheduler=f"tcp://127.0.0.1:{unused.getsockname()[1]}")
    with pytest.raises(GoldsearchError, match="address is empty"):
        collection.index(photos, scheduler="")
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(GoldsearchError, match="cluster extra"):
        collection.index(photos, scheduler="")
    assert collection.info().roots == []
