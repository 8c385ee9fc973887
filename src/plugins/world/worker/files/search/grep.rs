//! Lines by pattern, in order of path.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use grep_matcher::{LineTerminator, Matcher};
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{BinaryDetection, Searcher, SearcherBuilder, Sink, SinkContext, SinkMatch};
use ignore::{DirEntry, WalkState};
use tokio_util::sync::CancellationToken;

use super::super::{may_read, not_utf8, open_regular, open_warily};
use super::pattern::{Include, invalid};
use super::walk::{SearchWalk, Watched};
use super::{FirstSorted, Searched, found, shown};
use crate::plugins::world::protocol::FaultCode;
use crate::plugins::world::sandbox::SandboxPlan;
use crate::seams::fs::{Match, Search};
use crate::support::marks;
use crate::support::walk::builder;

const MATCH_BYTES: usize = 2000;
/// A file with a longer line is skipped.
const LINE_LIMIT: usize = 32 << 20;

pub fn grep(
    cwd: &Path,
    search: &Search,
    plan: &SandboxPlan,
    stop: &CancellationToken,
) -> Searched<Match> {
    let walk = SearchWalk::new(cwd, search, plan, stop)?;
    let outside = may_read(plan, &walk.root)?;
    let one_file = !walk.root.is_dir();
    if one_file {
        open_regular(&walk.root)?;
    }
    let options = &search.grep;
    let include = options.include.as_deref().filter(|_| !one_file);
    let include = &Include::new(&walk.root, include.unwrap_or_default())?;
    let matcher = RegexMatcherBuilder::new()
        .multi_line(true)
        .crlf(true)
        .case_insensitive(options.ignore_case)
        .build(&search.pattern)
        .map_err(|error| {
            invalid(error, r"A match lies within one line; write \( \[ \{ for brackets")
        })?;
    let rows = FirstSorted::<GrepLine>::new(search.limit);
    let met_binary = &AtomicBool::new(false);
    walk.run(&builder(&walk.root), || {
        let walk = &walk;
        let rows = &rows;
        let matcher = matcher.clone();
        let mut searcher = SearcherBuilder::new()
            .line_terminator(LineTerminator::crlf())
            .binary_detection(BinaryDetection::quit(0))
            .heap_limit(Some(LINE_LIMIT))
            .before_context(options.before.min(search.limit / 2))
            .after_context(options.after.min(search.limit))
            .build();
        move |entry: DirEntry| {
            let path = entry.path();
            if rows.ends_at(|last| *last.path < *path) {
                return WalkState::Skip;
            }
            let regular = one_file || entry.file_type().is_some_and(|kind| kind.is_file());
            if regular && include.admits(path) {
                let sink = FileSink { path, search, matcher: &matcher, rows, count: 0, met_binary };
                let source = open_warily(path).map(|file| Watched(file, walk));
                if source.and_then(|it| searcher.search_reader(&matcher, it, sink)).is_err() {
                    walk.skip();
                }
            }
            WalkState::Continue
        }
    })?;
    let rows = rows.kept.into_inner();
    if one_file && met_binary.load(Ordering::Relaxed) {
        if rows.is_empty() {
            let path = walk.root.display();
            let message = format!("{path} is binary and was not searched; use `grep -a` in bash");
            return Err(FaultCode::NotText.fault(message));
        }
        walk.skip();
    }
    let mut matches = Vec::new();
    for GrepLine { path, line, text, is_context } in rows {
        let text = text.ok_or_else(|| not_utf8(&path))?;
        matches.push(Match { path: shown(cwd, &path), line, text, is_context });
    }
    Ok((found(matches.into_iter(), search.limit, walk.skipped()), outside))
}

/// The order of the fields is the order of the result.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct GrepLine {
    path: PathBuf,
    line: u64,
    /// `None` if it is wanted verbatim and is not UTF-8.
    text: Option<String>,
    is_context: bool,
}

/// Collects the rows of one file.
struct FileSink<'a> {
    path: &'a Path,
    search: &'a Search,
    matcher: &'a RegexMatcher,
    rows: &'a FirstSorted<GrepLine>,
    count: usize,
    /// Set when a NUL ends the search.
    met_binary: &'a AtomicBool,
}

impl FileSink<'_> {
    fn row(&self, number: Option<u64>, bytes: &[u8]) -> GrepLine {
        let options = &self.search.grep;
        let bytes = bytes.strip_suffix(b"\n").unwrap_or(bytes);
        let bytes = bytes.strip_suffix(b"\r").unwrap_or(bytes);
        let text = if options.names_only {
            Some(String::new())
        } else if options.verbatim {
            String::from_utf8(bytes.to_vec()).ok()
        } else {
            Some(excerpt(self.matcher, bytes))
        };
        GrepLine {
            path: self.path.to_owned(),
            line: number.unwrap_or_default(),
            text,
            is_context: false,
        }
    }

    /// Returns whether to go on in this file.
    fn add(&mut self, row: GrepLine) -> bool {
        self.rows.add(row);
        self.count += 1;
        self.count <= self.search.limit && !self.search.grep.names_only
    }
}

impl Sink for FileSink<'_> {
    type Error = io::Error;

    fn matched(&mut self, _: &Searcher, line: &SinkMatch) -> io::Result<bool> {
        Ok(self.add(self.row(line.line_number(), line.bytes())))
    }

    fn context(&mut self, _: &Searcher, line: &SinkContext) -> io::Result<bool> {
        Ok(self.add(GrepLine { is_context: true, ..self.row(line.line_number(), line.bytes()) }))
    }

    fn binary_data(&mut self, _: &Searcher, _: u64) -> io::Result<bool> {
        self.met_binary.store(true, Ordering::Relaxed);
        Ok(false)
    }
}

fn excerpt(matcher: &RegexMatcher, line: &[u8]) -> String {
    let text = String::from_utf8_lossy(line);
    if text.len() <= MATCH_BYTES {
        return text.into_owned();
    }
    let at = matcher.find(text.as_bytes()).ok().flatten().map_or(0, |found| found.start());
    let from = text.floor_char_boundary(at.saturating_sub(MATCH_BYTES / 4));
    let to = text.floor_char_boundary(from + MATCH_BYTES);
    let start = if from > 0 { "…" } else { "" };
    format!("{start}{}{}", &text[from..to], marks::line_cut(line.len()))
}
