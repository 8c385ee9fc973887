//! The machine that commands and file tools run on, when it is not this one.

use std::path::{Path, PathBuf};

use crate::kernel::Service;

/// This is provided only when commands run on another machine. The log, the keys and the settings
/// stay on this one.
pub struct RemoteMachine {
    /// For people.
    pub name: String,
    /// The folder that `dsh` was started in.
    pub here: PathBuf,
    /// The one that stands for it on that machine.
    pub there: PathBuf,
}

impl Service for RemoteMachine {
    const NAME: &str = "elsewhere";
}

impl RemoteMachine {
    /// Any other folder is taken to have the same path on both machines.
    pub fn counterpart<'a>(&'a self, folder: &'a Path) -> &'a Path {
        if folder == self.here { &self.there } else { folder }
    }
}
