//! Long output is saved on this machine. This puts it where the model's tools can read it.

use std::path::PathBuf;
use std::sync::{Arc, LazyLock};

use regex::Regex;

use super::Remote;
use crate::kernel::Next;
use crate::seams::fs::Fs;
use crate::seams::tools::{Execution, Outcome, PostExecute};
use crate::support::file::OUTPUT_PREFIX;

/// The result waits for the copy.
const MAX_BYTES: u64 = 8 << 20;

static SAVED: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let start = std::env::temp_dir().join(OUTPUT_PREFIX);
    Regex::new(&format!("{}[[:alnum:]]+", regex::escape(start.to_str()?))).ok()
});

pub async fn carry(remote: Arc<Remote>, event: PostExecute, next: Next<PostExecute>) -> Outcome {
    let call = event.call.clone();
    let mut outcome = next.run(event).await;
    let text = match &mut outcome {
        Ok(output) => &mut output.text,
        Err(error) => &mut error.message,
    };
    let found = SAVED.iter().flat_map(|saved| saved.find_iter(text));
    for path in Vec::from_iter(found.map(|it| it.as_str().to_owned())) {
        let local = PathBuf::from(&path);
        if local.is_file() {
            let copied = call.step.cancel.run_until_cancelled(copy(&remote, &call, local)).await;
            let out_of_reach = || "a file on the user's machine, out of your reach".to_owned();
            *text = text.replace(&path, &copied.flatten().unwrap_or_else(out_of_reach));
        }
    }
    outcome
}

async fn copy(remote: &Remote, call: &Execution, local: PathBuf) -> Option<String> {
    let fs = call.agent().ctx().get::<dyn Fs>()?;
    let there = remote.temp.lock().join(local.file_name()?).to_str()?.to_owned();
    local.metadata().ok().filter(|it| it.len() <= MAX_BYTES)?;
    let content = tokio::fs::read(local).await.ok()?;
    let file = fs.open(call, &there).await.ok()?;
    if !file.exists() {
        fs.save(call, &file, content.into()).await.ok()?;
    }
    Some(there)
}
