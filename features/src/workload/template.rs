//! Queries that differ only in their literals, and which of those literals never change.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use precast_plan::{Block, Column, Expr, Input, Labels, MeasuredStage, Query, Site, Source, hash_pair};

use super::choices::{Choices, outline};
use super::churn::Churn;
use super::column_name::column_name;
use super::executions::{Sample, Workload, in_use};
use super::moving_filter::MovingFilter;
use super::observation::Observation;
use super::origin::Origin;
use super::partition_range::tests_partition;
use super::usage::Usage;

/// A template that ran this often is a report of its own, whatever resembles it.
const ESTABLISHED_RUNS: usize = 3;

pub struct Template {
    pub fingerprint: u64,
    /// Of its newest run.
    pub label: String,
    pub executions: usize,
    /// Runs expected within the horizon.
    pub frequency: f64,
    /// A user saved it in a file.
    pub(crate) saved: bool,
    /// Newest first.
    pub runs: Vec<Run>,
    /// The hashes of the expressions and blocks that every run has.
    constant: BTreeSet<u64>,
    pub(crate) choices: Choices,
    pub moving_filter: Option<MovingFilter>,
}

impl Template {
    /// The outermost block of its newest run.
    pub fn root(&self) -> Option<&Block> {
        Some(&self.runs.first()?.sites.first()?.block)
    }

    /// One execution, expected once.
    pub fn of_one_run(observation: &Observation) -> Template {
        let query = observation.query();
        let sites = query.map(Query::sites).unwrap_or_default();
        Template {
            fingerprint: query.map_or(0, |query| query.root.fingerprints.template),
            label: String::new(),
            executions: 1,
            frequency: 1.0,
            saved: false,
            runs: vec![Run { sites, task_ms: observation.task_ms, cpu_ms: None, stages: Vec::new(), rewritten: false }],
            constant: BTreeSet::new(),
            choices: Choices::default(),
            moving_filter: None,
        }
    }

    /// For runs that are still to come: a moving filter then stands at its first bound.
    pub fn rewind(&mut self) {
        self.moving_filter.iter_mut().for_each(|moving_filter| moving_filter.from = moving_filter.earliest.clone());
    }

    /// Those of its newest run.
    pub(crate) fn blocks(&self) -> impl Iterator<Item = &Block> {
        self.runs.iter().take(1).flat_map(|run| &run.sites).map(|site| &*site.block)
    }

    pub fn recurs(&self) -> bool {
        self.saved || self.executions > 1
    }
}

pub struct Run {
    pub sites: Vec<Site>,
    pub task_ms: f64,
    pub cpu_ms: Option<f64>,
    pub stages: Vec<MeasuredStage>,
    pub rewritten: bool,
}

pub fn templates(workload: &Workload, usage: &Usage, churn: &Churn) -> Vec<Template> {
    let mut ranges: HashMap<u64, Vec<_>> = HashMap::new();
    for record in workload.executions().filter(|record| !record.ranges.is_empty()) {
        let run = (record.seen.start_ms, &record.ranges[..]);
        record.template.into_iter().for_each(|template| ranges.entry(template).or_default().push(run));
    }
    let template = |(&fingerprint, samples): (&u64, &Vec<Sample>)| {
        let totals = usage.get(&(fingerprint, fingerprint))?;
        let run = |sample: &Sample| Run {
            sites: sample.query.sites(),
            task_ms: sample.task_ms,
            cpu_ms: sample.cpu_ms,
            stages: sample.stages.clone(),
            rewritten: sample.rewritten,
        };
        let runs: Vec<Run> = in_use(samples).map(run).collect();
        let saved = in_use(samples)
            .any(|sample| workload.records.get(&sample.key).is_some_and(|r| r.seen.origin == Origin::SqlFile));
        let shared = runs.iter().map(hashes).reduce(|all, next| &all & &next)?;
        let moving_filter =
            ranges.remove(&fingerprint).and_then(|runs| MovingFilter::find(runs, &samples.first()?.query, churn));
        let moving = moving_filter
            .as_ref()
            .zip(runs.first())
            .map(|(moving_filter, run)| moving_hashes(run, &moving_filter.column));
        let constant = if runs.len() > 1 { &shared - &moving.unwrap_or_default() } else { BTreeSet::new() };
        Some(Template {
            fingerprint,
            label: samples.first()?.label.clone(),
            executions: totals.executions,
            frequency: totals.frequency,
            saved,
            runs,
            constant,
            choices: Choices::default(),
            moving_filter,
        })
    };
    let mut templates: Vec<Template> = workload.samples.iter().filter_map(template).collect();
    find_choices(&mut templates);
    templates
}

fn hashes(run: &Run) -> BTreeSet<u64> {
    let mut found = BTreeSet::new();
    for block in run.sites.iter().flat_map(Site::forms) {
        let labels = Labels::new(block, false);
        found.insert(block.fingerprints.exact);
        found.extend(block.inputs.iter().map(|input| input.source.identity()));
        for expr in block.exprs().filter(|expr| expr.has_literal()) {
            expr.visit(&mut |part| {
                if !part.args().is_empty() {
                    found.insert(hash_pair(block.fingerprints.template, labels.of_expr(part)));
                }
            });
        }
    }
    found
}

/// Those of the [`hashes`] that the next partition will change, though the runs kept may all be of one day.
fn moving_hashes(run: &Run, column: &str) -> BTreeSet<u64> {
    let is_moving = |block: &Block, filter: &Expr| tests_partition(block, filter, column);
    let moves = |block: &Block| block.descendants().iter().any(|own| own.filters.iter().any(|f| is_moving(own, f)));
    let mut found = BTreeSet::new();
    for block in run.sites.iter().flat_map(Site::forms).filter(|block| moves(block)) {
        let labels = Labels::new(block, false);
        let filters = block.filters.iter().filter(|filter| is_moving(block, filter));
        found.extend(filters.map(|filter| hash_pair(block.fingerprints.template, labels.of_expr(filter))));
        let sources = block.inputs.iter().map(|input| &input.source);
        found.extend(sources.filter(|source| source.blocks().iter().any(|b| moves(b))).map(Source::identity));
        found.insert(block.fingerprints.exact);
    }
    found
}

/// Tells what in one block of a template is the same from run to run.
pub(crate) struct Stability<'a> {
    template: &'a Template,
    block: &'a Block,
    /// Looked up once, as the search for views asks again and again.
    constant: BTreeSet<&'a Expr>,
}

impl<'a> Stability<'a> {
    pub fn new(template: &'a Template, block: &'a Block) -> Stability<'a> {
        let labels = Labels::new(block, false);
        let mut constant = BTreeSet::new();
        for expr in block.exprs().filter(|expr| expr.has_literal()) {
            expr.visit(&mut |part| {
                if template.constant.contains(&hash_pair(block.fingerprints.template, labels.of_expr(part))) {
                    constant.insert(part);
                }
            });
        }
        // One run tells nothing, but a test of whether a total is above zero is seldom a parameter.
        if template.runs.len() == 1 {
            constant.extend(block.filters.iter().filter(|filter| tests_totals_for_zero(block, filter)));
        }
        Stability { template, block, constant }
    }

    pub fn with_fixed(mut self, filters: &'a [Expr]) -> Stability<'a> {
        self.constant.extend(filters);
        self
    }

    pub fn of_expr(&self, expr: &Expr) -> bool {
        expr.is_storable() && (self.constant.contains(expr) || !has_parameter(expr))
    }

    pub fn of_input(&self, input: &Input) -> bool {
        let blocks = input.source.blocks();
        let unchanged = self.template.constant.contains(&input.source.identity())
            || !blocks.iter().any(|block| is_parameterized(block));
        input.source.table().is_some()
            || (unchanged && is_printable(input) && !blocks.iter().any(|b| self.has_choice(b)))
    }

    pub fn of_block(&self) -> bool {
        let unchanged =
            self.template.constant.contains(&self.block.fingerprints.exact) || !is_parameterized(self.block);
        unchanged && !self.has_choice(self.block)
    }

    fn has_choice(&self, block: &Block) -> bool {
        block.descendants().into_iter().any(|block| self.template.choices.are_in(block))
    }
}

fn tests_totals_for_zero(block: &Block, filter: &Expr) -> bool {
    let is_nested = |column: &&Column| column_name(block, column).is_none();
    match filter.as_call() {
        Some(("or" | "and", parts)) => parts.iter().all(|part| tests_totals_for_zero(block, part)),
        Some((">", [total, Expr::Literal(bound)])) => bound.units() == Some(0) && total.columns().iter().all(is_nested),
        _ => false,
    }
}

fn is_printable(input: &Input) -> bool {
    let blocks = input.source.blocks();
    !matches!(input.source, Source::Opaque { .. }) && blocks.iter().all(|block| block.to_sql().is_ok())
}

/// Whether a comparison holds a constant. Those are what parameters fill; the constants of
/// `count(1)`, `round(x, 2)` or `coalesce(x, 0)` belong to the query's logic.
pub(crate) fn has_parameter(expr: &Expr) -> bool {
    expr.any(&|part| {
        let compares = |name| {
            matches!(
                name,
                "=" | "<=>"
                    | "<"
                    | "<="
                    | ">"
                    | ">="
                    | "in"
                    | "like"
                    | "rlike"
                    | "startswith"
                    | "endswith"
                    | "contains"
                    | "datediff"
            )
        };
        part.as_call().is_some_and(|(name, _)| compares(name)) && part.has_literal()
    })
}

fn is_parameterized(block: &Block) -> bool {
    block.descendants().iter().any(|block| block.exprs().any(has_parameter))
}

/// Sets each template's choices.
fn find_choices(templates: &mut [Template]) {
    let mut reports: BTreeMap<u64, Vec<&mut Template>> = BTreeMap::new();
    for template in templates.iter_mut().filter(|template| !template.saved) {
        reports.entry(outline(template.blocks())).or_default().push(template);
    }
    for variants in reports.into_values().filter(|variants| variants.len() > 1) {
        let all: Vec<Choices> = variants.iter().map(|variant| Choices::of(variant.blocks())).collect();
        for (variant, parts) in
            variants.into_iter().zip(&all).filter(|(variant, _)| variant.executions < ESTABLISHED_RUNS)
        {
            variant.choices = parts.not_in_all(&all);
        }
    }
}
