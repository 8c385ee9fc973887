//! The shell seam, served by bash.

use super::{Config, Interpreter, Services, ShellRow};
use crate::kernel::{Context, Plugin, Service};
use crate::seams::shell::{Language, Shell};

/// The terminal is descriptor 97, which commands do not get. The loop's own steps are kept out of
/// `set -x`, and the outer loop survives a stray `break`. It is one line, so that bash numbers a
/// command's lines from 1. Lines without the mark are what a user typed and no program read.
const DRIVER: &str = concat!(
    r#"exec 97<&0 </dev/null; shopt -s expand_aliases; __dsh_return() { return "$1"; }; "#,
    r#"__dsh_next() { local status=$? line text= IFS= TMOUT=; "#,
    r#"[[ -z ${__dsh_command+set} ]] || builtin printf '\e]MARK;%d\a' "$status" >&97; "#,
    r#"while :; do builtin read -r -u 97 line || { [[ -t 97 ]] || exit; continue; }; "#,
    r#"[[ $line == *MARK:* ]] || continue; line=${line##*MARK:}; "#,
    r#"[[ $line ]] || break; text+=$line; done; "#,
    r#"builtin printf -v __dsh_command %b "$text"; return "$status"; }; "#,
    r#"while :; do while { __dsh_next && :; __dsh_status=$?; } 2>/dev/null; do "#,
    r#"{ __dsh_return "$__dsh_status" && :; } 2>/dev/null; "#,
    r#"builtin eval -- "$__dsh_command" 97>&-; done; done"#,
);

const BASH: Interpreter = Interpreter {
    language: Language::Bash,
    once: words,
    piped: || words(r#"eval -- "$(cat)" </dev/null"#.to_owned()),
    lasting: |mark| words(DRIVER.replace("MARK", mark)),
    env: &[],
};

fn words(script: String) -> Vec<String> {
    vec!["bash".to_owned(), "-c".to_owned(), "--".to_owned(), script]
}

pub struct BashSandbox;

impl Plugin for BashSandbox {
    const NAME: &str = "bash-sandbox";
    const ABOUT: &str = "Runs shell commands with bash";
    const PROVIDES: &[&str] = &[<dyn Shell>::NAME];
    type Inject = Services;
    type Config = Config;

    async fn apply(ctx: &Context, services: Services, config: Config) -> anyhow::Result<()> {
        ShellRow::mount(ctx, services, config, BASH)
    }
}
