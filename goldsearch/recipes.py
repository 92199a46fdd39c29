"""Recipes: named, serialisable pairs of a descriptor source and an encoder."""

import io
import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Any, Self, TypeAlias

import numpy as np

from goldsearch.arrays import Floats, Pixels
from goldsearch.descriptors.dense import DenseRootSift
from goldsearch.descriptors.local import DescriptorSource
from goldsearch.encoders.encoder import Encoder
from goldsearch.encoders.gold import Gold
from goldsearch.errors import RecipeError
from goldsearch.media.fingerprint import digest_of
from goldsearch.parameters import Arrays, from_table, parameter_names, refuse_unknown_keys, require
from goldsearch.symmetry import ORIENTATIONS, Orientation, SignedPermutation

VERSION = 1
"""Goes up whenever the same parameters would give other numbers."""
LARGEST_VECTOR = 1_000_000
DAMPING = 0.25
_LARGEST_FILE = 1 << 20
_SAMPLE_PER_DIRECTION = 10
_ROUNDING_DISTANCE = 0.03

# Where each kind is defined. A module is loaded only for a recipe that uses it, so that a search starts fast.
_KINDS = {
    "descriptors": {
        "dense-rootsift": "descriptors.dense.DenseRootSift",
        "phow": "descriptors.phow.Phow",
        "sift": "descriptors.keypoints.SiftKeypoints",
        "hessian-affine": "descriptors.keypoints.HessianAffine",
        "dinov2": "descriptors.neural.dinov2.Dinov2",
    },
    "encoder": {
        "gold": "encoders.gold.Gold",
        "mixture": "encoders.mixture.MixtureGold",
        "vlad": "encoders.vlad.Vlad",
        "fisher": "encoders.fisher.Fisher",
        "ehg": "encoders.ehg.Ehg",
        "bow": "encoders.words.BagOfWords",
        "llc": "encoders.llc.Llc",
        "super-vector": "encoders.super_vector.SuperVector",
        "vlat": "encoders.vlat.Vlat",
    },
}

_PAPER_UNITS = {"tiles": 12, "ridge": 4e-6, "scale_free": False, "mean_weight": 1.0}
_SINGLE_SCALE = {"kind": "phow", "pixels": 320 * 240, "bin_sizes": [5], "step": 5, "contrast": 0}
RECIPES: dict[str, dict[str, Any]] = {
    "photo": {},
    "neural": {
        "descriptors": {"kind": "dinov2"},
        "encoder": {"kind": "gold", "levels": [[1, 1]], "level_weights": [1], "ridge": 0.1, "mean_weight": 0.25},
    },
    "paper": {
        "descriptors": {"kind": "phow"},
        "encoder": {"kind": "gold", "levels": [[1, 1], [2, 2], [4, 4]], "level_weights": [1, 1, 1], **_PAPER_UNITS},
    },
    "mixture": {
        "descriptors": {"kind": "phow", "pca": 80},
        "encoder": {"kind": "mixture", "levels": [[1, 1], [2, 2], [1, 3]], "level_weights": [1, 1, 1], **_PAPER_UNITS},
    },
    **{
        kind: {"descriptors": _SINGLE_SCALE, "encoder": {"kind": kind}}
        for kind in ("vlad", "fisher", "ehg", "bow", "llc", "super-vector")
    },
    "bow-hellinger": {"descriptors": _SINGLE_SCALE, "encoder": {"kind": "bow", "power": 0.5}},
    "bow-hkm": {"descriptors": _SINGLE_SCALE, "encoder": {"kind": "bow", "kernel_map": True}},
    "vlat": {"descriptors": {**_SINGLE_SCALE, "pca": 48}, "encoder": {"kind": "vlat"}},
}
"""The built-in recipes, in the layout of a recipe file."""


@dataclass(frozen=True)
class Recipe:
    """How pixels become a vector. Equal recipes give the same vectors, whatever their names."""

    name: str = field(compare=False)
    descriptors: DescriptorSource
    encoder: Encoder[Any]
    model: bytes = field(default=b"", repr=False)
    """The arrays that it has been fitted to, as an .npz file."""

    def __post_init__(self) -> None:
        if self.size > LARGEST_VECTOR:
            raise RecipeError(f"its vectors would have {self.size:,} numbers; the limit is {LARGEST_VECTOR:,}")

    @property
    def size(self) -> int:
        """Numbers in a vector."""
        return self.encoder.size(self.descriptors.size)

    @property
    def source(self) -> DescriptorSource:
        """The source of the descriptors, without their PCA if there is one."""
        return getattr(self.descriptors, "source", self.descriptors)

    @property
    def _local_encoder(self) -> Encoder[Any]:
        """The encoder of the descriptors, without the global feature if there is one."""
        return getattr(self.encoder, "encoder", self.encoder)

    @property
    def least_sample(self) -> int:
        """How many distinct descriptors a fit needs; 0 if the recipe is fitted to nothing."""
        for_pca = 0 if self.source is self.descriptors else _SAMPLE_PER_DIRECTION * self.source.size
        return max(for_pca, getattr(self.encoder, "least_sample", 0))

    @property
    def needs_fit(self) -> bool:
        return bool(self.least_sample) and not self.model

    def require_fitted(self) -> None:
        if self.needs_fit:
            raise RecipeError(
                f"the recipe {self.name} has a background model, which is not fitted yet. Index some pictures with it"
            )

    def fitted_to(self, sample: Floats) -> Self:
        """Fit the PCA and then the background model to (count, size) descriptors of `source`, in random order."""
        arrays: dict[str, Floats] = {}
        descriptors: Any = self.descriptors
        if descriptors is not self.source:
            arrays |= _as_float32(descriptors.fit(sample))
            sample = replace(descriptors, arrays=arrays).project(sample)
        if fit := getattr(self.encoder, "fit", None):
            arrays |= _as_float32(fit(sample))
        stream = io.BytesIO()
        np.savez(stream, allow_pickle=False, **arrays)
        return self.with_model(stream.getvalue())

    def with_model(self, model: bytes) -> Self:
        """The same parameters with other fitted arrays, or with none."""
        if model == self.model:
            return self
        arrays = dict(np.load(io.BytesIO(model), allow_pickle=False)) if model else {}
        parts: dict[str, Any] = {"descriptors": self.descriptors, "encoder": self.encoder}
        fitted = {section: replace(part, arrays=arrays) for section, part in parts.items() if hasattr(part, "arrays")}
        return replace(self, model=model, **fitted)

    def varied(
        self, name: str | None = None, *, descriptors: Mapping[str, Any] = {}, encoder: Mapping[str, Any] = {}
    ) -> Self:
        """A recipe, not yet fitted, with these keys changed. A table of another `kind` replaces the whole part."""
        ours, changes = self.to_table(), {"descriptors": descriptors, "encoder": encoder}
        return type(self)(name or self.name, *_parts(changes, ours))

    def is_met_by(self, other: "Recipe") -> bool:
        """Whether the other is this recipe, or a fit of it while this one is not fitted."""
        is_same = self.descriptors == other.descriptors and self.encoder == other.encoder
        return is_same and self.model in (b"", other.model)

    def encode(self, pixels: Pixels) -> Floats:
        self.require_fitted()
        return self.encoder.finish(self.encoder.accumulate(self.descriptors.extract(pixels)))

    @cached_property
    def reorientations(self) -> list[SignedPermutation | None]:
        """For each of `ORIENTATIONS`, the map from a picture's vector to the reoriented picture's, if there is one."""
        return list(map(self._reorientation, ORIENTATIONS))

    def _reorientation(self, orientation: Orientation) -> SignedPermutation | None:
        local = self.descriptors.reorientation(orientation)
        pooled = local and self.encoder.reorientation(orientation, local)
        of_global = getattr(self.source, "global_reorientation", None)
        return SignedPermutation.joined(pooled, of_global(orientation)) if pooled and of_global else pooled

    @property
    def has_rough_maps(self) -> bool:
        """Whether `reorientations` only come near to what describing the reoriented picture gives."""
        return getattr(self.source, "has_rough_maps", False)

    @property
    def rounding_distance(self) -> float:
        """The most by which two processors' vectors for one picture may differ, given that they have length 1."""
        return getattr(self.source, "rounding_distance", _ROUNDING_DISTANCE)

    @property
    def damping(self) -> float:
        """How far a search damps the directions in which a collection varies most: 0.5 would whiten them."""
        return getattr(self.source, "damping", DAMPING)

    def to_table(self) -> dict[str, Any]:
        """Every parameter, in the layout of a recipe file, and the hash of the fitted arrays if there are any."""
        pca = {} if self.source is self.descriptors else {"pca": self.descriptors.size}
        tables = {"descriptors": _table(self.source) | pca, "encoder": _table(self._local_encoder)}
        return {"name": self.name, "version": VERSION, **tables} | (
            {"model": model_hash(self.model)} if self.model else {}
        )

    @classmethod
    def from_table(cls, table: Mapping[str, Any], model: bytes = b"") -> Self:
        """`base` names a built-in recipe whose keys hold wherever the table has none, unless it changes the kind."""
        refuse_unknown_keys(table, ["name", "version", "base", *_KINDS, *["model"] * bool(model)])
        require(isinstance(table.get("name"), str), "name", "text in quotes")
        require(table.get("version", VERSION) == VERSION, "version", f"{VERSION} in this release of goldsearch")
        require(table.get("base", "photo") in list(RECIPES), "base", f"one of {', '.join(RECIPES)}")
        return cls(table["name"], *_parts(table, RECIPES[table.get("base", "photo")])).with_model(model)

    def differences(self, other: "Recipe") -> list[str]:
        """One phrase for each parameter in which the two differ."""
        ours, theirs = self.to_table(), other.to_table()
        return [
            f"{section}.{key} is {ours[section].get(key)}, not {theirs[section].get(key)}"
            for section in _KINDS
            for key in (
                ours[section] | theirs[section] if ours[section]["kind"] == theirs[section]["kind"] else ["kind"]
            )
            if ours[section].get(key) != theirs[section].get(key)
        ] or ["it was fitted to other pictures"] * (self.model != other.model)


RecipeLike: TypeAlias = Recipe | str | os.PathLike[str]

PHOTO = Recipe("photo", DenseRootSift(), Gold())


def load_recipe(recipe: RecipeLike) -> Recipe:
    """Look up a built-in recipe by name, or read one from a TOML file."""
    if isinstance(recipe, Recipe):
        return recipe
    if recipe in RECIPES:
        return PHOTO if recipe == PHOTO.name else Recipe.from_table({"name": recipe, "base": recipe})
    path = Path(recipe).expanduser()
    if path.suffix.lower() != ".toml" and not path.is_file():
        raise RecipeError(f"there is no recipe named {recipe}; use {', '.join(RECIPES)} or a .toml file")
    import tomllib

    try:
        require(path.stat().st_size <= _LARGEST_FILE, "the file", "under 1 MB")
        text = path.read_text(encoding="utf-8-sig")
        if not text.strip():
            raise RecipeError("the file is empty")
        return Recipe.from_table({"name": path.stem, **tomllib.loads(text)})
    except OSError as error:
        raise RecipeError(f"cannot read the recipe {path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise RecipeError(f"the recipe {path} is not UTF-8 text; save it as UTF-8") from error
    except (ValueError, OverflowError, RecursionError) as error:
        raise RecipeError(f"in the recipe {path}: {error}") from error


def model_hash(model: bytes) -> str:
    return digest_of(model, 16).hex()


def _as_float32(arrays: Arrays) -> dict[str, Floats]:
    return {name: np.ascontiguousarray(array, np.float32) for name, array in arrays.items()}


def _table(part: Any) -> dict[str, Any]:
    return {"kind": part.kind, **{name: getattr(part, name) for name in parameter_names(part)}}


def _parts(table: Mapping[str, Any], base: Mapping[str, Any]) -> tuple[DescriptorSource, Encoder[Any]]:
    descriptors, encoder = (_part(section, table.get(section, {}), base.get(section, {})) for section in _KINDS)
    if not (global_size := getattr(descriptors, "global_size", 0)):
        return descriptors, encoder
    from goldsearch.encoders.joined import Joined

    return descriptors, Joined(encoder, global_size)


def _part(section: str, table: object, base: Mapping[str, Any]) -> Any:
    if not isinstance(table, Mapping):
        raise RecipeError(f"{section} must be a [{section}] table")
    kinds = _KINDS[section]
    parameters = {**base, **table} if table.get("kind") in (None, base.get("kind")) else dict(table)
    kind = parameters.pop("kind", next(iter(kinds)))
    pca = parameters.pop("pca", 0) if section == "descriptors" else 0
    if section == "encoder":
        parameters.pop("stretch", None)  # the first release stored this choice of the logarithm's precision
    try:
        require(isinstance(kind, str) and kind in kinds, "kind", f"one of {', '.join(kinds)}")
        require(type(pca) is int, "pca", "a whole number")
        module, _, name = kinds[kind].rpartition(".")
        part = from_table(getattr(import_module(f"goldsearch.{module}"), name), parameters)
        if not pca:
            return part
        from goldsearch.descriptors.reduced import Reduced

        return Reduced(part, pca)
    except RecipeError as error:
        raise RecipeError(f"{section}.{error}") from None
