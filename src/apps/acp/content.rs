//! A prompt's blocks as one message. What cannot be read is named in its place, and costs only itself.

use agent_client_protocol::v1::schema::{ContentBlock, EmbeddedResourceResource, NoticeSeverity};
use anyhow::ensure;
use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;

use super::sessions::AcpSession;
use crate::log::{Image, Message};
use crate::seams::attachments::add_base64;
use crate::support::file::without_bom;

struct PromptParts<'a> {
    session: &'a AcpSession,
    text: String,
    attached: String,
    images: Vec<Image>,
}

pub async fn message_of(
    session: &AcpSession,
    prompt: Vec<ContentBlock>,
) -> anyhow::Result<Message> {
    let mut parts =
        PromptParts { session, text: String::new(), attached: String::new(), images: Vec::new() };
    for block in prompt {
        parts.add(block).await;
    }
    let text = parts.text + &parts.attached;
    ensure!(!text.trim().is_empty() || !parts.images.is_empty(), "the prompt is empty");
    let mut message = Message::user(text);
    message.attach(parts.images);
    Ok(message)
}

impl PromptParts<'_> {
    async fn add(&mut self, block: ContentBlock) {
        match block {
            ContentBlock::Text(block) => self.text += &block.text,
            ContentBlock::ResourceLink(link) => self.mention(&link.uri),
            ContentBlock::Image(image) => {
                let name = image.uri.as_deref().map_or("an image".to_owned(), place);
                self.add_image(&name, &image.data).await;
            }
            ContentBlock::Resource(embedded) => match embedded.resource {
                EmbeddedResourceResource::TextResourceContents(it) => {
                    self.attach(&it.uri, &it.text)
                }
                EmbeddedResourceResource::BlobResourceContents(it) => match text_in(&it.blob) {
                    Some(text) if !is_pdf(&text) => self.attach(&it.uri, without_bom(&text)),
                    _ => self.add_image(&place(&it.uri), &it.blob).await,
                },
                _ => self.leave_out("a resource", "it is of an unknown kind"),
            },
            ContentBlock::Audio(_) => self.leave_out("a recording", "audio is not supported"),
            _ => self.leave_out("an attachment", "it is of an unknown kind"),
        }
    }

    fn mention(&mut self, uri: &str) {
        self.text += &format!(" {} ", place(uri));
    }

    fn attach(&mut self, uri: &str, text: &str) {
        self.mention(uri);
        self.attached += &format!("\n\n<attached uri={uri:?}>\n{text}\n</attached>");
    }

    async fn add_image(&mut self, name: &str, base64: &str) {
        match add_base64(self.session.agent.ctx(), base64).await {
            Ok(image) => self.images.push(image),
            Err(error) => {
                self.leave_out(name, &format!("only text and images can be attached: {error:#}"));
            }
        }
    }

    /// The model is told too, since its tools may be able to read the file.
    fn leave_out(&mut self, name: &str, why: &str) {
        let told = format!("{name} is not attached; {why}");
        self.attached += &format!("\n\n[{told}]");
        self.session.notify(NoticeSeverity::Warning, &told);
    }
}

fn text_in(base64: &str) -> Option<String> {
    let text = String::from_utf8(BASE64_STANDARD.decode(base64.trim()).ok()?).ok()?;
    (!text.contains('\0')).then_some(text)
}

/// A small one may be all ASCII, and is still no text to read.
fn is_pdf(text: &str) -> bool {
    text.starts_with("%PDF-")
}

/// A file's path, or else the address as it is.
fn place(uri: &str) -> String {
    let url = reqwest::Url::parse(uri).ok().filter(|url| url.scheme() == "file");
    let path = url.and_then(|url| url.to_file_path().ok());
    path.map_or_else(|| uri.to_owned(), |path| path.display().to_string())
}
