//! The views worth considering.

mod alternatives;
mod bands;
mod baselines;
mod draft;
mod effort;
mod generalize;
mod lifted;
mod literal_odds;
mod merge;
mod needs;
mod search;
mod slicing;
mod work;

use std::collections::BTreeSet;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use precast_model::ViewShape;
use precast_plan::{Block, Column, Expr, Kind, Output, Schema, hash_text, read_view};

use self::alternatives::Alternatives;
pub use self::baselines::{exact_repeats, filter_unions};
use self::draft::Draft;
use self::effort::Effort;
pub use self::literal_odds::{LiteralOdds, ViewOdds};
pub use self::slicing::Slicing;
pub use self::work::{Operators, aggregations};
use crate::statistics::{PartitionWindow, Statistics};
use crate::workload::{Stability, Template};

/// A view of more nested blocks is not worth the time to study, print and plan it.
const MOST_NESTED_BLOCKS: usize = 200;
/// A view of the first rows must be rebuilt at each change, so it is offered only where all would be this many.
const MANY_ROWS: f64 = 100_000.0;
/// With each latest row, the build stores its key and what ranked it.
const RANKING_BYTES: f64 = 10.0;

#[derive(Debug, Clone)]
pub struct Candidate {
    /// A legal table name that follows from the SQL, and from the column that it rolls by.
    pub id: String,
    pub sql: String,
    pub block: Block,
    pub shape: ViewShape,
    pub slicing: Option<Slicing>,
    /// What it was made from, with a hash of that draft's core.
    draft: Option<(u64, Draft)>,
}

/// A view of earlier advice, as the store has it.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Definition {
    pub id: String,
    pub sql: String,
    /// Its name for the partition column that it rolls by.
    pub rolling_column: Option<String>,
}

impl Definition {
    /// Whether its id follows from what is known of it, as that of a rolling view does not from its SQL alone.
    pub fn is_complete(&self) -> bool {
        self.id.ends_with(&format!("_{:012x}", definition_hash(&self.sql, self.rolling_column.as_deref())))
    }

    /// The column of a table that it rolls by. `view` is its SQL, read.
    pub fn rolls_by<'a>(&self, view: &'a Block) -> Option<&'a Column> {
        view.output(self.rolling_column.as_ref()?)?.expr.as_column()
    }
}

/// Views that outlive the literals of the templates, estimated at no more than `most_bytes`.
pub fn generalized(templates: &[Template], statistics: &Statistics, most_bytes: f64) -> Vec<Candidate> {
    let (mut drafts, mut wholes) = (Vec::new(), Vec::new());
    let alternatives = Alternatives::gather(templates);
    let mut step = Effort::of_a_step();
    for (done, template) in templates.iter().enumerate() {
        let mut effort = step.share(templates.len() - done);
        let Some(run) = template.runs.iter().min_by_key(|run| run.rewritten) else { continue };
        let mut seen = BTreeSet::new();
        let blocks = run.sites.iter().map(|site| &*site.block).filter(|block| seen.insert(block.fingerprints.exact));
        // The innermost are kept, since they read the tables.
        let mut blocks: Vec<&Block> = blocks.filter(|block| block.descendants().len() <= MOST_NESTED_BLOCKS).collect();
        blocks.drain(..blocks.len().saturating_sub(MOST_NESTED_BLOCKS));
        for block in blocks {
            let stability = Stability::new(template, block);
            let mut found =
                search::drafts(&alternatives.widen(block, &template.choices), &stability, statistics, &mut effort);
            found.extend(bands::drafts(block, template, statistics, &mut effort));
            let found = found.into_iter().map(|draft| draft.maintainable(statistics, most_bytes));
            drafts.extend(found.map(|draft| draft.within(statistics.windows_of(block))));
            // Drafts cover every other kind of block, in a form that more queries can use.
            if block.has_window() && stability.of_block() {
                wholes.extend(Candidate::whole(block, statistics));
            }
            if block.top.is_some() && statistics.output_rows(block) > MANY_ROWS && stability.of_block() {
                wholes.extend(Candidate::first_rows(block, statistics));
            }
        }
        for site in &run.sites {
            let (found, whole) = lifted::of(site, template, statistics, &mut effort);
            drafts.extend(found);
            wholes.extend(whole.and_then(|block| Candidate::whole(&block, statistics)));
        }
        step.take_back(effort);
    }
    let mut drafts = merge::with_merges(drafts, statistics, most_bytes);
    let keyed = drafts.iter().filter_map(|draft| draft.by_partition(statistics));
    drafts.extend(keyed.filter(|draft| draft.shape(statistics).bytes() <= most_bytes).collect::<Vec<_>>());
    let candidates = drafts.iter().filter_map(|draft| Candidate::of_draft(draft, statistics));
    candidates.filter(|candidate| candidate.may_be_small(statistics)).chain(wholes).collect()
}

/// The window of a view that rolls by `column`. `None` where it answers no query that has one.
fn window_of<'a>(view: &Block, column: &Column, statistics: &'a Statistics) -> Option<&'a PartitionWindow> {
    statistics.reach(view, &view.input(column.input)?.source.table()?.name).filter(|own| own.column == column.name)
}

impl Candidate {
    fn new(
        mut block: Block,
        shape: ViewShape,
        window: Option<&PartitionWindow>,
        statistics: &Statistics,
    ) -> Option<Candidate> {
        let nested = block.descendants();
        let groups_by_a_map = |own: &&Block| own.keys().iter().any(|key| own.kind_of(key) == Kind::Map);
        if nested.len() > MOST_NESTED_BLOCKS
            || nested.iter().any(groups_by_a_map)
            || block.tables().into_iter().any(is_advised_view)
        {
            return None;
        }
        let sql = block.to_sql().ok().filter(|_| !block.outputs.is_empty())?;
        block.stamp();
        let slicing = Slicing::of(&mut block, window, statistics);
        let rolling_output = slicing.as_ref().filter(|own| own.from.is_some()).map(|own| &*own.output);
        let inputs = block.descendants().into_iter().flat_map(|block| &block.inputs);
        let largest =
            inputs.filter(|input| input.source.table().is_some()).max_by_key(|input| statistics.rows(input) as u64);
        // A window may be smaller than a dimension on one day and larger on the next.
        let named_after = window.map_or(&largest?.source.table()?.name, |window| &window.table);
        let id = format!("mv_{}_{:012x}", stem(named_after), definition_hash(&sql, rolling_output));
        Some(Candidate { id, sql, block, shape, slicing, draft: None })
    }

    fn of_draft(draft: &Draft, statistics: &Statistics) -> Option<Candidate> {
        let mut block = draft.block();
        let rolling = match &draft.rolling {
            Some((column, _)) => Some((column, window_of(&block, column, statistics)?)),
            None => None,
        };
        let mut shape = statistics.shape_within(&block, draft.rows, rolling);
        if block.grouping.is_none() && slicing::latest_rows(&block).is_some() {
            shape.row_bytes += RANKING_BYTES;
        }
        statistics.order_joins(&mut block);
        let candidate = Candidate::new(block, shape, rolling.map(|(_, window)| window), statistics)?;
        let draft = Some((BuildHasherDefault::<DefaultHasher>::default().hash_one(draft.core()), draft.clone()));
        Some(Candidate { draft, ..candidate })
    }

    /// Whether both are of the same join, so that one view could serve in place of the two.
    pub fn can_merge(&self, other: &Candidate) -> bool {
        self.draft.as_ref().zip(other.draft.as_ref()).is_some_and(|(ours, theirs)| ours.0 == theirs.0)
    }

    pub fn merged(&self, other: &Candidate, statistics: &Statistics) -> Option<Candidate> {
        let (ours, theirs) = self.draft.as_ref().zip(other.draft.as_ref()).filter(|_| self.can_merge(other))?;
        Candidate::of_draft(&ours.1.merge(&theirs.1), statistics)
            .filter(|merged| !merged.is_near_copy(merged.shape.likely_rows(), statistics))
    }

    /// A block as it stands, whose rows were measured.
    fn whole(block: &Block, statistics: &Statistics) -> Option<Candidate> {
        Candidate::first_rows(&Block { top: None, ..block.clone() }, statistics)
    }

    /// The same, with its ORDER BY and LIMIT.
    fn first_rows(block: &Block, statistics: &Statistics) -> Option<Candidate> {
        let rows = statistics.output_rows(block).min(block.top.as_ref().map_or(f64::INFINITY, |top| top.rows as f64));
        let shape = ViewShape { rows, most_rows: rows, ..statistics.shape(block, statistics.block_rows(block)) };
        let named = |(position, output): (usize, &Output)| {
            Output::new(&format!("{}_{position}", output.expr.suggested_name()), output.expr.clone())
        };
        let outputs = block.outputs.iter().enumerate().map(named).collect();
        Candidate::new(Block { outputs, ..block.clone() }, shape, None, statistics)
    }

    /// Most of one table's rows are no cheaper to read from a view.
    pub fn is_near_copy(&self, rows: f64, statistics: &Statistics) -> bool {
        matches!(&self.block.inputs[..], [only] if only.source.table().is_some() && rows > 0.7 * statistics.scanned_rows(only))
    }

    fn may_be_small(&self, statistics: &Statistics) -> bool {
        !self.is_near_copy(self.shape.hopeful_rows().unwrap_or(self.shape.likely_rows()), statistics)
    }

    /// A view that was built from earlier advice. `None` for a rolling one whose queries have ceased.
    pub fn built(definition: &Definition, statistics: &Statistics) -> Option<Candidate> {
        let Definition { id, sql, .. } = definition;
        // It may hold a column that no query in the window reads.
        let mut block = read_view(sql, &statistics.schema).or_else(|_| read_view(sql, &Schema::default())).ok()?;
        let column = definition.rolls_by(&block).cloned();
        let rolling = match &column {
            Some(column) => Some((column, window_of(&block, column, statistics)?)),
            None => None,
        };
        let shape = statistics.shape_within(&block, statistics.block_rows(&block), rolling);
        let slicing = Slicing::of(&mut block, rolling.map(|(_, window)| window), statistics);
        Some(Candidate { id: id.into(), sql: sql.into(), block, shape, slicing, draft: None })
    }

    /// Columns of few values come first: filters on them skip most row groups, and they pack best.
    pub fn sort_order(&self, statistics: &Statistics) -> Vec<String> {
        let is_sortable = |output: &Output| {
            output.expr.aggregates().is_empty()
                && !output.expr.any(&Expr::is_window)
                && !matches!(self.block.kind_of(&output.expr), Kind::Nested | Kind::Map)
                && self.partition_by() != Some(&output.name)
        };
        let counted =
            statistics.output_values(&self.block).into_iter().map(|values| values as u64).zip(&self.block.outputs);
        let mut keys: Vec<(u64, &Output)> = counted.filter(|(_, output)| is_sortable(output)).collect();
        keys.sort_by_key(|(values, _)| *values);
        keys.into_iter().map(|(_, output)| output.name.to_string()).collect()
    }
}

/// The last word of a table's name or path.
fn stem(table: &str) -> String {
    let last = table.trim_end_matches('`').rsplit(if table.contains('/') { '/' } else { '.' }).next().unwrap_or(table);
    let legal = last
        .chars()
        .filter(|c| *c != '`')
        .map(|c| if c.is_ascii_alphanumeric() { c.to_ascii_lowercase() } else { '_' });
    legal.take(32).collect()
}

/// Without the listener, the log shows a rewritten query as one that reads such a table.
fn is_advised_view(table: &str) -> bool {
    let name = table.rsplit('.').next().unwrap_or(table).trim_matches('`');
    let hash = name.strip_prefix("mv_").and_then(|rest| rest.rsplit_once('_')).map_or("", |(_, hash)| hash);
    hash.len() == 12 && hash.bytes().all(|digit| digit.is_ascii_hexdigit())
}

/// What the id of a view is made from. It leaves out the bound, which moves.
fn definition_hash(sql: &str, rolling_output: Option<&str>) -> u64 {
    rolling_output.map_or_else(|| hash_text(sql), |output| hash_text(&format!("{sql}\nrolling {output}"))) >> 16
}
