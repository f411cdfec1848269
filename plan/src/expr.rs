//! Expressions over the inputs of one block.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::function_table::{USER_DEFINED, passes_null};
use crate::literal::Literal;

/// Names an input of a block. Unique within one query.
pub type InputId = u32;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Column {
    pub input: InputId,
    pub name: Arc<str>,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Expr {
    Column(Column),
    Apply(Op, Vec<Expr>),
    Literal(Literal),
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Op {
    /// An operator by its symbol, or a function by its SQL name. `in` takes the value first, and
    /// `case` takes conditions and results in turn, then the ELSE.
    Call(Arc<str>),
    Cast(Arc<str>),
    /// With `filtered`, the last argument is the FILTER clause.
    Aggregate {
        name: Arc<str>,
        distinct: bool,
        filtered: bool,
    },
    /// The arguments are the function, the partition keys, then one sort key for each `order`.
    Window {
        order: Vec<Arc<str>>,
        frame: Arc<str>,
    },
    /// Not understood, but for the columns that it reads. It never enters a view.
    Opaque(Arc<str>),
    /// Of a struct, or of each struct in an array.
    Field(Arc<str>),
    /// A parameter of the lambda around it. It has no arguments.
    Variable(usize),
}

impl Expr {
    pub fn column(input: InputId, name: &str) -> Expr {
        Expr::Column(Column { input, name: name.into() })
    }

    /// Builds a call in normal form: AND and OR flat, and a constant on the right of a comparison.
    pub fn call(name: &str, mut args: Vec<Expr>) -> Expr {
        let mut name = name;
        if matches!(name, "and" | "or") {
            let mut flat = Vec::with_capacity(args.len());
            for arg in args {
                match arg {
                    Expr::Apply(Op::Call(inner), parts) if &*inner == name => flat.extend(parts),
                    other => flat.push(other),
                }
            }
            args = match <[Expr; 1]>::try_from(flat) {
                Ok([only]) => return only,
                Err(flat) => flat,
            };
        } else if let (Some(mirrored), [left, right]) = (mirror(name), args.as_slice()) {
            let constant_first = left.literal().is_some() && right.literal().is_none();
            if constant_first || (name.starts_with('>') && right.literal().is_none()) {
                args.swap(0, 1);
                name = mirrored;
            }
        }
        Expr::Apply(Op::Call(name.into()), args)
    }

    pub fn aggregate(name: &str, args: Vec<Expr>) -> Expr {
        Expr::Apply(Op::Aggregate { name: name.into(), distinct: false, filtered: false }, args)
    }

    /// What NOT IN joins on: it also drops a row where the comparison is unknown.
    pub(crate) fn or_unknown(self) -> Expr {
        Expr::call("or", vec![self.clone(), Expr::call("isnull", vec![self])])
    }

    pub fn count_rows() -> Expr {
        Expr::aggregate("count", vec![Expr::Literal(Literal::Number("1".into()))])
    }

    pub(crate) fn opaque(name: &str, args: Vec<Expr>) -> Expr {
        Expr::Apply(Op::Opaque(name.into()), args)
    }

    /// A chain of projections can double a column's expression at each step.
    pub(crate) fn bounded(self) -> Expr {
        const MAX_PARTS: usize = 5_000;
        if self.parts() <= MAX_PARTS {
            return self;
        }
        let columns: BTreeSet<&Column> = self.columns().into_iter().collect();
        let too_large = Expr::opaque(crate::gap::TOO_LARGE, columns.into_iter().cloned().map(Expr::Column).collect());
        if self.aggregates().is_empty() { too_large } else { Expr::aggregate(USER_DEFINED, vec![too_large]) }
    }

    pub fn parts(&self) -> usize {
        1 + self.args().iter().map(Expr::parts).sum::<usize>()
    }

    /// The arguments of a window's function, then its keys.
    pub(crate) fn operands_of_window(&self) -> impl DoubleEndedIterator<Item = &Expr> {
        self.args().iter().take(1).flat_map(Expr::args).chain(self.args().iter().skip(1))
    }

    pub fn args(&self) -> &[Expr] {
        match self {
            Expr::Apply(_, args) => args,
            _ => &[],
        }
    }

    pub fn as_call(&self) -> Option<(&str, &[Expr])> {
        match self {
            Expr::Apply(Op::Call(name), args) => Some((name, args)),
            _ => None,
        }
    }

    pub fn as_column(&self) -> Option<&Column> {
        match self {
            Expr::Column(column) => Some(column),
            _ => None,
        }
    }

    pub fn literal(&self) -> Option<&Literal> {
        match self {
            Expr::Literal(literal) => Some(literal),
            _ => None,
        }
    }

    pub fn is_aggregate(&self) -> bool {
        matches!(self, Expr::Apply(Op::Aggregate { .. }, _))
    }

    pub fn is_window(&self) -> bool {
        matches!(self, Expr::Apply(Op::Window { .. }, _))
    }

    pub fn is_opaque(&self) -> bool {
        matches!(self, Expr::Apply(Op::Opaque(_), _))
    }

    /// The two sides of `column = column`.
    pub fn as_column_equality(&self) -> Option<(&Column, &Column)> {
        match self.as_call()? {
            ("=", [Expr::Column(left), Expr::Column(right)]) if left != right => Some((left, right)),
            _ => None,
        }
    }

    pub(crate) fn is_commutative(&self) -> bool {
        matches!(self.as_call(), Some(("=" | "<=>" | "+" | "*" | "and" | "or", _)))
    }

    pub fn visit<'a>(&'a self, visitor: &mut impl FnMut(&'a Expr)) {
        visitor(self);
        self.args().iter().for_each(|arg| arg.visit(visitor));
    }

    pub fn any(&self, test: &impl Fn(&Expr) -> bool) -> bool {
        test(self) || self.args().iter().any(|arg| arg.any(test))
    }

    pub fn has_literal(&self) -> bool {
        self.any(&|part| part.literal().is_some())
    }

    pub fn columns(&self) -> Vec<&Column> {
        let mut found = Vec::new();
        self.visit(&mut |part| found.extend(part.as_column()));
        found
    }

    pub fn inputs(&self) -> BTreeSet<InputId> {
        self.columns().iter().map(|column| column.input).collect()
    }

    /// Whether every column comes from an input that passes `test`.
    pub fn reads_only(&self, test: &impl Fn(InputId) -> bool) -> bool {
        !self.any(&|part| part.as_column().is_some_and(|column| !test(column.input)))
    }

    /// Replaces, from the top down, each part for which `replace` gives something.
    pub fn rewrite(&self, replace: &mut impl FnMut(&Expr) -> Option<Expr>) -> Expr {
        replace(self).unwrap_or_else(|| match self {
            Expr::Apply(op, args) => Expr::Apply(op.clone(), args.iter().map(|arg| arg.rewrite(replace)).collect()),
            leaf => leaf.clone(),
        })
    }

    pub fn map_columns(&self, map: &impl Fn(&Column) -> Column) -> Expr {
        self.rewrite(&mut |part| part.as_column().map(|column| Expr::Column(map(column))))
    }

    /// The same expression with its columns mapped and what commutes in order, for comparing.
    pub fn canonical(&self, map: &impl Fn(&Column) -> Column) -> Expr {
        match self {
            Expr::Column(column) => Expr::Column(map(column)),
            Expr::Literal(_) => self.clone(),
            Expr::Apply(op, args) => {
                let mut args: Vec<Expr> = args.iter().map(|arg| arg.canonical(map)).collect();
                if self.is_commutative() {
                    args.sort();
                } else if let (Some(("in", _)), [_, list @ ..]) = (self.as_call(), &mut *args) {
                    list.sort();
                }
                Expr::Apply(op.clone(), args)
            }
        }
    }

    pub(crate) fn into_conjuncts(self) -> Vec<Expr> {
        match self {
            Expr::Apply(Op::Call(name), args) if &*name == "and" => args,
            Expr::Literal(Literal::Boolean(true)) => Vec::new(),
            other => vec![other],
        }
    }

    /// The grouping aggregates inside. A window's own function is not one, though its arguments may be.
    pub fn aggregates(&self) -> Vec<&Expr> {
        match self {
            Expr::Apply(Op::Aggregate { .. }, _) => vec![self],
            Expr::Apply(Op::Window { .. }, _) => self.operands_of_window().flat_map(Expr::aggregates).collect(),
            _ => self.args().iter().flat_map(Expr::aggregates).collect(),
        }
    }

    /// Whether a row fails this predicate whenever `value` is NULL.
    pub(crate) fn rejects_null(&self, value: &Expr) -> bool {
        match self.as_call() {
            Some(("and", args)) => args.iter().any(|arg| arg.rejects_null(value)),
            Some(("or", args)) => args.iter().all(|arg| arg.rejects_null(value)),
            Some(("isnotnull", [arg])) => arg.is_null_with(value),
            _ => self.is_null_with(value),
        }
    }

    /// Whether this is NULL whenever `value` is.
    pub(crate) fn is_null_with(&self, value: &Expr) -> bool {
        self == value
            || match self {
                Expr::Apply(Op::Cast(_) | Op::Field(_), args) => args.iter().any(|arg| arg.is_null_with(value)),
                Expr::Apply(Op::Call(name), args) if &**name == "in" => {
                    args.first().is_some_and(|arg| arg.is_null_with(value))
                }
                Expr::Apply(Op::Call(name), args) => {
                    passes_null(name) && args.iter().any(|arg| arg.is_null_with(value))
                }
                _ => false,
            }
    }
}

fn mirror(comparison: &str) -> Option<&'static str> {
    Some(match comparison {
        "=" => "=",
        "<=>" => "<=>",
        "<" => ">",
        "<=" => ">=",
        ">" => "<",
        ">=" => "<=",
        _ => return None,
    })
}
