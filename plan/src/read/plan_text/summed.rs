//! Tells exact numbers by how Spark sums them. A V2 scan, such as Iceberg's, prints no types.

use std::collections::HashMap;

use super::split::attribute;
use super::tree::Tree;
use crate::literal::Kind;

/// By the id of each column that is summed as it is.
pub(super) fn kinds(tree: &Tree) -> HashMap<u64, Kind> {
    let mut found = HashMap::new();
    for node in &tree.nodes {
        let (functions, buffers) = (node.list("Functions"), node.columns("Aggregate Attributes"));
        let sums = functions.iter().filter(|call| call.starts_with("partial_sum(") || call.starts_with("partial_avg("));
        let totals = (0..buffers.len()).filter(|&at| buffers[at].starts_with("sum#"));
        found.extend(sums.zip(totals).filter_map(|(call, at)| {
            let (_, argument) = call.strip_suffix(')')?.split_once('(')?;
            let unscaled = argument.strip_prefix("UnscaledValue(").and_then(|rest| rest.strip_suffix(')'));
            let (id, _) = attribute(unscaled.unwrap_or(argument))?;
            let is_decimal = unscaled.is_some() || buffers.get(at + 1).is_some_and(|next| next.starts_with("isEmpty#"));
            is_decimal.then_some((id, Kind::Decimal)).or(buffers[at].ends_with('L').then_some((id, Kind::Integer)))
        }));
    }
    found
}
