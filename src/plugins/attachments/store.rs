//! Keeps images under `$DSH_HOME/attachments/v1`, each once, with the smaller copies that were sent.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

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
use crate::seams::attachments::{Attachments, ImageLimits, ImageMark, Picture, file_name};
use crate::seams::launch::Launch;
use crate::seams::retention::{Belonging, Deleted};
use crate::support::file::create_folder;
use crate::support::task;
use crate::support::words::hex;

/// The folder of the images that were pasted into a draft, and have yet to be sent.
const HELD: &str = "held";
const HELD_FOR: Duration = Duration::from_hours(7 * 24);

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

    async fn hold(&self, bytes: Bytes, name: Option<String>) -> anyhow::Result<ImageMark> {
        let store = self.clone();
        let holding = move || {
            let (bytes, image) = upright(bytes, None)?;
            let digest = image.attachment_id.trim_start_matches("sha256:");
            let digest_start = digest[..ImageMark::DIGITS].to_owned();
            store.drop_unsent();
            let path = store.0.join(HELD).join(&digest_start);
            write(&path, &bytes)
                .with_context(|| format!("{} cannot be written", path.display()))?;
            Ok(ImageMark { name, digest_start })
        };
        task::spawn_blocking(holding).await?
    }

    async fn marked(&self, ImageMark { name, digest_start }: ImageMark) -> anyhow::Result<Image> {
        let store = self.clone();
        let finding = move || {
            let held = store.0.join(HELD).join(&digest_start);
            let bytes = fs::read(&held).ok().or_else(|| store.sent_before(&digest_start));
            let bytes = bytes.context("it is no longer kept; paste it again")?;
            let image = store.add(bytes.into(), name.as_deref().and_then(file_name))?;
            // From here on it goes with its sessions. It is not there if it was sent before.
            let _ = fs::remove_file(held);
            Ok(image)
        };
        task::spawn_blocking(finding).await?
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
    fn add(&self, bytes: Bytes, name: Option<String>) -> anyhow::Result<Image> {
        let (bytes, image) = upright(bytes, name)?;
        let path = self.object(image.attachment_id.trim_start_matches("sha256:"));
        write(&path, &bytes).with_context(|| format!("{} cannot be written", path.display()))?;
        Ok(image)
    }

    fn sent_before(&self, digest_start: &str) -> Option<Vec<u8>> {
        let mut neighbours = fs::read_dir(self.object(digest_start).parent()?).ok()?.flatten();
        let is_it = |it: &fs::DirEntry| it.file_name().to_string_lossy().starts_with(digest_start);
        fs::read(neighbours.find(is_it)?.path()).ok()
    }

    fn drop_unsent(&self) {
        for held in fs::read_dir(self.0.join(HELD)).into_iter().flatten().flatten() {
            let age =
                held.metadata().and_then(|it| it.modified()).ok().and_then(|it| it.elapsed().ok());
            if age.is_some_and(|age| age > HELD_FOR) {
                // Another process may have been quicker.
                let _ = fs::remove_file(held.path());
            }
        }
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

/// The bytes to store, and what a log says of them. All of it is decoded now, since a server would
/// refuse every later request over a bad one.
fn upright(bytes: Bytes, name: Option<String>) -> anyhow::Result<(Bytes, Image)> {
    let Decoded { pixels, format, was_turned } = raster::decode(&bytes)?;
    let (bytes, format) = if was_turned {
        (raster::jpeg(&pixels)?.into(), ImageFormat::Jpeg)
    } else {
        (bytes, format)
    };
    let image = Image {
        attachment_id: format!("sha256:{}", hex(digest(&SHA256, &bytes).as_ref())),
        media_type: format.to_mime_type().to_owned(),
        bytes: bytes.len() as u64,
        width: pixels.width(),
        height: pixels.height(),
        name,
    };
    Ok((bytes, image))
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
