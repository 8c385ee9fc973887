//! A page as the model reads it.

use std::collections::HashMap;

use htmd::HtmlToMarkdown;

use crate::seams::tools::ToolError;

/// The converter recurses, and the parser's time grows with the square of the depth.
const MOST_OPEN_TAGS: usize = 10_000;
const STACK_BYTES: usize = 256 << 20;
const SKIPPED: [&str; 8] =
    ["script", "style", "noscript", "template", "svg", "iframe", "nav", "link"];
const NEVER_CLOSED: [&str; 14] = [
    "area", "br", "circle", "col", "hr", "img", "input", "line", "link", "meta", "path", "rect",
    "source", "wbr",
];

pub fn is_text(kind: &str) -> bool {
    kind.is_empty()
        || kind.starts_with("text/")
        || ["json", "xml", "javascript", "yaml", "toml"].iter().any(|it| kind.ends_with(it))
}

pub async fn to_text(text: String, kind: &str) -> Result<String, ToolError> {
    let unreadable = |why: &str| ToolError::new("WEB_UNREADABLE", why);
    if text.bytes().take(8192).any(|byte| byte == 0) {
        return Err(unreadable("the page is binary; download it with a command if you need it"));
    }
    if !kind.contains("html") {
        return Ok(text);
    }
    let (sender, converted) = tokio::sync::oneshot::channel();
    let convert = move || {
        let converter = HtmlToMarkdown::builder().skip_tags(SKIPPED.into()).build();
        drop(sender.send(is_shallow(&text).then(|| converter.convert(&text).ok()).flatten()));
    };
    std::thread::Builder::new()
        .stack_size(STACK_BYTES)
        .spawn(convert)
        .map_err(|error| unreadable(&error.to_string()))?;
    converted
        .await
        .ok()
        .flatten()
        .ok_or_else(|| unreadable("the page's HTML is nested too deeply to read"))
}

fn is_shallow(html: &str) -> bool {
    let (mut open, mut depth) = (HashMap::<String, usize>::new(), 0);
    html.split('<').skip(1).all(|tag| {
        let closing = tag.strip_prefix('/');
        let letters =
            closing.unwrap_or(tag).chars().take_while(|c| c.is_ascii_alphanumeric() || *c == '-');
        let name = letters.collect::<String>().to_ascii_lowercase();
        if name.starts_with(char::is_alphabetic) && !NEVER_CLOSED.contains(&&*name) {
            let count = open.entry(name).or_default();
            let before = std::mem::replace(
                count,
                if closing.is_some() { count.saturating_sub(1) } else { *count + 1 },
            );
            depth = depth + *count - before;
        }
        depth <= MOST_OPEN_TAGS
    })
}
