//! Puts another session on the screen.

use std::sync::Arc;

use anyhow::ensure;

use super::screen::Screen;
use crate::apps::tui::transcript::Transcript;
use crate::core::agent::{Agent, HandOver};
use crate::seams::launch::Launch;

impl Screen {
    pub fn ensure_idle(&self) -> anyhow::Result<()> {
        let running = self.with(|state| state.is_busy() || state.transcript.is_moving());
        ensure!(!running, "a turn or a command is running; let it end, or stop it first");
        Ok(())
    }

    /// Like [`Self::switch_to_branch`], and says which session was resumed.
    pub async fn switch_to(&self, agent: Arc<Agent>, launch: &Launch) -> anyhow::Result<()> {
        self.switch_to_branch(agent.clone(), launch).await?;
        self.with(|state| state.transcript.announce_resume(&agent));
        Ok(())
    }

    /// Closes the agent that was on the screen, or else this one if its log cannot be read. Jobs and
    /// terminals go along. The caller says what happened.
    pub async fn switch_to_branch(&self, agent: Arc<Agent>, launch: &Launch) -> anyhow::Result<()> {
        let transcript = match Transcript::of(&agent, launch).await {
            Ok(transcript) => transcript,
            Err(error) => {
                agent.close().await;
                return Err(error);
            }
        };
        self.with(|state| {
            state.transcript.replace_with(transcript);
            state.scroll = 0;
        });
        let retired = self.replace_agent(agent.clone());
        let hand_over = HandOver { from: retired.clone(), to: agent };
        let handed = self.with_agent(move |agent| agent.ctx().emit(&hand_over)).await;
        retired.close().await;
        handed
    }
}
