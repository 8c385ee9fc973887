//! Images that messages refer to. They are stored beside the logs, under the digest of their bytes.

use std::fmt;
use std::sync::LazyLock;

use anyhow::Context as _;
use async_trait::async_trait;
use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use regex::Regex;
use serde::{Deserialize, Serialize};

use crate::kernel::{Context, Service};
use crate::log::Image;

#[async_trait]
pub trait Attachments: Send + Sync {
    /// `Err` says why the bytes are not a whole PNG, JPEG, WebP or GIF, or could not be stored.
    /// The result goes in a [`Block::Image`](crate::log::Block::Image).
    async fn add_image(&self, bytes: Bytes, name: Option<String>) -> anyhow::Result<Image>;

    /// Keeps an image for a message that is still being written. `Err` is as for `add_image`.
    async fn hold(&self, bytes: Bytes, name: Option<String>) -> anyhow::Result<ImageMark>;

    /// The image that was held under that mark, now that its message is sent.
    async fn marked(&self, mark: ImageMark) -> anyhow::Result<Image>;

    /// The image within the limits, and the same bytes every time. It blocks.
    fn fitted(&self, image: &Image, limits: ImageLimits) -> anyhow::Result<Picture>;
}

impl Service for dyn Attachments {
    const NAME: &str = "attachments";
}

/// What stands for a pasted image in a message's text: `[image shot.png #3fa9c2d1]`. Being only text,
/// it survives the history, the editor and a rewind.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct ImageMark {
    pub name: Option<String>,
    /// The first [`Self::DIGITS`] of its digest.
    pub digest_start: String,
}

static MARK: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = format!(r"\[image (?:([^\[\]\n]+) )?#([0-9a-f]{{{}}})\]", ImageMark::DIGITS);
    Regex::new(&pattern).expect("the pattern is valid")
});

impl ImageMark {
    pub const DIGITS: usize = 8;

    /// The marks in `text`, and the text without them.
    pub fn take_from(text: &str) -> (Vec<Self>, String) {
        // Most messages have none, and then the pattern need not be compiled.
        if !text.contains("[image ") {
            return (Vec::new(), text.to_owned());
        }
        let read = |found: regex::Captures| Self {
            name: found.get(1).map(|name| name.as_str().to_owned()),
            digest_start: found[2].to_owned(),
        };
        (MARK.captures_iter(text).map(read).collect(), MARK.replace_all(text, " ").into_owned())
    }
}

impl fmt::Display for ImageMark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_unfit = |it: char| it.is_control() || "[]".contains(it);
        let name = self.name.as_ref().map(|name| name.replace(is_unfit, "_") + " ");
        write!(f, "[image {}#{}]", name.unwrap_or_default(), self.digest_start)
    }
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
