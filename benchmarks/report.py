"""Merges the saved results of all parts into one page of Markdown, with its charts."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from statistics import mean

from benchmarks import charts, summary
from benchmarks.figures import Figure, Result
from benchmarks.parts import PARTS

KINDS = ("point", "range", "box")
# Percent of the sales in files that Delta Lake 3.3.2 could not skip, at about 128 files, by kind of filter.
RECORDED_DELTA = {
    "1key": (0.8, 1.9, 1.0),
    "date_region": (33.5, 32.7, 3.4),
    "2keys": (11.0, 11.6, 1.8),
    "3keys": (25.2, 24.7, 3.7),
    "4keys": (36.5, 35.4, 5.9),
}


def load(folder: Path) -> list[Result]:
    results = [Result.load(path) for path in folder.glob("*-seed*.json")]
    for result in results:
        compare_with_delta(result, results)
    return sorted(results, key=lambda result: (list(PARTS).index(result.part), result.seed))


def compare_with_delta(result: Result, results: list[Result]) -> None:
    """Fills in Delta's shares: those measured on the same rows, or else the recorded ones."""
    against, percent = "Delta 3.3.2 (recorded)", {keys: mean(kinds) for keys, kinds in RECORDED_DELTA.items()}
    for spark in results:
        if (spark.part, spark.seed, spark.rows) == ("spark", result.seed, result.rows):
            against = "Delta on Spark"
            percent = {str(row["Percent read"]): mean(float(row[k]) for k in KINDS) for row in spark.details}
    for figure in result.figures:
        if figure.delta_keys:
            figure.against, figure.other = against, percent[figure.delta_keys]


def text(value: str | float) -> str:
    if isinstance(value, str):
        return value
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def table(rows: Sequence[Mapping[str, str | float]]) -> str:
    def line(cells: Iterable[str | float]) -> str:
        return "| " + " | ".join(map(text, cells)) + " |"

    names = list(dict.fromkeys(name for row in rows for name in row))
    lines = (line(row.get(name, "") for name in names) for row in rows)
    return "\n".join([line(names), "|---" * len(names) + "|", *lines])


def figure_row(figure: Figure, quick: bool) -> dict[str, str]:
    unit = f" {figure.unit}" if figure.other is None else "x"
    bounds = {"≥": figure.at_least, "≤": figure.at_most}
    return {
        "Figure": figure.name,
        "flightd": f"{text(figure.ours)} {figure.unit}",
        "Against": "" if figure.other is None else f"{figure.against}: {text(figure.other)} {figure.unit}",
        "Ratio": "" if figure.other is None else f"{text(figure.value)}x" + " as fast" * figure.speedup,
        "Target": "".join(
            f"{sign} {text(bound)}{unit}" for sign, bound in bounds.items() if bound is not None
        ),
        "Result": "" if quick or figure.met is None else "met" if figure.met else "**missed**",
    }


def figures(result: Result) -> str:
    return table([figure_row(figure, result.quick) for figure in result.figures]) if result.figures else ""


def section(result: Result, folder: Path) -> list[str]:
    ran = result.environment
    return [
        f"## {result.part}, seed {result.seed}",
        result.method.strip(),
        f"`{result.command}` at commit {ran['commit']} on {ran['date']} ({result.seconds:.0f} s).",
        "A quick run only checks answers: these figures mean nothing." * result.quick,
        *(f"**Failed:** `{failure}`" for failure in result.failures),
        figures(result),
        *(f"![Chart of {result.part}]({path.name})" for path in charts.draw(result, folder)),
        table(result.details) if result.details else "",
    ]


def write(folder: Path) -> Path:
    results = load(folder)
    judged = [f.met for result in results if not result.quick for f in result.figures if f.met is not None]
    absent = [name for name in PARTS if name not in {result.part for result in results}]
    failed, lines = [result.part for result in results if result.failures], summary.lines(results)
    blocks = [
        "# Benchmark results",
        f"{summary.LEGEND}\n\n{table(list(map(summary.row, lines)))}" if lines else "",
        f"{sum(judged)} of {len(judged)} targets are met."
        + f" Not run: {', '.join(absent)}." * bool(absent)
        + f" **Failed, in whole or in part: {', '.join(failed)}.**" * bool(failed),
        *sorted({"{hardware}. {versions}.".format(**result.environment) for result in results}),
        *(f"![Speed beside the peers]({path.name})" for path in charts.draw_speed(lines, folder)),
        *(block for result in results for block in section(result, folder)),
    ]
    (folder / "report.md").write_text("\n\n".join(filter(None, blocks)) + "\n")
    return folder / "report.md"
