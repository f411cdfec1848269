//! Cuts the lists of plan text apart.

/// What stands between a leading `[` and a trailing `]`.
pub(super) fn bracketed(text: &str) -> Option<&str> {
    text.trim().strip_prefix('[')?.strip_suffix(']')
}

/// The byte offsets at which no bracket is open.
pub(super) fn top_level(text: &str) -> impl Iterator<Item = usize> {
    let mut depth = 0usize;
    text.char_indices().filter_map(move |(at, c)| {
        match c {
            '(' | '[' => depth += 1,
            ')' | ']' => depth = depth.saturating_sub(1),
            _ => return (depth == 0).then_some(at),
        }
        None
    })
}

/// Splits at commas outside brackets. The comma inside a subquery's own name does not count.
pub(super) fn split_top(text: &str) -> Vec<&str> {
    let mut parts = Vec::new();
    let mut start = 0;
    for at in top_level(text) {
        if text[at..].starts_with(',') && !text[at..].starts_with(", [id=#") {
            parts.push(text[start..at].trim());
            start = at + 1;
        }
    }
    parts.extend(Some(text[start..].trim()).filter(|last| !last.is_empty()));
    parts
}

/// `name#12L` as its id and name.
pub(super) fn attribute(text: &str) -> Option<(u64, String)> {
    let (name, id) = text.rsplit_once('#')?;
    Some((id.trim_end_matches('L').parse().ok()?, name.into()))
}
