//! What the user decides.

use std::fmt;
use std::str::FromStr;

const DAY_MS: i64 = 86_400_000;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Budget {
    Bytes(u64),
    /// Of the bytes of the tables that the workload reads, from 0 to 1.
    Share(f64),
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Policy {
    #[default]
    Precast,
    /// Merges blocks with the same tables and joins by ORing their filters, and ranks by queries covered.
    Frequency,
    /// Takes only subplans seen again with the same literals.
    ExactRepeat,
}

const POLICIES: [(&str, Policy); 3] =
    [("precast", Policy::Precast), ("frequency", Policy::Frequency), ("exact-repeat", Policy::ExactRepeat)];

impl FromStr for Policy {
    type Err = String;

    fn from_str(text: &str) -> Result<Policy, String> {
        let known = POLICIES.iter().find(|(name, _)| *name == text).map(|(_, policy)| *policy);
        known.ok_or_else(|| format!("'{text}' is no policy: choose from {}", POLICIES.map(|(name, _)| name).join(", ")))
    }
}

impl fmt::Display for Policy {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        POLICIES.iter().filter(|(_, policy)| policy == self).try_for_each(|(name, _)| out.write_str(name))
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Settings {
    pub budget: Budget,
    pub top: usize,
    pub policy: Policy,
    /// Executions that began this long before the latest one are forgotten.
    pub window_ms: i64,
    pub half_life_ms: i64,
    /// A view must repay its build within this time.
    pub horizon_ms: i64,
}

impl Default for Settings {
    fn default() -> Settings {
        Settings {
            budget: Budget::Share(0.1),
            top: 50,
            policy: Policy::Precast,
            window_ms: 30 * DAY_MS,
            half_life_ms: 7 * DAY_MS,
            horizon_ms: 7 * DAY_MS,
        }
    }
}
