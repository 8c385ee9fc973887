//! Reads a patch in the format of Codex's `apply_patch`.

use std::iter::Peekable;
use std::str::Lines;

const FORMAT: &str = "A patch is `*** Begin Patch`, then sections that start with `*** Add File: \
    PATH`, `*** Update File: PATH` or `*** Delete File: PATH`, then `*** End Patch`. For a unified \
    diff, use `git apply` in bash";

pub struct FilePatch {
    pub path: String,
    pub change: FileChange,
}

pub enum FileChange {
    Add(String),
    Delete,
    Update { hunks: Vec<Hunk>, move_to: Option<String> },
}

#[derive(Clone, Default)]
pub struct Hunk {
    /// Lines that come before it, in order, such as those that open its class and its function.
    pub anchors: Vec<String>,
    pub lines: Vec<HunkLine>,
    pub is_at_end: bool,
    pub hint: Option<Hint>,
}

/// The header of a unified diff's hunk, which models also write. It is often a little wrong.
#[derive(Clone)]
pub struct Hint {
    pub line: usize,
    pub function: String,
}

#[derive(Clone)]
pub enum HunkLine {
    Kept(String),
    Removed(String),
    Added(String),
}

pub fn parse(patch: &str) -> Result<Vec<FilePatch>, String> {
    let body = patch.trim().strip_prefix("*** Begin Patch");
    let Some(body) = body.and_then(|body| body.strip_suffix("*** End Patch")) else {
        return Err(format!("the patch does not begin or end as it must. {FORMAT}"));
    };
    let mut lines = body.lines().peekable();
    let mut files: Vec<FilePatch> = Vec::new();
    while let Some(header) = lines.next() {
        if header.trim().is_empty() {
            continue;
        }
        let (kind, path) = header.trim().split_once(": ").unwrap_or_default();
        let change = match kind {
            "*** Add File" => FileChange::Add(added_content(&mut lines)),
            "*** Delete File" => FileChange::Delete,
            "*** Update File" => update(&mut lines)?,
            _ => return Err(format!("`{header}` does not start a section. {FORMAT}")),
        };
        let path = path.trim().to_owned();
        // Hunks are placed in the file as it is before the patch.
        if matches!(change, FileChange::Update { .. }) && files.iter().any(|file| file.path == path)
        {
            return Err(format!("{path} has two sections; put all of its changes in one"));
        }
        files.push(FilePatch { path, change });
    }
    if files.is_empty() {
        return Err(format!("the patch names no file. {FORMAT}"));
    }
    Ok(files)
}

fn added_content(lines: &mut Peekable<Lines>) -> String {
    let mut content = String::new();
    while let Some(line) = lines.next_if(|line| line.starts_with('+')) {
        content.push_str(&line[1..]);
        content.push('\n');
    }
    content
}

fn update(lines: &mut Peekable<Lines>) -> Result<FileChange, String> {
    const MOVE: &str = "*** Move to: ";
    const END_OF_FILE: &str = "*** End of File";
    let move_to = lines
        .next_if(|line| line.starts_with(MOVE))
        .map(|line| line[MOVE.len()..].trim().to_owned());
    let mut hunks = Vec::new();
    let mut hunk = Hunk::default();
    while let Some(line) =
        lines.next_if(|line| !line.starts_with("*** ") || line.trim() == END_OF_FILE)
    {
        if let Some(anchor) = line.strip_prefix("@@") {
            if !hunk.lines.is_empty() {
                hunks.push(std::mem::take(&mut hunk));
            }
            hunk.add_header(anchor.trim());
        } else if line.trim_end() == END_OF_FILE {
            hunk.is_at_end = true;
        } else {
            hunk.lines.push(hunk_line(line)?);
        }
    }
    hunks.push(hunk);
    hunks.retain(|hunk| !hunk.lines.is_empty());
    if hunks.is_empty() && move_to.is_none() {
        return Err("an `*** Update File` section has no lines".to_owned());
    }
    Ok(FileChange::Update { hunks, move_to })
}

impl Hunk {
    /// Takes what follows `@@`.
    fn add_header(&mut self, text: &str) {
        match text.strip_prefix('-').and_then(|rest| rest.split_once("@@")) {
            Some((numbers, function)) => {
                let line = numbers.split([',', ' ']).next().and_then(|first| first.parse().ok());
                let function = function.trim().to_owned();
                self.hint = line.map(|line| Hint { line, function });
            }
            None if text.is_empty() => {}
            None => self.anchors.push(text.to_owned()),
        }
    }

    /// Blank lines between sections read as context, which the file need not have.
    pub fn without_last_blank_lines(&self) -> Self {
        let mut hunk = self.clone();
        let is_blank =
            |line: &mut HunkLine| matches!(line, HunkLine::Kept(text) if text.is_empty());
        while hunk.lines.pop_if(is_blank).is_some() {}
        hunk
    }
}

fn hunk_line(line: &str) -> Result<HunkLine, String> {
    let mut characters = line.chars();
    let sign = characters.next();
    let text = characters.as_str().to_owned();
    match sign {
        None | Some(' ') => Ok(HunkLine::Kept(text)),
        Some('-') => Ok(HunkLine::Removed(text)),
        Some('+') => Ok(HunkLine::Added(text)),
        Some(_) => Err(format!("the line `{line}` must start with a space, `-` or `+`")),
    }
}
