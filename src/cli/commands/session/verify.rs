//! `dsh session verify`

use anyhow::{Context as _, bail, ensure};

use super::in_store;
use crate::cli::commands::Invocation;
use crate::core::llm::Llm;
use crate::core::session::{Flow, SessionStore};
use crate::kernel::Context;
use crate::log::{AssistantMessage, Event, History, Request, Seq, SessionId};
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
    let mut checker = Checker { llm, ctx, unencoded: None };
    let mut requests = 0;
    let mut fault = Ok(());
    let history = store.fold(id, &mut |event, history| {
        if event.is::<AssistantMessage>() {
            requests += 1;
            fault = checker.check(event, history);
        }
        if fault.is_ok() { Flow::Continue(()) } else { Flow::Break(()) }
    })?;
    fault?;
    checker.encode()?;
    let events = counted(history.next_seq() as usize, ["event", "events"]);
    Ok(format!("{events}, {}", counted(requests, ["request", "requests"])))
}

struct Checker<'a> {
    llm: &'a Llm,
    ctx: &'a Context,
    /// The last request, and the `seq` of its reply. It need not be encoded if the next one holds
    /// all of it, and encoding each would take the square of a session's length.
    unencoded: Option<(Seq, Request)>,
}

impl Checker<'_> {
    fn check(&mut self, reply: &Event, history: &History) -> anyhow::Result<()> {
        let request = request_before(reply, history).with_context(|| answered_at(reply.seq))?;
        check_calls(&request).with_context(|| answered_at(reply.seq))?;
        let extends_the_last = self.unencoded.as_ref().is_some_and(|(_, last)| {
            request.header == last.header && request.messages.starts_with(&last.messages)
        });
        if !extends_the_last {
            self.encode()?;
        }
        self.unencoded = Some((reply.seq, request));
        Ok(())
    }

    fn encode(&mut self) -> anyhow::Result<()> {
        // An imported request does not say how it was written.
        if let Some((seq, request)) = self.unencoded.take()
            && !request.header.wire.is_null()
        {
            self.llm.body(self.ctx, &request).with_context(|| answered_at(seq))?;
        }
        Ok(())
    }
}

fn answered_at(seq: Seq) -> String {
    format!("the request answered at seq {seq}")
}

/// `history` has the reply in it already.
fn request_before(reply: &Event, history: &History) -> anyhow::Result<Request> {
    let mut request = history.request().context("no `request/header` comes before it")?;
    let reply: Option<AssistantMessage> = reply.read();
    request.messages.pop_if(|last| reply.is_some_and(|it| it.message == **last));
    Ok(request)
}

fn check_calls(request: &Request) -> anyhow::Result<()> {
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
    Ok(())
}
