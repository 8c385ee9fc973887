//! Shows a command line, an address or a rule without the secrets that people write into them.

use reqwest::Url;

use crate::support::secrets::{Redactor, is_secret_name};

const HIDDEN: &str = "…";
/// The word after one of these is a secret, though the name does not say so.
const BEFORE_SECRET: [&str; 9] =
    ["bearer", "basic", "token", "-u", "--user", "-p", "-a", "--pass", "--pwd"];
/// A password may follow one of these with no space between, as in `mysql -pSECRET`.
const JOINED_TO_SECRET: [&str; 3] = ["-p", "-P", "-u"];
/// The tools of Claude Code whose rules hold a command.
const COMMAND_TOOLS: [&str; 3] = ["Bash", "PowerShell", "Monitor"];
/// This is enough for `npm run build`.
const MOST_COMMAND_WORDS: usize = 3;
/// So many letters and digits in a row are no word.
const OPAQUE_LENGTH: usize = 16;

/// Some servers take their key in the path, so only the host is shown.
pub fn origin_of(address: &str) -> String {
    let Ok(url) = Url::parse(address) else { return HIDDEN.to_owned() };
    let port = url.port().map(|port| format!(":{port}")).unwrap_or_default();
    format!("{}://{}{port}", url.scheme(), url.host_str().unwrap_or_default())
}

/// Claude Code saves whole command lines as rules, and a password can be anywhere in one. So only
/// the program and the plain words after it are shown.
pub fn start_of_rule(written: &str) -> String {
    let parts = written.split_once('(').filter(|(tool, _)| COMMAND_TOOLS.contains(&tool.trim()));
    let Some((tool, rest)) = parts else { return written.to_owned() };
    let command = rest.trim_end().trim_end_matches(')').trim_end_matches(":*");
    let mut words = command.split_whitespace();
    let program = words.next().unwrap_or_default();
    if let Some((variable, _)) = program.split_once('=') {
        return format!("{tool}({variable}={HIDDEN})");
    }
    // What these print is often piped to a program that asks for a password.
    let prints_its_words = matches!(program, "echo" | "printf");
    let is_plain = |word: &str| {
        !word.starts_with('-') && word.chars().all(|c| c.is_ascii_lowercase() || "-./*".contains(c))
    };
    let mut shown = vec![program];
    for word in words {
        if prints_its_words || shown.len() == MOST_COMMAND_WORDS || !is_plain(word) {
            return format!("{tool}({} {HIDDEN})", shown.join(" "));
        }
        shown.push(word);
    }
    written.to_owned()
}

/// It errs towards hiding, since the text is only there to be recognised.
pub fn without_secrets(text: &str) -> String {
    let masked = Redactor::strict().mask(text).into_owned();
    let mut words = Vec::new();
    let mut is_secret_next = false;
    let mut open_quote = None;
    for word in masked.split_whitespace() {
        if let Some(quote) = open_quote {
            open_quote = Some(quote).filter(|&quote| !word.contains(quote));
            continue;
        }
        let bare = word.trim_matches(['"', '\'', '(', ')']);
        let start = secret_start(word, is_secret_next);
        let is_name = bare.starts_with('-') || bare.ends_with(':');
        is_secret_next = BEFORE_SECRET.contains(&bare.to_lowercase().as_str())
            || (is_name && start.is_none() && names_secret(bare));
        let Some(start) = start else {
            words.push(without_address_secrets(word));
            continue;
        };
        let secret = &word[start..];
        open_quote = secret
            .chars()
            .next()
            .filter(|&it| "\"'".contains(it) && secret.matches(it).count() == 1);
        words.push(format!("{}{HIDDEN}", &word[..start]));
    }
    words.join(" ")
}

fn names_secret(name: &str) -> bool {
    let name = name.trim_end_matches([':', '"', '\'']);
    let last = name.rsplit(['(', '"', '\'', '{']).next().unwrap_or(name).trim_start_matches('-');
    is_secret_name(last)
        || ["key", "authorization", "cookie"].contains(&last.to_lowercase().as_str())
}

/// Where in the word a secret begins, if it has one.
fn secret_start(word: &str, follows_name: bool) -> Option<usize> {
    if follows_name {
        return Some(0);
    }
    let has_joined_value = |option: &&str| word.starts_with(*option) && word.len() > option.len();
    if let Some(option) = JOINED_TO_SECRET.into_iter().find(has_joined_value) {
        return Some(option.len());
    }
    if word.contains("://") {
        return None;
    }
    let mut values =
        word.match_indices(['=', ':']).map(|(at, _)| at + 1).filter(|&at| at < word.len());
    if let Some(value) = values.find(|&at| names_secret(&word[..at - 1])) {
        return Some(value);
    }
    let is_opaque = |run: &&str| {
        let has_digit = run.contains(|c: char| c.is_ascii_digit());
        run.len() >= OPAQUE_LENGTH && has_digit && run.split(['-', '_']).any(|it| it.len() >= 10)
    };
    let mut runs = word.split(|c: char| !c.is_ascii_alphanumeric() && !"-_+".contains(c));
    word.find(runs.find(is_opaque)?)
}

fn without_address_secrets(word: &str) -> String {
    let Some((before, after)) = word.split_once("://") else { return word.to_owned() };
    let host = after.rsplit_once('@').map_or(after, |(_, host)| host);
    match host.split_once(['/', '?', '#']) {
        Some((host, _)) => format!("{before}://{host}/{HIDDEN}"),
        None => format!("{before}://{host}"),
    }
}
