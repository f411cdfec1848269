//! Recognises an operator after the query was planned again.
//!
//! Its text will not do: a join changes strategy and side. What stays is its role, the scans
//! beneath it and the expression ids that it mentions.

use std::collections::{HashMap, VecDeque};
use std::hash::{DefaultHasher, Hash, Hasher};

use super::outline::{Outline, Role};

/// For each operator of `plan`, its position in `start` if it has one.
pub(super) fn counterparts(plan: &Outline, start: &Outline) -> Vec<Option<usize>> {
    let (later, earlier) = (identities(plan), identities(start));
    let mut counterparts = vec![None; later.len()];
    let mut taken = vec![false; earlier.len()];
    // The second round finds those above a branch that turned out empty and was dropped.
    for with_scans in [true, false] {
        let key = |identity: &Option<Identity>| match identity {
            Some(identity) if with_scans => Some((identity.own, identity.scans)),
            Some(identity) if identity.has_ids => Some((identity.own, 0)),
            _ => None,
        };
        let mut waiting: HashMap<_, VecDeque<usize>> = HashMap::new();
        for at in start.originals_first().filter(|&at| !taken[at]) {
            if let Some(key) = key(&earlier[at]) {
                waiting.entry(key).or_default().push_back(at);
            }
        }
        for at in plan.originals_first() {
            if counterparts[at].is_none()
                && let Some(own) = key(&later[at]).and_then(|key| waiting.get_mut(&key)?.pop_front())
            {
                counterparts[at] = Some(own);
                taken[own] = true;
            }
        }
    }
    counterparts
}

/// A hash of each subtree that is the same for copies with other expression ids.
pub(super) fn shapes(plan: &Outline) -> Vec<u64> {
    let mut shapes = vec![0; plan.nodes.len()];
    for (at, node) in plan.nodes.iter().enumerate().rev() {
        let children: Vec<u64> = node.children.iter().map(|&child| shapes[child]).collect();
        shapes[at] = match (plan.roles[at], children.as_slice()) {
            (Role::Scan | Role::Filter, _) => hash((without_ids(&node.detail), children)),
            (Role::Project | Role::Wrapper | Role::Sort | Role::Subquery, &[only]) => only,
            // Copies differ in their aliases, so only the outline of the text is compared.
            _ => hash((&node.name, punctuation(&node.detail), children)),
        };
    }
    shapes
}

struct Identity {
    own: u64,
    has_ids: bool,
    scans: u64,
}

fn identities(plan: &Outline) -> Vec<Option<Identity>> {
    let mut scans = vec![0u64; plan.nodes.len()];
    let mut identities = Vec::with_capacity(scans.len());
    for (at, node) in plan.nodes.iter().enumerate().rev() {
        let role = plan.roles[at];
        // After its columns a scan lists filters, which pruning changes.
        let text = match role {
            Role::Scan => node.detail.split(']').next().unwrap_or_default(),
            _ => &node.detail,
        };
        // Without ids, because a reused exchange shows the scans of its original.
        scans[at] = match role {
            Role::Scan => hash(without_ids(text)),
            _ => plan.inputs(at).fold(0, |sum, input| sum.wrapping_add(scans[input])),
        };
        let ids = expression_ids(text);
        let name = if matches!(role, Role::Other | Role::Exchange) { node.name.as_str() } else { "" };
        identities.push((role != Role::Wrapper).then(|| Identity {
            own: hash((role, name, plan.in_subquery[at], &ids)),
            has_ids: !ids.is_empty(),
            scans: scans[at],
        }));
    }
    identities.reverse();
    identities
}

fn expression_ids(text: &str) -> Vec<&str> {
    let mut ids: Vec<&str> = text
        .match_indices('#')
        // `[id=#12]` numbers a plan, not an expression.
        .filter(|&(at, _)| !text[..at].ends_with('='))
        .map(|(at, _)| text[at + 1..].split(|c: char| !c.is_ascii_digit()).next().unwrap_or_default())
        .filter(|digits| !digits.is_empty())
        .collect();
    ids.sort_unstable();
    ids.dedup();
    ids
}

fn without_ids(text: &str) -> Vec<&str> {
    // A scan's later fields are cut at a fixed length, so where they end depends on the ids.
    let parts = text.split(" Batched: ").next().unwrap_or_default().split('#');
    let partition_filters = text.split_once("PartitionFilters: [").and_then(|(_, rest)| rest.split("], ").next());
    parts
        .chain(partition_filters.unwrap_or_default().split('#'))
        .map(|part| part.trim_start_matches(|c: char| c.is_ascii_digit()))
        .collect()
}

fn punctuation(text: &str) -> Vec<u8> {
    text.bytes().filter(|byte| b"#[]".contains(byte)).collect()
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
