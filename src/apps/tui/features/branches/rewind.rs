//! Takes the chat, the files or both back to a point. Nothing is lost by it: the chat is forked,
//! and putting the files back is itself a change that can be rewound.

use super::Branches;
use super::confirm::{PreviewQuestion, careful, thorough};
use super::points::{Point, PointKind, PointPurpose};
use crate::apps::tui::state::screen::Screen;
use crate::apps::tui::transcript::Tone;
use crate::apps::tui::widgets::dialog::Item;
use crate::core::agent::{Agent, Queue};
use crate::kernel::Plugin;
use crate::log::Seq;
use crate::seams::checkpoints::{Cause, Moved, RestoreOutcome, RestorePlan, Timeline};

struct RewindChoice {
    chat: bool,
    files: Option<RestoreOutcome>,
}

impl Branches {
    pub(super) async fn rewind(self, screen: Screen, event: Option<Seq>) -> anyhow::Result<()> {
        let agent = screen.agent();
        let wanted = PointPurpose { title: "Rewind to before", also: PointKind::Rewind, event };
        let Some(point) = self.choose_point(&screen, &agent, wanted).await? else { return Ok(()) };
        let reading = screen.wait("Comparing the files", self.timeline(&agent));
        let Some(timeline) = reading.await else { return Ok(()) };
        let title = format!("Rewind to {}", point.place());
        let question =
            PreviewQuestion { title: &title, note: "", choices: &|plan| choices(plan, &point) };
        let goal = timeline.undoing_from(point.seq);
        let asking =
            self.ask_with_preview(&screen, goal, timeline.caveats_from(point.seq), question);
        let Some(choice) = asking.await? else { return Ok(()) };
        screen
            .run_to_completion("Rewinding", self.carry_out(&screen, &point, &timeline, choice))
            .await
    }

    /// The files go first, so that a rewind which is refused leaves the chat as it was too.
    async fn carry_out(
        &self,
        screen: &Screen,
        point: &Point,
        timeline: &Timeline,
        RewindChoice { chat, files }: RewindChoice,
    ) -> anyhow::Result<()> {
        screen.ensure_idle()?;
        let place = point.place();
        let Some(outcome) = files else {
            if chat {
                self.go_back(screen, point, timeline, None).await?;
                let stay = self.leave_files(screen, point, timeline).await?;
                screen.tell(
                    Tone::Info,
                    format!("Rewound the chat to {place}.{stay} /branches goes back."),
                );
            }
            return Ok(());
        };
        let change = self.checkpoints()?.restore(&screen.agent(), outcome.change.clone()).await?;
        let rewind = Moved { change, cause: Cause::Rewind };
        let count = outcome.summary();
        if chat {
            match self.go_back(screen, point, timeline, Some(rewind.clone())).await {
                Ok(()) => {
                    screen.tell(
                        Tone::Info,
                        format!("Rewound the chat and {count} to {place}. /branches goes back."),
                    );
                    return Ok(());
                }
                Err(error) => screen.tell(Tone::Error, format!("The chat stays: {error:#}")),
            }
        }
        let news = outcome.news_for_model(Self::NAME);
        let log = move |agent: &Agent| {
            agent.session().append(&rewind);
            agent.send(Queue::NextStep, news);
        };
        screen.with_agent(log).await?;
        screen.tell(Tone::Info, format!("Rewound {count} to {place}. /rewind undoes that."));
        Ok(())
    }
}

fn choices(plan: Option<&RestorePlan>, point: &Point) -> Vec<Item<RewindChoice>> {
    let has_chat = point.kind != PointKind::Rewind;
    let item = |chat, files: Option<&RestoreOutcome>, label| {
        Item::new(RewindChoice { chat, files: files.cloned() }, label)
    };
    let mut items = Vec::new();
    if has_chat {
        items.extend(careful(plan).map(|files| item(true, Some(files), "Chat and files")));
        items.push(item(true, None, "Chat only"));
    }
    items.extend(careful(plan).map(|files| item(false, Some(files), "Files only")));
    if let Some((files, cost)) = thorough(plan) {
        if has_chat {
            items.push(item(true, Some(files), "Chat and files, exactly").detail(&cost));
        }
        items.push(item(false, Some(files), "Files only, exactly").detail(&cost));
    }
    if items.is_empty() {
        items.push(item(false, None, "Leave them as they are"));
    }
    items
}
