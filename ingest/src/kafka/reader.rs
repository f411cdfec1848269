//! Reads every partition of a topic into executions.
//!
//! Offsets come from the caller's checkpoint, not from the consumer group, because only there
//! are they stored together with what was read.

use std::collections::BTreeMap;
use std::time::Duration;

use precast_plan::Execution;
use rdkafka::consumer::{CommitMode, Consumer, StreamConsumer};
use rdkafka::error::{KafkaResult, RDKafkaErrorCode};
use rdkafka::message::Headers;
use rdkafka::{Message as _, Offset, TopicPartitionList};
use serde::{Deserialize, Serialize};

use super::partition::{Message, Partition, Saved};
use super::{ATTEMPT_HEADER, KafkaError, KafkaSettings, REQUEST_TIMEOUT};
use crate::report::{Place, Report};

/// Where a reader can resume without losing or repeating an execution.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    topic: String,
    partitions: BTreeMap<i32, Saved>,
}

pub struct TopicReader {
    settings: KafkaSettings,
    consumer: StreamConsumer,
    partitions: BTreeMap<i32, Partition>,
    assigned: usize,
    latest_timestamp_ms: i64,
}

impl TopicReader {
    /// Needs a tokio runtime, and reads nothing before the first `refresh`.
    pub fn new(settings: KafkaSettings, group: &str) -> Result<Self, KafkaError> {
        let config = settings.client_config(&[
            ("group.id", group),
            ("enable.auto.commit", "false"),
            ("auto.offset.reset", "earliest"),
            // Offset requests queue behind a waiting fetch.
            ("fetch.wait.max.ms", "100"),
            ("fetch.queue.backoff.ms", "10"),
        ]);
        let consumer = config.create().map_err(|e| settings.error(e))?;
        Ok(Self { settings, consumer, partitions: BTreeMap::new(), assigned: 0, latest_timestamp_ms: 0 })
    }

    /// Call before the first `refresh`. Progress in another topic is ignored.
    pub fn resume(&mut self, progress: Progress) {
        if progress.topic == self.settings.topic {
            let saved = progress.partitions.into_iter();
            self.partitions = saved.map(|(number, saved)| (number, Partition::resume(number, saved))).collect();
        } else {
            tracing::warn!(before = progress.topic, "the topic has changed, so it is read from its start");
        }
    }

    /// Takes on new partitions and learns where each one ends. Blocks.
    pub fn refresh(&mut self) -> Result<(), KafkaError> {
        let topic = self.settings.topic.as_str();
        let metadata =
            self.consumer.fetch_metadata(Some(topic), REQUEST_TIMEOUT).map_err(|e| self.settings.error(e))?;
        let mut count = 0;
        for found in metadata.topics() {
            if let Some(error) = found.error() {
                return Err(self.settings.failure(format!("topic {topic}: {}", RDKafkaErrorCode::from(error))));
            }
            count = found.partitions().len();
        }
        self.assign(count).and_then(|()| self.learn_bounds()).map_err(|e| self.settings.error(e))
    }

    /// Waits for one message and gives the executions that it completes. Safe to cancel.
    pub async fn next(&mut self, report: &mut Report) -> Result<Vec<(Execution, Place)>, KafkaError> {
        let received = self.consumer.recv().await.map_err(|e| self.settings.error(e))?;
        let timestamp_ms = received.timestamp().to_millis().unwrap_or(self.latest_timestamp_ms);
        self.latest_timestamp_ms = self.latest_timestamp_ms.max(timestamp_ms);
        let attempt = received.headers().and_then(|all| all.iter().find(|header| header.key == ATTEMPT_HEADER)?.value);
        let message = Message {
            offset: received.offset(),
            timestamp_ms,
            key: received.key().unwrap_or_default(),
            attempt: attempt.unwrap_or_default(),
            payload: received.payload().unwrap_or_default(),
        };
        let partition = self.partitions.get_mut(&received.partition());
        Ok(partition.map(|partition| partition.accept(&message, report)).unwrap_or_default())
    }

    /// Gives up executions that began more than `age` before the latest message.
    pub fn expire(&mut self, age: Duration) -> Vec<(Execution, Place)> {
        let cutoff_ms = self.latest_timestamp_ms.saturating_sub(i64::try_from(age.as_millis()).unwrap_or(i64::MAX));
        // The end of an old execution may be waiting in a partition that is behind the others.
        let caught_up = self.partitions.values_mut().filter(|partition| partition.next_offset >= partition.end_offset);
        caught_up.flat_map(|partition| partition.expire(cutoff_ms)).collect()
    }

    pub fn progress(&self) -> Progress {
        let partitions = self.partitions.iter().map(|(&number, partition)| (number, partition.save()));
        Progress { topic: self.settings.topic.clone(), partitions: partitions.collect() }
    }

    /// Tells the consumer group of progress that is safely stored, for tools that watch lag.
    pub fn commit(&self, progress: &Progress) -> Result<(), KafkaError> {
        let offsets = progress.partitions.iter().map(|(&number, saved)| (number, Offset::Offset(saved.offset)));
        let commit = self.list(offsets).and_then(|list| self.consumer.commit(&list, CommitMode::Async));
        commit.map_err(|e| self.settings.error(e))
    }

    /// Each partition's end, as of the last `refresh`.
    pub fn end_offsets(&self) -> BTreeMap<i32, i64> {
        self.partitions.iter().map(|(&number, partition)| (number, partition.end_offset)).collect()
    }

    pub fn has_reached(&self, offsets: &BTreeMap<i32, i64>) -> bool {
        self.partitions.iter().all(|(number, partition)| offsets.get(number) <= Some(&partition.next_offset))
    }

    /// The unread messages of each partition.
    pub fn lag(&self) -> impl Iterator<Item = (i32, i64)> {
        self.partitions
            .iter()
            .map(|(&number, partition)| (number, (partition.end_offset - partition.next_offset).max(0)))
    }

    pub fn open_executions(&self) -> usize {
        self.partitions.values().map(|partition| partition.open_offsets().count()).sum()
    }

    fn list(&self, offsets: impl Iterator<Item = (i32, Offset)>) -> KafkaResult<TopicPartitionList> {
        let mut list = TopicPartitionList::new();
        for (number, offset) in offsets {
            list.add_partition_offset(&self.settings.topic, number, offset)?;
        }
        Ok(list)
    }

    fn assign(&mut self, count: usize) -> KafkaResult<()> {
        if count <= self.assigned {
            return Ok(());
        }
        self.partitions.retain(|&number, _| usize::try_from(number).is_ok_and(|number| number < count));
        let mut offsets = Vec::new();
        for number in (0..).take(count).skip(self.assigned) {
            let partition =
                self.partitions.entry(number).or_insert_with(|| Partition::resume(number, Saved::default()));
            offsets.push((number, Offset::Offset(partition.next_offset)));
        }
        self.consumer.incremental_assign(&self.list(offsets.into_iter())?)?;
        self.assigned = count;
        Ok(())
    }

    fn learn_bounds(&mut self) -> KafkaResult<()> {
        let ask = |bound| {
            let list = self.list(self.partitions.keys().map(|&number| (number, bound)))?;
            self.consumer.offsets_for_times(list, REQUEST_TIMEOUT)
        };
        let (starts, ends, positions) = (ask(Offset::Beginning)?, ask(Offset::End)?, self.consumer.position()?);
        for (&number, partition) in &mut self.partitions {
            let offset_in =
                |list: &TopicPartitionList| match list.find_partition(&self.settings.topic, number)?.offset() {
                    Offset::Offset(offset) => Some(offset),
                    _ => None,
                };
            // Deleted messages and transaction markers take up offsets but never arrive.
            let skipped_to = offset_in(&starts).max(offset_in(&positions));
            partition.next_offset = partition.next_offset.max(skipped_to.unwrap_or(0));
            partition.end_offset = offset_in(&ends).unwrap_or(partition.end_offset);
        }
        Ok(())
    }
}
