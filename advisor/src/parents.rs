//! Finds for each chosen view another that it can be built from, in place of its tables.

use precast_features::Statistics;
use precast_plan::{Matcher, Offer};

use crate::pricing::Priced;

/// Of the rows of the largest table that it stands for. A larger view is not much cheaper to read.
const LARGEST_SHARE: f64 = 0.25;

/// By position in `chosen`. A parent has more rows than its child, so none is its own ancestor.
pub(crate) fn among(chosen: &[&Priced], statistics: &Statistics) -> Vec<Option<usize>> {
    let offers: Vec<Offer> = chosen.iter().map(|view| Offer::of(&view.candidate.block)).collect();
    let is_cheap = |view: &Priced| {
        let tables = view.candidate.block.tables().into_iter().map(|table| statistics.table_rows(table));
        view.candidate.rolling().is_none() && view.rows <= LARGEST_SHARE * tables.fold(0.0, f64::max)
    };
    let parent_of = |child: &&Priced| {
        let matchers: Vec<Matcher> = child.candidate.block.descendants().into_iter().map(Matcher::new).collect();
        let serves = |&at: &usize| {
            let answers =
                |own: &Matcher| own.may_take(&offers[at]) && own.answer(&chosen[at].candidate.block).is_some();
            chosen[at].rows > child.rows && matchers.iter().any(answers) && is_cheap(chosen[at])
        };
        (0..chosen.len()).filter(serves).min_by(|a, b| chosen[*a].rows.total_cmp(&chosen[*b].rows))
    };
    chosen.iter().map(parent_of).collect()
}
