//! Lines by pattern, in order of path.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use grep_matcher::{LineTerminator, Matcher};
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{BinaryDetection, Searcher, SearcherBuilder, Sink, SinkMatch};
use ignore::{DirEntry, WalkState};
use tokio_util::sync::CancellationToken;

use super::super::{may_read, open_regular, open_warily};
use super::pattern::{Include, invalid};
use super::walk::{Walk, Watched};
use super::{Firsts, Searched, found, shown};
use crate::plugins::world::protocol::Code;
use crate::plugins::world::worker::confine::Plan;
use crate::seams::fs::{Match, Search};
use crate::support::walk::builder;

const MATCH_BYTES: usize = 2000;
/// A file with a longer line is skipped.
const LINE_LIMIT: usize = 32 << 20;

pub fn grep(cwd: &Path, search: &Search, plan: &Plan, stop: &CancellationToken) -> Searched<Match> {
    let walk = Walk::new(cwd, search, plan, stop)?;
    let outside = may_read(plan, &walk.root)?;
    let one_file = !walk.root.is_dir();
    if one_file {
        open_regular(&walk.root)?;
    }
    let include = search.include.as_deref().filter(|_| !one_file);
    let include = &Include::new(&walk.root, include.unwrap_or_default())?;
    let matcher = (RegexMatcherBuilder::new().multi_line(true).crlf(true).build(&search.pattern))
        .map_err(|error| {
        invalid(error, r"A match lies within one line; write \( \[ \{ for brackets")
    })?;
    let (matches, binary) = (Firsts::<(PathBuf, _, _)>::new(search.limit), &AtomicBool::new(false));
    walk.run(&builder(&walk.root), || {
        let (walk, matches, matcher) = (&walk, &matches, matcher.clone());
        let mut searcher = SearcherBuilder::new()
            .line_terminator(LineTerminator::crlf())
            .binary_detection(BinaryDetection::quit(0))
            .heap_limit(Some(LINE_LIMIT))
            .build();
        move |entry: DirEntry| {
            let path = entry.path();
            if matches.ends_at(|(last, ..)| **last < *path) {
                return WalkState::Skip;
            }
            let regular = one_file || entry.file_type().is_some_and(|kind| kind.is_file());
            if regular && include.admits(path) {
                let mut count = 0;
                let found = |line, bytes: &[u8]| {
                    matches.add((path.to_owned(), line, excerpt(&matcher, bytes)));
                    count += 1;
                    count <= search.limit && !search.names_only
                };
                let sink = Lines { found, binary };
                let source = open_warily(path).map(|file| Watched(file, walk));
                if source.and_then(|it| searcher.search_reader(&matcher, it, sink)).is_err() {
                    walk.skip();
                }
            }
            WalkState::Continue
        }
    })?;
    let matches = matches.kept.into_inner();
    if one_file && binary.load(Ordering::Relaxed) {
        if matches.is_empty() {
            let path = walk.root.display();
            let message = format!("{path} is binary and was not searched; use `grep -a` in bash");
            return Err(Code::NotText.fault(message));
        }
        walk.skip();
    }
    let matches =
        matches.into_iter().map(|(path, line, text)| Match { path: shown(cwd, &path), line, text });
    Ok((found(matches, search.limit, walk.skipped()), outside))
}

/// Hands each matching line to `found`, which says whether to go on.
struct Lines<'a, F> {
    found: F,
    /// Set when a NUL ends the search.
    binary: &'a AtomicBool,
}

impl<F: FnMut(u64, &[u8]) -> bool> Sink for Lines<'_, F> {
    type Error = std::io::Error;

    fn matched(&mut self, _: &Searcher, line: &SinkMatch) -> std::io::Result<bool> {
        Ok((self.found)(line.line_number().unwrap_or_default(), line.bytes()))
    }

    fn binary_data(&mut self, _: &Searcher, _: u64) -> std::io::Result<bool> {
        self.binary.store(true, Ordering::Relaxed);
        Ok(false)
    }
}

fn excerpt(matcher: &RegexMatcher, line: &[u8]) -> String {
    let text = String::from_utf8_lossy(line);
    let text = text.trim_end_matches(['\r', '\n']);
    if text.len() <= MATCH_BYTES {
        return text.to_owned();
    }
    let at = matcher.find(text.as_bytes()).ok().flatten().map_or(0, |found| found.start());
    let from = text.floor_char_boundary(at.saturating_sub(MATCH_BYTES / 4));
    let to = text.floor_char_boundary(from + MATCH_BYTES);
    let cut = |is_cut| if is_cut { "…" } else { "" };
    format!("{}{}{}", cut(from > 0), &text[from..to], cut(to < text.len()))
}
