//! Finds the secrets in a file of settings, whether that is a `.env`, a shell's start-up file, INI,
//! TOML, YAML, JSON or XML. All of them put a name before a value, and that is all that is read.

use std::ops::Range;

use percent_encoding::percent_decode_str;

use super::names::{has_letters_and_digits, holds_secret, is_common, is_secret_name};
use super::shapes::{self, Passwords};
use super::{MARK_START, NamedSecret, PLAIN_STAND_IN, Span, mark};

const QUOTES: [char; 2] = ['"', '\''];

pub fn secrets_in(text: &str) -> Vec<NamedSecret> {
    let spans = spans_in(text).into_iter();
    spans.map(|span| NamedSecret::new(&span.name, &text[span.range])).collect()
}

/// For output that shows a `.env`, perhaps among code and with its lines numbered.
pub fn secrets_in_shown_env(output: &str) -> Vec<NamedSecret> {
    let lines: Vec<_> = output.lines().filter_map(variable_line).collect();
    secrets_in(&lines.join("\n"))
}

/// The line without its number, if it is `NAME=value`. Code has an indent or a space by the sign.
pub(super) fn variable_line(line: &str) -> Option<&str> {
    let after_number = line.trim_start_matches(|it: char| it == ' ' || it.is_ascii_digit());
    let line = after_number
        .strip_prefix(['→', '\t', ':'])
        .filter(|_| after_number != line)
        .unwrap_or(line);
    let (name, _) = line.strip_prefix("export ").unwrap_or(line).split_once('=')?;
    name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_').then_some(line)
}

/// The other forms that a value has once a program has loaded it: unescaped, decoded, without
/// what it takes for a comment, or as a list.
pub fn loaded_forms(value: &str) -> Vec<String> {
    let mut forms = vec![
        value.replace("\\$", "$").replace("\\\"", "\"").replace("\\\\", "\\"),
        percent_decode_str(value).decode_utf8_lossy().into_owned(),
    ];
    let parts = value.split("\\n").chain(value.split(',')).chain(value.split('#').take(1));
    let parts = parts.map(str::trim).filter(|part| has_letters_and_digits(part.as_bytes()));
    forms.extend(parts.map(str::to_owned));
    // One that stood last in a `${NAME:-default}` was read with the brace.
    forms.extend(value.strip_suffix('}').filter(|_| !value.contains('{')).map(str::to_owned));
    forms.retain(|form| form != value && !is_common(form) && !form.contains([' ', '\u{fffd}']));
    forms
}

/// For a file of which nothing may be shown: each line's value, or else the line.
pub fn hidden_lines(text: &str, file_name: &str) -> Vec<NamedSecret> {
    let mut secrets = Vec::new();
    for line in text.lines().map(str::trim) {
        let assigned = line.find('=').and_then(|sign| {
            let name = name_before(line, sign).filter(|name| starts_its_line(line, name))?;
            Some((&line[name], &line[value_after(line, sign, true)?]))
        });
        match assigned {
            Some((name, value)) => secrets.push(NamedSecret::new(name, value)),
            None if !is_common(line) => secrets.push(NamedSecret::new(file_name, line)),
            None => {}
        }
    }
    secrets
}

/// The text with its secrets taken out, or `None` if it has none. Its program can still read it.
pub fn masked_copy(text: &str) -> Option<String> {
    let mut spans = spans_in(text);
    spans.sort_by_key(|span| (span.range.start, usize::MAX - span.range.end));
    let mut copy = String::new();
    let mut copied = 0;
    for Span { name, range } in spans {
        if range.start < copied {
            continue;
        }
        copy += &text[copied..range.start];
        // In a URL, and after a bare colon in YAML, a bracket has a meaning.
        if copy.trim_end_matches(' ').ends_with(':') || copy.ends_with("://") {
            copy += PLAIN_STAND_IN;
        } else {
            copy += &mark(super::label(&name));
        }
        copied = range.end;
    }
    (copied > 0).then(|| copy + &text[copied..])
}

/// They may overlap.
pub(super) fn spans_in(text: &str) -> Vec<Span> {
    let mut spans = Vec::new();
    let mut offset = 0;
    for line in text.split_inclusive(['\n', '\r']) {
        for Span { name, range } in spans_in_line(line.trim_end()) {
            let range = offset + range.start..offset + range.end;
            let more = further_lines(text, &range);
            let ranges = [range].into_iter().filter(|first| !first.is_empty()).chain(more);
            spans.extend(ranges.map(|range| Span { name: name.clone(), range }));
        }
        offset += line.len();
    }
    for mut shaped in shapes::find(text.as_bytes(), Passwords::All) {
        if spans.iter().any(|span| span.range == shaped.range) {
            continue;
        }
        let line_start = text[..shaped.range.start].rfind(['\n', '\r']).map_or(0, |at| at + 1);
        let lead = &text[line_start..shaped.range.start];
        if let Some(name) = lead.find('=').and_then(|sign| name_before(lead, sign)) {
            shaped.name = lead[name].to_owned();
        }
        spans.push(shaped);
    }
    spans
}

/// The other lines of a value whose quote is still open at the end of its first.
fn further_lines(text: &str, first: &Range<usize>) -> Vec<Range<usize>> {
    let quote = text[..first.start].chars().next_back().filter(|last| QUOTES.contains(last));
    let rest = &text[first.end..];
    let Some(length) = quote.and_then(|quote| rest.find(quote)) else { return Vec::new() };
    // A quote that was never closed would otherwise end where the next value begins. Base64 ends
    // in `=` too, but then nothing follows the quote.
    let opens_a_value = rest[..length].trim_end().ends_with(['=', ':'])
        && rest[length + 1..].starts_with(|next: char| !next.is_whitespace());
    if !rest.starts_with(['\n', '\r']) || opens_a_value {
        return Vec::new();
    }
    let mut lines = Vec::new();
    let mut start = first.end;
    for line in rest[..length].split(['\n', '\r']) {
        let filled = line.trim_start();
        if !filled.is_empty() && !filled.starts_with("-----") {
            lines.push(start + line.len() - filled.len()..start + line.len());
        }
        start += line.len() + 1;
    }
    lines
}

fn spans_in_line(line: &str) -> Vec<Span> {
    let mut spans = Vec::new();
    let is_spaced = ["set ", "setenv ", "machine ", "password ", "\"//", "_authToken "]
        .iter()
        .any(|start| line.trim_start().starts_with(start));
    let is_sign = |c: char| "=:>".contains(c) || (is_spaced && c == ' ');
    let mut resume = 0;
    for (sign, _) in line.match_indices(is_sign) {
        let Some(name) = name_before(line, sign).filter(|_| sign >= resume) else { continue };
        if line[..=sign].ends_with(MARK_START) {
            continue;
        }
        let is_first = starts_its_line(line, &name);
        let name = match &line[name.clone()] {
            // In XML, `<add key="Password" value="…"/>` has the name in the attribute before.
            "value" => line[..name.start].rsplit('"').nth(1).unwrap_or_default(),
            "key" | "Key" => continue,
            _ if line[..name.start].ends_with("</") => continue,
            name => name,
        };
        for range in items_after(line, sign).into_iter().chain(value_after(line, sign, is_first)) {
            let value = &line[range.clone()];
            let begins_below = value.is_empty() && is_first && line[sign + 1..].trim().len() == 1;
            let judged = if is_first { without_own_dollar(value) } else { value };
            let is_secret = holds_secret(name, judged) || (begins_below && is_secret_name(name));
            if is_secret && !value.starts_with("-----") {
                resume = range.end;
                spans.push(Span { name: name.to_owned(), range });
            }
        }
    }
    spans
}

/// In a `.env`, a variable's name is all in one case. So in `$ecretWord` the sign is part of a password.
fn without_own_dollar(value: &str) -> &str {
    let is_mixed = |rest: &&str| {
        rest.chars().all(|it| it.is_ascii_alphanumeric())
            && rest.contains(|it: char| it.is_ascii_lowercase())
            && rest.contains(|it: char| it.is_ascii_uppercase())
    };
    value.strip_prefix('$').filter(is_mixed).unwrap_or(value)
}

/// The quoted items of a list, if that is what follows the sign.
fn items_after(line: &str, sign: usize) -> Vec<Range<usize>> {
    let mut items = Vec::new();
    let mut rest = line[sign + 1..].trim_start();
    let mut lead = '[';
    while let Some(item) = rest.strip_prefix(lead)
        && item.trim_start().starts_with(QUOTES)
        && let Some(range) = value_after(line, line.len() - rest.len(), false)
    {
        rest = line.get(range.end + 1..).unwrap_or_default().trim_start();
        lead = ',';
        items.push(range);
    }
    items
}

fn name_before(line: &str, sign: usize) -> Option<Range<usize>> {
    let lead = line[..sign].trim_end().trim_end_matches(QUOTES);
    let start =
        lead.trim_end_matches(|c: char| c.is_ascii_alphanumeric() || "_-".contains(c)).len();
    (start < lead.len()).then_some(start..lead.len())
}

fn starts_its_line(line: &str, name: &Range<usize>) -> bool {
    line[..name.start].trim_matches([' ', '\t', '#', '\u{feff}']).is_empty()
}

/// Unless it is quoted, a value ends with its word, or with its line if its name started that.
fn value_after(line: &str, sign: usize, fills_line: bool) -> Option<Range<usize>> {
    let rest = line[sign + 1..].trim_start();
    let start = line.len() - rest.len();
    let lead =
        line[..sign].trim_end_matches(|c: char| c.is_ascii_alphanumeric() || "_.".contains(c));
    if lead.ends_with("${") && line[sign..].starts_with(':') {
        // A default, as a shell's `${NAME:-value}` or Spring's `${NAME:value}`.
        let default = line[sign + 1..].strip_prefix(['-', '=']).unwrap_or(&line[sign + 1..]);
        let start = line.len() - default.len();
        let is_default = !line[sign + 1..].starts_with(['?', '+']);
        return is_default.then(|| start..start + default.find('}').unwrap_or(default.len()));
    }
    // Node's dotenv takes backticks for quotes. In a shell they hold a command, after `export`.
    let in_backticks =
        rest.strip_prefix('`').filter(|_| fills_line).and_then(|it| it.split_once('`'));
    if let Some((inside, _)) = in_backticks.filter(|(inside, _)| !inside.contains(' ')) {
        return Some(start + 1..start + 1 + inside.len());
    }
    if let Some(quote) = rest.chars().next().filter(|first| QUOTES.contains(first)) {
        let inside = &rest[1..];
        let mut closers = inside.match_indices(quote).map(|(at, _)| at);
        let length = closers.find(|at| !inside[..*at].ends_with('\\')).unwrap_or(inside.len());
        return Some(start + 1..start + 1 + length);
    }
    // A generated password may start as a list, a map or a comment does, but is a single word.
    let is_one_word = || {
        let word = rest.split(" #").next().unwrap_or_default().trim_end();
        word.len() > 2 && !word.contains([' ', '"', '\''])
    };
    let is_variable = fills_line && line[sign..].starts_with('=') && start == sign + 1;
    if rest.starts_with(['{', '[', '#']) && !(is_variable && is_one_word()) {
        return None;
    }
    let end = if line[sign..].starts_with('>') {
        rest.find('<')
    } else if fills_line {
        rest.find(" #")
    } else {
        rest.find([' ', '\t', '&', ';', ',', '"'])
    };
    Some(start..start + rest[..end.unwrap_or(rest.len())].trim_end().len())
}
