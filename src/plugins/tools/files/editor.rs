//! `str_replace_editor`: viewing and changing files in one tool.

use std::sync::Arc;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;

use super::change::{Change, Occurrences, Replacement};
use super::edit::OneEdit;
use super::page::{PAGE, Style, Viewer};
use super::{pdf, read};
use crate::kernel::{Context, NoConfig, Plugin};
use crate::log::{Activity, Body};
use crate::seams::fs::{Fs, Window};
use crate::seams::tools::{Access, Execution, Outcome, Tool, ToolError, Tools};

const VIEW_BYTES: usize = 16_000;

pub struct Editor(Arc<dyn Fs>);

impl Plugin for Editor {
    const NAME: &str = "tool-str-replace-editor";
    const ABOUT: &str = "The str_replace_editor tool";
    type Inject = (Arc<dyn Tools>, Arc<dyn Fs>);
    type Config = NoConfig;

    async fn apply(ctx: &Context, (tools, fs): Self::Inject, _: NoConfig) -> anyhow::Result<()> {
        tools.add(ctx, Arc::new(Self(fs)))
    }
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Command {
    View,
    Create,
    StrReplace,
    Insert,
}

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    command: Command,
    path: String,
    /// For create
    file_text: Option<String>,
    /// For str_replace: exact, unique text
    old_str: Option<String>,
    /// For str_replace and insert
    new_str: Option<String>,
    /// Insert after this line; 0 is the top
    insert_line: Option<usize>,
    /// [first, last] line; last may be -1
    view_range: Option<Vec<i64>>,
    replace_all: Option<bool>,
    edits: Option<Vec<OneEdit>>,
}

enum Action {
    View(Window),
    Change(Change),
}

#[async_trait]
impl Tool for Editor {
    const NAME: &str = "str_replace_editor";
    const DESCRIPTION: &str = "View a file or folder, or create or change a file.";
    const ACCESS: Access = Access::Write;
    /// They are for calls that come as `edit`.
    const UNSENT: &[&str] = &["replace_all", "edits"];
    type Args = Args;

    fn title(args: &Args) -> String {
        let verb = match args.command {
            Command::View => "view",
            Command::Create => "create",
            Command::StrReplace | Command::Insert => "edit",
        };
        format!("{verb} {}", args.path)
    }

    fn access_of(args: &Args) -> Access {
        if matches!(args.command, Command::View) { Access::Read } else { Access::Write }
    }

    async fn preview(&self, args: Args, call: &Execution) -> Option<Body> {
        match args.into_action().ok()? {
            (Action::View(_), _) => None,
            (Action::Change(change), path) => change.preview(&*self.0, call, &path).await,
        }
    }

    async fn run(&self, args: Args, call: &Execution) -> Outcome {
        match args.into_action()? {
            (Action::View(window), path) => {
                let style =
                    Style { is_numbered: true, go_on: |next| format!("view_range=[{next}, -1]") };
                let viewer = Viewer { fs: &*self.0, call, path: &path, window, style };
                Ok(read::view(&viewer, &pdf::ALL_PAGES).await?.with_activity(Activity::Read))
            }
            (Action::Change(change), path) => change.make(&*self.0, call, &path).await,
        }
    }
}

impl Args {
    fn into_action(self) -> Result<(Action, String), ToolError> {
        let needs = |name| ToolError::invalid_args(format!("this command needs `{name}`"));
        let action = match self.command {
            Command::View => Action::View(window(&self.view_range.unwrap_or_default())?),
            Command::Create => {
                Action::Change(Change::Whole(self.file_text.ok_or_else(|| needs("file_text"))?))
            }
            Command::StrReplace => {
                let edits = self.edits.into_iter().flatten();
                let mut replacements: Vec<_> = edits.map(OneEdit::into_replacement).collect();
                if !replacements.is_empty() && (self.old_str.is_some() || self.new_str.is_some()) {
                    return Err(ToolError::invalid_args("give either `edits` or `old_str`"));
                }
                if replacements.is_empty() {
                    let which = match self.replace_all {
                        Some(true) => Occurrences::All,
                        _ => Occurrences::Only { otherwise: "" },
                    };
                    let old = self.old_str.ok_or_else(|| needs("old_str"))?;
                    let new = self.new_str.unwrap_or_default();
                    replacements.push(Replacement { old, new, which });
                }
                Action::Change(Change::Replace(replacements))
            }
            Command::Insert => Action::Change(Change::Insert {
                after: self.insert_line.ok_or_else(|| needs("insert_line"))?,
                text: self.new_str.ok_or_else(|| needs("new_str"))?,
            }),
        };
        Ok((action, self.path))
    }
}

fn window(range: &[i64]) -> Result<Window, ToolError> {
    let first = range.first().map_or(1, |first| *first.max(&1));
    let lines = match *range {
        [] | [_] | [_, -1] => PAGE.lines,
        [_, last] if last >= first => last.abs_diff(first) + 1,
        _ => {
            let advice = "view_range is [first, last], like [10, 40]; last may be -1 for the end";
            return Err(ToolError::invalid_args(advice));
        }
    };
    Ok(Window { first: first.unsigned_abs(), lines, bytes: VIEW_BYTES, ..PAGE })
}
