//! Tells a file's compression from its first bytes, since names lie.

use std::io::{self, Cursor, Read};

const ZSTD: &[u8] = &[0x28, 0xb5, 0x2f, 0xfd];
const UNSUPPORTED: &[(&[u8], &str)] = &[
    (b"LZ4Block", "lz4"),
    (b"ZV\0", "lzf"),
    (b"ZV\x01", "lzf"),
    (b"\x82SNAPPY", "snappy"),
    (b"\x1f\x8b", "gzip"),
    (b"PK\x03\x04", "zip"),
];

pub(crate) fn decode(mut source: impl Read + 'static) -> io::Result<Box<dyn Read>> {
    let mut head = Vec::new();
    source.by_ref().take(8).read_to_end(&mut head)?;
    if let Some((_, name)) = UNSUPPORTED.iter().find(|(magic, _)| head.starts_with(magic)) {
        return Err(io::Error::other(format!("it is compressed with {name}, and only zstd is read: unpack it first")));
    }
    let is_zstd = head.starts_with(ZSTD);
    let whole = Cursor::new(head).chain(source);
    Ok(if is_zstd { Box::new(zstd::Decoder::new(whole)?) } else { Box::new(whole) })
}
