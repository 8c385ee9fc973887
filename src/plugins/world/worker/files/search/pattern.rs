//! Globs, as a model writes them.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobSet};

use crate::plugins::world::protocol::{FaultCode, WorkerFault, expand};
use crate::seams::subprocess::locate;

/// Globs with commas between them.
pub struct Include {
    wanted: Vec<Pattern>,
    negated: Vec<Pattern>,
}

impl Include {
    pub fn new(root: &Path, list: &str) -> Result<Self, WorkerFault> {
        let mut depth = 0;
        let globs = list.split(|c| {
            depth += i32::from(matches!(c, '{' | '[')) - i32::from(matches!(c, '}' | ']'));
            c == ',' && depth == 0
        });
        let globs = globs.map(str::trim).filter(|glob| !glob.is_empty());
        let patterns = globs.map(|glob| Pattern::new(root, glob)).collect::<Result<Vec<_>, _>>()?;
        let (negated, wanted) = patterns.into_iter().partition(|pattern| pattern.negated);
        Ok(Self { wanted, negated })
    }

    pub fn admits(&self, path: &Path) -> bool {
        let matches = |pattern: &Pattern| pattern.matches(path);
        (self.wanted.is_empty() || self.wanted.iter().any(matches))
            && self.negated.iter().all(matches)
    }
}

/// A glob, split into the folder that it names outright and the rest.
pub struct Pattern {
    pub base: PathBuf,
    rest: GlobSet,
    /// How far below `base` a match can lie.
    depth: Option<usize>,
    negated: bool,
}

impl Pattern {
    pub fn new(root: &Path, pattern: &str) -> Result<Self, WorkerFault> {
        let (negated, pattern) =
            pattern.strip_prefix('!').map_or((false, pattern), |it| (true, it));
        // As in an ignore file, to leave out a folder is to leave out all that is in it.
        let pattern = if negated { pattern.trim_end_matches('/') } else { pattern };
        let literal = &pattern[..pattern.find(['*', '?', '[', '{', '\\']).unwrap_or(pattern.len())];
        let split = if negated { 0 } else { literal.rfind('/').map_or(0, |slash| slash + 1) };
        let (folder, rest) = pattern.split_at(split);
        let rest = match rest {
            "" => "**".to_owned(),
            name if !pattern.contains('/') => format!("**/{name}"),
            rest => rest.trim_start_matches("./").to_owned(),
        };
        let build = |glob: &str| GlobBuilder::new(glob).literal_separator(true).build();
        // `[id]` is a class of characters, and in many a web project also the name of a folder.
        let globs = match (build(&rest), build(&rest.replace('[', r"\["))) {
            (Err(error), Err(_)) => Err(error),
            (class, name) => GlobSet::new(class.into_iter().chain(name)),
        };
        Ok(Self {
            base: expand(&locate(root, folder)).components().collect(),
            depth: (!negated && !rest.contains("**")).then(|| rest.split('/').count()),
            rest: globs.map_err(|error| invalid(error, "Try one like src/**/*.{c,h}"))?,
            negated,
        })
    }

    pub fn below_base<'a>(&self, path: &'a Path) -> &'a Path {
        path.strip_prefix(&self.base).unwrap_or(path)
    }

    /// Whether a match can lie as deep as this folder's contents.
    pub fn reaches_into(&self, folder: &Path) -> bool {
        self.depth.is_none_or(|depth| self.below_base(folder).components().count() < depth)
    }

    pub fn matches(&self, path: &Path) -> bool {
        let Ok(below) = path.strip_prefix(&self.base) else { return self.negated };
        let mut levels = below.ancestors().filter(|it| !it.as_os_str().is_empty());
        if self.negated {
            !levels.any(|level| self.rest.is_match(level))
        } else {
            levels.next().is_some_and(|file| self.rest.is_match(file))
        }
    }
}

pub fn invalid(error: impl Display, advice: &str) -> WorkerFault {
    FaultCode::InvalidPattern.fault(format!("the pattern is not valid: {error}\n{advice}"))
}
