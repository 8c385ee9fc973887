//! `dsh session verify`

use anyhow::{Context as _, bail, ensure};

use super::in_store;
use crate::cli::commands::Invocation;
use crate::core::llm::Llm;
use crate::core::session::{Flow, SessionStore};
use crate::kernel::Context;
use crate::log::{AssistantMessage, Event, History, Request, SessionId};
use crate::seams::launch::Exit;
use crate::support::text::visible;
use crate::support::words::counted;

/// Read logs from scratch and rebuild every request in them. Status 1 if any is unsound
#[derive(clap::Args)]
pub struct Verify {
    /// An id, or the start of one. The default is every session of every folder
    #[arg(value_name = "ID")]
    ids: Vec<String>,
}

impl Verify {
    pub async fn run(self, with: &Invocation) -> anyhow::Result<Exit> {
        let sessions: Vec<_> = in_store(with, move |store| {
            if !self.ids.is_empty() {
                return Ok(self.ids.iter().map(|id| store.find(id)).collect());
            }
            let unreadable = store.unreadable().into_iter().map(Err);
            Ok(store.list(None)?.into_iter().map(Ok).chain(unreadable).collect())
        })
        .await?;
        let (llm, mut unsound) = (with.need::<Llm>()?, 0);
        for session in sessions {
            let (llm, ctx) = (llm.clone(), with.ctx.clone());
            let verdict = in_store(with, move |store| {
                let id = session?.header.id;
                let told = check(store, &id, &llm, &ctx).with_context(|| id.clone())?;
                Ok(format!("{id}: ok, {told}"))
            });
            let line = verdict.await.unwrap_or_else(|error| {
                unsound += 1;
                format!("{error:#}")
            });
            with.print(format!("{}\n", visible(&line))).await?;
        }
        ensure!(unsound == 0, "{} not sound", counted(unsound, ["log is", "logs are"]));
        Ok(Exit::Success)
    }
}

fn check(
    store: &dyn SessionStore,
    id: &SessionId,
    llm: &Llm,
    ctx: &Context,
) -> anyhow::Result<String> {
    let (mut requests, mut fault) = (0, Ok(()));
    let history = store.fold(id, &mut |event, history| {
        if event.is::<AssistantMessage>() {
            requests += 1;
            fault = request_before(event, history)
                .and_then(|request| check_request(&request, llm, ctx))
                .with_context(|| format!("the request answered at seq {}", event.seq));
        }
        if fault.is_ok() { Flow::Continue(()) } else { Flow::Break(()) }
    })?;
    fault?;
    let events = counted(history.next_seq() as usize, ["event", "events"]);
    Ok(format!("{events}, {}", counted(requests, ["request", "requests"])))
}

/// `history` has the reply in it already.
fn request_before(reply: &Event, history: &History) -> anyhow::Result<Request> {
    let mut request = history.request().context("no `request/header` comes before it")?;
    let reply: Option<AssistantMessage> = reply.read();
    request.messages.pop_if(|last| reply.is_some_and(|it| it.message == **last));
    Ok(request)
}

fn check_request(request: &Request, llm: &Llm, ctx: &Context) -> anyhow::Result<()> {
    ensure!(!request.messages.is_empty(), "it has no messages");
    let mut open = Vec::new();
    for message in &request.messages {
        match message.result().map(|result| &result.tool_call_id) {
            Some(id) => {
                ensure!(open.contains(&id), "result {id} answers no call");
                open.retain(|call| *call != id);
            }
            None if open.is_empty() => open.extend(message.calls().map(|call| &call.id)),
            None => break,
        }
    }
    if let Some(id) = open.first() {
        bail!("call {id} has no result");
    }
    // An imported request does not say how it was written.
    if !request.header.wire.is_null() {
        llm.body(ctx, request)?;
    }
    Ok(())
}
