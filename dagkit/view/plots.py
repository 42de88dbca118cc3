"""What Matplotlib draws, as PNGs."""

import io
from collections.abc import Mapping, Sequence
from itertools import cycle

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullLocator, ScalarFormatter

DPI = 100
# Lines differ by marker and dash as well as by colour, and one that hides another lets it show through.
LINE_COLORS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#555555", "#e69f00", "#56b4e9")
STYLES = list(zip(LINE_COLORS, "os^Dxv+", ("-", "--", "-.", ":", "-", "--", "-.")))


def lines(
    xs: Sequence[float], series: Mapping[str, Sequence[float]], x: str, y: str, title: str, log: bool
) -> bytes:
    figure = Figure(figsize=(7, 3.8), layout="constrained")
    axes = figure.subplots()
    for (name, ys), (color, marker, dash) in zip(series.items(), cycle(STYLES)):
        axes.plot(xs, ys, label=name, color=color, marker=marker, linestyle=dash, fillstyle="none")
    if log:
        axes.set_xscale("log", base=2)
        axes.set_yscale("log", base=2)
    else:
        axes.set_ylim(bottom=min(0, *map(min, series.values())))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(ScalarFormatter())
        axis.set_minor_locator(NullLocator())
        if not log:
            axis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 4, 5, 10]))
    axes.set(xlabel=x, ylabel=y, title=title)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    axes.legend(frameon=False)
    return png(figure)


def png(figure: Figure) -> bytes:
    """A figure on white, so that it can be read in a dark theme too."""
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=DPI, facecolor="white")
    return buffer.getvalue()
