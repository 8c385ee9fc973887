//! Turns a patch into ordinary calls, and finds out beforehand whatever would make one of them fail.

use std::collections::HashMap;
use std::path::Path;

use serde_json::{Value, json};

use super::locate;
use super::parse::{FileChange, FilePatch, Hunk};
use crate::plugins::tools::files::admission::admit_as;
use crate::plugins::tools::files::notebook::is_notebook_name;
use crate::seams::fs::{Fs, LineChanges, LineRun, SeenFiles, is_withheld};
use crate::seams::subprocess::locate;
use crate::seams::tools::{Execution, ToolError};
use crate::support::words::shell_word;

pub struct PatchCall {
    pub tool: &'static str,
    pub arguments: Value,
    /// For a command, which prints nothing of what it did.
    pub report: Option<String>,
}

pub struct Planner<'a> {
    fs: &'a dyn Fs,
    call: &'a Execution,
    workdir: &'a Path,
    /// For the paths that earlier sections touch: whether a file will be there.
    will_exist: HashMap<String, bool>,
    pub calls: Vec<PatchCall>,
}

impl<'a> Planner<'a> {
    pub fn new(fs: &'a dyn Fs, call: &'a Execution, workdir: &'a Path) -> Self {
        Self { fs, call, workdir, will_exist: HashMap::new(), calls: Vec::new() }
    }

    pub async fn add(&mut self, file: &FilePatch) -> Result<(), ToolError> {
        let path = self.in_workdir(&file.path);
        match &file.change {
            FileChange::Add(content) => self.add_file(path, content).await,
            FileChange::Delete => self.delete_file(path).await,
            FileChange::Update { hunks, move_to } => {
                self.update_file(&path, hunks).await?;
                match move_to.as_deref().map(|target| self.in_workdir(target)) {
                    Some(target) if target != path => self.move_file(path, target).await,
                    _ => Ok(()),
                }
            }
        }
    }

    fn in_workdir(&self, path: &str) -> String {
        locate(self.workdir, path).display().to_string()
    }

    async fn exists(&self, path: &str) -> Result<bool, ToolError> {
        match self.will_exist.get(path) {
            Some(&exists) => Ok(exists),
            None => Ok(self.fs.open(self.call, path).await?.exists()),
        }
    }

    async fn add_file(&mut self, path: String, content: &str) -> Result<(), ToolError> {
        if !self.will_exist.contains_key(&path)
            && let Some(seen) = self.call.agent().ctx().get::<dyn SeenFiles>()
        {
            let file = self.fs.open(self.call, &path).await?;
            let count = file.content.split_inclusive(|byte| *byte == b'\n').count() as u64;
            let all = LineRun { before: 1..count + 1, after: 1..1, is_changed: true };
            if file.exists() {
                seen.check_overwrite(
                    self.call,
                    &file,
                    &LineChanges { runs: vec![all], is_whole: true },
                )?;
            }
        }
        let arguments = json!({ "file_path": path, "content": content });
        self.calls.push(PatchCall { tool: "write", arguments, report: None });
        self.will_exist.insert(path, true);
        Ok(())
    }

    async fn delete_file(&mut self, path: String) -> Result<(), ToolError> {
        self.admit_as_a_change(&path).await?;
        if !self.exists(&path).await? {
            return Err(ToolError::new("FS_NOT_FOUND", format!("{path} does not exist")));
        }
        let command = format!("rm -- {}", self.shell_path(&path).await?);
        self.add_command(&command, format!("Deleted {path}."));
        self.will_exist.insert(path, false);
        Ok(())
    }

    async fn update_file(&mut self, path: &str, hunks: &[Hunk]) -> Result<(), ToolError> {
        // Nothing may be learnt here from a file that a rule withholds, and a notebook's lines are
        // those of its cells. In both cases `edit` finds the place.
        let edits = if is_notebook_name(path) || is_withheld(self.call.agent(), path).await {
            hunks.iter().map(locate::as_written).collect()
        } else {
            let content = self.fs.bytes(&self.call.step, path).await?;
            let content = String::from_utf8_lossy(&content);
            // The patch quotes the file as the model saw it.
            let located = locate::edits(&self.call.agent().session().masked(&content), hunks);
            located.map_err(|problem| {
                ToolError::new("FS_EDIT_NOT_FOUND", format!("in {path}, {problem}"))
            })?
        };
        let changing = edits.into_iter().filter(|edit| edit.old != edit.new);
        let edits: Vec<Value> = changing
            .map(|edit| json!({ "old_string": edit.old, "new_string": edit.new }))
            .collect();
        if !edits.is_empty() {
            let arguments = json!({ "file_path": path, "edits": edits });
            self.calls.push(PatchCall { tool: "edit", arguments, report: None });
        }
        Ok(())
    }

    async fn move_file(&mut self, from: String, to: String) -> Result<(), ToolError> {
        self.admit_as_a_change(&from).await?;
        self.admit_as_a_change(&to).await?;
        if self.exists(&to).await? {
            let message = format!("moving {from} would replace {to}; delete that first");
            return Err(ToolError::new("FS_NOT_OBSERVED", message));
        }
        let mut command =
            format!("mv -n -- {} {}", self.shell_path(&from).await?, self.shell_path(&to).await?);
        if let Some((folder, _)) = to.rsplit_once('/')
            && Path::new(&from).parent() != Some(Path::new(folder))
        {
            command = format!("mkdir -p -- {} && {command}", self.shell_path(folder).await?);
        }
        self.add_command(&command, format!("Moved {from} to {to}."));
        self.will_exist.insert(from, false);
        self.will_exist.insert(to, true);
        Ok(())
    }

    /// The model asked for a change of a file and not for a command, so whatever guards that file
    /// from either file tool must hold.
    async fn admit_as_a_change(&self, path: &str) -> Result<(), ToolError> {
        admit_as(self.call, "write", json!({ "file_path": path, "content": "" })).await?;
        admit_as(
            self.call,
            "edit",
            json!({ "file_path": path, "old_string": "", "new_string": "" }),
        )
        .await
    }

    fn add_command(&mut self, command: &str, report: String) {
        let arguments = json!({ "command": command });
        self.calls.push(PatchCall { tool: "bash", arguments, report: Some(report) });
    }

    /// It is absolute, since a shell that lasts may be in another folder.
    async fn shell_path(&self, path: &str) -> Result<String, ToolError> {
        let agent = self.call.agent();
        let resolved = self.fs.resolve(agent, vec![locate(&agent.here(), path)]).await?;
        let absolute = resolved.first().map(|it| it.written.to_string_lossy()).unwrap_or_default();
        Ok(shell_word(&absolute).into_owned())
    }
}
