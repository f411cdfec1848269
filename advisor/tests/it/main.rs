#![cfg(test)]

mod benchmark_logs;
mod shop;
