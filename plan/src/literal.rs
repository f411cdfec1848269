//! Constants, and the coarse types that tell how to read one.

use std::cmp::Ordering;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub(crate) const INTERVAL_UNITS: [&str; 6] = ["YEAR", "MONTH", "DAY", "HOUR", "MINUTE", "SECOND"];

pub(crate) const DAY: i64 = 86_400;

/// As much of a type as reading literals and guessing sizes needs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Boolean,
    Integer,
    Decimal,
    Float,
    String,
    Date,
    Timestamp,
    /// Arrays, structs and binary.
    Nested,
    /// A map, a variant, or what holds one. Spark can neither group nor sort by it.
    Map,
    Unknown,
}

impl Kind {
    pub(crate) fn of_type(name: &str) -> Kind {
        let name = name.trim().to_ascii_lowercase();
        match name.split(['(', '<', ' ']).next().unwrap_or_default() {
            "boolean" | "bool" => Kind::Boolean,
            "tinyint" | "smallint" | "int" | "integer" | "bigint" | "long" | "short" | "byte" => Kind::Integer,
            "decimal" | "numeric" | "dec" => Kind::Decimal,
            "float" | "double" | "real" => Kind::Float,
            "string" | "varchar" | "char" => Kind::String,
            "date" => Kind::Date,
            "timestamp" | "timestamp_ntz" | "timestamp_ltz" => Kind::Timestamp,
            "map" | "variant" => Kind::Map,
            "array" | "struct" if ["map<", "variant>", "variant,"].iter().any(|part| name.contains(part)) => Kind::Map,
            "array" | "struct" | "binary" => Kind::Nested,
            _ => Kind::Unknown,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Literal {
    Null,
    Boolean(bool),
    /// As written, since trailing zeros set a decimal's scale.
    Number(Arc<str>),
    String(Arc<str>),
    Date(Arc<str>),
    Timestamp(Arc<str>),
    /// A count of one unit.
    Interval(i64, Arc<str>),
    /// Plan text has no quotes, so the type comes later, from what stands beside it.
    Bare(Arc<str>),
    /// Stripped for privacy, or a variable of a script. It never enters a view.
    Hidden(Kind),
}

impl Literal {
    /// The constant as Spark would read it beside a value of `kind`.
    pub(crate) fn beside(&self, kind: Kind) -> Literal {
        match (self, kind) {
            (Literal::Bare(text), _) if &**text == "null" => Literal::Null,
            (Literal::Bare(text), Kind::String) => Literal::String(text.clone()),
            // The elements of a printed array or map cannot be told apart for sure.
            (Literal::Bare(_), Kind::Nested | Kind::Map) => Literal::Hidden(kind),
            (Literal::Bare(text), _) => Literal::guess(text),
            (Literal::String(text), Kind::Date) => match days_since_epoch(text) {
                Some(_) => Literal::Date(pad_date(text).into()),
                None => self.clone(),
            },
            (Literal::String(text) | Literal::Date(text), Kind::Timestamp) => match days_since_epoch(text) {
                Some(_) => Literal::Timestamp(format!("{} 00:00:00", pad_date(text)).into()),
                None if is_timestamp(text) => Literal::Timestamp(text.clone()),
                None => self.clone(),
            },
            _ => self.clone(),
        }
    }

    /// From `3 months` or `'3' MONTH`.
    pub(crate) fn interval(text: &str) -> Option<Literal> {
        let (count, unit) = text.trim().split_once(' ')?;
        let unit = unit.trim().trim_end_matches(['s', 'S']);
        let unit = INTERVAL_UNITS.into_iter().find(|known| known.eq_ignore_ascii_case(unit))?;
        Some(Literal::Interval(count.trim_matches('\'').parse().ok()?, unit.into()))
    }

    pub(crate) fn interval_times(&self, factor: i64) -> Option<Literal> {
        let Literal::Interval(count, unit) = self else { return None };
        Some(Literal::Interval(count.checked_mul(factor)?, unit.clone()))
    }

    fn guess(text: &Arc<str>) -> Literal {
        match &**text {
            "true" => Literal::Boolean(true),
            "false" => Literal::Boolean(false),
            _ if is_number(text) => Literal::Number(text.clone()),
            _ if text.len() == 10 && days_since_epoch(text).is_some() => Literal::Date(text.clone()),
            _ if is_timestamp(text) => Literal::Timestamp(text.clone()),
            _ => Literal::String(text.clone()),
        }
    }

    pub(crate) fn kind(&self) -> Kind {
        match self {
            Literal::Null | Literal::Bare(_) | Literal::Interval(..) => Kind::Unknown,
            Literal::Hidden(kind) => *kind,
            Literal::Boolean(_) => Kind::Boolean,
            Literal::Number(text) if text.contains(['e', 'E']) => Kind::Float,
            Literal::Number(text) if text.contains('.') => Kind::Decimal,
            Literal::Number(_) => Kind::Integer,
            Literal::String(_) => Kind::String,
            Literal::Date(_) => Kind::Date,
            Literal::Timestamp(_) => Kind::Timestamp,
        }
    }

    /// `None` for NULL and for constants of different types.
    pub(crate) fn compare(&self, other: &Literal) -> Option<Ordering> {
        match (self, other) {
            (Literal::Number(a), Literal::Number(b)) => match (a.parse::<i128>(), b.parse()) {
                (Ok(a), Ok(b)) => Some(a.cmp(&b)),
                _ => a.parse::<f64>().ok()?.partial_cmp(&b.parse().ok()?),
            },
            (Literal::Boolean(a), Literal::Boolean(b)) => Some(a.cmp(b)),
            (Literal::String(a), Literal::String(b))
            | (Literal::Date(a), Literal::Date(b))
            | (Literal::Timestamp(a), Literal::Timestamp(b)) => Some(a.cmp(b)),
            _ => None,
        }
    }

    /// The position of a whole number or a date among its neighbours.
    pub fn ordinal(&self) -> Option<i64> {
        match self {
            Literal::Number(text) => text.parse().ok(),
            Literal::Date(text) => days_since_epoch(text),
            _ => None,
        }
    }

    /// As [`Literal::ordinal`], and for a decimal in units of its last digit.
    pub fn units(&self) -> Option<i64> {
        match self {
            Literal::Number(text) => text.replace('.', "").parse().ok(),
            _ => self.ordinal(),
        }
    }

    /// The date, or the number of the same scale, that has so many [`Literal::units`].
    pub fn with_units(&self, to: i64) -> Option<Literal> {
        match self {
            Literal::Date(_) => {
                let year = (1..=9999).take_while(|year| days_of(*year, 1, 1) <= to).last()?;
                let month = (1..=12).take_while(|month| days_of(year, *month, 1) <= to).last()?;
                let text = format!("{year:04}-{month:02}-{:02}", to - days_of(year, month, 1) + 1);
                date_parts(&text).map(|_| Literal::Date(text.into()))
            }
            Literal::Number(text) => {
                let scale = text.split_once('.').map_or(0, |(_, fraction)| fraction.len());
                let mut digits = format!("{:0width$}", to.unsigned_abs(), width = scale + 1);
                if scale > 0 {
                    digits.insert(digits.len() - scale, '.');
                }
                Some(Literal::Number(format!("{}{digits}", if to < 0 { "-" } else { "" }).into()))
            }
            _ => None,
        }
    }

    /// Without quotes or a type, as a partition's folder has it. `None` for what has no order.
    pub fn as_text(&self) -> Option<&str> {
        match self {
            Literal::Number(text) | Literal::String(text) | Literal::Date(text) | Literal::Timestamp(text) => {
                Some(text)
            }
            _ => None,
        }
    }

    /// The date whose text is exactly this string.
    pub(crate) fn as_printed_date(&self) -> Option<Literal> {
        match self {
            Literal::String(text) if date_parts(text).is_some() && pad_date(text) == **text => {
                Some(Literal::Date(text.clone()))
            }
            _ => None,
        }
    }

    /// Of a date or a timestamp since 1970, by the clock on the wall. `None` within a second.
    pub(crate) fn seconds(&self) -> Option<i64> {
        let (Literal::Date(text) | Literal::Timestamp(text)) = self else { return None };
        let (date, time) = text.split_once(' ').unwrap_or((text, "0"));
        let of_day =
            time.splitn(3, ':').try_fold(0, |sum, part| Some(60 * sum + i64::from(part.parse::<u8>().ok()?)))?;
        Some(days_since_epoch(date)? * DAY + of_day)
    }

    /// Of this date's month and the next: the number from 0, and the first second.
    pub(crate) fn month_starts(&self) -> impl Iterator<Item = (i64, i64)> {
        let parts = self.as_text().and_then(|text| date_parts(text.split(' ').next()?));
        let months = parts.into_iter().flat_map(|(year, month, _)| [-1, 0].map(|step| 12 * year + month + step));
        months.map(|months| (months % 12, days_of(months / 12, months % 12 + 1, 1) * DAY))
    }

    /// Of a window's width, such as `'6 hours'`.
    pub(crate) fn duration_seconds(&self) -> Option<i64> {
        let (count, unit) = self.as_text()?.trim().split_once(' ')?;
        let units = [("second", 1), ("minute", 60), ("hour", 3600), ("day", DAY), ("week", 7 * DAY)];
        let (_, each) =
            units.iter().find(|(name, _)| name.eq_ignore_ascii_case(unit.trim().trim_end_matches(['s', 'S'])))?;
        count.parse::<i64>().ok().filter(|count| *count > 0)?.checked_mul(*each)
    }

    pub(crate) fn to_sql(&self) -> String {
        match self {
            Literal::Null => "NULL".into(),
            Literal::Hidden(_) => "?".into(),
            Literal::Boolean(value) => value.to_string(),
            Literal::Number(text) => text.to_string(),
            Literal::String(text) | Literal::Bare(text) => quote(text),
            Literal::Interval(count, unit) => format!("INTERVAL '{count}' {unit}"),
            Literal::Date(text) => format!("DATE {}", quote(text)),
            Literal::Timestamp(text) => format!("TIMESTAMP {}", quote(text)),
        }
    }
}

/// Spark substitutes `${…}` before it parses, also inside strings, so the brace is escaped too.
fn quote(text: &str) -> String {
    let escaped =
        text.replace('\\', "\\\\").replace('\'', "\\'").replace('\n', "\\n").replace('\r', "\\r").replace("${", "$\\{");
    format!("'{escaped}'")
}

pub(crate) fn is_number(text: &str) -> bool {
    let digits = text.strip_prefix('-').unwrap_or(text);
    digits.starts_with(|c: char| c.is_ascii_digit()) && digits.parse::<f64>().is_ok()
}

fn is_timestamp(text: &str) -> bool {
    text.split_once(' ').is_some_and(|(date, time)| {
        days_since_epoch(date).is_some()
            && time.len() >= 8
            && time.chars().all(|c| c.is_ascii_digit() || ":.".contains(c))
    })
}

fn date_parts(text: &str) -> Option<(i64, i64, i64)> {
    let mut parts = text.split('-').map(|part| part.parse::<u16>().ok());
    let (year, month, day) = (parts.next()??, parts.next()??, parts.next()??);
    let valid = parts.next().is_none() && (1..=12).contains(&month) && (1..=31).contains(&day);
    valid.then_some((year.into(), month.into(), day.into()))
}

fn pad_date(text: &str) -> String {
    date_parts(text).map_or_else(|| text.into(), |(y, m, d)| format!("{y:04}-{m:02}-{d:02}"))
}

fn days_since_epoch(text: &str) -> Option<i64> {
    date_parts(text).map(|(year, month, day)| days_of(year, month, day))
}

fn days_of(year: i64, month: i64, day: i64) -> i64 {
    // Years start in March here, which puts the leap day last.
    let (year, month) = if month < 3 { (year - 1, month + 9) } else { (year, month - 3) };
    year * 365 + year / 4 - year / 100 + year / 400 + (153 * month + 2) / 5 + day - 719_469
}
