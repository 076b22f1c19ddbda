"""Plots of a fit. They take a sample of coded rows, and draw users' names as plain text."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import special

from .costs import Data, one_hot, probabilities
from .fit import Fit
from .partitions import Array, is_table
from .summary import printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MARKERS = "o^sDvP*X"


def curve(fit: Fit, data: Data, column: Any, level: float, target: str, ax: Axes | None) -> Axes:
    (k,) = _numeric_columns(fit, None if column is None else [column], 1)
    x, grid = data.X[:, k], np.linspace(data.X[:, k].min(), data.X[:, k].max(), 300)
    Z, reach = _design_along(fit, data, {k: grid}), fit.quantile(level)
    ax = _axes(ax, fit.columns.names[k], target if fit.classes is None else f"{target}: probability")
    band = f"{100 * level:g}% confidence band"
    if fit.classes is None:
        # Raw points would show the other columns' effects too, and so could run against the curve.
        others = (fit.design.matrix(data.X) - _design_along(fit, data, {k: x})) @ fit.theta
        label = "data" if len(fit.columns.names) == 1 else "data, adjusted for the other columns"
        ax.scatter(x, data.y - others, color="0.35", label=label, **_dots(len(x)))
        ax.plot(grid, mean := Z @ fit.theta, lw=2, label="fit")
        if fit.root is not None:
            error = np.hypot.reduce(Z @ fit.root, axis=1, initial=0)
            wider = reach * np.hypot(error, fit.statistics["residual standard error"])
            ax.fill_between(grid, mean - reach * error, mean + reach * error, color="C0", alpha=0.3, lw=0, label=band)
            label = f"{100 * level:g}% prediction band"
            ax.fill_between(grid, mean - wider, mean + wider, color="C0", alpha=0.1, lw=0, label=label)
    else:
        shown = range(len(fit.classes) == 2, len(fit.classes))
        for c, p, low, high in zip(shown, *(x.T[shown] for x in _probability_bands(fit, Z, reach)), strict=True):
            ax.plot(grid, p, color=f"C{c}", lw=2, label=_label(fit.classes[c]))
            if fit.root is not None:
                ax.fill_between(grid, low, high, color=f"C{c}", alpha=0.25, lw=0, label=band * (c == shown[-1]))
        for c in range(len(fit.classes)):
            height = 1.04 * c - 0.02 if len(fit.classes) == 2 else -0.04 * (c + 1)
            ax.plot(own := x[data.y == c], np.full(len(own), height), "|", color=f"C{c}", alpha=0.5)
    return _finished(ax, _held(fit, 1))


def _probability_bands(fit: Fit, Z: Array, reach: float) -> tuple[Array, Array, Array]:
    """Each class's probability, and its interval by the delta method on the log-odds, which keeps it within 0 to 1."""
    p = probabilities(Z, fit.theta)
    if fit.root is None:
        return p, p, p
    others = 1 - np.eye(p.shape[1])
    rivals = others * p[:, None] + others * 1e-300
    slopes = (np.eye(p.shape[1]) - rivals / rivals.sum(axis=2, keepdims=True))[:, :, 1:]
    spread = slopes @ np.tensordot(Z, fit.root.reshape(Z.shape[1], p.shape[1] - 1, -1), 1)
    centre, error = np.log(p + 1e-300) - np.log(rivals.sum(axis=2)), reach * np.linalg.norm(spread, axis=2)
    return p, special.expit(centre - error), special.expit(centre + error)


def boundary(fit: Fit, data: Data, columns: Sequence[Any] | None, target: str, ax: Axes | None) -> Axes:
    from matplotlib.colors import to_rgb

    assert fit.classes is not None
    pair = _numeric_columns(fit, columns, 2)
    margins = 0.05 * np.ptp(data.X[:, pair], axis=0) + 1e-9 * np.abs(data.X[:, pair]).max(axis=0) + 1e-300
    low, high = data.X[:, pair].min(axis=0) - margins, data.X[:, pair].max(axis=0) + margins
    across, up = np.linspace(low, high, 200).T
    lines = (_design_along(fit, data, {pair[0]: across, pair[1]: np.full(len(across), height)}) for height in up)
    p = np.array([probabilities(Z, fit.theta) for Z in lines])
    ax = _axes(ax, *(fit.columns.names[k] for k in pair))
    tint = np.clip(p @ [to_rgb(f"C{c}") for c in range(len(fit.classes))], 0, 1)
    ax.imshow(tint, origin="lower", extent=(low[0], high[0], low[1], high[1]), aspect="auto", alpha=0.22)
    log_p = np.log(p + 1e-300)
    for c, label in enumerate(fit.classes):
        lead = log_p[..., c] - np.delete(log_p, c, axis=2).max(axis=2)
        if c and lead.min() < 0 < lead.max():
            ax.contour(across, up, lead, [0], colors="0.15", linewidths=1.5)
        points = data.X[data.y == c][:, pair].T
        ax.scatter(*points, color=f"C{c}", marker=MARKERS[c % len(MARKERS)], label=_label(label), **_dots(len(data.y)))
    return _finished(ax, _held(fit, 2), target)


def residuals(fit: Fit, data: Data, ax: Axes | None) -> Axes:
    Z = fit.design.matrix(data.X)
    if fit.classes is None:
        ax = _axes(ax, "fitted value", "residual")
        fitted, left = Z @ fit.theta, data.y - Z @ fit.theta
        ax.scatter(fitted, left, color="0.35", label="rows", **_dots(len(left)))
        ax.plot(*_binned(max(1, round(len(left) ** (1 / 3))), fitted, left), "o-", color="C1", ms=4, label="local mean")
    else:
        ax = _axes(ax, "fitted probability", "observed − fitted, averaged in bins")
        p, seen = probabilities(Z, fit.theta), one_hot(data.y, len(fit.classes))
        bins = max(1, round(len(p) ** 0.5 / 2))
        for c in range(len(fit.classes) == 2, len(fit.classes)):
            means = _binned(bins, p[:, c], seen[:, c] - p[:, c])
            ax.plot(*means, MARKERS[c % len(MARKERS)], color=f"C{c}", ms=5, label=_label(fit.classes[c]))
        grid = np.linspace(*ax.get_xlim(), 300).clip(0, 1)
        reach = 2 * np.sqrt(grid * (1 - grid) * bins / len(p))
        ax.fill_between(grid, -reach, reach, color="0.5", alpha=0.15, lw=0, label="±2 standard errors")
    ax.axhline(0, color="0.15", lw=1)
    return _finished(ax, place="best" if fit.classes is None else "upper left")


def _binned(bins: int, *columns: Array) -> Any:
    """The means of the columns in equally full bins of the first."""
    rows = np.column_stack(columns)[np.argsort(columns[0])]
    return np.transpose([part.mean(axis=0) for part in np.array_split(rows, bins)])


def costs(fit: Fit, ax: Axes | None) -> Axes:
    from matplotlib.ticker import MaxNLocator

    ax = _axes(ax, "iteration", "cost")
    ax.plot(fit.costs, "o-" if len(fit.costs) <= 50 else "-", ms=4, label=fit.solver)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    if 0 < 100 * fit.costs.min() < fit.costs.max():
        ax.set_yscale("log")
    return _finished(ax)


def name_of(y: Any) -> str:
    name = (y.name if y.ndim == 1 else y.columns[0]) if is_table(y) else None
    return "y" if name is None else str(name)


def _numeric_columns(fit: Fit, chosen: Sequence[Any] | None, count: int) -> list[int]:
    """The positions of the columns chosen by name or position, or else of the first numeric ones."""
    names = fit.columns.names
    numeric = [k for k, levels in enumerate(fit.columns.levels) if levels is None]
    found = numeric[:count] if chosen is None else [names.index(c) if c in names else c for c in chosen]
    if len(set(found)) != count or len(found) != count or not set(found) <= set(numeric):
        wanted = "a numeric column" if count == 1 else "two different numeric columns"
        raise ValueError(f"This plot needs {wanted}. The model has: {', '.join(names[k] for k in numeric) or 'none'}.")
    return found


def _design_along(fit: Fit, data: Data, moving: dict[int, Array]) -> Any:
    """The design where some columns move and each other one stays at its median, or its commonest level."""
    typical = [
        np.bincount(values.astype(int)).argmax() if count else np.median(values)
        for values, count in zip(data.X.T, fit.columns.counts, strict=True)
    ]
    columns = np.broadcast_arrays(*(moving.get(k, value) for k, value in enumerate(typical)))
    return fit.design.matrix(np.column_stack(columns))


def _held(fit: Fit, moving: int) -> str:
    return "other columns held at their typical values" * (len(fit.columns.names) > moving)


def _dots(count: int) -> dict[str, Any]:
    return {"s": np.clip(4000 / count, 5, 24), "alpha": np.clip(30 / count**0.5, 0.4, 0.8), "linewidths": 0}


def _label(name: Any) -> str:
    """A legend would hide a label that starts with an underscore."""
    return " " * str(name).startswith("_") + printable(name)


def _axes(ax: Axes | None, across: str, up: str) -> Axes:
    if ax is None:
        import matplotlib.pyplot as plt

        ax = plt.subplots(layout="constrained")[1]
    ax.set_xlabel(printable(across), parse_math=False)
    ax.set_ylabel(printable(up), parse_math=False)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def _finished(ax: Axes, remark: str = "", legend_title: str = "", place: Any = "best") -> Axes:
    ax.set_title(remark, loc="right", fontsize="small", color="0.4")
    legend = ax.legend(title=printable(legend_title), loc=place, fontsize="small")
    for handle in legend.legend_handles:
        if handle is not None and hasattr(handle, "set_sizes"):  # faint little dots would make a poor key
            handle.set(sizes=[24], alpha=1)
    for text in (legend.get_title(), *legend.get_texts()):
        text.set_parse_math(False)
    return ax
