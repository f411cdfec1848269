//! Reads event logs into executions.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc;
use std::{io, thread};

use precast_plan::{Execution, ReportedPlan};
use precast_storage::StorageError;

use crate::application::{Application, Context};
use crate::logs::{Log, find_inputs};
use crate::report::{Place, Report};

/// Room for the callers' recursive plan readers.
const STACK_BYTES: usize = 64 << 20;

/// Hands each execution to `found` as it ends, with the place where it started.
///
/// With Precast's listener an execution comes twice, in either order: from Spark's events and
/// from the listener's.
pub fn read_log(log: &Log, mut found: impl FnMut(Execution, Place)) -> Report {
    let mut application = Application::new(Context::new(log.presumed_app_id(), ""));
    let mut joined = Vec::new();
    let report = log.for_each_line(|line, position, report| {
        if let Some(event) = report.parse(line, || log.place(position)) {
            application.apply(event, position, &mut joined);
            joined.drain(..).for_each(|(execution, start)| found(execution, log.place(start)));
        }
        true
    });
    application.abandon(|_| true, &mut joined);
    joined.into_iter().for_each(|(execution, start)| found(execution, log.place(start)));
    report
}

/// Every execution in the logs at `path`, once, in order of its key. Bad lines are left out.
pub fn read_executions(path: &str) -> Result<Vec<Execution>, StorageError> {
    let mut executions = BTreeMap::new();
    for log in find_inputs(&[path])?.logs {
        read_log(&log, |execution, _| {
            if matches!(execution.plan, ReportedPlan::Listener { .. }) || !executions.contains_key(&execution.key) {
                executions.insert(execution.key.clone(), execution);
            }
        });
    }
    Ok(executions.into_values().collect())
}

/// Runs `work` on each item on up to `threads` threads, and `collect`s the results in order.
pub fn in_parallel<I: Sync, T: Send>(
    items: &[I],
    threads: usize,
    work: impl Fn(&I) -> T + Sync,
    mut collect: impl FnMut(T),
) -> io::Result<()> {
    let next = AtomicUsize::new(0);
    thread::scope(|scope| {
        let (sender, results) = mpsc::channel();
        for _ in 0..threads.max(1).min(items.len()) {
            let (sender, next, work) = (sender.clone(), &next, &work);
            thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, move || {
                loop {
                    let at = next.fetch_add(1, Ordering::Relaxed);
                    if items.get(at).is_none_or(|item| sender.send((at, work(item))).is_err()) {
                        break;
                    }
                }
            })?;
        }
        drop(sender);
        let (mut early, mut due) = (BTreeMap::new(), 0);
        for (at, result) in results {
            early.insert(at, result);
            while let Some(result) = early.remove(&due) {
                collect(result);
                due += 1;
            }
        }
        Ok(())
    })
}
