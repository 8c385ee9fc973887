//! Follows a replay's events beside the recording's, and finds the first that differ.

use std::borrow::Cow;
use std::sync::{Arc, LazyLock};

use regex::Regex;
use serde::Serialize;

use super::recording::Recording;
use crate::log::{
    AssistantMessage, Block, Event, History, Message, Request, RequestHeader, Role, Source, StepId,
    StepStart, SurfaceOp, ToolFinished, TurnEnd,
};
use crate::seams::prompt::{FIRST_LOOK, WORKTREE_SETUP};
use crate::seams::replay::Difference;
use crate::seams::worktrees::WorktreePaths;
use crate::support::diff::LineDiff;

/// The random names of the files that hold long output.
static SPILLED: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"/\S*dsh-output-\w+").expect("the pattern is valid"));

/// Something that must come out the same.
pub enum Mark {
    Request(Request),
    Result(String, Box<Message>),
    End(TurnEnd),
}

#[derive(Default)]
struct Marks {
    history: History,
    /// The calls of the newest reply.
    reply: Option<Message>,
}

impl Marks {
    fn next(&mut self, event: &Arc<Event>) -> Option<Mark> {
        let mark = if let Some(AssistantMessage { message, .. }) = event.read() {
            self.reply = Some(message);
            self.history.request().map(|mut request| {
                request
                    .messages
                    .retain(|it| !it.is_from(FIRST_LOOK) && !it.is_from(WORKTREE_SETUP));
                Mark::Request(request)
            })
        } else if let Some(ToolFinished { message, .. }) = event.read() {
            let id = message.result().map(|result| &result.tool_call_id);
            let call = self.reply.iter().flat_map(Message::calls).find(|call| Some(&call.id) == id);
            let name = call.filter(|_| event.surface_op == Some(SurfaceOp::Append));
            name.map(|call| Mark::Result(call.name.clone(), message.clone().into()))
        } else {
            event.read().map(Mark::End)
        };
        self.history.apply(event).ok().and(mark)
    }
}

pub struct Comparison {
    recording: Arc<Recording>,
    place: WorktreePaths,
    ignored: Vec<Regex>,
    recorded: Marks,
    replayed: Marks,
    /// The last two requests, which were alike. What the next two share with them is too.
    agreed: Option<[Request; 2]>,
}

impl Comparison {
    /// `begun` is what the replay has logged before the first event that this hears.
    pub fn new(
        recording: &Arc<Recording>,
        begun: History,
        place: WorktreePaths,
        ignored: Vec<Regex>,
    ) -> Self {
        let (recorded, agreed) = Default::default();
        let replayed = Marks { history: begun, reply: None };
        Self { recording: recording.clone(), place, ignored, recorded, replayed, agreed }
    }

    /// Takes the replay's next event, and gives its mark if it has one and that is as recorded.
    pub fn hear(&mut self, event: &Arc<Event>) -> Result<Option<Mark>, Difference> {
        let Some(new) = self.replayed.next(event) else { return Ok(None) };
        let rest = &self.recording.log.events[self.recorded.history.next_seq() as usize..];
        let old = rest.iter().find_map(|event| self.recorded.next(event));
        let found = match (&old, &new) {
            (Some(Mark::Request(old)), Mark::Request(new)) => self.requests(old, new),
            (Some(Mark::Result(name, old)), Mark::Result(_, new)) => {
                self.texts(&format!("the result of `{name}`"), &show(old), &show(new))
            }
            (Some(Mark::End(old)), Mark::End(_)) if self.recording.is_broken(old.turn) => None,
            // The log stops in the middle of a turn.
            (None, _) => None,
            (Some(old), new) => self.texts("what happens next", &old.outline(), &new.outline()),
        };
        let at = self.replayed.history.latest().map(|StepStart(at)| at);
        match found {
            Some((what, diff)) => {
                Err(Difference { at: at.unwrap_or(StepId { turn: 1, step: 1 }), what, diff })
            }
            None => Ok(Some(new)),
        }
    }

    fn requests(&mut self, old: &Request, new: &Request) -> Option<(String, String)> {
        let before = self.agreed.replace([old.clone(), new.clone()]);
        let is_known = |same: &dyn Fn(&Request, &Request) -> bool| {
            before
                .as_ref()
                .is_some_and(|[was_old, was_new]| same(was_old, old) && same(was_new, new))
        };
        let messages = (0..old.messages.len().max(new.messages.len())).find_map(|at| {
            let kept = |was: &Request, is: &Request| {
                was.messages
                    .get(at)
                    .zip(is.messages.get(at))
                    .is_some_and(|(a, b)| Arc::ptr_eq(a, b))
            };
            if is_known(&kept) {
                return None;
            }
            let (old, new) = (old.messages.get(at), new.messages.get(at));
            let what = match old.or(new)?.role {
                Role::System => "the system prompt".to_owned(),
                _ => format!("message {} of the request", at + 1),
            };
            let [old, new] = [old, new].map(|it| it.map(|it| show(it)).unwrap_or_default());
            self.texts(&what, &old, &new)
        });
        let is_header_known = is_known(&|was, is| Arc::ptr_eq(&was.header, &is.header));
        let headers = (!is_header_known).then(|| self.headers(&old.header, &new.header));
        headers.flatten().or(messages)
    }

    fn headers(&self, old: &RequestHeader, new: &RequestHeader) -> Option<(String, String)> {
        let names = |it: &RequestHeader| {
            it.tools.iter().map(|it| format!("{}\n", it.name)).collect::<String>()
        };
        (self.texts("the model", &pretty(&old.config), &pretty(&new.config)))
            .or_else(|| self.texts("the route's options", &pretty(&old.wire), &pretty(&new.wire)))
            .or_else(|| self.texts("the list of tools", &names(old), &names(new)))
            .or_else(|| {
                old.tools.iter().zip(&new.tools).find_map(|(old, new)| {
                    self.texts(&format!("the tool `{}`", old.name), &pretty(old), &pretty(new))
                })
            })
    }

    /// `what` and the diff, if there is one.
    fn texts(&self, what: &str, old: &str, new: &str) -> Option<(String, String)> {
        let masked = |text: &str| {
            let mask = |text: String, pattern: &Regex| match pattern.replace_all(&text, "[ignored]")
            {
                Cow::Owned(masked) => masked,
                Cow::Borrowed(_) => text,
            };
            self.ignored.iter().chain([&*SPILLED]).fold(text.to_owned(), mask)
        };
        let (old, new) = (masked(old), masked(&self.place.outward(new)));
        (old != new).then(|| {
            let hunks = LineDiff::between(&old, &new, None).unified();
            (what.to_owned(), format!("--- recorded\n+++ replayed\n{hunks}"))
        })
    }
}

impl Mark {
    fn outline(&self) -> String {
        match self {
            Self::Request(_) => "the model replies\n".to_owned(),
            Self::Result(name, _) => format!("`{name}` gives its result\n"),
            Self::End(TurnEnd { reason, .. }) => {
                format!("the turn ends: {}\n", reason.trouble().as_deref().unwrap_or("completed"))
            }
        }
    }
}

/// All of a message that a model sees, as lines.
fn show(message: &Message) -> String {
    let from = match &message.source {
        Source::Plugin { plugin } => plugin.clone(),
        _ => format!("{:?}", message.role).to_lowercase(),
    };
    let blocks = message.content.iter().map(show_block);
    message.result().is_none().then(|| format!("[{from}]\n")).into_iter().chain(blocks).collect()
}

fn show_block(block: &Block) -> String {
    match block {
        Block::Text { text } => format!("{text}\n"),
        Block::Reasoning { text } => format!("[reasoning]\n{text}\n"),
        Block::ToolResult(result) => {
            let kind = if result.is_error { "[error]\n" } else { "[result]\n" };
            [kind.to_owned()].into_iter().chain(result.content.iter().map(show_block)).collect()
        }
        other => pretty(other),
    }
}

fn pretty(value: &impl Serialize) -> String {
    serde_json::to_string_pretty(value).unwrap_or_default() + "\n"
}
