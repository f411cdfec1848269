//! Predicts size, build cost and saving from feature rows.
