"""Line plots as inline SVG."""

import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle
from typing import Any

import matplotlib
from markupsafe import Markup
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullLocator

from termsets_spark.report.page import render

# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
GREY = "#6b7280"
_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "termsets",  # or ids are random, and equal reports differ
    "text.parse_math": False,
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.formatter.useoffset": False,
    "grid.color": "#e5e7eb",
}


@dataclass(frozen=True)
class Line:
    """One series. A `reference`, such as a baseline, is dashed."""

    name: str
    x: Sequence[float]
    y: Sequence[float]
    reference: bool = False


def line_plot(
    title: str, lines: Sequence[Line], x_label: str, y_label: str, log_x: bool = False
) -> Markup:
    """A `<figure>`. Its title and legend are HTML, so that long names wrap on a phone."""
    solid, dashed = cycle(COLOURS), cycle((GREY, *COLOURS[::-1]))
    drawn = [(line, next(dashed if line.reference else solid)) for line in lines]
    with matplotlib.rc_context(_STYLE):
        figure = Figure(figsize=(4.6, 3.1))
        axes = figure.add_axes((0.15, 0.16, 0.8, 0.8), xlabel=x_label, ylabel=y_label)
        for line, colour in drawn:
            marker = "o" if len(line.x) <= 30 and not line.reference else ""
            axes.plot(line.x, line.y, marker + ("--" if line.reference else "-"), c=colour, ms=3)
        if log_x:
            axes.set_xscale("log")
            axes.xaxis.set_major_formatter("{x:,g}")
            axes.xaxis.set_minor_locator(NullLocator())
        elif all(isinstance(x, int) for line in lines for x in line.x):
            axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
        svg = io.StringIO()
        figure.savefig(
            svg, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type"))
        )
    picture = Markup(svg.getvalue()[svg.getvalue().index("<svg") :])
    return Markup(render("plot.html", title=title, picture=picture, lines=drawn))


def precision_recall(title: str, curves: Mapping[str, Sequence[Sequence[float]]]) -> Markup:
    """A plot of named curves, each a list of recalls and a list of precisions."""
    lines = [Line(name, recall, precision) for name, (recall, precision) in curves.items()]
    return line_plot(title, lines, "recall", "precision")
