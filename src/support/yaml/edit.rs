//! Changes one value in the text of a file, and leaves every other byte as it was.

use std::ops::Range;

use serde_json::{Value, json};
use tree_sitter::Node as Syntax;

use super::outline::{YamlOutline, content, is_map, parts};
use super::{Node, lookup, lookup_mut, remove, render};
use crate::support::file::{self, Fault};

impl Node {
    /// The top of this file with `value` at `path`, or with nothing there. Nothing is written.
    ///
    /// The new text is read back, and refused unless it means exactly what was intended.
    pub fn edited(&self, path: &[String], value: Option<&Value>) -> Result<Self, Fault> {
        let old = or_empty(&self.document.value);
        let mut new = old.clone();
        match value {
            Some(value) => put(&mut new, path, value),
            None => drop(remove(&mut new, path)),
        }
        let body = file::without_bom(self.text());
        let bom = &self.text()[..self.text().len() - body.len()];
        let mut draft = YamlEditor {
            text: body.to_owned(),
            newline: if body.contains("\r\n") { "\r\n" } else { "\n" },
            wanted: &new,
        };
        (draft.reconcile(&mut Vec::new(), Some(&old), Some(&new)))
            .and_then(|()| Self::parse(self.file(), format!("{bom}{}", draft.text)).ok())
            .filter(|edited| or_empty(edited.value()) == new)
            .ok_or_else(|| {
                Self { path: path.to_vec(), ..self.clone() }.fault(format!(
                    "`{}` cannot be changed without disturbing the rest of the file, \
                     which may share it through an anchor; edit it by hand",
                    path.join(".")
                ))
            })
    }
}

fn or_empty(top: &Value) -> Value {
    if top.is_null() { json!({}) } else { top.clone() }
}

fn put(target: &mut Value, path: &[String], value: &Value) {
    let Some((key, rest)) = path.split_first() else { return target.clone_from(value) };
    if let Some(child) = lookup_mut(target, &path[..1]) {
        return put(child, rest, value);
    }
    if !target.is_object() {
        *target = json!({});
    }
    put(&mut target[key], rest, value);
}

struct YamlEditor<'a> {
    text: String,
    newline: &'static str,
    /// What the whole file should come to mean.
    wanted: &'a Value,
}

/// Text to put in place of a range.
type Splice = (Range<usize>, String);

impl YamlEditor<'_> {
    /// Maps are edited key by key, so that the comments inside them stay.
    fn reconcile(
        &mut self,
        path: &mut Vec<String>,
        old: Option<&Value>,
        new: Option<&Value>,
    ) -> Option<()> {
        if old == new {
            return Some(());
        }
        if let (Some(Value::Object(old)), Some(Value::Object(new))) = (old, new) {
            for key in new.keys().chain(old.keys().filter(|&key| !new.contains_key(key))) {
                path.push(key.clone());
                self.reconcile(path, old.get(key), new.get(key))?;
                path.pop();
            }
            // A key that is left with nothing under it would be null, so it goes on to get `{}`.
            if !new.is_empty() || path.is_empty() {
                return Some(());
            }
        }
        let (range, text) = self.splice(path, old)?;
        self.text.replace_range(range, &text.replace('\n', self.newline));
        Some(())
    }

    /// Follows `path` for as long as maps are written out, and puts right what is found there.
    fn splice(&self, path: &[String], old: Option<&Value>) -> Option<Splice> {
        let outline = YamlOutline::of(&self.text)?;
        let Some(mut map) = outline.top() else {
            let entry = json!({ path.first()?: lookup(self.wanted, &path[..1])? });
            return Some(self.lines_after(self.text.len(), &entry, 0));
        };
        for (depth, key) in path.iter().enumerate() {
            let wanted = lookup(self.wanted, &path[..=depth]);
            let Some(pair) = outline.pair(map, key) else {
                return Some(wanted.map_or((0..0, String::new()), |it| self.append(map, key, it)));
            };
            let Some(wanted) = wanted else { return Some(self.remove(pair)) };
            match content(pair).filter(|&inner| is_map(inner) && depth + 1 < path.len()) {
                Some(inner) => map = inner,
                None => {
                    let in_place =
                        self.extend(pair, old, wanted).or_else(|| self.shorten(pair, old, wanted));
                    return in_place.or_else(|| self.replace(pair, wanted));
                }
            }
        }
        None
    }

    fn append(&self, map: Syntax<'_>, key: &str, value: &Value) -> Splice {
        let last = parts(map).pop();
        if map.kind() == "block_mapping" {
            let end = self.end_of(last.unwrap_or(map));
            return self.lines_after(end, &json!({ key: value }), map.start_position().column);
        }
        let entry = format!("{}: {}", inline(&key.into()), inline(value));
        match last {
            Some(last) => (last.end_byte()..last.end_byte(), format!(", {entry}")),
            None => (map.start_byte() + 1..map.start_byte() + 1, format!(" {entry} ")),
        }
    }

    /// A list that only grows keeps its lines.
    fn extend(&self, pair: Syntax<'_>, old: Option<&Value>, new: &Value) -> Option<Splice> {
        let list = content(pair)?;
        let added = new.as_array()?.strip_prefix(old?.as_array()?.as_slice())?;
        match list.kind() {
            "block_sequence" => Some(self.lines_after(
                self.end_of(list),
                &added.into(),
                list.start_position().column,
            )),
            "flow_sequence" => {
                let end = parts(list).pop()?.end_byte();
                Some((end..end, added.iter().map(|item| format!(", {}", inline(item))).collect()))
            }
            _ => None,
        }
    }

    /// So does one that loses a single item, unless that was its last.
    fn shorten(&self, pair: Syntax<'_>, old: Option<&Value>, new: &Value) -> Option<Splice> {
        let old = old?.as_array()?;
        let new = new.as_array().filter(|new| !new.is_empty() && new.len() + 1 == old.len())?;
        let at = old.iter().zip(new).take_while(|(old, new)| old == new).count();
        let items = parts(content(pair)?);
        (old[at + 1..] == new[at..] && items.len() == old.len()).then(|| self.remove(items[at]))
    }

    /// For a pair of a map, or an item of a list.
    fn remove(&self, pair: Syntax<'_>) -> Splice {
        let range = if matches!(pair.kind(), "block_mapping_pair" | "block_sequence_item") {
            pair.start_byte() - pair.start_position().column..self.next_line(self.end_of(pair))
        } else {
            let comma = |sibling: Option<Syntax<'_>>| {
                sibling.filter(|it| it.kind() == ",").map(|it| it.byte_range())
            };
            match (comma(pair.next_sibling()), comma(pair.prev_sibling())) {
                (Some(after), _) => {
                    let rest = self.text[after.end..].trim_start_matches(' ');
                    pair.start_byte()..self.text.len() - rest.len()
                }
                (None, Some(before)) => before.start..pair.end_byte(),
                (None, None) => pair.byte_range(),
            }
        };
        (range, String::new())
    }

    fn replace(&self, pair: Syntax<'_>, value: &Value) -> Option<Splice> {
        let colon = pair.children(&mut pair.walk()).find(|child| child.kind() == ":")?.end_byte();
        let end = self.end_of(pair);
        let old = content(pair).map_or("", |old| old.kind());
        let is_flow = pair.kind() == "flow_pair" || matches!(old, "flow_mapping" | "flow_sequence");
        if is_flow || !is_filled(value) {
            return Some((colon..end, format!(" {}", inline(value))));
        }
        // A comment beside the key stays beside it.
        let key_line_end = self.line_end(colon);
        let comment = match content(pair) {
            Some(old) if old.start_byte() > key_line_end => &self.text[colon..key_line_end],
            _ => &self.text[end.min(key_line_end)..key_line_end],
        };
        let block = indented(value, pair.start_position().column + 2);
        Some((colon..self.line_end(end), format!("{comment}\n{}", block.trim_end_matches('\n'))))
    }

    /// Inserts `entry` below the line that holds `offset`.
    fn lines_after(&self, offset: usize, entry: &Value, column: usize) -> Splice {
        let at = self.next_line(offset);
        let open = at > 0 && !self.text[..at].ends_with('\n');
        (at..at, format!("{}{}", if open { "\n" } else { "" }, indented(entry, column)))
    }

    /// Where the last token of `node` ends. The node itself takes in the comments that follow.
    fn end_of(&self, node: Syntax<'_>) -> usize {
        let last = node.children(&mut node.walk()).filter(|it| it.kind() != "comment").last();
        match last {
            Some(last) if node.kind() != "block_scalar" => self.end_of(last),
            _ => self.text[..node.end_byte()].trim_end().len(),
        }
    }

    fn line_end(&self, offset: usize) -> usize {
        self.text[offset..].find(['\r', '\n']).map_or(self.text.len(), |at| offset + at)
    }

    fn next_line(&self, offset: usize) -> usize {
        self.text[offset..].find('\n').map_or(self.text.len(), |at| offset + at + 1)
    }
}

fn is_filled(value: &Value) -> bool {
    value.as_object().is_some_and(|map| !map.is_empty())
        || value.as_array().is_some_and(|list| !list.is_empty())
}

/// `value` as whole lines. Text is never a `|` block, which would swallow a comment below it.
fn indented(value: &Value, column: usize) -> String {
    let margin = " ".repeat(column);
    let below = |value| indented(value, column + 2);
    match value {
        Value::Object(map) if is_filled(value) => (map.iter())
            .map(|(key, value)| match inline(&json!(key)) {
                key if is_filled(value) => format!("{margin}{key}:\n{}", below(value)),
                key => format!("{margin}{key}: {}\n", inline(value)),
            })
            .collect(),
        Value::Array(items) if is_filled(value) => {
            items.iter().map(|item| format!("{margin}- {}", below(item).trim_start())).collect()
        }
        _ => format!("{margin}{}\n", inline(value)),
    }
}

/// `value` on one line, fit to stand inside brackets too.
fn inline(value: &Value) -> String {
    match value {
        Value::Array(items) => format!("[{}]", Vec::from_iter(items.iter().map(inline)).join(", ")),
        Value::Object(map) if !map.is_empty() => {
            let entry =
                |(key, value): (&String, _)| format!("{}: {}", inline(&json!(key)), inline(value));
            format!("{{ {} }}", Vec::from_iter(map.iter().map(entry)).join(", "))
        }
        Value::String(text)
            if render(value).trim_end() == text
                && !text.contains([',', '[', ']', '{', '}', '?']) =>
        {
            text.clone()
        }
        _ => value.to_string(),
    }
}
