//! Finds the files of code that a command line names, such as the script of a hook or a server.

use std::env;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::path::{expand, tidy};
use super::project;

/// These run a file or a program that a later word names.
const RUNNERS: &str = ". bash bun bunx dash deno dotnet env exec fish go java node npx perl php \
    pnpm poetry pwsh python ruby sh source ts-node tsx uv uvx zsh";
/// These run the command that follows their own options and numbers.
const WRAPPERS: &str = "command ionice nice nohup setsid stdbuf sudo time timeout xargs";
/// The file after one of these is not the main one yet.
const FILE_OPTIONS: &str = "--env-file --import --loader --preload --require -r";
const EXTENSIONS: &str = "bash cjs dll fish go jar js mjs mts php pl ps1 py rb sh ts zsh";

/// For a line that a shell runs in `folder`. `variables` are those that it may use in a path.
pub fn in_line(line: &str, folder: &Path, variables: &[(&str, &Path)]) -> Vec<PathBuf> {
    let mut folder = folder.to_owned();
    let mut scripts = Vec::new();
    // Hooks that were written for Codex find their project so, from any folder in it.
    let line = line.replace("$(git rev-parse --show-toplevel)", "${GIT_TOP}");
    let top = project::root(&folder).to_owned();
    let variables = &[variables, &[("GIT_TOP", &top)]].concat()[..];
    let line = line.replace("$(pwd)", "$PWD").replace("`pwd`", "$PWD");
    for words in commands_in(&line) {
        let known = [variables, &[("PWD", &folder)]].concat();
        let words: Vec<_> = words.iter().map(|word| filled(word, &known)).collect();
        match &words[..] {
            [program, target] if program == "cd" => folder.push(expand(target.as_ref())),
            _ => scripts.extend(in_words(&words, &folder, variables)),
        }
    }
    scripts
}

/// For a program and its arguments.
pub fn in_words(words: &[String], folder: &Path, variables: &[(&str, &Path)]) -> Vec<PathBuf> {
    let is_in = |list: &str, word: &str| list.split(' ').any(|listed| listed == word);
    let place = |word: &str| tidy(&folder.join(expand(word.as_ref())));
    let is_lead = |word: &&String| word.contains('=') || is_in("if then else do ! {", word);
    let mut words = words.iter().skip_while(is_lead);
    let Some(program) = words.next() else { return Vec::new() };
    let mut scripts = Vec::from_iter(program.contains('/').then(|| place(program)));

    let name = program.rsplit('/').next().unwrap_or(program);
    if is_in(WRAPPERS, name) {
        let is_own = |word: &&String| word.starts_with(|c: char| c == '-' || c.is_ascii_digit());
        let command: Vec<_> = words.skip_while(is_own).cloned().collect();
        scripts.extend(in_words(&command, folder, variables));
        return scripts;
    }
    let unversioned = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    if !is_in(RUNNERS, name) && !is_in(RUNNERS, unversioned) {
        return scripts;
    }
    while let Some(word) = words.next() {
        let extension = word.rsplit_once('.').map_or("", |(_, extension)| extension);
        if is_in(FILE_OPTIONS, word) {
            let loaded = words.next().filter(|_| word != "--env-file");
            scripts.extend(loaded.map(|file| place(file)).filter(|file| file.is_file()));
            continue;
        } else if word == "-c" || word == "-lc" {
            scripts.extend(words.next().into_iter().flat_map(|it| in_line(it, folder, variables)));
        } else if word == "-m" {
            let module = place(&words.next().map(|it| it.replace('.', "/")).unwrap_or_default());
            let files = [module.with_extension("py"), module.join("__main__.py")];
            scripts.extend(files.into_iter().filter(|file| file.is_file()));
        } else if !word.starts_with('-') && (is_in(EXTENSIONS, extension) || place(word).is_file())
        {
            scripts.push(place(word));
        } else {
            continue;
        }
        break;
    }
    scripts.retain(|script| !script.to_string_lossy().contains('$'));
    scripts
}

/// The word with the values of the variables in it. The program inherits those of this process.
pub fn filled(word: &str, variables: &[(&str, &Path)]) -> String {
    static VARIABLE: LazyLock<Regex> = LazyLock::new(|| {
        let name = "([A-Za-z0-9_]+)";
        Regex::new(&format!(r"\${name}|\$\{{{name}(?::?-([^}}]*))?\}}")).expect("it is valid")
    });
    if !word.contains('$') {
        return word.to_owned();
    }
    let value_of = |found: &Captures| {
        let name = found.get(1).or(found.get(2)).map_or("", |name| name.as_str());
        let given = variables.iter().find(|(known, _)| *known == name);
        let value = given.map(|(_, path)| path.display().to_string()).or(env::var(name).ok());
        let default = found.get(3).map(|default| filled(default.as_str(), variables));
        value.or(default).unwrap_or_else(|| found[0].to_owned())
    };
    VARIABLE.replace_all(word, value_of).into_owned()
}

/// The words of each simple command, without their quotes. What is redirected is left out.
pub fn commands_in(line: &str) -> Vec<Vec<String>> {
    let mut commands = Vec::new();
    let mut words = vec![String::new()];
    let mut quote = None;
    let mut is_redirected = false;
    for character in without_here_documents(line).chars() {
        match (quote, character) {
            (Some(open), _) if character == open => quote = None,
            (None, '"' | '\'') => quote = Some(character),
            (None, ' ' | '\t') => words.push(String::new()),
            (None, '<' | '>') => is_redirected = true,
            (None, ';' | '&' | '|' | '\n' | '(' | ')' | '`') => {
                words.retain(|word| !word.is_empty());
                commands.push(std::mem::replace(&mut words, vec![String::new()]));
                is_redirected = false;
            }
            _ if is_redirected => {}
            _ => words.last_mut().expect("there is always a word").push(character),
        }
    }
    commands
}

/// Every line that is left ends with a newline.
fn without_here_documents(script: &str) -> String {
    let mut kept = String::new();
    let mut lines = script.lines();
    while let Some(line) = lines.next() {
        kept.extend([line, "\n"]);
        let Some((_, rest)) = line.split_once("<<") else { continue };
        let rest = rest.trim_start_matches(['-', ' ', '"', '\'', '\\']);
        let end = rest.split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap_or_default();
        if !end.is_empty() && lines.clone().any(|line| line.trim() == end) {
            lines.find(|line| line.trim() == end);
        }
    }
    kept
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_script_is_told_from_the_files_that_a_command_only_reads_or_writes() {
        let project = Path::new("/my app");
        for (line, expected) in [
            (r#""$CLAUDE_PROJECT_DIR"/guard.sh"#, "/my app/guard.sh"),
            ("A=1 python3.12 -u ${CLAUDE_PROJECT_DIR}/a/b.py c.py", "/my app/a/b.py"),
            ("cd tools && uv run --with x check.py >>log.sh", "/my app/tools/check.py"),
            (r#"bash -c 'jq . | ./a; node "b c.js"'"#, "/my app/a, /my app/b c.js"),
            (r#"python "$(git rev-parse --show-toplevel)/h.py""#, "/my app/h.py"),
            (
                r#"cd a; "$PWD"/b; $(pwd)/c; ${UNSET_HERE:-$PWD}/d"#,
                "/my app/a/b, /my app/a/c, /my app/a/d",
            ),
            ("timeout 5 nice -n 3 ./guard", "/my app/guard"),
            ("node --require ./absent.js guard.js", "/my app/guard.js"),
            ("cat <<'END'\n./text\nEND\n./a", "/my app/a"),
            ("cat notes/a.sh; prettier --write a.js; echo x >out/a.sh", ""),
        ] {
            let found = in_line(line, project, &[("CLAUDE_PROJECT_DIR", project)]);
            let found: Vec<_> = found.iter().map(|path| path.display().to_string()).collect();
            assert_eq!(found.join(", "), expected, "{line}");
        }
    }
}
