//! `glob` and `grep`.

use std::sync::Arc;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::counted;
use crate::kernel::{Context, NoConfig, Plugin};
use crate::log::Activity;
use crate::seams::fs::{Found, Fs, GrepOptions, Match, Search};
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
    /// Like src/**/*.rs
    pattern: String,
    path: Option<String>,
    limit: Option<usize>,
}

#[async_trait]
impl Tool for Glob {
    const NAME: &str = "glob";
    const DESCRIPTION: &str = "Find files by name.";
    const ACCESS: Access = Access::Read;
    const UNSENT: &[&str] = &["limit"];
    type Args = GlobArgs;

    fn title(args: &GlobArgs) -> String {
        title(&args.pattern, [&args.path])
    }

    async fn run(&self, args: GlobArgs, call: &Execution) -> Outcome {
        let limit = limit_of(call, args.limit, MAX_PATHS);
        let search = Search {
            pattern: required(args.pattern)?,
            path: args.path,
            limit,
            ..Search::default()
        };
        let found = self.0.glob(call, search).await?;
        check_whole(call, &found, args.limit)?;
        let value = call.value(|| Paths { paths: &found.items, truncated: found.more });
        Ok(Output { value, ..report(&found, found.items.join("\n"), ["file", "files"]) }
            .with_activity(Activity::Search))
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
    path: Option<String>,
    /// Like *.{ts,tsx}
    include: Option<String>,
    ignore_case: Option<bool>,
    context: Option<usize>,
    files_only: Option<bool>,
    before: Option<usize>,
    after: Option<usize>,
    limit: Option<usize>,
}

#[async_trait]
impl Tool for Grep {
    const NAME: &str = "grep";
    const DESCRIPTION: &str = "Search file contents with a ripgrep regex.";
    const ACCESS: Access = Access::Read;
    const UNSENT: &[&str] = &["before", "after", "limit"];
    type Args = GrepArgs;

    fn title(args: &GrepArgs) -> String {
        title(&args.pattern, [&args.path, &args.include])
    }

    async fn run(&self, args: GrepArgs, call: &Execution) -> Outcome {
        let names_only = args.files_only.unwrap_or(false);
        let margin =
            |side: Option<usize>| side.or(args.context).filter(|_| !names_only).unwrap_or(0);
        let grep = GrepOptions {
            include: args.include,
            ignore_case: args.ignore_case.unwrap_or(false),
            names_only,
            before: margin(args.before),
            after: margin(args.after),
            verbatim: call.is_from_program(),
        };
        let has_context = grep.before > 0 || grep.after > 0;
        let limit = limit_of(call, args.limit, MAX_MATCHES);
        let search = Search { pattern: required(args.pattern)?, path: args.path, limit, grep };
        let found = self.0.grep(call, search).await?;
        check_whole(call, &found, args.limit)?;
        let value = call.value(|| Hits {
            matches: found.items.iter().map(Hit::of).collect(),
            truncated: found.more,
        });
        let output = if names_only {
            let paths: Vec<&str> = found.items.iter().map(|it| it.path.as_str()).collect();
            report(&found, paths.join("\n"), ["file", "files"])
        } else if has_context && !found.items.is_empty() {
            report(&found, by_file(&found.items), ["line", "lines"])
        } else {
            report(&found, by_file(&found.items), ["match", "matches"])
        };
        Ok(Output { value, ..output }.with_activity(Activity::Search))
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
    #[serde(skip_serializing_if = "Option::is_none")]
    is_context: Option<bool>,
}

impl<'a> Hit<'a> {
    fn of(found: &'a Match) -> Self {
        let is_context = found.is_context.then_some(true);
        Self { path: &found.path, line_number: found.line, line: &found.text, is_context }
    }
}

/// As ripgrep prints them: each path once, `12:` before a match and `13-` before its context.
fn by_file(rows: &[Match]) -> String {
    let mut files = Vec::new();
    for rows in rows.chunk_by(|a, b| a.path == b.path) {
        let mut text = rows[0].path.clone();
        for row in rows {
            let sign = if row.is_context { '-' } else { ':' };
            text += &format!("\n{}{sign}{}", row.line, row.text);
        }
        files.push(text);
    }
    files.join("\n\n")
}

fn limit_of(call: &Execution, asked: Option<usize>, usual: usize) -> usize {
    match asked.filter(|limit| *limit > 0) {
        Some(limit) => limit.min(MAX_FOR_PROGRAM),
        None if call.is_from_program() => MAX_FOR_PROGRAM,
        None => usual,
    }
}

/// A program would take a part for the whole, unless it asked for a part.
fn check_whole<T>(
    call: &Execution,
    found: &Found<T>,
    asked: Option<usize>,
) -> Result<(), ToolError> {
    let is_as_asked = asked.is_some_and(|limit| (1..=MAX_FOR_PROGRAM).contains(&limit));
    if !call.is_from_program() || !found.more || is_as_asked {
        return Ok(());
    }
    let message = format!(
        "there are over {MAX_FOR_PROGRAM} results; narrow the search, or pass `limit` to take the first few"
    );
    Err(ToolError::new("FS_TOO_LARGE", message))
}

fn title<const N: usize>(pattern: &str, places: [&Option<String>; N]) -> String {
    let places = places.into_iter().flatten().filter(|place| !matches!(place.as_str(), "" | "."));
    places.fold(pattern.to_owned(), |title, place| format!("{title} in {place}"))
}

fn required(pattern: String) -> Result<String, ToolError> {
    if pattern.is_empty() {
        return Err(ToolError::invalid_args("`pattern` is empty; say what to look for"));
    }
    Ok(pattern)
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
