//! Starts a branch: a new session with the chat up to a point. Its parent stays as it is.

use super::Branches;
use super::points::{Point, PointKind, PointPurpose};
use crate::apps::tui::state::screen::Screen;
use crate::apps::tui::transcript::Tone;
use crate::core::agent::Queue;
use crate::kernel::Plugin;
use crate::log::{Message, Seq};
use crate::seams::checkpoints::{Move, Moved, Timeline};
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
            self.go_back(&screen, &point, &timeline, None).await?;
            let stay = self.leave_files(&screen, &point, &timeline).await?;
            let told = format!("Forked from {}.{stay} /branches goes back.", point.place());
            screen.tell(Tone::Info, told);
            Ok(())
        };
        screen.run_to_completion("Forking", forking).await
    }

    /// Puts a fork on the screen, with the prompt that it leaves out in the draft. `rewind` is what
    /// has just been done to the files for it.
    pub(super) async fn go_back(
        &self,
        screen: &Screen,
        point: &Point,
        timeline: &Timeline,
        rewind: Option<Moved>,
    ) -> anyhow::Result<()> {
        screen.ensure_idle()?;
        let parent = screen.agent();
        // The fork has to know of every change to the files since its point.
        let since = timeline.left_out(point.seq).chain(rewind).collect();
        let fork =
            open_fork(&*self.agents, &parent, point.seq, parent.session_folder(), since).await?;
        screen.switch_to_branch(fork, &self.launch).await?;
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
        if timeline.moves_from(point.seq).iter().all(Move::is_empty) {
            return Ok("");
        }
        // It goes with the next prompt.
        let news = Message::context(Branches::NAME, FILES_STAY);
        screen.with_agent(|agent| agent.send(Queue::NextStep, news)).await?;
        Ok(" The files keep their later changes.")
    }
}
