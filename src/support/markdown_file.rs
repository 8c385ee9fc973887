//! Markdown files with YAML front matter: skills, commands and agent definitions.

use std::fs;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use serde_json::{Map, Value};

use super::project;
use super::yaml::Node;

const MOST_BYTES: u64 = 1 << 20;
const MOST_DEPTH: usize = 3;

pub struct MarkdownFile {
    pub name: String,
    pub path: PathBuf,
    head: Map<String, Value>,
    pub body: String,
}

/// How the files lie in a folder.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FolderLayout {
    /// `NAME/SKILL.md` or `NAME.md`.
    Skills,
    /// `NAME.md`, or `GROUP/NAME.md`, which is called `GROUP:NAME`.
    Tree,
}

pub struct MarkdownFolder {
    pub path: PathBuf,
    /// Where its files may link to.
    pub within: PathBuf,
}

impl MarkdownFolder {
    pub fn of_user(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into(), within: "/".into() }
    }

    pub fn of_project(root: &Path, path: &str) -> Self {
        Self { path: root.join(path), within: root.to_owned() }
    }
}

#[derive(Default)]
pub struct FoundFiles {
    pub markdown_files: IndexMap<String, MarkdownFile>,
    pub problems: Vec<String>,
}

impl FoundFiles {
    /// Blocks. The first of a name wins.
    pub fn among(folders: &[MarkdownFolder], layout: FolderLayout) -> Self {
        let mut found = Self::default();
        for folder in folders {
            found.add(&folder.path, &folder.within, layout, &[]);
        }
        found
    }

    fn add(&mut self, folder: &Path, within: &Path, layout: FolderLayout, groups: &[&str]) {
        let entries = fs::read_dir(folder).into_iter().flatten().flatten();
        let mut names = Vec::from_iter(entries.filter_map(|it| it.file_name().into_string().ok()));
        names.sort();
        for name in names.iter().filter(|name| !name.starts_with('.')) {
            let path = folder.join(name);
            let (stem, path) = match (name.strip_suffix(".md"), layout) {
                (Some("README"), _) => continue,
                (Some(stem), _) => (stem, path),
                (None, FolderLayout::Skills) => (&**name, path.join("SKILL.md")),
                (None, FolderLayout::Tree) if groups.len() < MOST_DEPTH => {
                    self.add(&path, within, layout, &[groups, &[name]].concat());
                    continue;
                }
                (None, FolderLayout::Tree) => continue,
            };
            let Some(page) = project::page(path, within, MOST_BYTES) else { continue };
            self.problems.extend(page.problem);
            if let Some(text) = page.text {
                let markdown_file =
                    MarkdownFile::parse([groups, &[stem]].concat().join(":"), page.path, &text);
                self.markdown_files.entry(markdown_file.name.clone()).or_insert(markdown_file);
            }
        }
    }
}

impl MarkdownFile {
    fn parse(name: String, path: PathBuf, text: &str) -> Self {
        let lines = Vec::from_iter(text.lines());
        let is_fence = |line: &&str| line.trim_end() == "---";
        let fenced = lines.split_first().filter(|(first, _)| is_fence(first));
        let (head, body) = fenced
            .and_then(|(_, rest)| {
                rest.iter().position(is_fence).map(|end| (&rest[..end], &rest[end + 1..]))
            })
            .unwrap_or((&[], &lines));
        let head = yaml_fields(&path, head).unwrap_or_else(|| fields_one_by_one(&path, head));
        let mut markdown_file = Self { name, path, head, body: body.join("\n").trim().to_owned() };
        let named = markdown_file.text("name").unwrap_or_else(|| markdown_file.name.clone());
        markdown_file.name = Vec::from_iter(named.split_whitespace()).join("-");
        markdown_file
    }

    pub fn value(&self, key: &str) -> Option<&Value> {
        self.head.get(key).filter(|value| !value.is_null())
    }

    pub fn text(&self, key: &str) -> Option<String> {
        let plain = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        let text = match self.head.get(key)? {
            Value::Null => return None,
            // `argument-hint: [file]`
            Value::Array(items) => {
                format!("[{}]", Vec::from_iter(items.iter().map(plain)).join(", "))
            }
            other => plain(other),
        };
        Some(text.trim().to_owned()).filter(|text| !text.is_empty())
    }

    pub fn flag(&self, key: &str) -> Option<bool> {
        self.text(key)?.to_lowercase().parse().ok()
    }

    /// A YAML list, or words with commas between them. `Bash(git * main)` is one word.
    pub fn list(&self, key: &str) -> Option<Vec<String>> {
        let (text, mut depth) = (self.text(key)?, 0_usize);
        let separates = |c: char| {
            match c {
                '(' => depth += 1,
                ')' => depth = depth.saturating_sub(1),
                _ => {}
            }
            depth == 0 && ",[] ".contains(c)
        };
        let words = text.split(separates).filter(|word| !word.is_empty());
        Some(words.map(str::to_owned).collect())
    }

    /// One line of at most `most` characters: its description, or else how it starts.
    pub fn about(&self, most: usize) -> String {
        let opening =
            || self.body.lines().next().unwrap_or_default().trim_start_matches('#').to_owned();
        let when = self.text("whenToUse").or_else(|| self.text("when_to_use")).unwrap_or_default();
        let text = format!("{} {when}", self.text("description").unwrap_or_else(opening));
        Vec::from_iter(text.split_whitespace()).join(" ").chars().take(most).collect()
    }
}

fn yaml_fields(path: &Path, lines: &[&str]) -> Option<Map<String, Value>> {
    Node::parse(path, lines.join("\n")).ok()?.value().as_object().cloned()
}

/// People write `description: Use when: ...`, which is not YAML, and other agents take it. The
/// fields around such a line are still YAML.
fn fields_one_by_one(path: &Path, lines: &[&str]) -> Map<String, Value> {
    let mut fields = Map::new();
    for field in
        lines.chunk_by(|_, next| next.is_empty() || next.starts_with([' ', '\t', '-', '#']))
    {
        let Some((key, value)) = field[0].split_once(':') else { continue };
        let is_structured = field.len() > 1 || value.trim_start().starts_with('{');
        match yaml_fields(path, field).filter(|_| is_structured) {
            Some(parsed) => fields.extend(parsed),
            None => {
                drop(fields.insert(key.trim().to_owned(), value.trim().trim_matches('"').into()))
            }
        }
    }
    fields
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn front_matter_is_read_whether_or_not_it_is_yaml() {
        let heads = [
            "name: Two words\ndescription: 'Use when: late'\ntools: [Read, Grep]\nhidden: True",
            "name: Two words\ndescription: >\n  Use when:\n  late\ntools:\n  - Read\n  - Grep\nhidden: true",
            "name : Two words \ndescription: Use when: late\ntools: Read, Grep\nhidden: true",
            "name: Two words\ndescription: Use when: late\ntools:\n- Read\n\n- Grep\nhidden: true",
        ];
        for head in heads {
            let markdown_file = MarkdownFile::parse(
                "file".into(),
                "a.md".into(),
                &format!("--- \n{head}\n---\n\nA\n---\nB"),
            );
            assert_eq!(
                [&markdown_file.name, &markdown_file.about(99), &markdown_file.body],
                ["Two-words", "Use when: late", "A\n---\nB"]
            );
            assert_eq!(markdown_file.list("tools").unwrap(), ["Read", "Grep"]);
            assert_eq!(markdown_file.flag("hidden"), Some(true));
        }
        let bare = MarkdownFile::parse("file".into(), "a.md".into(), "# Tidy up\nAll of it");
        assert_eq!([&bare.name, &bare.about(99)], ["file", "Tidy up"]);
    }

    #[test]
    fn a_list_is_not_split_inside_parentheses() {
        for tools in ["Bash(git * main, *) Read", "[\"Bash(git * main, *)\", Read]"] {
            let markdown_file = MarkdownFile::parse(
                "a".into(),
                "a.md".into(),
                &format!("---\ntools: {tools}\n---"),
            );
            assert_eq!(markdown_file.list("tools").unwrap(), ["Bash(git * main, *)", "Read"]);
        }
    }
}
