//! The file of earlier prompts, which processes share. All of it blocks.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::Path;

use serde::Deserialize;
use serde_json::json;

use super::file::{create_folder, without_bom};

/// In `$DSH_HOME`.
pub const FILE: &str = "history.jsonl";
/// How much of the file's end is read.
const TAIL: u64 = 2 << 20;
/// A longer prompt is not saved, since it would push the others out of the tail.
const MAX_SAVED: usize = 256 << 10;

#[derive(Deserialize)]
pub struct Line {
    pub text: String,
    /// The id of the session in which it was typed.
    pub session: Option<String>,
}

/// The newest prompts, oldest first. A missing or unreadable file has none.
pub fn load(path: &Path) -> Vec<String> {
    let tail = read_tail(path).unwrap_or_else(|error| {
        tracing::debug!("no prompt history in {}: {error}", path.display());
        Vec::new()
    });
    // The line that the tail cuts in two fails to parse, as any damaged one does.
    String::from_utf8_lossy(&tail).lines().filter_map(parse).map(|line| line.text).collect()
}

fn parse(line: &str) -> Option<Line> {
    serde_json::from_str(without_bom(line)).ok()
}

fn read_tail(path: &Path) -> io::Result<Vec<u8>> {
    let mut file = File::open(path)?;
    file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(TAIL)))?;
    let mut tail = Vec::new();
    file.take(TAIL).read_to_end(&mut tail)?;
    Ok(tail)
}

pub fn append(path: &Path, text: &str, session: &str) -> io::Result<()> {
    if text.len() > MAX_SAVED {
        return Ok(());
    }
    if let Some(folder) = path.parent() {
        create_folder(folder)?;
    }
    let mut file = File::options().read(true).append(true).create(true).mode(0o600).open(path)?;
    file.lock()?;
    let mut last = [b'\n'];
    file.read_at(&mut last, file.metadata()?.len().saturating_sub(1))?;
    let end_of_torn_line = if last == [b'\n'] { "" } else { "\n" };
    let time = jiff::Timestamp::now().as_millisecond();
    let line = json!({ "text": text, "time": time, "session": session });
    file.write_all(format!("{end_of_torn_line}{line}\n").as_bytes())?;
    file.unlock()
}

/// It is done in place, so that a process which has the file open loses no prompt.
pub fn remove(path: &Path, goes: &dyn Fn(&Line) -> bool) -> io::Result<()> {
    let mut file = match File::options().read(true).write(true).open(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
        opened => opened?,
    };
    file.lock()?;
    let mut all = Vec::new();
    file.read_to_end(&mut all)?;
    let stays = |line: &&[u8]| parse(&String::from_utf8_lossy(line)).is_none_or(|it| !goes(&it));
    let kept =
        all.split_inclusive(|byte| *byte == b'\n').filter(stays).collect::<Vec<_>>().concat();
    if kept.len() < all.len() {
        file.write_all_at(&kept, 0)?;
        file.set_len(kept.len() as u64)?;
    }
    file.unlock()
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    #[test]
    fn the_file_is_private_and_shared_by_writers() {
        let home = tempfile::tempdir().unwrap();
        let path = home.path().join("new/history.jsonl");
        assert!(load(&path).is_empty());
        std::thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| (0..50).for_each(|_| append(&path, "two\n\"lines\"", "s").unwrap()));
            }
        });
        assert_eq!(load(&path), ["two\n\"lines\""; 200]);
        assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o777, 0o600);
    }

    #[test]
    fn damage_costs_only_its_own_line() {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, b"\xef\xbb\xbf{\"text\":\"a\"} \r\n\xff\n\n{\"text\":\"to").unwrap();
        append(file.path(), "b", "s").unwrap();
        assert_eq!(load(file.path()), ["a", "b"]);
    }

    #[test]
    fn only_the_tail_is_loaded_and_a_huge_prompt_does_not_fill_it() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let padding = " ".repeat(TAIL as usize);
        fs::write(&file, format!("{{\"text\":\"old\"}}\n{padding}\n")).unwrap();
        append(file.path(), "new", "s").unwrap();
        append(file.path(), &padding, "s").unwrap();
        assert_eq!(load(file.path()), ["new"]);
    }

    #[test]
    fn removal_takes_one_sessions_prompts_and_leaves_lines_it_cannot_read() {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, "{\"text\":\"of no session\"}\ndamaged\n").unwrap();
        append(file.path(), "goes", "one").unwrap();
        append(file.path(), "stays", "two").unwrap();
        remove(file.path(), &|line| line.session.as_deref() == Some("one")).unwrap();
        assert_eq!(load(file.path()), ["of no session", "stays"]);
        assert!(fs::read_to_string(&file).unwrap().contains("damaged\n"));
    }
}
