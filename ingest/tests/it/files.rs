//! Every stored form of a log gives the same executions, and damage costs only what it touches.

use std::fs;

use precast_ingest::{Counts, in_parallel};
use serde_json::{Value, json};

use crate::events::*;

fn shop_text() -> String {
    String::from_utf8(zstd::decode_all(&fs::read(SHOP_LOG).unwrap()[..]).unwrap()).unwrap()
}

fn check_same_as_shop(content: &[u8]) {
    let (executions, report) = read_bytes(content);
    assert_eq!(report.problems, []);
    assert!(executions == read_path(SHOP_LOG.as_ref()).0);
}

#[test]
fn plain_text_as_windows_saves_it() {
    check_same_as_shop(format!("\u{feff}{}", shop_text().trim_end().replace('\n', "\r\n\r\n")).as_bytes());
}

#[test]
fn json_with_its_keys_sorted_and_spaced() {
    let respelled = |line| format!("{:#}", serde_json::from_str::<Value>(line).unwrap()).replace('\n', "") + "\n";
    check_same_as_shop(shop_text().lines().map(respelled).collect::<String>().as_bytes());
}

#[test]
fn zstd_of_many_frames() {
    let frames =
        shop_text().as_bytes().chunks(100_000).map(|part| zstd::encode_all(part, 1).unwrap()).collect::<Vec<_>>();
    check_same_as_shop(&frames.concat());
}

#[test]
fn a_rolling_folder_is_read_in_the_order_of_its_numbers() {
    let root = tempfile::tempdir().unwrap();
    let folder = root.path().join("eventlog_v2_app-1");
    fs::create_dir(&folder).unwrap();
    let text = shop_text();
    let lines: Vec<_> = text.lines().collect();
    for (number, part) in (1..).zip(lines.chunks(lines.len() / 12)) {
        fs::write(folder.join(format!("events_{number}_app-1")), part.join("\n")).unwrap();
    }
    fs::write(folder.join("appstatus_app-1"), "").unwrap();
    fs::write(folder.join(".events_1_app-1.crc"), "crc").unwrap();
    assert!(read_path(root.path()) == read_path(SHOP_LOG.as_ref()));
}

#[test]
fn a_file_cut_inside_a_frame_keeps_what_came_before() {
    let whole = fs::read(SHOP_LOG).unwrap();
    let (executions, report) = read_bytes(&whole[..whole.len() / 2]);
    assert!(executions.len() > 10);
    assert!(read_path(SHOP_LOG.as_ref()).0.starts_with(&executions[..executions.len() - 1]));
    assert!(report.problems[0].cause.starts_with("cannot be read beyond line"));
}

#[test]
fn bad_lines_are_reported_and_unknown_events_only_counted() {
    let begin = start(0, &node("Scan sales", &[], &[]));
    let malformed = event("SparkListenerTaskEnd", json!({"Stage ID": "none"}));
    let lines =
        [&begin, "oops", &begin[..90], &event("com.example.Heartbeat", json!({"n": 1})), &malformed, &end(0, None)];
    let (executions, report) = read_bytes(lines.join("\n").as_bytes());
    assert_eq!(executions.len(), 1);
    assert_eq!(report.lines, Counts { known: 2, unknown: 1, bad: 3 });
    for (problem, expected) in
        report.problems.iter().zip(["log:2: not a JSON", "log:3: not JSON", "log:5: a malformed"])
    {
        assert!(problem.to_string().contains(expected), "{problem}");
    }
}

#[test]
fn a_file_that_is_no_log_gets_one_message() {
    let (_, report) = read_bytes("some notes\n".repeat(5000).as_bytes());
    assert_eq!(report.problems.len(), 1);
    assert!(report.problems[0].cause.starts_with("not a Spark event log"));
}

#[test]
fn parallel_results_keep_the_order_of_their_inputs() {
    let first_may_end = std::sync::Barrier::new(2);
    let work = |&item: &u32| {
        // The first item cannot end before the last has begun.
        if item == 0 || item == 3 {
            first_may_end.wait();
        }
        item
    };
    let mut results = Vec::new();
    in_parallel(&[0, 1, 2, 3], 2, work, |item| results.push(item)).unwrap();
    assert_eq!(results, [0, 1, 2, 3]);
}
