//! Commands that stand for a prompt: the user's Markdown files, and `/init` and `/review`.

use std::sync::{Arc, LazyLock};

use async_trait::async_trait;
use regex::{Captures, Regex};

use super::loaded;
use super::tool::text_of;
use crate::kernel::{Context, NoConfig, Plugin};
use crate::seams::commands::{Commands, Handler, Invocation, PluginCommand};
use crate::support::markdown_file::MarkdownFile;

const ABOUT_CHARS: usize = 100;
/// Each with its name, what it is for, and what may follow the name.
const BUILT_IN: [(&str, &str, &str, &str); 2] = [
    (
        "init",
        "Write an AGENTS.md for this project",
        "",
        include_str!("../../../assets/prompts/init.md"),
    ),
    (
        "review",
        "Review the working tree, or a branch",
        "[branch]",
        include_str!("../../../assets/prompts/review.md"),
    ),
];

pub struct Prompts;

impl Plugin for Prompts {
    const NAME: &str = "command-prompts";
    const ABOUT: &str = "The /init and /review commands";
    type Inject = Arc<Commands>;
    type Config = NoConfig;

    async fn apply(ctx: &Context, commands: Arc<Commands>, _: NoConfig) -> anyhow::Result<()> {
        BUILT_IN.into_iter().try_for_each(|(name, about, hint, text)| {
            let template = Template {
                kind: CommandKind::Prompt,
                name: name.to_owned(),
                text: text.trim().to_owned(),
            };
            commands.add(ctx, PluginCommand::new(name, about, hint, Arc::new(template)))
        })
    }
}

pub fn of_skill(markdown_file: &MarkdownFile) -> PluginCommand {
    of_markdown_file(markdown_file, CommandKind::Skill)
}

pub fn of_prompt(markdown_file: &MarkdownFile) -> PluginCommand {
    of_markdown_file(markdown_file, CommandKind::Prompt)
}

fn of_markdown_file(markdown_file: &MarkdownFile, kind: CommandKind) -> PluginCommand {
    let template =
        Template { kind, name: markdown_file.name.clone(), text: text_of(markdown_file) };
    let hint = markdown_file.text("argument-hint").unwrap_or_default();
    PluginCommand::new(
        &markdown_file.name,
        &markdown_file.about(ABOUT_CHARS),
        &hint,
        Arc::new(template),
    )
}

enum CommandKind {
    Skill,
    Prompt,
}

struct Template {
    kind: CommandKind,
    name: String,
    text: String,
}

#[async_trait]
impl Handler for Template {
    async fn run(&self, invocation: Invocation) -> anyhow::Result<Option<String>> {
        let source = match self.kind {
            CommandKind::Skill => {
                loaded::remember(&invocation.agent, &self.name);
                "skill"
            }
            CommandKind::Prompt => "command",
        };
        invocation.expand(source, &self.name, &fill(&self.text, &invocation.input));
        Ok(None)
    }
}

/// `$ARGUMENTS` is all that followed the name. `$1` and `$ARGUMENTS[0]` are its first word, unless
/// the text also has a `$0`.
fn fill(template: &str, input: &str) -> String {
    static PLACE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"\$ARGUMENTS(?:\[([0-9])\])?|\$([0-9])(?-u:\b)").expect("it is valid")
    });
    static WORD: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#""([^"]*)"|(\S+)"#).expect("it is valid"));
    let words = Vec::from_iter(WORD.captures_iter(input).map(|word| word.extract::<1>().1[0]));
    let first = usize::from(!template.contains("$0"));
    let filled = PLACE.replace_all(template, |place: &Captures| {
        let number = |group| place.get(group)?.as_str().parse::<usize>().ok();
        match number(1).or_else(|| number(2)?.checked_sub(first)) {
            Some(at) => words.get(at).copied().unwrap_or(&place[0]).to_owned(),
            None => input.to_owned(),
        }
    });
    filled.into_owned()
}

#[cfg(test)]
mod tests {
    use super::fill;

    #[test]
    fn arguments_are_put_in_once_and_as_text() {
        assert_eq!(fill("$2, $1, $ARGUMENTS[0]; $3 $10", r#"$2 "b c""#), "b c, $2, $2; $3 $10");
        assert_eq!(fill("$1 $0: $ARGUMENTS", "a b"), "b a: a b");
    }
}
