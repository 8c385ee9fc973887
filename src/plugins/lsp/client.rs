//! One language server: its process, and requests to it.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use bytes::BytesMut;
use gen_lsp_types::{
    ConfigurationParams, Diagnostic, DiagnosticSeverity, DidChangeConfigurationNotification,
    DidChangeConfigurationParams, InitializedNotification, InitializedParams, Notification,
    PublishDiagnosticsParams, Request,
};
use parking_lot::Mutex;
use reqwest::Url;
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot, watch};

use super::document::Documents;
use super::readiness::Readiness;
use super::{ServerSpec, framing};
use crate::seams::sandbox::Confinement;
use crate::seams::subprocess::{Activity, Process, Spec, Stream, Subprocess};
use crate::seams::tools::ToolError;
use crate::support::json_rpc::{Message, RpcError, read_params};
use crate::support::task;
use crate::support::text::{printable, shortened};

const MOST_DIAGNOSTICS: usize = 200;

/// Dropping it ends the server.
pub struct Client {
    pub spec: ServerSpec,
    pub limit: Duration,
    pub documents: tokio::sync::Mutex<Documents>,
    pub shared: Arc<ClientShared>,
    /// The workspace's files of its languages, as they were last listed.
    pub files_on_disk: Mutex<Option<HashSet<PathBuf>>>,
    outbox: mpsc::UnboundedSender<Message>,
    serial: AtomicU64,
}

#[derive(Default)]
pub struct ClientShared {
    waiting: Mutex<HashMap<u64, oneshot::Sender<Result<Value, RpcError>>>>,
    /// Why it is no more.
    pub end: watch::Sender<Option<String>>,
    pub readiness: watch::Sender<Readiness>,
    /// The paths that are open in the server.
    pub shown: Mutex<HashSet<String>>,
    /// The last word on each of those while it was open. A server may speak of any number of others.
    pub published: watch::Sender<HashMap<String, Published>>,
}

impl ClientShared {
    fn publish(&self, params: PublishDiagnosticsParams) {
        let path = path_of(&params.uri);
        if !self.shown.lock().contains(&path) {
            return;
        }
        let is_error =
            |it: &Diagnostic| matches!(it.severity, None | Some(DiagnosticSeverity::Error));
        let errors = params.diagnostics.into_iter().filter(is_error).take(MOST_DIAGNOSTICS);
        let list = Published { version: params.version, errors: errors.collect() };
        self.published.send_modify(|all| drop(all.insert(path, list)));
    }
}

#[derive(Clone)]
pub struct Published {
    /// Of the text, if the server gave it.
    pub version: Option<i32>,
    pub errors: Vec<Diagnostic>,
}

pub fn uri_of(path: &Path) -> Url {
    Url::from_file_path(Path::new("/").join(path)).expect("the path is absolute")
}

/// Servers differ in what they escape, so addresses are compared as paths.
pub fn path_of(uri: &Url) -> String {
    match uri.to_file_path() {
        Ok(path) => path.to_string_lossy().into_owned(),
        Err(()) => uri.to_string(),
    }
}

impl Client {
    pub async fn start(
        world: &dyn Subprocess,
        within: &Confinement,
        spec: ServerSpec,
        limit: Duration,
    ) -> Result<Self, ToolError> {
        let launch = Spec {
            program: spec.command.clone(),
            args: spec.args.iter().map(|word| word.0.clone()).collect(),
            cwd: within.workspace.clone(),
            env: spec.env.iter().map(|(name, value)| (name.clone(), value.0.clone())).collect(),
            piped_input: true,
            grace: Duration::from_millis(200),
            ..Spec::default()
        };
        let (process, (outbox, unsent)) =
            (world.spawn(within, launch).await?, mpsc::unbounded_channel());
        let shared = Arc::<ClientShared>::default();
        let pump =
            Pump { process, shared: shared.clone(), configuration: spec.configuration.clone() };
        task::spawn(pump.run(unsent));
        let this = Self {
            spec,
            limit,
            documents: Default::default(),
            files_on_disk: Mutex::default(),
            shared,
            outbox,
            serial: 0.into(),
        };
        let root = String::from(uri_of(&within.workspace));
        // The types for this message are most of the protocol, and would add much to the binary.
        let hello = json!({
            "processId": null,
            "clientInfo": {"name": "dsh"},
            "rootUri": root,
            "workspaceFolders": [{"uri": root, "name": "workspace"}],
            "initializationOptions": this.spec.initialization_options,
            "capabilities": {
                "workspace": {"configuration": true},
                "window": {"workDoneProgress": true},
                "experimental": {"serverStatusNotification": true},
                "textDocument": {
                    "synchronization": {"didSave": true},
                    "publishDiagnostics": {"versionSupport": true},
                    "hover": {"contentFormat": ["markdown", "plaintext"]},
                },
            },
        });
        this.exchange("initialize", hello).await?;
        this.notify::<InitializedNotification>(InitializedParams {});
        if !this.spec.configuration.is_null() {
            let settings = this.spec.configuration.clone();
            this.notify::<DidChangeConfigurationNotification>(DidChangeConfigurationParams {
                settings,
            });
        }
        Ok(this)
    }

    pub fn is_alive(&self) -> bool {
        self.shared.end.borrow().is_none()
    }

    pub fn notify<N: Notification>(&self, params: N::Params) {
        // If it has gone, the next request says so.
        let _ = self.outbox.send(Message::notification(&N::METHOD.to_string(), json!(params)));
    }

    pub async fn request<R: Request>(&self, params: R::Params) -> Result<R::Result, ToolError> {
        let answer = self.exchange(&R::METHOD.to_string(), json!(params)).await?;
        serde_json::from_value(answer)
            .map_err(|error| self.failure(&format!("gave an answer that cannot be read: {error}")))
    }

    fn failure(&self, why: &str) -> ToolError {
        ToolError::new("LSP_FAILED", format!("`{}` {why}", self.spec.command))
    }

    /// One that does not answer in time is given up, so that the next call starts another.
    async fn exchange(&self, method: &str, params: Value) -> Result<Value, ToolError> {
        let id = self.serial.fetch_add(1, Ordering::Relaxed);
        let (sender, answer) = oneshot::channel();
        self.shared.waiting.lock().insert(id, sender);
        // If it has gone, `end` says why.
        let _ = self.outbox.send(Message::request(id, method, params));
        let mut end = self.shared.end.subscribe();
        let why = tokio::select! {
            biased;
            Ok(outcome) = answer => match outcome {
                Ok(result) => return Ok(result),
                Err(refusal) => format!("refused: {}", shortened(&refusal.message, 300)),
            },
            Ok(why) = end.wait_for(Option::is_some) => why.clone().unwrap_or_default(),
            () = tokio::time::sleep(self.limit) => {
                let why = format!("did not answer within {:?}", self.limit);
                self.shared.end.send_replace(Some(why.clone()));
                why
            }
        };
        Err(self.failure(&why))
    }
}

struct Pump {
    process: Box<dyn Process>,
    shared: Arc<ClientShared>,
    configuration: Value,
}

impl Pump {
    async fn run(mut self, mut unsent: mpsc::UnboundedReceiver<Message>) {
        let (mut input, mut complaint, mut given_up) =
            (BytesMut::new(), String::new(), self.shared.end.subscribe());
        let why = loop {
            let activity = tokio::select! {
                activity = self.process.next() => activity,
                _ = given_up.changed() => return,
                message = unsent.recv() => {
                    let Some(message) = message else { return };
                    self.process.write(framing::encode(message));
                    continue;
                }
            };
            match activity {
                Ok(Activity::Output(Stream::Stdout, bytes)) => {
                    input.extend(bytes);
                    if let Err(error) = self.drain(&mut input) {
                        break format!("does not speak the protocol: {error}");
                    }
                }
                Ok(Activity::Output(Stream::Stderr, bytes)) => {
                    let text = String::from_utf8_lossy(&bytes);
                    complaint = text
                        .lines()
                        .rfind(|it| !it.trim().is_empty())
                        .map_or(complaint, |it| shortened(&printable(it), 200));
                }
                Ok(Activity::Exited(exit)) => {
                    break format!("ended ({exit}) {complaint}").trim().to_owned();
                }
                Err(error) => break format!("is not to be had: {}", error.message),
            }
        };
        self.shared.end.send_replace(Some(why));
    }

    fn drain(&self, input: &mut BytesMut) -> anyhow::Result<()> {
        while let Some(message) = framing::decode(input)? {
            self.hear(message);
        }
        Ok(())
    }

    fn hear(&self, message: Message) {
        match message {
            Message::Response { id, outcome } => {
                let asker = id.as_u64().and_then(|id| self.shared.waiting.lock().remove(&id));
                if let Some(asker) = asker {
                    // The call that asked may have been cancelled.
                    let _ = asker.send(outcome);
                }
            }
            Message::Notification { method, params } => {
                self.shared.readiness.send_modify(|it| it.hear(&method, &params));
                if method == "textDocument/publishDiagnostics"
                    && let Ok(params) = serde_json::from_value(params)
                {
                    self.shared.publish(params);
                }
            }
            // A server may wait for any answer to what it asks, and is given no power.
            Message::Request { id, method, params } => {
                let outcome = match method.as_str() {
                    "workspace/configuration" => read_params(&params).map(|it| self.sections(it)),
                    _ => Ok(Value::Null),
                };
                self.process.write(framing::encode(Message::Response { id, outcome }));
            }
        }
    }

    fn sections(&self, wanted: ConfigurationParams) -> Value {
        let section = |name: Option<String>| {
            let keys = name.iter().flat_map(|name| name.split('.'));
            keys.fold(&self.configuration, |value, key| &value[key]).clone()
        };
        wanted.items.into_iter().map(|item| section(item.section)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn diagnostics_are_kept_only_for_files_that_were_shown() {
        let shared = ClientShared::default();
        shared.shown.lock().insert("/a b".to_owned());
        for uri in ["file:///a%20b", "file:///other"] {
            shared.publish(read_params(&json!({"uri": uri, "diagnostics": []})).unwrap());
        }
        assert_eq!(Vec::from_iter(shared.published.borrow().keys().cloned()), ["/a b"]);
    }
}
