//! Small files that the user owns: reading, noticing changes, and replacing them safely.

use std::fmt;
use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;

/// Something wrong in a file. The message says what, and then how to fix it.
#[derive(Clone, Debug, thiserror::Error)]
pub struct Fault {
    pub file: PathBuf,
    pub line: Option<usize>,
    pub message: String,
}

impl Fault {
    pub fn new(file: &Path, line: Option<usize>, message: impl Into<String>) -> Self {
        Self { file: file.to_owned(), line, message: message.into() }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => write!(f, "{}:{line}: {}", self.file.display(), self.message),
            None => write!(f, "{}: {}", self.file.display(), self.message),
        }
    }
}

/// `None` if there is no such file.
pub fn read(path: &Path) -> Result<Option<String>, Fault> {
    let bytes = match fs::read(path) {
        Ok(bytes) => bytes,
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            return Ok(None);
        }
        Err(error) => return Err(Fault::new(path, None, format!("cannot be read: {error}"))),
    };
    String::from_utf8(bytes).map(Some).map_err(|error| {
        let line = line_at(error.as_bytes(), error.utf8_error().valid_up_to());
        Fault::new(path, Some(line), "this is not UTF-8 text; save the file as UTF-8")
    })
}

/// Like [`read`], for a path that anyone may have chosen: a pipe or a device would never end.
pub fn read_plain(path: &Path) -> Result<Option<String>, Fault> {
    const MOST_BYTES: u64 = 16 << 20;
    match fs::metadata(path) {
        Ok(found) if !found.is_file() => Err(Fault::new(path, None, "this is not a plain file")),
        Ok(found) if found.len() > MOST_BYTES => Err(Fault::new(path, None, "this is over 16 MiB")),
        // A file of /proc says that it is empty, and may block.
        Ok(found) if found.len() == 0 => Ok(Some(String::new())),
        _ => read(path),
    }
}

/// An empty file is an empty object.
pub fn parse_json<T: DeserializeOwned>(file: &Path, text: &str) -> Result<T, Fault> {
    let text = Some(without_bom(text)).filter(|text| !text.trim().is_empty()).unwrap_or("{}");
    serde_json::from_str(text).map_err(|error| {
        let message = error.to_string();
        let cause = message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause);
        let lead = if error.is_data() { "" } else { "this is not JSON: " };
        Fault::new(file, Some(error.line()), format!("{lead}{cause}"))
    })
}

pub fn without_bom(text: &str) -> &str {
    text.trim_start_matches('\u{feff}')
}

/// The line, from 1, that holds the byte at `offset`.
pub fn line_at(text: &[u8], offset: usize) -> usize {
    1 + text.iter().take(offset).filter(|&&byte| byte == b'\n').count()
}

/// Differs once a file has been written, replaced, removed or given other permissions.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Stamp(Option<(u64, u64, u32, i64, i64)>);

impl Stamp {
    pub fn of(path: &Path) -> Self {
        let found = fs::metadata(path).ok();
        Self(found.map(|it| (it.ino(), it.len(), it.mode(), it.ctime(), it.ctime_nsec())))
    }
}

/// Only the owner can enter it, or any folder above it that has to be made too.
pub fn create_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// A new file to append to, which only its owner can read. Creates its folder.
pub fn create_private(path: &Path) -> io::Result<File> {
    path.parent().map(create_folder).transpose()?;
    File::options().append(true).create_new(true).mode(0o600).open(path)
}

/// Keeps other processes from editing the files of `dir` until it is dropped. Creates `dir`.
pub fn lock(dir: &Path) -> io::Result<File> {
    create_folder(dir)?;
    let file =
        File::options().create(true).append(true).mode(0o600).open(dir.join(".edit.lock"))?;
    file.lock()?;
    Ok(file)
}

/// Replaces the file at `path`, or the one it links to, in one step. Only its owner can read it.
pub fn replace(path: &Path, text: &str) -> io::Result<()> {
    const MAX_LINKS: usize = 40;
    let mut target = path.to_owned();
    // By hand, since `canonicalize` fails on a link whose target is yet to be written.
    for _ in 0..MAX_LINKS {
        let Ok(link) = fs::read_link(&target) else { break };
        target.pop();
        target.push(link);
    }
    let mut draft = tempfile::NamedTempFile::new_in(target.parent().unwrap_or(Path::new(".")))?;
    draft.write_all(text.as_bytes())?;
    draft.as_file().sync_all()?;
    draft.persist(target)?;
    Ok(())
}
