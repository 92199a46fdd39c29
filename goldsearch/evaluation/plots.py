"""Draw scores. matplotlib is an extra, so it is loaded only here."""

import os
from collections.abc import Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from goldsearch.errors import GoldsearchError
from goldsearch.evaluation.protocols import Score
from goldsearch.export import replacing

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_SUFFIXES = (".png", ".svg", ".pdf")


def check_target(target: Path, *, overwrite: bool) -> None:
    """Raise now whatever would keep a plot from being written after a long run."""
    if not find_spec("matplotlib"):
        raise GoldsearchError("plots need matplotlib: install goldsearch with its plots extra")
    if target.suffix.lower() not in _SUFFIXES:
        raise GoldsearchError(f"a plot's name must end in {', '.join(_SUFFIXES)}, and {target} does not")
    if not os.access(target.parent, os.W_OK):
        raise GoldsearchError(f"cannot write to {target.parent}")
    if os.path.lexists(target) and not overwrite:
        raise GoldsearchError(f"{target} exists; give --overwrite to replace it")


def plot_scores(scores: Sequence[Score], target: Path) -> None:
    """Curves over the epochs or the training pictures where those vary, and otherwise bars."""
    scores = [score for score in scores if score.measure == scores[0].measure]
    varying = [key for key in ("epochs", "train", "ranking") if len({getattr(s, key) for s in scores}) > 1]
    axis = varying.pop(0) if {"epochs", "train"}.intersection(varying) else None
    names = [", ".join([score.recipe, *(f"{key} {getattr(score, key)}" for key in varying)]) for score in scores]
    if axis is None:
        axes = _axes(height=1 + 0.35 * len(scores))
        bars = axes.barh(range(len(scores)), [score.value for score in scores], tick_label=list(map(_plain, names)))
        axes.bar_label(bars, fmt="%.1f", padding=3)
        axes.invert_yaxis()
        axes.set_xlabel(f"{scores[0].measure}, %")
        _save(axes, target)
        return
    curves: dict[str, dict[float, float]] = {}
    for name, score in zip(names, scores, strict=True):
        curves.setdefault(name, {})[getattr(score, axis) or 0] = score.value
    plot_curves(curves, "epochs" if axis == "epochs" else "training pictures", f"{scores[0].measure}, %", target)


def plot_curves(curves: Mapping[str, Mapping[float, float]], across: str, up: str, target: Path) -> None:
    axes = _axes(height=3.6)
    lines = [axes.plot(*zip(*sorted(curve.items()), strict=True), marker="o")[0] for curve in curves.values()]
    axes.legend(lines, map(_plain, curves), frameon=False)
    axes.set(xlabel=across, ylabel=up)
    axes.locator_params("x", integer=True)
    axes.grid(alpha=0.3)
    _save(axes, target)


def _plain(name: str) -> str:
    """matplotlib reads text between dollar signs as a formula."""
    return "".join(character if character.isprintable() else "?" for character in name).replace("$", r"\$")


def _axes(height: float) -> "Axes":
    from matplotlib.figure import Figure

    axes = Figure(figsize=(6, height), layout="constrained").subplots()
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def _save(axes: "Axes", target: Path) -> None:
    figure = axes.get_figure(root=True)
    assert figure
    with replacing(target) as file:
        figure.savefig(file, format=target.suffix.lower()[1:])
