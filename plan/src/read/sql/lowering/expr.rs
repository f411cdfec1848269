//! Lowers SQL expressions to the forms that Spark's plans show.

use sqlparser::ast::{self, BinaryOperator, FunctionArg, FunctionArgExpr, FunctionArguments, UnaryOperator};

use super::Lowering;
use super::from::{qualifier_id, resolve};
use crate::block::JoinKind;
use crate::expr::{Column, Expr, Op};
use crate::function_table::{ELEMENT, TRY_CAST};
use crate::literal::{Kind, Literal};
use crate::names::Name;
use crate::read::relation::{Relation, Slot};
use crate::read::sql::constant::literal;
use crate::{Unread, functions};

const MAX_DEPTH: usize = 1000;

fn negate(expr: Expr, negated: bool) -> Expr {
    if negated { Expr::call("not", vec![expr]) } else { expr }
}

/// Folds arithmetic on whole numbers, as Spark does before a plan is printed.
fn binary(operator: &str, left: Expr, right: Expr) -> Expr {
    let whole = |expr: &Expr| expr.literal().filter(|literal| literal.kind() == Kind::Integer)?.ordinal();
    let folded = whole(&left).zip(whole(&right)).and_then(|(a, b)| match operator {
        "+" => a.checked_add(b),
        "-" => a.checked_sub(b),
        "*" => a.checked_mul(b),
        _ => None,
    });
    let multiple = |interval: &Expr, factor: &Expr| interval.literal()?.interval_times(whole(factor)?);
    let interval = multiple(&left, &right).or_else(|| multiple(&right, &left)).filter(|_| operator == "*");
    let folded = folded.map(|n| Literal::Number(n.to_string().into())).or(interval);
    folded.map_or_else(|| functions::apply(operator, vec![left, right]), Expr::Literal)
}

impl Lowering<'_> {
    /// Applies a WHERE clause. An IN or EXISTS among its conjuncts becomes a semi or anti join.
    pub(super) fn filter(&mut self, relation: &mut Relation, condition: &ast::Expr) -> Result<(), Unread> {
        let mut pending = vec![condition];
        while let Some(next) = pending.pop() {
            match next {
                ast::Expr::BinaryOp { left, op: BinaryOperator::And, right } => pending.extend([&**right, &**left]),
                ast::Expr::Nested(inner) => pending.push(inner),
                conjunct => self.conjunct(relation, conjunct)?,
            }
        }
        Ok(())
    }

    fn conjunct(&mut self, relation: &mut Relation, condition: &ast::Expr) -> Result<(), Unread> {
        match condition {
            ast::Expr::Exists { subquery, negated } => {
                self.join_subquery(relation, subquery, None, if *negated { JoinKind::Anti } else { JoinKind::Semi })
            }
            ast::Expr::In { expr, target: ast::InTarget::Subquery(subquery), negated, .. } => self.join_subquery(
                relation,
                subquery,
                Some(expr),
                if *negated { JoinKind::Anti } else { JoinKind::Semi },
            ),
            _ => self.expr(relation, condition).map(|condition| relation.filter(condition)),
        }
    }

    /// Lowers a subquery, and takes out the filters that name the enclosing query.
    fn subquery(&mut self, relation: &Relation, query: &ast::Query) -> Result<(Relation, Vec<Expr>), Unread> {
        self.spend(relation.slots.len() + relation.block.inputs.len())?;
        self.outer.push(relation.slots.clone());
        let mut inner = self.query(query)?;
        self.outer.pop();
        let own: Vec<_> = inner.block.inputs.iter().map(|input| input.id).collect();
        let correlated =
            inner.block.filters.extract_if(.., |filter| !filter.reads_only(&|input| own.contains(&input))).collect();
        Ok((inner, correlated))
    }

    /// Nests `inner` so that it also puts out the columns that `correlated` reads.
    fn decorrelate(&mut self, mut inner: Relation, correlated: &[Expr]) -> (Relation, Vec<Expr>) {
        let mut needed: Vec<&Column> = correlated.iter().flat_map(Expr::columns).collect();
        needed.retain(|column| inner.block.input(column.input).is_some());
        let first = inner.slots.len();
        for expr in needed.iter().map(|&column| Expr::Column(column.clone())) {
            if let Some(grouping) = inner.block.grouping.as_mut().filter(|grouping| !grouping.keys.contains(&expr)) {
                grouping.keys.push(expr.clone());
            }
            inner.slots.push(Slot { id: 0, name: String::new(), expr });
        }
        let nested = self.inputs.nest(inner);
        let lift = &mut |part: &Expr| {
            Some(nested.slots[first + needed.iter().position(|c| Some(*c) == part.as_column())?].expr.clone())
        };
        let on = correlated.iter().map(|condition| condition.rewrite(lift)).collect();
        (nested, on)
    }

    fn join_subquery(
        &mut self,
        relation: &mut Relation,
        query: &ast::Query,
        tested: Option<&ast::Expr>,
        kind: JoinKind,
    ) -> Result<(), Unread> {
        let values = match tested {
            Some(ast::Expr::Tuple(values)) => self.exprs(relation, values)?,
            tested => self.exprs(relation, tested)?,
        };
        if values.iter().any(|value| !value.aggregates().is_empty()) {
            return Err(Unread::new("an aggregate is tested against a subquery"));
        }
        let (inner, correlated) = self.subquery(relation, query)?;
        let (inner, mut on) = self.decorrelate(inner, &correlated);
        for (value, slot) in values.into_iter().zip(&inner.slots) {
            let equal = Expr::call("=", vec![value, slot.expr.clone()]);
            on.push(if kind == JoinKind::Anti { equal.or_unknown() } else { equal });
        }
        relation.join(inner, kind, on, (None, 0.0));
        Ok(())
    }

    fn scalar(&mut self, relation: &mut Relation, query: &ast::Query) -> Result<Expr, Unread> {
        let (inner, correlated) = self.subquery(relation, query)?;
        if correlated.is_empty() {
            return Ok(self.inputs.scalar(&mut relation.block, inner));
        }
        let counts = inner.slots.first().is_some_and(|slot| slot.expr.is_count());
        let (inner, on) = self.decorrelate(inner, &correlated);
        let own = relation.slots.len();
        relation.join(inner, JoinKind::LeftOuter, on, (None, 0.0));
        let value = relation.slots.drain(own..).next().map_or(Expr::Literal(Literal::Null), |slot| slot.expr);
        Ok(if counts { Expr::call("coalesce", vec![value, Expr::Literal(Literal::Number("0".into()))]) } else { value })
    }

    fn column(&self, relation: &Relation, parts: &[ast::Ident]) -> Result<Expr, Unread> {
        let (table, name) = match parts {
            [.., table, name] => (Some(table.value.as_str()), name.value.as_str()),
            _ => (None, parts.first().map_or("", |name| name.value.as_str())),
        };
        for slots in std::iter::once(&relation.slots).chain(self.outer.iter().rev()) {
            if let Some(slot) = resolve(slots, table, name)? {
                return Ok(slot.expr.clone());
            }
        }
        match parts {
            [_] if self.schema.variables.contains(&name.folded()) => Ok(Expr::Literal(Literal::Hidden(Kind::Unknown))),
            [table, _] if relation.slots.iter().any(|slot| slot.id == qualifier_id(&table.value)) => {
                let field = self.column(relation, &parts[..1]).map(|value| value.field(name));
                field.map_err(|_| Unread::new(format!("the table {} has no column {name}", table.value)))
            }
            [value @ .., _] if !value.is_empty() => self.column(relation, value).map(|value| value.field(name)),
            _ => Err(Unread::new(format!("no table in scope has the column {name}"))),
        }
    }

    pub(super) fn exprs<'e>(
        &mut self,
        relation: &mut Relation,
        exprs: impl IntoIterator<Item = &'e ast::Expr>,
    ) -> Result<Vec<Expr>, Unread> {
        exprs.into_iter().map(|expr| self.expr(relation, expr)).collect()
    }

    pub(super) fn expr(&mut self, relation: &mut Relation, expr: &ast::Expr) -> Result<Expr, Unread> {
        if self.depth >= MAX_DEPTH {
            return Err(Unread::new(format!("an expression is over {MAX_DEPTH} deep")));
        }
        self.depth += 1;
        let lowered = self.lower(relation, expr)?;
        self.depth -= 1;
        // A name repeats what was lowered before. Any other expression adds one part.
        let repeats = matches!(expr, ast::Expr::Identifier(_) | ast::Expr::CompoundIdentifier(_));
        self.spend(if repeats { lowered.parts() } else { 1 }).map(|()| lowered)
    }

    fn lower(&mut self, relation: &mut Relation, expr: &ast::Expr) -> Result<Expr, Unread> {
        use ast::Expr as Sql;
        if let Some(literal) = literal(expr) {
            return Ok(Expr::Literal(literal));
        }
        let mut call =
            |name: &str, args: &[&ast::Expr]| Ok(functions::apply(name, self.exprs(relation, args.iter().copied())?));
        match expr {
            Sql::Identifier(name) => self.column(relation, std::slice::from_ref(name)),
            Sql::CompoundIdentifier(parts) => self.column(relation, parts),
            Sql::Nested(inner) | Sql::UnaryOp { op: UnaryOperator::Plus, expr: inner } => self.expr(relation, inner),
            Sql::UnaryOp { op: UnaryOperator::Minus, expr } => call("negative", &[expr]),
            Sql::UnaryOp { op: UnaryOperator::Not | UnaryOperator::BangNot, expr } => call("not", &[expr]),
            Sql::UnaryOp { op, expr } => call(&op.to_string(), &[expr]),
            Sql::IsNull(value) => call("isnull", &[value]),
            Sql::IsNotNull(value) => call("isnotnull", &[value]),
            Sql::IsTrue(value) | Sql::IsNotTrue(value) | Sql::IsFalse(value) | Sql::IsNotFalse(value) => {
                let wanted = Literal::Boolean(matches!(expr, Sql::IsTrue(_) | Sql::IsNotTrue(_)));
                let same = Expr::call("<=>", vec![self.expr(relation, value)?, Expr::Literal(wanted)]);
                Ok(negate(same, matches!(expr, Sql::IsNotTrue(_) | Sql::IsNotFalse(_))))
            }
            Sql::IsNotDistinctFrom(left, right) => call("<=>", &[left, right]),
            Sql::IsDistinctFrom(left, right) => Ok(negate(call("<=>", &[left, right])?, true)),
            Sql::BinaryOp { left, op: BinaryOperator::NotEq, right } => Ok(negate(call("=", &[left, right])?, true)),
            Sql::BinaryOp { left, op: BinaryOperator::StringConcat, right } => call("concat", &[left, right]),
            Sql::BinaryOp { left, op, right } => {
                Ok(binary(&op.to_string(), self.expr(relation, left)?, self.expr(relation, right)?))
            }
            Sql::Between { expr, negated, low, high } => {
                Ok(negate(Expr::call("and", vec![call(">=", &[expr, low])?, call("<=", &[expr, high])?]), *negated))
            }
            Sql::In { expr, target: ast::InTarget::List(list), negated, .. } => {
                Ok(negate(call("in", &std::iter::once(&**expr).chain(list).collect::<Vec<_>>())?, *negated))
            }
            Sql::In { expr, target: ast::InTarget::Subquery(subquery), negated, .. } => {
                self.join_subquery(relation, subquery, Some(expr), JoinKind::Exists)?;
                Ok(negate(relation.exists(), *negated))
            }
            Sql::Exists { subquery, negated } => {
                self.join_subquery(relation, subquery, None, JoinKind::Exists)?;
                Ok(negate(relation.exists(), *negated))
            }
            Sql::Subquery(query) => self.scalar(relation, query),
            Sql::Like { negated, expr, pattern, escape_char: None, any: false } => {
                Ok(negate(call("like", &[expr, pattern])?, *negated))
            }
            Sql::Like { negated, expr, pattern, escape_char: None, any: true }
                if let Sql::Tuple(patterns) = &**pattern =>
            {
                let args: Vec<_> = std::iter::once(&**expr).chain(patterns).collect();
                call(if *negated { "notlikeany" } else { "likeany" }, &args)
            }
            Sql::RLike { negated, expr, pattern, .. } => Ok(negate(call("rlike", &[expr, pattern])?, *negated)),
            Sql::ILike { negated, expr, pattern, escape_char: None, any: false } => {
                Ok(negate(call("ilike", &[expr, pattern])?, *negated))
            }
            Sql::Like { expr, pattern, .. } | Sql::ILike { expr, pattern, .. } => call("other like", &[expr, pattern]),
            Sql::Cast { kind, expr, data_type, .. } => {
                let cast = Expr::Apply(Op::Cast(type_name(data_type).into()), vec![self.expr(relation, expr)?]);
                Ok(if *kind == ast::CastKind::TryCast { Expr::call(TRY_CAST, vec![cast]) } else { cast })
            }
            Sql::Lambda(lambda) => {
                let names = lambda.params.iter().map(|parameter| &parameter.name.value);
                let parameters: Vec<Expr> =
                    names.clone().map(|name| Expr::parameter(&format!("{name} {}", self.depth))).collect();
                let slots =
                    names.zip(&parameters).map(|(name, expr)| Slot { id: 0, name: name.clone(), expr: expr.clone() });
                // They hide the columns of the same names.
                relation.slots.splice(0..0, slots);
                let body = self.expr(relation, &lambda.body);
                relation.slots.drain(..parameters.len());
                Ok(Expr::lambda(&body?, &parameters))
            }
            Sql::Extract { field, expr, .. } => match field {
                ast::DateTimeField::Week(_) => call("weekofyear", &[expr]),
                _ => call(&field.to_string(), &[expr]),
            },
            Sql::Ceil { expr, .. } => call("ceil", &[expr]),
            Sql::Floor { expr, .. } => call("floor", &[expr]),
            Sql::Trim { expr, trim_where: None, trim_what: None, trim_characters: None } => call("trim", &[expr]),
            Sql::Trim { expr, trim_where: None | Some(ast::TrimWhereField::Both), trim_what: Some(set), .. } => {
                call("btrim", &[expr, set])
            }
            Sql::Position { expr, r#in } => call("locate", &[expr, r#in]),
            Sql::Trim { expr, trim_where: Some(side), trim_what: Some(set), .. } => {
                call(if *side == ast::TrimWhereField::Leading { "ltrim" } else { "rtrim" }, &[expr, set])
            }
            Sql::Trim { expr, .. } | Sql::Collate { expr, .. } => call("text function", &[expr]),
            Sql::Substring { expr, substring_from, substring_for, .. } => call(
                "substring",
                &std::iter::once(expr).chain(substring_from).chain(substring_for).map(|arg| &**arg).collect::<Vec<_>>(),
            ),
            Sql::Case { operand, conditions, else_result, .. } => {
                let operand = self.exprs(relation, operand.as_deref())?;
                let branches = conditions.iter().flat_map(|when| [&when.condition, &when.result]);
                let mut args = self.exprs(relation, branches.chain(else_result.as_deref()))?;
                if let [operand] = &operand[..] {
                    self.spend(operand.parts() * conditions.len())?;
                    for branch in args.chunks_exact_mut(2) {
                        branch[0] = Expr::call("=", vec![operand.clone(), branch[0].clone()]);
                    }
                }
                args.pop_if(|last| else_result.is_some() && last.literal() == Some(&Literal::Null));
                Ok(Expr::call("case", args))
            }
            Sql::CompoundFieldAccess { root, access_chain } => self.access(relation, root, access_chain),
            Sql::Tuple(values) => call("struct", &values.iter().collect::<Vec<_>>()),
            Sql::Struct { values, .. } => {
                let mut args = Vec::new();
                for (position, value) in values.iter().enumerate() {
                    let (label, value) = match value {
                        Sql::Named { expr, name } => (name.value.clone(), &**expr),
                        Sql::Identifier(name) => (name.value.clone(), value),
                        Sql::CompoundIdentifier(parts) if let Some(last) = parts.last() => (last.value.clone(), value),
                        _ => (format!("col{}", position + 1), value),
                    };
                    args.extend([Expr::Literal(Literal::String(label.into())), self.expr(relation, value)?]);
                }
                Ok(functions::apply("named_struct", args))
            }
            Sql::Function(function) => self.function(relation, function),
            Sql::Interval(_) | Sql::Value(_) | Sql::TypedString(_) => {
                Ok(crate::read::sql::read_literal(&expr.to_string()))
            }
            other => Err(Unread::new(format!("cannot read the expression {other}"))),
        }
    }

    /// `t.attrs['channel'].name`
    fn access(&mut self, relation: &mut Relation, root: &ast::Expr, chain: &[ast::AccessExpr]) -> Result<Expr, Unread> {
        let dotted = |access: &ast::AccessExpr| match access {
            ast::AccessExpr::Dot(ast::Expr::Identifier(name)) => Some(name.clone()),
            _ => None,
        };
        let (mut value, rest) = match root {
            ast::Expr::Identifier(first) => {
                let parts: Vec<_> = std::iter::once(first.clone()).chain(chain.iter().map_while(dotted)).collect();
                (self.column(relation, &parts)?, &chain[parts.len() - 1..])
            }
            _ => (self.expr(relation, root)?, chain),
        };
        if self.depth + rest.len() > MAX_DEPTH {
            return Err(Unread::new(format!("an expression is over {MAX_DEPTH} deep")));
        }
        for access in rest {
            value = match access {
                ast::AccessExpr::Subscript(ast::Subscript::Index { index }) => {
                    Expr::call(ELEMENT, vec![value, self.expr(relation, index)?])
                }
                other => value.field(&dotted(other).map(|name| name.value).unwrap_or_default()),
            };
        }
        Ok(value)
    }

    fn function(&mut self, relation: &mut Relation, function: &ast::Function) -> Result<Expr, Unread> {
        let (mut args, mut distinct) = (Vec::new(), false);
        let mut name = function.name.to_string().to_ascii_lowercase();
        if let FunctionArguments::List(list) = &function.args {
            distinct = list.duplicate_treatment == Some(ast::DuplicateTreatment::Distinct);
            for FunctionArg::Named { arg, .. } | FunctionArg::ExprNamed { arg, .. } | FunctionArg::Unnamed(arg) in
                &list.args
            {
                args.push(match arg {
                    FunctionArgExpr::Expr(ast::Expr::Identifier(unit))
                        if args.is_empty() && functions::TAKE_A_UNIT.contains(&&*name) =>
                    {
                        Expr::Literal(Literal::String(unit.value.to_ascii_uppercase().into()))
                    }
                    FunctionArgExpr::Expr(expr) => self.expr(relation, expr)?,
                    _ => Expr::Literal(Literal::Number("1".into())),
                });
            }
        }
        // With a comma, Spark takes the characters first.
        if matches!(&*name, "trim" | "ltrim" | "rtrim") && args.len() == 2 {
            args.swap(0, 1);
        }
        let mut within_group = &function.within_group[..];
        if let ("percentile_cont" | "percentile_disc", [key]) = (&*name, within_group)
            && key.options.sort != Some(ast::OrderBySort::Desc)
        {
            args.insert(0, self.expr(relation, &key.expr)?);
            (name, within_group) = (name.replace("_cont", ""), &[]);
        }
        let mut call = functions::apply_as_written(&name, args);
        if call.as_call().is_some_and(|(name, _)| name == "case") {
            // NULLIF repeats its first argument.
            self.spend(call.parts())?;
        }
        if function.null_treatment.is_some() || !within_group.is_empty() {
            call = Expr::opaque("ordered function", vec![call]);
        }
        let filter = self.exprs(relation, function.filter.as_deref())?.pop();
        if distinct || filter.is_some() {
            call = functions::qualify_aggregate(call, distinct, filter);
        }
        match &function.over {
            Some(window) => self.window(relation, call, window),
            None => Ok(call),
        }
    }

    fn window(&mut self, relation: &mut Relation, function: Expr, window: &ast::WindowType) -> Result<Expr, Unread> {
        let spec = match window {
            ast::WindowType::WindowSpec(spec) => spec.clone(),
            ast::WindowType::NamedWindow(name) => {
                match self.windows.iter().find(|known| known.0.value.is_same_name(&name.value)) {
                    Some(ast::NamedWindowDefinition(_, ast::NamedWindowExpr::WindowSpec(spec))) => spec.clone(),
                    _ => return Err(Unread::new(format!("the window {name} is not defined"))),
                }
            }
        };
        let mut args = vec![function];
        args.extend(self.exprs(relation, spec.partition_by.iter().chain(spec.order_by.iter().map(|key| &key.expr)))?);
        let order = spec.order_by.iter().map(super::ordering::direction);
        let frame = spec.window_frame.as_ref().map(|frame| {
            let end = frame.end_bound.as_ref().unwrap_or(&ast::WindowFrameBound::CurrentRow);
            format!("{} BETWEEN {} AND {end}", frame.units, frame.start_bound)
        });
        Ok(functions::window(args, order.collect(), &frame.unwrap_or_default()))
    }
}

fn type_name(data_type: &ast::DataType) -> String {
    match data_type.to_string().to_lowercase().replace(' ', "").replace("numeric", "decimal") {
        name if name == "integer" => "int".into(),
        name if name == "long" => "bigint".into(),
        name if name == "decimal" => "decimal(10,0)".into(),
        name => name,
    }
}
