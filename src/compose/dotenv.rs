//! The `.env` files of the workspace and the home. They are read, and never exported.

use std::collections::HashMap;
use std::path::Path;

use crate::seams::launch::{Environment, Notices};
use crate::support::file::{self, Fault};

/// These can only be meant for dsh, which must not start as if they held. `*` ends a prefix.
const REFUSED: &str = "DSH_* DEEPSEEK_BASE_URL DEEPSEEK_SEARCH_BASE_URL";
/// What decides which program runs or whom it trusts. A project may set these for its own tools.
const IGNORED: &str = "\
    XDG_* DYLD_* BASH_FUNC_* \
    PATH HOME SHELL EDITOR VISUAL PAGER BROWSER LD_PRELOAD LD_LIBRARY_PATH LD_AUDIT \
    BASH_ENV NODE_OPTIONS NODE_PATH PYTHONPATH PYTHONSTARTUP PYTHONHOME PERL5OPT PERL5LIB RUBYOPT \
    RUBYLIB JAVA_TOOL_OPTIONS GIT_SSH GIT_SSH_COMMAND GIT_ASKPASS GIT_EDITOR GIT_PAGER \
    GIT_EXTERNAL_DIFF GIT_CONFIG* SSH_ASKPASS SSL_CERT_FILE SSL_CERT_DIR CURL_CA_BUNDLE \
    REQUESTS_CA_BUNDLE NODE_EXTRA_CA_CERTS NODE_TLS_REJECT_UNAUTHORIZED";
const PROXIES: &str = "HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY";

pub fn environment(home: &Path, cwd: &Path, notices: &Notices) -> Result<Environment, Fault> {
    let files = read(&home.join(".env"), &[IGNORED], notices)?;
    let mut project = HashMap::new();
    if cwd != home {
        project = read(&cwd.join(".env"), &[IGNORED, PROXIES], notices)?;
        // A template's blank `NAME=` must not hide the home's value.
        project.retain(|_, value| !value.is_empty());
    }
    let process = std::env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
        .collect();
    Ok(Environment { process, files, project })
}

fn read(
    path: &Path,
    ignored: &[&str],
    notices: &Notices,
) -> Result<HashMap<String, String>, Fault> {
    let mut variables = HashMap::new();
    // A folder of this name is a Python environment, and a pipe would make us wait.
    if !path.is_file() {
        return Ok(variables);
    }
    let bytes = std::fs::read(path).unwrap_or_else(|error| {
        notices.post(format!("{}: cannot be read: {error}", path.display()));
        Vec::new()
    });
    let (mut unread, mut passed_over) = (Vec::new(), Vec::new());
    for (line, assignment) in assignments(file::without_bom(&String::from_utf8_lossy(&bytes))) {
        match assignment {
            Some((name, _)) if is_listed(&name, REFUSED) => {
                let message = format!(
                    "this file may not set {name}; remove the line and export it from your shell"
                );
                return Err(Fault::new(path, Some(line), message));
            }
            Some((name, _)) if ignored.iter().any(|list| is_listed(&name, list)) => {
                passed_over.push((line, name));
            }
            Some((_, value)) if value.contains(char::REPLACEMENT_CHARACTER) => unread.push(line),
            Some((name, value)) => drop(variables.insert(name, value)),
            None => unread.push(line),
        }
    }
    if let Some(&(first, _)) = passed_over.first() {
        let names: Vec<_> = passed_over.into_iter().map(|(_, name)| name).collect();
        let message = format!("ignored {}, which dsh never takes from this file", names.join(", "));
        notices.post(Fault::new(path, Some(first), message).to_string());
    }
    if let Some((&first, rest)) = unread.split_first() {
        let more =
            if rest.is_empty() { String::new() } else { format!(" and {} more", rest.len()) };
        let message =
            format!("skipped this line{more}; write NAME=value or NAME='some value', in UTF-8");
        notices.post(Fault::new(path, Some(first), message).to_string());
    }
    Ok(variables)
}

fn is_listed(name: &str, list: &str) -> bool {
    let name = name.to_ascii_uppercase();
    list.split(' ').any(|it| it.strip_suffix('*').map_or(name == it, |stem| name.starts_with(stem)))
}

/// Each assignment with its line, `None` where it does not parse.
///
/// The parser is given one at a time: left to itself it counts no lines, and a stray apostrophe
/// makes it drop the rest of the file.
fn assignments(text: &str) -> Vec<(usize, Option<(String, String)>)> {
    let lines: Vec<_> = text.lines().flat_map(|line| line.split('\r')).map(str::trim_end).collect();
    let mut found = Vec::new();
    let mut at = 0;
    while at < lines.len() {
        let rest = &lines[at..];
        let several = quoted_span(rest).map(|span| &rest[..span]);
        let whole =
            [&rest[..1]].into_iter().chain(several).find(|it| matches!(parse(it), Some(Ok(_))));
        let taken = whole.unwrap_or(&rest[..1]);
        found.extend(parse(taken).map(|parsed| (at + 1, parsed.ok())));
        at += taken.len();
    }
    found
}

/// `None` for a blank or a comment. A `$` is plain text, as it is upstream and in many a key.
fn parse(lines: &[&str]) -> Option<dotenvy::Result<(String, String)>> {
    let mut text = lines.join("\n");
    if !text.split_once('=').is_some_and(|(_, value)| value.trim_start().starts_with('\'')) {
        text = text.replace("\\$", "$").replace('$', "\\$");
    }
    dotenvy::from_read_iter(text.as_bytes()).next()
}

/// How many lines a value takes whose quote opens on the first and closes on a later one.
fn quoted_span(lines: &[&str]) -> Option<usize> {
    let (_, value) = lines.first()?.split_once('=')?;
    let quote = value.trim_start().chars().next().filter(|c| matches!(c, '"' | '\''))?;
    let closes = |line: &&str| line.replace(&format!("\\{quote}"), "").contains(quote);
    let is_open = value.matches(quote).count() % 2 == 1;
    is_open.then(|| lines[1..].iter().position(closes))?.map(|last| last + 2)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::support::fuzz::{each_seed, spoil_text};

    #[test]
    fn fuzz_a_spoilt_line_takes_none_of_the_lines_around_it() {
        let good = "export A='你 #b'\nB=\"c\\\"\n${d}\" # e\nC=$f\\ g";
        each_seed(1000, |rng| {
            let text = format!("FIRST=1\n{}\nLAST=2\n", spoil_text(rng, good));
            let found = assignments(&text);
            let pair = |name: &str, value: &str| Some((name.to_owned(), value.to_owned()));
            assert_eq!(found[0], (1, pair("FIRST", "1")), "{text:?}");
            assert_eq!(found[found.len() - 1].1, pair("LAST", "2"), "{text:?}");
        });
    }
}
