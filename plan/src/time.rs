//! Buckets of time, and what each decides: an hour decides its day, and a day whether a bound at midnight holds.

use crate::expr::{Expr, Op};
use crate::literal::{DAY, Literal};

const HOUR: i64 = 3600;
const MINUTE: i64 = 60;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Grain {
    Seconds(i64),
    Week,
    Months(i64),
}

impl Grain {
    fn of_unit(unit: &str) -> Option<Grain> {
        Some(match &*unit.to_ascii_lowercase() {
            "minute" => Grain::Seconds(MINUTE),
            "hour" => Grain::Seconds(HOUR),
            "day" | "dd" => Grain::Seconds(DAY),
            "week" => Grain::Week,
            "month" | "mon" | "mm" => Grain::Months(1),
            "quarter" => Grain::Months(3),
            "year" | "yyyy" | "yy" => Grain::Months(12),
            _ => return None,
        })
    }

    /// That of the finest letter in a pattern of `date_format`.
    fn of_pattern(pattern: &str) -> Option<Grain> {
        let letters = pattern.split('\'').step_by(2).flat_map(str::chars).filter(char::is_ascii_alphabetic);
        let mut grains = letters.map(|letter| match letter {
            'y' | 'G' => Some(Grain::Months(12)),
            'Q' | 'q' => Some(Grain::Months(3)),
            'M' | 'L' => Some(Grain::Months(1)),
            'd' | 'D' | 'E' | 'F' => Some(Grain::Seconds(DAY)),
            'H' | 'h' | 'K' | 'k' | 'a' => Some(Grain::Seconds(HOUR)),
            'm' => Some(Grain::Seconds(MINUTE)),
            _ => None,
        });
        grains.try_fold(Grain::Months(12), |finest, next| {
            next.map(|next| if next.nests_in(finest) { next } else { finest })
        })
    }

    pub fn nests_in(self, coarser: Grain) -> bool {
        match (self, coarser) {
            (Grain::Seconds(own), Grain::Seconds(other)) | (Grain::Months(own), Grain::Months(other)) => {
                other % own == 0
            }
            (Grain::Seconds(own), _) => DAY % own == 0,
            _ => self == coarser,
        }
    }

    /// On average.
    pub fn days(self) -> f64 {
        match self {
            Grain::Seconds(seconds) => seconds as f64 / DAY as f64,
            Grain::Week => 7.0,
            Grain::Months(months) => 30.4 * months as f64,
        }
    }

    /// Whether the rows that pass `time test bound` are whole buckets.
    fn has_edge(self, test: &str, bound: &Literal) -> bool {
        let edge = match (test, bound) {
            (">=" | "<", _) => bound.seconds(),
            (">" | "<=", Literal::Date(_)) => bound.seconds().map(|start| start + DAY),
            _ => None,
        };
        edge.is_some_and(|edge| match self {
            Grain::Seconds(seconds) => edge % seconds == 0,
            // The epoch was a Thursday.
            Grain::Week => (edge + 3 * DAY) % (7 * DAY) == 0,
            Grain::Months(months) => bound.month_starts().any(|(month, start)| start == edge && month % months == 0),
        })
    }
}

/// A date or a timestamp, known only to within a grain.
#[derive(Debug, Clone, Copy)]
pub struct Bucket<'a> {
    pub grain: Grain,
    pub time: &'a Expr,
}

fn without_cast<'a>(expr: &'a Expr, target: &str) -> &'a Expr {
    match expr {
        Expr::Apply(Op::Cast(name), args) if &**name == target => args.first().unwrap_or(expr),
        _ => expr,
    }
}

impl Bucket<'_> {
    fn is_of(&self, time: &Expr) -> bool {
        without_cast(self.time, "timestamp") == without_cast(time, "timestamp")
    }

    /// Whether `expr` has one value throughout each bucket.
    pub fn decides(&self, expr: &Expr) -> bool {
        match (expr.bucket_read(), expr.as_time_bound()) {
            (Some(read), _) => self.is_of(read.time) && self.grain.nests_in(read.grain),
            (_, Some((test, time, bound))) => self.is_of(time) && self.grain.has_edge(test, bound),
            _ => false,
        }
    }

    /// Whether `filter` bounds this timestamp, so that only the bucket at the bound must come from the table.
    pub(crate) fn is_cut_by(&self, filter: &Expr) -> bool {
        filter
            .as_time_bound()
            .is_some_and(|(_, time, bound)| self.is_of(time) && matches!(bound, Literal::Timestamp(_)))
    }

    /// The days between the bounds that `filters` put on this time.
    pub(crate) fn days_within<'e>(&self, filters: impl Iterator<Item = &'e Expr>) -> Option<f64> {
        let mut range = [None; 2];
        for (test, _, bound) in filters.filter_map(Expr::as_time_bound).filter(|(_, time, _)| self.is_of(time)) {
            range[usize::from(test.starts_with('<'))] = bound.seconds();
        }
        Some((range[1]? - range[0]?) as f64 / DAY as f64)
    }
}

impl Expr {
    /// What this is, where it only truncates a time.
    pub fn as_bucket(&self) -> Option<Bucket<'_>> {
        let (grain, time) = match (self, self.as_call()) {
            (Expr::Apply(Op::Cast(name), args), _) if &**name == "date" => (Grain::Seconds(DAY), args.first()?),
            (_, Some(("date_trunc", [unit, time]) | ("trunc", [time, unit]))) => {
                (Grain::of_unit(unit.literal()?.as_text()?)?, without_cast(time, "date"))
            }
            (_, Some(("window", [time, width]))) => (Grain::Seconds(width.literal()?.duration_seconds()?), time),
            _ => return None,
        };
        Some(Bucket { grain, time })
    }

    /// The coarsest bucket that decides this function of a time.
    fn bucket_read(&self) -> Option<Bucket<'_>> {
        let (grain, time) = match self.as_call() {
            Some(("minute", [time])) => (Grain::Seconds(MINUTE), time),
            Some(("hour", [time])) => (Grain::Seconds(HOUR), time),
            Some(("month" | "last_day", [date])) => (Grain::Months(1), date),
            Some(("quarter", [date])) => (Grain::Months(3), date),
            Some(("year" | "isnull" | "isnotnull", [date])) => (Grain::Months(12), date),
            Some(("date_format", [time, pattern])) => (Grain::of_pattern(pattern.literal()?.as_text()?)?, time),
            _ => return self.as_bucket(),
        };
        Some(Bucket { grain, time: without_cast(time, "date") })
    }

    /// The operator, the time and the constant of a comparison such as `ts >= TIMESTAMP '…'`.
    fn as_time_bound(&self) -> Option<(&str, &Expr, &Literal)> {
        match self.as_call()? {
            (test @ ("<" | "<=" | ">" | ">="), [time, Expr::Literal(bound)]) => {
                matches!(bound, Literal::Date(_) | Literal::Timestamp(_)).then_some((test, time, bound))
            }
            _ => None,
        }
    }

    /// The month or year, as `unit` says, of the date that this reads, if that decides it.
    pub fn deciding_period(&self, unit: &str) -> Option<Expr> {
        let time = self.bucket_read().map(|read| read.time).or(self.as_time_bound().map(|(_, time, _)| time))?;
        let period = || Expr::call("trunc", vec![time.clone(), Expr::Literal(Literal::String(unit.into()))]);
        Bucket { grain: Grain::of_unit(unit)?, time }.decides(self).then(period)
    }

    /// The key by which a view serves this expression of a timestamp: its day, hour or minute. A bound
    /// inside an hour gets the hour, and leaves its edge to the table.
    pub fn serving_bucket(&self) -> Option<Expr> {
        let (time, otherwise) = match (self.bucket_read(), self.as_time_bound()) {
            (Some(read), _) => (read.time, None),
            (_, Some((_, time, Literal::Timestamp(_)))) => (time, Some("hour")),
            _ => return None,
        };
        // A window's days are those of UTC, and not the session's.
        let is_window = matches!(self.as_call(), Some(("window", _)));
        let units = ["day", "hour", "minute"].into_iter().skip(usize::from(is_window));
        let mut units = units.take_while(|unit| Some(*unit) != otherwise);
        let decides = |unit: &&str| Grain::of_unit(unit).is_some_and(|grain| Bucket { grain, time }.decides(self));
        let unit = units.find(decides).or(otherwise)?;
        Some(Expr::call("date_trunc", vec![Expr::Literal(Literal::String(unit.into())), time.clone()]))
    }
}
