//! The stack of open dialogs. Only the top one is drawn or hears keys.

use std::time::Instant;

use tokio::sync::oneshot;

use super::guard::Guard;
use super::{Dialog, Focus, Panel, Placement, Reaction, Stroke};
use crate::apps::tui::widgets::canvas::Canvas;
use crate::apps::tui::widgets::draft::ComposerState;
use crate::apps::tui::widgets::surroundings::Surroundings;
use crate::support::task::Boxed;

/// Gives a dialog's answer, boxed so that one kind of channel serves them all.
pub type PendingAnswer = oneshot::Receiver<Option<Boxed>>;

#[derive(Default)]
pub struct Layers(Vec<Layer>);

struct Layer {
    dialog: Box<dyn Answering>,
    guard: Option<Guard>,
}

/// What became of an input that was offered to the dialogs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Taken {
    Yes,
    /// A dialog has the keys and had no use for this one.
    Refused,
    /// It is the draft's.
    No,
}

impl Layers {
    pub fn open<D: Dialog>(&mut self, dialog: D) -> PendingAnswer {
        self.insert(self.0.len(), dialog, None)
    }

    pub fn ask_unprompted<D: Dialog>(&mut self, dialog: D) -> PendingAnswer {
        self.insert(0, dialog, Some(Guard::default()))
    }

    fn insert<D: Dialog>(&mut self, at: usize, dialog: D, guard: Option<Guard>) -> PendingAnswer {
        let (sender, answer) = oneshot::channel();
        // One that is covered starts its wait again when it comes back into sight.
        for covered in self.0[..at].iter_mut().filter_map(|layer| layer.guard.as_mut()) {
            *covered = Guard::default();
        }
        self.0.insert(at, Layer { dialog: Box::new((dialog, Some(sender))), guard });
        answer
    }

    /// On another terminal, dialogs that opened by themselves have yet to be seen.
    pub fn rearm(&mut self) {
        for guard in self.0.iter_mut().filter_map(|layer| layer.guard.as_mut()) {
            *guard = Guard::default();
        }
    }

    /// Closes the dialogs whose answers nobody waits for.
    pub fn sweep(&mut self) {
        self.0.retain(|layer| layer.dialog.is_awaited());
    }

    pub fn placement(&self) -> Option<Placement> {
        let top = self.0.last()?;
        Some(if top.guard.is_some() { Placement::AboveComposer } else { top.dialog.placement() })
    }

    /// Whether a dialog that the user called up is open.
    pub fn has_keys(&self) -> bool {
        self.0.last().is_some_and(|top| top.guard.is_none())
    }

    /// Since when the top dialog has stood in for what is coming.
    pub fn waiting_since(&mut self) -> Option<Instant> {
        self.sweep();
        self.0.last()?.dialog.waiting_since()
    }

    /// When the top dialog will change by itself.
    pub fn deadline(&self) -> Option<Instant> {
        self.0.last()?.guard.as_ref()?.deadline()
    }

    pub fn input(
        &mut self,
        stroke: &Stroke,
        draft: &ComposerState,
        around: &mut Surroundings,
        now: Instant,
    ) -> Taken {
        self.sweep();
        let Some(top) = self.0.last_mut() else { return Taken::No };
        let verdict = top.guard.as_mut().and_then(|guard| guard.screen(stroke, draft, now));
        let taken = verdict.unwrap_or_else(|| {
            if top.dialog.input(stroke, around) {
                Taken::Yes
            } else {
                top.guard.as_mut().map_or(Taken::Refused, |guard| guard.give_to_draft(now))
            }
        });
        self.sweep();
        taken
    }

    /// The top dialog, and whether it or the draft has the caret.
    pub fn view(
        &mut self,
        draft: &ComposerState,
        around: &Surroundings,
        canvas: &Canvas,
        now: Instant,
    ) -> Option<(Panel, Focus)> {
        let top = self.0.last_mut()?;
        if around.pane_has_keys {
            // Its wait begins when the user comes back to the chat.
            top.guard = Some(Guard::default());
            return Some((top.dialog.view(Focus::Draft, canvas), Focus::Draft));
        }
        let focus = top.guard.as_mut().map_or(Focus::Dialog, |guard| guard.focus(draft, now));
        Some((top.dialog.view(focus, canvas), focus))
    }
}

/// A dialog of any kind, with the way back to whoever asked.
trait Answering: Send {
    fn input(&mut self, stroke: &Stroke, around: &mut Surroundings) -> bool;
    fn view(&mut self, focus: Focus, canvas: &Canvas) -> Panel;
    fn placement(&self) -> Placement;
    fn waiting_since(&self) -> Option<Instant>;
    fn is_awaited(&self) -> bool;
}

impl<D: Dialog> Answering for (D, Option<oneshot::Sender<Option<Boxed>>>) {
    fn input(&mut self, stroke: &Stroke, around: &mut Surroundings) -> bool {
        let answer = match self.0.input(stroke, around) {
            Reaction::Stay => return true,
            Reaction::Pass => return false,
            Reaction::Answer(answer) => Some(Box::new(answer) as Boxed),
            Reaction::Close => None,
        };
        drop(self.1.take().map(|asker| asker.send(answer)));
        true
    }

    fn view(&mut self, focus: Focus, canvas: &Canvas) -> Panel {
        self.0.set_focus(focus);
        self.0.view(canvas)
    }

    fn placement(&self) -> Placement {
        self.0.placement()
    }

    fn waiting_since(&self) -> Option<Instant> {
        self.0.waiting_since()
    }

    fn is_awaited(&self) -> bool {
        self.1.as_ref().is_some_and(|asker| !asker.is_closed())
    }
}
