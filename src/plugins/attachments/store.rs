//! Keeps images under `$DSH_HOME/attachments/v1`, each once, with the smaller copies that were sent.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Context as _;
use async_trait::async_trait;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use bytes::Bytes;
use image::ImageFormat;
use ring::digest::{SHA256, digest};

use super::raster::{self, Decoded};
use crate::kernel::{Context, NoConfig, Plugin, Service};
use crate::log::Image;
use crate::seams::attachments::{Attachments, ImageLimits, Picture};
use crate::seams::launch::Launch;
use crate::seams::retention::{Belonging, Deleted};
use crate::support::file::create_folder;
use crate::support::task;
use crate::support::words::hex;

#[derive(Clone)]
pub struct Store(PathBuf);

impl Plugin for Store {
    const NAME: &str = "attachment-local";
    const ABOUT: &str = "Keeps the images that sessions refer to";
    const PROVIDES: &[&str] = &[<dyn Attachments>::NAME];
    type Inject = Arc<Launch>;
    type Config = NoConfig;

    async fn apply(ctx: &Context, launch: Arc<Launch>, _: NoConfig) -> anyhow::Result<()> {
        let this = Self(launch.home.join("attachments/v1"));
        ctx.on_parallel(this.clone(), |this: Self, deleted: Arc<Deleted>| async move {
            Ok(task::spawn_blocking(move || this.forget(&deleted)).await?)
        });
        Ok(ctx.provide::<dyn Attachments>(Arc::new(this))?)
    }
}

#[async_trait]
impl Attachments for Store {
    async fn add_image(&self, bytes: Bytes, name: Option<String>) -> anyhow::Result<Image> {
        let store = self.clone();
        task::spawn_blocking(move || store.add(bytes, name)).await?
    }

    fn fitted(&self, image: &Image, limits: ImageLimits) -> anyhow::Result<Picture> {
        // The id comes from a log, which may have come from anywhere.
        let is_digest = |it: &&str| it.len() == 64 && it.bytes().all(|it| it.is_ascii_hexdigit());
        let digest = image.attachment_id.strip_prefix("sha256:").filter(is_digest);
        let digest = digest.context("the id is not a digest")?;
        let ImageLimits { bytes, pixels, side } = limits;
        let fits = matches!(image.media_type.as_str(), "image/png" | "image/jpeg")
            && image.bytes <= bytes
            && u64::from(image.width) * u64::from(image.height) <= pixels
            && image.width.max(image.height) <= side;
        let copy = self.0.join(format!("fitted/{digest}-{bytes}-{pixels}-{side}"));
        let content = if fits {
            fs::read(self.object(digest))?
        } else if let Ok(content) = fs::read(&copy) {
            content
        } else {
            let content = raster::fit(&raster::decode(&fs::read(self.object(digest))?)?, limits)?;
            // It only saves time: the same copy can be made again.
            let _ = write(&copy, &content);
            content
        };
        let media_type = image::guess_format(&content)?.to_mime_type();
        Ok(Picture { media_type, base64: STANDARD.encode(content) })
    }
}

impl Store {
    /// All of it is decoded now, since a server would refuse every later request over a bad one.
    fn add(&self, bytes: Bytes, name: Option<String>) -> anyhow::Result<Image> {
        let Decoded { pixels, format, was_turned } = raster::decode(&bytes)?;
        let (bytes, format) = if was_turned {
            (raster::jpeg(&pixels)?.into(), ImageFormat::Jpeg)
        } else {
            (bytes, format)
        };
        let digest = digest(&SHA256, &bytes);
        let digest = hex(digest.as_ref());
        let path = self.object(&digest);
        write(&path, &bytes).with_context(|| format!("{} cannot be written", path.display()))?;
        Ok(Image {
            attachment_id: format!("sha256:{digest}"),
            media_type: format.to_mime_type().to_owned(),
            bytes: bytes.len() as u64,
            width: pixels.width(),
            height: pixels.height(),
            name,
        })
    }

    fn forget(&self, deleted: &Deleted) {
        let copies = fs::read_dir(self.0.join("fitted")).into_iter().flatten().flatten();
        let copies: Vec<_> = copies.map(|copy| copy.path()).collect();
        for belonging in &deleted.orphans {
            let Belonging::Image(digest) = belonging else { continue };
            let own = copies.iter().filter(|copy| copy.to_string_lossy().contains(digest));
            for path in own.chain([&self.object(digest)]) {
                // A log may name a digest that is no image's.
                let _ = fs::remove_file(path);
            }
        }
    }

    fn object(&self, digest: &str) -> PathBuf {
        self.0.join("objects").join(&digest[..2]).join(digest)
    }
}

/// Whole or not at all, and on disk before any log refers to it.
fn write(path: &Path, content: &[u8]) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    create_folder(folder)?;
    let mut draft = tempfile::NamedTempFile::new_in(folder)?;
    draft.write_all(content)?;
    draft.as_file().sync_all()?;
    draft.persist(path)?;
    Ok(())
}
