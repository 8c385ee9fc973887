//! Words a page of lines, or a folder's names, for the model.

use std::fmt::Write;

use crate::log::CallId;
use crate::plugins::tools::counted;
use crate::seams::fs::{Excerpt, Found, Fs, Lines, Page, Rest, SeenFiles, Window};
use crate::seams::tools::{Execution, Outcome, Output, ToolError};

/// The most that one page holds.
pub const PAGE: Window =
    Window { first: 1, lines: 2000, bytes: 51_200, width: 2000, verbatim: false };

const UNCHANGED: &str = "(Unchanged since you last read it.)";

#[derive(Clone, Copy)]
pub struct Style {
    /// Numbers add about a quarter to the tokens of code, and an edit must leave them out.
    pub is_numbered: bool,
    /// Spells the argument that reads on from a line.
    pub go_on: fn(u64) -> String,
}

/// One call's look at one path.
pub struct Viewer<'a> {
    pub fs: &'a dyn Fs,
    pub call: &'a Execution,
    pub path: &'a str,
    pub window: Window,
    pub style: Style,
}

impl Viewer<'_> {
    pub fn show(&self, page: Page) -> Outcome {
        let file = match page {
            Page::File(file) => file,
            Page::Directory(names) => return Ok(listing(&names)),
        };
        let output = self.word(&file.excerpt, &remarks(&file))?;
        let Some(seen) = self.call.agent().ctx().get::<dyn SeenFiles>() else { return Ok(output) };
        let readers = seen.readers(self.call, &file.stamp);
        seen.note_read(self.call, &file.stamp, &file.excerpt);
        let rows = rows(&file.excerpt, self.style.is_numbered);
        if self.is_in_context(&rows, &readers) {
            let position = self.position(&file.excerpt).map(|it| format!("\n({it})"));
            let text = format!("{UNCHANGED}{}", position.unwrap_or_default());
            return Ok(Output::new(text, "unchanged"));
        }
        Ok(output)
    }

    /// For text that was made from the file. Its lines are not the file's, so none counts as seen.
    pub fn show_derived(&self, text: &str) -> Outcome {
        let excerpt = self.window.take(&mut text.as_bytes(), Rest::Count);
        let excerpt = excerpt.map_err(|error| ToolError::new("FS_IO_ERROR", error.to_string()))?;
        let output = self.word(&excerpt, &[])?;
        if output.text.len() > UNCHANGED.len() && self.last_shown().as_ref() == Some(&output.text) {
            return Ok(Output::new(UNCHANGED, "unchanged"));
        }
        Ok(output)
    }

    /// The newest result in the context, of a call that names the path, that says more than "unchanged".
    fn last_shown(&self) -> Option<String> {
        self.call.agent().session().history(|history| {
            let calls = history.messages().flat_map(|message| message.calls());
            let naming = calls.filter(|call| call.arguments.contains(self.path));
            let ids: Vec<&CallId> = naming.map(|call| &call.id).collect();
            let results = history.messages().rev().filter_map(|message| message.result());
            let own = results.filter(|result| ids.contains(&&result.tool_call_id));
            own.map(|result| result.text()).find(|text| text != UNCHANGED)
        })
    }

    /// Whether the model still has these rows, in the result of one of `readers`. Compaction may
    /// have shortened the result, or taken it away.
    fn is_in_context(&self, rows: &str, readers: &[CallId]) -> bool {
        if readers.is_empty() || rows.len() <= UNCHANGED.len() || self.call.is_from_program() {
            return false;
        }
        self.call.agent().session().history(|history| {
            let mut results = history.messages().filter_map(|message| message.result());
            results.any(|result| {
                readers.contains(&result.tool_call_id) && result.text().contains(rows)
            })
        })
    }

    fn word(&self, excerpt: &Excerpt, remarks: &[&str]) -> Outcome {
        match excerpt.total {
            Some(0) => return Ok(Output::new("(The file is empty.)", "empty")),
            Some(total) if excerpt.first > total => {
                return Err(past_the_end(self.path, excerpt.first, total));
            }
            _ => {}
        }
        let mut text = rows(excerpt, self.style.is_numbered);
        let position = self.position(excerpt);
        let footer: Vec<&str> =
            position.as_deref().into_iter().chain(remarks.iter().copied()).collect();
        if !footer.is_empty() {
            text += &format!("\n({})", footer.join(" "));
        }
        Ok(Output::new(text, counted(excerpt.lines.len(), ["line", "lines"])))
    }

    /// `None` for a whole file.
    fn position(&self, excerpt: &Excerpt) -> Option<String> {
        if excerpt.first == 1 && excerpt.reaches_the_end() {
            return None;
        }
        let numbers = excerpt.numbers();
        let total = excerpt.total.map_or("a huge file".to_owned(), |total| total.to_string());
        let mut position = format!("Lines {}-{} of {total}.", numbers.start, numbers.end - 1);
        let is_as_asked =
            excerpt.lines.len() as u64 == self.window.lines && self.window.lines < PAGE.lines;
        if !excerpt.reaches_the_end() && !is_as_asked {
            position += &format!(" Continue with {}.", (self.style.go_on)(numbers.end));
        }
        Some(position)
    }
}

pub fn past_the_end(path: &str, line: u64, total: u64) -> ToolError {
    let total = counted(total as usize, ["line", "lines"]);
    ToolError::invalid_args(format!("line {line} is past the end of {path}, which has {total}"))
}

pub fn rows(excerpt: &Excerpt, is_numbered: bool) -> String {
    let mut rows = String::new();
    for (line, number) in excerpt.lines.iter().zip(excerpt.numbers()) {
        if is_numbered {
            // Writing to a string cannot fail.
            let _ = write!(rows, "{number}: ");
        }
        rows.push_str(line);
        rows.push('\n');
    }
    rows
}

fn remarks(file: &Lines) -> Vec<&'static str> {
    let mut remarks = Vec::new();
    if file.crlf {
        remarks.push("It has CRLF line endings.");
    }
    if file.bom {
        remarks.push("It starts with a BOM.");
    }
    if file.excerpt.lines.iter().any(|line| line.contains(char::REPLACEMENT_CHARACTER)) {
        remarks.push("\u{fffd} may stand for bytes that are not UTF-8; edits keep them.");
    }
    remarks
}

pub fn listing(names: &Found<String>) -> Output {
    let count = counted(names.items.len(), ["entry", "entries"]);
    let footer =
        if names.more { format!("Only the first {count}") } else { format!("A folder of {count}") };
    let rows: String = names.items.iter().map(|name| format!("{name}\n")).collect();
    Output::new(format!("{rows}\n({footer}.)"), count)
}
