//! Walks a folder.

use std::path::{Path, PathBuf};

use ignore::WalkBuilder;

use super::repository;

/// By the ignore rules that git would apply there. Hidden files are included,
/// and the folders of version control are not.
pub fn builder(root: &Path) -> WalkBuilder {
    // Inside a repository the rules above it must not apply. Outside one, any .gitignore counts.
    let in_repository = root.ancestors().any(repository::is_top);
    // A repository of dotfiles often ignores everything, which says nothing of the folders below.
    let is_below_dotfiles = in_repository && repository::top_of(root).is_none();
    let mut builder = WalkBuilder::new(root);
    builder.parents(!is_below_dotfiles);
    builder.hidden(false).require_git(in_repository).filter_entry(|entry| {
        !matches!(entry.file_name().to_str(), Some(".git" | ".hg" | ".svn" | ".jj"))
    });
    builder
}

/// The files of a small folder that people fill by hand and with links, in order of name. Hidden
/// ones are left out. A link in a cloned project may lead anywhere, so the walk is bounded.
pub fn linked_files(folder: &Path) -> Vec<PathBuf> {
    const MOST_DEPTH: usize = 6;
    const MOST_ENTRIES: usize = 5000;

    if !folder.is_dir() {
        return Vec::new();
    }
    let mut builder = WalkBuilder::new(folder);
    builder.standard_filters(false).hidden(true).follow_links(true).max_depth(Some(MOST_DEPTH));
    builder.sort_by_file_name(Ord::cmp).filter_entry(|entry| entry.file_name() != "node_modules");
    let entries = builder.build().take(MOST_ENTRIES).flatten();
    let files = entries.filter(|entry| entry.file_type().is_some_and(|kind| kind.is_file()));
    files.map(ignore::DirEntry::into_path).collect()
}
