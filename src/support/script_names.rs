//! Finds the files of code that a command line names, such as the script of a hook or a server.

use std::path::{Path, PathBuf};

use super::path::{expand, tidy};

/// These run a file or a program that a later word names.
const RUNNERS: &str = ". bash bun bunx dash deno dotnet env exec fish go java node npx perl php \
    pnpm poetry pwsh python ruby sh source timeout ts-node tsx uv uvx zsh";
const EXTENSIONS: &str = "bash cjs dll fish go jar js mjs mts php pl ps1 py rb sh ts zsh";

/// For a line that a shell runs in `folder`. `variables` are those that it may use in a path.
pub fn in_line(line: &str, folder: &Path, variables: &[(&str, &Path)]) -> Vec<PathBuf> {
    let mut folder = folder.to_owned();
    let mut scripts = Vec::new();
    // Hooks that were written for Codex find their project so.
    let line = line.replace("$(git rev-parse --show-toplevel)", ".");
    for words in commands_in(&line) {
        let words: Vec<_> = words.iter().map(|word| filled(word, variables)).collect();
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
    let unversioned = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    if !is_in(RUNNERS, name) && !is_in(RUNNERS, unversioned) {
        return scripts;
    }
    while let Some(word) = words.next() {
        let extension = word.rsplit_once('.').map_or("", |(_, extension)| extension);
        if word == "-c" || word == "-lc" {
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

/// The word with the values of the variables in it.
pub fn filled(word: &str, variables: &[(&str, &Path)]) -> String {
    let mut word = word.to_owned();
    for (name, value) in variables.iter().chain(&[("HOME", Path::new("~"))]) {
        for spelling in [format!("${{{name}}}"), format!("${{{name}:-.}}"), format!("${name}")] {
            word = word.replace(&spelling, &value.to_string_lossy());
        }
    }
    word
}

/// The words of each simple command, without their quotes. What a redirection names is left out.
fn commands_in(line: &str) -> Vec<Vec<String>> {
    let mut commands = Vec::new();
    let mut words = vec![String::new()];
    let mut quote = None;
    let mut is_redirected = false;
    for character in line.chars().chain(['\n']) {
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
            ("cat notes/a.sh; prettier --write a.js; echo x >out/a.sh", ""),
        ] {
            let found = in_line(line, project, &[("CLAUDE_PROJECT_DIR", project)]);
            let found: Vec<_> = found.iter().map(|path| path.display().to_string()).collect();
            assert_eq!(found.join(", "), expected, "{line}");
        }
    }
}
