//! Turns, steps and calls as spans: in `dsh.log`, and at an OTLP endpoint if the user names one.
//!
//! A span has names, counts and times, and nothing that was said or read.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context as _;
use parking_lot::Mutex;
use reqwest::Url;
use reqwest::header::HeaderMap;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use tokio::sync::mpsc;

use crate::core::session::Logged;
use crate::kernel::{Context, Definition, Plugin};
use crate::log::{
    AssistantMessage, EndReason, Event, Millis, SessionId, Source, StepEnd, StepStart, ToolCalled,
    ToolFinished, TurnEnd, TurnStart,
};
use crate::seams::launch::{Launch, Notices};
use crate::seams::proxy::Proxies;
use crate::support::task;

pub static PLUGINS: &[Definition] = &[Definition::of::<Traces>()];

/// Past this many unsent spans, more are dropped.
const QUEUE: usize = 4096;
const BATCH: usize = 512;
const PATIENCE: Duration = Duration::from_secs(2);

#[derive(Deserialize, JsonSchema)]
struct Traces {
    /// An OTLP/HTTP collector of yours, such as http://localhost:4318. Unset, nothing is sent.
    endpoint: Option<String>,
    /// Sent with each batch.
    #[serde(default)]
    headers: BTreeMap<String, String>,
}

impl Plugin for Traces {
    const NAME: &str = "traces";
    const ABOUT: &str = "Traces turns, steps and calls";
    type Inject = (Arc<Launch>, Arc<Notices>);
    type Config = Self;

    async fn apply(
        ctx: &Context,
        (launch, notices): Self::Inject,
        this: Self,
    ) -> anyhow::Result<()> {
        let queue = this.exporter(ctx, &launch, notices)?;
        if queue.is_none() && !tracing::enabled!(tracing::Level::INFO) {
            return Ok(());
        }
        let turns = Mutex::new(HashMap::<SessionId, OpenTrace>::new());
        ctx.on(move |Logged { session, event }: &Logged| {
            let mut turns = turns.lock();
            let ended = turns.entry(session.clone()).or_default().hear(session, event);
            turns.retain(|_, open| !open.spans.is_empty());
            if let Some(span) = ended {
                let (ms, attributes) =
                    (event.time - span.start, Value::from(span.attributes.clone()));
                tracing::info!(ms, failed = span.failed, %attributes, "{}", span.name);
                queue.as_ref().map(|queue| queue.try_send(span.for_otlp(event.time)));
            }
        });
        Ok(())
    }
}

impl Traces {
    fn exporter(
        &self,
        ctx: &Context,
        launch: &Launch,
        notices: Arc<Notices>,
    ) -> anyhow::Result<Option<mpsc::Sender<Value>>> {
        let Some(base) = self.endpoint.as_deref().map(str::trim).filter(|it| !it.is_empty()) else {
            return Ok(None);
        };
        let url = Url::parse(&format!(
            "{}/v1/traces",
            base.trim_end_matches('/').trim_end_matches("/v1/traces")
        ));
        let url = url
            .ok()
            .filter(|url| url.scheme().starts_with("http"))
            .context("`endpoint` must start with http:// or https://")?;
        let headers = HeaderMap::try_from(&HashMap::<_, _>::from_iter(self.headers.clone()))
            .context("`headers`")?;
        let client = Proxies::new(&launch.env)
            .client_for(&url)?
            .default_headers(headers)
            .timeout(PATIENCE)
            .build()?;
        let (queue, mut spans) = mpsc::channel(QUEUE);
        let sending = task::spawn(async move {
            let mut batch = Vec::new();
            while spans.recv_many(&mut batch, BATCH).await > 0 {
                let body = json!({"resourceSpans": [{
                    "resource": {"attributes": [attribute("service.name", &"dsh".into())]},
                    "scopeSpans": [{"scope": {"name": "dsh"}, "spans": std::mem::take(&mut batch)}],
                }]});
                if let Err(error) = client
                    .post(url.clone())
                    .json(&body)
                    .send()
                    .await
                    .and_then(|it| it.error_for_status())
                {
                    notices.post(format!("traces are not being sent: {}", error.without_url()));
                }
            }
        });
        // The listener has gone by then, and with it the sender.
        ctx.defer(async move { drop(tokio::time::timeout(PATIENCE, sending).await) });
        Ok(Some(queue))
    }
}

/// One turn, which is one trace.
#[derive(Default)]
struct OpenTrace {
    /// `turn`, `step`, and each call by its id.
    spans: HashMap<String, TraceSpan>,
}

struct TraceSpan {
    trace: u128,
    id: u64,
    parent: Option<u64>,
    name: String,
    start: Millis,
    attributes: Map<String, Value>,
    failed: bool,
}

impl OpenTrace {
    /// Returns the span that the event ends.
    fn hear(&mut self, session: &SessionId, event: &Event) -> Option<TraceSpan> {
        if let Some(TurnStart { turn }) = event.read() {
            self.begin("turn", "", "turn", event, json!({"session.id": session, "dsh.turn": turn}));
        } else if let Some(StepStart(at)) = event.read() {
            self.begin("step", "turn", "step", event, json!({"dsh.step": at.step}));
        } else if let Some(ToolCalled { call_id, name, .. }) = event.read() {
            self.begin(
                &format!("call {call_id}"),
                "step",
                &format!("execute_tool {name}"),
                event,
                json!({"gen_ai.tool.name": name}),
            );
        } else if let Some(AssistantMessage { message, usage, .. }) = event.read() {
            let (Source::Model { provider, model, .. }, usage) =
                (message.source, usage.unwrap_or_default())
            else {
                return None;
            };
            let facts = [
                ("gen_ai.provider.name", provider.into()),
                ("gen_ai.request.model", model.into()),
                ("gen_ai.usage.input_tokens", usage.prompt_tokens().into()),
                ("gen_ai.usage.output_tokens", usage.output_tokens.into()),
            ];
            self.spans
                .get_mut("step")?
                .attributes
                .extend(facts.map(|(key, value)| (key.to_owned(), value)));
        } else if let Some(ToolFinished { message, error, meta, .. }) = event.read() {
            let span = self.spans.remove(&format!("call {}", message.result()?.tool_call_id))?;
            return Some(TraceSpan { failed: error.is_some() || meta.failed, ..span });
        } else if event.is::<StepEnd>() {
            return self.spans.remove("step");
        } else if let Some(TurnEnd { reason, .. }) = event.read() {
            let span = std::mem::take(&mut self.spans).remove("turn")?;
            return Some(TraceSpan { failed: matches!(reason, EndReason::Error { .. }), ..span });
        }
        None
    }

    fn begin(&mut self, key: &str, inside: &str, name: &str, event: &Event, attributes: Value) {
        let (trace, parent) = self
            .spans
            .get(inside)
            .map_or((fastrand::u128(1..), None), |it| (it.trace, Some(it.id)));
        let (id, attributes) =
            (fastrand::u64(1..), attributes.as_object().cloned().unwrap_or_default());
        let span = TraceSpan {
            trace,
            id,
            parent,
            name: name.to_owned(),
            start: event.time,
            attributes,
            failed: false,
        };
        self.spans.insert(key.to_owned(), span);
    }
}

impl TraceSpan {
    fn for_otlp(&self, end: Millis) -> Value {
        const INTERNAL: u8 = 1;
        const ERROR: u8 = 2;
        json!({
            "traceId": format!("{:032x}", self.trace),
            "spanId": format!("{:016x}", self.id),
            "parentSpanId": self.parent.map(|id| format!("{id:016x}")).unwrap_or_default(),
            "name": self.name,
            "kind": INTERNAL,
            "startTimeUnixNano": format!("{}000000", self.start),
            "endTimeUnixNano": format!("{end}000000"),
            "attributes": Vec::from_iter(self.attributes.iter().map(|(key, value)| attribute(key, value))),
            "status": {"code": if self.failed { ERROR } else { 0 }},
        })
    }
}

fn attribute(key: &str, value: &Value) -> Value {
    let value = if value.is_string() {
        json!({ "stringValue": value })
    } else {
        json!({ "intValue": value.to_string() })
    };
    json!({"key": key, "value": value})
}
