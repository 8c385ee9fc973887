//! Finds what has the shape of a key, in text of any kind.
//!
//! Each shape has a fixed part that one search finds. Regular expressions would take longer to
//! compile than all the rest of the first request takes.

use std::ops::Range;
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};
use memchr::memmem;

use super::names::{has_letters_and_digits, holds_secret, is_common, is_literal};
use super::settings_text::{spans_in, variable_line};
use super::{MARK_START, Span, is_env_file};

pub const PEM_START: &str = "-----BEGIN ";
pub const PEM_END: &str = "-----END ";
const DIFF_START: &str = "diff --git ";
/// What each line of a private key is called.
pub const PRIVATE_KEY: &str = "PRIVATE_KEY";

#[derive(Clone, Copy)]
enum Shape {
    /// Nothing but a key of this name starts so.
    Prefix(&'static str),
    /// Ordinary names start so too, so the rest must look random.
    CommonPrefix(&'static str),
    WebToken,
    PrivateKey,
    UrlPassword,
    /// Go writes the address of a MySQL server as `user:password@tcp(host)`.
    DialPassword,
    Authorization,
    Assignment,
    /// History shows the values of a `.env` that has since been changed or removed.
    Diff,
    /// So does a line that `git grep` finds there.
    FoundLine,
}

const SHAPES: &[(&str, Shape)] = &[
    ("ghp_", Shape::Prefix("GITHUB_TOKEN")),
    ("gho_", Shape::Prefix("GITHUB_TOKEN")),
    ("ghu_", Shape::Prefix("GITHUB_TOKEN")),
    ("ghs_", Shape::Prefix("GITHUB_TOKEN")),
    ("ghr_", Shape::Prefix("GITHUB_TOKEN")),
    ("github_pat_", Shape::Prefix("GITHUB_TOKEN")),
    ("glpat-", Shape::Prefix("GITLAB_TOKEN")),
    ("xoxb-", Shape::Prefix("SLACK_TOKEN")),
    ("xoxp-", Shape::Prefix("SLACK_TOKEN")),
    ("xapp-", Shape::Prefix("SLACK_TOKEN")),
    ("sk_live_", Shape::Prefix("STRIPE_KEY")),
    ("rk_live_", Shape::Prefix("STRIPE_KEY")),
    ("sk-ant-", Shape::Prefix("API_KEY")),
    ("sk-proj-", Shape::Prefix("API_KEY")),
    ("AIza", Shape::Prefix("GOOGLE_KEY")),
    ("pypi-AgE", Shape::Prefix("PYPI_TOKEN")),
    ("AKIA", Shape::Prefix("AWS_KEY")),
    ("ASIA", Shape::CommonPrefix("AWS_KEY")),
    ("sk-", Shape::CommonPrefix("API_KEY")),
    ("gsk_", Shape::CommonPrefix("API_KEY")),
    ("xai-", Shape::CommonPrefix("API_KEY")),
    ("hf_", Shape::CommonPrefix("HF_TOKEN")),
    ("npm_", Shape::CommonPrefix("NPM_TOKEN")),
    ("eyJ", Shape::WebToken),
    (PEM_START, Shape::PrivateKey),
    ("://", Shape::UrlPassword),
    ("@tcp(", Shape::DialPassword),
    ("Bearer ", Shape::Authorization),
    ("Basic ", Shape::Authorization),
    (DIFF_START, Shape::Diff),
    (":.env", Shape::FoundLine),
    ("/.env", Shape::FoundLine),
    ("KEY=", Shape::Assignment),
    ("TOKEN=", Shape::Assignment),
    ("SECRET=", Shape::Assignment),
    ("PASSWORD=", Shape::Assignment),
    ("PASSWD=", Shape::Assignment),
    ("PASS=", Shape::Assignment),
    ("_PWD=", Shape::Assignment),
];

static FIXED_PARTS: LazyLock<AhoCorasick> = LazyLock::new(|| {
    AhoCorasick::builder()
        .match_kind(MatchKind::LeftmostLongest)
        .kind(Some(AhoCorasickKind::ContiguousNFA))
        .build(SHAPES.iter().map(|(fixed, _)| fixed))
        .expect("the table is small")
});

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Passwords {
    /// Only those that cannot be taken for an example's, as `user:password@` can.
    #[default]
    Uncommon,
    All,
}

/// Every span is ASCII or whole characters, so it can be replaced in a `str`.
pub fn find(text: &[u8], passwords: Passwords) -> Vec<Span> {
    let mut spans = Vec::new();
    let mut from = 0;
    while let Some(found) = FIXED_PARTS.find(aho_corasick::Input::new(text).range(from..)) {
        let (_, shape) = SHAPES[found.pattern().as_usize()];
        add_spans(shape, text, found.range(), passwords, &mut spans);
        from = spans.last().map_or(0, |span: &Span| span.range.end).max(found.end());
    }
    spans
}

fn add_spans(
    shape: Shape,
    text: &[u8],
    fixed: Range<usize>,
    passwords: Passwords,
    spans: &mut Vec<Span>,
) {
    let mut add = |name: &str, range: Option<Range<usize>>| {
        spans.extend(range.map(|range| Span { name: name.to_owned(), range }));
    };
    match shape {
        Shape::Prefix(name) => add(name, prefixed(text, fixed, |rest| rest.len() >= 16)),
        Shape::CommonPrefix(name) => add(name, prefixed(text, fixed, has_random_run)),
        Shape::WebToken => add("TOKEN", web_token(text, fixed.start)),
        Shape::UrlPassword => add("PASSWORD", url_password(text, fixed.end, passwords)),
        Shape::DialPassword => add("PASSWORD", dial_password(text, fixed.start, passwords)),
        Shape::Authorization => add("TOKEN", authorization(text, fixed)),
        Shape::Assignment => spans.extend(assignment(text, fixed.end, passwords)),
        Shape::Diff => spans.extend(env_file_diff(text, fixed.start)),
        Shape::FoundLine => spans.extend(found_env_line(text, fixed.start + 1)),
        Shape::PrivateKey => {
            for line in private_key_lines(text, fixed.end) {
                add(PRIVATE_KEY, Some(line));
            }
        }
    }
}

/// The bytes from `start` on that all fit.
fn run(text: &[u8], start: usize, fits: impl Fn(u8) -> bool) -> Range<usize> {
    start..start + text[start..].iter().take_while(|byte| fits(**byte)).count()
}

fn is_key_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"_-".contains(&byte)
}

fn is_base64_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"+/=".contains(&byte)
}

/// In JSON a word also starts after `\n`, and in coloured output after the `m` of a code. A plus is
/// a letter of Base64, except as the sign of a line in a diff.
fn starts_a_word(text: &[u8], at: usize) -> bool {
    match &text[..at] {
        [.., b'\\', b'n' | b't'] | [.., b'[' | b'0'..=b'9', b'm'] => true,
        [.., b'\n' | b' ' | b'+', b'+'] | [.., b'\\', b'n', b'+'] | [b'+'] => true,
        [.., previous] => !previous.is_ascii_alphanumeric() && !b"+_".contains(previous),
        [] => true,
    }
}

fn prefixed(text: &[u8], prefix: Range<usize>, fits: fn(&[u8]) -> bool) -> Option<Range<usize>> {
    if !starts_a_word(text, prefix.start) {
        return None;
    }
    let rest = run(text, prefix.end, is_key_byte);
    fits(&text[rest.clone()]).then_some(prefix.start..rest.end)
}

fn has_random_run(rest: &[u8]) -> bool {
    let mut runs = rest.split(|byte| !byte.is_ascii_alphanumeric());
    runs.any(|run| run.len() >= 30 || (run.len() >= 16 && has_letters_and_digits(run)))
}

fn web_token(text: &[u8], start: usize) -> Option<Range<usize>> {
    if !starts_a_word(text, start) {
        return None;
    }
    let mut part = run(text, start, is_key_byte);
    for _ in 0..2 {
        if part.len() < 10 || text.get(part.end) != Some(&b'.') {
            return None;
        }
        part = run(text, part.end + 1, is_key_byte);
    }
    (!part.is_empty()).then_some(start..part.end)
}

fn is_address_byte(byte: u8) -> bool {
    byte.is_ascii_graphic() && !b"\"'\\<>`".contains(&byte)
}

fn url_password(text: &[u8], start: usize, passwords: Passwords) -> Option<Range<usize>> {
    if text[start..].starts_with(MARK_START.as_bytes()) {
        return None;
    }
    let user = run(text, start, |byte| is_address_byte(byte) && !b":/@".contains(&byte));
    let is_token = has_random_run(&text[user.clone()]);
    match text.get(user.end)? {
        // Git's hosts take a token in the user's place.
        b'@' => is_token.then_some(user),
        b':' if is_token && is_token_filler(&text[user.end + 1..]) => Some(user),
        b':' => {
            let password = user.end + 1..login_end(text, user.end + 1)?;
            is_password(&text[password.clone()], passwords).then_some(password)
        }
        _ => None,
    }
}

/// What stands for the password after a token.
fn is_token_filler(rest: &[u8]) -> bool {
    rest.starts_with(b"@") || rest.starts_with(b"x-oauth-basic@")
}

/// The `@` after a password that begins at `start`. People leave a slash in one unescaped.
fn login_end(text: &[u8], start: usize) -> Option<usize> {
    /// So that a line of many addresses is not read to its end for each of them.
    const LONGEST_PASSWORD: usize = 4096;

    let text = &text[..text.len().min(start + LONGEST_PASSWORD)];
    let authority = &text[run(text, start, |byte| is_address_byte(byte) && byte != b'/')];
    if let Some(at) = authority.iter().rposition(|byte| *byte == b'@') {
        return Some(start + at);
    }
    // After a host, the colon begins a port, a variable that holds one, or more of an address.
    let is_after_host = authority.iter().all(u8::is_ascii_digit)
        || authority.iter().any(|byte| b"${%]".contains(byte));
    let rest = &text[run(text, start, |byte| is_base64_byte(byte) || b"_-@#!*^~".contains(&byte))];
    let at = rest.iter().position(|byte| *byte == b'@').filter(|_| !is_after_host)?;
    has_letters_and_digits(&rest[..at]).then_some(start + at)
}

fn dial_password(text: &[u8], at_sign: usize, passwords: Passwords) -> Option<Range<usize>> {
    let length = text[..at_sign].iter().rev().take(300).take_while(|it| is_address_byte(**it));
    let login = at_sign - length.count();
    let colon = login + text[login..at_sign].iter().position(|byte| *byte == b':')?;
    let password = &text[colon + 1..at_sign];
    (!password.starts_with(b"//") && is_password(password, passwords)).then_some(colon + 1..at_sign)
}

fn is_password(bytes: &[u8], passwords: Passwords) -> bool {
    let Ok(password) = str::from_utf8(bytes) else { return false };
    let has_pair = |open: char, close: char| password.contains(open) && password.contains(close);
    let is_template =
        has_pair('{', '}') || has_pair('[', ']') || bytes.iter().all(|byte| *byte == b'*');
    let counts = passwords == Passwords::All || !is_common(password);
    is_literal(password) && !is_template && counts
}

fn authorization(text: &[u8], scheme: Range<usize>) -> Option<Range<usize>> {
    let lead = text[scheme.start.saturating_sub(24)..scheme.start].to_ascii_lowercase();
    memmem::find(&lead, b"authorization")?;
    let token = run(text, scheme.end, |byte| is_base64_byte(byte) || b"._~-".contains(&byte));
    (token.len() >= 12 && has_letters_and_digits(&text[token.clone()])).then_some(token)
}

/// `NAME=value`, as `env` prints it. With a space in it, it is more likely to be code.
fn assignment(text: &[u8], after_sign: usize, passwords: Passwords) -> Option<Span> {
    let lead = &text[..after_sign - 1];
    let is_name_byte = |byte: &&u8| matches!(byte, b'A'..=b'Z' | b'0'..=b'9' | b'_');
    let name = &lead[lead.len() - lead.iter().rev().take_while(is_name_byte).count()..];
    let start = run(text, after_sign, |byte| b"\\\"'".contains(&byte)).end;
    let range = run(text, start, |byte| byte.is_ascii_graphic() && !b"\\\"'`,;&".contains(&byte));
    let name = str::from_utf8(name).ok()?;
    let value = str::from_utf8(&text[range.clone()]).ok()?;
    let is_code = value.contains(['(', ')', '[', '{', '<']) || value.contains("://");
    if value.starts_with(PEM_START.trim_end()) {
        return None;
    }
    let is_strong = passwords == Passwords::All || has_letters_and_digits(value.as_bytes());
    let counts = holds_secret(name, value) && !is_common(value) && is_strong && !is_code;
    counts.then(|| Span { name: name.to_owned(), range })
}

/// The secrets in `.env:NAME=value`. They are in order.
fn found_env_line(text: &[u8], name_start: usize) -> Vec<Span> {
    /// So that a line which names many such files is not read to its end for each of them.
    const LONGEST_LINE: usize = 4096;

    let text = &text[..text.len().min(name_start + LONGEST_LINE)];
    let name = run(text, name_start, |byte| is_key_byte(byte) || byte == b'.');
    if text.get(name.end) != Some(&b':')
        || !str::from_utf8(&text[name.clone()]).is_ok_and(is_env_file)
    {
        return Vec::new();
    }
    let line = run(text, name.end + 1, |byte| byte != b'\n');
    match str::from_utf8(&text[line.clone()]).ok().and_then(variable_line) {
        Some(setting) => spans_at(line.end - setting.len(), setting),
        None => Vec::new(),
    }
}

/// The secrets in settings that begin at `start` of a longer text. They are in order.
fn spans_at(start: usize, settings: &str) -> Vec<Span> {
    let mut spans = spans_in(settings);
    for Span { range, .. } in &mut spans {
        *range = start + range.start..start + range.end;
    }
    spans.sort_by_key(|span| span.range.end);
    spans
}

/// The secrets in one file's diff, if that is a `.env`. They are in order.
fn env_file_diff(text: &[u8], heading_start: usize) -> Vec<Span> {
    let (before, diff) = text.split_at(heading_start);
    let mut lines = diff.split_inclusive(|byte| *byte == b'\n');
    // `git log --graph` draws its branches in a margin.
    let margin = before.iter().rev().take_while(|byte| b"| ".contains(byte)).count();
    if before[..before.len() - margin].last().is_some_and(|byte| *byte != b'\n') {
        return Vec::new();
    }
    let heading = lines.next().unwrap_or_default();
    // It has two paths, and the file may have been renamed from one or to one.
    let is_path_of_one = |path: &str| path.rsplit('/').next().is_some_and(is_env_file);
    if !String::from_utf8_lossy(heading).split_whitespace().any(is_path_of_one) {
        return Vec::new();
    }
    // A value may span lines, so the hunks are read as one file. Every byte keeps its place.
    let mut settings = " ".repeat(heading.len());
    let mut is_in_hunks = false;
    let lines = lines.map_while(|line| line.get(margin..));
    for line in lines.take_while(|line| !line.starts_with(DIFF_START.as_bytes())) {
        settings.push_str(&" ".repeat(margin));
        match line {
            [b'+' | b'-' | b' ', setting @ ..] if is_in_hunks => {
                settings.push(' ');
                settings
                    .extend(setting.iter().map(|&it| if it.is_ascii() { it as char } else { '?' }));
                continue;
            }
            [b'@', b'@', ..] => is_in_hunks = true,
            [b'\\', ..] => {}
            _ if is_in_hunks => break,
            _ => {}
        }
        settings.extend(std::iter::repeat_n('\n', line.len()));
    }
    spans_at(heading_start, &settings)
}

/// Each line is a secret by itself, so that the text keeps its lines and whatever precedes them.
fn private_key_lines(text: &[u8], after_begin: usize) -> Vec<Range<usize>> {
    /// This leaves room for a header, or for the file's name that `grep` puts before a line.
    const LONGEST_GAP: usize = 160;

    let label = run(text, after_begin, |byte| byte.is_ascii_uppercase() || byte == b' ');
    let mut lines = Vec::new();
    if memmem::find(&text[label.clone()], b"PRIVATE KEY").is_none() {
        return lines;
    }
    let is_added_in_diff = text[..after_begin - PEM_START.len()].ends_with(b"\n+");
    let mut at = label.end;
    let mut gap_start = at;
    while at < text.len() && at - gap_start < LONGEST_GAP {
        if text[at..].starts_with(PEM_END.as_bytes()) {
            break;
        }
        if text[at] == b'\\' || (is_added_in_diff && text[at..].starts_with(b"\n+")) {
            at += 2;
            continue;
        }
        let line = run(text, at, is_base64_byte);
        at = line.end.max(at + 1);
        let after = text[line.end..].trim_ascii_start();
        let is_last =
            after.strip_prefix(b"+").unwrap_or(after).starts_with(b"-----") && !lines.is_empty();
        if (line.len() >= 20 && has_letters_and_digits(&text[line.clone()]))
            || (is_last && line.len() >= 8)
        {
            gap_start = line.end;
            lines.push(line);
        }
    }
    lines
}
