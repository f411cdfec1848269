//! What a view over some of a block's inputs must store for the rest of the block to be computed.

use std::collections::BTreeSet;

use precast_plan::{Block, Expr, Input, InputId, Kind, Op, case_conditions, case_results};

#[derive(Debug, Clone)]
pub(super) struct Needs {
    pub keys: BTreeSet<Expr>,
    /// `None` where every row is needed.
    pub measures: Option<BTreeSet<Expr>>,
}

/// How a view keeps its dates, or the values for an aggregate such as `count(DISTINCT x)`. Each way is a candidate.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Form {
    /// `x` is a key, unless the view has the block's own groups and can hold the result.
    Keys,
    /// Each group has a sketch or a set.
    States,
    Bitmaps,
    /// As `Keys`, with a date kept as its month or its year where that decides all that the block asks of it.
    Periods(&'static str),
}

impl Form {
    /// Those that give different views of `block`.
    pub fn all_for(block: &Block) -> Vec<Form> {
        let aggregates = block.aggregates();
        let by_values = |own: &&Expr| {
            own.counted_value().is_some() || own.sketch().is_some() || (own.is_weighted() && !own.merges())
        };
        let counts_numbers =
            |own: &&Expr| own.counted_value().is_some_and(|value| block.kind_of(value) == Kind::Integer);
        let others =
            [(Form::States, aggregates.iter().any(by_values)), (Form::Bitmaps, aggregates.iter().any(counts_numbers))];
        let has_periods = |unit| block.exprs().any(|own| own.any(&|part| period_of(block, part, unit).is_some()));
        let periods =
            ["month", "year"].map(|unit| (Form::Periods(unit), block.grouping.is_some() && has_periods(unit)));
        let all = [(Form::Keys, true)].into_iter().chain(others).chain(periods);
        all.filter_map(|(form, differs)| differs.then_some(form)).collect()
    }

    fn has_values_as_keys(self) -> bool {
        matches!(self, Form::Keys | Form::Periods(_))
    }
}

/// The period of a date column that decides `expr`. A test for NULL alone is no reason to keep one.
fn period_of(block: &Block, expr: &Expr, unit: &str) -> Option<Expr> {
    let is_date = |time: &Expr| time.as_column().is_some() && block.kind_of(time) == Kind::Date;
    let period = expr.deciding_period(unit).filter(|period| period.args().first().is_some_and(is_date));
    period.filter(|_| !matches!(expr.as_call(), Some(("isnull" | "isnotnull", _))))
}

pub(super) struct Cut<'a> {
    pub block: &'a Block,
    pub covers: &'a dyn Fn(InputId) -> bool,
    /// Whether an expression may be stored whole.
    pub is_stable: &'a dyn Fn(&Expr) -> bool,
    /// The largest covered input, whose columns are worth reducing to the expressions over them.
    pub fact: InputId,
    /// The view will have the block's own groups, so any aggregate can be stored.
    pub same_groups: bool,
    pub form: Form,
}

impl Needs {
    /// Drops the keys that others give, and the measures that the keys and the row count give.
    pub fn trimmed(mut self) -> Needs {
        for key in self.keys.clone() {
            let gives = |other: &Expr| match key.as_bucket() {
                Some(bucket) if bucket.time == other => true,
                _ => other.as_bucket().is_some_and(|bucket| bucket.decides(&key)),
            };
            let is_computed = key.leaves().into_iter().all(|leaf| *leaf != key && self.keys.contains(leaf));
            if is_computed || self.keys.iter().any(|other| *other != key && gives(other)) {
                self.keys.remove(&key);
            }
        }
        if let Some(measures) = &mut self.measures {
            let is_of_keys = |measure: &Expr| match measure.args() {
                [value] if measure.follows_from_keys() => self.keys.contains(value),
                [value, ..] => measure.sketch().is_some() && self.keys.contains(value),
                [] => false,
            };
            if measures.extract_if(.., is_of_keys).filter(|measure| !measure.ignores_duplicates()).count() > 0 {
                measures.insert(Expr::count_rows());
            }
        }
        self
    }

    fn measure(&mut self, aggregate: Expr) {
        self.measures.iter_mut().for_each(|measures| {
            measures.insert(aggregate.clone());
        });
    }
}

impl Cut<'_> {
    /// `rest` is every expression that stays in the query.
    pub fn needs<'e>(&self, rest: impl Iterator<Item = &'e Expr> + Clone) -> Needs {
        let mut needs =
            Needs { keys: BTreeSet::new(), measures: self.block.grouping.as_ref().map(|_| BTreeSet::new()) };
        if rest.clone().all(|expr| self.need(expr, &mut needs)) {
            return needs.trimmed();
        }
        let leaves = rest.flat_map(Expr::leaves).filter(|leaf| leaf.reads_only(&self.covers));
        Needs { keys: leaves.cloned().collect(), measures: None }
    }

    fn stores_whole(&self, expr: &Expr) -> bool {
        expr.reads_only(&self.covers) && (self.is_stable)(expr)
    }

    /// False where grouping would lose what `expr` needs.
    fn need(&self, expr: &Expr, needs: &mut Needs) -> bool {
        let groups = needs.measures.is_some();
        let key = match expr {
            Expr::Apply(Op::Aggregate { .. }, _) if groups => return self.need_aggregate(expr, needs),
            _ if expr.aggregates().is_empty() && expr.reads_only(&|id| !(self.covers)(id)) => return true,
            Expr::Column(_) => expr.clone(),
            Expr::Apply(Op::Field(_), window) if groups && window.iter().all(|own| own.as_bucket().is_some()) => {
                return window.iter().all(|own| self.need(own, needs));
            }
            _ if groups && self.need_bucket(expr, needs) => return true,
            _ if let (true, Form::Periods(unit)) = (groups, self.form)
                && let Some(period) = period_of(self.block, expr, unit) =>
            {
                period
            }
            _ if (expr.is_part() || (groups && self.is_coarser(expr))) && self.stores_whole(expr) => expr.clone(),
            _ => return expr.args().iter().all(|arg| self.need(arg, needs)),
        };
        let can_group = self.block.kind_of(&key) != Kind::Map;
        needs.keys.insert(key);
        can_group || !groups
    }

    /// Whether the day, the hour or the minute of a timestamp serves `expr`.
    fn need_bucket(&self, expr: &Expr, needs: &mut Needs) -> bool {
        let Some(key) = expr.serving_bucket().filter(|key| self.stores_whole(key) && key.aggregates().is_empty())
        else {
            return false;
        };
        let Some(bucket) = key.as_bucket().filter(|bucket| self.is_timestamp(bucket.time, expr)) else { return false };
        // By the partitions in which it saw an edge's bucket, a view tells where the table has its rows.
        if !bucket.decides(expr) {
            let inputs = key.inputs().into_iter().filter_map(|id| self.block.input(id));
            let partition = |input: &Input| Some(Expr::column(input.id, input.source.table()?.partition_by.first()?));
            needs.keys.extend(inputs.filter_map(partition));
        }
        // It is that day already, in the form that the query has.
        needs.keys.insert(if matches!(expr, Expr::Apply(Op::Cast(_), _)) { expr.clone() } else { key.clone() });
        true
    }

    /// Where nothing gives the kind of `time`, its `reader` may tell.
    fn is_timestamp(&self, time: &Expr, reader: &Expr) -> bool {
        match (time, self.block.kind_of(time)) {
            (Expr::Apply(Op::Cast(_), args), Kind::Timestamp) => {
                !args.iter().any(|arg| matches!(self.block.kind_of(arg), Kind::Date | Kind::Unknown))
            }
            (_, Kind::Unknown) => {
                matches!(
                    reader.as_call(),
                    Some(("date_trunc" | "hour" | "minute" | "window" | "<" | "<=" | ">" | ">=", _))
                )
            }
            (_, kind) => kind == Kind::Timestamp,
        }
    }

    /// Whether storing `expr` is likely to give fewer groups than storing its columns.
    fn is_coarser(&self, expr: &Expr) -> bool {
        let is_of_fact = |id| id == self.fact || self.block.input(id).is_some_and(Input::is_generator);
        let is_collection = |arg: &Expr| matches!(self.block.kind_of(arg), Kind::Nested | Kind::Map);
        expr.reads_only(&is_of_fact)
            && expr.aggregates().is_empty()
            && match (expr, self.block.kind_of(expr)) {
                (Expr::Apply(Op::Window { .. }, _), _) | (_, Kind::Map) => false,
                (Expr::Apply(Op::Cast(name), _), _) => &**name == "date",
                (Expr::Apply(Op::Call(name), args), Kind::Boolean) => {
                    matches!(&**name, "like" | "rlike" | "contains" | "startswith" | "endswith")
                        || args.iter().any(is_collection)
                }
                (_, kind) => kind != Kind::Boolean,
            }
    }

    fn need_aggregate(&self, aggregate: &Expr, needs: &mut Needs) -> bool {
        match (aggregate, aggregate.states()) {
            (Expr::Apply(Op::Aggregate { filtered: true, .. }, args), _) => {
                args.split_last().is_some_and(|(filter, args)| {
                    self.need(filter, needs) && self.need_aggregate(&aggregate.over(args), needs)
                })
            }
            (_, Some(states)) if states.iter().all(Expr::merges) => {
                states.iter().all(|state| self.need_measure(state, true, needs))
            }
            _ if aggregate.merges() => self.need_measure(aggregate, true, needs),
            _ => {
                self.need_state(aggregate, needs)
                    || self.need_measure(aggregate, self.same_groups && self.form.has_values_as_keys(), needs)
            }
        }
    }

    /// Whether the view holds a state from which `aggregate` rolls up.
    fn need_state(&self, aggregate: &Expr, needs: &mut Needs) -> bool {
        let as_keys = self.form.has_values_as_keys() && !self.same_groups && !self.has_float(aggregate);
        let (key, state) = match (aggregate.buffer(), aggregate.counted_value()) {
            (Some(buffer), _) if !as_keys || buffer.sketch().is_none() => (None, buffer),
            (_, Some(value)) => match (self.form, self.block.kind_of(value)) {
                (Form::Keys | Form::Periods(_), _) | (_, Kind::Float | Kind::Map) => return false,
                (Form::Bitmaps, Kind::Integer) => {
                    let [bucket, bitmap] = value.bitmaps();
                    (Some(bucket), bitmap)
                }
                _ => (None, value.set()),
            },
            _ => return false,
        };
        let is_held = !state.columns().is_empty() && self.stores_whole(&state);
        if is_held {
            needs.keys.extend(key);
            needs.measure(state);
        }
        is_held
    }

    /// Grouping makes one value of 0.0 and -0.0, so the rewriter takes no percentile from such a key.
    fn has_float(&self, aggregate: &Expr) -> bool {
        aggregate.args().first().is_some_and(|value| self.block.kind_of(value) == Kind::Float)
    }

    /// The aggregate itself where it `may_be_stored`, or else what it can be computed from.
    fn need_measure(&self, aggregate: &Expr, may_be_stored: bool, needs: &mut Needs) -> bool {
        let args = aggregate.args();
        match args {
            _ if may_be_stored && !aggregate.columns().is_empty() && self.stores_whole(aggregate) => {
                needs.measure(aggregate.clone());
                true
            }
            [Expr::Apply(Op::Call(function), branches)] if &**function == "case" && aggregate.merges() => {
                let results =
                    case_results(branches).filter(|result| result.literal() != Some(&precast_plan::Literal::Null));
                case_conditions(branches).all(|condition| self.need(condition, needs))
                    && results
                        .into_iter()
                        .all(|result| self.need_aggregate(&aggregate.over(std::slice::from_ref(result)), needs))
            }
            _ if !aggregate.merges() && self.has_float(aggregate) => false,
            _ if aggregate.ignores_duplicates() => args.iter().all(|arg| self.need(arg, needs)),
            _ => {
                needs.measure(Expr::count_rows());
                aggregate.is_weighted() && args.iter().all(|arg| self.need(arg, needs))
            }
        }
    }
}
