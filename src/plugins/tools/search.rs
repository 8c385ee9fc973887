//! `glob` and `grep`.

use std::sync::Arc;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::counted;
use crate::kernel::{Context, NoConfig, Plugin};
use crate::seams::fs::{Found, Fs, Search};
use crate::seams::tools::{Access, Execution, Outcome, Output, Tool, ToolError, Tools, schema_of};

const MAX_PATHS: usize = 100;
const MAX_MATCHES: usize = 250;
const MAX_FOR_PROGRAM: usize = 5000;

pub struct SearchTools;

impl Plugin for SearchTools {
    const NAME: &str = "tool-fs-search";
    const ABOUT: &str = "The glob and grep tools";
    type Inject = (Arc<dyn Tools>, Arc<dyn Fs>);
    type Config = NoConfig;

    async fn apply(ctx: &Context, (tools, fs): Self::Inject, _: NoConfig) -> anyhow::Result<()> {
        tools.add(ctx, Arc::new(Glob(fs.clone())))?;
        tools.add(ctx, Arc::new(Grep(fs)))
    }
}

struct Glob(Arc<dyn Fs>);

#[derive(Deserialize, JsonSchema)]
struct GlobArgs {
    /// Like src/**/*.rs; a bare *.rs matches at any depth
    pattern: String,
    /// Folder to search
    path: Option<String>,
}

#[async_trait]
impl Tool for Glob {
    const NAME: &str = "glob";
    const DESCRIPTION: &str = "Find files by name, up to 100.";
    const ACCESS: Access = Access::Read;
    type Args = GlobArgs;

    fn title(args: &GlobArgs) -> String {
        title(&args.pattern, [&args.path])
    }

    async fn run(&self, GlobArgs { pattern, path }: GlobArgs, call: &Execution) -> Outcome {
        let limit = if call.is_from_program() { MAX_FOR_PROGRAM } else { MAX_PATHS };
        let search =
            Search { pattern: required(pattern)?, path, include: None, limit, names_only: false };
        let found = self.0.glob(call, search).await?;
        let value = call.value(|| Paths { paths: &found.items, truncated: found.more });
        Ok(Output { value, ..report(&found, found.items.join("\n"), ["file", "files"]) })
    }

    fn returns() -> Option<Value> {
        Some(schema_of::<Paths>())
    }
}

#[derive(Serialize, JsonSchema)]
struct Paths<'a> {
    paths: &'a [String],
    truncated: bool,
}

struct Grep(Arc<dyn Fs>);

#[derive(Deserialize, JsonSchema)]
struct GrepArgs {
    pattern: String,
    /// File or folder to search
    path: Option<String>,
    /// One glob, like *.{ts,tsx}
    include: Option<String>,
}

#[async_trait]
impl Tool for Grep {
    const NAME: &str = "grep";
    const DESCRIPTION: &str =
        "Search file contents with a ripgrep regex, skipping ignored files. Up to 250 lines.";
    const ACCESS: Access = Access::Read;
    type Args = GrepArgs;

    fn title(args: &GrepArgs) -> String {
        title(&args.pattern, [&args.path, &args.include])
    }

    async fn run(
        &self,
        GrepArgs { pattern, path, include }: GrepArgs,
        call: &Execution,
    ) -> Outcome {
        let limit = if call.is_from_program() { MAX_FOR_PROGRAM } else { MAX_MATCHES };
        let search =
            Search { pattern: required(pattern)?, path, include, limit, names_only: false };
        let found = self.0.grep(call, search).await?;
        let files = found.items.chunk_by(|a, b| a.path == b.path).map(|matches| {
            let rows = matches.iter().map(|it| format!("\nLine {}: {}", it.line, it.text));
            matches[0].path.clone() + &rows.collect::<String>()
        });
        let listing = files.collect::<Vec<_>>().join("\n\n");
        let hits = (found.items.iter()).map(|it| Hit {
            path: &it.path,
            line_number: it.line,
            line: &it.text,
        });
        let value = call.value(|| Hits { matches: hits.collect(), truncated: found.more });
        Ok(Output { value, ..report(&found, listing, ["match", "matches"]) })
    }

    fn returns() -> Option<Value> {
        Some(schema_of::<Hits>())
    }
}

#[derive(Serialize, JsonSchema)]
struct Hits<'a> {
    matches: Vec<Hit<'a>>,
    truncated: bool,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Hit<'a> {
    path: &'a str,
    line_number: u64,
    line: &'a str,
}

fn title<const N: usize>(pattern: &str, places: [&Option<String>; N]) -> String {
    let places = places.into_iter().flatten().filter(|place| !matches!(place.as_str(), "" | "."));
    places.fold(pattern.to_owned(), |title, place| format!("{title} in {place}"))
}

fn required(pattern: String) -> Result<String, ToolError> {
    match pattern.is_empty() {
        true => Err(ToolError::invalid_args("`pattern` is empty; say what to look for")),
        false => Ok(pattern),
    }
}

fn report<T>(found: &Found<T>, listing: String, noun @ [_, many]: [&str; 2]) -> Output {
    let (mut text, mut summary) = (listing, counted(found.items.len(), noun));
    if found.items.is_empty() {
        text = format!("No {many} found");
    }
    if found.more {
        text += &format!("\n\n(Only the first {summary}. Narrow the pattern or the path.)");
        summary = format!("{}+ {many}", found.items.len());
    }
    if found.skipped > 0 {
        text += &format!("\n\n({} could not be read.)", counted(found.skipped, ["path", "paths"]));
    }
    Output::new(text, summary)
}
