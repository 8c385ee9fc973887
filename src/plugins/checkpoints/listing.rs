//! Reads what git says about the differences between two trees.

use std::sync::Arc;

use anyhow::{Context as _, bail};
use async_trait::async_trait;

use super::git::{Git, GitOutput, spelled};
use crate::seams::changes::{ChangeKind, FileChange, LineCounts, Patch};
use crate::seams::checkpoints::TreeId;

impl Git {
    pub async fn list(&self, from: &TreeId, to: &TreeId) -> anyhow::Result<Vec<FileChange>> {
        if from == to {
            return Ok(Vec::new());
        }
        let GitOutput { bytes, cut: false } = self.run(&["list", from, to]).await? else {
            bail!("too many files have changed");
        };
        let listing = spelled(&bytes);
        let entries = parse(&listing).context("git's list of changes cannot be read")?;
        let git = Arc::new(self.clone());
        let change = |ChangedPath { path, kind, lines, modes, blobs }| {
            let patch = Blobs {
                git: git.clone(),
                modes: modes.map(str::to_owned),
                ids: lines.map(|_| blobs.map(str::to_owned)),
            };
            FileChange { path: path.to_owned(), kind, lines, patches: vec![Arc::new(patch)] }
        };
        Ok(entries.into_iter().map(change).collect())
    }

    /// Those of `paths` that git passes over: ignored, in a submodule, or outside the folder.
    pub async fn unseen(&self, paths: &[&str]) -> anyhow::Result<Vec<String>> {
        if paths.is_empty() {
            return Ok(Vec::new());
        }
        let GitOutput { bytes, .. } = self.run(&[&["unseen"], paths].concat()).await?;
        Ok(spelled(&bytes).split_terminator('\0').map(str::to_owned).collect())
    }
}

struct Blobs {
    git: Arc<Git>,
    modes: [String; 2],
    /// `None` unless they are text.
    ids: Option<[String; 2]>,
}

#[async_trait]
impl Patch for Blobs {
    async fn unified(&self) -> anyhow::Result<String> {
        let mut unified = match self.modes.each_ref().map(String::as_str) {
            ["100644", "100755"] => "\\ Made executable\n",
            ["100755", "100644"] => "\\ No longer executable\n",
            [_, "120000"] => "\\ A symbolic link\n",
            _ => "",
        }
        .to_owned();
        let Some([old, new]) = &self.ids else {
            return Ok(unified + "\\ Binary, or too large to compare\n");
        };
        let GitOutput { bytes, cut } = self.git.run(&["show", old, new]).await?;
        let text = spelled(&bytes);
        unified.push_str(text.find("\n@@").map_or("", |header| &text[header + 1..]));
        if cut {
            unified.push_str("\n\\ The rest is too long to show\n");
        }
        Ok(unified)
    }
}

struct ChangedPath<'a> {
    path: &'a str,
    kind: ChangeKind,
    lines: Option<LineCounts>,
    modes: [&'a str; 2],
    blobs: [&'a str; 2],
}

/// Reads `diff-tree -z --raw --numstat`: a record for each file, and then the counts of each.
fn parse(listing: &str) -> Option<Vec<ChangedPath<'_>>> {
    let mut fields = listing.split_terminator('\0').peekable();
    let mut entries = Vec::new();
    while let Some(record) = fields.next_if(|field| field.starts_with(':')) {
        let [old_mode, new_mode, old, new, status] =
            record[1..].split(' ').collect::<Vec<_>>().try_into().ok()?;
        let kind = match status.chars().next()? {
            'A' => ChangeKind::Added,
            'D' => ChangeKind::Deleted,
            'R' => ChangeKind::Renamed { from: fields.next()?.to_owned() },
            _ => ChangeKind::Modified,
        };
        let (path, modes, blobs) = (fields.next()?, [old_mode, new_mode], [old, new]);
        entries.push(ChangedPath { path, kind, lines: None, modes, blobs });
    }
    for entry in &mut entries {
        let mut counts = fields.next()?.split('\t').map(|count| count.parse().ok());
        entry.lines = counts
            .next()?
            .zip(counts.next()?)
            .map(|(added, removed)| LineCounts { added, removed });
        if matches!(entry.kind, ChangeKind::Renamed { .. }) {
            // The two names come again.
            fields.nth(1)?;
        }
    }
    Some(entries)
}
