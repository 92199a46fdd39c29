import mmap
import os

import pytest

from goldsearch import GoldsearchError
from goldsearch.store.cache import Cache


def test_the_cache_keeps_to_its_bound_and_keeps_what_is_in_use(tmp_path, monkeypatch):
    monkeypatch.setenv("GOLDSEARCH_CACHE_MB", "4")
    for turn in range(30):
        with Cache(tmp_path) as cache:
            assert cache.get(b"in use") == (b"value" if turn else None)
            if not turn:
                cache.put(b"in use", b"value")
            for number in range(20):
                cache.put(bytes([turn, number]), os.urandom(50_000))
    with Cache(tmp_path) as cache:
        assert cache.get(bytes([0, 0])) is None
        assert cache.get(bytes([29, 19])) is not None
    assert (tmp_path / "cache" / "data.mdb").stat().st_size < 8 << 20


def test_a_damaged_entry_is_a_miss(tmp_path):
    with Cache(tmp_path) as cache:
        cache.put(b"key", b"precious value")
    del cache
    data = tmp_path / "cache" / "data.mdb"
    data.write_bytes(data.read_bytes().replace(b"precious", b"spurious"))
    assert Cache(tmp_path).get(b"key") is None


def test_a_bound_that_is_no_number_is_refused(tmp_path, monkeypatch):
    monkeypatch.setenv("GOLDSEARCH_CACHE_MB", "1G")
    with pytest.raises(GoldsearchError, match="whole number of megabytes"):
        Cache(tmp_path)


def _with_a_damaged_page(index):
    with Cache(index) as cache:
        for number in range(200):
            cache.put(b"%03d" % number, b"value %03d" % number * 10)
    del cache
    data = index / "cache" / "data.mdb"
    before, pages = data.stat(), bytearray(data.read_bytes())
    page = pages.index(b"value 199") // mmap.PAGESIZE * mmap.PAGESIZE
    pages[page + 16 : page + 18] = b"\xfe\xff"  # its first entry now lies outside it
    data.write_bytes(pages)
    return data, before


def test_a_cache_with_a_damaged_page_is_begun_anew(tmp_path):
    _with_a_damaged_page(tmp_path)
    with Cache(tmp_path) as cache:
        assert cache.get(b"000") is None
        cache.put(b"199", b"new")
    assert Cache(tmp_path).get(b"199") == b"new"


def test_check_finds_damage_that_left_the_cache_s_time_as_it_was(indexed):
    data, before = _with_a_damaged_page(indexed.directory)
    os.utime(data, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert (indexed.check().repaired, indexed.check().repaired) == (["the cache"], [])
