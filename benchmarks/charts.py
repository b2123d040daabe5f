"""Draws the report's charts as SVG."""

from pathlib import Path

import matplotlib
from matplotlib.figure import Figure as Canvas

from benchmarks.figures import Figure, Result
from benchmarks.summary import Line
from benchmarks.workloads import LARGE

OURS, OTHER, TARGET = "#1f6fb2", "#d9822b", "#222222"


def save(canvas: Canvas, path: Path) -> Path:
    """Text stays text, which keeps the file small. The same figures give the same bytes."""
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "flightd"}):
        canvas.savefig(path, metadata={"Date": None})
    return path


def speed_ratios(result: Result) -> list[Figure]:
    return [figure for figure in result.figures if figure.kind]


def draw_ratios(figures: list[Figure], path: Path) -> Path:
    canvas = Canvas(figsize=(9, 1 + 0.24 * len(figures)), layout="constrained")
    axes, places = canvas.subplots(), range(len(figures))
    values, targets = [f.gain for f in figures], [f.at_least or 1 for f in figures]
    colors = [OURS if value >= target else OTHER for value, target in zip(values, targets, strict=True)]
    axes.barh(places, [value - 1 for value in values], left=1, color=colors)
    axes.scatter(targets, places, marker="|", s=150, color=TARGET, zorder=3)
    axes.axvline(1, color=TARGET, linewidth=0.5)
    axes.set_xscale("log")
    axes.set_xlim(min(*values, *targets, 1) / 1.3, max(*values, *targets) * 1.3)
    axes.set_ylim(len(figures) - 0.4, -0.6)
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.xaxis.set_minor_formatter("")
    axes.set_yticks(places, [f"{f.name} vs {f.against}" for f in figures], fontsize=8)
    axes.secondary_yaxis("right").set_yticks(places, [f"{value:,.2f}x" for value in values], fontsize=8)
    axes.set_xlabel(
        "Times better than the peer. A tick is the target, or else 1; orange misses it.", fontsize=9
    )
    return save(canvas, path)


def draw_upkeep(result: Result, path: Path) -> Path:
    canvas = Canvas(figsize=(9, 5.5), layout="constrained")
    feeds = dict.fromkeys(row["Feed"] for row in result.details)
    targets = iter(result.figures)
    for feed, (rewritten, read) in zip(feeds, canvas.subplots(2, len(feeds), sharex=True).T, strict=True):
        rows = [row for row in result.details if row["Feed"] == feed]
        rounds = [row["Round"] for row in rows]
        for axes, ours, other in (
            (rewritten, "Rewritten so far", "Rewritten, not incremental"),
            (read, "Read", "Read, not incremental"),
        ):
            axes.plot(rounds, [row[ours] for row in rows], ".-", color=OURS, label="default")
            axes.plot(rounds, [row[other] for row in rows], ".-", color=OTHER, label="incremental = false")
            axes.axhline(next(targets).at_most, color=TARGET, linestyle=":", label="target for the mean")
        rewritten.set(title=f"{feed} dates", ylabel="Rewritten ÷ appended", yscale="log")
        rewritten.yaxis.set_major_formatter("{x:g}")
        read.set(xlabel="Appends of 1%", ylabel="Read ÷ read after FULL")
    canvas.legend(*read.get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False)
    return save(canvas, path)


def draw(result: Result, folder: Path) -> list[Path]:
    """Draws a part's own chart, if it has one."""
    path = result.path(folder).with_suffix(".svg")
    if result.part == "upkeep" and not result.failures:
        return [draw_upkeep(result, path)]
    has_chart = result.part in ("scans", "queries") and speed_ratios(result)
    return [draw_ratios(speed_ratios(result), path)] if has_chart else []


def draw_speed(lines: list[Line], folder: Path) -> list[Path]:
    """Draws the summary's ratios on large tables."""
    figures = [line.means[LARGE] for line in lines if LARGE in line.means]
    return [draw_ratios(figures, folder / "speed.svg")] if figures else []
