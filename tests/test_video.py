import http.server
import itertools
import shutil
import threading

import av
import cv2
import numpy as np
import pytest
from support import counts, picture, write_pictures

from goldsearch import Collection, DecodeError, describe, load_recipe
from goldsearch.indexing import shots
from goldsearch.indexing.describing import description_of
from goldsearch.media import video
from goldsearch.store.records import unpack_vectors

RATE, SHOT = 8, 3
PHOTO = load_recipe("photo")


def footage(*seeds):
    """A shot of three seconds for each seed, drifting across its picture."""
    scenes = [np.asarray(picture(seed, (320, 240))) for seed in seeds]
    return [scene[n : n + 96, 4 * n : 4 * n + 128] for scene in scenes for n in range(0, 2 * SHOT * RATE, 2)]


def write_video(path, frames, codec="libx264", *, rotation=0, container=None, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(path, "w", options=container) as output:
        stream = output.add_stream(codec, RATE, options)
        stream.codec_context.height, stream.codec_context.width = frames[0].shape[:2]
        if rotation:
            stream.set_display_rotation(rotation)
        for pixels in frames:
            output.mux(stream.encode(av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels))))
        output.mux(stream.encode())
    return path


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    folder = tmp_path_factory.mktemp("videos") / "library"
    write_pictures(folder, range(100, 130))
    write_video(folder / "film.mp4", footage(1, 2, 3, 4))
    write_video(folder / "episode1.mp4", footage(9, 5, 6, 7))
    write_video(folder / "episode2.mp4", footage(9, 10, 11, 12))
    collection = Collection(folder.parent / "index")
    assert counts(collection.index(folder)) == {"added": 33, "described": 33}
    return collection, folder


@pytest.mark.parametrize(
    ("name", "codec"), [("a.MOV", "libx264"), ("a.mkv", "libx265"), ("a.webm", "libvpx-vp9"), ("a.avi", "mpeg4")]
)
@pytest.mark.parametrize("keyframes_only", [False, True])
def test_each_container_finds_the_original(library, tmp_path, monkeypatch, name, codec, keyframes_only):
    if keyframes_only:
        monkeypatch.setattr(video, "_CHEAP_PIXELS", 0)
    [hit] = library[0].search(write_video(tmp_path / name, footage(1, 2, 3, 4), codec, g="8"), top=1)
    assert (hit.path.name, hit.kind) == ("film.mp4", "video")
    assert sum(overlap.end - overlap.start for overlap in hit.overlaps) > 7


EDITS = {
    "resized": lambda frames: [cv2.resize(frame, (256, 192)) for frame in frames],
    "grey": lambda frames: [frame[:, :, [1, 1, 1]] for frame in frames],
    "logo": lambda frames: [cv2.circle(frame.copy(), (110, 16), 12, (255, 0, 0), -1) for frame in frames],
    "letterboxed": lambda frames: [np.pad(frame, ((24, 24), (0, 0), (0, 0))) for frame in frames],
    "mirrored": lambda frames: [frame[:, ::-1] for frame in frames],
}


@pytest.mark.parametrize("edit", EDITS)
def test_edited_versions_find_the_original(library, tmp_path, edit):
    [hit] = library[0].search(write_video(tmp_path / "a.mp4", EDITS[edit](footage(1, 2, 3, 4))).read_bytes(), top=1)
    assert (hit.path.name, hit.overlaps) == ("film.mp4", (pytest.approx((0, 12, 0, 12), abs=1),))


@pytest.mark.parametrize(
    ("seeds", "overlaps"),
    [
        ((2, 3), [(0, 6, 3, 9)]),
        ((20, 21, 1, 2, 3, 4, 22), [(6, 18, 0, 12)]),
        ((4, 20, 1), [(0, 3, 9, 12), (6, 9, 0, 3)]),
    ],
)
def test_trimmed_extended_and_recut_versions_give_their_time_ranges(library, tmp_path, seeds, overlaps):
    [hit] = library[0].search(write_video(tmp_path / "a.mp4", footage(*seeds)), top=1)
    assert (hit.path.name, list(hit.overlaps)) == ("film.mp4", [pytest.approx(o, abs=0.8) for o in overlaps])


def test_a_still_finds_the_video_and_the_moment(library):
    frames = footage(1, 2, 3, 4)
    for number in range(0, len(frames), 7):
        [hit] = library[0].search(frames[number], top=1)
        assert (hit.path.name, hit.time) == ("film.mp4", pytest.approx(number / RATE, abs=1))


def test_each_video_is_one_hit_and_the_top_is_full(library, monkeypatch):
    monkeypatch.setattr("goldsearch.search.ranking._LEAST_SHORTLIST", 1)
    collection, folder = library
    for query in (footage(9)[0], folder / "film.mp4"):
        assert len({hit.path for hit in collection.search(query, top=5)}) == 5
        assert [hit.kind for hit in collection.search(query, kind="video")] == ["video"] * 3
        assert [(hit.kind, hit.time) for hit in collection.search(query, kind="image")] == [("image", None)] * 10
    assert collection.search(folder / "film.mp4")[0].score == 1


def test_the_pooled_vector_is_that_of_all_the_frames_descriptors(tmp_path):
    path = write_video(tmp_path / "a.mp4", footage(1, 2))
    with path.open("rb") as file, video.open_video(file, PHOTO.descriptors.working_size) as opened:
        parts = [PHOTO.descriptors.extract(frame.pixels) for frame in opened.samples(lambda: None)]
    joined = type(parts[0])(np.concatenate([p.values for p in parts]), np.concatenate([p.positions for p in parts]))
    assert describe(path) @ PHOTO.encoder.finish(PHOTO.encoder.accumulate(joined)) > 0.998


def test_rotation_bars_and_blank_frames_are_undone(tmp_path):
    frames, black = footage(1, 2), [np.zeros((96, 128, 3), np.uint8)] * 24
    expected = describe(write_video(tmp_path / "plain.mp4", frames, crf="10"))
    sideways = write_video(tmp_path / "turned.mp4", [np.rot90(frame, -1) for frame in frames], rotation=90, crf="10")
    assert description_of(sideways, PHOTO).content[:3] == ("video", 128, 96)
    barred = write_video(
        tmp_path / "bars.mp4", [np.pad(frame, ((0, 0), (32, 32), (0, 0))) for frame in frames], crf="10"
    )
    for path in (sideways, barred, write_video(tmp_path / "faded.mp4", black + frames + black, crf="10")):
        assert describe(path) @ expected > 0.95
    assert np.isfinite(describe(write_video(tmp_path / "black.mp4", black))).all()


@pytest.mark.parametrize("keyframe_gap", [8, 10_000])
def test_a_costly_video_is_covered_within_the_cap(tmp_path, monkeypatch, keyframe_gap):
    monkeypatch.setattr(video, "_CHEAP_PIXELS", 0)
    monkeypatch.setattr(shots, "MOST_KEYFRAMES", 9)
    path = write_video(tmp_path / "a.mp4", footage(*range(8)), g=str(keyframe_gap), sc_threshold="0")
    pooled, *keyframes = description_of(path, PHOTO).rows
    assert (pooled.time, len(keyframes)) == (None, 9)
    assert len({row.time // SHOT for row in keyframes}) >= 7
    for row, vector in zip(keyframes, unpack_vectors([row.vector for row in keyframes], PHOTO.size), strict=True):
        assert describe(video.frame_at(path, row.time, PHOTO.descriptors.working_size).pixels) @ vector > 0.99


def test_videos_update_like_pictures_and_can_be_left_out(cli, photos):
    path = write_video(photos / "a.mp4", footage(1))
    assert cli.json("index", photos, "--no-video")[0]["added"] == 12
    assert cli.json("index")[0]["added"] == 0
    assert cli.json("index", "--clear-excludes")[0]["described"] == 1
    path = path.rename(photos / "b.mp4")
    assert [cli.json("index")[0][key] for key in ("described", "missing")] == [0, 0]
    write_video(path, footage(2, 3))
    assert cli.json("index")[0]["changed"] == 1
    [hit] = cli.json("search", "-", "--kind", "video", input=path.read_bytes())
    assert hit["overlaps"] == [{"query_start": 0, "query_end": 6, "start": 0, "end": 6}]
    assert cli.json("prune")[0]["pruned"] == 1
    assert cli.json("check")[0] | {"files": 0} == {"ok": True, "files": 0, "repaired": [], "problems": []}


def test_a_video_that_makes_progress_outlasts_the_time_limit(collection, tmp_path, monkeypatch):
    slow = "import time, numpy\nreal = numpy.rot90\nnumpy.rot90 = lambda *a: time.sleep(0.15) or real(*a)"
    (tmp_path / "sitecustomize.py").write_text(slow)
    monkeypatch.syspath_prepend(tmp_path)
    path = write_video(tmp_path / "videos" / "a.mp4", footage(1, 2, 3, 4))
    assert counts(collection.index(path, timeout=4)) == {"added": 1, "described": 1}


def test_broken_videos_are_skipped_with_their_reasons(collection, tmp_path):
    folder = tmp_path / "broken"
    whole = [("end.mp4", "libx264", None), ("fast.mp4", "libx264", {"movflags": "faststart"})]
    for name, codec, options in [*whole, ("a.mkv", "libx264", None), ("a.avi", "mpeg4", None)]:
        data = write_video(folder / name, footage(1, 2, 3), codec, container=options).read_bytes()
        (folder / name).write_bytes(data[: len(data) * 2 // 3])
    with av.open(folder / "song.mp4", "w") as output:
        stream, silence = output.add_stream("aac", 8000), np.zeros((1, 8000), np.float32)
        frame = av.AudioFrame.from_ndarray(silence, "fltp", "mono")
        frame.sample_rate = 8000
        output.mux(stream.encode(frame) + stream.encode())
    (folder / "text.mov").write_text("hello")
    reasons = {skipped.path.name: skipped.reason for skipped in collection.index(folder).skipped}
    assert "no video stream" in reasons.pop("song.mp4")
    assert "not a picture or video" in reasons.pop("text.mov")
    assert [name for name, reason in reasons.items() if "truncated" in reason] == [
        "a.avi",
        "a.mkv",
        "end.mp4",
        "fast.mp4",
    ]


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.avi"])
def test_metadata_need_not_be_utf_8(tmp_path, name):
    path = write_video(tmp_path / name, footage(1)[:4])
    expected, data = describe(path), path.read_bytes()
    assert b"Lavf" in data
    path.write_bytes(data.replace(b"Lavf", b"L\xe9\xfff"))
    assert np.array_equal(describe(path), expected)


def test_a_playlist_in_disguise_opens_nothing(tmp_path):
    asked = []

    class Recorder(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_error(404)

    real = write_video(tmp_path / "real.ts", footage(1))
    with http.server.HTTPServer(("127.0.0.1", 0), Recorder) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        targets = (real.name, f"http://127.0.0.1:{server.server_port}/a.ts")
        lists = (
            "#EXTM3U\n#EXT-X-TARGETDURATION:3\n#EXTINF:3,\n{}\n#EXT-X-ENDLIST\n",
            "ffconcat version 1.0\nfile {}\n",
        )
        for prefix, text, target in itertools.product(("", "####free\n"), lists, targets):
            (tmp_path / "list.mp4").write_text(prefix + text.format(target))
            with pytest.raises(DecodeError):
                describe(tmp_path / "list.mp4")
        server.shutdown()
    assert asked == []


def test_copies_are_grouped_but_a_shared_intro_or_a_trim_is_not_a_copy(library, collection, tmp_path):
    folder = shutil.copytree(library[1], tmp_path / "library")
    for edit in ("resized", "letterboxed"):
        write_video(folder / f"{edit}.mp4", EDITS[edit](footage(1, 2, 3, 4)), crf="30")
    write_video(folder / "trim.mp4", footage(2, 3))
    collection.index(folder)
    [group] = collection.duplicates()
    assert (group.kind, {path.stem for path in group.paths}) == ("copy", {"film", "resized", "letterboxed"})
    assert group.keep.stem == "resized"
    (folder / "resized.mp4").rename(tmp_path / "resized.mp4")
    collection.index()
    assert [group.keep.stem for group in collection.duplicates()] == ["film"]
    write_video(tmp_path / "card" / "new.mkv", footage(9, 5, 6, 7), crf="30")
    [group] = collection.duplicates(against=tmp_path / "card")
    assert {path.stem for path in group.paths} == {"episode1", "new"}


def test_a_copy_in_other_colours_is_found_among_videos_that_look_more_like_it(collection, tmp_path, monkeypatch):
    monkeypatch.setattr("goldsearch.duplicates.videos._NEIGHBOURS", 1)
    for name, seeds in (("colour", (1, 2, 3)), ("other", (4, 1, 2))):
        write_video(tmp_path / "films" / f"{name}.mp4", footage(*seeds))
        greys = [cv2.cvtColor(cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB) for frame in footage(*seeds)]
        write_video(tmp_path / "films" / f"{name}-grey.mp4", greys)
    collection.index(tmp_path / "films", workers=1)
    groups = sorted(sorted(path.stem for path in group.paths) for group in collection.duplicates())
    assert groups == [["colour", "colour-grey"], ["other", "other-grey"]]


def test_concepts_tag_a_video_by_any_of_its_shots(library, tmp_path):
    collection, folder = library
    examples = tmp_path / "examples"
    examples.mkdir()
    for number, frame in enumerate(footage(6)[::4]):
        cv2.imwrite(str(examples / f"{number}.png"), frame[:, :, ::-1])
    collection.concepts.train("six", yes=examples)
    [hit] = collection.concepts.find("six", top=1)
    assert (hit.path.name, hit.kind, 6 <= hit.time < 9) == ("episode1.mp4", "video", True)
    assert next(collection.concepts.tag(folder / "episode1.mp4")).scores["six"] == pytest.approx(hit.score, abs=1e-3)
