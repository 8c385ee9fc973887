//! `read`: a page of a file, a notebook or a PDF, or the names in a folder.

use std::sync::Arc;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;

use super::advice::advised;
use super::page::{PAGE, Style, Viewer};
use super::{image, notebook, pdf, verbatim};
use crate::log::Activity;
use crate::seams::attachments::is_image_name;
use crate::seams::fs::{Fs, Window};
use crate::seams::tools::{Access, Execution, Outcome, Tool, schema_of};

pub struct Read(pub Arc<dyn Fs>);

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    file_path: String,
    /// First line, from 1
    offset: Option<u64>,
    limit: Option<u64>,
    line_numbers: Option<bool>,
    pages: Option<String>,
}

#[async_trait]
impl Tool for Read {
    const NAME: &str = "read";
    const DESCRIPTION: &str = "Read a file, image, notebook or PDF, or list a folder.";
    const ACCESS: Access = Access::Read;
    const UNSENT: &[&str] = &["pages"];
    type Args = Args;

    fn title(args: &Args) -> String {
        args.file_path.clone()
    }

    fn returns() -> Option<serde_json::Value> {
        Some(schema_of::<verbatim::Content>())
    }

    async fn run(&self, args: Args, call: &Execution) -> Outcome {
        let fs = &*self.0;
        let path = &args.file_path;
        if is_image_name(path) {
            return Ok(image::look(fs, path, call).await?.with_activity(Activity::Read));
        }
        let first = args.offset.unwrap_or(1).max(1);
        let limit = args.limit.filter(|limit| *limit > 0);
        let pages = match args.pages.filter(|pages| !pages.is_empty()) {
            Some(pages) => pdf::parse_pages(&pages, path)?,
            None => pdf::ALL_PAGES,
        };
        let outcome = if call.is_from_program() {
            verbatim::read(fs, call, path, first, limit, &pages).await
        } else {
            let window =
                Window { first, lines: limit.unwrap_or(PAGE.lines).min(PAGE.lines), ..PAGE };
            let style = Style {
                is_numbered: args.line_numbers.unwrap_or(false),
                go_on: |next| format!("offset={next}"),
            };
            view(&Viewer { fs, call, path, window, style }, &pages).await
        };
        match outcome {
            Err(error) => Err(advised(error, fs, call, path).await),
            Ok(shown) => Ok(shown.with_activity(Activity::Read)),
        }
    }
}

/// Shows the model a file in the form that suits its kind.
pub async fn view(viewer: &Viewer<'_>, pages: &pdf::Pages) -> Outcome {
    let page = match viewer.fs.read(viewer.call, viewer.path, viewer.window).await {
        Ok(page) => page,
        Err(error) => {
            return match pdf::text_instead(&error, viewer.call, viewer.path, pages).await {
                Some(text) => viewer.show_derived(&text),
                None => Err(error),
            };
        }
    };
    if notebook::is_notebook_name(viewer.path)
        && let Ok(content) = viewer.fs.bytes(&viewer.call.step, viewer.path).await
        && let Some(cells) = notebook::render(&content)
    {
        return viewer.show_derived(&cells);
    }
    viewer.show(page)
}
