//! `lsp`: asks a language server about the symbol at a place.

use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use gen_lsp_types::{Location, Position, TextDocumentIdentifier, TextDocumentPositionParams};
use schemars::JsonSchema;
use serde::Deserialize;

use super::client::{Client, path_of, uri_of};
use super::disk::{DiskCheck, symbol_at};
use super::document::MOST_BYTES;
use super::{Failed, Servers};
use crate::kernel::{Context, NoConfig, Plugin};
use crate::seams::fs::{Fs, Searched};
use crate::seams::subprocess::locate;
use crate::seams::tools::{Access, Execution, Exposure, Outcome, Output, Tool, ToolError, Tools};
use crate::support::text::{join_lines, printable, shortened};
use crate::support::words::counted;

const MOST_PLACES: usize = 100;
const HOVER_BYTES: usize = 8000;
const NOTHING: &str = "The server knows nothing there. Check the line and the character.";
const PARTIAL: &str = "[The server may still be reading the project, so this answer may be \
    partial. Ask again later, or check with grep.]";

pub(super) struct LspTool {
    servers: Arc<Servers>,
    fs: Arc<dyn Fs>,
}

impl Plugin for LspTool {
    const NAME: &str = "tool-lsp";
    const ABOUT: &str = "The lsp tool";
    type Inject = (Arc<dyn Tools>, Arc<Servers>, Arc<dyn Fs>);
    type Config = NoConfig;

    async fn apply(
        ctx: &Context,
        (tools, servers, fs): Self::Inject,
        _: NoConfig,
    ) -> anyhow::Result<()> {
        tools.add(ctx, Arc::new(Self { servers, fs }))
    }
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Args {
    operation: Operation,
    file_path: String,
    /// From 1
    line: NonZeroU32,
    /// From 1, anywhere in the symbol's name
    character: NonZeroU32,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
enum Operation {
    GoToDefinition,
    FindReferences,
    GoToImplementation,
    Hover,
}

impl Operation {
    fn word(self) -> &'static str {
        match self {
            Self::GoToDefinition => "definition",
            Self::FindReferences => "references",
            Self::GoToImplementation => "implementation",
            Self::Hover => "hover",
        }
    }
}

#[async_trait]
impl Tool for LspTool {
    const NAME: &str = "lsp";
    const DESCRIPTION: &str = "Ask a language server where the symbol at a place is defined, used or implemented, or what it is.";
    const ACCESS: Access = Access::Read;
    const EXPOSURE: Exposure = Exposure::Listed;
    type Args = Args;

    fn title(args: &Args) -> String {
        format!("{} {}:{}", args.operation.word(), args.file_path, args.line)
    }

    async fn run(&self, args: Args, call: &Execution) -> Outcome {
        call.step.unless_cancelled(self.ask(args, call)).await?
    }
}

impl LspTool {
    async fn ask(&self, args: Args, call: &Execution) -> Outcome {
        let (agent, content) = (call.agent(), self.fs.bytes(&call.step, &args.file_path).await?);
        if content.len() > MOST_BYTES {
            return Err(ToolError::invalid_args("the file is over 2 MiB; use grep"));
        }
        let resolved = self.fs.resolve(agent, vec![locate(&agent.here(), &args.file_path)]).await?;
        let path = resolved.into_iter().next().map(|it| it.real).unwrap_or_default();
        let client = self.servers.client_for(agent, &path, Failed::TryAgain).await?;
        let mut documents = client.documents.lock().await;
        let is_new_server = !documents.has_shown_any();
        // A command may have changed the others.
        for open in documents.paths() {
            match self.fs.bytes(&call.step, &open).await {
                Ok(now) if now.len() <= MOST_BYTES => drop(documents.show(&client, &open, &now)),
                _ => documents.close(&client, &open),
            }
        }
        documents.show(&client, &path.to_string_lossy(), &content);
        drop(documents);
        let query = || self.query(&client, &args, &path, call);
        // One definition is as good from a server that has just started, but a list is not.
        let is_list =
            matches!(args.operation, Operation::FindReferences | Operation::GoToImplementation);
        if !is_list && !client.is_ready() {
            // Some refuse a question until they are ready.
            let (text, summary) = query().await.unwrap_or_default();
            if !text.is_empty() {
                return Ok(Output::new(text, summary).shown());
            }
        }
        let wait = Duration::from_millis(self.servers.config.get().ready_wait_ms);
        let mut is_whole = true;
        if is_list {
            let symbol = symbol_at(&content, args.line.get() - 1, args.character.get() - 1);
            let disk = DiskCheck { fs: &*self.fs, call, client: &client, is_new_server };
            is_whole = disk.catch_up(&symbol, wait).await.unwrap_or(false);
        }
        is_whole &= client.wait_until_ready(wait).await;
        let caveat = if is_whole { "" } else { PARTIAL };
        let (text, summary) = query().await?;
        Ok(if text.is_empty() {
            Output::new(join_lines([NOTHING, caveat]), "none")
        } else {
            Output::new(join_lines([&text, caveat]), summary).shown()
        })
    }

    /// The answer, which is empty if there is none, and its summary.
    async fn query(
        &self,
        client: &Client,
        args: &Args,
        path: &Path,
        call: &Execution,
    ) -> Result<(String, String), ToolError> {
        let at = TextDocumentPositionParams {
            text_document: TextDocumentIdentifier { uri: uri_of(path) },
            position: Position { line: args.line.get() - 1, character: args.character.get() - 1 },
        };
        let places = match args.operation {
            Operation::GoToDefinition => client.definitions(at).await?,
            Operation::FindReferences => client.references(at).await?,
            Operation::GoToImplementation => client.implementations(at).await?,
            Operation::Hover => {
                let text = client.hover(at).await?;
                return Ok((shortened(printable(&text).trim(), HOVER_BYTES), String::new()));
            }
        };
        Ok(self.places(call, path, places).await)
    }

    /// Each with its line of code, unless the sandbox or a rule keeps that from being read.
    async fn places(&self, call: &Execution, asked: &Path, all: Vec<Location>) -> (String, String) {
        let agent = call.agent();
        let place =
            |it: &Location| (path_of(&it.uri), it.range.start.line, it.range.start.character);
        let places: Vec<_> = all.iter().map(place).collect();
        let shown = &places[..places.len().min(MOST_PLACES)];
        let files = shown.iter().map(|(path, ..)| PathBuf::from(path)).collect();
        let withheld = agent
            .ctx()
            .serial(Searched { agent: agent.clone(), files, root: asked.to_owned() })
            .await
            .unwrap_or_default();
        let (mut lines, here) = (Vec::new(), agent.here());
        // Only one file is held at a time, since each may be large. Servers list places by file.
        let mut held: Option<(&String, Bytes)> = None;
        for (path, line, character) in shown {
            if held.as_ref().is_none_or(|(its, _)| *its != path) {
                held = None;
                if !withheld.contains(&path.into()) {
                    held = Some((path, self.fs.bytes(&call.step, path).await.unwrap_or_default()));
                }
            }
            let code = held.as_ref().and_then(|(_, text)| {
                text.split(|byte| *byte == b'\n').nth(usize::try_from(*line).ok()?)
            });
            let code = shortened(
                printable(&String::from_utf8_lossy(code.unwrap_or_default())).trim(),
                200,
            );
            let name = Path::new(path).strip_prefix(&here).unwrap_or(path.as_ref()).display();
            lines.push(format!(
                "{name}:{}:{}: {code}",
                line.saturating_add(1),
                character.saturating_add(1)
            ));
        }
        lines.extend(
            (places.len() > shown.len())
                .then(|| format!("[and {} more]", places.len() - shown.len())),
        );
        (lines.join("\n"), counted(places.len(), ["place", "places"]))
    }
}
