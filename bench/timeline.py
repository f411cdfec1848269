"""Steps that run back to back and stand for days, and the event log as those days would have left it."""

import json
import time
from collections import Counter
from collections.abc import Container, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any


@dataclass
class Step:
    kind: str
    stands_for: datetime
    start_ms: float
    end_ms: float


@dataclass
class Timeline:
    """When each step of one application ran."""

    events: Path
    steps: list[Step] = field(default_factory=list)

    @contextmanager
    def step(self, kind: str, stands_for: datetime) -> Iterator[None]:
        start = time.time()
        yield
        self.steps.append(Step(kind, stands_for, 1000 * start - 1, 1000 * time.time()))

    def task_ms(self, since: datetime) -> Counter[str]:
        """Of every task, whether or not it belongs to a SQL execution."""
        totals: Counter[str] = Counter()
        for event in self._logged():
            step = self._step_at(event["Task Info"]["Launch Time"]) if event["Event"].endswith("TaskEnd") else None
            if step and step.stands_for >= since:
                totals[step.kind] += event.get("Task Metrics", {}).get("Executor Run Time", 0)
        return totals

    def write_history(self, file: Path, kinds: Container[str]) -> None:
        """The stock log of the steps of these kinds, with each execution at the time that it stands for."""
        is_kept, shift_ms = True, 0
        with file.open("w", encoding="utf-8") as out:
            for event in self._logged():
                name = event["Event"]
                if name.endswith(("SQLExecutionStart", "JobStart")):
                    step = self._step_at(event.get("time") or event["Submission Time"])
                    is_kept = step is not None and step.kind in kinds
                    shift_ms = int(1000 * step.stands_for.timestamp() - step.start_ms) if step else 0
                if name.endswith(("SQLExecutionStart", "SQLExecutionEnd")):
                    event["time"] += shift_ms
                if (is_kept and not name.startswith("io.precast")) or name.endswith("ApplicationEnd"):
                    print(json.dumps(event, separators=(",", ":")), file=out)

    def _logged(self) -> Iterator[dict[str, Any]]:
        with next(self.events.glob("local-*")).open(encoding="utf-8") as lines:
            yield from map(json.loads, lines)

    def _step_at(self, at_ms: int) -> Step | None:
        return next((step for step in reversed(self.steps) if step.start_ms <= at_ms <= step.end_ms), None)


def shares(plain_ms: float, saving_ms: float, refresh_ms: float, build_ms: float) -> dict[str, float]:
    return {
        "saving": round(saving_ms / plain_ms, 3),
        "less_refreshes": round((saving_ms - refresh_ms) / plain_ms, 3),
        "less_refreshes_and_builds": round((saving_ms - refresh_ms - build_ms) / plain_ms, 3),
    }


def predicted(backtest: dict[str, Any]) -> dict[str, Any]:
    score = backtest["policies"][0]
    parts = {part: round(score[f"{part}_ms"]) for part in ("saving", "refresh", "build")}
    return {
        "backtest": shares(backtest["task_ms"], *parts.values()),
        "backtest_ms": {"plain": backtest["task_ms"]} | parts,
    }
