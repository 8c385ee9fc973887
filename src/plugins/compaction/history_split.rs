//! Which messages a summary may replace.

use std::collections::HashSet;
use std::sync::Arc;

use crate::log::{History, Message, Role, Seq, Source};
use crate::seams::run::{CONTINUE_CUT_REPLY, PIPED_INPUT};

pub type Placed = (Seq, Arc<Message>);

pub fn placed(history: &History) -> Vec<Placed> {
    history.placed().map(|(seq, message)| (seq, message.clone())).collect()
}

/// What becomes of piped input that has had no reply.
#[derive(Clone, Copy, PartialEq)]
pub enum UnseenInput {
    Stays,
    /// The request cannot be sent with it.
    MayGo,
}

/// The history in three parts. The first, which stays, is the system prompt and the standing
/// messages that follow it.
pub struct HistorySplit {
    pub old: Vec<Placed>,
    pub recent: Vec<Placed>,
    /// The standing messages among the old, which must be said again.
    pub standing: Vec<Arc<Message>>,
}

impl HistorySplit {
    /// The newest message of each plugin in `stateful_plugins` is a standing one. At most `retained` tokens
    /// are recent, but for what the model has yet to see: a prompt and piped input. Unless none are
    /// to be retained, so are the results of its last calls and a reply that it must go on with.
    pub fn new(
        mut all: Vec<Placed>,
        stateful_plugins: &HashSet<String>,
        retained: u64,
        unseen_input: UnseenInput,
    ) -> Self {
        let newest = |plugin: &String| all.iter().rfind(|(_, it)| it.is_from(plugin));
        let standing: HashSet<Seq> =
            stateful_plugins.iter().filter_map(newest).map(|it| it.0).collect();
        let stays = |(seq, it): &&Placed| it.role == Role::System || standing.contains(seq);
        let start = all.iter().take_while(stays).count();

        let mut tokens = 0;
        let fitting = all[start..].iter().rev().take_while(|(_, message)| {
            tokens += message.tokens();
            tokens <= retained
        });
        let mut end = all.len() - fitting.count();
        let is_result = |(_, message): &Placed| message.result().is_some();
        // A result goes wherever its call does.
        end += all[end..].iter().take_while(|it| is_result(it)).count();
        let spoken = |(_, it): &Placed| it.source == Source::User || it.role == Role::Assistant;
        if let Some(last) = all.iter().rposition(spoken)
            && (all[last].1.source == Source::User
                || retained > 0 && all.get(last + 1).is_some_and(is_result))
        {
            end = end.min(last);
        }
        if unseen_input == UnseenInput::Stays
            && let Some(input) = first_unseen_input(&all)
        {
            end = end.min(input);
        }
        if retained > 0
            && let Some(reply) = unfinished_reply(&all)
        {
            end = end.min(reply);
        }

        let recent = all.split_off(end);
        let old = all.split_off(start);
        let standing = old.iter().filter(|(seq, _)| standing.contains(seq));
        Self { standing: standing.map(|(_, message)| message.clone()).collect(), old, recent }
    }

    /// What a summary would stand in for.
    pub fn old_tokens(&self) -> u64 {
        let standing: u64 = self.standing.iter().map(|message| message.tokens()).sum();
        self.old.iter().map(|(_, message)| message.tokens()).sum::<u64>() - standing
    }
}

fn first_unseen_input(all: &[Placed]) -> Option<usize> {
    let last_reply = all.iter().rposition(|(_, message)| message.role == Role::Assistant);
    let first_unseen = last_reply.map_or(0, |index| index + 1);
    (first_unseen..all.len()).find(|&index| all[index].1.is_from(PIPED_INPUT))
}

/// The index of the text that the output limit cut off, if the model is about to go on with it.
pub fn unfinished_reply(all: &[Placed]) -> Option<usize> {
    let mut was_told_to_go_on = false;
    for (index, (_, message)) in all.iter().enumerate().rev() {
        if message.source == Source::User {
            return None;
        }
        if message.role != Role::Assistant {
            was_told_to_go_on |= message.is_from(CONTINUE_CUT_REPLY);
            continue;
        }
        if !was_told_to_go_on || message.calls().next().is_some() {
            return None;
        }
        if !message.text().trim().is_empty() {
            return Some(index);
        }
        // This part was all reasoning, so the text may have stopped in the one before.
        was_told_to_go_on = false;
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::log::CallId;

    /// A letter to a message, each of 10 tokens: system, instructions, user, assistant, result,
    /// piped input, and the word to go on with a cut reply.
    fn split(history: &str, retained: u64) -> (String, String, usize) {
        let text = "x".repeat(40);
        let message = |letter| match letter {
            's' => Message { role: Role::System, ..Message::context("prompt", &text) },
            'i' => Message::context("instructions", &text),
            'u' => Message::user(&text),
            'p' => Message::context(PIPED_INPUT, &text),
            'g' => Message::context(CONTINUE_CUT_REPLY, &text),
            'a' => Message { role: Role::Assistant, ..Message::context("model", &text) },
            _ => Message::tool_result(CallId::default(), &text, false),
        };
        let all = (0..).zip(history.chars().map(message).map(Arc::new)).collect();
        let split = HistorySplit::new(
            all,
            &["instructions".to_owned()].into(),
            retained,
            UnseenInput::Stays,
        );
        let letters =
            |part: &[Placed]| part.iter().map(|it| &history[it.0 as usize..][..1]).collect();
        (letters(&split.old), letters(&split.recent), split.standing.len())
    }

    #[test]
    fn the_cut_keeps_the_opening_a_waiting_prompt_and_calls_with_their_results() {
        for (history, retained, old, recent, restated) in [
            ("siuarrarr", 30, "uarr", "arr", 0),
            ("siuarrarr", 10, "uarr", "arr", 0),
            ("siuarrarr", 0, "uarrarr", "", 0),
            ("siuarra", 20, "uarr", "a", 0),
            ("siuarrarr", 50, "uarr", "arr", 0),
            ("siuau", 0, "ua", "u", 0),
            ("siuu", 0, "u", "u", 0),
            ("siu", 0, "", "u", 0),
            ("siuaiuar", 20, "iuaiu", "ar", 1),
            ("siuapu", 0, "ua", "pu", 0),
            ("siuarp", 0, "uar", "p", 0),
            ("sipua", 0, "pua", "", 0),
            ("siuarag", 10, "uar", "ag", 0),
            ("siuarag", 0, "uarag", "", 0),
            ("siuagu", 10, "uag", "u", 0),
            ("", 0, "", "", 0),
        ] {
            let expected = (old.to_owned(), recent.to_owned(), restated);
            assert_eq!(split(history, retained), expected, "{history} keeping {retained}");
        }
    }
}
