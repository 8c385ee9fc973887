//! A log as a file of JSON lines. A crash can tear only the last line; other damage is an error.

mod writer;

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use anyhow::Context as _;

use self::writer::Writer;
use super::files::claim;
use super::store::{LogFormat, parse_header};
use crate::core::session::Sink;
use crate::log::{Event, Header, Seq};

pub struct Jsonl {
    path: PathBuf,
    input: BufReader<File>,
    line: Vec<u8>,
    number: u64,
    tail: Tail,
}

/// Where the good lines end.
#[derive(Default)]
struct Tail {
    length: u64,
    /// The last good line lacks its newline.
    unterminated: bool,
    /// Something that is not a line follows them.
    torn: bool,
}

impl LogFormat for Jsonl {
    const NAME: &str = "session-persistence-jsonl";
    const ABOUT: &str = "Stores each session as an append-only file of JSON lines";
    const EXTENSION: &str = "jsonl";

    fn create(path: PathBuf, header: &Header) -> Box<dyn Sink> {
        Box::new(Writer::create(path, header))
    }

    fn lock(path: &Path) -> anyhow::Result<File> {
        claim(path, File::options().append(true).open(path))
    }

    fn open(path: &Path) -> anyhow::Result<(Header, Self)> {
        let file = File::open(path).with_context(|| format!("cannot open {}", path.display()))?;
        let (path, input) = (path.to_owned(), BufReader::new(file));
        let mut log = Self { path, input, line: Vec::new(), number: 0, tail: Tail::default() };
        log.advance()?;
        let line = log.line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&log.line);
        let header = parse_header(&log.place(), line)?;
        log.accept();
        Ok((header, log))
    }

    fn skip(&mut self, mut count: Seq) -> anyhow::Result<()> {
        while count > 0 && self.advance()? {
            self.accept();
            count -= 1;
        }
        Ok(())
    }

    fn next_event(&mut self) -> anyhow::Result<Option<Result<Event, String>>> {
        if !self.advance()? {
            return Ok(None);
        }
        Ok(match serde_json::from_slice(&self.line) {
            Ok(event) => {
                self.accept();
                Some(Ok(event))
            }
            // A writer may be finishing the line just now, so one with no end counts as the last.
            Err(error)
                if !error.is_data()
                    && (!self.line.ends_with(b"\n") || self.input.fill_buf()?.is_empty()) =>
            {
                self.tail.torn = true;
                None
            }
            Err(error) => Some(Err(error.to_string().replace(" at line 1 column", " at column"))),
        })
    }

    fn place(&self) -> String {
        format!("{}:{}", self.path.display(), self.number)
    }

    fn is_torn(&self) -> bool {
        self.tail.torn
    }

    fn into_sink(self, lock: File) -> anyhow::Result<Box<dyn Sink>> {
        let path = self.path.display();
        let writer = Writer::resume(&self.path, lock, &self.tail);
        Ok(Box::new(writer.with_context(|| format!("cannot repair {path}"))?))
    }
}

impl Jsonl {
    /// Moves to the next line that is not blank, if there is one.
    fn advance(&mut self) -> anyhow::Result<bool> {
        loop {
            self.line.clear();
            self.number += 1;
            let read = self.input.read_until(b'\n', &mut self.line);
            if read.with_context(|| format!("cannot read {}", self.path.display()))? == 0 {
                return Ok(false);
            }
            if !self.line.trim_ascii().is_empty() {
                return Ok(true);
            }
            self.accept();
        }
    }

    fn accept(&mut self) {
        self.tail.length += self.line.len() as u64;
        self.tail.unterminated = !self.line.ends_with(b"\n");
    }
}
