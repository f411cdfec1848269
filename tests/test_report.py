from bench.report import summarize


def statement(plain, rewritten, views, predicted, rows="equal"):
    outcome = {"seconds": rewritten, "views": views, "predicted": predicted, "ran": True, "rows": rows}
    return {"off": {"seconds": plain}, "on": {"precast": outcome}}


def test_summary():
    views = [{"id": "a", "state": "live"}, {"id": "b", "state": "live"}, {"id": "c", "state": "failed"}]
    result = {
        "setting": {"streams": ["one.sql"]},
        "policies": {"precast": {"views": views, "sync_seconds": 10}},
        "statements": {
            "fast": statement(9, 3, ["a"], ["a"]),
            "slow": statement(1, 2, [], ["b"], rows="different"),
            "broken": {"error": "no such table"},
        },
    }
    expected = {
        "saving_share": 0.5,
        "reading_a_view": 1,
        "twice_as_fast": 1,
        "slower": ["slow"],
        "different": ["slow"],
        "failed": ["broken"],
        "unused_views": ["b"],
        "streams_to_pay_back": 2,
        "predicted_share_happened": 0.5,
    }
    summary = summarize(result, "precast")
    assert {key: summary[key] for key in expected} == expected
