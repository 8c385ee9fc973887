//! The programs whose arguments are known to be files, and what each does to them.
//!
//! Claude Code's rules for paths go by these, so that `Read(./build)` does not stop `cargo build`.

use std::path::{Path, PathBuf};

use super::word::ShellWord;
use crate::core::other_agents::FileUse;
use crate::seams::subprocess::locate;

const READERS: &str = ". base64 bat cat cd cmp column comm cut diff du expand file fmt fold head \
    hexdump join less ls md5sum more nl od paste pr rev sha1sum sha256sum sha512sum sort source stat \
    strings tac tail unexpand uniq wc xxd";
const WRITERS: &str = "chmod chown ln mkdir rm rmdir shred tee touch truncate unlink";
/// The first operand of each of these is a pattern or a program.
const SEARCHERS: &str = "awk egrep fgrep gawk grep jq rg sed yq";
/// Options of those that give the pattern or the program, so that every operand is a file.
const PATTERN_OPTIONS: &str = "-e -f --expression --file --regexp";
/// Options of those whose value is no file.
const VALUE_OPTIONS: &str =
    "-A -B -C -e -g -m -t --exclude --exclude-dir --expression --glob --include --regexp";
/// The options of git itself that take the next word.
const GIT_VALUE_OPTIONS: &str = "-C -c --config-env --git-dir --namespace --work-tree";

type Files = Vec<(ShellWord, FileUse)>;

/// The words of a command that name files, if its program is known.
pub fn files_of(words: &[ShellWord]) -> Files {
    let Some((name, arguments)) = words.split_first() else { return Files::new() };
    let program = name.program().unwrap_or_default();
    match program {
        "cp" => transferred(arguments, FileUse::READ),
        "mv" => transferred(arguments, FileUse::BOTH),
        "find" => {
            let starts = arguments.iter().take_while(|word| !word.is_option());
            each(starts.collect(), FileUse::READ)
        }
        "git" => read_by_git(arguments),
        "sed" if has_option(arguments, 'i', "--in-place") => {
            each(searched(program, arguments), FileUse::BOTH)
        }
        _ if is_in(SEARCHERS, program) => each(searched(program, arguments), FileUse::READ),
        _ if is_in(READERS, program) => each(operands(arguments), FileUse::READ),
        _ if is_in(WRITERS, program) => each(operands(arguments), FileUse::WRITE),
        _ => Files::new(),
    }
}

fn each(words: Vec<&ShellWord>, used: FileUse) -> Files {
    words.into_iter().map(|word| (word.clone(), used)).collect()
}

fn operands(arguments: &[ShellWord]) -> Vec<&ShellWord> {
    arguments.iter().filter(|word| !word.is_option()).collect()
}

/// The last operand is written, and the others are the sources.
fn transferred(arguments: &[ShellWord], of_sources: FileUse) -> Files {
    let named = operands(arguments);
    // With either of these, the last operand may not be the target.
    if has_option(arguments, 't', "--target") || has_option(arguments, 'S', "--suffix") {
        let mut files = each(named.clone(), FileUse::BOTH);
        files.extend(landing_in(
            target_option(arguments).or(named.first().map(|it| it.text())),
            &named,
        ));
        return files;
    }
    let mut files = each(named.clone(), of_sources);
    // A lone operand, or a wildcard, may stand for sources too.
    if let [_, .., (ShellWord::Literal(_), used)] = &mut files[..] {
        *used = FileUse::WRITE;
    } else if let Some((_, used)) = files.last_mut() {
        *used = FileUse::BOTH;
    }
    if let Some((target, sources)) = named.split_last() {
        files.extend(landing_in(target.literal(), sources));
    }
    files
}

/// The folder that `-t FOLDER` or `--target-directory=FOLDER` names.
fn target_option(arguments: &[ShellWord]) -> Option<&str> {
    let joined = arguments.iter().find_map(|it| it.text().strip_prefix("--target-directory="));
    let option = arguments.iter().position(|it| is_in("-t --target-directory", it.text()));
    joined.or_else(|| arguments.get(option? + 1)?.literal())
}

/// Where the sources end up, if the target is a folder.
fn landing_in(target: Option<&str>, sources: &[&ShellWord]) -> Files {
    let landing = |source: &&ShellWord| {
        let name = Path::new(source.literal()?).file_name()?;
        let path = Path::new(target?).join(name).to_string_lossy().into_owned();
        Some((ShellWord::Literal(path), FileUse::WRITE))
    };
    sources.iter().filter_map(landing).collect()
}

fn read_by_git(arguments: &[ShellWord]) -> Files {
    let mut folder = PathBuf::new();
    let mut words = arguments.iter();
    let subcommand = loop {
        let Some(word) = words.next() else { return Files::new() };
        if !word.is_option() {
            break word.text();
        }
        if is_in(GIT_VALUE_OPTIONS, word.text()) {
            let value = words.next().and_then(ShellWord::literal);
            if let Some(next) = value.filter(|_| word.text() == "-C") {
                folder = locate(&folder, next);
            }
        }
    };
    let named = match subcommand {
        "grep" => searched("grep", words.as_slice()),
        "blame" | "diff" | "show" => operands(words.as_slice()),
        _ => Vec::new(),
    };
    let mut files = each(named, FileUse::READ);
    for (word, _) in &mut files {
        if let ShellWord::Literal(text) | ShellWord::Wildcard(text) = word {
            *text = locate(&folder, text.as_str()).to_string_lossy().into_owned();
        }
    }
    files
}

fn searched<'a>(program: &str, arguments: &'a [ShellWord]) -> Vec<&'a ShellWord> {
    // In these two the same letters are switches.
    let has_valued_options = !matches!(program, "jq" | "yq");
    let mut has_pattern = false;
    let mut operands = Vec::new();
    let mut words = arguments.iter();
    while let Some(word) = words.next() {
        let Some(option) = word.literal().filter(|_| word.is_option()) else {
            operands.push(word);
            continue;
        };
        let name = option.split('=').next().unwrap_or(option);
        has_pattern |= has_valued_options && is_in(PATTERN_OPTIONS, name);
        if has_valued_options && is_in(VALUE_OPTIONS, option) {
            words.next();
        }
    }
    operands.into_iter().skip(usize::from(!has_pattern)).collect()
}

fn has_option(arguments: &[ShellWord], short: char, long: &str) -> bool {
    arguments.iter().filter_map(ShellWord::literal).any(|text| {
        let is_short_option = text.starts_with('-') && !text.starts_with("--");
        text.starts_with(long) || (is_short_option && text.contains(short))
    })
}

fn is_in(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|listed| listed == word)
}
