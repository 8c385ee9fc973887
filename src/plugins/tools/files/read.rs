//! `read`: a page of numbered lines.

use std::sync::Arc;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::advice::advised;
use crate::plugins::tools::counted;
use crate::seams::attachments::is_image_name;
use crate::seams::fs::{Found, Fs, Lines, Page, Window};
use crate::seams::tools::{Access, Execution, Outcome, Output, Tool, ToolError, schema_of};

/// The most that one page holds.
pub const PAGE: Window = Window { first: 1, lines: 2000, bytes: 51_200, width: 2000 };

/// A program is given a whole file, within reason.
const WHOLE: Window = Window { first: 1, lines: 200_000, bytes: 4 << 20, width: 4 << 20 };

pub struct Read(pub Arc<dyn Fs>);

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    /// Relative to the workspace, like src/app.py
    #[serde(alias = "path")]
    file_path: String,
    /// First line, from 1
    offset: Option<u64>,
    /// Lines, at most 2000
    limit: Option<u64>,
}

#[async_trait]
impl Tool for Read {
    const NAME: &str = "read";
    const DESCRIPTION: &str = "Read a text file as numbered lines, or list a folder.";
    const ACCESS: Access = Access::Read;
    type Args = Args;

    fn title(args: &Args) -> String {
        args.file_path.clone()
    }

    fn returns() -> Option<serde_json::Value> {
        Some(schema_of::<Content>())
    }

    async fn run(&self, args: Args, call: &Execution) -> Outcome {
        if is_image_name(&args.file_path) {
            return super::image::look(&*self.0, &args.file_path, call).await;
        }
        let first = args.offset.unwrap_or(1).max(1);
        let most = if call.is_from_program() { WHOLE } else { PAGE };
        let lines =
            args.limit.filter(|limit| (1..most.lines).contains(limit)).unwrap_or(most.lines);
        let page = match self.0.read(call, &args.file_path, Window { first, lines, ..most }).await {
            Ok(page) => page,
            Err(error) => return Err(advised(error, &*self.0, call, &args.file_path).await),
        };
        let value = call.value(|| Content::of(&page, first));
        let output = show(&args.file_path, page, first, |next| format!("offset={next}"))?;
        Ok(Output { value, ..output })
    }
}

#[derive(Serialize, JsonSchema)]
struct Content<'a> {
    /// Unnumbered, with no final newline
    text: String,
    lines: Vec<Numbered<'a>>,
    truncated: bool,
}

#[derive(Serialize, JsonSchema)]
struct Numbered<'a> {
    number: u64,
    text: &'a str,
}

impl<'a> Content<'a> {
    fn of(page: &'a Page, first: u64) -> Self {
        let (lines, first, truncated) = match page {
            Page::File(Lines { lines, total, .. }) => {
                let next = first.saturating_add(lines.len() as u64);
                (lines, first, total.is_none_or(|total| next <= total))
            }
            Page::Directory(names) => (&names.items, 1, names.more),
        };
        let numbered = lines.iter().zip(first..).map(|(text, number)| Numbered { number, text });
        Self { text: lines.join("\n"), lines: numbered.collect(), truncated }
    }
}

/// `go_on` spells the argument that reads on from a line.
pub fn show(path: &str, page: Page, first: u64, go_on: fn(u64) -> String) -> Outcome {
    let (kind, output) = match page {
        Page::File(file) => ("file", numbered(path, &file, first, go_on)?),
        Page::Directory(names) => ("directory", listing(&names)),
    };
    let text = &output.text;
    let text = format!("<path>{path}</path>\n<type>{kind}</type>\n<content>\n{text}\n</content>");
    Ok(Output { text, ..output })
}

fn numbered(path: &str, file: &Lines, first: u64, go_on: fn(u64) -> String) -> Outcome {
    let in_lines = |count| counted(count, ["line", "lines"]);
    let next = first.saturating_add(file.lines.len() as u64);
    let last = next - 1;
    let footer = match file.total {
        Some(0) => return Ok(Output::new("(The file is empty.)", "empty")),
        Some(total) if first > total => {
            let total = in_lines(total as usize);
            return Err(ToolError::invalid_args(format!(
                "line {first} is past the end of {path}, which has {total}"
            )));
        }
        Some(total) if last >= total => format!("End of file: {}.", in_lines(total as usize)),
        Some(total) => format!("Lines {first}-{last} of {total}. Continue with {}.", go_on(next)),
        None => format!("Lines {first}-{last} of a huge file. Continue with {}.", go_on(next)),
    };
    let rows = file.lines.iter().zip(first..).map(|(line, number)| format!("{number}: {line}\n"));
    let rows: String = rows.collect();
    let note = match rows.contains(char::REPLACEMENT_CHARACTER) {
        true => " \u{fffd} may stand for bytes that are not UTF-8; edits keep them.",
        false => "",
    };
    let crlf = if file.crlf { " It has CRLF line endings." } else { "" };
    let bom = if file.bom { " It starts with a BOM." } else { "" };
    Ok(Output::new(format!("{rows}\n({footer}{crlf}{bom}{note})"), in_lines(file.lines.len())))
}

fn listing(names: &Found<String>) -> Output {
    let count = counted(names.items.len(), ["entry", "entries"]);
    let footer = if names.more { format!("Only the first {count}") } else { count.clone() };
    let rows: String = names.items.iter().map(|name| format!("{name}\n")).collect();
    Output::new(format!("{rows}\n({footer}.)"), count)
}
