import psutil
import pytest

from goldsearch import Collection, StoreError


@pytest.fixture
def mounts(tmp_path, monkeypatch):
    """Declares folders of the test's own to be mounts of some kinds."""
    real = psutil.disk_partitions(all=True)

    def declare(*mounts):
        added = [real[0]._replace(mountpoint=str(tmp_path / folder), fstype=kind) for folder, kind in mounts]
        monkeypatch.setattr(psutil, "disk_partitions", lambda all: real + added)

    return declare


def test_no_index_is_made_on_a_network_disk(mounts, photos, tmp_path):
    mounts(("", "ext4"), ("nas", "autofs"), ("nas", "nfs4"), ("nas/stick", "vfat"))
    (tmp_path / "link").symlink_to(tmp_path / "nas")
    for folder in ("nas/index", "link/index"):
        with pytest.raises(StoreError, match=r"network disk \(nfs4\).*--index"):
            Collection(tmp_path / folder).index(photos)
    assert not (tmp_path / "nas").exists()
    for folder in ("nas/stick/index", "nasty"):
        assert Collection(tmp_path / folder).index(photos / "0.jpg").added == 1


def test_a_backup_may_go_to_one_and_be_searched_there(mounts, indexed, photos, tmp_path):
    mounts(("nas", "cifs"))
    indexed.backup(tmp_path / "nas")
    assert Collection(tmp_path / "nas").search(photos / "0.jpg")[0].path == photos / "0.jpg"
