//! Merges drafts over the same join, wherever one view is smaller than two.

use std::collections::BTreeMap;

use super::draft::{Core, Draft};
use crate::estimate::Statistics;

/// A draft is tried against this many of the merged ones, so merging stays linear.
const PARTNERS: usize = 24;
/// Each pass merges where the result is at most this share of the two apart. The cheap merges come
/// first, so that the selector is offered every stage from narrow to broad.
const PASSES: [f64; 3] = [0.65, 0.85, 1.0];

/// The distinct drafts that fit `most_bytes`, and their merges.
pub(super) fn with_merges(drafts: Vec<Draft>, statistics: &Statistics, most_bytes: f64) -> Vec<Draft> {
    let mut cores: BTreeMap<Core, BTreeMap<u64, Draft>> = BTreeMap::new();
    for draft in drafts {
        let (core, identity) = draft.identity();
        let known = cores.entry(core).or_default().entry(identity).or_insert_with(|| draft.clone());
        // Filters that were left out can only have inflated an estimate.
        (known.rows, known.unfiltered_rows) =
            (known.rows.min(draft.rows), known.unfiltered_rows.min(draft.unfiltered_rows));
    }
    let bytes = |draft: &Draft| statistics.shape(&draft.block(), draft.rows).bytes();
    let mut all = Vec::new();
    for drafts in cores.into_values() {
        let mut clusters: Vec<(Draft, f64)> = drafts
            .into_values()
            .map(|draft| (bytes(&draft), draft))
            .filter(|(bytes, _)| *bytes <= most_bytes)
            .map(|(bytes, draft)| (draft, bytes))
            .collect();
        all.extend(clusters.iter().map(|(draft, _)| draft.clone()));
        for most_share in PASSES {
            clusters.sort_by(|a, b| b.1.total_cmp(&a.1));
            for (draft, size) in std::mem::take(&mut clusters) {
                let merges = clusters.iter().enumerate().rev().take(PARTNERS).map(|(at, (partner, partner_size))| {
                    let merged = partner.merge(&draft);
                    let merged_size = bytes(&merged);
                    (merged_size / (size + partner_size), at, merged, merged_size)
                });
                match merges
                    .filter(|merge| merge.0 <= most_share && merge.3 <= most_bytes)
                    .min_by(|a, b| a.0.total_cmp(&b.0))
                {
                    Some((_, at, merged, merged_size)) => {
                        all.push(merged.clone());
                        clusters[at] = (merged, merged_size);
                    }
                    None => clusters.push((draft, size)),
                }
            }
        }
    }
    all
}
