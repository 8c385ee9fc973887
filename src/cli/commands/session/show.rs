//! `dsh session show`

use std::io::{self, BufWriter, IsTerminal, Write};
use std::num::NonZeroU64;

use anyhow::{Context as _, ensure};

use super::in_store;
use crate::cli::commands::Invocation;
use crate::core::llm::Llm;
use crate::core::session::{Flow, SessionStore};
use crate::log::{
    AssistantAttempt, AssistantMessage, Event, Header, Passage, PassageRole, Request, SessionId,
    StepEnd, StepStart, passages,
};
use crate::seams::launch::Exit;
use crate::support::text::{printable, visible};
use crate::support::words::counted;

/// How many lines of a tool's result are shown without `--full`.
const RESULT_LINES: usize = 12;

/// Print a session of any folder. With --json, its events
#[derive(clap::Args)]
pub struct Show {
    /// An id, or the start of one
    id: String,
    /// Print the exact bytes sent for step N, counted from 1 over the whole session
    #[arg(long, value_name = "N", conflicts_with = "full")]
    request: Option<NonZeroU64>,
    /// Add the system prompt, added context, reasoning, and whole arguments and results
    #[arg(long)]
    full: bool,
}

impl Show {
    pub async fn run(self, with: &Invocation) -> anyhow::Result<Exit> {
        let (ctx, json) = (with.ctx.clone(), with.launch.flags.json);
        let llm = with.need::<Llm>();
        in_store(with, move |store| {
            let header = store.find(&self.id)?.header;
            let mut out = BufWriter::new(io::stdout());
            let written = match self.request {
                Some(step) => {
                    let request = request_of(store, &header.id, step.get())?;
                    let why = "it was imported, and its log does not say how it was encoded";
                    ensure!(
                        !request.header.wire.is_null(),
                        "step {step} has no exact bytes: {why}"
                    );
                    Ok(write_body(&mut out, &llm?.body(&ctx, &request)?)?)
                }
                None if json => store.write_each(&header.id, &mut |event| {
                    writeln!(out, "{}", serde_json::to_string(event)?)
                }),
                None => {
                    write_heading(&mut out, &header, store.title(&header.id))?;
                    let mut steps = 0;
                    store.write_each(&header.id, &mut |event| {
                        steps += u64::from(event.is::<StepStart>());
                        self.write_event(&mut out, event, steps)
                    })
                }
            };
            out.flush()?;
            written.map(|()| Exit::Success)
        })
        .await
    }

    fn write_event(&self, out: &mut impl Write, event: &Event, step: u64) -> io::Result<()> {
        for Passage { voice, text } in passages(event) {
            let (text, most) = match &voice {
                _ if self.full => (&text, usize::MAX),
                PassageRole::Title
                | PassageRole::System
                | PassageRole::Context(_)
                | PassageRole::Reasoning => continue,
                PassageRole::Call { title, .. } if !title.is_empty() => (title, RESULT_LINES),
                PassageRole::Call { .. } | PassageRole::Result { .. } => (&text, RESULT_LINES),
                PassageRole::User | PassageRole::Assistant | PassageRole::Trouble => {
                    (&text, usize::MAX)
                }
            };
            writeln!(
                out,
                "\n{} (step {step}, seq {})",
                visible_line(&voice.to_string()),
                event.seq
            )?;
            // What a tool was asked to do must not be hidden by a control in it.
            let is_call = matches!(voice, PassageRole::Call { .. });
            let text = if is_call { visible(text) } else { printable(text) };
            let mut lines = text.trim_end().lines();
            lines.by_ref().take(most).try_for_each(|line| writeln!(out, "  {line}"))?;
            if let left @ 1.. = lines.count() {
                writeln!(out, "  … {} (--full)", counted(left, ["more line", "more lines"]))?;
            }
        }
        Ok(())
    }
}

fn visible_line(text: &str) -> String {
    visible(text).replace('\n', " ")
}

fn write_heading(out: &mut impl Write, header: &Header, title: Option<String>) -> io::Result<()> {
    let facts = [("Title", title.unwrap_or_default())].into_iter().chain(header.facts());
    for (name, value) in facts.filter(|(_, value)| !value.is_empty()) {
        writeln!(out, "{name:8} {}", visible_line(&value))?;
    }
    Ok(())
}

/// JSON may hold characters that act on a terminal, so only a pipe or a file gets the bare bytes.
fn write_body(out: &mut impl Write, body: &[u8]) -> io::Result<()> {
    if io::stdout().is_terminal() {
        writeln!(out, "{}", visible(&String::from_utf8_lossy(body)))
    } else {
        out.write_all(body)
    }
}

/// The request that got the step's reply; or else the last that failed, or the one that was cut off.
fn request_of(store: &dyn SessionStore, id: &SessionId, step: u64) -> anyhow::Result<Request> {
    let (mut steps, mut before, mut failed) = (0, None, None);
    store.fold(id, &mut |event, history| {
        steps += u64::from(event.is::<StepStart>());
        if steps < step {
            return Flow::Continue(());
        }
        if event.is::<AssistantMessage>() {
            failed = None;
        }
        if steps > step || event.is::<AssistantMessage>() || event.is::<StepEnd>() {
            return Flow::Break(());
        }
        before = history.request();
        if event.is::<AssistantAttempt>() {
            failed.clone_from(&before);
        }
        Flow::Continue(())
    })?;
    ensure!(steps >= step, "session {id} has no step {step}: its last is {steps}");
    failed.or(before).with_context(|| format!("step {step} ended before it made a request"))
}
