//! `dsh wait`

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, bail};
use async_trait::async_trait;
use serde::Serialize;
use tokio::sync::mpsc::unbounded_channel;

use super::{Command, Invocation, hosts};
use crate::cli::report;
use crate::core::session::{Flow, SessionStore};
use crate::log::{
    AssistantMessage, EndReason, Event, SessionId, Source, TurnEnd, TurnStart, UserMessage,
    WholeText,
};
use crate::plugins::host::{Address, HostsFolder, connect, watch};
use crate::seams::goal::Goal;
use crate::seams::launch::Exit;
use crate::seams::tasks::TaskState;
use crate::support::task;
use crate::support::text::printable;

/// How often to look at a session that a process with no host has open.
const POLL: Duration = Duration::from_millis(200);

/// Wait for tasks to end their turns, print the answers, and exit as `run` would
#[derive(clap::Args)]
pub struct Wait {
    /// What `dsh --detach` printed, or the start of a host's id or of a session's
    #[arg(required = true, value_name = "ID")]
    ids: Vec<String>,
}

enum Awaited {
    Live(Address),
    Stored(SessionId),
}

/// How the work on the user's last message went.
#[derive(Default, Serialize)]
struct Outcome {
    id: String,
    session: Option<SessionId>,
    answer: Option<String>,
    /// `None` if it succeeded.
    error: Option<String>,
}

#[async_trait]
impl Command for Wait {
    const WORD: &str = "wait";

    async fn run(self, with: &Invocation) -> anyhow::Result<Exit> {
        let store = with.need::<dyn SessionStore>()?;
        let folder = HostsFolder::of(&with.launch.home);
        let awaited = task::spawn_blocking({
            let ids = self.ids.clone();
            let folder = folder.clone();
            let store = store.clone();
            move || find_all(&ids, &folder, &*store)
        });
        // All are followed from the start, so that a question in any of them is told of at once.
        let waits = self.ids.iter().zip(awaited.await??).map(|(id, awaited)| {
            task::spawn(wait_for(id.clone(), awaited, folder.clone(), store.clone()))
        });
        let mut outcomes = Vec::new();
        for wait in Vec::from_iter(waits) {
            let outcome = wait.await??;
            if let Some(answer) = outcome.answer.as_ref().filter(|_| !with.launch.flags.json) {
                if self.ids.len() > 1 {
                    report(format!("{}:", outcome.id));
                }
                with.print(format!("{}\n", printable(answer).trim_end_matches('\n'))).await?;
            }
            if let Some(error) = &outcome.error {
                report(format!("{}: {error}", outcome.id));
            }
            outcomes.push(outcome);
        }
        if with.launch.flags.json {
            with.print(serde_json::to_string(&outcomes)? + "\n").await?;
        }
        let all_succeeded = outcomes.iter().all(|outcome| outcome.error.is_none());
        Ok(if all_succeeded { Exit::Success } else { Exit::Failure })
    }
}

/// Blocks.
fn find_all(
    ids: &[String],
    folder: &HostsFolder,
    store: &dyn SessionStore,
) -> anyhow::Result<Vec<Awaited>> {
    let live = connect::survey(folder);
    let find = |id: &String| {
        let session = folder.remembered(id);
        // The session may have been resumed in another host since its first one ended.
        let resumed = session.as_ref().map(|session| hosts::find(&live, &session.0));
        if let Some(host) = hosts::find(&live, id)?.or(resumed.transpose()?.flatten()) {
            return Ok(Awaited::Live(host.address.clone()));
        }
        match store.find(session.as_ref().map_or(id, |session| &session.0)) {
            Ok(stored) if !id.is_empty() => Ok(Awaited::Stored(stored.id().clone())),
            _ => bail!("no task or session has the id `{id}`; `dsh ps` lists the tasks"),
        }
    };
    ids.iter().map(find).collect()
}

async fn wait_for(
    id: String,
    awaited: Awaited,
    folder: HostsFolder,
    store: Arc<dyn SessionStore>,
) -> anyhow::Result<Outcome> {
    let session = match awaited {
        Awaited::Live(address) => {
            settled(&address).await.or_else(|| folder.remembered(&address.id))
        }
        Awaited::Stored(session) => {
            while store.is_open(&session) {
                tokio::time::sleep(POLL).await;
            }
            Some(session)
        }
    };
    let Some(session) = session else {
        return Ok(Outcome {
            id,
            error: Some("it has had no turn".to_owned()),
            ..Outcome::default()
        });
    };
    task::spawn_blocking(move || {
        let mut last = LastWork::default();
        let read = store.read(&session, &mut |event| {
            last.hear(&event);
            Flow::Continue(())
        });
        read.with_context(|| format!("cannot read the log of {id}"))?;
        Ok(Outcome { id, session: Some(session), error: last.trouble(), answer: last.answer })
    })
    .await?
}

/// Returns once the host has nothing to do, or has gone, with its session.
async fn settled(address: &Address) -> Option<SessionId> {
    let (sender, mut sights) = unbounded_channel();
    let tell = move |sight| drop(sender.send(sight));
    let mut following = std::pin::pin!(watch::one(address, &tell));
    let id = &address.id;
    let mut session = None;
    let mut said = None;
    loop {
        let sight = tokio::select! {
            biased;
            Some(sight) = sights.recv() => sight,
            _ = &mut following => return session,
        };
        let news = match sight {
            Ok(status) => {
                session = status.session;
                match status.state {
                    Some(TaskState::Waiting) => Some(format!("needs an answer: dsh attach {id}")),
                    Some(TaskState::Working) => None,
                    // A host that outlived an upgrade may say only what it is busy with.
                    None if status.busy.iter().any(|work| work.starts_with("a turn")) => None,
                    _ => return session,
                }
            }
            Err(why) => Some(format!("is {why}")),
        };
        if let Some(news) = news.as_ref().filter(|_| news != said) {
            report(format!("{id} {news}"));
        }
        said = news;
    }
}

#[derive(Default)]
struct LastWork {
    whole_text: WholeText,
    answer: Option<String>,
    /// `None` while a turn is open.
    end: Option<EndReason>,
    has_open_goal: bool,
}

impl LastWork {
    fn hear(&mut self, event: &Event) {
        if event.replaces() {
            return;
        }
        if event.is::<TurnStart>() {
            self.end = None;
            self.has_open_goal = false;
        } else if let Some(TurnEnd { reason, .. }) = event.read() {
            self.end = Some(reason);
        } else if let Some(goal) = event.read::<Goal>() {
            self.has_open_goal = goal.is_open();
        } else if let Some(UserMessage(message)) = event.read() {
            if message.source == Source::User {
                self.answer = None;
            }
        } else if let Some(reply) = event.read::<AssistantMessage>() {
            let text = self.whole_text.add(&reply);
            if reply.message.calls().next().is_none() && !text.trim().is_empty() {
                self.answer = Some(text);
            }
        }
    }

    fn trouble(&self) -> Option<String> {
        let trouble = self.end.as_ref().unwrap_or(&EndReason::Interrupted).trouble();
        trouble.or_else(|| self.has_open_goal.then(|| "the goal was not reached".to_owned()))
    }
}
