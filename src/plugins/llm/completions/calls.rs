//! Sorts call deltas into calls. No one field can be trusted to tell them apart.

use std::mem::take;

use serde::de::IgnoredAny;
use serde_json::Value;

use crate::core::llm::Chunk;
use crate::log::{CallId, ToolCall};
use crate::plugins::llm::protocol::lenient_json;

#[derive(Default)]
pub struct PartialCalls(Vec<PartialCall>);

/// A call so far, or one delta. Whatever is blank was not given.
#[derive(Default)]
struct PartialCall {
    index: Option<u64>,
    id: String,
    name: String,
    arguments: String,
}

impl PartialCalls {
    /// `None` if the delta adds nothing.
    pub fn push(&mut self, delta: &Value) -> Option<Chunk> {
        let mut delta = PartialCall::read(delta);
        if delta.id.is_empty() && delta.name.is_empty() && delta.arguments.is_empty() {
            return None;
        }
        let index = self.continued_by(&delta).unwrap_or_else(|| {
            self.0.push(PartialCall { index: delta.index, ..PartialCall::default() });
            self.0.len() - 1
        });
        let call = &mut self.0[index];
        if call.is_named_on_by(&delta) {
            delta.name.insert_str(0, &take(&mut call.name));
        }
        // `{}` means no more than nothing does, and some servers put it before or after the rest.
        let filler = delta.arguments == "{}" && (call.arguments.is_empty() || call.is_whole());
        if filler || call.is_repeated_by(&delta) {
            delta.arguments.clear();
        }
        call.arguments += &delta.arguments;
        let news = ToolCall {
            id: CallId(fill(&mut call.id, delta.id)),
            name: fill(&mut call.name, delta.name),
            arguments: delta.arguments,
        };
        (news != ToolCall::default()).then_some(Chunk::ToolCallDelta { index, call: news })
    }

    /// The index of the newest call.
    pub fn last(&self) -> usize {
        self.0.len().saturating_sub(1)
    }

    fn continued_by(&self, delta: &PartialCall) -> Option<usize> {
        let same_id = |call: &PartialCall| !delta.id.is_empty() && call.id == delta.id;
        let same_index = |call: &PartialCall| delta.index.is_none() || call.index == delta.index;
        let last = |fits: &dyn Fn(&PartialCall) -> bool| self.0.iter().rposition(fits);
        let position = last(&|call| same_id(call) && same_index(call))
            .or_else(|| last(&same_index))
            .or_else(|| last(&same_id))
            .or_else(|| self.0.len().checked_sub(1))?;
        let call = &self.0[position];

        let differs = |old: &str, new: &str| !old.is_empty() && !new.is_empty() && old != new;
        let continues = if differs(&call.id, &delta.id) || !same_index(call) {
            // Some servers make up a new id or index for every fragment.
            let opens = delta.arguments.starts_with('{') && call.is_whole();
            let own_place = !same_index(call) && !delta.id.is_empty() && !same_id(call);
            delta.name.is_empty() && !delta.arguments.is_empty() && !opens && !own_place
        } else if delta.name.is_empty() || call.is_repeated_by(delta) || call.is_named_on_by(delta)
        {
            true
        } else {
            let opens = call.id.is_empty() || delta.arguments.trim_start().starts_with('{');
            !(differs(&call.name, &delta.name) || (opens && call.is_whole()))
        };
        continues.then_some(position)
    }
}

impl PartialCall {
    fn read(delta: &Value) -> Self {
        let function = delta.get("function").unwrap_or(delta);
        let text = lenient_json::arguments;
        Self {
            index: text(&delta["index"]).parse().ok(),
            id: text(&delta["id"]).trim().to_owned(),
            name: text(&function["name"]).trim().to_owned(),
            arguments: text(&function["arguments"]),
        }
    }

    fn is_whole(&self) -> bool {
        self.arguments.trim_end().ends_with('}')
            && serde_json::from_str::<IgnoredAny>(&self.arguments).is_ok()
    }

    /// A name may be streamed in pieces too.
    fn is_named_on_by(&self, delta: &Self) -> bool {
        let unfinished = !self.id.is_empty() && self.arguments.is_empty();
        unfinished && delta.id.is_empty() && !delta.name.is_empty() && delta.name != self.name
    }

    /// Some servers close a call by sending all of it again.
    fn is_repeated_by(&self, delta: &Self) -> bool {
        let is_in_its_place = delta.id.is_empty() && delta.index.is_some();
        let identified = delta.name.is_empty()
            || (!self.id.is_empty() && (self.id == delta.id || is_in_its_place));
        let renamed = !delta.name.is_empty() && self.name != delta.name;
        let parsed = |call: &Self| serde_json::from_str::<Value>(&call.arguments).ok();
        let is_same = || parsed(delta).is_some_and(|again| Some(again) == parsed(self));
        identified && !renamed && delta.is_whole() && is_same()
    }
}

/// Sets `slot` the first time only, and returns what was new.
fn fill(slot: &mut String, value: String) -> String {
    if !slot.is_empty() {
        return String::new();
    }
    slot.clone_from(&value);
    value
}
