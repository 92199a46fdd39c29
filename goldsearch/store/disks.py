"""Which disks may hold an index. LMDB's locks and maps do not work across a network, and fail without a sign."""

import os
from pathlib import Path

from goldsearch.errors import StoreError
from goldsearch.media.walk import relative_to

_NETWORK_KINDS = {"nfs", "nfs4", "cifs", "smb3", "smbfs", "afpfs", "afs", "webdav", "fuse.sshfs", "fuse.rclone"}


def require_local(directory: Path) -> None:
    import psutil

    path = os.path.realpath(directory)
    around = [mount for mount in psutil.disk_partitions(all=True) if relative_to(mount.mountpoint, path) is not None]
    # Of two mounts at one place, the later hides the earlier.
    mount = max(reversed(around), key=lambda mount: len(mount.mountpoint), default=None)
    if mount and (mount.fstype in _NETWORK_KINDS or "remote" in mount.opts.split(",")):
        raise StoreError(
            f"{directory} is on a network disk ({mount.fstype}), where an index could be damaged. Name a folder on"
            " a local disk with --index or GOLDSEARCH_INDEX; the pictures may stay where they are"
        )
