import csv
import http.client
import io
import os
import shutil
import signal
import socket
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path

import anyio
import httpx
import numpy as np
import pytest
from PIL import Image
from support import picture, write_pictures
from web_support import AWKWARD_NAME, MARKUP, PLACED, id_of, serving, site_in, write_album, write_video

from goldsearch import Collection
from goldsearch.errors import DecodeError
from goldsearch.web import peers, uploads
from goldsearch.web.apart import Apart
from goldsearch.web.guard import MOST_UPLOAD_BYTES
from goldsearch.web.server import access_for

UNKNOWN = "0" * 40


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with site_in(tmp_path_factory.mktemp("api")) as site:
        write_album(site.photos)
        write_video(site.photos / "film.webm", [60, 61, 62])
        site.index()
        yield site


def names(files):
    return [Path(file["path"]).name for file in files]


def png(image):
    image.save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def thumbnail(site, id, **fields):
    response = site.client.get(f"/api/pictures/{id}/thumbnail", params=fields)
    assert response.headers["content-type"] == "image/jpeg", response.text
    return Image.open(io.BytesIO(response.content))


def difference(image, other):
    return np.abs(np.asarray(image, float) - np.asarray(other.resize(image.size))).mean()


def test_pages_hold_every_file_once_and_the_newest_first(site):
    pages = [site.get("pictures", offset=offset, limit=10) for offset in range(0, 60, 10)]
    paths = [Path(file["path"]) for page in pages for file in page["files"]]
    assert sorted(paths) == sorted(site.collection.vectors()[0])
    assert site.photos / AWKWARD_NAME in paths
    times = [path.stat().st_mtime_ns for path in paths]
    assert times == sorted(times, reverse=True)


def test_a_search_is_the_collections(site):
    found = site.get("search", like=[site.id("3.jpg"), site.id("4.jpg")], unlike=site.id("5.jpg"), top=7)
    hits = site.collection.search(site.photos / "3.jpg", site.photos / "4.jpg", unlike=site.photos / "5.jpg", top=7)
    assert [(Path(file["path"]), file["score"]) for file in found] == [(hit.path, hit.score) for hit in hits]


@pytest.mark.parametrize("others", [[], ["7.jpg"]])
def test_a_box_cuts_the_first_example_alone(site, others):
    like = list(map(site.id, ["poster.jpg", *others]))
    found = site.get("search", like=like, box=",".join(map(str, PLACED)), verify=True, top=30)
    outlines = dict(zip(names(found), (file["outline"] for file in found), strict=True))
    for name in ["0.jpg", *others]:
        np.testing.assert_allclose(outlines[name], [(0, 0), (480, 0), (480, 360), (0, 360)], atol=15)


def test_an_upload_is_searched_with_and_not_indexed(site):
    before = len(site.collection)
    upload = site.client.post("/api/uploads", content=png(picture(6, (300, 225)))).json()
    assert site.get(f"pictures/{upload['id']}") == upload
    assert names(site.get("search", like=upload["id"], top=1)) == ["6.jpg"]
    assert thumbnail(site, upload["id"]).size == (300, 225)
    assert len(site.collection) == before


def test_the_least_used_uploads_make_room(monkeypatch):
    monkeypatch.setattr(uploads, "_MOST_UPLOADS", 2)
    kept = uploads.Uploads()
    all_three = [uploads.Upload(uploads.examined(data), data) for data in (png(picture(seed)) for seed in range(3))]
    first, second, _ = (upload.entry.id for upload in all_three)
    kept.add(all_three[0])
    kept.add(all_three[1])
    kept.get(first)
    kept.add(all_three[2])
    assert kept.get(first) and not kept.get(second)


def test_a_decoder_that_crashes_or_hangs_costs_one_request():
    async def requests():
        apart = Apart(patience=20)
        with pytest.raises(DecodeError, match="crashed"):
            await anyio.to_thread.run_sync(apart.decode, partial(signal.raise_signal, signal.SIGTERM))
        with pytest.raises(DecodeError, match="timed out"):
            await anyio.to_thread.run_sync(Apart(patience=0.5).decode, partial(time.sleep, 600))
        assert await anyio.to_thread.run_sync(apart.decode, os.getpid) != os.getpid()

    anyio.run(requests)


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_the_server_leaves_uploads_video_frames_and_training_to_other_processes(tmp_path, monkeypatch):
    write_pictures(tmp_path / "photos", range(6))
    write_video(tmp_path / "photos" / "film.webm", [60], 1)
    with Collection(tmp_path / "index") as collection:
        collection.index(tmp_path / "photos", workers=1)
        with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
            patch.setattr("goldsearch.teaching.learn", lambda *_: 1 / 0)
            collection.concepts.train("interrupted", yes=tmp_path / "photos" / "1.jpg")
    (tmp_path / "selectors.py").write_text("raise SystemExit")
    first, film = (id_of(tmp_path / "photos" / name) for name in ("0.jpg", "film.webm"))
    with serving(tmp_path / "index", folder=tmp_path) as served:
        client = httpx.Client(base_url=f"{served.url}api", timeout=60, trust_env=False)
        client.post("uploads", content=(tmp_path / "photos" / "film.webm").read_bytes() + bytes(4)).raise_for_status()
        client.get(f"pictures/{film}/thumbnail").raise_for_status()
        client.get("search", params={"like": first, "concept": "interrupted"}).raise_for_status()
        client.post("concepts/labels", json={"name": "new", "yes": [first]}).raise_for_status()
        pid = served.process.pid
        helpers = [child for task in Path(f"/proc/{pid}/task").glob("*/children") for child in task.read_text().split()]
        server, *others = (Path(f"/proc/{number}/maps").read_text() for number in (pid, *helpers))
    assert [name in server for name in ("faiss", "sklearn", "/av/")] == [True, False, False]
    assert [name in "".join(others) for name in ("faiss", "sklearn", "/av/")] == [False, True, True]


def test_a_video_example_gets_the_stretches_that_it_shares(site):
    [hit] = site.get("search", like=site.id("film.webm"), top=1)
    assert hit["overlaps"] == [{"query_start": 0, "query_end": 6, "start": 0, "end": 6}]


def test_a_video_gives_the_frame_of_a_moment(site):
    film = site.id("film.webm")
    assert difference(thumbnail(site, film, time=0.5), picture(60)) < 12 < difference(picture(62), picture(60))
    assert difference(thumbnail(site, film, time=5), picture(62)) < 12
    whole = site.client.get(f"/api/pictures/{film}/file", headers={"range": "bytes=4-11"})
    assert (whole.status_code, whole.content) == (206, (site.photos / "film.webm").read_bytes()[4:12])
    assert names(site.get("search", like=film, time=5, box="0,0,320,240", top=1)) == ["film.webm"]


def test_thumbnails_are_upright_jpegs_of_any_format(site, tmp_path):
    import pillow_heif

    pillow_heif.register_heif_opener()
    scene, folder = picture(70, (640, 480)), tmp_path / "formats"
    folder.mkdir()
    for suffix in ("png", "gif", "bmp", "ppm", "tif", "webp", "avif", "heic"):
        scene.save(folder / f"scene.{suffix}")
    exif = Image.Exif()
    exif[0x112] = 6
    scene.transpose(Image.Transpose.ROTATE_90).save(folder / "turned.jpg", exif=exif)
    site.index(folder)
    for path in folder.iterdir():
        small = thumbnail(site, id_of(path))
        assert small.size == (448, 336) and difference(small, scene) < 8, path
    assert thumbnail(site, id_of(folder / "turned.jpg"), size="large").size == (640, 480)
    site.collection.remove(folder)


def test_only_what_was_indexed_is_served(site, tmp_path):
    swapped, gone, removed = write_pictures(tmp_path / "more", [80, 81, 82])
    [private] = write_pictures(tmp_path / "private", [83])
    site.index(tmp_path / "more")
    ids = {path: id_of(path) for path in (swapped, gone, removed, private)}
    assert site.client.get(f"/api/pictures/{ids[swapped]}/file").content == swapped.read_bytes()
    thumbnail(site, ids[gone]), thumbnail(site, ids[removed])
    swapped.unlink()
    swapped.symlink_to(private)
    gone.unlink()
    site.collection.remove(removed)

    def statuses(path):
        urls = [f"pictures/{ids[path]}/file", f"pictures/{ids[path]}/thumbnail", f"search?like={ids[path]}"]
        return [site.client.get(f"/api/{url}").status_code for url in urls]

    assert statuses(swapped) == [409, 409, 409]
    assert statuses(gone) == [409, 200, 200]
    assert statuses(removed) == statuses(private) == [404, 404, 404]
    assert site.client.get("/%2e%2e/app.py").status_code == 404
    site.collection.remove(tmp_path / "more")


def test_a_file_with_an_awkward_name_can_be_downloaded(site):
    response = site.client.get(f"/api/pictures/{site.id(AWKWARD_NAME)}/file")
    assert response.content == (site.photos / AWKWARD_NAME).read_bytes()
    assert "%0A%1B" in response.headers["content-disposition"]
    assert response.headers["x-content-type-options"] == "nosniff"


def test_concepts_are_taught_found_and_removed(site):
    name = f"../{MARKUP}"
    labels = {"name": name, "yes": [site.id("3.jpg"), site.id("4.jpg")], "no": [site.id("5.jpg")]}
    concept = site.client.post("/api/concepts/labels", json=labels).json()
    assert (concept["name"], concept["yes"], concept["no"]) == (name, 2, 1)
    assert set(names(site.get("concepts/pictures", name=name, top=2))) == {"3.jpg", "4.jpg"}
    assert not {"3.jpg", "4.jpg", "5.jpg"} & set(names(site.get("concepts/suggestions", name=name, top=20)))
    assert "5.jpg" not in names(site.get("search", like=site.id("5.jpg"), concept=name))
    assert site.client.post("/api/concepts/labels", json={"name": name, "retract": labels["no"]}).json()["no"] == 0
    assert site.client.delete("/api/concepts", params={"name": name}).json() == []


def test_duplicates_are_listed_dismissed_and_restored(site):
    def listed():
        table = site.client.get("/api/duplicates/list.csv").content.decode("utf-8-sig")
        return {Path(row["path"]).name: row["role"] for row in csv.DictReader(io.StringIO(table))}

    before = listed()
    assert [before[name] for name in ("1.jpg", "=twin.jpg", "2.jpg", "small.jpg")] == ["keep", "extra"] * 2
    groups = site.get("duplicates")["groups"]
    assert {name for group in groups for name in names(group["files"])} == before.keys()
    twins = [site.id("1.jpg")] * 2
    assert site.client.post("/api/duplicates/verdicts", json={"ids": twins}).status_code == 204
    assert before.keys() - listed().keys() == {"1.jpg", "=twin.jpg"}
    site.client.post("/api/duplicates/verdicts", json={"ids": twins, "distinct": False})
    assert listed() == before


@pytest.mark.parametrize(
    ("method", "url", "body", "status", "words"),
    [
        ("GET", "search", None, 422, "like"),
        ("GET", "search?like=0.jpg", None, 422, "like"),
        ("GET", f"search?like={UNKNOWN}", None, 404, "not in the index"),
        ("GET", "search?like=ID&top=1001", None, 422, "top"),
        ("GET", "search?like=ID&box=1,2,0,4", None, 422, "box"),
        ("GET", "search?like=ID&box=900,0,5,5", None, 400, "outside"),
        ("GET", "search?like=ID&concept=none", None, 400, "no concept"),
        ("GET", "pictures/ID/thumbnail?time=nan", None, 422, "time"),
        ("POST", "uploads", b"", 400, "empty"),
        ("POST", "uploads", b"<svg/>", 400, "not a picture"),
        ("POST", "concepts/labels", b"{", 422, "JSON"),
        ("POST", "concepts/labels", b'{"name": "a"}', 400, "at least one"),
        ("POST", "concepts/labels", rb'{"name": "\udcff", "yes": ["ID"]}', 400, "UTF-8"),
        ("POST", "concepts/labels", b'{"name": "a", "yes": ["ID"], "no": ["ID"]}', 400, "both yes and no"),
    ],
)
def test_bad_requests_are_told_the_cause(site, method, url, body, status, words):
    id = site.id("0.jpg")
    content, headers = body and body.replace(b"ID", id.encode()), {"content-type": "application/json"}
    response = site.client.request(method, f"/api/{url.replace('ID', id)}", content=content, headers=headers)
    assert (response.status_code, words in response.json()["detail"]) == (status, True), response.text


def test_large_bodies_are_refused(site):
    with socket.create_connection(("127.0.0.1", site.client.base_url.port), timeout=60) as connection:
        head = f"POST /api/uploads HTTP/1.1\r\nHost: localhost\r\nContent-Length: {MOST_UPLOAD_BYTES + 1}\r\n\r\n"
        connection.sendall(head.encode())
        assert b" 413 " in connection.recv(100)
    for url, mebibytes in (("uploads", 65), ("concepts/labels", 2)):
        response = site.client.post(f"/api/{url}", content=(bytes(1 << 20) for _ in range(mebibytes)))
        assert (response.status_code, "limit" in response.text) == (413, True)


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"host": "localhost:1"}, 200),
        ({"host": "[::1]"}, 200),
        ({"host": "localhost", "origin": "http://localhost", "sec-fetch-site": "same-origin"}, 200),
        ({"host": "other.example"}, 403),
        ({"host": "localhost.other.example"}, 403),
        ({"host": "other.example@localhost"}, 403),
        ({"origin": "http://other.example"}, 403),
        ({"origin": "http://127.0.0.1:1"}, 403),
        ({"origin": "null"}, 403),
        ({"sec-fetch-site": "same-site"}, 403),
    ],
)
def test_other_hosts_and_sites_are_refused(site, headers, status):
    assert site.client.post("/api/uploads", content=png(picture(0)), headers=headers).status_code == status
    assert site.client.get("/api/status", headers=headers).status_code == status


def test_other_sites_may_link_to_the_page_but_not_frame_it(site):
    response = site.client.get("/", headers={"sec-fetch-site": "cross-site"})
    assert response.status_code == 200 and "frame-ancestors 'none'" in response.headers["content-security-policy"]


def test_only_on_plain_loopback_does_the_owner_go_without_a_token():
    local = [access_for(address, address, None, []) for address in ("127.0.0.1", "::1")]
    others = [access_for(address, address, None, []) for address in ("0.0.0.0", "::", "192.0.2.1")]
    others += [access_for("localhost", "127.0.0.1", *rest) for rest in ((None, ["proxy"]), ("t" * 32, []))]
    assert [access.admits_owner for access in local + others] == [True] * 2 + [False] * 5
    assert len({access.token for access in local + others if len(access.token) >= 32}) == 7


@pytest.mark.skipif(sys.platform != "linux" or os.geteuid(), reason="only root can act as another user")
def test_another_user_of_the_machine_needs_the_token(site):
    with serving(site.collection.directory) as served, socket.socket() as own:
        own.connect(("127.0.0.1", served.port))

        def as_another_user(path, headers=()):
            connection = http.client.HTTPConnection("127.0.0.1", served.port)
            os.seteuid(65534)
            try:
                connection.sock = socket.socket()
            finally:
                os.seteuid(0)
            with closing(connection):
                connection.sock.connect(("127.0.0.1", served.port))
                connection.request("GET", path, headers=dict(headers))
                return connection.getresponse().status

        assert as_another_user("/api/pulse") == as_another_user("/") == 401
        assert as_another_user("/api/pulse", {"x-forwarded-for": "{}:{}".format(*own.getsockname())}) == 401
        assert as_another_user("/api/pulse", {"authorization": f"Bearer {served.token}"}) == 200
        assert as_another_user(f"/?token={served.token}") == 303
        assert served.token not in served.url
        welcome = httpx.get(f"{served.url}?token={served.token}", follow_redirects=True, trust_env=False)
        assert welcome.status_code == 200 and "set-cookie" not in welcome.history[0].headers


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells")
def test_a_client_that_has_hung_up_is_nobodys():
    """Linux gives its socket to root."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        with socket.create_connection(listener.getsockname()) as client:
            ends = client.getsockname(), client.getpeername()
            assert peers.is_own(*ends)
        assert not peers.is_own(*ends)
        assert not peers.is_own(("127.0.0.1", 1), ends[1])


def test_a_token_is_needed_for_everything(site):
    with serving(site.collection.directory, "--allow-host", "Photos.example") as served:
        client = httpx.Client(base_url=f"http://127.0.0.1:{served.port}", timeout=60, trust_env=False)
        urls = ["/", "/main.js", "/api/status", "/api/openapi.json", f"/api/pictures/{site.id('0.jpg')}/file"]
        for url in [*urls, "/?token=wrong", "/?token=é"]:
            assert client.get(url).status_code == 401
        bearer = {"authorization": f"Bearer {served.token}"}
        assert client.get("/api/status", headers=bearer | {"host": "photos.example"}).status_code == 200
        assert client.get("/api/status", headers=bearer | {"host": "other.example"}).status_code == 403
        welcome = client.get(served.url, follow_redirects=True)
        assert "token" not in str(welcome.url) and "HttpOnly" in welcome.history[0].headers["set-cookie"]
        assert {client.get(url).status_code for url in urls} == {200}


def test_what_keeps_it_from_starting_is_named(site, cli):
    assert b"already in use" in cli.run("serve", "--port", site.client.base_url.port, status=1).stderr
    assert b"16 to 200" in cli.run("serve", "--token", "short", status=1).stderr


def test_the_manual_and_openapi_name_the_same_routes(site):
    manual = (Path(__file__).parents[1] / "docs" / "web.md").read_text()
    paths = site.get("openapi.json")["paths"]
    routes = {f"{method.upper()} {path}" for path, methods in paths.items() for method in methods}
    assert routes == {line.split("`")[1] for line in manual.splitlines() if line.startswith("| `") and " /api/" in line}


def test_clients_follow_an_index_that_is_made_grown_and_made_anew(tmp_path, cli):
    with site_in(tmp_path) as site:
        assert site.get("pulse") == {"version": "", "files": 0}
        first, *_ = write_pictures(site.photos, range(3))
        cli.run("index", site.photos, "--workers", 1)
        write_pictures(site.photos, range(3, 60))
        run, id = cli.start("index", "--workers", 1), id_of(first)

        def use(_):
            while True:
                assert names(site.get("search", like=id, top=1)) == ["0.jpg"]
                assert thumbnail(site, site.get("pictures")["files"][0]["id"]).size == (160, 120)
                if run.poll() is not None:
                    return

        with ThreadPoolExecutor(3) as clients:
            list(clients.map(use, range(3)))
        assert (run.returncode, site.get("pulse")["files"]) == (0, 60)
        shutil.rmtree(site.collection.directory)
        cli.run("index", first, "--workers", 1)
        assert names(site.get("search", like=id)) == names(site.get("pictures")["files"]) == ["0.jpg"]
