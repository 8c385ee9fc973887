//! The index against real folders.

use std::fs;
use std::sync::mpsc::RecvTimeoutError;
use std::time::Duration;

use tempfile::TempDir;

use super::*;

/// Only a failing test waits this long.
const PATIENCE: Duration = Duration::from_secs(60);

struct Workspace {
    root: TempDir,
    index: FileIndex,
    woken: Receiver<()>,
}

impl Workspace {
    fn new(files: &[&str]) -> Self {
        let root = tempfile::tempdir().unwrap();
        for file in files {
            let path = root.path().join(file);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, if *file == ".gitignore" { "target/\n" } else { "" }).unwrap();
        }
        let (wake, woken) = mpsc::channel();
        let index = FileIndex::start(root.path(), move || wake.send(()).unwrap_or_default());
        Self { root, index, woken }
    }

    fn wait(&self, until: impl Fn(&Matches) -> bool) -> Arc<Matches> {
        loop {
            let matches = self.index.results();
            if until(&matches) {
                return matches;
            }
            self.woken.recv_timeout(PATIENCE).unwrap();
        }
    }

    fn search(&self, query: &str) -> Vec<String> {
        self.index.search(query);
        let matches = self.wait(|matches| matches.query == query && !matches.indexing);
        matches.paths.iter().map(|found| found.path.clone()).collect()
    }
}

#[test]
fn lists_shallow_paths_first_and_leaves_out_what_is_ignored() {
    let expected = [".gitignore", "a/", "z.md", "a/b/", "a/b/c.rs"];
    let files = [".gitignore", "a/b/c.rs", "z.md", "target/x", "\x1b[2J", ".git/HEAD"];
    assert_eq!(Workspace::new(&files).search(""), expected);
    assert_eq!(Workspace::new(&files[..5]).search(""), expected, "outside a repository");
}

#[test]
fn the_newest_query_wins() {
    let workspace = Workspace::new(&["src/main.rs", "docs/manual-index.md", "README.md"]);
    workspace.index.search("readme");
    assert_eq!(workspace.search("main"), ["src/main.rs", "docs/manual-index.md"]);
    assert_eq!(workspace.index.results().paths[0].positions, [4, 5, 6, 7]);
    assert_eq!(workspace.search("./src/m"), ["src/main.rs"]);
}

#[test]
fn keeps_the_best_of_many() {
    let names: Vec<_> = (0..STRIDE + 100).map(|n| format!("f{n:04}")).collect();
    let workspace = Workspace::new(&names.iter().map(String::as_str).collect::<Vec<_>>());
    assert_eq!(workspace.search("f"), names[..MAX_MATCHES]);
}

#[test]
fn a_refresh_replaces_the_list_without_a_gap() {
    let workspace = Workspace::new(&["old"]);
    assert_eq!(workspace.search(""), ["old"]);
    fs::rename(workspace.root.path().join("old"), workspace.root.path().join("new")).unwrap();
    workspace.index.refresh();
    workspace.wait(|matches| {
        assert_eq!(matches.paths.len(), 1);
        matches.paths[0].path == "new"
    });
}

#[test]
fn dropping_the_index_ends_its_thread() {
    let Workspace { index, woken, root: _root } = Workspace::new(&["a"]);
    drop(index);
    let end = std::iter::repeat_with(|| woken.recv_timeout(PATIENCE)).find_map(Result::err);
    assert_eq!(end, Some(RecvTimeoutError::Disconnected));
}
