//! Markdown files with YAML front matter: skills, commands and agent definitions.

use std::fs;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use serde_json::{Map, Value};

use super::repository::Repository;
use super::yaml::Node;
use super::{project, walk};

const MOST_BYTES: u64 = 1 << 20;
const SKILL: &str = "SKILL.md";
const MOST_DEPTH: usize = 3;

pub struct MarkdownFile {
    pub name: String,
    pub path: PathBuf,
    head: Map<String, Value>,
    pub body: String,
    /// See [`PluginOrigin::hooks_need_trust`].
    pub hooks_need_trust: bool,
}

/// How the files lie in a folder.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FolderLayout {
    /// `NAME/SKILL.md` at any depth, or `NAME.md`.
    Skills,
    /// `NAME.md`, or `GROUP/NAME.md`, which is called `GROUP:NAME`.
    Tree,
}

pub struct MarkdownFolder {
    pub path: PathBuf,
    /// Where its files may link to.
    pub within: PathBuf,
    /// Set if it is part of another program's plugin. `path` may then be a single file.
    pub plugin: Option<PluginOrigin>,
}

#[derive(Clone)]
pub struct PluginOrigin {
    /// It goes before each file's name, with a colon.
    pub name: String,
    /// Claude Code calls a plugin's skill after its folder, whatever `name` it has.
    pub names_skills_by_folder: bool,
    /// What its files write as `${NAME}`.
    pub variables: Vec<(&'static str, String)>,
    /// Only a project turns it on, or the user has not reviewed it, wherever its files lie.
    pub hooks_need_trust: bool,
}

impl PluginOrigin {
    pub fn fill(&self, text: &str) -> String {
        let fill = |text: String, (name, value): &(&str, String)| {
            text.replace(&format!("${{{name}}}"), value)
        };
        self.variables.iter().fold(text.to_owned(), fill)
    }
}

impl MarkdownFolder {
    pub fn of_user(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into(), within: "/".into(), plugin: None }
    }

    /// Those of `names` in each folder from `workspace` up to its repository's root. It blocks.
    pub fn from_workspace_up(workspace: &Path, names: &[&str]) -> Vec<Self> {
        // Trust goes by this root too, so the hooks of what is found here need it.
        let root = &Repository::holding(workspace).map_or(workspace.to_owned(), |it| it.top);
        let folders = workspace.ancestors().take_while(|folder| folder.starts_with(root));
        let paths = folders.flat_map(|folder| names.iter().map(|name| folder.join(name)));
        paths.map(|path| Self::of_project(root, path)).collect()
    }

    pub fn of_project(root: &Path, path: impl AsRef<Path>) -> Self {
        Self { path: root.join(path), within: root.to_owned(), plugin: None }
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
            let is_one_skill = layout == FolderLayout::Skills && folder.path.join(SKILL).is_file();
            if folder.plugin.is_some() && is_one_skill {
                found.add_skill(folder, folder.path.join(SKILL));
            } else if folder.plugin.is_some() && folder.path.is_file() {
                let stem = folder.path.file_stem().unwrap_or_default().to_string_lossy();
                found.add_file(folder, folder.path.clone(), stem.into_owned());
            } else {
                found.add(folder, &folder.path, layout, &[]);
            }
        }
        found
    }

    fn add(
        &mut self,
        source: &MarkdownFolder,
        folder: &Path,
        layout: FolderLayout,
        groups: &[&str],
    ) {
        let entries = fs::read_dir(folder).into_iter().flatten().flatten();
        let mut names = Vec::from_iter(entries.filter_map(|it| it.file_name().into_string().ok()));
        names.sort();
        let mut collections = Vec::new();
        for name in names.iter().filter(|name| !name.starts_with('.')) {
            let path = folder.join(name);
            match (name.strip_suffix(".md"), layout) {
                (Some("README"), _) => {}
                (Some(stem), _) => {
                    self.add_file(source, path, [groups, &[stem]].concat().join(":"))
                }
                (None, FolderLayout::Skills) if path.join(SKILL).is_file() => {
                    self.add_skill(source, path.join(SKILL));
                }
                // Claude Code takes this for a plugin, whose skills have other names.
                (None, FolderLayout::Skills)
                    if folder.ends_with(".claude/skills")
                        && path.join(".claude-plugin/plugin.json").exists() => {}
                (None, FolderLayout::Skills) => collections.push(path),
                (None, FolderLayout::Tree) if groups.len() < MOST_DEPTH => {
                    self.add(source, &path, layout, &[groups, &[name]].concat());
                }
                (None, FolderLayout::Tree) => {}
            }
        }
        // A collection is often a whole clone, in which other Markdown files are no skills.
        for file in collections.iter().flat_map(|collection| walk::linked_files(collection)) {
            if file.ends_with(SKILL) {
                self.add_skill(source, file);
            }
        }
    }

    fn add_skill(&mut self, source: &MarkdownFolder, path: PathBuf) {
        let name = path.parent().and_then(Path::file_name).unwrap_or_default();
        let name = name.to_string_lossy().into_owned();
        self.add_file(source, path, name);
    }

    fn add_file(&mut self, source: &MarkdownFolder, path: PathBuf, name: String) {
        let Some(page) = project::page(path, &source.within, MOST_BYTES) else { return };
        self.problems.extend(page.problem);
        let Some(text) = page.text else { return };
        let mut file = MarkdownFile::parse(name.clone(), page.path, &text);
        if let Some(plugin) = &source.plugin {
            if plugin.names_skills_by_folder && file.path.ends_with(SKILL) {
                file.name = name;
            }
            let prefix = format!("{}:", plugin.name);
            if !file.name.starts_with(&prefix) {
                file.name.insert_str(0, &prefix);
            }
            file.body = plugin.fill(&file.body);
            file.hooks_need_trust = plugin.hooks_need_trust;
        }
        self.markdown_files.entry(file.name.clone()).or_insert(file);
    }

    /// A plugin's file may also be named without its plugin, if no other has that name.
    pub fn named(&self, name: &str) -> Option<&MarkdownFile> {
        let is_it =
            |file: &&MarkdownFile| file.name.split_once(':').is_some_and(|(_, it)| it == name);
        let mut of_plugins = self.markdown_files.values().filter(is_it);
        self.markdown_files
            .get(name)
            .or_else(|| of_plugins.next().filter(|_| of_plugins.next().is_none()))
    }
}

impl MarkdownFile {
    pub fn parse(name: String, path: PathBuf, text: &str) -> Self {
        let lines = Vec::from_iter(text.lines());
        let is_fence = |line: &&str| line.trim_end() == "---";
        let fenced = lines.split_first().filter(|(first, _)| is_fence(first));
        let (head, body) = fenced
            .and_then(|(_, rest)| {
                rest.iter().position(is_fence).map(|end| (&rest[..end], &rest[end + 1..]))
            })
            .unwrap_or((&[], &lines));
        let head = yaml_fields(&path, head).unwrap_or_else(|| fields_one_by_one(&path, head));
        let mut markdown_file = Self {
            name,
            path,
            head,
            body: body.join("\n").trim().to_owned(),
            hooks_need_trust: false,
        };
        let named = markdown_file.text("name").unwrap_or_else(|| markdown_file.name.clone());
        markdown_file.name = Vec::from_iter(named.split_whitespace()).join("-");
        markdown_file
    }

    /// One that a plugin has put together. No file need lie at `path`.
    pub fn made(name: String, path: PathBuf, head: Map<String, Value>, body: String) -> Self {
        Self { name, path, head, body, hooks_need_trust: true }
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

    /// A string, or those of a YAML list.
    pub fn strings(&self, key: &str) -> Vec<String> {
        let items = match self.head.get(key) {
            Some(Value::Array(items)) => items.as_slice(),
            other => other.map(std::slice::from_ref).unwrap_or_default(),
        };
        items.iter().filter_map(Value::as_str).map(str::to_owned).collect()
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
    use crate::support::fuzz::{each_seed, spoil_text};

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

    #[test]
    fn fuzz_spoilt_front_matter_leaves_the_body_and_a_name_of_one_word() {
        let good = "name: &a 你 b\ndescription: >\n  c: d\ntools: [Read, \"Bash(a, b)\"]\nmore:\n- *a\n- {e: 1}";
        each_seed(500, |rng| {
            let text = format!("---\n{}\n---\nThe body.", spoil_text(rng, good));
            let file = MarkdownFile::parse("a".to_owned(), "a.md".into(), &text);
            assert!(file.body.ends_with("The body."), "{text}");
            assert!(!file.name.contains(char::is_whitespace), "{text}");
            file.list("tools");
            file.about(20);
        });
    }
}
