//! The file tools: `read`, `read_image`, `write` and `edit`, and Minimal's one editor made of the
//! same parts.

mod admission;
mod advice;
mod change;
mod edit;
mod editor;
mod image;
mod notebook;
mod page;
mod patch;
mod pdf;
mod read;
mod verbatim;
mod write;

use std::sync::Arc;

pub use self::editor::Editor;
pub use self::patch::ApplyPatch;
use crate::kernel::{Context, NoConfig, Plugin};
use crate::seams::fs::Fs;
use crate::seams::tools::Tools;

pub struct FileTools;

impl Plugin for FileTools {
    const NAME: &str = "tool-fs";
    const ABOUT: &str = "The read, read_image, write and edit tools";
    type Inject = (Arc<dyn Tools>, Arc<dyn Fs>);
    type Config = NoConfig;

    async fn apply(ctx: &Context, (tools, fs): Self::Inject, _: NoConfig) -> anyhow::Result<()> {
        tools.add(ctx, Arc::new(read::Read(fs.clone())))?;
        tools.add(ctx, Arc::new(image::ReadImage(fs.clone())))?;
        tools.add(ctx, Arc::new(write::Write(fs.clone())))?;
        tools.add(ctx, Arc::new(edit::Edit(fs)))
    }
}
