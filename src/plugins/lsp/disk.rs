//! Tells a server what commands have done to the files that it does not have open.
//!
//! pyright watches no folder, so it would miss a use in a file that `git mv` or a generator made.

use std::collections::HashSet;
use std::path::PathBuf;
use std::time::Duration;

use gen_lsp_types::FileChangeType;
use tokio::time::timeout;

use super::client::Client;
use super::document::MOST_BYTES;
use crate::seams::fs::{Fs, GrepOptions, Search};
use crate::seams::tools::{Execution, ToolError};

const MOST_FILES: usize = 50_000;

pub struct DiskCheck<'a> {
    pub fs: &'a dyn Fs,
    pub call: &'a Execution,
    pub client: &'a Client,
    /// The server has only now started, so it is reading the disk as it is.
    pub is_new_server: bool,
}

impl DiskCheck<'_> {
    /// Before a question about `symbol`. Says whether the server took it all in within `limit`.
    pub async fn catch_up(&self, symbol: &str, limit: Duration) -> Result<bool, ToolError> {
        let all = self.files_with(r"\S").await?;
        let earlier = self.client.files_on_disk.lock().replace(all.clone());
        if self.is_new_server {
            return Ok(true);
        }
        let mut mentioning = HashSet::new();
        if !symbol.is_empty() {
            mentioning = self.files_with(&regex::escape(symbol)).await?;
        }
        // With no earlier list, any file that matters may be new.
        let earlier = earlier.unwrap_or_else(|| &all - &mentioning);
        let open = self.client.shared.shown.lock().clone();
        let is_closed = |path: &&PathBuf| !open.contains(&*path.to_string_lossy());
        let created = Vec::from_iter(all.difference(&earlier).filter(is_closed));
        let maybe_changed = mentioning.intersection(&earlier).filter(is_closed);
        self.client.announce(earlier.difference(&all), FileChangeType::Deleted);
        self.client.announce(maybe_changed, FileChangeType::Changed);
        self.client.announce(created.iter().copied(), FileChangeType::Created);

        // It lists the files again in its own time, and checks none until it has.
        let Some(sample) = created.first().map(|path| path.to_string_lossy()) else {
            return Ok(true);
        };
        let content = self.fs.bytes(&self.call.step, &sample).await?;
        let content = &content[..content.len().min(MOST_BYTES)];
        let checked = timeout(limit, self.client.errors_in(&sample, content)).await;
        Ok(checked.is_ok_and(|errors| errors.is_some()))
    }

    /// The workspace's files of the server's languages that have a match.
    async fn files_with(&self, pattern: &str) -> Result<HashSet<PathBuf>, ToolError> {
        let written = self.client.spec.extension_to_language.keys();
        let extensions = Vec::from_iter(written.map(|it| it.trim_start_matches(['*', '.'])));
        let include = Some(format!("*.{{{}}}", extensions.join(",")));
        let agent = self.call.agent();
        let search = Search {
            pattern: pattern.to_owned(),
            path: Some(agent.cwd().to_string_lossy().into_owned()),
            limit: MOST_FILES,
            grep: GrepOptions { include, names_only: true, ..GrepOptions::default() },
        };
        let found = self.fs.grep(self.call, search).await?;
        Ok(found.items.iter().map(|it| agent.here().join(&it.path)).collect())
    }
}

/// The name at that place, counted from 0 as the protocol does. Empty if there is none.
pub fn symbol_at(content: &[u8], line: u32, character: u32) -> String {
    let text = String::from_utf8_lossy(content);
    let line = text.lines().nth(line as usize).unwrap_or_default();
    let mut end = 0;
    let mut words = line.split_inclusive(|c: char| !c.is_alphanumeric() && c != '_');
    let word = words.find(|word| {
        end += word.encode_utf16().count();
        end > character as usize
    });
    word.unwrap_or_default().trim_end_matches(|c: char| !c.is_alphanumeric() && c != '_').to_owned()
}
