//! Opens an agent's transcript in the pager, and serves it from another thread.

use std::sync::Arc;

use anyhow::Context;
use tokio::sync::mpsc;

use super::screen::Screen;
use crate::apps::tui::transcript::{PagedEntries, Reader, TranscriptDialog};
use crate::core::agent::Agent;
use crate::core::session::SessionStore;
use crate::support::task;

impl Screen {
    /// Returns once the user has closed the pager.
    pub async fn page_transcript(
        &self,
        title: &'static str,
        agent: &Arc<Agent>,
    ) -> anyhow::Result<()> {
        let reading = self.wait("Reading the transcript", self.entries_of(agent));
        let Some(entries) = reading.await else { return Ok(()) };
        let resources = self.lock().canvas_resources(Arc::default());
        let (sender, mut receiver) = mpsc::unbounded_channel();
        self.lock().pager = Some(sender.clone());
        let (mut dialog, shown) = TranscriptDialog::new(title, sender);
        // Keys may come before the first frame. The screen's last row is for the hints.
        let rows = usize::from(self.lock().size.rows).saturating_sub(1);
        dialog.fit(&resources.canvas(rows));
        let mut reader = Reader::new(entries?, resources);
        let serving = async {
            while let Some(first) = receiver.recv().await {
                let mut requests = vec![first];
                requests.extend(std::iter::from_fn(|| receiver.try_recv().ok()));
                let serve = move || {
                    let page = reader.serve(requests);
                    (reader, page)
                };
                let page;
                (reader, page) = task::spawn_blocking(serve).await?;
                *shown.lock() = page?;
                self.repaint();
            }
            Ok(())
        };
        tokio::select! {
            biased;
            _ = self.ask(dialog) => Ok(()),
            failed = serving => failed,
        }
    }

    async fn entries_of(&self, agent: &Arc<Agent>) -> anyhow::Result<PagedEntries> {
        let in_memory = self.with(|state| {
            let has_them_all = Arc::ptr_eq(&state.agent, agent) && state.transcript.is_whole();
            has_them_all.then(|| PagedEntries::of_transcript(&state.transcript))
        });
        if let Some(entries) = in_memory {
            return Ok(entries);
        }
        let store = agent.ctx().get::<dyn SessionStore>();
        let store = store.context("sessions are not stored, so there is no log to read")?;
        let session = agent.session().id().clone();
        task::spawn_blocking(move || PagedEntries::of_log(store, session)).await?
    }
}
