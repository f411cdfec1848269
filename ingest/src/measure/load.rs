//! Counts the work of one stage.

use precast_plan::{Load, Unit};

use super::outline::{Outline, Role};
use super::{HashMap, Stage};
use crate::plan_info::Node;

pub(super) fn of(plan: &Outline, stage: &Stage, members: &[usize]) -> Load {
    let totals = stage.totals;
    let of_tasks = Load::of(
        [
            (Unit::Task, stage.tasks),
            (Unit::ScannedByte, totals.read_bytes),
            (Unit::FetchedRow, totals.fetched_rows),
            (Unit::ShuffledRow, totals.shuffled_rows),
            (Unit::WrittenByte, totals.written_bytes),
        ]
        .map(|(unit, amount)| (unit, amount as f64)),
    );
    flows(plan, stage, members).into_iter().fold(of_tasks, |load, (at, taken, given)| {
        let node = &plan.nodes[at];
        load + of_operator(node, plan.roles[at], taken, given) + of_calls(node, plan.roles[at], taken)
    })
}

/// Each member, with the rows that it took in and those that it gave.
pub(super) fn flows(plan: &Outline, stage: &Stage, members: &[usize]) -> Vec<(usize, f64, f64)> {
    // Spark counts the rows fetched by a task, and not by each shuffle that it reads.
    let is_fetched = |at: &usize| {
        plan.roles[*at] == Role::Exchange && !is_broadcast(&plan.nodes[*at]) && members.binary_search(at).is_err()
    };
    let shuffles = members.iter().flat_map(|&at| plan.inputs(at)).filter(is_fetched).count();
    let fetched = stage.totals.fetched_rows as f64 / shuffles.max(1) as f64;

    let mut put_out: HashMap<usize, f64> = HashMap::default();
    let flow = |&at: &usize| {
        let of_input = |input: usize| if is_fetched(&input) { Some(fetched) } else { put_out.get(&input).copied() };
        let taken: f64 = plan.inputs(at).filter_map(of_input).sum();
        let given = stage.rows(&plan.nodes[at]).filter(|_| plan.roles[at] != Role::Wrapper).unwrap_or(taken);
        put_out.insert(at, given);
        (at, taken, given)
    };
    members.iter().rev().map(flow).collect()
}

fn of_calls(node: &Node, role: Role, rows: f64) -> Load {
    if matches!(role, Role::Scan | Role::Wrapper | Role::Exchange) {
        return Load::default();
    }
    // The outputs' names repeat the calls.
    let text = node.detail.split_once(", output=").map_or(&*node.detail, |(calls, _)| calls);
    let names = text.split_inclusive('(').filter_map(|before| {
        let name = before.strip_suffix('(')?.rsplit(|c: char| !c.is_ascii_alphanumeric() && c != '_').next()?;
        Some(name.strip_prefix("partial_").unwrap_or(name))
    });
    let dates = text.matches(" as date)").map(|_| Unit::ZonedValue);
    Load::of(names.filter_map(Unit::of_call).chain(dates).map(|unit| (unit, rows)))
}

fn of_operator(node: &Node, role: Role, taken: f64, given: f64) -> Load {
    match role {
        Role::Scan => {
            let read = node.detail.split_once(']').map_or(&*node.detail, |(read, _)| read);
            let schema = node.detail.split_once("ReadSchema: struct<").map_or("", |(_, fields)| fields);
            let nested = if schema.contains('<') { given } else { 0.0 };
            Load::of([
                (Unit::ScannedRow, given),
                (Unit::ScannedValue, given * columns_in(read)),
                (Unit::NestedRow, nested),
            ])
        }
        Role::Filter => Load::of([(Unit::FilteredRow, taken)]),
        Role::Join if node.name.contains("Hash") => {
            Load::of([(Unit::HashJoin, 1.0), (Unit::ProbingRow, taken), (Unit::JoinedRow, given)])
        }
        Role::Join => Load::of([(Unit::ProbingRow, taken), (Unit::JoinedRow, given)]),
        Role::Aggregate => {
            let width = columns_in(&node.detail);
            Load::of([
                (Unit::AggregatedRow, taken),
                (Unit::AggregatedValue, taken * width),
                (Unit::GroupValue, given * width),
            ])
        }
        Role::Exchange if is_broadcast(node) => Load::of([(Unit::BroadcastRow, taken)]),
        Role::Sort => Load::of([(Unit::SortedRow, taken)]),
        Role::Other if node.name.contains("TakeOrdered") => Load::of([(Unit::SortedRow, taken)]),
        Role::Other if node.name.contains("Window") => Load::of([(Unit::WindowRow, taken)]),
        Role::Other if node.name.contains("Expand") || node.name.contains("Generate") => {
            Load::of([(Unit::ExpandedRow, given)])
        }
        _ => Load::default(),
    }
}

fn is_broadcast(node: &Node) -> bool {
    node.name.contains("Broadcast")
}

/// Each column that an operator's text names has a `#`. A long list ends in "... 7 more fields".
fn columns_in(text: &str) -> f64 {
    let left_out =
        text.match_indices(" more field").filter_map(|(at, _)| text[..at].rsplit(' ').next()?.parse::<u32>().ok());
    text.matches('#').count() as f64 + left_out.map(f64::from).sum::<f64>()
}
