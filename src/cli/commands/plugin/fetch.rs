//! Archives and repositories to folders. Only plain files arrive, and nothing of theirs is run.

use std::fs::{self, File};
use std::io;
use std::path::{Component, Path, PathBuf};
use std::process::Stdio;

use anyhow::{Context as _, ensure};
use flate2::read::GzDecoder;
use tokio::process::Command;

const MOST_UNPACKED_BYTES: u64 = 512 << 20;

/// An npm archive has everything in one folder, which is left out.
pub fn unpack(archive: &[u8], into: &Path) -> anyhow::Result<()> {
    let mut archive = tar::Archive::new(GzDecoder::new(archive));
    let mut total = 0u64;
    for entry in archive.entries()? {
        let mut entry = entry.context("this is not a whole .tgz archive")?;
        total = total.saturating_add(entry.size());
        ensure!(total <= MOST_UNPACKED_BYTES, "it unpacks to more than 512 MiB");
        let path = entry.path()?.into_owned();
        let mut parts = path.components().filter(|part| *part != Component::CurDir);
        let is_inside = parts.clone().all(|part| matches!(part, Component::Normal(_)));
        ensure!(is_inside, "it has a file outside its own folder: {}", path.display());
        let inside: PathBuf = parts.by_ref().skip(1).collect();
        if let Some(folder) = inside.parent().filter(|_| entry.header().entry_type().is_file()) {
            fs::create_dir_all(into.join(folder))?;
            io::copy(&mut entry, &mut File::create(into.join(inside))?)?;
        }
    }
    Ok(())
}

/// `from` was unpacked or cloned here, so it holds no links.
pub fn copy(from: &Path, into: &Path) -> io::Result<()> {
    fs::create_dir_all(into)?;
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        let target = into.join(entry.file_name());
        if entry.file_type()?.is_dir() {
            copy(&entry.path(), &target)?;
        } else {
            fs::copy(entry.path(), target)?;
        }
    }
    Ok(())
}

/// `revision` is a branch, a tag or a whole commit id.
pub async fn clone(url: &str, revision: Option<&str>, into: &Path) -> anyhow::Result<()> {
    fs::create_dir_all(into)?;
    let steps: [&[&str]; 3] = [
        &["init", "--quiet", "--template="],
        &["fetch", "--quiet", "--depth=1", "--", url, revision.unwrap_or("HEAD")],
        &["-c", "core.symlinks=false", "checkout", "--quiet", "--detach", "FETCH_HEAD"],
    ];
    for step in steps {
        let mut git = Command::new("git");
        git.args(["--git-dir=.git", "--work-tree=.", "-c", "core.hooksPath=/dev/null"]).args(step);
        git.current_dir(into).stdin(Stdio::null()).kill_on_drop(true);
        let ran = git.output().await.context("cannot run git; install it")?;
        ensure!(ran.status.success(), "git said: {}", String::from_utf8_lossy(&ran.stderr).trim());
    }
    Ok(fs::remove_dir_all(into.join(".git"))?)
}
