//! Carries the difference between an old and a new text over to the bytes that the old one matched.
//!
//! The old text and those bytes are the same atoms, spelled differently. So whatever the new text
//! shares with the old one is copied from the file, and only the rest comes from the model.

use std::cell::OnceCell;
use std::ops::Range;
use std::time::{Duration, Instant};

use similar::{DiffOp, DiffTag};

use super::atoms::{Atom, Reading, atoms};
use crate::seams::tools::ToolError;
use crate::support::diff;

const DIFF_LIMIT: Duration = Duration::from_secs(1);

/// How the file spells what is added to it.
#[derive(Clone, Copy)]
pub struct Style {
    pub ending: &'static str,
    pub indent: Indent,
    /// If not, a U+FFFD from the model is a copy of some byte that it could not see.
    pub is_utf8: bool,
}

impl Style {
    pub fn of(file: &[u8]) -> Self {
        let newlines = file.iter().filter(|byte| **byte == b'\n').count();
        let crlfs = file.windows(2).filter(|pair| pair == b"\r\n").count();
        let ending = if crlfs * 2 > newlines { "\r\n" } else { "\n" };
        Self { ending, indent: Indent::Same, is_utf8: str::from_utf8(file).is_ok() }
    }
}

/// From the model's indentation to the file's, with the width of a tab.
#[derive(Clone, Copy)]
pub enum Indent {
    Same,
    ToTabs(usize),
    ToSpaces(usize),
}

impl Indent {
    /// `None` if the two are nested differently, which in some languages is another program.
    pub fn explaining(old: &[u8], matched: &[u8], at_line_start: bool) -> Option<Self> {
        let (old, matched): (Vec<_>, Vec<_>) =
            (atoms(old, Reading::Loose).collect(), atoms(matched, Reading::Loose).collect());
        let differing: Vec<_> = (0..old.len())
            .filter(|&at| is_indent(&old, at) && (at > 0 || at_line_start))
            .map(|at| (old[at].bytes, matched[at].bytes))
            .filter(|(ours, theirs)| ours != theirs)
            .collect();
        let converted =
            [4, 2, 8, 3].into_iter().flat_map(|it| [Self::ToTabs(it), Self::ToSpaces(it)]);
        let explains = |indent: &Self| {
            differing.iter().all(|(ours, theirs)| indent.convert(ours).as_bytes() == *theirs)
        };
        [Self::Same].into_iter().chain(converted).find(explains)
    }

    fn convert(self, blanks: &[u8]) -> String {
        let blanks = String::from_utf8_lossy(blanks);
        match self {
            Self::Same => blanks.into_owned(),
            Self::ToTabs(width) => blanks.replace(&" ".repeat(width), "\t"),
            Self::ToSpaces(width) => blanks.replace('\t', &" ".repeat(width)),
        }
    }
}

fn is_indent(atoms: &[Atom], at: usize) -> bool {
    atoms[at].seen == ' ' && atoms[..at].last().is_none_or(|before| before.seen == '\n')
}

/// Both texts have LF endings.
pub struct Splice<'a> {
    old: &'a str,
    new: &'a str,
    reading: Reading,
    /// Most files never need it.
    plan: OnceCell<Vec<Piece<'a>>>,
}

enum Piece<'a> {
    /// Positions among the old atoms.
    Keep(Range<usize>),
    Add(Atom<'a>),
    AddIndent(Atom<'a>),
}

impl<'a> Splice<'a> {
    pub fn new(old: &'a str, new: &'a str, reading: Reading) -> Self {
        Self { old, new, reading, plan: OnceCell::new() }
    }

    pub fn apply(&self, matched: &[u8], style: Style) -> Result<Vec<u8>, ToolError> {
        let risks_a_byte = !style.is_utf8 && self.new.contains(char::REPLACEMENT_CHARACTER);
        if !risks_a_byte && matched == self.old.replace('\n', style.ending).as_bytes() {
            return Ok(self.new.replace('\n', style.ending).into_bytes());
        }
        let theirs: Vec<_> = atoms(matched, self.reading).collect();
        let mut spliced = Vec::with_capacity(self.new.len());
        for piece in self.plan.get_or_init(|| self.plan()) {
            match piece {
                Piece::Keep(kept) => {
                    spliced.extend(theirs[kept.clone()].iter().flat_map(|it| it.bytes))
                }
                Piece::AddIndent(atom) => spliced.extend(style.indent.convert(atom.bytes).bytes()),
                Piece::Add(Atom { seen: char::REPLACEMENT_CHARACTER, .. }) if risks_a_byte => {
                    return Err(ToolError::new(
                        "FS_NOT_TEXT",
                        "this file is not UTF-8, and the change would write \u{fffd} in place of a \
                        real character. Change only the text around it, or use bash",
                    ));
                }
                Piece::Add(Atom { bytes: [blanks @ .., b'\n'], .. }) => {
                    spliced.extend(blanks.iter().chain(style.ending.as_bytes()));
                }
                Piece::Add(atom) => spliced.extend(atom.bytes),
            }
        }
        Ok(spliced)
    }

    /// By lines first, so that a line that stays keeps its own ending; then within changed ones.
    fn plan(&self) -> Vec<Piece<'a>> {
        let (old, new) = (Side::new(self.old, self.reading), Side::new(self.new, self.reading));
        let deadline = Some(Instant::now() + DIFF_LIMIT);
        let mut plan = Vec::new();
        let by_line = diff::operations(&old.lines, &new.lines, deadline);
        for (tag, old_lines, new_lines) in by_line.iter().map(DiffOp::as_tag_tuple) {
            let (from, to) = (old.atoms_of(old_lines), new.atoms_of(new_lines));
            if tag == DiffTag::Equal {
                plan.push(Piece::Keep(from));
                continue;
            }
            let (old_keys, new_keys) = (old.keys(from.clone()), new.keys(to.clone()));
            let by_atom = diff::operations(&old_keys, &new_keys, deadline);
            for (tag, kept, added) in by_atom.iter().map(DiffOp::as_tag_tuple) {
                match tag {
                    DiffTag::Equal => {
                        plan.push(Piece::Keep(from.start + kept.start..from.start + kept.end))
                    }
                    _ => plan.extend(added.map(|at| new.piece(to.start + at))),
                }
            }
        }
        plan
    }
}

struct Side<'a> {
    atoms: Vec<Atom<'a>>,
    lines: Vec<&'a str>,
    /// The first atom of each line, and then the end.
    starts: Vec<usize>,
}

impl<'a> Side<'a> {
    fn new(text: &'a str, reading: Reading) -> Self {
        let mut side = Self {
            atoms: Vec::new(),
            lines: text.split_inclusive('\n').collect(),
            starts: vec![0],
        };
        for line in &side.lines {
            side.atoms.extend(atoms(line.as_bytes(), reading));
            side.starts.push(side.atoms.len());
        }
        side
    }

    fn atoms_of(&self, lines: Range<usize>) -> Range<usize> {
        self.starts[lines.start]..self.starts[lines.end]
    }

    /// Indentation is never taken for the blanks within a line.
    fn keys(&self, range: Range<usize>) -> Vec<(&'a [u8], bool)> {
        range.map(|at| (self.atoms[at].bytes, is_indent(&self.atoms, at))).collect()
    }

    fn piece(&self, at: usize) -> Piece<'a> {
        let atom = self.atoms[at];
        if is_indent(&self.atoms, at) { Piece::AddIndent(atom) } else { Piece::Add(atom) }
    }
}
