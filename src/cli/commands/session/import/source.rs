//! Finds the logs to import, and reads their lines, compressed or not.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufRead, BufReader, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::Context as _;
use regex::bytes::{Captures, Regex};
use serde_json::Value;

const ZSTD: [u8; 4] = [0x28, 0xb5, 0x2f, 0xfd];
const TIME_BYTES: usize = "2027-01-02T05-27-37-".len();

/// A file is taken whatever its name. In a folder, only the newest log of each session is: the
/// others are what a migration or a rewind left behind.
pub fn logs_under(path: &Path) -> Vec<PathBuf> {
    if path.is_file() {
        return vec![path.to_owned()];
    }
    let mut newest = BTreeMap::new();
    for log in files_under(path) {
        let Some(stem) = stem(&log) else { continue };
        // Upstream has `session.jsonl`, `session.v3.jsonl.zstd` and so on.
        let version = stem.strip_prefix("session.v").and_then(|it| it.parse::<u32>().ok());
        let mut session = log.with_file_name(if version.is_some() { "session" } else { stem });
        let mut revision = String::new();
        // Codex has `rollout-TIME-ID`, and `rollout-TIME-ID_REVISION`, which sort by age.
        if let Some(ids) = stem.strip_prefix("rollout-").and_then(|it| it.get(TIME_BYTES..)) {
            let (id, later) = ids.split_once('_').unwrap_or((ids, ""));
            session = id.into();
            revision = later.to_owned();
        }
        let candidate = (version, revision, log);
        let best = newest.entry(session).or_insert_with(|| candidate.clone());
        *best = candidate.max(best.clone());
    }
    newest.into_values().map(|(_, _, log)| log).collect()
}

/// Without the logs of Claude Code's subagents, which lie in a folder beside their session's log.
pub fn files_under(folder: &Path) -> Vec<PathBuf> {
    let is_beside_log = |entry: &ignore::DirEntry| {
        let session = entry.path().parent().unwrap_or(entry.path());
        entry.file_name() == "subagents" && session.with_extension("jsonl").exists()
    };
    let mut walk = ignore::WalkBuilder::new(folder);
    walk.standard_filters(false).follow_links(true).filter_entry(move |it| !is_beside_log(it));
    walk.build().flatten().map(ignore::DirEntry::into_path).filter(|it| it.is_file()).collect()
}

/// The name of a log without its endings. `None` for any other file.
pub fn stem(log: &Path) -> Option<&str> {
    let name = log.file_name()?.to_str()?;
    name.trim_end_matches(".zstd").trim_end_matches(".zst").strip_suffix(".jsonl")
}

pub struct LineReader {
    input: Box<dyn BufRead>,
    /// Of the line last read.
    pub number: u64,
}

impl LineReader {
    pub fn open(path: &Path) -> anyhow::Result<Self> {
        let open = || -> std::io::Result<Box<dyn BufRead>> {
            let mut input = BufReader::new(File::open(path)?);
            Ok(if input.fill_buf()?.starts_with(&ZSTD) {
                Box::new(BufReader::new(zstd::Decoder::with_buffer(input)?))
            } else {
                Box::new(input)
            })
        };
        let input = open().with_context(|| format!("cannot read {}", path.display()))?;
        Ok(Self { input, number: 0 })
    }

    /// The rest of the lines, and the numbers of those that are left out since they are not JSON.
    pub fn sound_values(mut self) -> anyhow::Result<(Vec<Value>, Vec<u64>)> {
        let mut values = Vec::new();
        let mut damaged = Vec::new();
        loop {
            match self.next_value() {
                Ok(Some(value)) => values.push(value),
                Ok(None) => return Ok((values, damaged)),
                Err(error) if error.is::<serde_json::Error>() => damaged.push(self.number),
                Err(error) => return Err(error),
            }
        }
    }

    /// A torn last line or frame is the end, and no error.
    pub fn next_value(&mut self) -> anyhow::Result<Option<Value>> {
        let mut line = Vec::new();
        while line.trim_ascii().is_empty() {
            line.clear();
            self.number += 1;
            match self.input.read_until(b'\n', &mut line) {
                Err(error) if error.kind() == ErrorKind::UnexpectedEof => return Ok(None),
                Ok(0) => return Ok(None),
                read => read?,
            };
        }
        let json = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line);
        match serde_json::from_slice(json).or_else(|_| serde_json::from_slice(&mended(json))) {
            Err(_) if !line.ends_with(b"\n") && self.number > 1 => Ok(None),
            parsed => Ok(Some(parsed.context("it is not JSON")?)),
        }
    }
}

/// JavaScript can cut a text in the middle of a character, and writes the half that is left.
fn mended(json: &[u8]) -> Vec<u8> {
    static ESCAPES: LazyLock<Regex> = LazyLock::new(|| {
        let escapes = r"(?i-u)\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w|(\\ud[89a-f]\w\w)";
        Regex::new(escapes).expect("the pattern is valid")
    });
    let mend = |found: &Captures| match found.get(1) {
        Some(_) => br"\ufffd".to_vec(),
        None => found[0].to_vec(),
    };
    ESCAPES.replace_all(json, mend).into_owned()
}
