//! The query model: executions, blocks, and whether a view answers a block.

mod execution;

pub use execution::{Execution, ExecutionKey, MeasuredOperator, ReportedPlan, Status};
