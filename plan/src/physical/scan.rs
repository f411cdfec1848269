//! Names the table that a scan reads.

use std::sync::Arc;

use super::tree::Node;
use crate::block::Table;
use crate::literal::Kind;
use crate::print::{is_file_format, path_name, table_name};

/// `None` where the scan is not of a table, or its path was cut or is one of several.
pub(super) fn table(node: &Node, columns: &[(u64, String)]) -> Option<Table> {
    let source = node.field("Source").unwrap_or_default();
    let (first, rest) = source.split_once(' ').unwrap_or((source, ""));
    let format = first.to_lowercase();
    let is_file = is_file_format(&format);
    let name = match node.name {
        "Scan" if (is_file || format == "hive") && !rest.is_empty() => table_name(rest.split('.')),
        "BatchScan" if !is_file && source.contains('.') && !source.contains([' ', '/']) => {
            table_name(source.split('.'))
        }
        "Scan" | "BatchScan" => {
            let format = Some(format).filter(|_| is_file).or_else(|| node.field("Format").map(str::to_lowercase))?;
            let path = only_path(node.field("Location")?)?;
            path_name(&format, path)?
        }
        _ => return None,
    };
    let schema = node.field("ReadSchema").unwrap_or_default().to_lowercase();
    let kind = |name: &str| {
        let after = ['<', ','].iter().find_map(|before| schema.split_once(&format!("{before}{name}:")));
        after.map_or(Kind::Unknown, |(_, rest)| Kind::of_type(rest.split([',', '>']).next().unwrap_or(rest)))
    };
    let columns = columns.iter().map(|(_, name)| name.to_lowercase()).map(|name| (Arc::from(&*name), kind(&name)));
    Some(Table::new(&name, columns))
}

/// `InMemoryFileIndex(1 paths)[hdfs://…]`
fn only_path(location: &str) -> Option<&str> {
    let path = location.split_once('[')?.1.strip_suffix(']')?;
    (!path.is_empty() && !path.contains(", ") && !path.ends_with("...")).then_some(path)
}
