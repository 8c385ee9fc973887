//! Starts a branch: a new session with the chat up to a point. Its parent stays as it is.

use super::Branches;
use super::points::{Point, PointKind, PointPurpose};
use crate::apps::tui::state::screen::Screen;
use crate::apps::tui::transcript::Tone;
use crate::core::agent::Queue;
use crate::kernel::Plugin;
use crate::log::{Message, Seq};
use crate::seams::checkpoints::{Move, Timeline};
use crate::seams::fork::open_fork;

const FILES_STAY: &str = "The user went back to this point of the conversation and left the files \
    as they were, so they hold later changes. Look at them again before you rely on them.";

impl Branches {
    pub(super) async fn fork(self, screen: Screen, event: Option<Seq>) -> anyhow::Result<()> {
        let agent = screen.agent();
        let wanted = PointPurpose { title: "Fork before", also: PointKind::Now, event };
        let Some(point) = self.choose_point(&screen, &agent, wanted).await? else { return Ok(()) };
        let forking = async {
            let timeline = self.timeline(&agent).await;
            self.go_back(&screen, &point, &timeline).await?;
            let stay = self.leave_files(&screen, &point, &timeline).await?;
            let told = format!("Forked from {}.{stay} /branches goes back.", point.place());
            screen.tell(Tone::Info, told);
            Ok(())
        };
        screen.run_to_completion("Forking", forking).await
    }

    /// Puts a fork on the screen, with the prompt that it leaves out in the draft.
    pub(super) async fn go_back(
        &self,
        screen: &Screen,
        point: &Point,
        timeline: &Timeline,
    ) -> anyhow::Result<()> {
        screen.ensure_idle()?;
        let parent = screen.agent();
        // The files stay for now, so the fork has to know whose doing they are.
        let since = timeline.left_out(point.seq).collect();
        let fork = open_fork(&*self.agents, &parent, point.seq, parent.local_cwd(), since).await?;
        screen.switch_to(fork, &self.launch).await?;
        screen.with(|state| {
            if let Some(prompt) = &point.prompt {
                state.draft.restore(prompt);
            }
        });
        Ok(())
    }

    /// Tells the model if the files are ahead of its chat, and returns the same for the user.
    pub(super) async fn leave_files(
        &self,
        screen: &Screen,
        point: &Point,
        timeline: &Timeline,
    ) -> anyhow::Result<&'static str> {
        if Move::joined(timeline.moves_from(point.seq)).is_empty() {
            return Ok("");
        }
        tell_model(screen, FILES_STAY.to_owned()).await?;
        Ok(" The files keep their later changes.")
    }
}

/// It goes with the next prompt.
pub async fn tell_model(screen: &Screen, text: String) -> anyhow::Result<()> {
    screen
        .with_agent(|agent| agent.send(Queue::NextStep, Message::context(Branches::NAME, text)))
        .await
}
