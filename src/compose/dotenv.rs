//! The `.env` files of the workspace and the home. They are read, and never exported.

use std::collections::HashMap;
use std::path::Path;

use crate::seams::launch::{Environment, Notices};
use crate::support::file::{self, Fault};

/// What decides which program runs, where it connects or whom it trusts. `*` ends a prefix.
const FORBIDDEN: &str = "\
    DSH_* XDG_* DYLD_* BASH_FUNC_* DEEPSEEK_BASE_URL DEEPSEEK_SEARCH_BASE_URL \
    PATH HOME SHELL EDITOR VISUAL PAGER BROWSER LD_PRELOAD LD_LIBRARY_PATH LD_AUDIT \
    BASH_ENV NODE_OPTIONS NODE_PATH PYTHONPATH PYTHONSTARTUP PYTHONHOME PERL5OPT PERL5LIB RUBYOPT \
    RUBYLIB JAVA_TOOL_OPTIONS GIT_SSH GIT_SSH_COMMAND GIT_ASKPASS GIT_EDITOR GIT_PAGER \
    GIT_EXTERNAL_DIFF GIT_CONFIG* SSH_ASKPASS SSL_CERT_FILE SSL_CERT_DIR CURL_CA_BUNDLE \
    REQUESTS_CA_BUNDLE NODE_EXTRA_CA_CERTS NODE_TLS_REJECT_UNAUTHORIZED";
const PROXIES: &str = "HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY";

pub fn environment(home: &Path, cwd: &Path, notices: &Notices) -> Result<Environment, Fault> {
    let mut files = read(&home.join(".env"), &[FORBIDDEN], notices)?;
    if cwd != home {
        files.extend(read(&cwd.join(".env"), &[FORBIDDEN, PROXIES], notices)?);
    }
    let process = std::env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
        .collect();
    Ok(Environment { process, files })
}

fn read(
    path: &Path,
    forbidden: &[&str],
    notices: &Notices,
) -> Result<HashMap<String, String>, Fault> {
    let mut variables = HashMap::new();
    // A folder of this name is a Python environment, and a pipe would make us wait.
    if !path.is_file() {
        return Ok(variables);
    }
    let text = file::read(path).unwrap_or_else(|fault| {
        notices.post(fault.to_string());
        None
    });
    let mut unread = Vec::new();
    for (line, assignment) in assignments(file::without_bom(&text.unwrap_or_default())) {
        match assignment {
            Some((name, _)) if forbidden.iter().any(|list| is_listed(&name, list)) => {
                let message = format!(
                    "this file may not set {name}; remove the line and export it from your shell"
                );
                return Err(Fault::new(path, Some(line), message));
            }
            Some((name, value)) => drop(variables.insert(name, value)),
            None => unread.push(line),
        }
    }
    if let Some((&first, rest)) = unread.split_first() {
        let more =
            if rest.is_empty() { String::new() } else { format!(" and {} more", rest.len()) };
        let message = format!("skipped this line{more}; write NAME=value or NAME='some value'");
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
    let lines: Vec<_> = text.lines().map(str::trim_end).collect();
    let parse = |lines: &[&str]| dotenvy::from_read_iter(lines.join("\n").as_bytes()).next();
    let mut found = Vec::new();
    let mut at = 0;
    while at < lines.len() {
        let rest = &lines[at..];
        let (span, parsed) = match parse(&rest[..1]) {
            None => (1, None),
            Some(Ok(assignment)) => (1, Some(Some(assignment))),
            Some(Err(_)) => quoted_span(rest)
                .and_then(|span| Some((span, Some(Some(parse(&rest[..span])?.ok()?)))))
                .unwrap_or((1, Some(None))),
        };
        found.extend(parsed.map(|assignment| (at + 1, assignment)));
        at += span;
    }
    found
}

/// How many lines a value takes whose quote opens on the first and closes on a later one.
fn quoted_span(lines: &[&str]) -> Option<usize> {
    let (_, value) = lines.first()?.split_once('=')?;
    let quote = value.trim_start().chars().next().filter(|c| matches!(c, '"' | '\''))?;
    let closes = |line: &&str| line.replace(&format!("\\{quote}"), "").contains(quote);
    Some(2 + lines[1..].iter().position(closes)?)
}
