//! Runs `sh` through the daemon in an E2B sandbox, which speaks the Connect protocol with JSON.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, bail};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use futures::{Stream, StreamExt, TryStreamExt};
use reqwest::{Client, RequestBuilder};
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::UnixStream;
use tokio::net::unix::{ReadHalf, WriteHalf};
use tokio::time::timeout;
use tokio_util::codec::LengthDelimitedCodec;
use tokio_util::io::StreamReader;

use super::{REQUEST_LIMIT, accepted};
use crate::core::far_shell::link::{Link, note_complaint};
use crate::support::task;

pub const PORT: u16 = 49983;
const PING_SECONDS: u64 = 20;
/// After this long with not even a ping, the connection is taken for lost.
const SILENCE: Duration = Duration::from_secs(PING_SECONDS * 3);
const EXIT_LIMIT: Duration = Duration::from_secs(2);
const MAX_INPUT: usize = 1 << 20;

pub struct Envd {
    pub client: Client,
    pub url: String,
    pub id: String,
    pub token: Option<String>,
}

impl Envd {
    pub async fn shell(self: Arc<Self>) -> anyhow::Result<Link> {
        // As a login, so that commands find what the template's profile puts on the path.
        let process = json!({"cmd": "/bin/bash", "args": ["-l", "-c", "exec sh"]});
        let start = json!({"process": process, "stdin": true}).to_string();
        let envelope = [&[0][..], &(start.len() as u32).to_be_bytes(), start.as_bytes()].concat();
        let request = (self.request("Start").body(envelope))
            .header("Content-Type", "application/connect+json")
            .header("Keepalive-Ping-Interval", PING_SECONDS);
        let response = accepted(timeout(REQUEST_LIMIT, request.send()).await??).await?;
        let body = StreamReader::new(response.bytes_stream().map_err(io::Error::other));
        // The length follows a byte of flags.
        let envelopes = LengthDelimitedCodec::builder().length_field_offset(1).new_read(body);
        let mut messages =
            envelopes.map(|it| anyhow::Ok(serde_json::from_slice::<Value>(&it?)?)).boxed();
        let pid = next_event(&mut messages).await?["start"]["pid"].as_u64();
        let pid = pid.context("the sandbox started no process")?;

        let (ours, mut theirs) = UnixStream::pair()?;
        let relay = task::spawn(async move {
            let (mut complaint, (input, output)) = (Vec::new(), theirs.split());
            let ended = tokio::select! {
                ended = self.send(pid, input) => ended,
                ended = receive(messages, output, &mut complaint) => ended,
            };
            drop(theirs);
            if let Err(error) = ended {
                note_complaint(&mut complaint, format!(" {error:#}").as_bytes());
            }
            // The daemon keeps a process whose stream has closed. It may have gone already.
            let stop = json!({"process": {"pid": pid}, "signal": "SIGNAL_SIGTERM"});
            let _ = timeout(EXIT_LIMIT, self.call("SendSignal", &stop)).await;
            complaint
        });
        let ended = Box::pin(async { relay.await.unwrap_or_default() });
        Ok(Link { stream: BufReader::new(ours), ended })
    }

    /// One call at a time, since nothing else keeps them in order.
    async fn send(&self, pid: u64, mut input: ReadHalf<'_>) -> anyhow::Result<()> {
        let mut buffer = vec![0; MAX_INPUT];
        while let Ok(mut count @ 1..) = input.read(&mut buffer).await {
            while let Ok(more @ 1..) = input.try_read(&mut buffer[count..]) {
                count += more;
            }
            let stdin = STANDARD.encode(&buffer[..count]);
            let message = json!({"process": {"pid": pid}, "input": {"stdin": stdin}});
            self.call("SendInput", &message).await?;
        }
        Ok(())
    }

    async fn call(&self, method: &str, message: &Value) -> anyhow::Result<()> {
        let response = self.request(method).json(message).timeout(REQUEST_LIMIT).send().await?;
        Ok(accepted(response).await?.bytes().await.map(drop)?)
    }

    fn request(&self, method: &str) -> RequestBuilder {
        let url = format!("{}/process.Process/{method}", self.url.trim().trim_end_matches('/'));
        let request = (self.client.post(url).header("Connect-Protocol-Version", 1))
            .header("E2b-Sandbox-Id", &self.id)
            .header("E2b-Sandbox-Port", PORT);
        self.token.iter().fold(request, |request, token| request.header("X-Access-Token", token))
    }
}

async fn receive(
    mut messages: impl Stream<Item = anyhow::Result<Value>> + Unpin,
    mut output: WriteHalf<'_>,
    complaint: &mut Vec<u8>,
) -> anyhow::Result<()> {
    loop {
        let event = next_event(&mut messages).await?;
        let data = |stream| STANDARD.decode(event["data"][stream].as_str().unwrap_or_default());
        output.write_all(&data("stdout")?).await?;
        note_complaint(complaint, &data("stderr")?);
        if event["end"].is_object() {
            return Ok(());
        }
    }
}

async fn next_event(
    messages: &mut (impl Stream<Item = anyhow::Result<Value>> + Unpin),
) -> anyhow::Result<Value> {
    let message = timeout(SILENCE, messages.next()).await.context("the sandbox fell silent")?;
    let mut message = message.context("the sandbox closed the connection")??;
    if let Some(reason) = message["error"]["message"].as_str() {
        bail!("the sandbox said: {reason}");
    }
    Ok(message.get_mut("event").map(Value::take).unwrap_or_default())
}
