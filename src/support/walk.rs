//! Walks a folder by the ignore rules that git would apply there.

use std::path::Path;

use ignore::WalkBuilder;

/// Hidden files are included, and the folders of version control are not.
pub fn builder(root: &Path) -> WalkBuilder {
    // Inside a repository the rules above it must not apply. Outside one, any .gitignore counts.
    let in_repository = root.ancestors().any(|folder| folder.join(".git").exists());
    let mut builder = WalkBuilder::new(root);
    builder.hidden(false).require_git(in_repository).filter_entry(|entry| {
        !matches!(entry.file_name().to_str(), Some(".git" | ".hg" | ".svn" | ".jj"))
    });
    builder
}
