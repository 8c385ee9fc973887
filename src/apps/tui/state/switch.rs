//! Puts another session on the screen.

use std::sync::Arc;

use anyhow::ensure;

use super::screen::Screen;
use crate::apps::tui::transcript::Transcript;
use crate::core::agent::Agent;
use crate::seams::launch::Launch;

impl Screen {
    pub fn ensure_idle(&self) -> anyhow::Result<()> {
        let running = self.with(|state| state.is_busy() || state.transcript.is_moving());
        ensure!(!running, "a turn or a command is running; let it end, or stop it first");
        Ok(())
    }

    /// Closes the agent that was on the screen, or else this one if its log cannot be read.
    pub async fn switch_to(&self, agent: Arc<Agent>, launch: &Launch) -> anyhow::Result<()> {
        let (retired, opened) = match Transcript::of(&agent, launch).await {
            Err(error) => (agent, Err(error)),
            Ok(transcript) => {
                self.with(|state| {
                    state.transcript.replace_with(transcript);
                    state.scroll = 0;
                });
                (self.replace_agent(agent), Ok(()))
            }
        };
        retired.close().await;
        opened
    }
}
