//! Images from the user's own machine: the clipboard's, and the files that were dropped.

use std::fs;
use std::path::Path;

use anyhow::ensure;
use serde::{Deserialize, Serialize};
use url::Url;

use crate::seams::attachments::is_image_name;

/// A paste that names more is a listing.
const MOST_DROPPED: usize = 20;
pub const LONGEST_DROP: usize = 32 << 10;
const LARGEST_IMAGE: usize = 32 << 20;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ImageSource {
    Clipboard,
    /// One of the paths that [`dropped_images`] found in the user's paste.
    Dropped(String),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ImageBytes(#[serde(with = "super::bytes")] pub Vec<u8>);

/// `Err` says why there is none, and what to do, in words for the user.
pub type ImageRead = Result<ImageBytes, String>;

pub fn ensure_image_fits(bytes: usize) -> anyhow::Result<()> {
    ensure!(bytes <= LARGEST_IMAGE, "it is over {} MiB", LARGEST_IMAGE >> 20);
    Ok(())
}

/// Blocks.
pub fn read_image_file(path: &Path) -> anyhow::Result<Vec<u8>> {
    let found = fs::metadata(path)?;
    ensure!(found.is_file(), "it is not a file");
    ensure_image_fits(found.len() as usize)?;
    Ok(fs::read(path)?)
}

/// The paths in a paste that holds nothing but the whole paths of images. Terminals quote a dropped
/// file's path, escape it, give it as a URL, or leave it as it is.
pub fn dropped_images(paste: &str) -> Vec<String> {
    if paste.len() > LONGEST_DROP {
        return Vec::new();
    }
    let mut paths = Vec::new();
    for line in paste.split(['\r', '\n']).map(str::trim).filter(|line| !line.is_empty()) {
        let words = shell_words::split(line).ok().filter(|words| !words.is_empty());
        let each = words.and_then(|words| words.iter().map(|word| image_path(word)).collect());
        let as_it_is = || Some(vec![image_path(line).filter(|_| !line.contains(" /"))?]);
        match each.or_else(as_it_is) {
            Some(found) => paths.extend(found),
            None => return Vec::new(),
        }
    }
    if paths.len() > MOST_DROPPED { Vec::new() } else { paths }
}

fn image_path(text: &str) -> Option<String> {
    let path = if text.starts_with("file://") {
        // Some file managers name the machine, which is the one that the terminal is on.
        let url = Url::parse(&format!("file://{}", Url::parse(text).ok()?.path())).ok()?;
        url.to_file_path().ok()?.to_str()?.to_owned()
    } else {
        text.to_owned()
    };
    let is_whole = path.starts_with("~/") || (path.starts_with('/') && !path.starts_with("//"));
    (is_whole && is_image_name(&path)).then_some(path)
}

#[cfg(test)]
mod tests {
    use super::dropped_images;

    #[test]
    fn a_drop_is_told_from_other_pastes() {
        let cases: [(&str, &[&str]); 11] = [
            (r"/tmp/Screen\ Shot\ \(2\).png ", &["/tmp/Screen Shot (2).png"]),
            (r#"'/tmp/it'\''s.png' "/tmp/b c.JPG""#, &["/tmp/it's.png", "/tmp/b c.JPG"]),
            ("/tmp/it's at 9.41\u{202f}AM.png", &["/tmp/it's at 9.41\u{202f}AM.png"]),
            ("file:///tmp/a%20b.png\r\nfile://laptop/c.gif\r\n", &["/tmp/a b.png", "/c.gif"]),
            ("~/a.webp", &["~/a.webp"]),
            ("see /tmp/a.png", &[]),
            ("/bin/cp /tmp/a.png", &[]),
            ("/tmp/a.png\n/tmp/notes.md", &[]),
            ("// was logo.png", &[]),
            ("# /tmp/a.png", &[]),
            ("a.png", &[]),
        ];
        for (paste, expected) in cases {
            assert_eq!(dropped_images(paste), expected, "{paste}");
        }
    }
}
