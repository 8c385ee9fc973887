//! Attaches the images that a user's message names: by `@path`, by a whole path, or by the mark of
//! one that was pasted.

use std::sync::Arc;

use reqwest::Url;
use unicode_width::UnicodeWidthChar;

use crate::core::agent::{PreStep, Step};
use crate::kernel::{Context, Next, NoConfig, Plugin};
use crate::log::{Image, Message, Source};
use crate::seams::attachments::{Attachments, ImageMark, file_name, is_image_name};
use crate::seams::fs::{Fs, is_withheld};
use crate::seams::launch::Notices;
use crate::seams::subprocess::locate;

/// A message that names more is a pasted listing.
const MAX_IMAGES: usize = 20;
const MAX_PATH_BYTES: usize = 1024;

pub struct Mentions {
    fs: Arc<dyn Fs>,
    store: Arc<dyn Attachments>,
    notices: Arc<Notices>,
}

impl Plugin for Mentions {
    const NAME: &str = "attachment-mentions";
    const ABOUT: &str = "Attaches the images that a message names by @path or a pasted path";
    type Inject = (Arc<dyn Fs>, Arc<dyn Attachments>, Arc<Notices>);
    type Config = NoConfig;

    async fn apply(
        ctx: &Context,
        (fs, store, notices): Self::Inject,
        _: NoConfig,
    ) -> anyhow::Result<()> {
        ctx.intercept(Arc::new(Self { fs, store, notices }), Self::attach);
        Ok(())
    }
}

impl Mentions {
    async fn attach(
        self: Arc<Self>,
        mut event: PreStep,
        next: Next<PreStep>,
    ) -> Option<Vec<Message>> {
        // One that is sent again, as after a rewind, has its images already.
        let is_plain =
            |it: &&mut Message| it.source == Source::User && it.images().next().is_none();
        for message in event.messages.iter_mut().filter(is_plain) {
            let (marks, rest) = ImageMark::take_from(&message.text());
            for mark in indexmap::IndexSet::<_>::from_iter(marks) {
                match self.store.marked(mark.clone()).await {
                    Ok(image) => message.attach([image]),
                    Err(error) => self.notices.post(format!("{mark} is not attached: {error:#}")),
                }
            }
            let paths = image_paths(&rest);
            if paths.len() > MAX_IMAGES {
                self.notices.post(format!(
                    "the message names over {MAX_IMAGES} images, so none is attached"
                ));
                continue;
            }
            for path in paths {
                match self.load(&event.step, &path).await {
                    Ok(image) => message.attach([image]),
                    Err(error) => self.notices.post(format!("{path} is not attached: {error:#}")),
                }
            }
        }
        next.run(event).await
    }

    /// The interface completes paths from the workspace, wherever the agent has moved to.
    async fn load(&self, step: &Step, path: &str) -> anyhow::Result<Image> {
        let in_workspace = locate(step.agent.cwd(), path);
        if step.agent.has_moved()
            && let Ok(image) = self.load_at(step, &in_workspace.to_string_lossy()).await
        {
            return Ok(image);
        }
        self.load_at(step, path).await
    }

    /// Under the sandbox and the rules, since a message may quote what someone else wrote.
    async fn load_at(&self, step: &Step, path: &str) -> anyhow::Result<Image> {
        anyhow::ensure!(!is_withheld(&step.agent, path).await, "a rule keeps it from being read");
        self.store.add_image(self.fs.bytes(step, path).await?, file_name(path)).await
    }
}

/// Mentions, and paths as terminals paste a dropped file: whole, and quoted, escaped or as a URL.
fn image_paths(text: &str) -> Vec<String> {
    let mut paths = Vec::new();
    for line in text.lines().map(str::trim) {
        let before = paths.len();
        let mut rest = line;
        while let Some(first) = rest.chars().next() {
            let (path, length) = path_at(rest).unwrap_or((String::new(), first.len_utf8()));
            paths.extend(Some(path).filter(|path| !path.is_empty()));
            rest = &rest[length..];
            if !is_boundary(first) {
                rest = rest.trim_start_matches(|it| !is_boundary(it) && !is_quote(it));
            }
        }
        // Some terminals leave spaces as they are.
        let is_one_path = is_whole(line) && !line.starts_with("//") && !line.contains(" /");
        if paths.len() == before && is_one_path && is_image_name(line) {
            paths.push(line.to_owned());
        }
    }
    let paths = paths.into_iter().map(|path| {
        let local = Url::parse(&path).ok().filter(|url| url.scheme() == "file");
        local.and_then(|url| Some(url.to_file_path().ok()?.to_str()?.to_owned())).unwrap_or(path)
    });
    paths.collect::<indexmap::IndexSet<_>>().into_iter().collect()
}

/// The image's path with which `text` starts, and how many bytes spell it.
fn path_at(text: &str) -> Option<(String, usize)> {
    let text = &text[..text.floor_char_boundary(MAX_PATH_BYTES)];
    let spelled = text.strip_prefix('@').unwrap_or(text);
    let quote = spelled.chars().next().filter(|&it| is_quote(it));
    let inner = &spelled[quote.map_or(0, char::len_utf8)..];
    if spelled.len() == text.len() && !is_whole(inner) {
        return None;
    }
    let (mut path, mut characters) = (String::new(), inner.chars());
    loop {
        let length = text.len() - characters.as_str().len();
        let next = characters.next();
        let ends = match quote {
            Some(_) => next == quote,
            // A full stop ends a sentence, unless more of the name follows it.
            None if next == Some('.') => !characters.as_str().starts_with(char::is_alphanumeric),
            None => next.is_none_or(|it| !it.is_ascii_alphanumeric() && !"/_-\\".contains(it)),
        };
        if ends && is_image_name(&path) {
            return Some((path, length));
        }
        match next? {
            '\\' if quote != Some('\'') => path.push(characters.next()?),
            it if quote.map_or(it.is_ascii_whitespace(), |quote| it == quote) => return None,
            it => path.push(it),
        }
    }
}

fn is_whole(path: &str) -> bool {
    ["/", "~/", "file://"].iter().any(|start| path.starts_with(start))
}

fn is_quote(character: char) -> bool {
    matches!(character, '"' | '\'' | '`')
}

/// Wide scripts put no space between words.
fn is_boundary(character: char) -> bool {
    character.is_whitespace() || "([,".contains(character) || character.width() == Some(2)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_are_found_as_people_and_terminals_write_them() {
        #[rustfmt::skip]
        let cases: [(&str, &[&str]); 14] = [
            ("what is in @a.png?", &["a.png"]),
            ("compare (@img/A.JPG, @b.webp) with @img/A.JPG.", &["img/A.JPG", "b.webp"]),
            (r#"@"my \"best\" shot.png" and @'b c.gif'"#, &["my \"best\" shot.png", "b c.gif"]),
            ("看@图片.png里的字", &["图片.png"]),
            (r"see /tmp/Screen\ Shot\ \(2\).png here", &["/tmp/Screen Shot (2).png"]),
            ("/tmp/at\\ 9.41\u{202f}AM.png", &["/tmp/at 9.41\u{202f}AM.png"]),
            ("'/tmp/a b.png' \"~/c d.jpeg\"", &["/tmp/a b.png", "~/c d.jpeg"]),
            ("file:///tmp/a%20b.png", &["/tmp/a b.png"]),
            ("look:\r\n  /tmp/a b.png \r\nthanks", &["/tmp/a b.png"]),
            ("@v1.png.old/logo@2x.png", &["v1.png.old/logo@2x.png"]),
            ("fix logo.png and src/logo.png, not @notes.md", &[]),
            ("https://a.test/b.png and logo@2x.png", &[]),
            ("@a.png.bak /tmp/a.pngs", &[]),
            ("@\"never closed.png", &[]),
        ];
        for (text, expected) in cases {
            assert_eq!(image_paths(text), expected, "{text}");
        }
    }
}
