"""Prints a result of bench.workload, finished or not: python -m bench.report RESULT.json [--why]"""

import argparse
import json
from pathlib import Path
from typing import Any

Json = dict[str, Any]


def timings(result: Json, policy: str) -> dict[str, tuple[float, float]]:
    """The seconds of each timed statement, plain and rewritten."""
    return {
        name: (statement["off"]["seconds"], statement["on"][policy]["seconds"])
        for name, statement in result["statements"].items()
        if "seconds" in statement.get("on", {}).get(policy, {})
    }


def summarize(result: Json, policy: str) -> Json:
    facts, times = result["policies"][policy], timings(result, policy)
    on = {name: statement["on"][policy] for name, statement in result["statements"].items() if "on" in statement}
    plain, rewritten = (sum(pair[side] for pair in times.values()) for side in (0, 1))
    saved_a_stream = (plain - rewritten) / len(result["setting"]["streams"])
    live = [view["id"] for view in facts["views"] if view["state"] == "live"]
    used = {view for outcome in on.values() for view in outcome["views"]}
    predicted = [(name, view) for name, outcome in on.items() for view in outcome.get("predicted", [])]
    missed = [f"{name}: {view}" for name, view in predicted if view not in on[name]["views"]]
    served = [bool(outcome["views"]) for outcome in on.values() if outcome.get("predicted")]
    return {
        "statements": len(result["statements"]),
        "plain_seconds": plain,
        "rewritten_seconds": rewritten,
        "saving_share": 1 - rewritten / plain if plain else None,
        "reading_a_view": sum(bool(outcome["views"]) for outcome in on.values()),
        "twice_as_fast": sum(before >= 2 * after for before, after in times.values()),
        "slower": [name for name, (before, after) in times.items() if after > 1.2 * before + 0.1],
        "not_run_again": sum(not on[name]["ran"] for name in times),
        "ties": [name for name, outcome in on.items() if outcome.get("rows") == "ties"],
        "different": [name for name, outcome in on.items() if outcome.get("rows") == "different"],
        "failed": [name for name, statement in result["statements"].items() if "error" in statement],
        "live_views": len(live),
        "unused_views": [view for view in live if view not in used],
        "streams_to_pay_back": facts["sync_seconds"] / saved_a_stream if saved_a_stream > 0 else None,
        "predicted_matches": len(predicted),
        "predicted_share_happened": 1 - len(missed) / len(predicted) if predicted else None,
        "missed_predictions": missed,
        "predicted_statements": len(served),
        "predicted_statements_share_served": sum(served) / len(served) if served else None,
    }


def progress(name: str, statement: Json) -> str:
    if "error" in statement:
        return f"{name:<20}failed: {statement['error'].strip()[:200]}"
    cells = [f"{name:<20}" + (f"{statement['off']['seconds']:>7.2f} s" if statement["off"] else "")]
    for outcome in statement["on"].values():
        seconds = f"{outcome['seconds']:>7.2f} s " if "seconds" in outcome else ""
        cells.append(f"{seconds}{outcome.get('rows', 'not run'):<9} {' '.join(outcome['views']) or '-'}")
    return " | ".join(cells)


def _policy_text(result: Json, policy: str) -> list[str]:
    facts, summary = result["policies"][policy], summarize(result, policy)

    def shown(key: str, spec: str) -> str:
        return "n/a" if summary[key] is None else format(summary[key], spec)

    lines = [
        f"time: {summary['plain_seconds']:.1f} s plain, {summary['rewritten_seconds']:.1f} s rewritten, "
        f"{shown('saving_share', '.1%')} saved",
        f"of {summary['statements']} statements, {summary['reading_a_view']} read a view and "
        f"{summary['twice_as_fast']} run at least twice as fast",
        f"{summary['live_views']} views take {facts['bytes']:,} of {facts['budget_bytes']:,} bytes",
        f"building took {facts['sync_seconds']:.1f} s, paid back after {shown('streams_to_pay_back', '.1f')} streams",
        f"of {summary['predicted_matches']} predicted matches, {shown('predicted_share_happened', '.1%')} happened",
        f"of {summary['predicted_statements']} statements with a prediction, "
        f"{shown('predicted_statements_share_served', '.1%')} read a view",
    ]
    if summary["not_run_again"]:
        lines.append(f"{summary['not_run_again']} statements read no view and were not run: they take the plain time")
    titles = {
        "slower": "slower by more than 20% plus 0.1 s",
        "ties": "same but for ties",
        "different": "DIFFERENT RESULTS",
        "failed": "FAILED",
        "unused_views": "unused views",
        "missed_predictions": "predicted and not used",
    }
    lines += [f"{title}: {', '.join(summary[key])}" for key, title in titles.items() if summary[key]]
    return ["", policy, *(f"  {line}" for line in lines)]


def text(result: Json, why: bool = False) -> str:
    """The statements, those that still take longest first, and then each policy's totals."""
    first = next(iter(result["policies"]))
    times = timings(result, first)
    lines = [f"{'statement':<20}{'plain':>9} | " + " | ".join(result["policies"])]
    for name in sorted(result["statements"], key=lambda name: -times.get(name, (0, 0))[1]):
        statement = result["statements"][name]
        lines.append(progress(name, statement))
        if why and "on" in statement:
            lines += [f"    {reason}" for reason in statement["on"][first]["why_none"]]
    for policy in result["policies"]:
        lines += _policy_text(result, policy)
    if any((statement.get("off") or {}).get("reused") for statement in result["statements"].values()):
        lines += ["", "Plain times come from an earlier run."]
    return "\n".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("result", type=Path)
    parser.add_argument("--why", action="store_true", help="add why a statement read no view")
    args = parser.parse_args()
    print(text(json.loads(args.result.read_text(encoding="utf-8")), args.why))


if __name__ == "__main__":
    main()
