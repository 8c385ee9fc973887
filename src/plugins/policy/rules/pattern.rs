//! The `tool` and the `path` of a rule.

use std::path::{Component, Path, PathBuf};

use globset::{GlobBuilder, GlobMatcher};
use serde::{Deserialize, Serialize};

use crate::support::path::tidy;

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(try_from = "String", into = "String")]
pub struct Pattern {
    pub written: String,
    /// The folders that it starts with, such as `~`, `/` or `../..`. A bare name has none.
    base: Option<PathBuf>,
    rest: GlobMatcher,
}

/// What patterns are relative to, in the execution world.
#[derive(Default)]
pub struct Anchors {
    pub workspace: PathBuf,
    pub home: PathBuf,
}

impl Pattern {
    /// Matches that path alone, and what is below it.
    pub fn naming(path: &Path, anchors: &Anchors) -> Option<Self> {
        let inside = path.strip_prefix(&anchors.workspace).map(|rest| Path::new(".").join(rest));
        Self::try_from(globset::escape(inside.as_deref().unwrap_or(path).to_str()?)).ok()
    }

    pub fn matches_name(&self, name: &str) -> bool {
        self.rest.is_match(name)
    }

    /// Whether it matches `path` or a folder above it.
    pub fn covers(&self, path: &Path, anchors: &Anchors) -> bool {
        let Some(base) = &self.base else {
            let inside = path.strip_prefix(&anchors.workspace).unwrap_or(path);
            return inside.iter().any(|name| self.rest.is_match(name));
        };
        let base = match base.strip_prefix("~") {
            Ok(rest) => anchors.home.join(rest),
            Err(_) => anchors.workspace.join(base),
        };
        let inside = path.strip_prefix(tidy(&base));
        inside.is_ok_and(|inside| inside.ancestors().any(|above| self.rest.is_match(above)))
    }

    /// Whether it spells out the place of this very file.
    pub fn names(&self, path: &Path, anchors: &Anchors) -> bool {
        let name = path.file_name().and_then(|it| it.to_str()).map(globset::escape);
        let rest = self.rest.glob().glob();
        let is_anchored = self.base.is_some();
        let has_wildcard = rest.contains('*');
        let ends_in_file_name = rest.rsplit('/').next() == name.as_deref();
        is_anchored && !has_wildcard && ends_in_file_name && self.covers(path, anchors)
    }
}

impl TryFrom<String> for Pattern {
    type Error = String;

    fn try_from(written: String) -> Result<Self, String> {
        Self::parse(&written, Case::Exact)
    }
}

#[derive(PartialEq, Eq)]
enum Case {
    Exact,
    Any,
}

impl Pattern {
    /// Claude Code's patterns do not tell capitals from small letters.
    pub fn in_any_case(written: &str) -> Result<Self, String> {
        Self::parse(written, Case::Any)
    }

    fn parse(written: &str, case: Case) -> Result<Self, String> {
        let text = written.trim();
        if text.is_empty() {
            return Err("it is empty; give a name or a pattern, or leave the key out".to_owned());
        }
        let is_base = |part: &Component| match part {
            Component::Normal(name) => *name == "~",
            _ => true,
        };
        let base: PathBuf = Path::new(text).components().take_while(is_base).collect();
        let rest: PathBuf = Path::new(text).components().skip_while(is_base).collect();
        let is_anchored = !base.as_os_str().is_empty() || rest.components().count() > 1;
        let rest = rest.to_string_lossy();
        let glob = if rest.is_empty() { "**" } else { rest.trim_end_matches("/**") };
        let glob = GlobBuilder::new(glob)
            .literal_separator(true)
            .case_insensitive(case == Case::Any)
            .build();
        let rest = glob.map_err(|error| error.to_string())?.compile_matcher();
        Ok(Self { written: text.to_owned(), base: is_anchored.then_some(base), rest })
    }
}

impl From<Pattern> for String {
    fn from(pattern: Pattern) -> Self {
        pattern.written
    }
}
