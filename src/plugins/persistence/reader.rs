//! Reads a log a line at a time. A crash can tear only the last line; other damage is an error.

use std::fmt::Display;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context as _, anyhow, ensure};
use serde::Deserialize;

use crate::session::{Event, FORMAT_VERSION, Header};

pub struct Reader<R> {
    lines: Lines<R>,
    header: Header,
}

/// Where the good lines end.
#[derive(Default)]
pub struct Tail {
    pub length: u64,
    /// The last good line lacks its newline.
    pub unterminated: bool,
    /// Something that is not a line follows them.
    pub torn: bool,
}

struct Lines<R> {
    path: PathBuf,
    input: BufReader<R>,
    line: Vec<u8>,
    number: u64,
    tail: Tail,
}

impl<R: Read> Reader<R> {
    pub fn open(path: &Path, input: R) -> anyhow::Result<Self> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }

        let (path, input) = (path.to_owned(), BufReader::new(input));
        let mut lines = Lines { path, input, line: Vec::new(), number: 0, tail: Tail::default() };
        lines.advance()?;
        // The version comes first, since another format's header need not parse as ours.
        let Versioned { version } = lines.header()?;
        ensure!(
            version == FORMAT_VERSION,
            "{} is in log format {version}, and this dsh reads format {FORMAT_VERSION}; \
             open it with the dsh that wrote it",
            lines.path.display()
        );
        let header = lines.header()?;
        lines.accept();
        Ok(Self { lines, header })
    }

    pub fn next_event(&mut self) -> anyhow::Result<Option<Event>> {
        let lines = &mut self.lines;
        while lines.advance()? {
            if lines.line.trim_ascii().is_empty() {
                lines.accept();
                continue;
            }
            match serde_json::from_slice(&lines.line) {
                Ok(event) => {
                    lines.accept();
                    return Ok(Some(event));
                }
                Err(error) if !error.is_data() && lines.input.fill_buf()?.is_empty() => {
                    lines.tail.torn = true;
                }
                Err(error) => return Err(lines.damaged(&error)),
            }
        }
        Ok(None)
    }

    /// An error about the line last read.
    pub fn damaged(&self, cause: &dyn Display) -> anyhow::Error {
        self.lines.damaged(cause)
    }

    pub fn finish(self) -> (Header, Tail) {
        (self.header, self.lines.tail)
    }
}

impl<R: Read> Lines<R> {
    fn advance(&mut self) -> anyhow::Result<bool> {
        self.line.clear();
        self.number += 1;
        let read = self.input.read_until(b'\n', &mut self.line);
        Ok(read.with_context(|| format!("cannot read {}", self.path.display()))? > 0)
    }

    fn header<'a, T: Deserialize<'a>>(&'a self) -> anyhow::Result<T> {
        let line = self.line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&self.line);
        serde_json::from_slice(line).map_err(|cause| {
            anyhow!(
                "{}:1: this is not the header of a session log ({cause}); \
                restore the line from a copy, or move the file away",
                self.path.display()
            )
        })
    }

    fn accept(&mut self) {
        self.tail.length += self.line.len() as u64;
        self.tail.unterminated = !self.line.ends_with(b"\n");
    }

    fn damaged(&self, cause: &dyn Display) -> anyhow::Error {
        let (path, line) = (self.path.display(), self.number);
        anyhow!(
            "{path}:{line}: the log is damaged ({cause}); \
             to go on from before it, keep a copy and delete this line and those after it"
        )
    }
}
