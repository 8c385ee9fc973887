//! Archives and repositories to folders. Only plain files arrive, and nothing of theirs is run.

use std::fs::{self, File};
use std::io::{self, Read as _};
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
    // The checksum comes last, and only that tells of damage within a file.
    let mut rest = archive.into_inner().take(MOST_UNPACKED_BYTES);
    io::copy(&mut rest, &mut io::sink()).context("the archive is damaged; get it again")?;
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

#[cfg(test)]
mod tests {
    use std::io::Write;

    use tar::{EntryType, Header};

    use super::*;
    use crate::support::fuzz::{each_seed, soup, spoil_bytes};

    /// The path of each file and link below the folder.
    fn leaves(folder: &Path) -> Vec<PathBuf> {
        let mut found = Vec::new();
        for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
            if entry.file_type().unwrap().is_dir() {
                found.extend(leaves(&entry.path()));
            } else {
                found.push(entry.path());
            }
        }
        found
    }

    #[test]
    fn fuzz_only_plain_files_come_of_an_archive_and_all_in_its_folder() {
        let kinds =
            [EntryType::Regular, EntryType::Symlink, EntryType::Link, EntryType::GNULongName];
        let mut files = 0;
        each_seed(300, |rng| {
            let root = tempfile::tempdir().unwrap();
            let mut builder = tar::Builder::new(Vec::new());
            for _ in 0..3 {
                let name = format!("package/{}", soup(rng, &["a", "a", "你", "/", "../", "./"], 3));
                let mut header = Header::new_gnu();
                // The library's own way to set a name refuses the odd ones.
                header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
                header.set_entry_type(if rng.bool() { kinds[0] } else { kinds[rng.usize(..4)] });
                header.set_link_name("..").unwrap();
                header.set_size(name.len() as u64);
                header.set_cksum();
                builder.append(&header, name.as_bytes()).unwrap();
            }
            let mut packed = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
            packed.write_all(&builder.into_inner().unwrap()).unwrap();
            let mut archive = packed.finish().unwrap();
            if rng.u8(..3) == 0 {
                archive = spoil_bytes(rng, &archive);
            }
            let into = root.path().join("1/2/3/into");
            let _ = unpack(&archive, &into);
            for path in leaves(root.path()) {
                assert!(path.starts_with(&into) && !path.is_symlink(), "{path:?}");
                files += 1;
            }
        });
        assert!(files > 30, "{files}");
    }

    #[test]
    fn fuzz_a_damaged_archive_is_refused_or_unpacks_as_it_was_packed() {
        let code = "export const price = 310\n".repeat(40);
        let packed = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        let mut builder = tar::Builder::new(packed);
        let mut header = Header::new_gnu();
        header.set_size(code.len() as u64);
        builder.append_data(&mut header, "package/index.js", code.as_bytes()).unwrap();
        let good = builder.into_inner().unwrap().finish().unwrap();
        each_seed(300, |rng| {
            let into = tempfile::tempdir().unwrap();
            if unpack(&spoil_bytes(rng, &good), into.path()).is_ok() {
                assert_eq!(fs::read_to_string(into.path().join("index.js")).unwrap(), code);
            }
        });
    }
}
