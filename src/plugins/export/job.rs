//! Writes one session in one format.

use std::io::{BufWriter, Write};

use super::redact::masked_line;
use crate::core::session::SessionStore;
use crate::log::{Header, Passage, PassageRole, passages};
use crate::support::secrets::Redactor;
use crate::support::text::{printable, visible};

/// A format for people. What it is given is redacted and printable, and still to be escaped.
pub trait Document {
    const END: &str = "";

    fn start(title: &str, facts: &[(&str, String)]) -> String;

    /// `label` is one line.
    fn passage(voice: &PassageRole, label: &str, text: &str) -> String;
}

pub struct ExportJob<'a> {
    pub store: &'a dyn SessionStore,
    pub header: Header,
    pub redactor: Redactor,
    pub out: BufWriter<Box<dyn Write>>,
}

impl ExportJob<'_> {
    pub fn lines(&mut self) -> anyhow::Result<()> {
        writeln!(self.out, "{}", serde_json::to_string(&self.header)?)?;
        self.store.write_each(&self.header.id, &mut |event| {
            writeln!(self.out, "{}", masked_line(&self.redactor, event)?)
        })
    }

    /// A damaged log gives a whole document of what comes before the damage, and then the error.
    pub fn document<D: Document>(&mut self) -> anyhow::Result<()> {
        let clean = |text: &str| self.redactor.mask(&printable(text)).into_owned();
        let line = |text: &str| clean(text).replace('\n', " ");
        let title = self.store.title(&self.header.id).unwrap_or_else(|| "Session".to_owned());
        // The start of a key would not be recognised.
        let title = match title.strip_suffix('…') {
            Some(cut) => format!("{}…", cut.trim_end_matches(|c: char| c.is_ascii_graphic())),
            None => title,
        };
        let facts: Vec<_> = self.header.facts().into_iter().map(|it| (it.0, line(&it.1))).collect();
        self.out.write_all(D::start(&line(&title), &facts).as_bytes())?;
        let written = self.store.write_each(&self.header.id, &mut |event| {
            for Passage { voice, text } in passages(event) {
                let text = match voice {
                    PassageRole::Title => continue,
                    PassageRole::Call { .. } => {
                        self.redactor.mask(&visible(&spelled_out(&text))).into_owned()
                    }
                    _ => clean(&text),
                };
                let part = D::passage(&voice, &line(&label(&voice)), text.trim_end());
                self.out.write_all(part.as_bytes())?;
            }
            Ok(())
        });
        self.out.write_all(D::END.as_bytes())?;
        written
    }
}

fn label(voice: &PassageRole) -> String {
    match voice {
        PassageRole::Call { name, title } => {
            format!("{name} {}", title.lines().next().unwrap_or(""))
        }
        _ => {
            let mut label = voice.to_string();
            label[..1].make_ascii_uppercase();
            label
        }
    }
}

/// A call's arguments, with each text as it reads and not as JSON spells it.
fn spelled_out(arguments: &str) -> String {
    let Ok(serde_json::Value::Object(fields)) = serde_json::from_str(arguments) else {
        return arguments.to_owned();
    };
    let field = |(name, value): (&String, &serde_json::Value)| match value.as_str() {
        Some(text) if text.contains('\n') => format!("{name}:\n{text}\n"),
        Some(text) => format!("{name}: {text}\n"),
        None => format!("{name}: {value}\n"),
    };
    fields.iter().map(field).collect()
}
