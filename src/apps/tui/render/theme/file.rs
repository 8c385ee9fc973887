//! Finds theme files, follows `inherits`, and reads their palettes and styles.

use std::collections::{BTreeMap, HashMap};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use include_dir::{Dir, include_dir};
use ratatui::style::{Color, Modifier, Style};
use serde::Deserialize;

use super::{Background, Theme};
use crate::support::yaml::Node;

const KEYS: &str = "expected the keys `inherits`, `background`, `palette` and `styles`";

/// A theme that styles one of these scopes itself does without the tint that would cover it.
const COVERED_BY_TINT: [(&str, &str); 5] = [
    ("user", "tint.prompt"),
    ("diff.added", "tint.added"),
    ("diff.added.word", "tint.added.word"),
    ("diff.removed", "tint.removed"),
    ("diff.removed.word", "tint.removed.word"),
];

static SHIPPED: Dir = include_dir!("$CARGO_MANIFEST_DIR/themes");

#[derive(Debug, thiserror::Error)]
pub enum ThemeError {
    #[error("there is no theme `{name}`; choose one of {}", known.join(", "))]
    Unknown { name: String, known: Vec<String> },
    #[error("cannot read {}: {cause}", path.display())]
    Unreadable { path: PathBuf, cause: std::io::Error },
    #[error("{}:{line}: {problem}", path.display())]
    Invalid { path: PathBuf, line: usize, problem: String },
}

/// A value is `None` where YAML took an unquoted `#rrggbb` for a comment.
type Section = BTreeMap<String, Option<String>>;

#[derive(Default, Deserialize)]
#[serde(
    default,
    deny_unknown_fields,
    expecting = "the keys `inherits`, `background`, `palette` and `styles`"
)]
struct Spec {
    inherits: Option<String>,
    background: Option<Background>,
    palette: Option<Section>,
    styles: Option<Section>,
}

struct File {
    name: String,
    path: PathBuf,
    text: String,
    spec: Spec,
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

/// Every style of a theme, its ancestors' included, in full colour. `background` chooses the tints,
/// unless the theme names its own.
pub fn styles(
    name: &str,
    user_dir: Option<&Path>,
    background: Background,
) -> Result<HashMap<String, Style>, ThemeError> {
    let mut files = lineage(name, user_dir)?;
    let covered = covered_tints(&files);
    let tints = match files.iter().find_map(|file| file.spec.background).unwrap_or(background) {
        Background::Dark => "_tints-dark",
        Background::Light => "_tints-light",
    };
    files.extend(File::find(tints, None)?);
    let palette = merge(&files, |spec| &spec.palette)?;
    for (name, (value, file)) in &palette {
        color(name, &palette).ok_or_else(|| {
            let fix = "write \"#rrggbb\", an ANSI name such as red, or another name of the palette";
            file.error("palette", name, format!("`{value}` is not a colour; {fix}"))
        })?;
    }
    let mut styles = merge(&files, |spec| &spec.styles)?;
    styles.retain(|scope, _| !covered.contains(scope));
    let styles = styles.into_iter().map(|(scope, (words, file))| {
        let style =
            style(words, &palette).map_err(|problem| file.error("styles", scope, problem))?;
        Ok((scope.to_owned(), style))
    });
    styles.collect()
}

/// The tints that would hide a style which was chosen after them. `files` ends with the default.
fn covered_tints(files: &[File]) -> Vec<&'static str> {
    let nearest_with = |scope: &str| {
        let has_it =
            |file: &File| file.spec.styles.as_ref().is_some_and(|it| it.contains_key(scope));
        files.iter().position(has_it).unwrap_or(files.len() - 1)
    };
    let covered =
        COVERED_BY_TINT.iter().filter(|(own, tint)| nearest_with(own) < nearest_with(tint));
    covered.map(|(_, tint)| *tint).collect()
}

/// The theme's file and then its ancestors, which always end with the shipped default.
fn lineage(name: &str, user_dir: Option<&Path>) -> Result<Vec<File>, ThemeError> {
    let unknown = |name: &str| ThemeError::Unknown { name: name.into(), known: names(user_dir) };
    let mut file = File::find(name, user_dir)?.ok_or_else(|| unknown(name))?;
    let mut files: Vec<File> = Vec::new();
    let mut dir = user_dir;
    loop {
        let name = file.spec.inherits.as_deref().unwrap_or(Theme::DEFAULT);
        // Shipped themes build only on each other, and a user's may extend the one that it replaces.
        if name == file.name || SHIPPED.contains(&file.path) {
            dir = None;
        }
        let error = |problem| file.error("inherits", "inherits", problem);
        let parent = match File::find(name, dir)? {
            Some(parent) if parent.path == file.path => break,
            Some(parent) if files.iter().all(|seen| seen.path != parent.path) => parent,
            None if name != file.name => return Err(error(unknown(name).to_string())),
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
    fn find(name: &str, user_dir: Option<&Path>) -> Result<Option<Self>, ThemeError> {
        let file_name = format!("{name}.yaml");
        if let Some(path) = user_dir.map(|dir| dir.join(&file_name)) {
            match std::fs::read_to_string(&path) {
                Ok(text) => return Self::parse(name, path, &text).map(Some),
                Err(cause) if cause.kind() == ErrorKind::NotFound => {}
                Err(cause) => return Err(ThemeError::Unreadable { path, cause }),
            }
        }
        let shipped = SHIPPED.get_file(&file_name).and_then(|file| file.contents_utf8());
        shipped.map(|text| Self::parse(name, file_name.into(), text)).transpose()
    }

    fn parse(name: &str, path: PathBuf, text: &str) -> Result<Self, ThemeError> {
        let text = text.trim_start_matches('\u{feff}');
        match serde_yaml::from_str::<Option<Spec>>(text) {
            Ok(spec) => Ok(Self {
                name: name.into(),
                path,
                text: text.into(),
                spec: spec.unwrap_or_default(),
            }),
            Err(error) => {
                // The shared reader knows the usual slips. It is stricter, so it only explains.
                let slip = Node::parse(&path, text).and_then(|top| top.entries(KEYS).map(drop));
                let (line, problem) = match slip {
                    Err(fault) => (fault.line, fault.message),
                    Ok(()) => (error.location().map(|at| at.line()), error.to_string()),
                };
                Err(ThemeError::Invalid { path, line: line.unwrap_or(1), problem })
            }
        }
    }

    /// An error at the line of `key` in `section`. The YAML parser keeps no places for values.
    fn error(&self, section: &str, key: &str, problem: String) -> ThemeError {
        let opens = |line: &str, key| {
            line.split(':').next().is_some_and(|head| head.trim().trim_matches(['"', '\'']) == key)
        };
        let start = self.text.lines().position(|line| opens(line, section)).unwrap_or(0);
        let below = self.text.lines().skip(start).position(|line| opens(line, key)).unwrap_or(0);
        ThemeError::Invalid { path: self.path.clone(), line: start + below + 1, problem }
    }
}

/// Values by key, each with the file that set it.
type Merged<'a> = BTreeMap<&'a str, (&'a str, &'a File)>;

fn merge(files: &[File], pick: fn(&Spec) -> &Option<Section>) -> Result<Merged<'_>, ThemeError> {
    let mut merged = Merged::new();
    for file in files.iter().rev() {
        for (key, value) in pick(&file.spec).iter().flatten() {
            let value = value.as_deref().ok_or_else(|| {
                let fix = "put a colour in quotes, as in \"#88c0d0\", since # starts a comment";
                file.error(key, key, format!("`{key}` has no value; {fix}"))
            })?;
            merged.insert(key, (value.trim(), file));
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
    let chain = std::iter::successors(Some(word), |word| Some(palette.get(word)?.0));
    let color = chain.take(palette.len() + 1).last()?.parse().ok()?;
    // A numbered colour could not be fitted to a terminal with fewer.
    (!matches!(color, Color::Indexed(_))).then_some(color)
}
