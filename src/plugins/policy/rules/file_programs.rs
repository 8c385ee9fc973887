//! The programs whose arguments are known to be files, and what each does to them.
//!
//! Claude Code's rules for paths go by these, so that `Read(./build)` does not stop `cargo build`.

use super::word::ShellWord;
use crate::core::other_agents::FileUse;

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

/// The words of a command that name files, if its program is known.
pub fn files_of(words: &[ShellWord]) -> Option<(Vec<&ShellWord>, FileUse)> {
    let (name, arguments) = words.split_first()?;
    let program = name.program()?;
    let operands = || Vec::from_iter(arguments.iter().filter(|word| !word.is_option()));
    Some(match program {
        "cp" | "mv" => (operands(), FileUse::BOTH),
        "find" => (arguments.iter().take_while(|word| !word.is_option()).collect(), FileUse::READ),
        "git" => match arguments.first()?.literal()? {
            "grep" => (searched("grep", &arguments[1..]), FileUse::READ),
            "blame" | "diff" | "show" => (operands().split_off(1), FileUse::READ),
            _ => return None,
        },
        "sed" if arguments.iter().any(edits_in_place) => {
            (searched(program, arguments), FileUse::BOTH)
        }
        _ if is_in(SEARCHERS, program) => (searched(program, arguments), FileUse::READ),
        _ if is_in(READERS, program) => (operands(), FileUse::READ),
        _ if is_in(WRITERS, program) => (operands(), FileUse::WRITE),
        _ => return None,
    })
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

fn edits_in_place(word: &ShellWord) -> bool {
    let text = word.literal().unwrap_or_default();
    let is_short_option = text.starts_with('-') && !text.starts_with("--");
    text.starts_with("--in-place") || (is_short_option && text.contains('i'))
}

fn is_in(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|listed| listed == word)
}
