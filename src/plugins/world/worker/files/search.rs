//! Finds files by name and lines by pattern, with ripgrep's libraries.

use std::collections::{BTreeSet, HashSet};
use std::fmt::Display;
use std::ops::ControlFlow::{self, Break, Continue};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use bytes::Bytes;
use globset::{GlobBuilder, GlobSet};
use grep_matcher::{LineTerminator, Matcher};
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{BinaryDetection, Searcher, SearcherBuilder, Sink, SinkMatch};
use ignore::DirEntry;
use tokio_util::sync::CancellationToken;

use super::{explain, may_read, open_regular};
use crate::plugins::world::protocol::{Code, Fault, expand};
use crate::plugins::world::worker::confine::{Plan, real};
use crate::seams::fs::{Found, Match, Search};
use crate::seams::subprocess::locate;
use crate::support::walk;

const TIME_LIMIT: Duration = Duration::from_secs(30);
const MATCH_BYTES: usize = 2000;
/// A file with a longer line is skipped.
const LINE_LIMIT: usize = 32 << 20;

/// What was found, and the folder searched if it is outside the workspace.
type Searched<T> = Result<(Found<T>, Bytes), Fault>;

pub fn glob(
    cwd: &Path,
    search: &Search,
    plan: &Plan,
    stop: &CancellationToken,
) -> Searched<String> {
    let mut walk = Walk::new(cwd, search, plan, stop)?;
    let pattern = Pattern::new(&walk.root, &search.pattern)?;
    walk.root.clone_from(&pattern.base);
    let outside = may_read(plan, &walk.root)?;
    let mut found = Found { items: Vec::new(), more: false, skipped: 0 };
    let mut listed = HashSet::new();
    for rules in [Rules::Obey, Rules::Disregard] {
        if found.more || !walk.root.exists() {
            break;
        }
        let mut oldest = BTreeSet::new();
        found.skipped = walk.files(rules, pattern.depth, |file| {
            if pattern.matches(file.path()) && !listed.contains(file.path()) {
                let modified = file.metadata().ok().and_then(|it| it.modified().ok());
                oldest.insert((modified, file.into_path()));
                found.more |=
                    listed.len() + oldest.len() > search.limit && oldest.pop_last().is_some();
            }
            Continue(())
        })?;
        found.items.extend(oldest.iter().map(|(_, path)| shown(cwd, path)));
        listed.extend(oldest.into_iter().map(|(_, path)| path));
    }
    Ok((found, outside))
}

pub fn grep(cwd: &Path, search: &Search, plan: &Plan, stop: &CancellationToken) -> Searched<Match> {
    let walk = Walk::new(cwd, search, plan, stop)?;
    let outside = may_read(plan, &walk.root)?;
    let one_file = !walk.root.is_dir();
    if one_file {
        open_regular(&walk.root)?;
    }
    let include = search.include.as_deref().filter(|_| !one_file);
    let include = Include::new(&walk.root, include.unwrap_or_default())?;
    let matcher = (RegexMatcherBuilder::new().multi_line(true).crlf(true).build(&search.pattern))
        .map_err(|error| {
        invalid(error, r"A match lies within one line; write \( \[ \{ for brackets")
    })?;
    let mut searcher = SearcherBuilder::new()
        .line_terminator(LineTerminator::crlf())
        .binary_detection(BinaryDetection::quit(0))
        .heap_limit(Some(LINE_LIMIT))
        .build();

    let (mut items, mut failed, mut binary) = (Vec::new(), 0, false);
    let unreadable = walk.files(Rules::Obey, None, |file| {
        let path = file.path();
        let regular = one_file || file.file_type().is_some_and(|kind| kind.is_file());
        if !regular || !include.admits(path) {
            return Continue(());
        }
        let found = |line, bytes: &[u8]| {
            items.push(Match { path: shown(cwd, path), line, text: excerpt(&matcher, bytes) });
            items.len() <= search.limit && !search.names_only
        };
        let sink = Lines { found, binary: &mut binary };
        let source = open_regular(path).map(|file| Watched(file, &walk));
        let searched = source.map(|source| searcher.search_reader(&matcher, source, sink));
        failed += usize::from(!matches!(searched, Ok(Ok(()))));
        if items.len() > search.limit { Break(()) } else { Continue(()) }
    })?;
    if one_file && binary {
        if items.is_empty() {
            let path = walk.root.display();
            let message = format!("{path} is binary and was not searched; use `grep -a` in bash");
            return Err(Code::NotText.fault(message));
        }
        failed += 1;
    }
    let more = items.len() > search.limit;
    items.truncate(search.limit);
    Ok((Found { items, more, skipped: unreadable + failed }, outside))
}

/// Hands each matching line to `found`, which says whether to go on.
struct Lines<'a, F> {
    found: F,
    /// Set when a NUL ends the search.
    binary: &'a mut bool,
}

impl<F: FnMut(u64, &[u8]) -> bool> Sink for Lines<'_, F> {
    type Error = std::io::Error;

    fn matched(&mut self, _: &Searcher, line: &SinkMatch) -> std::io::Result<bool> {
        Ok((self.found)(line.line_number().unwrap_or_default(), line.bytes()))
    }

    fn binary_data(&mut self, _: &Searcher, _: u64) -> std::io::Result<bool> {
        *self.binary = true;
        Ok(false)
    }
}

struct Walk<'a> {
    root: PathBuf,
    plan: &'a Plan,
    deadline: Instant,
    stop: &'a CancellationToken,
}

/// What to do about `.gitignore` and its kind.
#[derive(Clone, Copy, PartialEq)]
enum Rules {
    Obey,
    Disregard,
}

impl<'a> Walk<'a> {
    fn new(
        cwd: &Path,
        search: &Search,
        plan: &'a Plan,
        stop: &'a CancellationToken,
    ) -> Result<Self, Fault> {
        let root: PathBuf =
            expand(&locate(cwd, search.path.as_deref().unwrap_or_default())).components().collect();
        root.metadata().map_err(|error| {
            may_read(plan, &root).err().unwrap_or_else(|| explain(&root, &error))
        })?;
        Ok(Self { root, plan, deadline: Instant::now() + TIME_LIMIT, stop })
    }

    fn is_over(&self) -> bool {
        self.stop.is_cancelled() || Instant::now() > self.deadline
    }

    /// Visits all but folders, in order of path. Returns how many could not be read.
    fn files(
        &self,
        rules: Rules,
        depth: Option<usize>,
        mut visit: impl FnMut(DirEntry) -> ControlFlow<()>,
    ) -> Result<usize, Fault> {
        let mut builder = walk::builder(&self.root);
        if rules == Rules::Disregard {
            builder.standard_filters(false);
        }
        builder.max_depth(depth).sort_by_file_name(Ord::cmp);
        // The walk follows no link below its root.
        let (mut unreadable, real_root) = (0, real(&self.root));
        let is_hidden = |path: &Path| {
            let below = path.strip_prefix(&self.root).unwrap_or(path);
            self.plan.access(&real_root.join(below)).is_hidden()
        };
        for entry in builder.build().take_while(|_| !self.is_over()) {
            match entry {
                Ok(entry) if entry.file_type().is_some_and(|kind| kind.is_dir()) => {}
                Ok(entry) if is_hidden(entry.path()) => unreadable += 1,
                Ok(entry) => {
                    if visit(entry).is_break() {
                        break;
                    }
                }
                Err(error) => unreadable += usize::from(error.is_io()),
            }
        }
        if self.is_over() {
            let seconds = TIME_LIMIT.as_secs();
            let message = format!("the search took over {seconds} s; give a narrower `path`");
            return Err(Code::SearchTimeout.fault(message));
        }
        Ok(unreadable)
    }
}

/// Ends the search of one huge file when the walk is over.
struct Watched<'a>(std::fs::File, &'a Walk<'a>);

impl std::io::Read for Watched<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        if self.1.is_over() { Ok(0) } else { self.0.read(buffer) }
    }
}

/// Globs with commas between them.
struct Include {
    wanted: Vec<Pattern>,
    negated: Vec<Pattern>,
}

impl Include {
    fn new(root: &Path, list: &str) -> Result<Self, Fault> {
        let mut depth = 0;
        let globs = list.split(|c| {
            depth += i32::from(matches!(c, '{' | '[')) - i32::from(matches!(c, '}' | ']'));
            c == ',' && depth == 0
        });
        let globs = globs.map(str::trim).filter(|glob| !glob.is_empty());
        let patterns = globs.map(|glob| Pattern::new(root, glob)).collect::<Result<Vec<_>, _>>()?;
        let (negated, wanted) = patterns.into_iter().partition(|pattern| pattern.negated);
        Ok(Self { wanted, negated })
    }

    fn admits(&self, path: &Path) -> bool {
        let matches = |pattern: &Pattern| pattern.matches(path);
        (self.wanted.is_empty() || self.wanted.iter().any(matches))
            && self.negated.iter().all(matches)
    }
}

/// A glob, split into the folder that it names outright and the rest.
struct Pattern {
    base: PathBuf,
    rest: GlobSet,
    /// How far below `base` a match can lie.
    depth: Option<usize>,
    negated: bool,
}

impl Pattern {
    fn new(root: &Path, pattern: &str) -> Result<Self, Fault> {
        let (negated, pattern) =
            pattern.strip_prefix('!').map_or((false, pattern), |it| (true, it));
        let literal = &pattern[..pattern.find(['*', '?', '[', '{', '\\']).unwrap_or(pattern.len())];
        let split = if negated { 0 } else { literal.rfind('/').map_or(0, |slash| slash + 1) };
        let (folder, rest) = pattern.split_at(split);
        let rest = match rest {
            "" => "**".to_owned(),
            name if !pattern.contains('/') => format!("**/{name}"),
            rest => rest.to_owned(),
        };
        let build = |glob: &str| GlobBuilder::new(glob).literal_separator(true).build();
        // `[id]` is a class of characters, and in many a web project also the name of a folder.
        let globs = match (build(&rest), build(&rest.replace('[', r"\["))) {
            (Err(error), Err(_)) => Err(error),
            (class, name) => GlobSet::new(class.into_iter().chain(name)),
        };
        Ok(Self {
            base: expand(&locate(root, folder)).components().collect(),
            depth: (!negated && !rest.contains("**")).then(|| rest.split('/').count()),
            rest: globs.map_err(|error| invalid(error, "Try one like src/**/*.{c,h}"))?,
            negated,
        })
    }

    fn matches(&self, path: &Path) -> bool {
        path.strip_prefix(&self.base).is_ok_and(|path| self.rest.is_match(path)) != self.negated
    }
}

fn invalid(error: impl Display, advice: &str) -> Fault {
    Code::InvalidPattern.fault(format!("the pattern is not valid: {error}\n{advice}"))
}

fn shown(cwd: &Path, path: &Path) -> String {
    path.strip_prefix(cwd).unwrap_or(path).to_string_lossy().into_owned()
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
