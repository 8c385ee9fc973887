//! Adds to a failed file call what the model would otherwise spend its next step to learn.

use std::path::Path;
use std::time::Duration;

use tokio::time::timeout;

use crate::seams::fs::{Fs, Search};
use crate::seams::tools::{Execution, ToolError};

const NAMESAKES: usize = 3;
/// A model may only be asking whether a file is there, so a large tree is not searched to its end.
const SEARCH_TIME: Duration = Duration::from_millis(500);

pub async fn advised(error: ToolError, fs: &dyn Fs, call: &Execution, path: &str) -> ToolError {
    if error.code != "FS_NOT_FOUND" || call.is_from_program() {
        return error;
    }
    match namesakes(fs, call, path).await {
        Some(message) => ToolError { message, ..error },
        None => error,
    }
}

async fn namesakes(fs: &dyn Fs, call: &Execution, path: &str) -> Option<String> {
    let pattern = globset::escape(Path::new(path).file_name()?.to_str()?);
    let search = Search { pattern, limit: NAMESAKES, ..Search::default() };
    let found = timeout(SEARCH_TIME, fs.glob(call, search)).await.ok()?.ok()?.items;
    let others = found.iter().map(|other| format!("{other:?}"));
    let others = others.reduce(|all, next| format!("{all} or {next}"))?;
    Some(format!(
        "there is no such file. If you meant {others}, call {} with that file_path",
        call.name
    ))
}
