"""Find DINOv2-small's weights, in a folder that the user names or on Hugging Face, and check them by their hash."""

import hashlib
import logging
import os
from pathlib import Path

from goldsearch.errors import RecipeError

REPOSITORY, FILE = "facebook/dinov2-small", "model.safetensors"
REVISION = "ed25f3a31f01632728cabb09d1542f84ab7b0056"
PUBLISHED = "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1"
"""The SHA-256 of that file, as Hugging Face lists it."""
FOLDER_VARIABLE = "GOLDSEARCH_WEIGHTS"
_log = logging.getLogger(__name__)


def named_file(sha256: str) -> Path | None:
    """The file in the user's folder, if they name one. It must hold the weights with this hash."""
    if not (folder := os.environ.get(FOLDER_VARIABLE)):
        return None
    path = Path(folder).expanduser() / FILE
    try:
        found = _sha256_of(path)
    except OSError as error:
        raise RecipeError(
            f"cannot read {path}: {error.strerror}. {FOLDER_VARIABLE} must name a folder that holds {FILE}"
        ) from error
    if found != sha256:
        raise RecipeError(
            f"{path} holds other weights than the recipe's: its SHA-256 is {found}, not {sha256}."
            f" Unset {FOLDER_VARIABLE} or put the right file there. To change to these weights,"
            " give their hash as descriptors.weights in a recipe file, and use `rebuild --recipe`"
        )
    return path


def downloaded_file(sha256: str) -> Path:
    """The file in Hugging Face's cache. It is fetched only if it is missing or damaged."""
    if sha256 != PUBLISHED:
        raise RecipeError(
            f"the recipe's weights, with SHA-256 {sha256}, are not those of {REPOSITORY}."
            f" Set {FOLDER_VARIABLE} to the folder that holds their {FILE}"
        )
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    cached = try_to_load_from_cache(REPOSITORY, FILE, revision=REVISION)
    if isinstance(cached, str) and _sha256_of(Path(cached)) == sha256:
        return Path(cached)
    _log.warning(f"Downloading the neural recipe's weights (88 MB) from Hugging Face: {REPOSITORY}.")
    try:
        path = Path(hf_hub_download(REPOSITORY, FILE, revision=REVISION, token=False, force_download=bool(cached)))
    except Exception as error:  # the client passes on those of its HTTP library, which differs between releases
        cause = error.__cause__ or error
        raise _download_failure(str(cause).strip().partition("\n")[0] or type(cause).__name__) from error
    if _sha256_of(path) != sha256:
        raise _download_failure("the file that arrived has the wrong SHA-256")
    return path


def _download_failure(cause: str) -> RecipeError:
    return RecipeError(
        f"the weights could not be downloaded: {cause.rstrip('.')}. Check the connection and"
        f" try again, or copy {FILE} from https://huggingface.co/{REPOSITORY} into a folder,"
        f" and set {FOLDER_VARIABLE} to that folder"
    )


def _sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
