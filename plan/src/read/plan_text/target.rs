//! Names the table that a command writes, and says how.

use super::scan::quoted_name;
use super::split::split_top;
use super::tree::{Node, Tree};
use crate::print::table_name;
use crate::write::{Write, WriteMode};

/// Parts of the names of the commands that change a table. The first that fits gives the mode, and
/// `None` leaves it to the arguments.
const WRITERS: [(&str, Option<WriteMode>); 17] = [
    ("InsertInto", None),
    ("SaveIntoDataSource", None),
    ("AsSelect", None),
    ("Truncate", None),
    ("AppendData", Some(WriteMode::Append)),
    ("AddPartition", Some(WriteMode::Append)),
    ("OverwriteByExpression", Some(WriteMode::Whole)),
    ("OverwritePartitionsDynamic", Some(WriteMode::Partitions)),
    ("DynamicPartitionOverwrite", Some(WriteMode::Partitions)),
    ("DropPartition", Some(WriteMode::Partitions)),
    ("LoadData", Some(WriteMode::Partitions)),
    ("ReplaceData", Some(WriteMode::Partitions)),
    ("WriteDelta", Some(WriteMode::Partitions)),
    ("DeleteFromTable", Some(WriteMode::Partitions)),
    ("DeleteCommand", Some(WriteMode::Partitions)),
    ("UpdateCommand", Some(WriteMode::Partitions)),
    ("MergeIntoCommand", Some(WriteMode::Partitions)),
];

/// `WriteDelta` is not among them, as its rows say nothing of the files that they fall in.
const FILE_REPLACERS: [&str; 4] = ["ReplaceData", "DeleteCommand", "UpdateCommand", "MergeIntoCommand"];

pub(super) fn written(tree: &Tree) -> Option<Write> {
    // Beneath this stands a command that already ran as an execution of its own.
    tree.nodes.first().filter(|root| root.name != "CommandResult")?;
    // The command is at the top, or beneath an adaptive plan.
    tree.nodes.iter().take(3).find_map(|node| {
        let arguments = node.field("Arguments")?;
        let (_, mode) = WRITERS.iter().find(|(writer, _)| node.name.contains(writer))?;
        let mode = mode.unwrap_or_else(|| stated_mode(node.name, arguments));
        let write = named(node, arguments).map(|table| Write::new(table, mode)).or_else(|| by_path(arguments, mode))?;
        Some(Write { keeps_files: FILE_REPLACERS.iter().any(|command| node.name.contains(command)), ..write })
    })
}

/// The scan that reads the files which Iceberg writes anew. A subquery may have read more, to find them.
pub(super) fn replaced_files(tree: &Tree) -> Option<usize> {
    let names_files = |node: &Node| node.field("Output").is_some_and(|columns| columns.contains(" _file#"));
    let mut pending = vec![0];
    for _ in &tree.nodes {
        let at = pending.pop()?;
        let node = tree.nodes.get(at)?;
        if node.name == "BatchScan" && names_files(node) {
            return Some(at);
        }
        pending.extend(node.children.iter().rev());
    }
    None
}

/// Whether a command at the top changes a table, named or not. The `noop` format keeps nothing.
pub(super) fn writes(tree: &Tree) -> bool {
    let is_writer = |node: &Node| WRITERS.iter().any(|(writer, _)| node.name.contains(writer));
    let keeps_nothing = |node: &Node| node.field("Arguments").is_some_and(|arguments| arguments.contains("NoopWrite"));
    tree.nodes.iter().take(3).any(|node| is_writer(node) && !keeps_nothing(node))
}

fn stated_mode(command: &str, arguments: &str) -> WriteMode {
    let parts = split_top(arguments);
    let is_hive = command.contains("InsertIntoHive");
    // Hive's first flag says whether it overwrites.
    let overwrites = parts.iter().find(|part| matches!(**part, "true" | "false")) == Some(&"true");
    if parts.contains(&"Append") || (is_hive && !overwrites) {
        return WriteMode::Append;
    }
    let lowered = arguments.to_lowercase();
    let is_partial = ["partitionoverwritemode=dynamic", "replacewhere="].iter().any(|option| lowered.contains(option))
        || (is_hive && ["=None", "=Some(", "-> None", "-> Some("].iter().any(|value| arguments.contains(value)))
        // The partition that the statement names follows the path or the table.
        || parts.get(1).is_some_and(|spec| spec.starts_with("Map(") && spec.contains(" -> "))
        || (command.contains("HadoopFs") && parts.get(1).is_some_and(|spec| spec.starts_with('[')));
    if is_partial { WriteMode::Partitions } else { WriteMode::Whole }
}

fn named(node: &Node, arguments: &str) -> Option<String> {
    let dotted = |name: &str| table_name(name.split('.'));
    if let Some((_, rest)) = arguments.split_once("IcebergWrite(table=") {
        return rest.split(", format=").next().map(dotted);
    }
    // Delta prints the catalog's whole entry, a field a line.
    if let Some((database, table)) = node.field("Database").zip(node.field("Table")) {
        return Some(table_name([database, table]));
    }
    match node.name {
        "DeleteFromTable" => arguments.split(", ").next().map(dotted),
        "AtomicReplaceTableAsSelect" | "ReplaceTableAsSelect" => arguments.split(", ").nth(1).map(dotted),
        _ => quoted_name(&arguments[arguments.find('`')?..]),
    }
}

fn by_path(arguments: &str, mode: WriteMode) -> Option<Write> {
    let after = |mark: &str| Some(arguments.split_once(mark)?.1);
    let in_delta = (after("DeltaTableV2(").or(after("Delta[version=")).and_then(|rest| rest.split([',', ']']).nth(1)))
        .or_else(|| after("DeltaDataSource@")?.split_once("path=")?.1.split([',', ']']).next());
    if let Some(path) = in_delta {
        return Write::to_path("delta", path.trim(), mode);
    }
    let mut parts = arguments.split(", ");
    let path = parts.next()?;
    parts.find_map(|format| Write::to_path(format, path, mode))
}
