//! Templates that look like one report run with other columns or other aggregate functions.
//!
//! A report whose user picks the measure gives a new template for each choice, and tomorrow's may
//! be one that no log has shown. Its views are widened to the choices that are likely.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use precast_plan::{Block, Column, Expr, Kind, Op, Output, hash_pair, hash_text};

use crate::estimate::{ColumnName, column_name};
use crate::template::Template;

/// A template that ran this often is a report of its own, whatever resembles it.
const ESTABLISHED_RUNS: usize = 3;

/// The parts of a template that others of its family lack.
#[derive(Debug, Clone, Default)]
pub(crate) struct Choices {
    /// Read outside aggregates.
    pub columns: BTreeSet<ColumnName>,
    measured: BTreeSet<ColumnName>,
    functions: BTreeSet<Arc<str>>,
}

impl Choices {
    fn of(template: &Template) -> Choices {
        let mut parts = Choices::default();
        for block in blocks(template) {
            let names =
                |expr: &Expr| expr.columns().into_iter().filter_map(|c| column_name(block, c)).collect::<Vec<_>>();
            for expr in block.exprs() {
                parts.columns.extend(names(&expr.rewrite(&mut |part| part.is_aggregate().then(Expr::count_rows))));
            }
            for aggregate in block.aggregates() {
                parts.measured.extend(names(aggregate));
                parts.functions.extend(function(aggregate).cloned());
            }
        }
        parts
    }

    fn not_in_all(&self, family: &[Choices]) -> Choices {
        fn rare<T: Ord + Clone>(own: &Choices, family: &[Choices], of: fn(&Choices) -> &BTreeSet<T>) -> BTreeSet<T> {
            of(own).iter().filter(|part| family.iter().any(|other| !of(other).contains(part))).cloned().collect()
        }
        Choices {
            columns: rare(self, family, |parts| &parts.columns),
            measured: rare(self, family, |parts| &parts.measured),
            functions: rare(self, family, |parts| &parts.functions),
        }
    }

    /// Whether a block holds a choice, so that storing it as it stands would serve few runs.
    pub fn are_in(&self, block: &Block) -> bool {
        block.aggregates().into_iter().any(|aggregate| {
            function(aggregate).is_some_and(|name| self.functions.contains(name))
                || aggregate.columns().into_iter().any(|column| self.is_measure(block, column))
        })
    }

    fn is_measure(&self, block: &Block, column: &Column) -> bool {
        column_name(block, column).is_some_and(|name| self.measured.contains(&name))
    }
}

/// Sets each template's choices.
pub(crate) fn find_choices(templates: &mut [Template]) {
    let mut families: BTreeMap<u64, Vec<&mut Template>> = BTreeMap::new();
    for template in templates.iter_mut().filter(|template| !template.saved) {
        families.entry(outline(template)).or_default().push(template);
    }
    for family in families.into_values().filter(|family| family.len() > 1) {
        let all: Vec<Choices> = family.iter().map(|member| Choices::of(member)).collect();
        for (member, parts) in family.into_iter().zip(&all).filter(|(member, _)| member.executions < ESTABLISHED_RUNS) {
            member.choices = parts.not_in_all(&all);
        }
    }
}

fn blocks(template: &Template) -> impl Iterator<Item = &Block> {
    template.runs.iter().take(1).flat_map(|run| &run.sites).map(|site| &*site.block)
}

fn function(aggregate: &Expr) -> Option<&Arc<str>> {
    match aggregate {
        Expr::Apply(Op::Aggregate { name, distinct: false, .. }, _) if !aggregate.columns().is_empty() => Some(name),
        _ => None,
    }
}

/// The tables of each block, and how many keys it has.
fn outline(template: &Template) -> u64 {
    let of_block = |block: &Block| {
        let tables = block.inputs.iter().filter_map(|input| input.source.table());
        let tables = tables.fold(0, |sum: u64, table| sum.wrapping_add(hash_text(&table.name)));
        hash_pair(tables, block.keys().len() as u64)
    };
    blocks(template).map(of_block).fold(0, u64::wrapping_add)
}

/// What a choice might be next time.
pub(crate) struct Alternatives {
    /// Every column that some query aggregates.
    measures: BTreeMap<ColumnName, Kind>,
    /// Every function that is a choice in some family.
    functions: BTreeSet<Arc<str>>,
}

impl Alternatives {
    pub fn gather(templates: &[Template]) -> Alternatives {
        let mut measures = BTreeMap::new();
        for block in templates.iter().flat_map(blocks) {
            let columns = block.aggregates().into_iter().flat_map(Expr::columns);
            let kind = |column: &Column| block.kind_of(&Expr::Column(column.clone()));
            measures.extend(columns.filter_map(|column| Some((column_name(block, column)?, kind(column)))));
        }
        let functions = templates.iter().flat_map(|template| &template.choices.functions).cloned().collect();
        Alternatives { measures, functions }
    }

    /// The block with one more output for each alternative to a chosen measure or function.
    pub fn widen(&self, block: &Block, choices: &Choices) -> Block {
        let mut added = BTreeSet::new();
        for aggregate in block.aggregates() {
            for chosen in aggregate.columns().into_iter().filter(|column| choices.is_measure(block, column)) {
                added.extend(self.columns_like(block, chosen).map(|other| {
                    aggregate.map_columns(&|column| if column == chosen { other.clone() } else { column.clone() })
                }));
            }
            if let (Some(name), [value]) = (function(aggregate), aggregate.args())
                && choices.functions.contains(name)
                && matches!(block.kind_of(value), Kind::Integer | Kind::Decimal | Kind::Float)
            {
                added.extend(self.functions.iter().map(|other| Expr::aggregate(other, vec![value.clone()])));
            }
        }
        let added = added.into_iter().map(|expr| Output::new("", expr));
        Block { outputs: block.outputs.iter().cloned().chain(added).collect(), ..block.clone() }
    }

    fn columns_like(&self, block: &Block, column: &Column) -> impl Iterator<Item = Column> {
        let own = column_name(block, column).and_then(|name| self.measures.get_key_value(&name));
        let alike = self.measures.iter().filter(move |((table, _), kind)| {
            own.is_some_and(|((own_table, _), own_kind)| table == own_table && *kind == own_kind)
        });
        alike.map(|((_, name), _)| Column { input: column.input, name: name.clone() })
    }
}
