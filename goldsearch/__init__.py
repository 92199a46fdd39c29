"""Search pictures by example.

>>> from goldsearch import Collection
>>> photos = Collection("photos.index")
>>> report = photos.index("~/Pictures")  # doctest: +SKIP
>>> hits = photos.search("beach.jpg", top=5)  # doctest: +SKIP
"""

from importlib import import_module
from typing import TYPE_CHECKING

from goldsearch.errors import ConceptError, DecodeError, GoldsearchError, ImageError, ReadError, RecipeError, StoreError

if TYPE_CHECKING:
    from goldsearch.backing_up import BackupReport
    from goldsearch.classifying import Concept, Concepts, TrainReport
    from goldsearch.collection import Collection
    from goldsearch.description import describe
    from goldsearch.duplicates.groups import Group
    from goldsearch.evaluation.layouts import read_dataset
    from goldsearch.evaluation.protocols import Score, evaluate
    from goldsearch.fusion import Fusion
    from goldsearch.indexing.fitting import fit_recipe
    from goldsearch.indexing.prune import PruneReport
    from goldsearch.indexing.relinking import RelinkReport
    from goldsearch.indexing.report import IndexReport, Skipped
    from goldsearch.merging.report import MergeReport
    from goldsearch.recipes import Recipe, load_recipe
    from goldsearch.search.hits import Hit
    from goldsearch.search.timelines import Overlap
    from goldsearch.status import CheckReport, Info, RootInfo
    from goldsearch.tagging import Tagged
    from goldsearch.vectorizer import GoldVectorizer

__version__ = "0.2.0"
__all__ = [
    "BackupReport",
    "CheckReport",
    "Collection",
    "Concept",
    "ConceptError",
    "Concepts",
    "DecodeError",
    "Fusion",
    "GoldVectorizer",
    "GoldsearchError",
    "Group",
    "Hit",
    "ImageError",
    "IndexReport",
    "Info",
    "MergeReport",
    "Overlap",
    "PruneReport",
    "ReadError",
    "Recipe",
    "RecipeError",
    "RelinkReport",
    "RootInfo",
    "Score",
    "Skipped",
    "StoreError",
    "Tagged",
    "TrainReport",
    "describe",
    "evaluate",
    "fit_recipe",
    "load_recipe",
    "read_dataset",
]

# Loaded on first use, so that `--help` and shell completion do not wait for NumPy.
_HOMES = {
    "fusion": ("Fusion",),
    "indexing.fitting": ("fit_recipe",),
    "evaluation.layouts": ("read_dataset",),
    "evaluation.protocols": ("Score", "evaluate"),
    "classifying": ("Concept", "Concepts", "TrainReport"),
    "tagging": ("Tagged",),
    "vectorizer": ("GoldVectorizer",),
    "search.timelines": ("Overlap",),
    "collection": ("Collection",),
    "description": ("describe",),
    "duplicates.groups": ("Group",),
    "indexing.prune": ("PruneReport",),
    "indexing.report": ("IndexReport", "Skipped"),
    "indexing.relinking": ("RelinkReport",),
    "merging.report": ("MergeReport",),
    "backing_up": ("BackupReport",),
    "recipes": ("Recipe", "load_recipe"),
    "search.hits": ("Hit",),
    "status": ("CheckReport", "Info", "RootInfo"),
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        for module, names in _HOMES.items():
            if name in names:
                return getattr(import_module(f"goldsearch.{module}"), name)
        raise AttributeError(f"module 'goldsearch' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
