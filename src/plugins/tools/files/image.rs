//! `read_image`: shows the model an image.

use std::sync::Arc;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::seams::attachments::{Attachments, file_name};
use crate::seams::fs::Fs;
use crate::seams::tools::{Access, Execution, Exposure, Outcome, Output, Tool, ToolError};

pub struct ReadImage(pub Arc<dyn Fs>);

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    /// Relative to the workspace, like docs/screen.png
    file_path: String,
}

#[async_trait]
impl Tool for ReadImage {
    const NAME: &str = "read_image";
    const DESCRIPTION: &str = "Look at a PNG, JPEG, WebP or GIF file.";
    const ACCESS: Access = Access::Read;
    /// `read` takes images too.
    const EXPOSURE: Exposure = Exposure::Unlisted;
    type Args = Args;

    fn title(args: &Args) -> String {
        args.file_path.clone()
    }

    async fn run(&self, args: Args, call: &Execution) -> Outcome {
        look(&*self.0, &args.file_path, call).await
    }
}

pub async fn look(fs: &dyn Fs, path: &str, call: &Execution) -> Outcome {
    let failed =
        |why: String| ToolError::new("FS_NOT_IMAGE", format!("{path} cannot be shown: {why}"));
    let store = call.agent().ctx().get::<dyn Attachments>();
    let store = store.ok_or_else(|| failed("the row `attachment-local` is off".to_owned()))?;
    let added = store.add_image(fs.bytes(&call.step, path).await?, file_name(path)).await;
    let image = added.map_err(|error| failed(format!("{error:#}")))?;
    let size = format!("{}x{}", image.width, image.height);
    let text = format!("<path>{path}</path>\n<type>image</type>\n<size>{size}</size>\n");
    call.scope.attach_image(image);
    Ok(Output::new(text, size))
}
