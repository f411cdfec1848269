//! Sends the lines of event logs to a topic.

use std::sync::mpsc;
use std::time::Duration;

use rdkafka::error::{KafkaError as ClientError, RDKafkaErrorCode};
use rdkafka::message::{DeliveryResult, Header, OwnedHeaders};
use rdkafka::producer::{BaseRecord, Producer, ProducerContext, ThreadedProducer};
use rdkafka::{ClientContext, util::Timeout};

use super::{ATTEMPT_HEADER, KafkaError, KafkaSettings, REQUEST_TIMEOUT};
use crate::event::{self, Event, Kind};
use crate::logs::Log;
use crate::report::{Place, Problem, Report};

const PRODUCER_DEFAULTS: &[(&str, &str)] = &[
    // Keeps an application's lines in order through retries.
    ("enable.idempotence", "true"),
    // Java's partitioner, so that an application's lines and its listener's events meet.
    ("partitioner", "murmur2_random"),
    // The broker's limit applies after compression, so the broker alone should judge.
    ("compression.type", "zstd"),
    ("message.max.bytes", "300000000"),
    ("batch.size", "900000"),
    ("queue.buffering.max.kbytes", "300000"),
    ("linger.ms", "20"),
    ("message.timeout.ms", "120000"),
];

struct Deliveries(mpsc::Sender<(Place, ClientError)>);

impl ClientContext for Deliveries {}

impl ProducerContext for Deliveries {
    type DeliveryOpaque = Box<Place>;

    fn delivery(&self, result: &DeliveryResult, place: Box<Place>) {
        if let Err((error, _)) = result {
            // Nobody listens once the shipper has given up.
            _ = self.0.send((*place, error.clone()));
        }
    }
}

pub struct Shipper {
    settings: KafkaSettings,
    producer: ThreadedProducer<Deliveries>,
    failures: mpsc::Receiver<(Place, ClientError)>,
    queued: u64,
    too_large: Vec<Problem>,
}

struct Sender {
    app_id: String,
    attempt: Option<String>,
}

impl Shipper {
    pub fn connect(settings: KafkaSettings) -> Result<Self, KafkaError> {
        let (failed, failures) = mpsc::channel();
        let config = settings.client_config(PRODUCER_DEFAULTS);
        let producer: ThreadedProducer<_> =
            config.create_with_context(Deliveries(failed)).map_err(|e| settings.error(e))?;
        producer.client().fetch_metadata(Some(&settings.topic), REQUEST_TIMEOUT).map_err(|e| settings.error(e))?;
        Ok(Self { settings, producer, failures, queued: 0, too_large: Vec::new() })
    }

    /// Queues, unchanged, the lines that the advisor reads.
    pub fn ship(&mut self, log: &Log) -> Result<Report, KafkaError> {
        let mut sender = Sender { app_id: log.presumed_app_id().to_owned(), attempt: None };
        // A log states its Spark version before the application id that keys it.
        let mut held: Option<(Vec<u8>, Place)> = None;
        let mut outcome = Ok(());
        let report = log.for_each_line(|line, position, report| {
            let kind = match event::kind_of(line) {
                Ok(kind) => kind,
                Err(cause) => {
                    report.bad_line(log.place(position), cause);
                    return true;
                }
            };
            report.count(kind);
            match kind {
                Kind::Unneeded | Kind::Unknown => {}
                Kind::LogStart => held = Some((line.to_vec(), log.place(position))),
                _ => {
                    sender.learn(kind, line);
                    outcome = held
                        .take()
                        .map_or(Ok(()), |(first, place)| self.send(&sender, &first, place))
                        .and_then(|()| self.send(&sender, line, log.place(position)));
                }
            }
            outcome.is_ok()
        });
        outcome.map(|()| report)
    }

    /// Waits for the broker. Gives the number of lines that it took, and those too large for it.
    pub fn finish(mut self) -> Result<(u64, Vec<Problem>), KafkaError> {
        self.producer.flush(Timeout::Never).map_err(|e| self.settings.error(e))?;
        self.check_deliveries()?;
        Ok((self.queued - self.too_large.len() as u64, self.too_large))
    }

    fn send(&mut self, sender: &Sender, line: &[u8], place: Place) -> Result<(), KafkaError> {
        let topic = self.settings.topic.clone();
        let mut record = BaseRecord::with_opaque_to(&topic, Box::new(place)).key(&sender.app_id).payload(line);
        if let Some(attempt) = &sender.attempt {
            record = record.headers(OwnedHeaders::new().insert(Header { key: ATTEMPT_HEADER, value: Some(attempt) }));
        }
        self.queued += 1;
        loop {
            self.check_deliveries()?;
            match self.producer.send(record) {
                Ok(()) => return Ok(()),
                Err((ClientError::MessageProduction(RDKafkaErrorCode::QueueFull), unsent)) => record = unsent,
                Err((error, unsent)) => return self.refused(*unsent.delivery_opaque, &error),
            }
            std::thread::sleep(Duration::from_millis(20));
        }
    }

    fn check_deliveries(&mut self) -> Result<(), KafkaError> {
        while let Ok((place, error)) = self.failures.try_recv() {
            self.refused(place, &error)?;
        }
        Ok(())
    }

    fn refused(&mut self, place: Place, error: &ClientError) -> Result<(), KafkaError> {
        if error.rdkafka_error_code() != Some(RDKafkaErrorCode::MessageSizeTooLarge) {
            return Err(self.settings.failure(format!("topic {} did not take {place}: {error}", self.settings.topic)));
        }
        let cause = "too large for the topic even when compressed: raise its max.message.bytes and ship again";
        self.too_large.push(Problem { place, cause: cause.to_owned() });
        Ok(())
    }
}

impl Sender {
    fn learn(&mut self, kind: Kind, line: &[u8]) {
        if kind == Kind::ApplicationStart
            && let Ok(Event::ApplicationStart(start)) = event::parse(kind, line)
        {
            self.app_id = start.app_id.unwrap_or_else(|| self.app_id.clone());
            self.attempt = start.attempt;
        }
    }
}
