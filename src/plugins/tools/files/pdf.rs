//! The text of a PDF, from poppler's `pdftotext` where the machine has it.

use std::time::Duration;

use tokio::time::timeout;

use crate::seams::fs::Fs;
use crate::seams::helper_program;
use crate::seams::subprocess::locate;
use crate::seams::tools::{Execution, ToolError};

const TIME_LIMIT: Duration = Duration::from_secs(30);
const PAGE_BREAK: char = '\u{c}';

/// For a file that `read` has refused with `error`. Without the text, that error says how to get it.
pub async fn text_instead(error: &ToolError, call: &Execution, path: &str) -> Option<String> {
    if error.code != "FS_NOT_TEXT" || !path.to_lowercase().ends_with(".pdf") {
        return None;
    }
    let agent = call.agent();
    let fs = agent.ctx().get::<dyn Fs>()?;
    let file = fs.resolve(agent, vec![locate(&agent.here(), path)]).await.ok()?.pop()?.real;
    let args = ["-layout", "-enc", "UTF-8", file.to_str()?, "-"];
    let converting = timeout(TIME_LIMIT, helper_program::output(agent, "pdftotext", &args));
    let printed = call.step.cancel.run_until_cancelled(converting).await?.ok()??;
    Some(with_page_numbers(&String::from_utf8_lossy(&printed)))
}

fn with_page_numbers(text: &str) -> String {
    if text.trim().is_empty() {
        return "(This PDF has no text, as in a scan. To look at its pages, make images of them \
            with `pdftoppm -png` in bash, and read those.)"
            .to_owned();
    }
    let pages = text.split_terminator(PAGE_BREAK).zip(1..);
    pages.map(|(page, number)| format!("[page {number}]\n{}\n", page.trim_end())).collect()
}
