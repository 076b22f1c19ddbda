import matplotlib.pyplot as plt
import numpy as np
import pytest

import minigraph as mg


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")


def test_each_kind_of_difference_makes_a_deeper_v_at_a_wider_step():
    forward, central, extrapolated, _ = mg.gradcheck(np.exp, 0.75, np.exp).plot().axes[0].lines
    tips = [line.get_xydata()[np.argmin(line.get_ydata())] for line in (forward, central, extrapolated)]
    assert tips[0][0] < tips[1][0] < tips[2][0]
    assert tips[0][1] > tips[1][1] > tips[2][1]
    assert min(forward.get_ydata()[[0, -1]]) > 1e4 * tips[0][1]


def test_it_draws_the_worst_entry_on_the_axes_given():
    figure, ax = plt.subplots()
    assert mg.gradcheck(lambda x: x @ x, [1, 2, 3], [2, 4.5, 6]).plot(ax) is figure
    assert ax.get_title().startswith("∂f/∂x[1]")
    assert ax.lines[-1].get_ydata()[0] == pytest.approx(0.5)


@pytest.mark.parametrize(
    ("f", "x", "claim"),
    [
        (np.abs, 0.0, 0.0),
        (np.log, -1.0, -1.0),
        (np.sin, 1.0, np.nan),
        (lambda x: 0.0, 1.0, 0.0),
        (np.sum, np.ones(500), np.ones(3)),
        (lambda p: p["$\\bad{$"], {"$\\bad{$": 1.0}, {"$\\bad{$": 1.0}),
    ],
)
def test_every_report_can_be_drawn(f, x, claim, tmp_path):
    mg.gradcheck(f, x, claim).plot().savefig(tmp_path / "v.png")
    assert (tmp_path / "v.png").stat().st_size > 1000
