"""The V of truncation against rounding."""

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .ladder import extrapolated
from .probe import Probe


@np.errstate(all="ignore")
def error_against_step(probe: Probe, column: int, label: str, ax: Axes | None) -> Figure:
    ax = ax or plt.subplots(figsize=(6.4, 4.4), layout="constrained")[1]
    ladder, claimed = probe.ladder, probe.claimed[column]
    steps = ladder.steps[:, 0]
    has_claim = np.isfinite(claimed)
    curves = {
        "forward: error ∝ h": ladder.forward,
        "central: error ∝ h²": ladder.central,
        "extrapolated: error ∝ h⁶": extrapolated(ladder.central, ladder.steps, 2)[2],
    }
    ax.set(xscale="log", yscale="log", xlabel="step h", xlim=(steps[0] / 3, steps[-1] * 3), ylim=(1e-17, 1))
    errors = abs(np.array(list(curves.values()))[..., column] - (claimed if has_claim else probe.slope[column]))
    drawn = np.isfinite(errors) & (errors > 0)
    for name, error, shown in zip(curves, errors, drawn, strict=True):
        ax.plot(steps[shown], error[shown], "o-", markersize=3, linewidth=1.2, label=name)
    ax.plot(steps, ladder.rounding[:, column], ":", color="0.4", label="rounding in f ÷ h")
    if drawn.any():
        # Far beyond the scale of f the errors explode, which would flatten the V.
        top = min(errors[drawn].max(), 1e3 * max(np.median(errors[drawn]), np.nan_to_num(abs(probe.slope[column]))))
        ax.set_ylim(errors[drawn].min() / 30, top * 30)
    ax.set_ylabel(f"|difference quotient − {'claimed' if has_claim else 'measured'} slope|")
    ax.set_title(
        label + (": the curves level off at the claim's error" if probe.wrong[column] else ""), parse_math=False
    )
    ax.grid(alpha=0.25)
    ax.legend(fontsize="small")
    figure = ax.get_figure()
    assert isinstance(figure, Figure)
    return figure
