//! A request on its way out: which of its images are sent, and which signatures go back.

use std::collections::{HashMap, VecDeque};
use std::ops::Not;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::wire_of;
use crate::log::{Failure, Image, Message, Request, Role, Source};
use crate::seams::attachments::{Attachments, ImageLimits, Picture};

const TEXT_ONLY: &str = "[image left out: this route takes only text]";
const REFUSED: &str = "[image left out: the server refused it]";
const CROWDED_OUT: &str = "[image left out to make room for newer ones]";
const MISSING: &str = "[image left out: its stored copy cannot be read]";

/// The part of a wire that means the same in every protocol.
#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Common {
    /// Absent for a model that takes only text.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub images: Option<ImagePolicy>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parallel_tool_calls: Option<bool>,
    /// Nobody chose the effort: it is the default for a model of the catalogue.
    #[serde(skip_serializing_if = "Not::not")]
    pub is_effort_assumed: bool,
    /// The header that carries [`session_key`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session_header: Option<String>,
    /// The user's own fields, with the temperature.
    #[serde(skip_serializing_if = "Map::is_empty")]
    pub extra_body: Map<String, Value>,
    #[serde(flatten)]
    pub refused: Refused,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ImagePolicy {
    pub each: ImageLimits,
    /// Over a whole request, as base64.
    pub total_bytes: u64,
    pub count: usize,
    /// Past a limit, the oldest leave until half of it is free.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub batches: bool,
}

impl ImagePolicy {
    /// How many of the newest images stay. An image that leaves changes the history from there on,
    /// which misses the cache and voids Claude's signatures, so many leave at once. The history is
    /// walked as it grew, so each request comes to the same batches as the one before.
    fn most_kept(&self, messages: &[Arc<Message>]) -> usize {
        if !self.batches {
            return self.count;
        }
        // Each image's size as base64. One that is made smaller counts as the most that it can be.
        let mut kept: VecDeque<u64> = VecDeque::new();
        let is_over = |kept: &VecDeque<u64>, share: usize| {
            kept.len() > self.count / share
                || kept.iter().sum::<u64>() > self.total_bytes / share as u64
        };
        for step in messages.split(|message| message.role == Role::Assistant) {
            let mut seen = kept.len();
            let images = step.iter().flat_map(|message| message.images());
            kept.extend(images.map(|image| image.bytes.min(self.each.bytes).div_ceil(3) * 4));
            if kept.len() > seen && is_over(&kept, 1) {
                // Those that the model has yet to see make no room in advance.
                while seen > 0 && is_over(&kept, 2) {
                    kept.pop_front();
                    seen -= 1;
                }
            }
        }
        kept.len().min(self.count)
    }
}

/// Ids of messages. What the server refused is left out of each, and of all that came before it.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Refused {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub no_images_through: Vec<String>,
    #[serde(rename = "noSealsThrough", skip_serializing_if = "Vec::is_empty")]
    pub no_signatures_through: Vec<String>,
}

pub struct Outgoing<'a> {
    pub request: &'a Request,
    /// By address, since one image may be in the history twice and be sent once.
    pictures: HashMap<usize, Result<Picture, &'static str>>,
    /// The first message whose signatures may go back.
    signed_from: usize,
}

impl<'a> Outgoing<'a> {
    /// Blocks while images are read and resized.
    pub fn new(request: &'a Request, store: Option<&dyn Attachments>) -> Result<Self, Failure> {
        let Common { images, refused, .. } = wire_of(&request.header)?;
        let after = |ids: &[String]| {
            request.messages.iter().rposition(|it| ids.contains(&it.id)).map_or(0, |at| at + 1)
        };
        let mut pictures = HashMap::new();
        if let Some(policy @ ImagePolicy { each, total_bytes, .. }) = images
            && request.has_images()
        {
            let count = policy.most_kept(&request.messages);
            let (shown_from, mut bytes) = (after(&refused.no_images_through), 0);
            let newest_first = (request.messages.iter().enumerate().rev())
                .flat_map(|(at, message)| message.images().rev().map(move |image| (at, image)));
            for (newer, (at, image)) in newest_first.enumerate() {
                let picture = if at < shown_from {
                    Err(REFUSED)
                } else if newer >= count || bytes > total_bytes {
                    Err(CROWDED_OUT)
                } else {
                    store.and_then(|store| store.fitted(image, each).ok()).ok_or(MISSING)
                };
                bytes += picture.as_ref().map_or(0, |it| it.base64.len() as u64);
                let fits = |picture| (bytes <= total_bytes).then_some(picture).ok_or(CROWDED_OUT);
                pictures.insert(address(image), picture.and_then(fits));
            }
        }
        Ok(Self { request, pictures, signed_from: after(&refused.no_signatures_through) })
    }

    /// The image as it is sent, or the note that takes its place.
    pub fn picture(&self, image: &Image) -> Result<&Picture, &'static str> {
        let found = self.pictures.get(&address(image)).ok_or(TEXT_ONLY)?;
        found.as_ref().map_err(|note| *note)
    }

    /// What was kept with the message at `index`, if this route and this model made it.
    pub fn own_state(&self, index: usize) -> Option<&'a Value> {
        state_for(self.request, &self.request.messages[index]).filter(|_| index >= self.signed_from)
    }
}

/// What a server knows a conversation by. The first message's id lasts exactly as long as the prefix
/// does, through a compaction and a resume.
pub fn session_key(request: &Request) -> Option<&str> {
    request.messages.first().map(|message| message.id.as_str())
}

pub fn is_effort_assumed(request: &Request) -> bool {
    request.header.wire["isEffortAssumed"] == true
}

pub fn state_for<'a>(request: &Request, message: &'a Message) -> Option<&'a Value> {
    let Source::Model { provider, model, replay_state } = &message.source else { return None };
    let config = &request.header.config;
    replay_state.as_ref().filter(|_| *provider == config.provider && *model == config.model)
}

fn address(image: &Image) -> usize {
    std::ptr::from_ref(image).addr()
}
