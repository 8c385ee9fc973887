//! The text of a PDF, from poppler's `pdftotext` where the machine has it.

use std::ops::RangeInclusive;
use std::time::Duration;

use tokio::time::timeout;

use crate::seams::fs::Fs;
use crate::seams::helper_program;
use crate::seams::subprocess::locate;
use crate::seams::tools::{Execution, ToolError};

const TIME_LIMIT: Duration = Duration::from_secs(30);
const PAGE_BREAK: char = '\u{c}';

pub type Pages = RangeInclusive<usize>;
pub const ALL_PAGES: Pages = 1..=usize::MAX;

/// From `3` or `3-5`.
pub fn parse_pages(text: &str, path: &str) -> Result<Pages, ToolError> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    match (first.trim().parse(), last.trim().parse()) {
        (Ok(first), Ok(last)) if is_pdf_name(path) => Ok(first..=last),
        _ => Err(ToolError::invalid_args("`pages` is for a PDF, and is like 3 or 3-5")),
    }
}

fn is_pdf_name(path: &str) -> bool {
    path.to_lowercase().ends_with(".pdf")
}

/// For a file that `read` has refused with `error`. Without the text, that error says how to get it.
pub async fn text_instead(
    error: &ToolError,
    call: &Execution,
    path: &str,
    pages: &Pages,
) -> Option<String> {
    if error.code != "FS_NOT_TEXT" || !is_pdf_name(path) {
        return None;
    }
    let agent = call.agent();
    let fs = agent.ctx().get::<dyn Fs>()?;
    let file = fs.resolve(agent, vec![locate(&agent.here(), path)]).await.ok()?.pop()?.real;
    let args = ["-layout", "-enc", "UTF-8", file.to_str()?, "-"];
    let converting = timeout(TIME_LIMIT, helper_program::output(agent, "pdftotext", &args));
    let printed = call.step.cancel.run_until_cancelled(converting).await?.ok()??;
    Some(with_page_numbers(&String::from_utf8_lossy(&printed), pages))
}

fn with_page_numbers(text: &str, wanted: &Pages) -> String {
    if text.trim().is_empty() {
        return "(This PDF has no text, as in a scan. To look at its pages, make images of them \
            with `pdftoppm -png` in bash, and read those.)"
            .to_owned();
    }
    let pages = text.split_terminator(PAGE_BREAK).zip(1..);
    let shown = pages.clone().filter(|(_, number)| wanted.contains(number));
    let shown: String =
        shown.map(|(page, number)| format!("[page {number}]\n{}\n", page.trim_end())).collect();
    if shown.is_empty() { format!("(The last page is {}.)", pages.count()) } else { shown }
}
