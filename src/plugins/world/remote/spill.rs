//! Long output is saved on this machine. This puts it where the model's tools can read it.

use std::path::Path;
use std::sync::{Arc, LazyLock};

use regex::Regex;
use tokio::io::AsyncWriteExt;

use super::Remote;
use crate::kernel::Next;
use crate::seams::tools::{Outcome, PostExecute, text_mut};
use crate::support::saved_output::{self, PREFIX};

/// The result waits for the copy.
const MAX_BYTES: u64 = 8 << 20;

static SAVED: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let start = saved_output::folder().join(PREFIX);
    Regex::new(&format!("{}[[:alnum:]]+", regex::escape(start.to_str()?))).ok()
});

pub async fn carry(remote: Arc<Remote>, event: PostExecute, next: Next<PostExecute>) -> Outcome {
    let call = event.call.clone();
    let mut outcome = next.run(event).await;
    let text = text_mut(&mut outcome);
    let found = SAVED.iter().flat_map(|saved| saved.find_iter(text));
    for path in Vec::from_iter(found.map(|it| it.as_str().to_owned())) {
        if Path::new(&path).is_file() {
            let copied = call.step.cancel.run_until_cancelled(copy(&remote, &path)).await;
            let out_of_reach = || "a file on the user's machine, out of your reach".to_owned();
            *text = text.replace(&path, &copied.flatten().unwrap_or_else(out_of_reach));
        }
    }
    outcome
}

/// Like the file here, it is written by `dsh` and not by the model, so the mode does not matter.
async fn copy(remote: &Remote, path: &str) -> Option<String> {
    if let Some(there) = remote.carried.lock().get(path) {
        return Some(there.clone());
    }
    let local = Path::new(path);
    local.metadata().ok().filter(|it| it.len() <= MAX_BYTES)?;
    let content = tokio::fs::read(local).await.ok()?;
    let (name, size) = (local.file_name()?.to_str()?, content.len().to_string());
    let (mut link, mut answer) = remote.shell.ask(&["keep", name, &size]).await.ok()?;
    if answer == "ready" {
        link.stream.write_all(&content).await.ok()?;
        answer = link.answer().await.ok()?;
    }
    link.close().await;
    let there = answer.strip_prefix("kept ")?;
    remote.carried.lock().insert(path.to_owned(), there.to_owned());
    Some(there.to_owned())
}
