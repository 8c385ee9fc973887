//! One language server: its process, its framing, and requests to it.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use anyhow::{Context as _, bail, ensure};
use bytes::{Buf, BytesMut};
use parking_lot::Mutex;
use reqwest::Url;
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot, watch};

use super::ServerSpec;
use super::document::Documents;
use crate::seams::sandbox::Confinement;
use crate::seams::subprocess::{Activity, Process, Spec, Stream, Subprocess};
use crate::seams::tools::ToolError;
use crate::support::text::{printable, shortened};

const MOST_MESSAGE_BYTES: usize = 32 << 20;
const MOST_HEADER_BYTES: usize = 8 << 10;
const MOST_DIAGNOSTICS: usize = 200;

/// Dropping it ends the server.
pub struct Client {
    pub spec: ServerSpec,
    pub limit: Duration,
    pub documents: tokio::sync::Mutex<Documents>,
    pub shared: Arc<ClientShared>,
    outbox: mpsc::UnboundedSender<Value>,
    serial: AtomicU64,
}

#[derive(Default)]
pub struct ClientShared {
    waiting: Mutex<HashMap<u64, oneshot::Sender<Value>>>,
    /// Why it is no more.
    pub end: watch::Sender<Option<String>>,
    /// The paths that the server has been shown.
    pub shown: Mutex<HashSet<String>>,
    /// The newest for each of those. A server may speak of any number of others.
    pub published: watch::Sender<HashMap<String, Published>>,
}

impl ClientShared {
    fn publish(&self, params: &Value) {
        let path = path_of(&params["uri"]);
        if !self.shown.lock().contains(&path) {
            return;
        }
        let is_error = |it: &&Value| it["severity"].as_u64().is_none_or(|severity| severity == 1);
        let all = params["diagnostics"].as_array().into_iter().flatten();
        let errors = all.filter(is_error).take(MOST_DIAGNOSTICS).cloned().collect();
        let list = Published { version: params["version"].as_u64(), errors };
        self.published.send_modify(|all| drop(all.insert(path, list)));
    }
}

#[derive(Clone)]
pub struct Published {
    /// Of the text, if the server gave it.
    pub version: Option<u64>,
    pub errors: Vec<Value>,
}

pub fn uri_of(path: &Path) -> String {
    Url::from_file_path(path).map(String::from).unwrap_or_default()
}

/// Servers differ in what they escape.
pub fn path_of(uri: &Value) -> String {
    let path = uri.as_str().and_then(|uri| Url::parse(uri).ok()?.to_file_path().ok());
    path.map_or_else(
        || uri.as_str().unwrap_or_default().to_owned(),
        |path| path.to_string_lossy().into_owned(),
    )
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
        tokio::spawn(pump.run(unsent));
        let this =
            Self { spec, limit, documents: Default::default(), shared, outbox, serial: 0.into() };
        let root = uri_of(&within.workspace);
        let hello = json!({
            "processId": null,
            "clientInfo": {"name": "dsh"},
            "rootUri": root,
            "workspaceFolders": [{"uri": root, "name": "workspace"}],
            "initializationOptions": this.spec.initialization_options,
            "capabilities": {
                "workspace": {"configuration": true},
                "textDocument": {
                    "synchronization": {"didSave": true},
                    "publishDiagnostics": {"versionSupport": true},
                    "hover": {"contentFormat": ["markdown", "plaintext"]},
                },
            },
        });
        this.request("initialize", hello).await?;
        this.notify("initialized", json!({}));
        if !this.spec.configuration.is_null() {
            this.notify(
                "workspace/didChangeConfiguration",
                json!({ "settings": this.spec.configuration }),
            );
        }
        Ok(this)
    }

    pub fn is_alive(&self) -> bool {
        self.shared.end.borrow().is_none()
    }

    pub fn notify(&self, method: &str, params: Value) {
        // If it has gone, the next request says so.
        let _ = self.outbox.send(json!({"jsonrpc": "2.0", "method": method, "params": params}));
    }

    /// One that does not answer in time is given up, so that the next call starts another.
    pub async fn request(&self, method: &str, params: Value) -> Result<Value, ToolError> {
        let (id, (sender, answer)) =
            (self.serial.fetch_add(1, Ordering::Relaxed), oneshot::channel());
        self.shared.waiting.lock().insert(id, sender);
        let _ = self
            .outbox
            .send(json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params}));
        let mut end = self.shared.end.subscribe();
        let why = tokio::select! {
            biased;
            Ok(mut answer) = answer => match answer["error"]["message"].as_str() {
                Some(refusal) => format!("refused: {}", shortened(refusal, 300)),
                None => return Ok(answer["result"].take()),
            },
            Ok(why) = end.wait_for(Option::is_some) => why.clone().unwrap_or_default(),
            () = tokio::time::sleep(self.limit) => {
                let why = format!("did not answer within {:?}", self.limit);
                self.shared.end.send_replace(Some(why.clone()));
                why
            }
        };
        Err(ToolError::new("LSP_FAILED", format!("`{}` {why}", self.spec.command)))
    }
}

struct Pump {
    process: Box<dyn Process>,
    shared: Arc<ClientShared>,
    configuration: Value,
}

impl Pump {
    async fn run(mut self, mut unsent: mpsc::UnboundedReceiver<Value>) {
        let (mut input, mut complaint, mut given_up) =
            (BytesMut::new(), String::new(), self.shared.end.subscribe());
        let why = loop {
            let activity = tokio::select! {
                activity = self.process.next() => activity,
                _ = given_up.changed() => return,
                message = unsent.recv() => {
                    let Some(message) = message else { return };
                    self.send(&message);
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

    fn send(&self, message: &Value) {
        let body = message.to_string();
        self.process.write(format!("Content-Length: {}\r\n\r\n{body}", body.len()).into());
    }

    fn drain(&self, input: &mut BytesMut) -> anyhow::Result<()> {
        while let Some(message) = next_message(input)? {
            self.hear(message);
        }
        Ok(())
    }

    fn hear(&self, mut message: Value) {
        let (id, params) = (message["id"].take(), message["params"].take());
        match (message["method"].as_str(), &id) {
            (None, _) => drop(
                id.as_u64()
                    .and_then(|id| self.shared.waiting.lock().remove(&id))
                    .map(|it| it.send(message)),
            ),
            (Some("textDocument/publishDiagnostics"), _) => self.shared.publish(&params),
            (Some(_), Value::Null) => {}
            // A server may wait for any answer to what it asks, and is given no power.
            (Some(method), _) => {
                let section = |item: &Value| {
                    let keys =
                        item["section"].as_str().into_iter().flat_map(|section| section.split('.'));
                    keys.fold(&self.configuration, |value, key| &value[key]).clone()
                };
                let items =
                    params["items"].as_array().filter(|_| method == "workspace/configuration");
                let result = items.map(|items| Value::from_iter(items.iter().map(section)));
                self.send(&json!({"jsonrpc": "2.0", "id": id, "result": result}));
            }
        }
    }
}

fn next_message(input: &mut BytesMut) -> anyhow::Result<Option<Value>> {
    let Some(end) = input.windows(4).take(MOST_HEADER_BYTES).position(|it| it == b"\r\n\r\n")
    else {
        ensure!(input.len() < MOST_HEADER_BYTES, "it sent no header");
        return Ok(None);
    };
    let header = String::from_utf8_lossy(&input[..end]).to_lowercase();
    let length = header
        .rsplit_once("content-length:")
        .and_then(|(_, rest)| rest.lines().next()?.trim().parse::<usize>().ok());
    let length = length
        .filter(|length| *length <= MOST_MESSAGE_BYTES)
        .context("it gave no length, or one over 32 MiB")?;
    if input.len() < end + 4 + length {
        return Ok(None);
    }
    input.advance(end + 4);
    match serde_json::from_slice(&input.split_to(length))? {
        message @ Value::Object(_) => Ok(Some(message)),
        _ => bail!("it sent something that is no message"),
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
            shared.publish(&json!({"uri": uri, "diagnostics": [{"message": "wrong"}]}));
        }
        assert_eq!(Vec::from_iter(shared.published.borrow().keys().cloned()), ["/a b"]);
    }
}
