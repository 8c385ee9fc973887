//! A window on a text: which of its lines to take, and how to take them in bounded memory.

use std::io::{self, BufRead, Read};
use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::support::marks;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Window {
    /// Counted from 1.
    pub first: u64,
    pub lines: u64,
    pub bytes: usize,
    /// Characters kept of each line.
    pub width: usize,
    /// Lines keep their endings and the first keeps its BOM. Bytes that are not UTF-8 are an error.
    pub verbatim: bool,
}

/// The lines that a [`Window`] took.
#[derive(Serialize, Deserialize)]
pub struct Excerpt {
    /// The number of the first line.
    pub first: u64,
    /// Unless the window is verbatim, they have no endings, and U+FFFD stands for what is not UTF-8.
    pub lines: Vec<String>,
    /// The numbers of the lines that were wider than the window. Each ends in a mark.
    pub cut: Vec<u64>,
    /// How many lines the text has. `None` if more follows, and it is too large to count.
    pub total: Option<u64>,
}

/// Whether to read on after the window, in order to count the lines.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Rest {
    Count,
    Leave,
}

impl Excerpt {
    pub fn numbers(&self) -> Range<u64> {
        self.first..self.first.saturating_add(self.lines.len() as u64)
    }

    pub fn reaches_the_end(&self) -> bool {
        self.total.is_some_and(|total| self.numbers().end > total)
    }
}

impl Window {
    pub fn take(self, reader: &mut dyn BufRead, rest: Rest) -> io::Result<Excerpt> {
        let mut count = 0;
        while count + 1 < self.first && reader.skip_until(b'\n')? > 0 {
            count += 1;
        }
        let mut excerpt =
            Excerpt { first: self.first, lines: Vec::new(), cut: Vec::new(), total: None };
        let mut bytes = 0;
        while (excerpt.lines.len() as u64) < self.lines
            && let Some(line) = self.take_line(reader)?
        {
            count += 1;
            bytes += line.text.len() + 1;
            if bytes > self.bytes && !excerpt.lines.is_empty() {
                break;
            }
            if line.is_cut {
                excerpt.cut.push(count);
            }
            excerpt.lines.push(line.text);
        }
        if rest == Rest::Leave && !reader.fill_buf()?.is_empty() {
            return Ok(excerpt);
        }
        while reader.skip_until(b'\n')? > 0 {
            count += 1;
        }
        excerpt.total = Some(count);
        Ok(excerpt)
    }

    fn take_line(self, reader: &mut dyn BufRead) -> io::Result<Option<Line>> {
        // This is enough for `width` of the widest characters, and one more to show the excess.
        let most_bytes = 4 * (self.width as u64 + 1);
        let mut bytes = Vec::new();
        let mut length = reader.take(most_bytes).read_until(b'\n', &mut bytes)?;
        if length == 0 {
            return Ok(None);
        }
        if !bytes.ends_with(b"\n") {
            length += reader.skip_until(b'\n')?;
        } else if !self.verbatim {
            bytes.pop();
            bytes.pop_if(|last| *last == b'\r');
        }
        let mut text = String::from_utf8_lossy(&bytes).into_owned();
        if let Some((end, _)) = text.char_indices().nth(self.width) {
            text.replace_range(end.., &marks::line_cut(length));
            return Ok(Some(Line { text, is_cut: true }));
        }
        if self.verbatim && text.as_bytes() != bytes {
            return Err(io::Error::new(io::ErrorKind::InvalidData, "it is not UTF-8"));
        }
        Ok(Some(Line { text, is_cut: false }))
    }
}

struct Line {
    text: String,
    is_cut: bool,
}
