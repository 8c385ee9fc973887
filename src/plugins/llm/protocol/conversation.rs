//! A history in the form that strict servers want, whoever wrote it: turns that alternate, none of
//! them empty, with legal names and ids. This runs at every step, so it borrows.

use std::borrow::Cow;

use ring::digest::{SHA256, digest};
use serde_json::Value;
use serde_json::value::RawValue;

use super::lenient_json;
use super::outgoing::Outgoing;
use crate::log::{Block, Message, Role, ToolCall, ToolResult};
use crate::seams::attachments::Picture;

const MAX_NAME_BYTES: usize = 64;
const MAX_ID_BYTES: usize = 64;
pub const AFTER_RESULTS: &str = "I have the results.";
static NO_SIGNATURE: Value = Value::Null;

pub struct Conversation<'a> {
    /// It may be empty.
    pub system: Cow<'a, str>,
    /// The user's comes first.
    pub turns: Vec<SpeakerTurn<'a>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Speaker {
    User,
    Model,
}

pub struct SpeakerTurn<'a> {
    pub speaker: Speaker,
    pub parts: Vec<TurnPart<'a>>,
}

/// Thoughts and signatures are here only for their maker. A part with no signature has null.
pub enum TurnPart<'a> {
    Text { text: Cow<'a, str>, signature: &'a Value },
    Image(&'a Picture),
    Thought { text: &'a str, signature: &'a Value },
    Call { id: Cow<'a, str>, name: Cow<'a, str>, arguments: &'a RawValue, signature: &'a Value },
    Result(CallResult<'a>),
}

pub struct CallResult<'a> {
    pub id: Cow<'a, str>,
    /// The tool's.
    pub name: Cow<'a, str>,
    pub is_error: bool,
    pub text: Cow<'a, str>,
    pub images: Vec<&'a Picture>,
}

impl<'a> Conversation<'a> {
    pub fn new(outgoing: &'a Outgoing<'a>) -> Self {
        let mut this = Self { system: Cow::default(), turns: Vec::new() };
        for (index, message) in outgoing.request.messages.iter().enumerate() {
            match (message.role, message.result()) {
                (Role::System, _) if index == 0 => {
                    this.system = content(&message.content, outgoing).0;
                }
                (Role::Assistant, _) => {
                    let api = &outgoing.request.header.wire["api"];
                    let state = outgoing.own_state(index).filter(|state| state["api"] == *api);
                    this.add(Speaker::Model, reply(message, state));
                }
                (_, Some(result)) => {
                    let answer = this.answer(result, outgoing);
                    this.add(Speaker::User, [TurnPart::Result(answer)]);
                }
                (_, None) => {
                    let (text, images) = content(&message.content, outgoing);
                    let text = (images.is_empty() || !text.trim().is_empty())
                        .then(|| TurnPart::text(or_note(text, "(empty)")));
                    this.add(Speaker::User, images.into_iter().map(TurnPart::Image).chain(text));
                }
            }
        }
        this
    }

    /// Gives results a turn of their own, apart from whatever the user adds.
    pub fn keep_results_apart(&mut self) {
        for mut turn in std::mem::take(&mut self.turns) {
            let results =
                turn.parts.iter().take_while(|it| matches!(it, TurnPart::Result(_))).count();
            if (1..turn.parts.len()).contains(&results) {
                self.add(Speaker::User, turn.parts.drain(..results));
                self.add(Speaker::Model, [TurnPart::text(AFTER_RESULTS)]);
            }
            self.turns.push(turn);
        }
    }

    fn add(&mut self, speaker: Speaker, parts: impl IntoIterator<Item = TurnPart<'a>>) {
        if speaker == Speaker::Model && self.turns.is_empty() {
            self.add(Speaker::User, [TurnPart::text("(empty)")]);
        }
        match self.turns.last_mut().filter(|turn| turn.speaker == speaker) {
            Some(turn) => turn.parts.extend(parts),
            None => self.turns.push(SpeakerTurn { speaker, parts: parts.into_iter().collect() }),
        }
    }

    fn answer(&self, result: &'a ToolResult, outgoing: &'a Outgoing<'a>) -> CallResult<'a> {
        let id = legal_id(&result.tool_call_id.0);
        let mut before = self.turns.iter().rev().flat_map(|turn| &turn.parts);
        let name = before.find_map(|part| match part {
            TurnPart::Call { id: its, name, .. } if *its == id => Some(name.clone()),
            _ => None,
        });
        let (text, images) = content(&result.content, outgoing);
        let (name, text) = (name.unwrap_or_default(), or_note(text, "(no output)"));
        CallResult { id, name, is_error: result.is_error, text, images }
    }
}

impl<'a> TurnPart<'a> {
    fn text(text: impl Into<Cow<'a, str>>) -> Self {
        Self::Text { text: text.into(), signature: &NO_SIGNATURE }
    }

    fn call(call: &'a ToolCall, signature: &'a Value) -> Self {
        let (id, name) = (legal_id(&call.id.0), legal_name(&call.name));
        let arguments = serde_json::from_str(legal_arguments(&call.arguments));
        Self::Call { id, name, arguments: arguments.unwrap_or(RawValue::NULL), signature }
    }
}

fn reply<'a>(message: &'a Message, state: Option<&'a Value>) -> Vec<TurnPart<'a>> {
    let mut parts = state.and_then(|it| laid_out(message, &it["layout"])).unwrap_or_else(|| {
        let texts = message.content.iter().filter_map(|block| match block {
            Block::Text { text } => Some(TurnPart::text(text)),
            _ => None,
        });
        texts.chain(message.calls().map(|call| TurnPart::call(call, &NO_SIGNATURE))).collect()
    });
    let is_blank = |text: &str| text.trim().is_empty();
    parts.retain(|it| !matches!(it, TurnPart::Text { text, signature } if is_blank(text) && signature.is_null()));
    if parts.iter().all(|it| matches!(it, TurnPart::Thought { .. })) {
        parts = vec![TurnPart::text("(no answer)")];
    }
    parts
}

/// `None` if the message is no longer what the layout describes, and so what its signatures sign.
fn laid_out<'a>(message: &'a Message, layout: &'a Value) -> Option<Vec<TurnPart<'a>>> {
    let (mut thoughts, mut texts, mut calls) = ("", "", message.calls());
    for block in &message.content {
        match block {
            Block::Reasoning { text } => thoughts = text,
            Block::Text { text } => texts = text,
            _ => {}
        }
    }
    let parts = layout.as_array()?.iter().map(|piece| {
        let signature = &piece["seal"];
        let take = |rest: &mut &'a str| {
            let (head, tail) = rest.split_at_checked(piece["bytes"].as_u64()? as usize)?;
            *rest = tail;
            Some(head)
        };
        match lenient_json::text(&piece["kind"]) {
            "thought" => Some(TurnPart::Thought { text: take(&mut thoughts)?, signature }),
            "text" => Some(TurnPart::Text { text: take(&mut texts)?.into(), signature }),
            _ => Some(TurnPart::call(calls.next()?, signature)),
        }
    });
    let parts = parts.collect::<Option<Vec<_>>>()?;
    (thoughts.is_empty() && texts.is_empty() && calls.next().is_none()).then_some(parts)
}

/// The text of some blocks, with a note for each that cannot be sent, and their images.
pub fn content<'a>(
    blocks: &'a [Block],
    outgoing: &'a Outgoing<'_>,
) -> (Cow<'a, str>, Vec<&'a Picture>) {
    let mut images = Vec::new();
    let texts = blocks.iter().filter_map(|block| match block {
        Block::Text { text } => Some(Cow::from(text)),
        Block::Image { attachment } => {
            outgoing.picture(attachment).map(|it| images.push(it)).err().map(Cow::from)
        }
        Block::Other(block) => {
            let kind = block["type"].as_str().unwrap_or("attachment");
            Some(format!("[{kind} left out: this route takes only text]").into())
        }
        Block::Reasoning { .. } | Block::ToolCall(_) | Block::ToolResult(_) => None,
    });
    (texts.reduce(|all, part| all + part).unwrap_or_default(), images)
}

/// Many servers refuse a message with nothing in it.
pub fn or_note<'a>(text: Cow<'a, str>, note: &'static str) -> Cow<'a, str> {
    if text.trim().is_empty() { note.into() } else { text }
}

/// Servers parse old calls, and would refuse every later request over one bad one.
pub fn legal_arguments(arguments: &str) -> &str {
    let is_object = arguments.trim_start().starts_with('{')
        && serde_json::from_str::<&RawValue>(arguments).is_ok();
    // Only a whole parse notices half of a surrogate pair.
    let may_have_half = arguments.contains("\\ud") || arguments.contains("\\uD");
    let has_half = may_have_half && serde_json::from_str::<Value>(arguments).is_err();
    if is_object && !has_half { arguments } else { "{}" }
}

fn is_legal(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '_' | '-')
}

pub fn legal_name(name: &str) -> Cow<'_, str> {
    if name.trim().is_empty() {
        "unnamed".into()
    } else if name.len() <= MAX_NAME_BYTES && name.chars().all(is_legal) {
        name.into()
    } else {
        name.chars().map(|it| if is_legal(it) { it } else { '_' }).take(MAX_NAME_BYTES).collect()
    }
}

fn legal_id(id: &str) -> Cow<'_, str> {
    let is_fine = (1..=MAX_ID_BYTES).contains(&id.len()) && id.chars().all(is_legal);
    if is_fine { id.into() } else { short_id(id).into() }
}

/// Nine letters and digits is the one form that every provider takes.
pub fn short_id(id: &str) -> String {
    let digest = digest(&SHA256, id.as_bytes());
    digest.as_ref()[..9]
        .iter()
        .filter_map(|byte| char::from_digit(u32::from(byte % 36), 36))
        .collect()
}
