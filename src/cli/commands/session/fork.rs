//! `dsh session fork`

use std::num::NonZeroU64;

use anyhow::Context as _;

use super::in_store;
use crate::cli::commands::Invocation;
use crate::core::session::{self, Flow, SessionStore, Sessions, Start};
use crate::log::{Seq, SessionId, StepEnd, StepStart, TurnEnd};
use crate::seams::launch::Exit;

/// Copy a session, or its start, into a new one, and print the new id. No file is changed
#[derive(clap::Args)]
pub struct Fork {
    /// An id, or the start of one
    id: String,
    /// Keep the first N steps, counted over the whole session
    #[arg(long, value_name = "N", conflicts_with = "event")]
    step: Option<NonZeroU64>,
    /// Keep the events up to and including this `seq`
    #[arg(long, value_name = "SEQ")]
    event: Option<Seq>,
    /// Let the fork work in this folder, not in its parent's
    #[arg(long)]
    here: bool,
}

impl Fork {
    pub async fn run(self, with: &Invocation) -> anyhow::Result<Exit> {
        let cwd = self.here.then(|| with.launch.cwd.clone());
        let fork = in_store(with, move |store| {
            let id = store.find(&self.id)?.header.id;
            let end = self.step.map(|step| end_of_step(store, &id, step.get())).transpose()?;
            Ok(session::Fork { id, through: end.or(self.event), cwd })
        });
        let start = Start::Fork(fork.await?);
        let session = with.need::<dyn Sessions>()?.open(&with.ctx, start).await?;
        let id = session.id();
        let text = if with.launch.flags.json {
            serde_json::json!({ "id": id }).to_string()
        } else {
            id.to_string()
        };
        with.print(text + "\n").await?;
        Ok(Exit::Success)
    }
}

/// The last event of a step, or of its turn if the step was the last in it.
fn end_of_step(store: &dyn SessionStore, id: &SessionId, step: u64) -> anyhow::Result<Seq> {
    let (mut started, mut ended, mut end) = (0, false, None);
    let read = store.read(id, &mut |event| {
        started += u64::from(event.is::<StepStart>());
        if started == step && (!ended || event.is::<TurnEnd>()) {
            end = Some(event.seq);
            ended |= event.is::<StepEnd>();
        }
        let is_past = started > step || started == step && event.is::<TurnEnd>();
        if is_past { Flow::Break(()) } else { Flow::Continue(()) }
    });
    // Damage after the step is no obstacle.
    if !ended {
        read?;
    }
    end.with_context(|| format!("session {id} has no step {step}: its last is {started}"))
}
