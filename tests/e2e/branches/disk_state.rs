//! All that an exact rewind must put back, read with none of the product's code.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::harness::Rig;

#[derive(Clone, Debug, PartialEq)]
pub enum Entry {
    File {
        mode: u32,
        bytes: Vec<u8>,
    },
    Link(PathBuf),
    Folder {
        mode: u32,
    },
    /// What git says of its refs, HEAD, index and stash, and of its objects' health.
    Repository(String),
}

pub type DiskState = BTreeMap<PathBuf, Entry>;

const ASK_GIT: &str = "export GIT_DIR=.git GIT_OPTIONAL_LOCKS=0; git for-each-ref; cat .git/HEAD
    git ls-files --stage -v; git stash list; git fsck --no-dangling --connectivity-only; echo $?";

/// Runs a script in a folder, and returns what it printed.
pub fn shell(rig: &Rig, folder: &Path, script: &str) -> String {
    let mut bash = Command::new("bash");
    let output = bash.args(["-c", script]).current_dir(folder).env_clear().envs(&rig.env).output();
    String::from_utf8_lossy(&output.unwrap().stdout).into_owned()
}

pub fn disk_state(rig: &Rig) -> DiskState {
    let mut state = DiskState::new();
    let mut folders = vec![rig.workspace.clone()];
    while let Some(folder) = folders.pop() {
        for path in fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().path()) {
            let metadata = path.symlink_metadata().unwrap();
            let mode = metadata.permissions().mode() & 0o7777;
            let entry = if metadata.is_symlink() {
                Entry::Link(fs::read_link(&path).unwrap())
            } else if metadata.is_file() {
                Entry::File { mode, bytes: fs::read(&path).unwrap() }
            } else if path.ends_with(".git") {
                Entry::Repository(shell(rig, &folder, ASK_GIT))
            } else {
                folders.push(path.clone());
                Entry::Folder { mode }
            };
            state.insert(path.strip_prefix(&rig.workspace).unwrap().to_owned(), entry);
        }
    }
    state
}

#[track_caller]
pub fn assert_state(rig: &Rig, wanted: &DiskState, when: &str) {
    let found = disk_state(rig);
    for path in found.keys().chain(wanted.keys()) {
        let [found, wanted] = [found.get(path), wanted.get(path)];
        assert!(found == wanted, "{when}: {path:?} is\n{found:.600?}\nand not\n{wanted:.600?}");
    }
}
