//! The files of `.claude/rules`, of which some are only for the files that their `paths` match.

use std::path::{Path, PathBuf};

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use crate::support::markdown_file::MarkdownFile;
use crate::support::project::{Page, PageKind};

/// A rule that is sent only once the agent has touched a file that it is for.
#[derive(Clone)]
pub struct PathRule {
    /// The folder that the patterns start in.
    base: PathBuf,
    patterns: Gitignore,
    /// Its own, and then those that it imports.
    pub pages: Vec<Page>,
}

impl PathRule {
    pub fn is_for(&self, file: &Path) -> bool {
        let matches = |path| self.patterns.matched_path_or_any_parents(path, false).is_ignore();
        file.strip_prefix(&self.base).is_ok_and(matches)
    }
}

/// Takes the rules that have `paths` out of `pages`, and the front matter off all rules.
pub fn take_from(pages: &mut Vec<Page>) -> Vec<PathRule> {
    let mut rules: Vec<PathRule> = Vec::new();
    let mut is_in_path_rule = false;
    for mut page in std::mem::take(pages) {
        if page.kind != PageKind::Import {
            let rule = read_front_matter(&mut page);
            is_in_path_rule = rule.is_some();
            rules.extend(rule);
        }
        match rules.last_mut().filter(|_| is_in_path_rule) {
            Some(rule) => rule.pages.push(page),
            None => pages.push(page),
        }
    }
    rules
}

/// The rule has no pages yet. `None` if the page is for every file.
fn read_front_matter(page: &mut Page) -> Option<PathRule> {
    let PageKind::Rule { base } = &page.kind else { return None };
    let file = MarkdownFile::parse(String::new(), page.path.clone(), page.text.as_deref()?);
    let written = file.strings("paths");
    page.text = Some(file.body);
    let patterns: Vec<_> = written.iter().flat_map(|list| split(list)).collect();
    if patterns.iter().all(|pattern| *pattern == "**") {
        return None;
    }
    let mut builder = GitignoreBuilder::new("");
    for pattern in patterns {
        if let Err(error) = builder.add_line(None, pattern) {
            let path = page.path.display();
            page.problem =
                Some(format!("{path} is used for every file, since in its `paths`: {error}"));
            return None;
        }
    }
    Some(PathRule { base: base.clone(), patterns: builder.build().ok()?, pages: Vec::new() })
}

/// As in Claude Code, a comma outside braces separates patterns, and `src/**` means `src`.
fn split(list: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0_usize;
    let separates = move |c: char| {
        match c {
            '{' => depth += 1,
            '}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        c == ',' && depth == 0
    };
    let patterns = list.split(separates).map(str::trim);
    let patterns = patterns.map(|it| it.strip_suffix("/**").unwrap_or(it));
    patterns
        .map(|it| it.strip_prefix('.').filter(|it| it.starts_with('/')).unwrap_or(it))
        .filter(|it| !it.is_empty())
}
