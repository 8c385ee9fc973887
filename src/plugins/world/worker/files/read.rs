//! Reads a window of a file's lines, or a folder's names, in bounded memory.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::hash::{DefaultHasher, Hasher};
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use tokio_util::sync::CancellationToken;

use super::{explain, open_regular, resolve, stamp};
use crate::plugins::world::protocol::{Code, Fault, MAX_DATA};
use crate::seams::fs::{Found, Lines, Page, Version, Window};

const MAX_NAMES: usize = 500;
const BOM: &[u8] = "\u{feff}".as_bytes();

pub fn page(path: &Path, window: Window, stop: &CancellationToken) -> Result<Page, Fault> {
    let failed = |error| explain(path, &error);
    if path.is_dir() {
        return names(path).map(Page::Directory).map_err(failed);
    }
    let file = open_regular(path)?;
    let size = file.metadata().map_err(failed)?.len();
    let changeable = size <= MAX_DATA as u64;
    let source = Source { file, hasher: changeable.then(DefaultHasher::new), stop };
    let mut reader = BufReader::with_capacity(64 << 10, source);
    let start = reader.fill_buf().map_err(failed)?;
    check_text(path, size, start)?;
    let (crlf, bom) = (start.windows(2).any(|pair| pair == b"\r\n"), start.starts_with(BOM));
    reader.consume(if bom { BOM.len() } else { 0 });
    let (lines, total) = take_lines(&mut reader, window).map_err(failed)?;
    let version = reader.into_inner().hasher.map(|hasher| Version(hasher.finish()));
    Ok(Page::File(Lines { stamp: stamp(&resolve(path)?, version), lines, total, crlf, bom }))
}

struct Source<'a> {
    file: File,
    /// Only a file that is small enough to change is hashed, and read to its end.
    hasher: Option<DefaultHasher>,
    stop: &'a CancellationToken,
}

impl Read for Source<'_> {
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

fn check_text(path: &Path, size: u64, start: &[u8]) -> Result<(), Fault> {
    let problem = match start {
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => {
            "is UTF-16 text; see it with `iconv -f UTF-16 -t UTF-8` in bash".to_owned()
        }
        _ if start[..start.len().min(8192)].contains(&0) => {
            format!("is a binary file of {size} bytes; inspect it with `file` or `od` in bash")
        }
        _ => return Ok(()),
    };
    Err(Code::NotText.fault(format!("{} {problem}", path.display())))
}

fn take_lines(
    reader: &mut BufReader<Source>,
    window: Window,
) -> io::Result<(Vec<String>, Option<u64>)> {
    let mut count = 0;
    while count + 1 < window.first && reader.skip_until(b'\n')? > 0 {
        count += 1;
    }
    let (mut lines, mut bytes) = (Vec::new(), 0);
    while (lines.len() as u64) < window.lines
        && let Some(line) = take_line(reader, window.width)?
    {
        count += 1;
        // Its number will be shown with it.
        bytes += line.len() + count.ilog10() as usize + 4;
        if bytes > window.bytes && !lines.is_empty() {
            break;
        }
        lines.push(line);
    }
    if reader.get_ref().hasher.is_none() && !reader.fill_buf()?.is_empty() {
        return Ok((lines, None));
    }
    while reader.skip_until(b'\n')? > 0 {
        count += 1;
    }
    Ok((lines, Some(count)))
}

fn take_line(reader: &mut impl BufRead, width: usize) -> io::Result<Option<String>> {
    let mut bytes = Vec::new();
    // Enough for `width` of the widest characters and one more, which shows that it is too long.
    let mut length = reader.take(4 * (width as u64 + 1)).read_until(b'\n', &mut bytes)?;
    if length == 0 {
        return Ok(None);
    }
    match bytes.pop_if(|last| *last == b'\n') {
        Some(_) => drop(bytes.pop_if(|last| *last == b'\r')),
        None => length += reader.skip_until(b'\n')?,
    }
    let mut line = String::from_utf8_lossy(&bytes).into_owned();
    if let Some((end, _)) = line.char_indices().nth(width) {
        line.replace_range(end.., &format!("… [line cut; it has {length} bytes]"));
    }
    Ok(Some(line))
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
