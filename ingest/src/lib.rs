//! Turns event logs and Kafka messages into executions.
