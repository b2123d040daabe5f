"""What a part measured, as it is saved."""

import dataclasses
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self


@dataclass
class Figure:
    """A measure of flightd, alone or as a ratio to another of the same run."""

    name: str
    ours: float
    unit: str
    against: str = ""
    other: float | None = None
    at_least: float | None = None
    at_most: float | None = None
    # The ratio is other ÷ ours, so that a shorter time scores higher.
    speedup: bool = False
    # The line of the report's summary that it counts toward, and the column: the workload's size.
    kind: str = ""
    size: str = "large"
    # Names it among the figures of its line.
    case: str = ""
    # The report takes `other` from Delta's share of rows read on this key set.
    delta_keys: str = ""

    def in_summary(self, kind: str, case: str, size: str = "large") -> Self:
        self.kind, self.case, self.size = kind, case, size
        return self

    @property
    def value(self) -> float:
        if self.other is None:
            return self.ours
        return self.other / self.ours if self.speedup else self.ours / self.other

    @property
    def gain(self) -> float:
        """How many times better than the other flightd is. More is better only in a rate."""
        return self.value if self.speedup or self.unit.endswith("/s") else 1 / self.value

    @property
    def met(self) -> bool | None:
        if self.at_least is not None:
            return self.value >= self.at_least
        return None if self.at_most is None else self.value <= self.at_most


@dataclass
class Result:
    part: str
    method: str
    command: str
    seed: int
    rows: int
    quick: bool
    environment: dict[str, str]
    seconds: float = 0
    figures: list[Figure] = field(default_factory=list)
    # The measures behind the figures: the rows of a table.
    details: list[dict[str, str | float]] = field(default_factory=list)
    # The steps that failed. A failed step has few figures or none.
    failures: list[str] = field(default_factory=list)

    def path(self, folder: Path) -> Path:
        return folder / f"{self.part}-seed{self.seed}.json"

    def save(self, folder: Path) -> None:
        """Another process may be reading the folder, so the file appears whole."""
        new = self.path(folder).with_suffix(".new")
        new.write_text(json.dumps(dataclasses.asdict(self), indent=1) + "\n")
        new.replace(self.path(folder))

    @classmethod
    def load(cls, path: Path) -> Self:
        saved = json.loads(path.read_text())
        return cls(**saved | {"figures": [Figure(**figure) for figure in saved["figures"]]})
