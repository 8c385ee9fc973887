//! A session as Markdown, JSON lines or HTML, for `dsh session export` and `/export`.

mod html;
mod job;
mod markdown;
mod redact;

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context as _, ensure};
use async_trait::async_trait;

use self::job::{Document, ExportJob};
use crate::core::session::SessionStore;
use crate::kernel::{Context, Definition, NoConfig, Plugin, Service};
use crate::log::TurnStart;
use crate::seams::commands::{Commands, Handler, Invocation, PluginCommand};
use crate::seams::credentials::Credentials;
use crate::seams::export::{ExportFormat, Exports};
use crate::seams::launch::Launch;
use crate::seams::secrets::{OwnSecrets, secrets_of_workspace};
use crate::support::path::expand;
use crate::support::secrets::Redactor;
use crate::support::task;

pub static PLUGINS: &[Definition] = &[Definition::of::<Exporter>()];

#[derive(Clone)]
struct Exporter {
    ctx: Context,
    launch: Arc<Launch>,
}

impl Plugin for Exporter {
    const NAME: &str = "session-export";
    const ABOUT: &str = "Writes a session to a file, with keys redacted";
    const PROVIDES: &[&str] = &[<dyn Exports>::NAME];
    type Inject = (Arc<Launch>, Arc<Commands>);
    type Config = NoConfig;

    async fn apply(
        ctx: &Context,
        (launch, commands): Self::Inject,
        _: NoConfig,
    ) -> anyhow::Result<()> {
        let this = Arc::new(Self { ctx: ctx.clone(), launch });
        commands.add(
            ctx,
            PluginCommand::new(
                "export",
                "Save the session as .md, .html or .jsonl",
                "[file]",
                this.clone(),
            ),
        )?;
        Ok(ctx.provide::<dyn Exports>(this)?)
    }
}

#[async_trait]
impl Exports for Exporter {
    async fn write(
        &self,
        id: String,
        format: ExportFormat,
        file: Option<PathBuf>,
    ) -> anyhow::Result<()> {
        let Self { ctx, launch } = self.clone();
        let store = ctx
            .get::<dyn SessionStore>()
            .with_context(|| ctx.why_missing(<dyn SessionStore>::NAME))?;
        // Without the stored keys, they would go out unmasked.
        ctx.need::<dyn Credentials>()?;
        let writing = task::spawn_blocking(move || {
            let header = store.find(&id)?.header;
            let redactor = Redactor::strict();
            redactor.learn(OwnSecrets::gather(&ctx, &launch.env).secrets);
            redactor.learn(secrets_of_workspace(&header.cwd));
            let mut job = ExportJob {
                store: &*store,
                header,
                redactor,
                out: BufWriter::new(destination(file.as_deref())?),
            };
            let written = match format {
                ExportFormat::Markdown => job.document::<markdown::Markdown>(),
                ExportFormat::Html => job.document::<html::Html>(),
                ExportFormat::Jsonl => job.lines(),
            };
            job.out.flush()?;
            written
        });
        writing.await?
    }
}

#[async_trait]
impl Handler for Exporter {
    async fn run(
        &self,
        Invocation { agent, input, .. }: Invocation,
    ) -> anyhow::Result<Option<String>> {
        let id = agent.session().id().0.clone();
        ensure!(agent.session().latest::<TurnStart>().is_some(), "nothing has been said yet");
        let usual = || {
            format!(
                "dsh-{}.md",
                id.replace(|c: char| !c.is_alphanumeric(), "").chars().take(8).collect::<String>()
            )
        };
        let name = Some(input.trim_matches(['"', '\'']).to_owned())
            .filter(|it| !it.is_empty())
            .unwrap_or_else(usual);
        let path = agent.session_folder().join(expand(name.as_ref()));
        let shown = self.launch.abbreviate(&path);
        ensure!(path.symlink_metadata().is_err(), "{shown} exists; give another name");
        self.write(id, ExportFormat::of_file(&path).unwrap_or(ExportFormat::Markdown), Some(path))
            .await?;
        Ok(Some(format!("Saved in {shown}")))
    }
}

fn destination(path: Option<&Path>) -> anyhow::Result<Box<dyn Write>> {
    let Some(path) = path else { return Ok(Box::new(io::stdout())) };
    let file = File::options().write(true).create(true).truncate(true).mode(0o600).open(path);
    Ok(Box::new(file.with_context(|| format!("cannot write {}", path.display()))?))
}
