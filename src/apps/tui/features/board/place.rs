//! Which folders count as "this repository" on the board.

use std::path::{Path, PathBuf};

use crate::support::repository::Repository;

pub struct Place {
    /// The top folder of the repository, or else the folder itself.
    top: PathBuf,
    /// The git folder that all worktrees of the repository share.
    git_folder: Option<PathBuf>,
}

impl Place {
    /// Blocks.
    pub fn of(folder: &Path) -> Self {
        match Repository::holding(folder) {
            Some(Repository { top, common, .. }) => Self { top, git_folder: Some(common) },
            None => Self { top: folder.to_owned(), git_folder: None },
        }
    }

    pub fn is_repository(&self) -> bool {
        self.git_folder.is_some()
    }

    /// Blocks. Whether `folder` is below the top, or in another worktree of the repository.
    pub fn takes_in(&self, folder: &Path) -> bool {
        folder.starts_with(&self.top)
            || self.is_repository() && Self::of(folder).git_folder == self.git_folder
    }
}
