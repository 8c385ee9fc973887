//! `dsh session export`

mod html;
mod markdown;
mod redact;

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::Context as _;
use clap::ValueEnum;

use self::redact::Redactor;
use super::show::facts;
use super::{in_store, write_each};
use crate::apps::commands::Invocation;
use crate::seams::launch::Exit;
use crate::seams::sessions::SessionStore;
use crate::session::{Header, Passage, Voice, passages};
use crate::support::text::{printable, visible};

/// Write a session as Markdown, JSON lines or one HTML page, with keys redacted
#[derive(clap::Args)]
pub struct Export {
    /// An id, or the start of one
    id: String,
    /// The default is what the file's name ends in, or else markdown
    #[arg(short, long, ignore_case = true)]
    format: Option<Format>,
    /// Write to this file and not to standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    #[value(alias = "md")]
    Markdown,
    Jsonl,
    #[value(alias = "htm")]
    Html,
}

/// A format for people. What it is given is redacted and printable, and still to be escaped.
trait Document {
    const END: &str = "";

    fn start(title: &str, facts: &[(&str, String)]) -> String;

    /// `label` is one line.
    fn passage(voice: &Voice, label: &str, text: &str) -> String;
}

impl Export {
    pub async fn run(self, with: &Invocation) -> anyhow::Result<Exit> {
        let named = |path: &Path| Format::from_str(path.extension()?.to_str()?, true).ok();
        let usual = if with.launch.flags.json { Format::Jsonl } else { Format::Markdown };
        let format = self.format.or(self.output.as_deref().and_then(named)).unwrap_or(usual);
        let header = in_store(with, move |store| store.find(&self.id)).await?.header;
        let redactor = Redactor::of(with, &header.cwd)?;
        in_store(with, move |store| {
            let out = BufWriter::new(destination(self.output.as_deref())?);
            let mut job = Job { store, header, redactor, out };
            let written = match format {
                Format::Markdown => job.document::<markdown::Markdown>(),
                Format::Html => job.document::<html::Html>(),
                Format::Jsonl => job.lines(),
            };
            job.out.flush()?;
            written.map(|()| Exit::Success)
        })
        .await
    }
}

fn destination(path: Option<&Path>) -> anyhow::Result<Box<dyn Write>> {
    let Some(path) = path.filter(|path| *path != Path::new("-")) else {
        return Ok(Box::new(io::stdout()));
    };
    let file = File::options().write(true).create(true).truncate(true).mode(0o600).open(path);
    Ok(Box::new(file.with_context(|| format!("cannot write {}", path.display()))?))
}

struct Job<'a> {
    store: &'a dyn SessionStore,
    header: Header,
    redactor: Redactor,
    out: BufWriter<Box<dyn Write>>,
}

impl Job<'_> {
    fn lines(&mut self) -> anyhow::Result<()> {
        writeln!(self.out, "{}", serde_json::to_string(&self.header)?)?;
        write_each(self.store, &self.header.id, |event| {
            writeln!(self.out, "{}", self.redactor.event(event)?)
        })
    }

    /// A damaged log gives a whole document of what comes before the damage, and then the error.
    fn document<D: Document>(&mut self) -> anyhow::Result<()> {
        let clean = |text: &str| self.redactor.text(&printable(text));
        let line = |text: &str| clean(text).replace('\n', " ");
        let title = self.store.title(&self.header.id).unwrap_or_else(|| "Session".to_owned());
        // The start of a key would not be recognised.
        let title = match title.strip_suffix('…') {
            Some(cut) => format!("{}…", cut.trim_end_matches(|c: char| c.is_ascii_graphic())),
            None => title,
        };
        let facts: Vec<_> = facts(&self.header).into_iter().map(|it| (it.0, line(&it.1))).collect();
        self.out.write_all(D::start(&line(&title), &facts).as_bytes())?;
        let written = write_each(self.store, &self.header.id, |event| {
            for Passage { voice, text } in passages(event) {
                let text = match voice {
                    Voice::Title => continue,
                    Voice::Call { .. } => self.redactor.text(&visible(&spelled_out(&text))),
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

fn label(voice: &Voice) -> String {
    match voice {
        Voice::Call { name, title } => format!("{name} {}", title.lines().next().unwrap_or("")),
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
