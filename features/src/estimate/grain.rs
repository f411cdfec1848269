//! Bounds on groups from aggregations that really ran.
//!
//! Keys are often far from independent: the lines of an order share its customer, day and store.
//! Only a measured aggregation shows that, and it bounds every grouping by the same or coarser keys.

use std::collections::BTreeSet;
use std::sync::Arc;

use precast_plan::{Block, Classes, Column, Expr, Input, InputId, JoinKind};

use super::Statistics;
use super::distinct::{ColumnName, allowed_values, column_name};

/// A dimension's column with at least this share of its key's values stands for the key.
const NEARLY_A_KEY: f64 = 0.5;

/// A column, with the column of the fact table through which it is reached.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Reached {
    through: Arc<str>,
    /// `None` for the fact's column itself, which determines all that is reached through it.
    column: Option<ColumnName>,
}

#[derive(Debug, PartialEq)]
pub(super) struct Grain {
    keys: BTreeSet<Reached>,
    groups_per_row: f64,
}

/// A block seen as one fact table and the dimensions around it.
pub(super) struct Star<'a> {
    block: &'a Block,
    pub fact: &'a Input,
    /// For each dimension, the fact's column that leads to it and its own join column.
    paths: Vec<(Column, Column)>,
    classes: Classes,
}

impl<'a> Star<'a> {
    pub fn of(block: &'a Block, statistics: &Statistics) -> Option<Star<'a>> {
        let classes = Classes::of(&block.filters);
        // A dimension may have more rows than the fact, but it is joined by a unique column.
        let is_unique = |input: &Input| {
            classes.iter().flatten().any(|column| column.input == input.id && statistics.is_unique(block, column))
        };
        let inner = block.inputs.iter().filter(|input| input.join == JoinKind::Inner);
        let fact = inner.max_by_key(|input| (!is_unique(input), statistics.rows(input) as u64))?;
        let mut paths: Vec<(Column, Column)> = Vec::new();
        let mut frontier: Vec<(InputId, Option<Column>)> = vec![(fact.id, None)];
        while let Some((id, through)) = frontier.pop() {
            for class in classes.iter() {
                let Some(own) = class.iter().find(|column| column.input == id) else { continue };
                for other in class {
                    if other.input != fact.id && paths.iter().all(|(_, key)| key.input != other.input) {
                        let through = through.clone().unwrap_or_else(|| own.clone());
                        frontier.insert(0, (other.input, Some(through.clone())));
                        paths.push((through, other.clone()));
                    }
                }
            }
        }
        Some(Star { block, fact, paths, classes })
    }

    /// The column as the fact table has it, if it does.
    pub fn on_fact<'c>(&'c self, column: &'c Column) -> &'c Column {
        let twin = self.classes.class_of(column).and_then(|class| class.iter().find(|twin| twin.input == self.fact.id));
        twin.unwrap_or(column)
    }

    /// The fact's column that leads to a dimension, and the dimension's own join column.
    pub fn path(&self, dimension: InputId) -> Option<&(Column, Column)> {
        self.paths.iter().find(|(_, key)| key.input == dimension)
    }

    /// The dimensions that are joined on this column itself.
    pub fn paths_from<'c>(&'c self, column: &'c Column) -> impl Iterator<Item = InputId> + 'c {
        let direct = move |key: &Column| self.classes.class_of(key).is_some_and(|class| class.contains(column));
        self.paths.iter().filter(move |(_, key)| key.input != column.input && direct(key)).map(|(_, key)| key.input)
    }

    fn reach(&self, column: &Column) -> Option<Reached> {
        let column = self.on_fact(column);
        if column.input == self.fact.id {
            return Some(Reached { through: column.name.clone(), column: None });
        }
        Some(Reached {
            through: self.path(column.input)?.0.name.clone(),
            column: Some(column_name(self.block, column)?),
        })
    }
}

impl Statistics {
    pub(super) fn learn_grains(&mut self, grouped: &[&Block]) {
        for block in grouped {
            let Some((table, grain)) = self.grain(block) else { continue };
            let known = self.grains.entry(table).or_default();
            // Of the runs of one aggregation, the one with the most groups a row is the safest.
            match known.iter_mut().find(|known| known.keys == grain.keys) {
                Some(known) => known.groups_per_row = known.groups_per_row.max(grain.groups_per_row),
                None => known.push(grain),
            }
        }
    }

    fn grain(&self, block: &Block) -> Option<(Arc<str>, Grain)> {
        let star = Star::of(block, self)?;
        let (rows, groups) =
            block.joined_rows.zip(block.rows).filter(|(rows, _)| *rows >= 1000.0 && *rows <= self.rows(star.fact))?;
        let mut keys = BTreeSet::new();
        for column in block.keys().iter().filter_map(Expr::as_column) {
            keys.extend(star.reach(column));
            let Some((through, _)) = star.path(column.input) else { continue };
            let count =
                |column| self.distinct(block, column).filter(|known| !known.from_groups).map(|known| known.count);
            if count(column).zip(count(through)).is_some_and(|(own, key)| own >= NEARLY_A_KEY * key) {
                keys.extend(star.reach(through));
            }
        }
        // A column that the filters hold to one value might as well have been a key.
        let pinned = allowed_values(block.filters.iter()).into_iter().filter(|(_, values)| *values == 1.0);
        keys.extend(pinned.filter_map(|(column, _)| star.reach(column)));
        Some((star.fact.source.table()?.name.clone(), Grain { keys, groups_per_row: groups / rows }))
    }

    /// The fewest groups that a measured grain allows. `domain` counts the values of keys beyond it.
    pub(super) fn grain_bound(
        &self,
        star: &Star,
        keys: &[&Column],
        rows: f64,
        domain: impl Fn(&[&Column]) -> f64,
    ) -> f64 {
        let reached: Vec<Option<Reached>> = keys.iter().map(|column| star.reach(column)).collect();
        let grains = star.fact.source.table().and_then(|table| self.grains.get(&table.name));
        let mut bound = rows;
        for grain in grains.into_iter().flatten() {
            let within = |key: &Reached| {
                grain.keys.contains(key) || grain.keys.contains(&Reached { column: None, ..key.clone() })
            };
            let groups = grain.groups_per_row * self.rows(star.fact).max(rows);
            if groups < bound {
                let beyond = keys.iter().zip(&reached).filter(|(_, key)| !key.as_ref().is_some_and(within));
                let beyond: Vec<&Column> = beyond.map(|(column, _)| *column).collect();
                if beyond.len() < keys.len() {
                    bound = bound.min(groups * domain(&beyond));
                }
            }
        }
        bound
    }
}
