#![cfg(test)]

mod backtest;
mod benchmark_logs;
mod changes;
mod days;
mod learning;
mod measuring;
mod merges;
#[path = "../../../tests/needs.rs"]
mod needs;
mod queries;
mod shop;
