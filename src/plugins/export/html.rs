//! A session as one page that runs nothing and fetches nothing.

use pulldown_cmark::{Event, Options, Parser, Tag};

use super::Document;
use crate::log::PassageRole;

const HEAD: &str = r#"<!DOCTYPE html>
<html>
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
"#;
const STYLE: &str = include_str!("page.css");

pub struct Html;

impl Document for Html {
    const END: &str = "</body>\n</html>\n";

    fn start(title: &str, facts: &[(&str, String)]) -> String {
        let fact = |(name, it): &(&str, String)| format!("<dt>{name}</dt><dd>{}</dd>", escape(it));
        let (title, facts) = (escape(title), String::from_iter(facts.iter().map(fact)));
        format!(
            "{HEAD}<title>{title}</title>\n<style>\n{STYLE}</style>\n</head>\n<body>\n\
             <h1>{title}</h1>\n<dl>{facts}</dl>\n"
        )
    }

    fn passage(voice: &PassageRole, label: &str, text: &str) -> String {
        let (label, escaped) = (escape(label), escape(text));
        let class = match voice {
            PassageRole::User => {
                return format!("<section class=user><h2>{label}</h2><p>{escaped}</p></section>\n");
            }
            PassageRole::Assistant => {
                return format!("<section><h2>{label}</h2>{}</section>\n", rendered(text));
            }
            PassageRole::Trouble => return format!("<p class=failed>{label}: {escaped}</p>\n"),
            PassageRole::Call { .. } => "call",
            PassageRole::Result { failed: true } => "failed",
            _ => "aside",
        };
        format!(
            "<details class={class}><summary>{label}</summary><pre>\n{escaped}</pre></details>\n"
        )
    }
}

fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

/// Markdown's structure only. HTML in it is shown as text, and so is where a link leads.
fn rendered(markdown: &str) -> String {
    let (mut html, mut closers) = (String::new(), Vec::new());
    let options = Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH;
    for event in Parser::new_ext(markdown, options) {
        html += &match event {
            Event::Start(tag) => {
                let (open, close) = element(&tag);
                closers.push(close);
                open
            }
            Event::End(_) => closers.pop().unwrap_or_default(),
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => escape(&text),
            Event::Code(code) => format!("<code>{}</code>", escape(&code)),
            Event::SoftBreak | Event::HardBreak => "<br>".to_owned(),
            Event::Rule => "<hr>".to_owned(),
            _ => continue,
        };
    }
    html
}

fn element(tag: &Tag) -> (String, String) {
    let name = match tag {
        Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
            return (String::new(), format!(" ({})", escape(dest_url)));
        }
        Tag::List(Some(first)) => return (format!("<ol start={first}>"), "</ol>".to_owned()),
        Tag::List(None) => "ul",
        Tag::Item => "li",
        Tag::Paragraph => "p",
        Tag::Heading { .. } => "h3",
        Tag::BlockQuote(_) => "blockquote",
        Tag::CodeBlock(_) | Tag::HtmlBlock => "pre",
        Tag::Table(_) => "table",
        Tag::TableHead | Tag::TableRow => "tr",
        Tag::TableCell => "td",
        Tag::Emphasis => "em",
        Tag::Strong => "strong",
        Tag::Strikethrough => "del",
        _ => "span",
    };
    (format!("<{name}>"), format!("</{name}>"))
}
