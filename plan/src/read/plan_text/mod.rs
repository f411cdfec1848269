//! Reads the physical plan text of Spark, and of the engines that plug into it, into blocks.

mod calls;
mod dialect;
mod distincts;
mod expr;
mod fields;
mod metrics;
mod scan;
mod split;
mod summed;
mod target;
mod tree;

use self::expr::Scope;
use self::metrics::Measured;
use self::split::{attribute, bracketed, split_named, split_top, top_level};
use self::tree::{Node, Tree, subquery_id};
use crate::block::{Block, Grouping, JoinKind, Top};
use crate::catalog::Catalog;
use crate::execution::MeasuredOperator;
use crate::expr::Expr;
use crate::gap::{CUT_LIST, RESULT};
use crate::names::Name;
use crate::read::relation::{Expansion, Inputs, Relation, Slot};
use crate::{Query, Unread, Write, functions};

const MAX_DEPTH: usize = 2000;
/// Reused exchanges are read once for each use, which nesting can multiply.
const MAX_OPERATORS: usize = 200_000;
/// Summed over the operators, whose columns each stand for a whole expression.
const MAX_PARTS: usize = 20_000_000;

pub(crate) fn read(text: &str, operators: &[MeasuredOperator], catalog: &Catalog) -> Result<Query, Unread> {
    let tree = tree::parse(text)?;
    let measured = metrics::align(&tree, operators);
    let mut reader = Reader {
        tree: &tree,
        catalog,
        measured,
        summed: summed::kinds(&tree),
        inputs: Inputs::default(),
        depth: 0,
        operators: 0,
        parts: 0,
        is_read: vec![false; tree.nodes.len()],
    };
    // A final sort, limit or write takes the query's result and does not shape its blocks.
    let (mut root, mut at, mut taker) = (0, 0, None);
    while let (node, &[only]) = (&tree.nodes[at], &tree.nodes[at].children[..]) {
        match node.name {
            name if is_sink(name) || (at == root && node.raw_name == "AdaptiveSparkPlan") => root = only,
            name if keeps_rows(name) => {}
            // It drops the columns that only the order needed.
            "Project" if arranges(&tree, only) => root = only,
            _ => break,
        }
        taker = taker.or((node.name == "TakeOrderedAndProject").then_some(node));
        at = only;
    }
    let relation = reader.relation(root)?;
    let mut block = Block { top: taker.and_then(|node| top(node, &relation)), ..relation.finish() };
    distincts::restore(&mut block);
    let written = target::written(&tree).map(|write| {
        let replaced = target::replaced_files(&tree).filter(|_| write.keeps_files);
        Write { rows: replaced.and_then(|scan| reader.measured[scan].rows).or(block.measured.rows), ..write }
    });
    let mut query = Query { written, ..Query::new(block) };
    query.besides.unnamed = query.written.is_none() && target::writes(&tree);
    let in_blocks = query.root.tables();
    for (index, node) in tree.nodes.iter().enumerate() {
        if !reader.is_read[index] && node.children.is_empty() && node.raw_name.contains("Scan") {
            let table =
                scan::table(node, &attributes(node.columns("Output")), reader.measured[index].location, catalog);
            query.besides.add(table.ok(), &in_blocks);
        }
    }
    Ok(query)
}

/// From the arguments `10, [n#1L DESC NULLS LAST], [k#2, n#1L]`. A fourth would be an offset.
fn top(taker: &Node, relation: &Relation) -> Option<Top> {
    let [rows, order, _] = split_top(taker.field("Arguments")?)[..] else { return None };
    let key = |text: &str| {
        let mut directions = [(true, true), (true, false), (false, true), (false, false)].into_iter();
        directions.find_map(|(ascending, nulls_first)| {
            let direction = functions::sort_order(ascending, nulls_first);
            Some((attribute(text.strip_suffix(&*direction)?.trim_end())?.0, direction))
        })
    };
    relation.top(split_top(bracketed(order)?).into_iter().map(key), rows.parse().ok()?)
}

/// Whether this operator sorts or distributes its rows, as the last step but for a change of layout.
fn arranges(tree: &Tree, mut index: usize) -> bool {
    while let (node, &[only]) = (&tree.nodes[index], &tree.nodes[index].children[..])
        && keeps_rows(node.name)
    {
        if node.raw_name.contains("Sort")
            || node.field("Arguments").is_some_and(|text| text.contains("REPARTITION_BY_COL"))
        {
            return true;
        }
        index = only;
    }
    false
}

fn is_sink(name: &str) -> bool {
    ["Execute ", "Write", "Overwrite"].iter().any(|start| name.starts_with(start))
        || name.ends_with("TableAsSelect")
        || matches!(name, "CheckViews" | "TakeOrderedAndProject" | "CollectLimit" | "AppendData" | "ReplaceData")
}

/// Operators that move or order rows, or drop only rows that a later filter drops too.
fn keeps_rows(name: &str) -> bool {
    name == "Exchange"
}

fn is_aggregate(name: &str) -> bool {
    name == "HashAggregate"
}

fn attributes(items: Vec<&str>) -> Vec<(u64, String)> {
    items.into_iter().filter_map(attribute).collect()
}

struct Reader<'a> {
    tree: &'a Tree<'a>,
    catalog: &'a Catalog,
    measured: Vec<Measured<'a>>,
    summed: std::collections::HashMap<u64, crate::Kind>,
    inputs: Inputs,
    depth: usize,
    operators: usize,
    parts: usize,
    is_read: Vec<bool>,
}

impl<'a> Reader<'a> {
    /// A second reading of an operator has its rows and none of its time.
    fn take(&mut self, index: usize) -> Measured<'a> {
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
        self.is_read[index] = true;
        let relation = self.operator(index)?;
        self.depth -= 1;
        self.parts += relation.slots.iter().map(|slot| slot.expr.parts()).sum::<usize>();
        match self.parts > MAX_PARTS {
            true => Err(Unread::new(format!("the plan expands to over {MAX_PARTS} parts of expressions"))),
            false => Ok(relation),
        }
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
                for (slot, (id, name)) in relation.slots.iter_mut().zip(attributes(node.columns("Output"))) {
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
                relation.slots = self.named(node, &node.columns("Output"), &mut relation)?;
                relation
            }
            ("Window", &[child], _) => {
                let mut relation = self.open(child)?;
                let arguments = split_top(node.field("Arguments").unwrap_or_default());
                let columns = arguments.first().copied().and_then(bracketed).map(split_named).unwrap_or_default();
                let added = self.named(node, &columns, &mut relation)?;
                relation.slots.extend(added);
                relation
            }
            ("Generate", &[child], _) if let Some((call, outer, columns)) = generator(node) => {
                let mut relation = self.open(child)?;
                let subqueries = self.subqueries(node, &mut relation)?;
                let call = Scope { slots: &relation.slots, subqueries: &subqueries }.parse(call);
                if let Some(kept) = kept_by_generator(node) {
                    relation.slots.retain(|slot| kept.iter().any(|(id, _)| *id == slot.id));
                }
                self.inputs.generate(&mut relation, call, outer, attributes(columns), (rows, task_ms));
                return Ok(relation);
            }
            ("BatchEvalPython" | "ArrowEvalPython", &[child], _) => {
                let mut relation = self.relation(child)?;
                let lists = split_top(node.field("Arguments").unwrap_or_default());
                let [calls, results] =
                    [0, 1].map(|at| lists.get(at).copied().and_then(bracketed).map(split_named).unwrap_or_default());
                let scope = Scope { slots: &relation.slots, subqueries: &[] };
                let slot = |((id, name), call)| Slot { id, name, expr: scope.parse_python(call) };
                let added: Vec<Slot> = attributes(results).into_iter().zip(calls).map(slot).collect();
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
        let mut relation = self.inputs.opaque(node.raw_name, below, attributes(node.columns("Output")));
        // A Python function or a generator adds its results, which its arguments end with.
        let added = split_top(node.field("Arguments").unwrap_or_default()).into_iter().rev().find_map(bracketed);
        if node.field("Output").is_none() && (node.name.ends_with("Python") || node.name == "Generate") {
            attributes(added.map(split_named).unwrap_or_default())
                .into_iter()
                .for_each(|column| relation.add_column(column));
        }
        Ok(relation)
    }

    fn scan(&mut self, index: usize, task_ms: f64) -> Relation {
        let (node, measured) = (&self.tree.nodes[index], self.measured[index]);
        let mut columns = attributes(node.columns("Output"));
        let mut pushed = scan::pushed_columns(node);
        pushed.extend(scan::listed_partitions(node).into_iter().flat_map(|listed| listed.columns));
        let shown = columns.len();
        for (id, name) in attributes(scan::hive_partitions(node)) {
            columns.extend(Some((id, name)).filter(|column| !columns.contains(column)));
        }
        for name in &pushed {
            if !columns.iter().any(|(_, column)| column.eq_ignore_ascii_case(name)) {
                columns.push((u64::MAX, name.clone()));
            }
        }
        let mut relation = match scan::table(node, &columns, measured.location, self.catalog) {
            Ok(mut table) => {
                for (id, name) in &columns {
                    let unknown = table.columns.get_mut(&*name.folded()).filter(|kind| **kind == crate::Kind::Unknown);
                    unknown.into_iter().zip(self.summed.get(id)).for_each(|(kind, summed)| *kind = *summed);
                }
                let (bytes, partitions_read) = (table.bytes.or(measured.bytes), measured.partitions);
                self.inputs.scan(crate::Table { bytes, partitions_read, ..table }, columns)
            }
            Err((gap, name)) => self.inputs.unusable(gap, &name, columns),
        };
        relation.measure_scan(measured.rows, task_ms);
        let is_pushed = |slot: &&Slot| pushed.iter().any(|name| slot.name.eq_ignore_ascii_case(name));
        let mut filters = scan::own_filters(node, &relation.slots);
        filters.extend(relation.slots.iter().filter(is_pushed).map(|slot| Expr::pushed_filter(slot.expr.clone())));
        filters.into_iter().for_each(|filter| relation.filter(filter));
        relation.slots.truncate(shown);
        relation
    }

    /// Reads the scalar subqueries that `node` names into `relation`.
    fn subqueries(&mut self, node: &Node, relation: &mut Relation) -> Result<Vec<(u64, Expr)>, Unread> {
        let mut values: Vec<(u64, Expr)> = Vec::new();
        for (_, text) in node.fields.iter().filter(|_| !self.tree.subqueries.is_empty()) {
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
        if kind == JoinKind::Anti && broadcasts_for_not_in(self.tree, sides[1]) {
            on = on.into_iter().map(Expr::or_unknown).collect();
        }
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
            relation.block.measured.task_ms += self.take(index).task_ms;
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
                let keys = self.named(phase, &phase.columns("Keys"), &mut relation)?;
                relation.slots.splice(0..0, keys);
                first_functions.extend(phase.list("Functions").into_iter().filter_map(|f| f.strip_prefix("partial_")));
            }
        }
        let mut visible = self.named(&Node::default(), &node.columns("Keys"), &mut relation)?;
        let mut keys: Vec<Expr> = visible.iter().map(|slot| slot.expr.clone()).collect();
        if node.field("Keys").is_some_and(|keys| keys.ends_with(" more fields]")) {
            keys.push(Expr::opaque(CUT_LIST, Vec::new()));
        }
        let subqueries = self.subqueries(node, &mut relation)?;
        let scope = Scope { slots: &relation.slots, subqueries: &subqueries };
        let names = attributes(node.columns("Aggregate Attributes"));
        for (position, text) in node.list("Functions").into_iter().enumerate() {
            // Only the partial phase prints a FILTER clause, and in Photon the arguments.
            let merges = text.starts_with("finalmerge_");
            let first = first_functions.iter().position(|first| merges || first.starts_with(text));
            let text = first.map_or(text, |at| first_functions.remove(at));
            let alias = top_level(text).find(|&at| text[at..].starts_with(" AS "));
            let call = scope.parse(&text[..alias.unwrap_or(text.len())]);
            let expr = if call.is_aggregate() { call } else { functions::qualify_aggregate(call, false, None) };
            let (id, name) = names.get(position).cloned().unwrap_or((u64::MAX, text.into()));
            visible.push(Slot { id, name, expr });
        }
        let scope = Scope { slots: &visible, subqueries: &subqueries };
        let slots = match node.field("Results") {
            Some(_) => node.columns("Results").into_iter().filter_map(|item| scope.parse_named(item)).collect(),
            // Where extended text does not give a result, it may read any key or aggregate.
            None => (attributes(node.columns("Output")).into_iter())
                .map(|(id, name)| {
                    let inputs = Scope { slots: &relation.slots, subqueries: &subqueries };
                    let stated = || inputs.parse_named(self.tree.results.get(&id)?);
                    visible.iter().find(|slot| slot.id == id).cloned().or_else(stated).unwrap_or_else(|| Slot {
                        id,
                        name,
                        expr: Expr::opaque(RESULT, visible.iter().map(|slot| slot.expr.clone()).collect()),
                    })
                })
                .collect(),
        };
        relation.group(Grouping::of(keys, expansion), slots);
        Ok(relation)
    }
}

/// From the arguments `explode(a#1), [kept#2], false, [col#3]`: the call, whether it is outer, and its columns.
fn generator<'a>(node: &Node<'a>) -> Option<(&'a str, bool, Vec<&'a str>)> {
    let [call, .., outer @ ("true" | "false"), columns] = split_top(node.field("Arguments")?)[..] else { return None };
    Some((call, outer == "true", split_named(bracketed(columns)?)))
}

/// `None` where the list was cut.
fn kept_by_generator(node: &Node) -> Option<Vec<(u64, String)>> {
    match split_top(node.field("Arguments")?)[..] {
        [_, kept, _, _] if !kept.ends_with(" more fields]") => Some(attributes(split_named(bracketed(kept)?))),
        [_, _, _] => Some(Vec::new()),
        _ => None,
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

/// Formatted text prints the joins of NOT IN and NOT EXISTS alike, and only the broadcast's last flag differs.
fn broadcasts_for_not_in(tree: &Tree, side: usize) -> bool {
    let node = &tree.nodes[tree.nodes[side].reuses.unwrap_or(side)];
    let mode = node.field("Arguments").and_then(|text| split_top(text).into_iter().next());
    mode.is_some_and(|mode| mode.starts_with("HashedRelationBroadcastMode(") && mode.ends_with(",true)"))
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
