//! Reads the text files that a project keeps in its folders, on whichever machine it is.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use indexmap::IndexSet;
use pulldown_cmark::{Event, Parser, Tag, TagEnd};
use serde::{Deserialize, Serialize};

use super::file::{line_at, without_bom};
use super::path::expand;
use super::{repository, walk};

/// A text file that was found.
#[derive(Clone, Serialize, Deserialize)]
pub struct Page {
    pub path: PathBuf,
    pub kind: PageKind,
    /// Where the path leads, with links followed.
    pub real: PathBuf,
    /// `None` if the file cannot be used.
    pub text: Option<String>,
    /// What is wrong with the file, as a notice for the user. There may be text even so.
    pub problem: Option<String>,
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum PageKind {
    Plain,
    /// It lies in a folder of rules. Its `paths` start in `base`.
    Rule {
        base: PathBuf,
    },
    /// It follows the page that named it.
    Import,
}

/// The folder in which each Markdown file is an instruction file.
pub const RULES: &str = ".claude/rules";
/// A folder's rules come before its main files, which take precedence.
pub const INSTRUCTION_FILES: [&str; 6] =
    [RULES, "AGENTS.md", "CLAUDE.md", ".claude/CLAUDE.md", "AGENTS.local.md", "CLAUDE.local.md"];
const MOST_IMPORTS: usize = 50;

/// The top of the repository that `cwd` is in, or else `cwd`.
pub fn root(cwd: &Path) -> &Path {
    repository::top_of(cwd).unwrap_or(cwd)
}

/// Those of `names` in each folder from the repository's root down to `cwd`, with their imports.
pub fn gather(cwd: &Path, names: &[impl AsRef<Path>], most: u64) -> Vec<Page> {
    let root = root(cwd);
    let folders: Vec<_> = cwd.ancestors().take_while(|folder| folder.starts_with(root)).collect();
    let paths = folders.iter().rev().flat_map(|folder| names.iter().map(|it| folder.join(it)));
    let mut pages = Vec::new();
    for path in IndexSet::<_>::from_iter(paths) {
        match path.ancestors().nth(2).filter(|_| path.ends_with(RULES)) {
            Some(base) => pages.extend(rules_in(&path, base, root, most)),
            None => pages.extend(with_imports(overriding(path), root, most)),
        }
    }
    pages
}

/// `AGENTS.override.md` takes the place of the `AGENTS.md` beside it, unless it is empty.
pub fn overriding(path: PathBuf) -> PathBuf {
    let other = path.with_file_name("AGENTS.override.md");
    let has_text = || other.metadata().is_ok_and(|it| it.is_file() && it.len() > 0);
    if path.ends_with("AGENTS.md") && has_text() { other } else { path }
}

/// The Markdown files at any depth of a folder of rules, with their imports.
pub fn rules_in(folder: &Path, base: &Path, within: &Path, most: u64) -> Vec<Page> {
    let mut pages = Vec::new();
    for path in walk::linked_files(folder) {
        if path.extension().is_some_and(|it| it == "md") {
            let mut found = with_imports(path, within, most);
            if let Some(rule) = found.first_mut() {
                rule.kind = PageKind::Rule { base: base.to_owned() };
            }
            pages.extend(found);
        }
    }
    pages
}

/// A file, and then those that it names as `@path`, and so on.
pub fn with_imports(path: PathBuf, within: &Path, most: u64) -> Vec<Page> {
    let mut seen = Vec::from_iter(path.canonicalize().ok());
    let (mut pages, mut done) = (Vec::from_iter(page(path, within, most)), 0);
    let top = within.canonicalize().unwrap_or_else(|_| within.to_owned());
    while let Some(Page { path, text, .. }) = pages.get(done) {
        let folder = path.parent().unwrap_or(within).to_owned();
        for name in text.as_deref().map(imports).unwrap_or_default() {
            let named = folder.join(expand(name.as_ref()));
            let Ok(real) = named.canonicalize() else { continue };
            if seen.len() <= MOST_IMPORTS && !seen.contains(&real) && !is_private(&real, &top) {
                seen.push(real.clone());
                pages.extend(
                    page(real, within, most).map(|it| Page { kind: PageKind::Import, ..it }),
                );
            }
        }
        done += 1;
    }
    pages
}

/// A cloned project must not get the user's keys sent, unseen, as instructions.
fn is_private(path: &Path, top: &Path) -> bool {
    let below = path.strip_prefix(top).unwrap_or(path);
    below.iter().any(|part| part == ".git" || part.to_string_lossy().starts_with(".env"))
}

/// Code is passed over, since `@scope/package` there is no import.
fn imports(text: &str) -> Vec<String> {
    let (mut prose, mut is_code) = (String::new(), false);
    for event in Parser::new(text) {
        match event {
            Event::Start(Tag::CodeBlock(_)) => is_code = true,
            Event::End(TagEnd::CodeBlock) => is_code = false,
            Event::Text(text) if !is_code => prose += &text,
            _ => prose.push(' '),
        }
    }
    let names =
        prose.split_whitespace().filter_map(|word| word.trim_start_matches('(').strip_prefix('@'));
    names.map(|name| name.trim_end_matches(['.', ',', ';', ':', ')']).to_owned()).collect()
}

/// At most `most` bytes of a file that may link only into `within`. `None` if there is no file.
pub fn page(path: PathBuf, within: &Path, most: u64) -> Option<Page> {
    let real = path.canonicalize().ok().filter(|real| real.is_file())?;
    let bytes = match read(&path, &real, within, most) {
        Ok(bytes) => bytes,
        Err(error) => {
            let problem = Some(format!("{} is not loaded: {error}", path.display()));
            return Some(Page { path, real, kind: PageKind::Plain, text: None, problem });
        }
    };
    // It is still used: one stray byte should not cost the user all of their rules.
    let problem = first_bad_line(&bytes, most).map(|line| {
        format!(
            "{} is not UTF-8, so the model cannot read some of it, first on line {line}; \
            save it as UTF-8",
            path.display()
        )
    });
    let text = String::from_utf8_lossy(&bytes).replace("\r\n", "\n").replace('\r', "\n");
    Some(Page {
        path,
        real,
        kind: PageKind::Plain,
        text: Some(without_bom(&text).trim().to_owned()),
        problem,
    })
}

fn first_bad_line(bytes: &[u8], most: u64) -> Option<usize> {
    let error = str::from_utf8(bytes).err()?;
    // Reading stops at `most`, which may be in the middle of a character.
    let is_our_cut = error.error_len().is_none() && bytes.len() as u64 == most;
    (!is_our_cut).then(|| line_at(bytes, error.valid_up_to()))
}

fn read(path: &Path, real: &Path, within: &Path, most: u64) -> io::Result<Vec<u8>> {
    let top = within.canonicalize()?;
    let refuse = |why| Err(io::Error::other(format!("it leads to {}, {why}", real.display())));
    // A cloned project must not get one of the user's files sent, unseen, as instructions.
    if !real.starts_with(&top) {
        return refuse("outside the project");
    }
    if is_private(real, &top) && !is_private(path, within) {
        return refuse("which may hold secrets");
    }
    let mut bytes = Vec::new();
    File::open(real)?.take(most).read_to_end(&mut bytes)?;
    if bytes.contains(&0) {
        return Err(io::Error::other("it is UTF-16 or binary; save it as UTF-8"));
    }
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_files_own_bad_bytes_count() {
        let cut_short = &"a\né".as_bytes()[..3];
        assert_eq!(first_bad_line(cut_short, 3), None);
        assert_eq!(first_bad_line(cut_short, 99), Some(2));
        assert_eq!(first_bad_line(b"\xe9 a", 3), Some(1));
    }
}
