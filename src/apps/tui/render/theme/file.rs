//! Finds theme files, follows `inherits`, and reads their palettes and styles.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use include_dir::{Dir, include_dir};
use ratatui::style::{Color, Modifier, Style};
use serde_json::Value;

use super::Theme;
use crate::support::file::Fault;
use crate::support::yaml::Node;

static SHIPPED: Dir = include_dir!("$CARGO_MANIFEST_DIR/themes");

const KEYS: [&str; 3] = ["inherits", "palette", "styles"];

#[derive(Debug, thiserror::Error)]
pub enum ThemeError {
    #[error("there is no theme `{name}`; choose one of {}", known.join(", "))]
    Unknown { name: String, known: Vec<String> },
    #[error(transparent)]
    Fault(#[from] Fault),
}

struct File {
    name: String,
    top: Node,
}

/// A name that starts with `_` is a base for other themes, and is not listed.
pub fn names(user_dir: Option<&Path>) -> Vec<String> {
    let users = user_dir.and_then(|dir| dir.read_dir().ok()).into_iter().flatten().flatten();
    let mut names: Vec<String> = (SHIPPED.files().map(|file| file.path().to_owned()))
        .chain(users.map(|entry| entry.path()))
        .filter_map(|path| Some(path.file_name()?.to_str()?.strip_suffix(".yaml")?.to_owned()))
        .filter(|name| !name.starts_with(['_', '.']))
        .collect();
    names.sort_by_cached_key(|name| (name != Theme::DEFAULT, name.clone()));
    names.dedup();
    names
}

/// Every style of a theme, its ancestors' included, in full colour.
pub fn styles(name: &str, user_dir: Option<&Path>) -> Result<HashMap<String, Style>, ThemeError> {
    let files = lineage(name, user_dir)?;
    let palette = merge(&files, "palette")?;
    for (name, (value, node)) in &palette {
        color(name, &palette).ok_or_else(|| {
            let fix = "write \"#rrggbb\", an ANSI name such as red, or another name of the palette";
            node.fault(format!("`{value}` is not a colour; {fix}"))
        })?;
    }
    let styles = merge(&files, "styles")?.into_iter().map(|(scope, (words, node))| {
        Ok((scope, style(&words, &palette).map_err(|problem| node.fault(problem))?))
    });
    styles.collect()
}

/// The theme's file and then its ancestors, which always end with the shipped default.
fn lineage(name: &str, user_dir: Option<&Path>) -> Result<Vec<File>, ThemeError> {
    let unknown = |name: &str| ThemeError::Unknown { name: name.into(), known: names(user_dir) };
    let mut file = File::find(name, user_dir)?.ok_or_else(|| unknown(name))?;
    let mut files: Vec<File> = Vec::new();
    let mut dir = user_dir;
    loop {
        let inherits = file.top.get("inherits");
        let name = inherits.as_ref().and_then(text_of).unwrap_or_else(|| Theme::DEFAULT.to_owned());
        // Shipped themes build only on each other, and a user's may extend the one that it replaces.
        if name == file.name || SHIPPED.contains(file.path()) {
            dir = None;
        }
        let error = |problem: String| inherits.as_ref().unwrap_or(&file.top).fault(problem).into();
        let parent = match File::find(&name, dir)? {
            Some(parent) if parent.path() == file.path() => break,
            Some(parent) if files.iter().all(|seen| seen.path() != parent.path()) => parent,
            None if name != file.name => return Err(error(unknown(&name).to_string())),
            _ => {
                return Err(error(format!(
                    "inheriting `{name}` leads back to this theme; inherit another, such as `default`"
                )));
            }
        };
        files.push(std::mem::replace(&mut file, parent));
    }
    files.push(file);
    Ok(files)
}

impl File {
    fn find(name: &str, user_dir: Option<&Path>) -> Result<Option<Self>, Fault> {
        let file_name = format!("{name}.yaml");
        let own = user_dir.and_then(|dir| Node::read(&dir.join(&file_name)).transpose());
        let shipped =
            || Some(Node::parse(&file_name, SHIPPED.get_file(&file_name)?.contents_utf8()?));
        let Some(top) = own.or_else(shipped).transpose()? else { return Ok(None) };
        let keys = "`inherits`, `palette` and `styles`";
        for (key, node) in top.entries(&format!("a theme is a map with the keys {keys}"))? {
            if !KEYS.contains(&key) {
                return Err(node.fault(format!("unknown field `{key}`, expected one of {keys}")));
            }
        }
        Ok(Some(Self { name: name.into(), top }))
    }

    fn path(&self) -> &Path {
        self.top.file()
    }
}

/// `None` where YAML took an unquoted `#rrggbb` for a comment.
fn text_of(node: &Node) -> Option<String> {
    match node.value() {
        Value::Null => None,
        Value::String(text) => Some(text.trim().to_owned()),
        other => Some(other.to_string()),
    }
}

/// Values by key, each with the place that set it.
type Merged = BTreeMap<String, (String, Node)>;

fn merge(files: &[File], section: &str) -> Result<Merged, Fault> {
    let mut merged = Merged::new();
    for map in files.iter().rev().filter_map(|file| file.top.get(section)) {
        for (key, node) in
            map.entries(&format!("`{section}` is a map; write `name: value` below it"))?
        {
            let value = text_of(&node).ok_or_else(|| {
                let fix = "put a colour in quotes, as in \"#88c0d0\", since # starts a comment";
                node.fault(format!("`{key}` has no value; {fix}"))
            })?;
            merged.insert(key.to_owned(), (value, node));
        }
    }
    Ok(merged)
}

/// Reads words such as `bold accent on #202020`.
fn style(words: &str, palette: &Merged) -> Result<Style, String> {
    let color = |word: &str| {
        color(word, palette).ok_or_else(|| {
            format!(
                "`{word}` is not a colour or an attribute; write #rrggbb, an ANSI or palette name, \
                 bold, dim, italic, underline, reversed, strikethrough or plain"
            )
        })
    };
    let mut style = Style::new();
    let mut words = words.split_whitespace();
    while let Some(word) = words.next() {
        style = match word {
            "plain" => style,
            "bold" => style.add_modifier(Modifier::BOLD),
            "dim" => style.add_modifier(Modifier::DIM),
            "italic" => style.add_modifier(Modifier::ITALIC),
            "underline" => style.add_modifier(Modifier::UNDERLINED),
            "reversed" => style.add_modifier(Modifier::REVERSED),
            "strikethrough" => style.add_modifier(Modifier::CROSSED_OUT),
            "on" => style.bg(color(words.next().ok_or("`on` needs a colour after it")?)?),
            _ => style.fg(color(word)?),
        };
    }
    Ok(style)
}

/// Follows `word` through the palette, for no more steps than a chain without a loop can have.
fn color(word: &str, palette: &Merged) -> Option<Color> {
    let chain = std::iter::successors(Some(word), |word| Some(palette.get(*word)?.0.as_str()));
    let color = chain.take(palette.len() + 1).last()?.parse().ok()?;
    // A numbered colour could not be fitted to a terminal with fewer.
    (!matches!(color, Color::Indexed(_))).then_some(color)
}
