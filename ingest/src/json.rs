//! Picks values out of JSON text without building a tree or recursing.
//!
//! Most of a log's bytes are in a few fields that nobody needs, and plans nest deeper than a
//! recursive parser can follow. Everything else is left to serde.

use memchr::{memchr2, memmem};

/// The text from the value of the first member called `quoted_name` to the end of `json`.
///
/// Quotes inside strings are escaped, so a string's content never matches.
pub(crate) fn after_key<'a>(json: &'a [u8], quoted_name: &str) -> Option<&'a [u8]> {
    memmem::find_iter(json, quoted_name).find_map(|at| {
        let rest = json[at + quoted_name.len()..].trim_ascii_start();
        Some(rest.strip_prefix(b":")?.trim_ascii_start())
    })
}

/// The first member called `quoted_name`, as a whole number that may be in quotes.
pub(crate) fn integer_at(json: &[u8], quoted_name: &str) -> Option<i64> {
    let value = after_key(json, quoted_name)?;
    Cursor::new(value.strip_prefix(b"\"").unwrap_or(value)).integer()
}

/// Every method gives `None` on malformed text.
pub(crate) struct Cursor<'a> {
    text: &'a [u8],
    at: usize,
}

impl<'a> Cursor<'a> {
    pub(crate) fn new(text: &'a [u8]) -> Self {
        Self { text, at: 0 }
    }

    /// The next byte that is not a separator.
    pub(crate) fn peek(&mut self) -> Option<u8> {
        loop {
            match *self.text.get(self.at)? {
                b' ' | b'\t' | b'\r' | b'\n' | b',' | b':' => self.at += 1,
                byte => return Some(byte),
            }
        }
    }

    /// Steps over `byte` if it comes next.
    pub(crate) fn eat(&mut self, byte: u8) -> bool {
        let found = self.peek() == Some(byte);
        self.at += usize::from(found);
        found
    }

    /// A string's content, with its escapes still in it.
    pub(crate) fn raw_string(&mut self) -> Option<&'a [u8]> {
        self.eat(b'"').then_some(())?;
        let start = self.at;
        loop {
            self.at += memchr2(b'"', b'\\', self.text.get(self.at..)?)?;
            if self.text[self.at] == b'"' {
                self.at += 1;
                return Some(&self.text[start..self.at - 1]);
            }
            self.at += 2;
        }
    }

    pub(crate) fn string(&mut self) -> Option<String> {
        let raw = self.raw_string()?;
        let unescaped = raw
            .contains(&b'\\')
            .then(|| serde_json::from_slice(&self.text[self.at - raw.len() - 2..self.at]).ok())
            .flatten();
        Some(unescaped.unwrap_or_else(|| String::from_utf8_lossy(raw).into_owned()))
    }

    pub(crate) fn integer(&mut self) -> Option<i64> {
        let sign = if self.eat(b'-') { -1 } else { 1 };
        let start = self.at;
        let mut value = 0i64;
        while let Some(digit @ b'0'..=b'9') = self.text.get(self.at) {
            value = value.checked_mul(10)?.checked_add(i64::from(digit - b'0'))?;
            self.at += 1;
        }
        (self.at > start).then_some(sign * value)
    }

    pub(crate) fn skip_value(&mut self) -> Option<()> {
        let mut depth = 0usize;
        loop {
            match self.peek()? {
                b'"' => _ = self.raw_string()?,
                b'{' | b'[' => (depth, self.at) = (depth + 1, self.at + 1),
                b'}' | b']' => (depth, self.at) = (depth.checked_sub(1)?, self.at + 1),
                _ => self.at += self.text[self.at..].iter().position(|b| b",}]".contains(b))?,
            }
            if depth == 0 {
                return Some(());
            }
        }
    }
}
