//! Adds to a failed file call what the model would otherwise spend its next step to learn.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use serde_json::json;
use tokio::time::timeout;

use super::read::Read;
use crate::seams::fs::{Fs, Search};
use crate::seams::tools::{Execution, Tool, ToolError, Tools};
use crate::session::ToolCall;

const SHOWN_LINES: u64 = 200;
const NAMESAKES: usize = 3;
/// A model may only be asking whether a file is there, so a large tree is not searched to its end.
const SEARCH_TIME: Duration = Duration::from_millis(500);

pub async fn advised(error: ToolError, fs: &dyn Fs, call: &Execution, path: &str) -> ToolError {
    let message = match error.code {
        _ if call.is_from_program() => None,
        "FS_NOT_FOUND" => namesakes(fs, call, path).await,
        "FS_NOT_OBSERVED" => first_page(call, path).await,
        _ => None,
    };
    ToolError { message: message.unwrap_or(error.message), ..error }
}

async fn namesakes(fs: &dyn Fs, call: &Execution, path: &str) -> Option<String> {
    let pattern = globset::escape(Path::new(path).file_name()?.to_str()?);
    let search = Search { pattern, path: None, include: None, limit: NAMESAKES, names_only: false };
    let found = timeout(SEARCH_TIME, fs.glob(call, search)).await.ok()?.ok()?.items;
    let (tool, others) = (&call.name, found.iter().map(|it| format!("{it:?}")));
    let others = others.reduce(|all, next| format!("{all} or {next}"))?;
    Some(format!("there is no such file. If you meant {others}, call {tool} with that file_path"))
}

/// Through the pipeline, so that the rules and hooks on reading hold.
async fn first_page(call: &Execution, path: &str) -> Option<String> {
    let tools = call.agent().ctx().get::<dyn Tools>()?;
    let arguments = json!({"file_path": path, "limit": SHOWN_LINES}).to_string();
    let read = ToolCall { id: call.call_id.clone(), name: Read::NAME.to_owned(), arguments };
    let page = tools.execute(Arc::new(tools.resolve(&call.step, &read))).await.ok()?.text;
    Some(format!(
        "nothing was changed, since you had not read {path}. Here it is:\n{page}\n\
        Now call edit again, with an old_string that is copied from these lines"
    ))
}
