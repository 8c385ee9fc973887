//! Whether a plugin's permissions cover what it is about to do.

use std::path::{Path, PathBuf};

use anyhow::{Context as _, ensure};
use reqwest::Url;

use crate::seams::scripts::{Permissions, Thrown};
use crate::seams::shell::Language;

pub const ANYTHING: &str = "*";

/// Those of `wanted` that are not in `granted`.
pub fn beyond(wanted: &Permissions, granted: &Permissions) -> Permissions {
    let more = |kind: fn(&Permissions) -> &Vec<String>| {
        kind(wanted).iter().filter(|it| !kind(granted).contains(it)).cloned().collect()
    };
    Permissions {
        read: more(|it| &it.read),
        write: more(|it| &it.write),
        hosts: more(|it| &it.hosts),
        commands: more(|it| &it.commands),
        env: more(|it| &it.env),
    }
}

/// Adds those of `more` that are not in `granted` yet.
pub fn extend(granted: &mut Permissions, more: &Permissions) {
    let Permissions { read, write, hosts, commands, env } = beyond(more, granted);
    granted.read.extend(read);
    granted.write.extend(write);
    granted.hosts.extend(hosts);
    granted.commands.extend(commands);
    granted.env.extend(env);
}

/// An entry must mean what the user will take it to mean.
pub fn check(declared: &Permissions) -> anyhow::Result<()> {
    let Permissions { read, write, hosts, commands, env } = declared;
    let mut entries = [read, write, hosts, commands, env].into_iter().flatten();
    ensure!(entries.all(|it| !it.trim().is_empty()), "an entry is blank");
    if let Some(path) = read.iter().chain(write).find(|path| path.contains('*')) {
        anyhow::bail!("`{path}` is a pattern; name a file or a folder");
    }
    if let Some(host) = hosts.iter().find(|host| host.contains(['/', ' ', '@'])) {
        anyhow::bail!("`{host}` is not a host; write one such as `api.example.com`");
    }
    for command in commands.iter().filter(|command| *command != ANYTHING) {
        words(command).with_context(|| format!("`{command}` is more than plain words"))?;
    }
    Ok(())
}

pub fn denial(deed: &str, kind: &str) -> Thrown {
    refusal(format!("the plugin may not {deed}; it must declare that in `permissions.{kind}`"))
}

pub fn refusal(message: String) -> Thrown {
    Thrown::new("PermissionError", message).with("code", "PERMISSION_DENIED")
}

pub fn unseen(variable: &str) -> Thrown {
    denial(&format!("see the variable {variable}"), "env")
}

pub fn any_command(permissions: &Permissions, deed: &str) -> Result<(), Thrown> {
    let refused = || denial(&format!("{deed} and so needs '*'"), "commands");
    permissions.commands.iter().any(|entry| entry == ANYTHING).then_some(()).ok_or_else(refused)
}

/// Whether setting the variable is known to make a program that was granted run some other code.
pub fn chooses_code(variable: &str) -> bool {
    const NAMES: &str = "\
        BROWSER CC CXX ENV GOFLAGS HOME IFS LESSCLOSE LESSOPEN MAKEFILES MAKEFLAGS PS4 \
        PYTHONBREAKPOINT PYTHONHOME PYTHONINSPECT PYTHONUSERBASE PYTHONWARNINGS SHELLOPTS VISUAL \
        XDG_CONFIG_HOME ZDOTDIR";
    const STARTS: &str = "\
        BASH DYLD_ GCONV GIT_CONFIG GIT_EX GIT_SSH LD_ LUA_INIT OPENSSL_ PERL PYTHONS RUBY RUSTC";
    const ENDS: &str = "ASKPASS COMMAND EDITOR OPTIONS OPTS PAGER PATH SHELL USERCONFIG";
    // npm reads its variables in either case.
    let variable = variable.to_ascii_uppercase();
    variable.contains('=')
        || NAMES.split(' ').any(|name| variable == name)
        || STARTS.split(' ').any(|start| variable.starts_with(start))
        || ENDS.split(' ').any(|end| variable.ends_with(end))
}

/// A grant of `./build` is for the workspace's, and not for one in a folder of the plugin's choice.
/// Gives the command that needs a grant as well, if it is run in `folder`.
pub fn placed(mut words: Vec<String>, folder: &Path, workspace: &Path) -> Option<Vec<String>> {
    let program = words.first_mut().filter(|it| it.contains('/') && !it.starts_with('/'))?;
    *program = PathBuf::from_iter(folder.join(&*program).components()).display().to_string();
    (folder != workspace).then_some(words)
}

/// Whether Bash would take the words for a builtin that can run its arguments, as
/// `printf -v 'a[$(id)]'` does.
fn is_evaluating_builtin(words: &[String]) -> bool {
    const BUILTINS: &str = "\
        . [ bind builtin command compgen declare enable eval exec export fc getopts jobs let local \
        mapfile printf read readarray readonly source test trap typeset unset wait";
    match words {
        [first, second, ..] if first == "command" && second == "-v" => false,
        [first, ..] => BUILTINS.split(' ').any(|name| first == name),
        [] => false,
    }
}

pub fn connect(permissions: &Permissions, url: &Url) -> Result<(), Thrown> {
    let host = url.host_str().unwrap_or_default();
    let with_port = format!("{host}:{}", url.port_or_known_default().unwrap_or(0));
    let covers = |entry: &String| {
        let entry = entry.to_lowercase();
        [host, &with_port].iter().any(|name| match entry.strip_prefix('*') {
            Some(suffix) => {
                (suffix.is_empty() || suffix.starts_with('.')) && name.ends_with(suffix)
            }
            None => entry == *name,
        })
    };
    let refused = || denial(&format!("connect to {with_port}"), "hosts");
    permissions.hosts.iter().any(covers).then_some(()).ok_or_else(refused)
}

/// The script to give the shell. Unless anything is allowed it is rebuilt from the words that were
/// checked, so the shell can find nothing else in it.
pub fn script(permissions: &Permissions, text: &str, language: Language) -> Result<String, Thrown> {
    if permissions.commands.iter().any(|entry| entry == ANYTHING) {
        return Ok(text.to_owned());
    }
    let deed = || format!("run `{text}`, which is more than plain words and so needs '*'");
    command(permissions, &words(text).ok_or_else(|| denial(&deed(), "commands"))?, language)
}

pub fn command(
    permissions: &Permissions,
    given: &[String],
    language: Language,
) -> Result<String, Thrown> {
    let covers = |entry: &String| {
        entry == ANYTHING || words(entry).is_some_and(|start| given.starts_with(&start))
    };
    if !permissions.commands.iter().any(covers) {
        return Err(denial(&format!("run `{}`", given.join(" ")), "commands"));
    }
    let quoted = given.iter().map(|word| match language {
        Language::Bash => format!("'{}'", word.replace('\'', r"'\''")),
        // It takes typographic quotes for plain ones.
        Language::PowerShell => {
            let doubled = |c| std::iter::repeat_n(c, 1 + usize::from("'‘’‚‛".contains(c)));
            format!("'{}'", String::from_iter(word.chars().flat_map(doubled)))
        }
    });
    let may_run_anything = permissions.commands.iter().any(|entry| entry == ANYTHING);
    let call = match language {
        Language::PowerShell => "& ",
        // A grant is for the program of that name, and `env` knows no builtins.
        Language::Bash if !may_run_anything && is_evaluating_builtin(given) => "env ",
        Language::Bash => "",
    };
    Ok(call.to_owned() + &quoted.collect::<Vec<_>>().join(" "))
}

/// `None` if a shell would do more with it than split it and take the quotes off.
pub fn words(command: &str) -> Option<Vec<String>> {
    let (mut words, mut word, mut quote) = (Vec::new(), None::<String>, None);
    let mut characters = command.trim().chars();
    while let Some(c) = characters.next() {
        match (quote, c) {
            (Some(open), _) if c == open => quote = None,
            (Some('"'), '$' | '`' | '\\') => return None,
            (None, '\'' | '"') => (quote, word) = (Some(c), word.or_else(|| Some(String::new()))),
            (None, ' ' | '\t') => words.extend(word.take()),
            (None, '\\') => word.get_or_insert_default().push(characters.next()?),
            (None, '~') if word.is_none() => return None,
            (None, _) if !c.is_alphanumeric() && !"-_./:,+@%=^~".contains(c) => return None,
            _ => word.get_or_insert_default().push(c),
        }
    }
    words.extend(word);
    (quote.is_none() && !words.is_empty()).then_some(words)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_is_allowed_by_its_first_words_and_nothing_rides_along() {
        let permissions = Permissions { commands: vec!["git log".into()], ..Default::default() };
        let cases = [
            ("git log", Some("'git' 'log'")),
            ("git  log --format=%h HEAD~2", Some("'git' 'log' '--format=%h' 'HEAD~2'")),
            (r#"git "log" 'a; b' it\'s ''"#, Some(r"'git' 'log' 'a; b' 'it'\''s' ''")),
            ("git logs", None),
            ("git", None),
            ("X=1 git log", None),
            ("git log; id", None),
            ("git log\nid", None),
            ("git log | id", None),
            ("git log > x", None),
            ("git log \"$(id)\"", None),
            ("git log `id`", None),
            ("git log 'open", None),
        ];
        for (command, expected) in cases {
            let rebuilt = script(&permissions, command, Language::Bash);
            assert_eq!(rebuilt.ok().as_deref(), expected, "{command}");
        }
        let rebuilt = script(&permissions, r#"git log "'; id ’""#, Language::PowerShell);
        assert_eq!(rebuilt.unwrap(), "& 'git' 'log' '''; id ’’'");
    }

    #[test]
    fn a_host_is_matched_whole() {
        let hosts = ["API.a.test", "*.b.test", "localhost:81"].map(str::to_owned).into();
        let permissions = Permissions { hosts, ..Default::default() };
        let allowed = |url: &str| connect(&permissions, &url.parse().unwrap()).is_ok();
        assert!(
            ["https://api.a.test/x", "http://x.y.b.test:9", "http://localhost:81"].map(allowed)
                == [true; 3]
        );
        let others = [
            "http://api.a.test.c.test",
            "http://api.a.test@c.test",
            "http://xb.test",
            "http://localhost",
        ];
        assert_eq!(others.map(allowed), [false; 4]);
    }
}
