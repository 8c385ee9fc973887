//! The checks of a model: its key, its endpoint, streaming, a tool call and reasoning.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;

use super::advice::explain;
use super::probe::{Probe, Seen};
use super::{CheckResult, CheckStatus, DoctorReport};
use crate::cli::commands::Invocation;
use crate::core::llm::{Adapter, DefaultModel, Llm, Loading, RouteSetup};
use crate::log::{CallId, Effort, Failure, Message, ModelChoice, ToolSchema, WindowSource};
use crate::support::text::printable;
use crate::support::words::counted;

/// How long a server may take before the user is told that it is awaited.
const QUIET: Duration = Duration::from_secs(3);
const SKIPPED: &str = "streaming, tool calls and reasoning were not tried";

pub async fn examine(report: &mut DoctorReport<'_>, offline: bool) -> anyhow::Result<()> {
    let (route, choice) = match choose(report.with) {
        Ok(chosen) => chosen,
        Err(error) => {
            return report.add([CheckStatus::Fail.of("model", format!("{error:#}"))]).await;
        }
    };
    let patient = RouteUnderTest { setup: route.setup().await, route, choice };
    let findings = [patient.model(), patient.credentials(report.with).await];
    let is_ready = findings.iter().all(|it| it.status != CheckStatus::Fail);
    report.add(findings).await?;
    if offline || !is_ready {
        let skipped = CheckStatus::Skip.of("endpoint", "nothing was sent");
        return report.add(Vec::from_iter(patient.window().into_iter().chain([skipped]))).await;
    }
    let probe = patient.probe(patient.choice.reasoning_effort, Vec::new());
    let question = [Message::user("Count from one to five, in words.")];
    let first = match patient.waiting_for("a first answer", probe.send(&question)).await {
        Ok(seen) => seen,
        Err(failure) => {
            let skipped = CheckStatus::Skip.of("the rest", SKIPPED);
            return report.add([patient.explain("endpoint", &failure), skipped]).await;
        }
    };
    report.add([endpoint(&first), streaming(&first)]).await?;
    // A server that loads its models on demand knows the window only now.
    let window = patient.route.ask_window(&patient.choice.model, Loading::Allowed);
    patient.waiting_for("the model's window", window).await;
    report.add(Vec::from_iter(patient.window())).await?;
    let tool_call = patient.waiting_for("a tool call", patient.tool_call()).await;
    report.add([tool_call.unwrap_or_else(|it| patient.explain("tool call", &it))]).await?;
    let reasoning = patient.waiting_for("reasoning", patient.reasoning(&first)).await;
    report.add([reasoning.unwrap_or_else(|it| patient.explain("reasoning", &it))]).await
}

fn choose(with: &Invocation) -> anyhow::Result<(Arc<dyn Adapter>, ModelChoice)> {
    let models = with.need::<dyn DefaultModel>()?;
    let mut choice = models.choice();
    if let Some(typed) = &with.launch.flags.agent.model {
        choice = models.named(typed, &choice)?;
    }
    Ok((with.need::<Llm>()?.adapter(&with.ctx, &choice.provider)?, choice))
}

struct RouteUnderTest {
    route: Arc<dyn Adapter>,
    choice: ModelChoice,
    setup: RouteSetup,
}

impl RouteUnderTest {
    fn probe(&self, reasoning_effort: Option<Effort>, tools: Vec<Arc<ToolSchema>>) -> Probe<'_> {
        let choice = ModelChoice { reasoning_effort, ..self.choice.clone() };
        Probe { route: &*self.route, choice, tools }
    }

    /// Says what is awaited once the silence could be taken for a hang. That goes to standard
    /// error, as it is no finding.
    async fn waiting_for<T>(&self, what: &str, work: impl Future<Output = T>) -> T {
        let mut work = std::pin::pin!(work);
        if let Ok(done) = tokio::time::timeout(QUIET, &mut work).await {
            return done;
        }
        let server = printable(self.setup.base_url.as_deref().unwrap_or(&self.choice.provider));
        let told = format!("dsh: still waiting for {what} from {server}; Ctrl+C stops\n");
        // The check goes on whether or not anyone can be told.
        let _ = tokio::io::stderr().write_all(told.as_bytes()).await;
        work.await
    }

    fn explain(&self, check: &'static str, failure: &Failure) -> CheckResult {
        explain(check, failure, &self.choice, &self.setup)
    }

    fn model(&self) -> CheckResult {
        let (ModelChoice { provider, model, .. }, RouteSetup { api, base_url, .. }) =
            (&self.choice, &self.setup);
        let at = base_url.as_deref().unwrap_or_default();
        match self.route.resolve(&self.choice) {
            Ok(_) => CheckStatus::Ok.of("model", format!("{provider}/{model}, by {api} at {at}")),
            Err(failure) => self.explain("model", &failure),
        }
    }

    /// `None` if the model cannot be used, which its own check reports.
    fn window(&self) -> Option<CheckResult> {
        const CHECK: &str = "window";
        let tokens = self.route.resolve(&self.choice).ok()?.context_window;
        let source = self.route.window_source(&self.choice.model);
        Some(match (source, source.how_to_raise()) {
            (WindowSource::Guessed, _) => CheckStatus::Warn
                .of(CHECK, format!("{tokens} tokens is a guess"))
                .fix("set the model's `contextWindow`, so that compaction comes in time"),
            (_, Some(advice)) if tokens < WindowSource::CRAMPED_TOKENS => CheckStatus::Warn
                .of(CHECK, format!("the server serves {tokens} tokens, too few for most tasks"))
                .fix(advice),
            (_, Some(_)) => CheckStatus::Ok.of(CHECK, format!("the server serves {tokens} tokens")),
            (_, None) => CheckStatus::Ok.of(CHECK, format!("{tokens} tokens")),
        })
    }

    async fn credentials(&self, with: &Invocation) -> CheckResult {
        const CHECK: &str = "credentials";
        let (key, launch) = (&self.setup.key, &with.launch);
        match (self.route.check_credentials().await, &key.name) {
            (Ok(()), _) if key.source.is_some() => CheckStatus::Ok.of(CHECK, key.to_string()),
            (Ok(()), _) => CheckStatus::Ok.of(CHECK, "no API key is sent"),
            (Err(failure), Some(name)) if key.source.is_none() => {
                let (home, folder) =
                    (launch.abbreviate(&launch.home), launch.abbreviate(&launch.cwd));
                let detail = format!(
                    "{name} is not in the environment, {home}/.credentials.yaml, {folder}/.env or \
                    {home}/.env"
                );
                CheckStatus::Fail.of(CHECK, detail).fix(failure.message)
            }
            (Err(failure), _) => self.explain(CHECK, &failure),
        }
    }

    async fn tool_call(&self) -> Result<CheckResult, Failure> {
        const CHECK: &str = "tool call";
        let tool = ToolSchema {
            name: "read".to_owned(),
            description: "Read a file.".to_owned(),
            parameters: json!({
                "type": "object",
                "properties": {"file_path": {"type": "string"}},
                "required": ["file_path"],
            }),
        };
        let probe = self.probe(self.choice.reasoning_effort, vec![Arc::new(tool)]);
        let asked = Message::user("Use the read tool on notes.txt, and tell me what it says.");
        let mut seen = probe.send(std::slice::from_ref(&asked)).await?;
        let Some(call) = &mut seen.call else {
            return Ok(CheckStatus::Fail
                .of(CHECK, "the model answered in words, with no call")
                .fix(
                    "choose a model that takes tools, and turn them on in the server: --jinja for \
                llama.cpp; --enable-auto-tool-choice and --tool-call-parser for vLLM",
                ));
        };
        if !serde_json::from_str(&call.arguments).is_ok_and(|it: Value| it.is_object()) {
            let detail = "the call's arguments were not a JSON object";
            return Ok(CheckStatus::Fail
                .of(CHECK, detail)
                .fix("check the server's tool-call parser"));
        }
        if call.id.0.trim().is_empty() {
            call.id = CallId("doctor001".to_owned());
        }
        let result = Message::tool_result(call.id.clone(), "All is well.", false);
        let mut mended = std::mem::take(&mut seen.mended);
        let history = [asked, seen.into_message(self.choice.clone()), result];
        mended.extend(probe.send(&history).await?.mended);
        Ok(passed(CHECK, "the model made a call and took its result".to_owned(), &mended))
    }

    async fn reasoning(&self, first: &Seen) -> Result<CheckResult, Failure> {
        const CHECK: &str = "reasoning";
        const FORMAT: &str = "set the route's `compat.thinkingFormat` to the server's dialect, \
            such as qwen-chat-template for llama.cpp and vLLM, deepseek, or openai";
        if first.has_late_reasoning {
            return Ok(CheckStatus::Warn
                .of(CHECK, "it streams as the answer, until a </think> shows what it was")
                .fix(
                    "have the server split it off: --reasoning-format deepseek for llama.cpp, \
                --reasoning-parser for vLLM",
                ));
        }
        let offered = self.route.efforts(&self.choice.model);
        let Some(&on) = offered.iter().find(|level| **level >= Effort::Low) else {
            return Ok(if first.reasoning.is_empty() {
                CheckStatus::Ok.of(CHECK, "none is set up, and none came")
            } else {
                CheckStatus::Warn.of(CHECK, "it thinks, and has no effort to set").fix(FORMAT)
            });
        };
        let question = [Message::user("What is 17 times 23? Give only the number.")];
        let seen = self.probe(Some(on), Vec::new()).send(&question).await?;
        if offered.contains(&Effort::Off) {
            let off = self.probe(Some(Effort::Off), Vec::new()).send(&question).await?;
            if !off.reasoning.trim().is_empty() {
                return Ok(CheckStatus::Warn
                    .of(CHECK, "it thinks with the effort `off` too")
                    .fix(FORMAT));
            }
        }
        Ok(if seen.reasoning.is_empty() {
            CheckStatus::Warn
                .of(CHECK, format!("the effort `{on}` was taken, and brought none that is shown"))
                .fix(format!("some models hide it, or skip it on an easy task; otherwise {FORMAT}"))
        } else {
            passed(CHECK, format!("the effort `{on}` brought some"), &seen.mended)
        })
    }
}

fn passed(check: &'static str, detail: String, mended: &[String]) -> CheckResult {
    let changes = mended.iter().map(|change| format!("\nonce dsh had set {change}"));
    CheckStatus::Ok.of(check, detail + &changes.collect::<String>())
}

fn endpoint(seen: &Seen) -> CheckResult {
    if seen.pieces == 0 {
        return CheckStatus::Fail.of("endpoint", "the reply was empty").fix("check the model's id");
    }
    let detail = format!("it began to answer after {:.1}s", seen.first_after.as_secs_f64());
    passed("endpoint", detail, &seen.mended)
}

fn streaming(seen: &Seen) -> CheckResult {
    let pieces = format!("the answer came in {}", counted(seen.pieces, ["piece", "pieces"]));
    if seen.has_usage {
        CheckStatus::Ok.of("streaming", pieces + ", with its usage")
    } else {
        CheckStatus::Warn.of(
            "streaming",
            pieces + ", with no usage, so tokens are estimated and cost is unknown",
        )
    }
}
