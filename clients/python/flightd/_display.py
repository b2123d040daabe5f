"""Results, and how a notebook shows them."""

import html
import sys
import time
from importlib import import_module
from pathlib import Path
from typing import Any, Self

SHOWN_ROWS = 50
# Work shows its progress once it has run this long, and no more often.
PROGRESS_SECONDS = 0.5


class Report(dict[str, Any]):
    """An outcome: a dict whose keys are attributes too."""

    def __getattr__(self, key: str) -> Any:
        try:
            return self[key]
        except KeyError:
            raise AttributeError(f"this report has no {key!r}, only {', '.join(self)}") from None

    @property
    def replayed(self) -> bool:
        """Whether this is the outcome of an earlier write with the same request_id."""
        return bool(self.get("replayed"))

    def _repr_html_(self) -> str:
        rows = (f"<tr><th>{html.escape(key)}</th><td>{cell(value)}</td></tr>" for key, value in self.items())
        return f"<table>{''.join(rows)}</table>"


class Rows(list[Report]):
    """A list of reports of one kind."""

    def to_pandas(self) -> Any:
        return import_module("pandas").DataFrame(self)

    def _repr_html_(self) -> str:
        keys = list(dict.fromkeys(key for row in self for key in row))
        head = "".join(f"<th>{html.escape(key)}</th>" for key in keys)
        rows = ["".join(f"<td>{cell(row.get(key))}</td>" for key in keys) for row in self[:SHOWN_ROWS]]
        more = f"<p>and {len(self) - SHOWN_ROWS:,} more</p>" if len(self) > SHOWN_ROWS else ""
        return f"<table>{''.join(f'<tr>{row}</tr>' for row in [head, *rows])}</table>{more}"


def cell(value: Any) -> str:
    match value:
        case None:
            return ""
        case Report():
            return value._repr_html_()
        case [Report(), *_]:
            return Rows(value)._repr_html_()
        case list():
            return ", ".join(map(cell, value))
        case float():
            return str(round(value, 3)) if abs(value) >= 1 else f"{value:.3g}"
    return html.escape(str(value))


class Picture:
    """A drawing of a table's files."""

    def __init__(self, svg: str) -> None:
        self.svg = svg

    def save(self, path: str | Path) -> None:
        Path(path).write_text(self.svg, encoding="utf-8")

    def _repr_svg_(self) -> str:
        return self.svg


class ProgressBar:
    """Shows in a notebook how many rows are done, until the work ends. Elsewhere it does nothing."""

    def __init__(self, label: str) -> None:
        self.label = label
        self.due = time.monotonic() + PROGRESS_SECONDS
        self.handle: Any = None

    def show(self, rows: int, total: int | None) -> None:
        if time.monotonic() < self.due or not in_notebook():
            return
        self.due = time.monotonic() + PROGRESS_SECONDS
        extent, of = (f' value="{rows}" max="{total}"', f" of {total:,}") if total else ("", "")
        bar = {"text/html": f"<progress{extent}></progress> {html.escape(self.label)}: {rows:,}{of} rows"}
        if self.handle:
            self.handle.update(bar, raw=True)
        else:
            self.handle = import_module("IPython.display").display(bar, raw=True, display_id=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self.handle:
            self.handle.update({"text/html": ""}, raw=True)


def in_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")
