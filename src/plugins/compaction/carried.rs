//! What outlives a summary whatever the summariser writes, and the message that carries it all.

use std::sync::Arc;

use super::history_split::{Placed, placed, unfinished_reply};
use super::{prompts, saved_output};
use crate::core::agent::Agent;
use crate::log::{Message, Source};
use crate::seams::commands::is_expansion;
use crate::seams::compaction::{CarryOver, CompactionSummary, SavedOutput};
use crate::seams::run::PIPED_INPUT;

const OPENING: &str = "The earlier conversation was summarised to make room. Carry on from where \
    it stopped, and read a file again when you need its exact text.";

const GO_ON: &str = "Your last reply hit the output limit. Go on from its very last character, and \
    repeat nothing. It ended:";
/// How much of such a reply is kept when the whole of it has no room.
const REPLY_END_BYTES: usize = 2000;

pub struct Carried {
    pub prompts: Vec<String>,
    pub saved_output: Vec<SavedOutput>,
    /// What other plugins have added.
    sections: Vec<String>,
    /// The user has spoken again in the messages that stay.
    has_newer_prompt: bool,
    /// The end of a reply that the model must go on with, if that reply is leaving.
    reply_end: Option<String>,
}

impl Carried {
    /// `leaving` are the messages that a summary would replace. `window` is in tokens.
    pub fn gather(agent: &Arc<Agent>, leaving: &[Placed], window: u64) -> Self {
        let window = usize::try_from(window).unwrap_or(usize::MAX);
        let mut said = Vec::new();
        let mut saved = Vec::new();
        // What the last summary carried is read from the log, so that it also outlives a resume.
        if let Some(earlier) = agent.session().latest::<CompactionSummary>() {
            said = earlier.prompts;
            if said.is_empty() {
                said.extend(earlier.task);
            }
            saved = earlier.saved_output;
        }
        for (_, message) in leaving {
            if message.source == Source::User
                || is_expansion(message)
                || message.is_from(PIPED_INPUT)
            {
                said.push(message.text());
            }
        }

        // At four bytes to a token, these are a tenth and a thirtieth of the window.
        let prompts = prompts::fit(said, window / 5 * 2);
        let saved_output = saved_output::gather(saved, leaving, window / 8);
        let event = CarryOver::new(agent, window, prompts.clone());
        agent.ctx().emit(&event);
        let newest_prompt = agent.session().history(|history| {
            history
                .placed()
                .rfind(|(_, message)| message.source == Source::User)
                .map(|(seq, _)| seq)
        });
        let has_newer_prompt =
            newest_prompt.is_some_and(|newest| leaving.iter().all(|(seq, _)| *seq != newest));
        let reply_end = end_of_unfinished_reply(agent, leaving, REPLY_END_BYTES.min(window / 8));
        Self { prompts, saved_output, sections: event.into_sections(), has_newer_prompt, reply_end }
    }

    /// Whether a plugin would have this text, such as a skill's, outlive a summary whole.
    pub fn protects(&self, text: &str) -> bool {
        self.sections.iter().any(|section| section.contains(text))
    }

    /// What the agent is told in place of the messages.
    pub fn message(&self, summary: &str) -> Message {
        let mut parts = vec![
            OPENING.to_owned(),
            format!("<compacted-summary>\n{summary}\n</compacted-summary>"),
        ];
        parts.extend(self.sections.iter().cloned());
        parts.extend(self.saved_output_section());
        parts.extend(self.prompts_section());
        if let Some(end) = &self.reply_end {
            parts.push(format!("{GO_ON}\n{end}"));
        }
        Message::context(super::SOURCE, parts.join("\n\n"))
    }

    fn saved_output_section(&self) -> Option<String> {
        if self.saved_output.is_empty() {
            return None;
        }
        let mut text = "Long output that was left out to save room is in these files:".to_owned();
        for SavedOutput { path, call } in &self.saved_output {
            text += format!("\n- {path} {call}").trim_end();
        }
        Some(text)
    }

    fn prompts_section(&self) -> Option<String> {
        match self.prompts.as_slice() {
            [] => None,
            [only] if !self.has_newer_prompt => {
                Some(format!("The user's last message was:\n{only}"))
            }
            several => {
                let mut text = "The user's earlier messages, oldest first. Some may be dealt with \
                    already, and a later one overrides an earlier:"
                    .to_owned();
                for prompt in several {
                    text += &format!("\n<message>\n{prompt}\n</message>");
                }
                Some(text)
            }
        }
    }
}

fn end_of_unfinished_reply(agent: &Agent, leaving: &[Placed], bytes: usize) -> Option<String> {
    let all = agent.session().history(placed);
    let (reply_seq, _) = all[unfinished_reply(&all)?];
    let (_, reply) = leaving.iter().find(|(seq, _)| *seq == reply_seq)?;
    let text = reply.text();
    let start = text.ceil_char_boundary(text.len().saturating_sub(bytes));
    Some(text[start..].to_owned())
}
