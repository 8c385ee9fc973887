//! `outline`: the definitions in a file or a folder, within a budget.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::time::{Instant, timeout};

use super::MOST_BYTES;
use super::definitions::{self, CodeDefinition, EXTENSIONS};
use crate::kernel::{Context, Plugin};
use crate::seams::fs::{Fs, GrepOptions, Search};
use crate::seams::tools::{Access, Execution, Exposure, Outcome, Output, Tool, Tools};
use crate::support::language::Language;
use crate::support::task;
use crate::support::words::counted;

const MOST_FILES: usize = 400;
/// The parser looks at its own clock only between tokens, and one token can take very long.
const FILE_TIME: Duration = Duration::from_secs(5);
const MOST_NAMED: usize = 10;

#[derive(Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Config {
    /// The most that one outline may take of the context.
    max_bytes: usize,
    /// After this many milliseconds it begins no other file, and gives what it has.
    timeout_ms: u64,
}

impl Default for Config {
    fn default() -> Self {
        Self { max_bytes: 16_000, timeout_ms: 10_000 }
    }
}

pub struct CodeOutline {
    fs: Arc<dyn Fs>,
    config: Config,
}

impl Plugin for CodeOutline {
    const NAME: &str = "tool-outline";
    const ABOUT: &str = "The outline tool";
    type Inject = (Arc<dyn Tools>, Arc<dyn Fs>);
    type Config = Config;

    async fn apply(ctx: &Context, (tools, fs): Self::Inject, config: Config) -> anyhow::Result<()> {
        tools.add(ctx, Arc::new(Self { fs, config }))
    }
}

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    /// A file or a folder
    path: String,
}

#[async_trait]
impl Tool for CodeOutline {
    const NAME: &str = "outline";
    const DESCRIPTION: &str =
        "List the functions, types and classes in source files, with their lines and no bodies.";
    const ACCESS: Access = Access::Read;
    const EXPOSURE: Exposure = Exposure::Listed;
    type Args = Args;

    fn title(args: &Args) -> String {
        args.path.clone()
    }

    async fn run(&self, Args { path }: Args, call: &Execution) -> Outcome {
        // A search keeps to the ignore files and the user's rules, as a plain listing would not.
        let include = Some(format!("*.{{{EXTENSIONS}}}"));
        let search = Search {
            pattern: r"\S".to_owned(),
            path: Some(path.clone()),
            limit: MOST_FILES,
            grep: GrepOptions { include, names_only: true, ..GrepOptions::default() },
        };
        let began = Instant::now();
        let found = self.fs.grep(call, search).await?;
        let limit = Duration::from_millis(self.config.timeout_ms);
        let mut files = Vec::new();
        let mut too_slow = Vec::new();
        let mut top_level = 0;
        let mut unread = found.items.iter().map(|it| &it.path);
        for name in unread.by_ref() {
            let reading = timeout(FILE_TIME, self.read(call, name));
            match call.step.unless_cancelled(reading).await?.ok().flatten() {
                Some(definitions) => {
                    top_level += render(name, &definitions, 0).len();
                    files.push((name, definitions));
                }
                None => too_slow.push(name.as_str()),
            }
            if top_level > self.config.max_bytes || began.elapsed() >= limit {
                break;
            }
        }
        let has_more = found.more || unread.next().is_some();
        let count: usize = files.iter().map(|(_, definitions)| definitions.len()).sum();
        if count == 0 && !has_more && too_slow.is_empty() {
            return Ok(Output::new(
                format!(
                    "There are no definitions in {path}. Outlines are of these files: {EXTENSIONS}"
                ),
                "none",
            ));
        }
        let at_depth = |depth| {
            String::from_iter(
                files.iter().map(|(name, definitions)| render(name, definitions, depth)),
            )
        };
        let (mut text, most) = (at_depth(usize::MAX), self.config.max_bytes);
        let is_cut = text.len() > most || has_more;
        if text.len() > most {
            // One file keeps its members, since it cannot be narrowed down.
            text = if files.len() > 1 { at_depth(0) } else { text };
            text.truncate(
                text[..text.floor_char_boundary(most)].rfind('\n').map_or(0, |at| at + 1),
            );
        }
        if !too_slow.is_empty() {
            too_slow.truncate(MOST_NAMED);
            text += &format!("[too slow to parse, so use grep: {}]\n", too_slow.join(", "));
        }
        text.extend(
            is_cut
                .then_some("[that is not all; outline a smaller folder or one file, or use grep]"),
        );
        Ok(Output::new(text.trim_end(), counted(count, ["definition", "definitions"])))
    }
}

impl CodeOutline {
    /// `None` if it takes too long to parse.
    async fn read(&self, call: &Execution, name: &str) -> Option<Vec<CodeDefinition>> {
        let text =
            self.fs.bytes(&call.step, name).await.ok().filter(|text| text.len() <= MOST_BYTES);
        // The C++ grammar reads C's headers too.
        let language = if name.ends_with(".h") {
            Language::from_tag("cpp")
        } else {
            Language::from_path(name)
        };
        let Some((language, text)) = language.zip(text) else { return Some(Vec::new()) };
        task::spawn_blocking(move || definitions::of(language, &text)).await.ok()?
    }
}

fn render(name: &str, definitions: &[CodeDefinition], depth: usize) -> String {
    let line = |it: &CodeDefinition| {
        let end = if it.last > it.first { format!("-{}", it.last) } else { String::new() };
        format!("{}{}{end} {}\n", "  ".repeat(it.depth + 1), it.first, it.heading)
    };
    let lines: String = definitions.iter().filter(|it| it.depth <= depth).map(line).collect();
    if lines.is_empty() { lines } else { format!("{name}\n{lines}") }
}
