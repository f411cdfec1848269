//! What the advisor asks SYNC to measure, and what it makes of the answers.

use precast_advisor::{
    Advice, Budget, Build, BuildState, Definition, Feedback, Observation, Privacy, Probe, Settings, Timing, Workload,
    advise,
};
use precast_plan::{ExecutionKey, Matcher, Schema, read_sql_file, read_view};

use crate::days::observe;
use crate::shop::{EXECUTIONS, all_built, ids, workload};

fn advice(settings: &Settings, feedback: &Feedback) -> Advice {
    advise(&workload(&*EXECUTIONS), settings, feedback).unwrap()
}

fn probe(id: &str, sql: &str, rows: u64, bytes: u64) -> Probe {
    Probe { view: Definition { id: id.into(), sql: sql.into(), rolling_column: None }, rows, bytes }
}

#[test]
fn a_view_of_unknown_size_is_probed_and_then_chosen_or_not_on_what_that_found() {
    let sql = "CREATE TABLE t (a INT, b INT, c INT, x INT); SELECT a, b, c, sum(x) FROM t GROUP BY a, b, c";
    let mut reports = Workload::default();
    let statement = read_sql_file(sql, &Schema::default()).queries.remove(0);
    reports.add(Observation::of_statement(ExecutionKey::default(), statement));
    let advice = |probes| advise(&reports, &Settings::default(), &Feedback { probes, ..Feedback::default() }).unwrap();
    let first = advice(Vec::new());
    let [wanted] = &first.probes[..] else { panic!("{first:#?}") };
    assert!(first.views.is_empty());

    let small = advice(vec![probe(&wanted.id, &wanted.sql, 500, 9_000)]);
    assert_eq!((ids(&small), small.views[0].estimated_bytes), (vec![&*wanted.id], 9_000));
    let large = advice(vec![probe(&wanted.id, &wanted.sql, 500, 2 * first.budget_bytes)]);
    assert!(large.views.is_empty() && large.probes.is_empty() && small.probes.is_empty());
}

#[test]
fn each_view_answers_its_witnesses_which_hold_no_literal_once_those_are_stripped() {
    let privacy = Privacy::new(&[], &[], true).unwrap();
    let mut stripped = Workload::default();
    EXECUTIONS.iter().for_each(|execution| _ = stripped.add(observe(execution).restricted(&privacy)));
    let hidden = advise(&stripped, &Settings { privacy, ..Settings::default() }, &Feedback::default()).unwrap();
    for (advice, has_literals) in [(advice(&Settings::default(), &Feedback::default()), true), (hidden, false)] {
        let read = |sql: &str| read_view(sql, &Schema::default()).unwrap();
        let mut literals = false;
        for view in &advice.views {
            assert!(!view.witnesses.is_empty(), "{view:#?}");
            for witness in view.witnesses.iter().map(|witness| read(&witness.sql)) {
                assert!(Matcher::new(&witness).answer(&read(&view.sql)).is_some(), "{view:#?}");
                literals |= witness.holds_literals();
            }
        }
        assert!(advice.views.len() > 3 && literals == has_literals);
    }
}

#[test]
fn a_view_earns_nothing_from_a_template_whose_witness_it_slowed() {
    let first = advice(&Settings::default(), &Feedback::default());
    let (at, view) = first.views.iter().enumerate().find(|(_, view)| view.serves.len() == 1).unwrap();
    let template = u64::from_str_radix(&view.serves[0].template, 16).unwrap();
    for (view_ms, stays) in [(5_000.0, false), (1_050.0, true)] {
        let mut feedback = all_built(&first);
        feedback.builds[at].timings = vec![Timing { template, plain_ms: 1_000.0, view_ms }];
        assert_eq!(ids(&advice(&Settings::default(), &feedback)).contains(&&*view.id), stays);
    }
}

/// Stands in for SYNC on tables whose views are up to five times smaller or larger than estimated.
fn sync(advice: &Advice, top: usize, before: Feedback) -> Feedback {
    let mut probes = before.probes;
    let mut measure = |id: &String, sql: &String, estimate: u64| {
        let known = probes.iter().find(|probe| probe.view.id == *id).map(|probe| probe.bytes);
        known.unwrap_or_else(|| {
            let bytes = (estimate as f64 * 5f64.powf((precast_plan::hash_text(id) % 21) as f64 / 10.0 - 1.0)) as u64;
            probes.push(probe(id, sql, bytes / 8, bytes));
            bytes
        })
    };
    let (mut builds, mut room) = (Vec::new(), advice.budget_bytes);
    for view in advice.views.iter().chain(&advice.reserves) {
        let bytes = measure(&view.id, &view.sql, view.estimated_bytes);
        if bytes <= room && builds.len() < top {
            room -= bytes;
            let live = Build::new(view.definition(), BuildState::Live);
            builds.push(Build { rows: Some(bytes / 8), bytes: Some(bytes), ..live });
        }
    }
    advice.probes.iter().for_each(|wanted| _ = measure(&wanted.id, &wanted.sql, advice.budget_bytes / 2));
    Feedback { builds, probes, track_record: advice.track_record.clone(), ..Feedback::default() }
}

#[test]
fn after_two_rounds_five_more_retire_and_build_nothing() {
    for (budget, top) in [(Budget::Share(0.1), 50), (Budget::Bytes(300_000), 50), (Budget::Share(0.1), 3)] {
        let settings = Settings { budget, top, ..Settings::default() };
        let (mut feedback, mut live) = (Feedback::default(), Vec::new());
        for _ in 0..7 {
            feedback = sync(&advice(&settings, &feedback), top, feedback);
            live.push(
                feedback.builds.iter().map(|build| build.view.id.clone()).collect::<std::collections::BTreeSet<_>>(),
            );
        }
        assert!(!live[1].is_empty() && live[2..].iter().all(|later| *later == live[1]), "{budget}: {live:#?}");
    }
}

fn reports(sql: &str) -> Workload {
    let mut reports = Workload::default();
    for (execution_id, statement) in (0..).zip(read_sql_file(sql, &Schema::default()).queries) {
        reports.add(Observation::of_statement(ExecutionKey { execution_id, ..ExecutionKey::default() }, statement));
    }
    reports
}

#[test]
fn after_a_probe_disappoints_its_near_twin_is_not_probed() {
    let reports = reports(
        "CREATE TABLE t (a INT, b INT, d DATE, x INT);
         SELECT a, b, year(d), month(d), sum(x) FROM t WHERE d >= DATE '2020-01-01' GROUP BY 1, 2, 3, 4",
    );
    let advice = |probes| advise(&reports, &Settings::default(), &Feedback { probes, ..Feedback::default() }).unwrap();
    let first = advice(Vec::new());
    let [wanted] = &first.probes[..] else { panic!("{first:#?}") };
    let second = advice(vec![probe(&wanted.id, &wanted.sql, 9_000_000, 2 * first.budget_bytes)]);
    assert!(second.candidates > 1 && second.probes.is_empty(), "{second:#?}");
}

#[test]
fn a_witness_has_the_processor_time_that_its_block_took() {
    let advice = advice(&Settings::default(), &Feedback::default());
    let longest = EXECUTIONS.iter().filter_map(|execution| execution.cpu_ms).fold(0.0, f64::max);
    let times: Vec<_> = advice.views.iter().flat_map(|view| &view.witnesses).map(|own| own.plain_cpu_ms).collect();
    assert!(times.len() > 3 && times.iter().all(|ms| (1..=longest as u64).contains(&ms.unwrap())), "{times:?}");
}

#[test]
fn a_view_is_built_from_the_smallest_chosen_view_that_answers_it() {
    let pin = |keys: &str| Definition {
        id: format!("mv_{}", keys.replace(", ", "")),
        sql: format!("SELECT {keys}, sum(x) AS x FROM t GROUP BY {keys}"),
        rolling_column: None,
    };
    let sized = [("a", 10), ("a, b", 100), ("a, b, c", 1000), ("d", 10), ("d, e", 9_000_000)];
    let live = |(keys, rows)| Build { rows: Some(rows), bytes: Some(rows), ..Build::new(pin(keys), BuildState::Live) };
    let feedback = Feedback {
        pins: sized.map(|(keys, _)| pin(keys)).into(),
        builds: sized.map(live).into(),
        ..Feedback::default()
    };
    let reports = reports("CREATE TABLE t (a INT, b INT, c INT, d INT, e INT, x INT); SELECT a, b, c, d, e, x FROM t");
    let advice = advise(&reports, &Settings::default(), &feedback).unwrap();
    let mut pairs: Vec<_> =
        advice.views.iter().filter_map(|view| Some((&*view.id, view.build_from.as_deref()?))).collect();
    pairs.sort_unstable();
    assert_eq!(pairs, [("mv_a", "mv_ab"), ("mv_ab", "mv_abc")]);
}
