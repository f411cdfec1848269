//! `precast ship`: replays event logs into Kafka.

use anyhow::bail;
use precast_ingest::{KafkaError, KafkaSettings, Shipper, find_inputs};

use crate::history::warn_of;
use crate::options::parse_property;
use crate::units::count;
use crate::{UsageError, tell};

pub(crate) const DEFAULT_TOPIC: &str = "precast-events";

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Event logs: a file, folder or glob, local or hdfs:// or s3://
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<String>,
    /// Kafka's bootstrap servers
    #[arg(long, env = "PRECAST_BROKERS", value_name = "HOST:PORT,...")]
    brokers: String,
    #[arg(long, env = "PRECAST_TOPIC", default_value = DEFAULT_TOPIC)]
    topic: String,
    /// A librdkafka setting (repeatable; one a line in the environment)
    #[arg(long = "kafka-property", short = 'X', value_name = "NAME=VALUE", value_parser = parse_property)]
    #[arg(env = "PRECAST_KAFKA_PROPERTIES", hide_env_values = true, value_delimiter = '\n')]
    properties: Vec<(String, String)>,
}

/// A property that librdkafka refuses is the user's mistake, not a failure.
pub(crate) fn kafka_error(error: KafkaError) -> anyhow::Error {
    match error {
        KafkaError::Property(_) => UsageError(error.to_string()).into(),
        KafkaError::Cluster { .. } => error.into(),
    }
}

pub(crate) fn run(args: Args) -> anyhow::Result<()> {
    let Args { paths, brokers, topic, properties } = args;
    let logs = find_inputs(&paths)?.logs;
    let none_found = || format!("no Spark event logs in {}", paths.join(", "));
    if logs.is_empty() {
        bail!(none_found());
    }
    let settings = KafkaSettings { brokers, topic: topic.clone(), properties: properties.into_iter().collect() };
    let mut shipper = Shipper::connect(settings).map_err(kafka_error)?;
    let mut shipped = 0u64;
    for log in &logs {
        let report = shipper.ship(log)?;
        warn_of(&report);
        shipped += u64::from(report.has_events());
    }
    let (sent, too_large) = shipper.finish()?;
    if shipped == 0 {
        bail!(none_found());
    }
    too_large.iter().for_each(|problem| tell(format_args!("warning: {problem}")));
    tell(format_args!("Sent {} of {} to {topic}.", count(sent, "event"), count(shipped, "log")));
    if !too_large.is_empty() {
        bail!("{} could not be sent", count(too_large.len() as u64, "event"));
    }
    Ok(())
}
