//! Reads a window of a file's lines, or a folder's names, in bounded memory.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::hash::{DefaultHasher, Hasher};
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use tokio_util::sync::CancellationToken;

use super::{explain, not_utf8, open_regular, resolve, stamp};
use crate::plugins::world::protocol::{FaultCode, MAX_DATA, WorkerFault};
use crate::seams::fs::{Found, Lines, Page, Rest, Version, Window};
use crate::support::content::why_not_text;

const MAX_NAMES: usize = 500;
const BOM: &[u8] = "\u{feff}".as_bytes();

pub fn page(path: &Path, window: Window, stop: &CancellationToken) -> Result<Page, WorkerFault> {
    let failed = |error| explain(path, &error);
    if path.is_dir() {
        return names(path).map(Page::Directory).map_err(failed);
    }
    let file = open_regular(path)?;
    let size = file.metadata().map_err(failed)?.len();
    let changeable = size <= MAX_DATA as u64;
    let source = HashingReader { file, hasher: changeable.then(DefaultHasher::new), stop };
    let mut reader = BufReader::with_capacity(64 << 10, source);
    let start = reader.fill_buf().map_err(failed)?;
    if let Some(problem) = why_not_text(start, size) {
        return Err(FaultCode::NotText.fault(format!("{} {problem}", path.display())));
    }
    let crlf = start.windows(2).any(|pair| pair == b"\r\n");
    let bom = start.starts_with(BOM);
    if bom && !window.verbatim {
        reader.consume(BOM.len());
    }
    let rest = if changeable { Rest::Count } else { Rest::Leave };
    let excerpt = window.take(&mut reader, rest).map_err(|error| match error.kind() {
        io::ErrorKind::InvalidData => not_utf8(path),
        _ => failed(error),
    })?;
    let version = reader.into_inner().hasher.map(|hasher| Version(hasher.finish()));
    Ok(Page::File(Lines { stamp: stamp(&resolve(path)?, version), excerpt, crlf, bom }))
}

struct HashingReader<'a> {
    file: File,
    /// Only a file that is small enough to change is hashed, and read to its end.
    hasher: Option<DefaultHasher>,
    stop: &'a CancellationToken,
}

impl Read for HashingReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.stop.is_cancelled() {
            return Err(io::Error::other("stopped"));
        }
        let count = self.file.read(buffer)?;
        if let Some(hasher) = &mut self.hasher {
            hasher.write(&buffer[..count]);
        }
        Ok(count)
    }
}

fn names(folder: &Path) -> io::Result<Found<String>> {
    let (mut names, mut more) = (BTreeSet::new(), false);
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let slash = if entry.file_type()?.is_dir() { "/" } else { "" };
        names.insert(format!("{}{slash}", entry.file_name().display()));
        more |= names.len() > MAX_NAMES && names.pop_last().is_some();
    }
    Ok(Found { items: names.into_iter().collect(), more, skipped: 0 })
}
