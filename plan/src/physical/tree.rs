//! Splits plan text, formatted or extended, into a tree of operators with named fields.

use std::collections::HashMap;

use super::split::{attribute, bracketed, split_top};
use crate::Unread;

#[derive(Debug, Default)]
pub(super) struct Node<'a> {
    pub name: &'a str,
    /// Formatted text's own fields, or the same ones recovered from an extended line.
    pub fields: Vec<(&'a str, &'a str)>,
    pub children: Vec<usize>,
    /// The exchange whose rows a ReusedExchange reads.
    pub reuses: Option<usize>,
}

impl<'a> Node<'a> {
    pub fn field(&self, name: &str) -> Option<&'a str> {
        self.fields.iter().find(|(key, _)| *key == name).map(|(_, value)| *value)
    }

    /// The items of a bracketed field; none where it is absent.
    pub fn list(&self, name: &str) -> Vec<&'a str> {
        self.field(name).and_then(bracketed).map(split_top).unwrap_or_default()
    }
}

/// The root is the first node.
#[derive(Debug, Default)]
pub(super) struct Tree<'a> {
    pub nodes: Vec<Node<'a>>,
    /// The root of each subquery, by its expression id.
    pub subqueries: HashMap<u64, usize>,
    /// Each `expression AS name#id` of the logical plan's aggregates, by that id.
    pub results: HashMap<u64, &'a str>,
}

pub(super) fn parse(text: &str) -> Result<Tree<'_>, Unread> {
    let (logical, physical) = text.rsplit_once("== Physical Plan ==").unwrap_or(("", text));
    let formatted = physical.lines().any(|line| numbered_heading(line).is_some());
    let tree = if formatted { parse_formatted(physical) } else { parse_extended(physical) };
    let is_operator = |node: &Node| node.name.starts_with(|c: char| c.is_ascii_uppercase());
    match tree.nodes.first() {
        Some(root) if is_operator(root) && text.contains("== Physical Plan ==") => {
            Ok(Tree { results: aggregate_results(logical), ..tree })
        }
        _ => Err(Unread::new("the text holds no physical plan")),
    }
}

/// Extended text has these only in its logical plans, of which the last is the optimized one.
fn aggregate_results(logical: &str) -> HashMap<u64, &str> {
    let optimized = logical.rsplit_once("== Optimized Logical Plan ==").map_or("", |(_, plan)| plan);
    let aggregates = optimized.lines().filter_map(|line| unindent(line).1.strip_prefix("Aggregate "));
    let items =
        aggregates.filter_map(|lists| split_top(lists).into_iter().rev().find_map(bracketed)).flat_map(split_top);
    items.filter(|item| item.contains(" AS ")).filter_map(|item| Some((attribute(item)?.0, item))).collect()
}

/// `(12) Filter`
fn numbered_heading(line: &str) -> Option<(u64, &str)> {
    let (number, rest) = line.strip_prefix('(')?.split_once(") ")?;
    Some((number.parse().ok()?, rest))
}

/// A tree line's depth, and its text without branches or the whole-stage marker.
fn unindent(line: &str) -> (usize, &str) {
    let text = line.trim_start_matches([' ', ':', '+', '-']);
    let bare = match text.strip_prefix('*') {
        Some(rest) if rest.starts_with('(') => rest.split_once(") ").map_or(rest, |(_, rest)| rest),
        Some(rest) => rest.trim_start(),
        None => text,
    };
    (line.len() - text.len(), bare.trim_start_matches(['!', '\'']))
}

pub(super) fn subquery_id(text: &str) -> Option<u64> {
    let digits = text.split_once("ubquery#")?.1;
    digits.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}

impl<'a> Tree<'a> {
    /// Adds a node beneath the nearest shallower one on `path`.
    fn add(&mut self, path: &mut Vec<(usize, usize)>, depth: usize, node: Node<'a>) -> usize {
        let index = self.nodes.len();
        path.retain(|&(above, _)| above < depth);
        if let Some(&(_, parent)) = path.last() {
            self.nodes[parent].children.push(index);
        }
        path.push((depth, index));
        self.nodes.push(node);
        index
    }
}

fn parse_formatted(text: &str) -> Tree<'_> {
    let mut tree = Tree::default();
    let mut by_number: HashMap<u64, usize> = HashMap::new();
    let (mut path, mut in_tree, mut hosted, mut described) = (Vec::new(), true, None, None);
    let (mut reuses, mut repeats) = (Vec::new(), Vec::new());
    for line in text.lines().map(str::trim_end).filter(|line| !line.is_empty()) {
        if line.starts_with("Subquery:") {
            (path, in_tree, hosted) = (Vec::new(), true, subquery_id(line));
        } else if let Some((number, heading)) = numbered_heading(line) {
            in_tree = false;
            described = by_number.get(&number).copied();
            let reused = heading
                .split_once("[Reuses operator id: ")
                .and_then(|(_, id)| id.trim_end_matches(']').parse::<u64>().ok());
            reuses.extend(described.zip(reused));
        } else if in_tree {
            let (depth, label) = unindent(line);
            let Some((name, number)) = label.rsplit_once(" (") else { continue };
            let Ok(number) = number.split([')', ',']).next().unwrap_or_default().parse() else { continue };
            let name = name.trim_end();
            let node = match name.split_once(' ') {
                Some((kind, source)) if kind.ends_with("Scan") => {
                    Node { name: kind, fields: vec![("Source", source.trim())], ..Node::default() }
                }
                Some(("Execute", _)) | None => Node { name, ..Node::default() },
                Some((name, strategy)) => Node { name, fields: vec![("Strategy", strategy)], ..Node::default() },
            };
            let index = tree.add(&mut path, depth, node);
            repeats.push((index, *by_number.entry(number).or_insert(index)));
            if let Some(id) = hosted.take() {
                tree.subqueries.entry(id).or_insert(index);
            }
        } else if let (Some(index), Some((key, value))) = (described, line.split_once(':')) {
            tree.nodes[index].fields.push((key.split('[').next().unwrap_or(key).trim(), value.trim()));
        }
    }
    for (index, number) in reuses {
        tree.nodes[index].reuses = by_number.get(&number).copied();
    }
    // An operator that stands in several trees is described once.
    for (index, first) in repeats.into_iter().filter(|(index, first)| index != first) {
        (tree.nodes[index].fields, tree.nodes[index].reuses) =
            (tree.nodes[first].fields.clone(), tree.nodes[first].reuses);
    }
    tree
}

fn parse_extended(text: &str) -> Tree<'_> {
    let mut tree = Tree::default();
    let (mut path, mut labels) = (Vec::new(), Vec::new());
    for line in text.lines().map(str::trim_end).filter(|line| !line.is_empty()) {
        let (depth, label) = unindent(line);
        // Only the root is not indented: any other such line continues a literal.
        if depth > 0 || tree.nodes.is_empty() {
            tree.add(&mut path, depth, extended_node(label));
            labels.push(label);
        }
    }
    for index in 0..tree.nodes.len() {
        let is_subquery = |&child: &usize| tree.nodes[child].name.contains("Subquery");
        let (hosted, inputs): (Vec<usize>, _) = tree.nodes[index].children.iter().copied().partition(is_subquery);
        for child in hosted {
            let root = tree.nodes[child].children.first().copied();
            tree.subqueries.extend(subquery_id(labels[child]).zip(root));
        }
        tree.nodes[index].children = inputs;
        if tree.nodes[index].name == "ReusedExchange" {
            let original = labels[index].split_once("], ").map(|(_, original)| original);
            tree.nodes[index].reuses = labels.iter().position(|label| Some(*label) == original);
        }
    }
    tree
}

fn extended_node(label: &str) -> Node<'_> {
    let name = match label.strip_prefix("Execute ") {
        Some(command) => &label[..8 + command.find(' ').unwrap_or(command.len())],
        None => label.split([' ', '(']).next().unwrap_or(label),
    };
    let rest = label[name.len()..].trim();
    let parts = split_top(rest);
    let named = |names: &[&'static str]| names.iter().copied().zip(parts.iter().copied()).collect::<Vec<_>>();
    let fields = match name {
        "Project" | "ReusedExchange" => named(&["Output"]),
        "Filter" => vec![("Condition", rest)],
        "BroadcastNestedLoopJoin" => named(&["Build", "Join type", "Join condition"]),
        "CartesianProduct" if !rest.is_empty() => vec![("Join condition", rest)],
        "BroadcastHashJoin" | "ShuffledHashJoin" | "SortMergeJoin" => {
            let keyed = parts.iter().position(|part| part.starts_with('[')).unwrap_or(0);
            let mut fields = named(&["Left keys", "Right keys", "Join type"]);
            let is_condition = |part: &&&str| !part.starts_with("Build") && !matches!(**part, "true" | "false");
            fields.extend(parts.iter().skip(keyed + 3).find(is_condition).map(|part| ("Join condition", *part)));
            fields
        }
        _ if name.ends_with("Aggregate") => {
            let settings = split_top(rest.trim_start_matches('(').strip_suffix(')').unwrap_or(rest));
            let field = |(key, value)| {
                Some((
                    match key {
                        "keys" | "key" => "Keys",
                        "functions" => "Functions",
                        _ => "Output",
                    },
                    value,
                ))
            };
            settings.iter().filter_map(|setting| setting.split_once('=')).filter_map(field).collect()
        }
        _ if name.ends_with("Scan") => scan_fields(rest),
        _ => vec![("Arguments", rest)],
    };
    Node { name: if name == "FileScan" { "Scan" } else { name }, fields, ..Node::default() }
}

/// `parquet db.t[a#1,b#2] Batched: true, Location: …`
fn scan_fields(rest: &str) -> Vec<(&str, &str)> {
    let Some(open) = rest.find('[') else { return vec![("Source", rest)] };
    let close = rest[open..].find(']').map_or(rest.len(), |close| open + close + 1);
    let mut fields = vec![("Source", rest[..open].trim()), ("Output", &rest[open..close])];
    fields.extend(split_top(&rest[close..]).iter().filter_map(|part| part.split_once(": ")));
    fields.extend(rest.rsplit_once("ReadSchema: ").map(|(_, schema)| ("ReadSchema", schema)));
    // A schema holds commas, so the whole one, added last, must be found first.
    fields.reverse();
    fields
}
