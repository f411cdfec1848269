//! Reads the physical plan text of stock Spark into blocks.

mod expr;
mod metrics;
mod scan;
mod split;
mod tree;

use self::expr::Scope;
use self::metrics::Measured;
use self::split::{attribute, bracketed, split_top};
use self::tree::{Node, Tree, subquery_id};
use crate::block::{Block, Grouping, JoinKind};
use crate::execution::MeasuredOperator;
use crate::expr::Expr;
use crate::relation::{Expansion, Inputs, Relation, Slot};
use crate::{Unread, functions};

const MAX_DEPTH: usize = 2000;
/// Reused exchanges are read once for each use, which nesting can multiply.
const MAX_OPERATORS: usize = 200_000;

pub(crate) fn read(text: &str, operators: &[MeasuredOperator]) -> Result<Block, Unread> {
    let tree = tree::parse(text)?;
    let measured = metrics::align(&tree, operators);
    let mut reader = Reader { tree: &tree, measured, inputs: Inputs::default(), depth: 0, operators: 0 };
    // A final sort, limit or write takes the query's result and does not shape its blocks.
    let mut root = 0;
    while let (true, [only]) = (is_sink(tree.nodes[root].name), &tree.nodes[root].children[..]) {
        root = *only;
    }
    Ok(reader.relation(root)?.finish())
}

fn is_sink(name: &str) -> bool {
    name.starts_with("Execute ")
        || matches!(
            name,
            "AdaptiveSparkPlan"
                | "TakeOrderedAndProject"
                | "CollectLimit"
                | "WriteFiles"
                | "AppendData"
                | "OverwriteByExpression"
        )
}

/// Operators that move or order rows, or drop only rows that a later filter drops too.
fn keeps_rows(name: &str) -> bool {
    name.ends_with("QueryStage")
        || matches!(
            name,
            "AdaptiveSparkPlan"
                | "Exchange"
                | "BroadcastExchange"
                | "Sort"
                | "Coalesce"
                | "ColumnarToRow"
                | "RowToColumnar"
                | "InputAdapter"
                | "AQEShuffleRead"
                | "CustomShuffleReader"
                | "WindowGroupLimit"
        )
}

fn is_aggregate(name: &str) -> bool {
    matches!(name, "HashAggregate" | "SortAggregate" | "ObjectHashAggregate")
}

fn attributes(items: Vec<&str>) -> Vec<(u64, String)> {
    items.into_iter().filter_map(attribute).collect()
}

struct Reader<'a> {
    tree: &'a Tree<'a>,
    measured: Vec<Measured>,
    inputs: Inputs,
    depth: usize,
    operators: usize,
}

impl<'a> Reader<'a> {
    /// A second reading of an operator has its rows and none of its time.
    fn take(&mut self, index: usize) -> Measured {
        let measured = self.measured[index];
        self.measured[index].task_ms = 0.0;
        measured
    }

    fn relation(&mut self, index: usize) -> Result<Relation, Unread> {
        self.depth += 1;
        self.operators += 1;
        if self.depth > MAX_DEPTH || self.operators > MAX_OPERATORS {
            return Err(Unread::new(format!(
                "the plan is over {MAX_DEPTH} operators deep or has over {MAX_OPERATORS} in all"
            )));
        }
        let relation = self.operator(index);
        self.depth -= 1;
        relation
    }

    fn operator(&mut self, index: usize) -> Result<Relation, Unread> {
        let node = &self.tree.nodes[index];
        let Measured { rows, task_ms, .. } = self.take(index);
        let mut relation = match (node.name, &node.children[..], node.reuses) {
            (name, &[child], _) if keeps_rows(name) => {
                let mut relation = self.relation(child)?;
                relation.measure_shuffle(task_ms);
                return Ok(relation);
            }
            ("Scan" | "BatchScan", [], _) => return Ok(self.scan(index, task_ms)),
            (name, &[left, right], _) if name.ends_with("Join") || name == "CartesianProduct" => {
                match join_kind(node) {
                    Some(kind) => return self.join(node, [left, right], kind, (rows, task_ms)),
                    None => self.opaque(node)?,
                }
            }
            ("ReusedExchange", _, Some(original)) => {
                let mut relation = self.relation(original)?;
                for (slot, (id, name)) in relation.slots.iter_mut().zip(attributes(node.list("Output"))) {
                    (slot.id, slot.name) = (id, name);
                }
                relation
            }
            ("Filter", &[child], _) => {
                let mut relation = self.open(child)?;
                let subqueries = self.subqueries(node, &mut relation)?;
                let scope = Scope { slots: &relation.slots, subqueries: &subqueries };
                let condition = scope.parse(node.field("Condition").unwrap_or("unknown()"));
                relation.filter(condition);
                relation
            }
            ("Project", &[child], _) => {
                let mut relation = self.relation(child)?;
                relation.slots = self.named(node, &node.list("Output"), &mut relation)?;
                relation
            }
            ("Window", &[child], _) => {
                let mut relation = self.open(child)?;
                let arguments = split_top(node.field("Arguments").unwrap_or_default());
                let columns = arguments.first().copied().and_then(bracketed).map(split_top).unwrap_or_default();
                let added = self.named(node, &columns, &mut relation)?;
                relation.slots.extend(added);
                relation
            }
            ("Union", children, _) => {
                let branches = children.iter().map(|&child| self.relation(child)).collect::<Result<_, _>>()?;
                self.inputs.union(branches)
            }
            (name, &[child], _) if is_aggregate(name) => self.aggregate(node, child)?,
            _ => self.opaque(node)?,
        };
        relation.measure(rows, task_ms);
        Ok(relation)
    }

    fn open(&mut self, index: usize) -> Result<Relation, Unread> {
        let relation = self.relation(index)?;
        Ok(self.inputs.open(relation))
    }

    fn opaque(&mut self, node: &Node) -> Result<Relation, Unread> {
        let below = node.children.iter().map(|&child| self.relation(child)).collect::<Result<_, _>>()?;
        Ok(self.inputs.opaque(node.name, below, attributes(node.list("Output"))))
    }

    fn scan(&mut self, index: usize, task_ms: f64) -> Relation {
        let (node, measured) = (&self.tree.nodes[index], self.measured[index]);
        let columns = attributes(node.list("Output"));
        let mut relation = match scan::table(node, &columns) {
            Some(table) => self.inputs.scan(crate::Table { bytes: measured.bytes, ..table }, columns),
            None => self.inputs.opaque(node.name, Vec::new(), columns),
        };
        relation.measure_scan(measured.rows, task_ms);
        // Filters on partition columns stand nowhere else in the plan.
        let scope = Scope { slots: &relation.slots, subqueries: &[] };
        let filters: Vec<Expr> = node.list("PartitionFilters").iter().map(|filter| scope.parse(filter)).collect();
        filters.into_iter().for_each(|filter| relation.filter(filter));
        relation
    }

    /// Reads the scalar subqueries that `node` names into `relation`.
    fn subqueries(&mut self, node: &Node, relation: &mut Relation) -> Result<Vec<(u64, Expr)>, Unread> {
        let mut values: Vec<(u64, Expr)> = Vec::new();
        for (_, text) in &node.fields {
            for (at, _) in text.match_indices("Subquery ") {
                // A bloom filter's subquery repeats work of the join that it prunes.
                let prunes = text[..at].trim_end_matches("ReusedSubquery ").ends_with("might_contain(");
                let id = subquery_id(&text[at..]).filter(|id| !prunes && values.iter().all(|(known, _)| known != id));
                if let Some((id, &root)) = id.and_then(|id| Some(id).zip(self.tree.subqueries.get(&id))) {
                    let subquery = self.relation(root)?;
                    values.push((id, self.inputs.scalar(&mut relation.block, subquery)));
                }
            }
        }
        Ok(values)
    }

    fn named(&mut self, node: &Node, items: &[&str], relation: &mut Relation) -> Result<Vec<Slot>, Unread> {
        let subqueries = self.subqueries(node, relation)?;
        let scope = Scope { slots: &relation.slots, subqueries: &subqueries };
        let mut slots: Vec<Slot> = items.iter().filter_map(|item| scope.parse_named(item)).collect();
        // Where the list was cut, any column may be among those left out.
        if items.last().is_some_and(|last| last.ends_with(" more fields")) {
            let hidden: Vec<Slot> =
                relation.slots.iter().filter(|slot| slots.iter().all(|s| s.id != slot.id)).cloned().collect();
            slots.extend(hidden);
        }
        Ok(slots)
    }

    fn join(
        &mut self,
        node: &Node,
        mut sides: [usize; 2],
        (kind, mirrored): (JoinKind, bool),
        measured: (Option<f64>, f64),
    ) -> Result<Relation, Unread> {
        if mirrored {
            sides.reverse();
        }
        let (left, right) = (self.relation(sides[0])?, self.relation(sides[1])?);
        let mut left = self.inputs.join_side(left, kind, false);
        let right = self.inputs.join_side(right, kind, true);
        let subqueries = self.subqueries(node, &mut left)?;
        let slots = [left.slots.clone(), right.slots.clone()].concat();
        let scope = Scope { slots: &slots, subqueries: &subqueries };
        let keys = |field| node.list(field).into_iter().map(|key| scope.parse(key));
        let mut on = key_conditions(keys("Left keys").zip(keys("Right keys")).collect());
        let condition = node.field("Join condition").filter(|condition| *condition != "None");
        on.extend(condition.into_iter().flat_map(|condition| scope.parse(condition).into_conjuncts()));
        let kept_columns = left.slots.len();
        left.join(right, kind, on, measured);
        left.slots.rotate_left(if mirrored { kept_columns } else { 0 });
        let flag = node.field("Join type").and_then(|kind| kind.strip_prefix("ExistenceJoin(")?.strip_suffix(')'));
        if let Some((id, name)) = flag.and_then(attribute) {
            left.slots.push(Slot { id, name, expr: left.exists() });
        }
        Ok(left)
    }

    /// Spark runs one aggregation as two operators, or four with a DISTINCT, and grouping sets add
    /// an Expand. Gives these earlier phases, top first, and the operator beneath them.
    fn phases(&self, last: &Node, mut index: usize) -> (Vec<usize>, usize) {
        let functions = last.list("Functions");
        let distinct = functions.iter().any(|function| function.contains("(distinct "));
        let mut bare_phases = if distinct { 2 } else { usize::from(functions.is_empty()) };
        let (mut phases, mut below) = (Vec::new(), index);
        let mut passed = Vec::new();
        while let (node, &[child]) = (&self.tree.nodes[index], &self.tree.nodes[index].children[..]) {
            passed.push(index);
            if is_aggregate(node.name) {
                match node.list("Functions").first() {
                    Some(function) if function.starts_with("partial_") || function.starts_with("merge_") => {}
                    None if bare_phases > 0 => bare_phases -= 1,
                    _ => break,
                }
            } else if node.name != "Expand" && !keeps_rows(node.name) {
                break;
            }
            if !keeps_rows(node.name) {
                phases.append(&mut passed);
                below = child;
            }
            if node.name == "Expand" {
                break;
            }
            index = child;
        }
        (phases, below)
    }

    fn aggregate(&mut self, node: &Node, child: usize) -> Result<Relation, Unread> {
        let (phases, below) = self.phases(node, child);
        let mut relation = self.open(below)?;
        let mut expansion = None;
        let mut first_functions = Vec::new();
        for &index in phases.iter().rev() {
            let phase = &self.tree.nodes[index];
            relation.block.task_ms += self.take(index).task_ms;
            if phase.name == "Expand" {
                let arguments = split_top(phase.field("Arguments").unwrap_or_default());
                let list = |text| bracketed(text).map(split_top).unwrap_or_default();
                let scope = Scope { slots: &relation.slots, subqueries: &[] };
                let repeat = |text| list(text).into_iter().map(|item| scope.parse(item)).collect();
                let repeats: Vec<Vec<Expr>> =
                    list(arguments.first().copied().unwrap_or_default()).into_iter().map(repeat).collect();
                let columns = attributes(list(arguments.get(1).copied().unwrap_or_default()));
                expansion = Some(Expansion::apply(&mut relation, &repeats, columns));
            } else if is_aggregate(phase.name) {
                let keys = self.named(phase, &phase.list("Keys"), &mut relation)?;
                relation.slots.splice(0..0, keys);
                first_functions.extend(phase.list("Functions").into_iter().filter_map(|f| f.strip_prefix("partial_")));
            }
        }
        let mut visible = self.named(&Node::default(), &node.list("Keys"), &mut relation)?;
        let mut keys: Vec<Expr> = visible.iter().map(|slot| slot.expr.clone()).collect();
        if node.field("Keys").is_some_and(|keys| keys.ends_with(" more fields]")) {
            keys.push(Expr::opaque("cut list", Vec::new()));
        }
        let subqueries = self.subqueries(node, &mut relation)?;
        let scope = Scope { slots: &relation.slots, subqueries: &subqueries };
        let names = attributes(node.list("Aggregate Attributes"));
        for (position, text) in node.list("Functions").into_iter().enumerate() {
            // Only the partial phase prints a FILTER clause.
            let first = first_functions.iter().position(|first| first.starts_with(text));
            let call = scope.parse(first.map_or(text, |at| first_functions.remove(at)));
            let expr = if call.is_aggregate() { call } else { functions::qualify_aggregate(call, false, None) };
            let (id, name) = names.get(position).cloned().unwrap_or((u64::MAX, text.into()));
            visible.push(Slot { id, name, expr });
        }
        let scope = Scope { slots: &visible, subqueries: &subqueries };
        let slots = match node.field("Results") {
            Some(_) => node.list("Results").into_iter().filter_map(|item| scope.parse_named(item)).collect(),
            // Where extended text does not give a result, it may read any key or aggregate.
            None => (attributes(node.list("Output")).into_iter())
                .map(|(id, name)| {
                    let inputs = Scope { slots: &relation.slots, subqueries: &subqueries };
                    let stated = || inputs.parse_named(self.tree.results.get(&id)?);
                    visible.iter().find(|slot| slot.id == id).cloned().or_else(stated).unwrap_or_else(|| Slot {
                        id,
                        name,
                        expr: Expr::opaque("result", visible.iter().map(|slot| slot.expr.clone()).collect()),
                    })
                })
                .collect(),
        };
        relation.group(Grouping::of(keys, expansion), slots);
        Ok(relation)
    }
}

/// The kind of join, and whether its sides must swap to be of that kind.
fn join_kind(node: &Node) -> Option<(JoinKind, bool)> {
    let named = node.field("Join type").or_else(|| node.field("Strategy")?.split(' ').next());
    Some(match named.unwrap_or("Inner") {
        "Inner" | "Cross" => (JoinKind::Inner, false),
        "LeftOuter" => (JoinKind::LeftOuter, false),
        "RightOuter" => (JoinKind::LeftOuter, true),
        "FullOuter" => (JoinKind::FullOuter, false),
        "LeftSemi" => (JoinKind::Semi, false),
        "LeftAnti" => (JoinKind::Anti, false),
        kind if kind.starts_with("ExistenceJoin") => (JoinKind::Exists, false),
        _ => return None,
    })
}

/// Spark hashes `a <=> b` as the two keys `coalesce(a, default)` and `isnull(a)`.
fn key_conditions(keys: Vec<(Expr, Expr)>) -> Vec<Expr> {
    let mut conditions: Vec<Expr> = Vec::new();
    for (left, right) in keys {
        if let (Some(("isnull", [left])), Some(("isnull", [right]))) = (left.as_call(), right.as_call()) {
            let is_default = |side: &Expr| matches!(side.as_call(), Some(("coalesce", [value, _])) if value == left);
            if conditions.pop_if(|last| last.args().iter().any(is_default)).is_some() {
                conditions.push(Expr::call("<=>", vec![left.clone(), right.clone()]));
                continue;
            }
        }
        conditions.push(Expr::call("=", vec![left, right]));
    }
    conditions
}
