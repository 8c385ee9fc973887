//! `read` for a program, which gets the text byte for byte or an error, and never a part unasked.

use schemars::JsonSchema;
use serde::Serialize;

use super::page::{listing, past_the_end};
use super::pdf;
use crate::plugins::tools::counted;
use crate::seams::fs::{Excerpt, Fs, Page, Rest, SeenFiles, Window};
use crate::seams::tools::{Execution, Outcome, Output, ToolError};

const MOST_LINES: u64 = 200_000;
const MOST_BYTES: usize = 4 << 20;

#[derive(Serialize, JsonSchema)]
pub struct Content<'a> {
    /// Byte for byte
    text: &'a str,
    lines: Vec<NumberedLine<'a>>,
    /// `limit` left more to read
    truncated: bool,
}

#[derive(Serialize, JsonSchema)]
struct NumberedLine<'a> {
    number: u64,
    text: &'a str,
}

pub async fn read(
    fs: &dyn Fs,
    call: &Execution,
    path: &str,
    first: u64,
    limit: Option<u64>,
    pages: &pdf::Pages,
) -> Outcome {
    let lines = limit.unwrap_or(MOST_LINES).min(MOST_LINES);
    let window = Window { first, lines, bytes: MOST_BYTES, width: MOST_BYTES, verbatim: true };
    let (excerpt, stamp) = match fs.read(call, path, window).await {
        Ok(Page::File(file)) => (file.excerpt, Some(file.stamp)),
        Ok(Page::Directory(names)) if names.more => {
            let message = format!("{path} has too many entries to list; use glob");
            return Err(ToolError::new("FS_TOO_LARGE", message));
        }
        Ok(Page::Directory(names)) => {
            let content = Content {
                text: &names.items.join("\n"),
                lines: numbered(&names.items, 1),
                truncated: false,
            };
            return Ok(Output { value: call.value(|| content), ..listing(&names) });
        }
        Err(error) => {
            let Some(text) = pdf::text_instead(&error, call, path, pages).await else {
                return Err(error);
            };
            (window.take(&mut text.as_bytes(), Rest::Count).map_err(|_| error)?, None)
        }
    };
    check_whole(&excerpt, path, limit)?;
    if let Some(stamp) = stamp
        && let Some(seen) = call.agent().ctx().get::<dyn SeenFiles>()
    {
        seen.note_read(call, &stamp, &excerpt);
    }
    let text = excerpt.lines.concat();
    let value = call.value(|| Content {
        text: &text,
        lines: numbered(&excerpt.lines, first),
        truncated: !excerpt.reaches_the_end(),
    });
    Ok(Output { value, ..Output::new(text, counted(excerpt.lines.len(), ["line", "lines"])) })
}

fn check_whole(excerpt: &Excerpt, path: &str, limit: Option<u64>) -> Result<(), ToolError> {
    if let Some(total) = excerpt.total.filter(|total| excerpt.first > (*total).max(1)) {
        return Err(past_the_end(path, excerpt.first, total));
    }
    let is_as_asked = excerpt.reaches_the_end() || limit == Some(excerpt.lines.len() as u64);
    if is_as_asked && excerpt.cut.is_empty() {
        return Ok(());
    }
    let message = format!(
        "{path} is too large: a program reads up to {MOST_LINES} lines or {} MiB at once. \
        Read it in parts with offset and limit, or use bash",
        MOST_BYTES >> 20
    );
    Err(ToolError::new("FS_TOO_LARGE", message))
}

fn numbered(lines: &[String], first: u64) -> Vec<NumberedLine<'_>> {
    let mut numbered = Vec::with_capacity(lines.len());
    for (line, number) in lines.iter().zip(first..) {
        let text = line.strip_suffix("\r\n").or(line.strip_suffix('\n')).unwrap_or(line);
        numbered.push(NumberedLine { number, text });
    }
    numbered
}
