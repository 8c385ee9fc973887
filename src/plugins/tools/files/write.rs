//! `write` and `edit`.

use std::sync::Arc;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;

use super::advice::advised;
use super::change::{Change, Occurrences};
use crate::seams::fs::Fs;
use crate::seams::tools::{Access, Execution, Outcome, Tool};
use crate::session::Body;

pub struct Write(pub Arc<dyn Fs>);

#[derive(Deserialize, JsonSchema)]
pub struct WriteArgs {
    /// Relative to the workspace
    #[serde(alias = "path")]
    file_path: String,
    content: String,
}

#[async_trait]
impl Tool for Write {
    const NAME: &str = "write";
    const DESCRIPTION: &str =
        "Create a file and its folders, or replace a file that you have read.";
    const ACCESS: Access = Access::Write;
    type Args = WriteArgs;

    fn title(args: &WriteArgs) -> String {
        args.file_path.clone()
    }

    async fn preview(&self, args: WriteArgs, call: &Execution) -> Option<Body> {
        Change::Whole(args.content).preview(&*self.0, call, &args.file_path).await
    }

    async fn run(&self, args: WriteArgs, call: &Execution) -> Outcome {
        Change::Whole(args.content).make(&*self.0, call, &args.file_path).await
    }
}

pub struct Edit(pub Arc<dyn Fs>);

#[derive(Deserialize, JsonSchema)]
pub struct EditArgs {
    /// Relative to the workspace
    #[serde(alias = "path")]
    file_path: String,
    /// The code that is wrong, copied exactly, without line numbers
    old_string: String,
    new_string: String,
    replace_all: Option<bool>,
}

impl EditArgs {
    fn into_change(self) -> (Change, String) {
        let which = match self.replace_all {
            Some(true) => Occurrences::All,
            _ => Occurrences::Only { otherwise: ", or set replace_all" },
        };
        (Change::Replace { old: self.old_string, new: self.new_string, which }, self.file_path)
    }
}

#[async_trait]
impl Tool for Edit {
    const NAME: &str = "edit";
    const DESCRIPTION: &str =
        "Replace text in a file that you have read. old_string must be unique, unless replace_all.";
    const ACCESS: Access = Access::Write;
    type Args = EditArgs;

    fn title(args: &EditArgs) -> String {
        args.file_path.clone()
    }

    async fn preview(&self, args: EditArgs, call: &Execution) -> Option<Body> {
        let (change, path) = args.into_change();
        change.preview(&*self.0, call, &path).await
    }

    async fn run(&self, args: EditArgs, call: &Execution) -> Outcome {
        let (change, path) = args.into_change();
        match change.make(&*self.0, call, &path).await {
            Err(error) => Err(advised(error, &*self.0, call, &path).await),
            made => made,
        }
    }
}
