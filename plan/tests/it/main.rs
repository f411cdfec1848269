#![cfg(test)]

mod bounds;
mod cases;
mod dialects;
mod fingerprints;
mod limits;
mod plan_text;
mod scripts;
mod sql;
mod strip;
mod writes;

use precast_plan::{Query, Schema};

const SCHEMA: &str = include_str!("../../../testdata/rewrite-cases/schema.sql");

fn schema() -> Schema {
    let mut schema = Schema::default();
    schema.add_ddl(SCHEMA).unwrap();
    schema
}

#[track_caller]
fn query(sql: &str) -> Query {
    Query::of_sql(sql, &schema()).unwrap()
}

/// The query as it is printed, on one line.
fn printed(query: &Query) -> String {
    query.root.to_sql().unwrap().split_whitespace().collect::<Vec<_>>().join(" ")
}
