//! `@file` completion. Walking and matching happen on background threads, which sleep when idle.

#[cfg(test)]
mod tests;
mod walk;

use std::cmp::Reverse;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};

use nucleo_matcher::Config;
use parking_lot::Mutex;

use self::walk::FileWalk;
use crate::apps::tui::composer::fuzzy::Scorer;

const MAX_MATCHES: usize = 50;
/// How many paths are scored between looks for a newer query.
const STRIDE: usize = 4096;

#[derive(Debug, Default, Clone, PartialEq, Eq)]
pub struct Matches {
    /// The query that these answer, which may lag behind the last one asked.
    pub query: String,
    /// Best first.
    pub paths: Vec<PathMatch>,
    /// Whether a walk is under way, so that more may come.
    pub indexing: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PathMatch {
    /// Relative to the root and free of control characters. A folder's ends with a slash.
    pub path: String,
    /// Which of its `char`s matched, ascending.
    pub positions: Vec<usize>,
}

/// The paths under a folder, less those that its ignore rules hide. No method blocks.
pub struct FileIndex {
    requests: Sender<IndexMessage>,
    results: Arc<Mutex<Arc<Matches>>>,
}

enum IndexMessage {
    Search(String),
    Refresh,
    Found(Vec<String>),
    WalkEnded,
    Stop,
}

impl FileIndex {
    /// `wake` is called, from another thread, whenever the results change.
    pub fn start(root: impl Into<PathBuf>, wake: impl Fn() + Send + 'static) -> Self {
        let (requests, inbox) = mpsc::channel();
        let results = Arc::new(Mutex::new(Arc::new(Matches { indexing: true, ..<_>::default() })));
        let (root, found, published) = (root.into(), requests.clone(), Arc::clone(&results));
        std::thread::spawn(move || {
            FileSearcher::new(root, found).serve(&inbox, |matches| {
                if **published.lock() != matches {
                    *published.lock() = Arc::new(matches);
                    wake();
                }
            });
        });
        Self { requests, results }
    }

    /// Supersedes any search that is still running.
    pub fn search(&self, query: &str) {
        self.send(IndexMessage::Search(query.to_owned()));
    }

    /// Walks again, unless a walk is under way. The old list answers until the new one is whole.
    pub fn refresh(&self) {
        self.send(IndexMessage::Refresh);
    }

    pub fn results(&self) -> Arc<Matches> {
        Arc::clone(&self.results.lock())
    }

    fn send(&self, message: IndexMessage) {
        // If the thread has died, completion keeps its last results and typing goes on.
        self.requests.send(message).ok();
    }
}

impl Drop for FileIndex {
    fn drop(&mut self) {
        self.send(IndexMessage::Stop);
    }
}

struct FileSearcher {
    root: PathBuf,
    found: Sender<IndexMessage>,
    walk: Option<FileWalk>,
    paths: Vec<String>,
    /// What a refresh has found so far.
    replacement: Option<Vec<String>>,
    query: String,
    scorer: Scorer,
    /// The best of the first `scanned` paths, in order.
    best: Vec<FileHit>,
    scanned: usize,
}

struct FileHit {
    score: u32,
    depth: usize,
    index: usize,
}

impl FileSearcher {
    fn new(root: PathBuf, found: Sender<IndexMessage>) -> Self {
        Self {
            walk: Some(FileWalk::start(root.clone(), found.clone())),
            root,
            found,
            paths: Vec::new(),
            replacement: None,
            query: String::new(),
            scorer: Scorer::new(Config::DEFAULT.match_paths()),
            best: Vec::new(),
            scanned: 0,
        }
    }

    fn serve(mut self, inbox: &Receiver<IndexMessage>, publish: impl Fn(Matches)) {
        loop {
            let awaited = if self.is_idle() { inbox.recv().ok() } else { None };
            for message in awaited.into_iter().chain(inbox.try_iter()) {
                match message {
                    IndexMessage::Search(query) => self.search(query),
                    IndexMessage::Refresh => self.refresh(),
                    IndexMessage::Found(paths) => {
                        self.replacement.as_mut().unwrap_or(&mut self.paths).extend(paths);
                    }
                    IndexMessage::WalkEnded => self.end_walk(),
                    IndexMessage::Stop => return,
                }
            }
            self.scan();
            if self.is_idle() {
                publish(self.matches());
            }
        }
    }

    fn is_idle(&self) -> bool {
        self.scanned == self.paths.len()
    }

    fn search(&mut self, query: String) {
        if query != self.query {
            self.scorer.set_query(query.trim_start_matches("./"));
            self.query = query;
            self.rewind();
        }
    }

    fn refresh(&mut self) {
        if self.walk.is_none() {
            self.replacement = Some(Vec::new());
            self.walk = Some(FileWalk::start(self.root.clone(), self.found.clone()));
        }
    }

    fn end_walk(&mut self) {
        self.walk = None;
        if let Some(paths) = self.replacement.take() {
            self.paths = paths;
            self.rewind();
        }
    }

    fn rewind(&mut self) {
        self.best.clear();
        self.scanned = 0;
    }

    fn scan(&mut self) {
        let Self { paths, scorer, best, scanned, .. } = self;
        for (index, path) in paths.iter().enumerate().skip(*scanned).take(STRIDE) {
            *scanned += 1;
            let Some(score) = scorer.score(path) else { continue };
            let depth = path.trim_end_matches('/').bytes().filter(|&byte| byte == b'/').count();
            let hit = FileHit { score, depth, index };
            let order = |hit: &FileHit| (Reverse(hit.score), hit.depth, &paths[hit.index]);
            if best.get(MAX_MATCHES - 1).is_none_or(|worst| order(&hit) < order(worst)) {
                best.insert(best.partition_point(|other| order(other) < order(&hit)), hit);
                best.truncate(MAX_MATCHES);
            }
        }
    }

    fn matches(&mut self) -> Matches {
        let paths = self.best.iter().map(|hit| {
            let path = self.paths[hit.index].clone();
            PathMatch { positions: self.scorer.positions(&path), path }
        });
        Matches { paths: paths.collect(), query: self.query.clone(), indexing: self.walk.is_some() }
    }
}
