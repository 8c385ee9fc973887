//! `write`: creates a file, or replaces all of one.

use std::sync::Arc;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;

use super::change::Change;
use crate::log::Body;
use crate::seams::fs::Fs;
use crate::seams::sandbox::{JUSTIFICATION, PERMISSIONS};
use crate::seams::tools::{Access, Execution, Outcome, Tool};

pub struct Write(pub Arc<dyn Fs>);

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    file_path: String,
    content: String,
}

#[async_trait]
impl Tool for Write {
    const NAME: &str = "write";
    const DESCRIPTION: &str = "Create a file and its folders, or replace one that you have read.";
    const ACCESS: Access = Access::Write;
    /// A denial tells of these.
    const UNSENT: &[&str] = &[PERMISSIONS, JUSTIFICATION];
    type Args = Args;

    fn title(args: &Args) -> String {
        args.file_path.clone()
    }

    async fn preview(&self, args: Args, call: &Execution) -> Option<Body> {
        Change::Whole(args.content).preview(&*self.0, call, &args.file_path).await
    }

    async fn run(&self, args: Args, call: &Execution) -> Outcome {
        Change::Whole(args.content).make(&*self.0, call, &args.file_path).await
    }
}
