//! Takes the chat, the files or both back to a point. Nothing is lost by it: the chat is forked,
//! and putting the files back is itself a change that can be rewound.

use super::Branches;
use super::fork::tell_model;
use super::points::{Point, PointKind, PointPurpose};
use super::preview::{FILES, Preview};
use crate::apps::tui::state::screen::Screen;
use crate::apps::tui::transcript::Tone;
use crate::apps::tui::widgets::dialog::Item;
use crate::log::Seq;
use crate::seams::checkpoints::{Cause, Goal, Move, RestoreOutcome, Timeline};
use crate::support::words::counted;

const MOST_NAMED: usize = 20;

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
        let goal = Goal {
            moves: Move::undoing(&timeline.moves_from(point.seq)),
            exactly: timeline.state_at(point.seq).map(|state| state.tree.clone()),
        };
        let previewing = self.preview(&screen, goal, caveats(&timeline, &point));
        let Some(mut preview) = previewing.await? else { return Ok(()) };
        let items = choices(&preview, &point);
        if items.is_empty() {
            screen.tell(Tone::Info, "The files are as they were before that rewind.");
            return Ok(());
        }
        let picker = preview.picker(&format!("Rewind to {}", point.place()), items);
        let Some(picked) = screen.ask(picker).await else { return Ok(()) };
        screen
            .run_to_completion(
                "Rewinding",
                self.carry_out(&screen, &point, &timeline, picked.value),
            )
            .await
    }

    async fn carry_out(
        &self,
        screen: &Screen,
        point: &Point,
        timeline: &Timeline,
        RewindChoice { chat, files }: RewindChoice,
    ) -> anyhow::Result<()> {
        screen.ensure_idle()?;
        if chat {
            self.go_back(screen, point, timeline).await?;
        }
        let place = point.place();
        let Some(RestoreOutcome { change, files }) = files else {
            let stay = self.leave_files(screen, point, timeline).await?;
            let told = format!("Rewound the chat to {place}.{stay} /branches goes back.");
            screen.tell(Tone::Info, told);
            return Ok(());
        };
        self.checkpoints()?.restore(&screen.agent(), change, Some(Cause::Rewind)).await?;
        let count = counted(files.len(), FILES);
        if chat {
            let told = format!("Rewound the chat and {count} to {place}. /branches goes back.");
            screen.tell(Tone::Info, told);
            return Ok(());
        }
        screen.tell(Tone::Info, format!("Rewound {count} to {place}. /rewind undoes that."));
        let names: Vec<_> = files.iter().take(MOST_NAMED).map(|file| &*file.path).collect();
        let rest = if files.len() > names.len() { ", and more" } else { "" };
        let names = names.join(", ");
        tell_model(screen, format!("The user put files back to an earlier state: {names}{rest}."))
            .await
    }
}

pub fn caveats(timeline: &Timeline, point: &Point) -> Vec<String> {
    let unended = timeline.from(point.seq).iter().any(|span| span.end.is_none());
    let caveats = [
        timeline.lost.as_ref().map(|why| format!("Checkpoints are not being taken: {why}.")),
        (timeline.is_within_span(point.seq))
            .then(|| "This turn has one checkpoint, so the files go back to its start.".to_owned()),
        unended
            .then(|| "A step has no closing checkpoint, so its edits count as yours.".to_owned()),
    ];
    caveats.into_iter().flatten().collect()
}

fn choices(preview: &Preview, point: &Point) -> Vec<Item<RewindChoice>> {
    let (plan, has_chat) = (preview.plan.as_ref(), point.kind != PointKind::Rewind);
    let careful = plan.map(|plan| &plan.careful).filter(|_| preview.changes_files());
    let thorough = plan.and_then(|plan| plan.thorough.as_ref());
    let contested = preview.contested().unwrap_or_default();
    let with_files = |chat: bool, files: Option<&RestoreOutcome>, label: &str, detail: &str| {
        let files = Some(files.filter(|_| has_chat || !chat)?.clone());
        Some(Item::new(RewindChoice { chat, files }, label).detail(detail))
    };
    let choices = [
        with_files(true, careful, "Chat and files", ""),
        has_chat.then(|| Item::new(RewindChoice { chat: true, files: None }, "Chat only")),
        with_files(false, careful, "Files only", ""),
        with_files(true, thorough, "Chat and files, exactly", &contested),
        with_files(false, thorough, "Files only, exactly", &contested),
    ];
    choices.into_iter().flatten().collect()
}
