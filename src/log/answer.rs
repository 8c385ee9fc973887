//! Joins the parts of a reply that went on after the output limit.

use super::records::{AssistantMessage, StepId};

#[derive(Clone, Default)]
pub struct WholeText {
    /// The text that was cut off, and the step in which it goes on.
    unfinished: Option<(StepId, String)>,
}

impl WholeText {
    /// Takes each reply in turn, and gives its text after that of the parts that it continues.
    pub fn add(&mut self, reply: &AssistantMessage) -> String {
        let mut text = match self.unfinished.take() {
            Some((step, start)) if step == reply.at => start,
            _ => String::new(),
        };
        text += &reply.message.text();
        // Text that is followed by a call was finished.
        if reply.cut_off && reply.message.calls().next().is_none() {
            self.unfinished = Some((reply.at.next(), text.clone()));
        }
        text
    }
}
