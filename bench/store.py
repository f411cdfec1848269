"""Reads the numbered files of a store in a local folder."""

import json
from pathlib import Path
from typing import Any


def latest(store: Path, chain: str) -> dict[str, Any]:
    """The current file of `manifests` or `builds`; empty if there is none."""
    files = sorted((store / chain).glob("[0-9]" * 20 + ".json"))
    return dict(json.loads(files[-1].read_text(encoding="utf-8"))) if files else {}


def live_views(store: Path) -> list[dict[str, Any]]:
    return [view for view in latest(store, "builds").get("views", []) if view["state"] == "live"]
