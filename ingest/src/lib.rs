//! Turns Spark's events, from event logs or Kafka, into executions.
//!
//! A line becomes an `Event`; an `Application` joins the events of one application; `measure`
//! gives each operator of a finished execution its metrics.

mod application;
mod codec;
mod event;
mod json;
mod kafka;
mod lines;
mod logs;
mod measure;
mod plan_info;
mod read;
mod report;

pub use kafka::{KafkaError, KafkaSettings, Progress, Shipper, TopicReader};
pub use logs::{Inputs, Log, find_inputs};
pub use read::{in_parallel, read_executions, read_log};
pub use report::{Counts, Place, Problem, Report};
