//! A call whose arguments are still streaming in.

use serde::Deserialize;

use crate::log::ToolCall;

/// The names that tools and models give to the argument that holds a path, with their quotes.
const PATH_KEYS: [&str; 3] = ["\"file_path\"", "\"filePath\"", "\"path\""];
/// How a patch names its files.
const PATCH_HEADINGS: [&str; 2] = ["*** Add File: ", "*** Update File: "];
/// How much of the end of the arguments is searched for the path. It may come after the content.
const RECENT_BYTES: usize = 512;

#[derive(Clone, Default)]
pub struct CallBeingWritten {
    /// Its place among the reply's calls.
    index: usize,
    pub name: String,
    pub path: Option<String>,
    /// The size of its arguments so far.
    pub bytes: usize,
    recent: String,
}

impl CallBeingWritten {
    pub(super) fn add(&mut self, index: usize, delta: &ToolCall) {
        if index != self.index {
            *self = Self { index, ..Self::default() };
        }
        if !delta.name.is_empty() {
            self.name.clone_from(&delta.name);
        }
        self.bytes += delta.arguments.len();
        if self.path.is_none() {
            self.recent += &delta.arguments;
            self.path = path_argument(&self.recent).or_else(|| patched_file(&self.recent));
            let excess = self.recent.len().saturating_sub(RECENT_BYTES);
            self.recent.drain(..self.recent.ceil_char_boundary(excess));
        }
    }
}

/// A key cannot be mistaken for the same word in a file's content, where quotes are escaped.
fn path_argument(json: &str) -> Option<String> {
    PATH_KEYS.iter().find_map(|key| {
        let value = json.split_once(key)?.1.trim_start().strip_prefix(':')?;
        String::deserialize(&mut serde_json::Deserializer::from_str(value)).ok()
    })
}

fn patched_file(json: &str) -> Option<String> {
    let path = |heading| Some(json.split_once(heading)?.1.split_once("\\n")?.0.to_owned());
    PATCH_HEADINGS.into_iter().find_map(path)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::log::CallId;

    #[test]
    fn the_path_is_found_wherever_it_is_and_however_it_is_cut() {
        let content = r#"{\"path\": \"decoy\"} é"#.repeat(100);
        for arguments in [
            format!(r#"{{"file_path": "src/é.rs", "content": "{content}"}}"#),
            format!(r#"{{"content":"{content}","path":"src/\u00e9.rs"}}"#),
            r#"{"patch":"*** Begin Patch\n*** Add File: src/é.rs\n+a"#.to_owned(),
        ] {
            let mut call = CallBeingWritten::default();
            for piece in arguments.chars().map(String::from) {
                let id = CallId(String::new());
                call.add(0, &ToolCall { id, name: String::new(), arguments: piece });
            }
            assert_eq!((call.path.as_deref(), call.bytes), (Some("src/é.rs"), arguments.len()));
        }
    }
}
