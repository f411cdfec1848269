//! The tables and views that SQL text may name.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use sqlparser::ast::{self};

use super::statements::Mentions;
use crate::catalog::{Catalog, Entry};
use crate::execution::DeclaredTable;
use crate::literal::Kind;
use crate::names::Name;
use crate::print::table_name;

pub(super) type Columns = Vec<(String, Kind)>;

/// A table that it lacks is taken to have whatever columns the text gives it.
#[derive(Debug, Clone, Default)]
pub struct Schema {
    /// Every event and file starts from these, so they are never copied for one.
    pub(super) shared: Arc<Definitions>,
    /// What one event or file adds.
    pub(super) own: Definitions,
    /// What USE named: a database, or a catalog and a database.
    pub(super) database: Vec<String>,
    pub(super) used_catalog: Option<String>,
    /// The line of a USE that could not be read, after which a bare name means nothing.
    pub(super) unread_use: Option<usize>,
    /// The names that a tool resolved for SQL text whose current database is not known.
    full_names: BTreeMap<String, String>,
    /// What DECLARE named.
    pub(super) variables: BTreeSet<String>,
    pub(crate) catalog: Arc<Catalog>,
}

#[derive(Debug, Clone, Default)]
pub(super) struct Definitions {
    pub tables: BTreeMap<String, Columns>,
    pub views: BTreeMap<String, View>,
}

#[derive(Debug, Clone)]
pub(super) struct View {
    pub query: ast::Query,
    pub mentions: Mentions,
}

impl Schema {
    pub fn set_catalog(&mut self, catalog: Catalog) {
        self.catalog = Arc::new(catalog);
    }

    /// Learns the columns that a scan showed.
    pub fn add_columns(&mut self, table: &crate::Table) {
        let known = Arc::make_mut(&mut self.shared).tables.entry(table.name.to_string()).or_default();
        for (name, kind) in &table.columns {
            match known.iter_mut().find(|(other, _)| **other == **name) {
                Some((_, before @ Kind::Unknown)) => *before = *kind,
                Some(_) => {}
                None => known.push((name.to_string(), *kind)),
            }
        }
    }

    /// Of a column that [`Schema::add_columns`] was given.
    pub fn kind_of(&self, table: &str, column: &str) -> Kind {
        let mut known = self.shared.tables.get(table).into_iter().flatten();
        known.find(|(name, _)| name == column).map_or(Kind::Unknown, |(_, kind)| *kind)
    }

    pub(crate) fn with_tables(&self, tables: &[DeclaredTable]) -> Schema {
        let mut schema = self.clone();
        for table in tables {
            let name = table_name(table.name.iter().map(String::as_str));
            let bare = table_name(table.name.last().map(String::as_str));
            let typed = |(column, data_type): &(String, String)| (column.folded(), Kind::of_type(data_type));
            if !table.columns.is_empty() {
                schema.own.tables.insert(bare.clone(), table.columns.iter().map(typed).collect());
                schema.own.tables.insert(name.clone(), table.columns.iter().map(typed).collect());
            }
            schema.full_names.insert(bare, name);
        }
        schema
    }

    pub(super) fn qualify(&self, parts: &[String]) -> String {
        let missing = match (parts.len(), self.database.len()) {
            (1, all) => all,
            (2, 2) => 1,
            _ => 0,
        };
        table_name(self.database[..missing].iter().chain(parts).map(String::as_str))
    }

    pub(super) fn full_name<'a>(&'a self, name: &'a str) -> &'a str {
        self.full_names.get(name).map_or(name, String::as_str)
    }

    /// A name without a database means the catalog's table of that name, if there is only one.
    pub(super) fn listed(&self, name: &str) -> Option<&Entry> {
        let name = self.full_name(name);
        self.catalog.named(name).or_else(|| self.catalog.only_one_called(name))
    }

    pub(super) fn columns(&self, qualified: &str, parts: &[String]) -> Option<&Columns> {
        self.find(|definitions| &definitions.tables, qualified, parts)
    }

    pub(super) fn view(&self, parts: &[String]) -> Option<&View> {
        self.find(|definitions| &definitions.views, &self.qualify(parts), parts)
    }

    /// DDL is often written without the database that queries name.
    fn find<T>(&self, of: fn(&Definitions) -> &BTreeMap<String, T>, qualified: &str, parts: &[String]) -> Option<&T> {
        let named = |name: &str| of(&self.own).get(name).or_else(|| of(&self.shared).get(name));
        named(qualified).or_else(|| named(&table_name(parts.last().map(String::as_str))))
    }
}
