//! Images that messages refer to. They are stored beside the logs, under the digest of their bytes.

use anyhow::Context as _;
use async_trait::async_trait;
use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::kernel::{Context, Service};
use crate::log::Image;

#[async_trait]
pub trait Attachments: Send + Sync {
    /// `Err` says why the bytes are not a whole PNG, JPEG, WebP or GIF, or could not be stored.
    /// The result goes in a [`Block::Image`](crate::log::Block::Image).
    async fn add_image(&self, bytes: Bytes, name: Option<String>) -> anyhow::Result<Image>;

    /// The image within the limits, and the same bytes every time. It blocks.
    fn fitted(&self, image: &Image, limits: ImageLimits) -> anyhow::Result<Picture>;
}

impl Service for dyn Attachments {
    const NAME: &str = "attachments";
}

/// For an image that came in a protocol's message.
pub async fn add_base64(ctx: &Context, data: &str) -> anyhow::Result<Image> {
    let store = ctx.need::<dyn Attachments>()?;
    let bytes = BASE64_STANDARD.decode(data.trim()).context("an image's data is not base64")?;
    store.add_image(bytes.into(), None).await
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct ImageLimits {
    pub bytes: u64,
    pub pixels: u64,
    pub side: u32,
}

/// A PNG or a JPEG, the two kinds that every server takes.
pub struct Picture {
    pub media_type: &'static str,
    pub base64: String,
}

impl Picture {
    pub fn data_url(&self) -> String {
        format!("data:{};base64,{}", self.media_type, self.base64)
    }
}

pub fn is_image_name(path: &str) -> bool {
    let extension = path.rsplit_once('.').map(|(_, extension)| extension.to_ascii_lowercase());
    matches!(extension.as_deref(), Some("png" | "jpg" | "jpeg" | "webp" | "gif"))
}

/// What an image from that path is called.
pub fn file_name(path: &str) -> Option<String> {
    path.rsplit('/').next().map(str::to_owned)
}
