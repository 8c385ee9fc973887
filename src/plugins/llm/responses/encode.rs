//! A request as a Responses body.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::plugins::llm::protocol::{
    Conversation, ModelSettings, Outgoing, Speaker, Thinking, TurnPart, session_key, to_body,
};
use crate::seams::attachments::Picture;

/// A lower cap is refused.
const MIN_OUTPUT_TOKENS: u64 = 16;

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct ResponsesWire {
    /// Sent as they are, at the top of the body.
    fields: Map<String, Value>,
    cap: bool,
    cache_key: bool,
    strict_field: bool,
    replay: bool,
}

impl ResponsesWire {
    pub fn new(plan: &ModelSettings<'_>) -> Self {
        let (switches, thinking) = (plan.switches, plan.thinking());
        let replay = !switches.is_off(|it| &it.supports_reasoning_replay);
        let thinks = thinking.is_some_and(Thinking::is_on);
        let reasoning = thinking.map(|thinking| {
            let mut reasoning = json!({"effort": thinking.effort().unwrap_or("none")});
            if thinks && !switches.is_off(|it| &it.supports_reasoning_summary) {
                reasoning["summary"] = json!("auto");
            }
            reasoning
        });
        let fields = [
            ("store", (!switches.is_off(|it| &it.supports_store)).then(|| json!(false))),
            ("reasoning", reasoning),
            ("include", (thinks && replay).then(|| json!(["reasoning.encrypted_content"]))),
            ("prompt_cache_retention", plan.caches_long().then(|| json!("24h"))),
        ];
        let fields = fields.into_iter().filter_map(|(name, it)| Some((name.to_owned(), it?)));
        Self {
            fields: fields.collect(),
            cap: !switches.is_off(|it| &it.supports_max_output_tokens),
            cache_key: plan.caches(),
            strict_field: !switches.is_off(|it| &it.supports_strict_mode),
            replay,
        }
    }
}

#[derive(Serialize)]
struct ResponsesBody<'a> {
    model: &'a str,
    stream: bool,
    #[serde(flatten)]
    fields: &'a Map<String, Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_output_tokens: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    prompt_cache_key: Option<&'a str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<ResponsesTool<'a>>,
    #[serde(skip_serializing_if = "str::is_empty")]
    instructions: &'a str,
    input: Vec<SignedItem<'a>>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct ResponsesTool<'a> {
    name: &'a str,
    description: &'a str,
    parameters: &'a Value,
    /// Unless it is told otherwise, this API makes every parameter a required one.
    #[serde(skip_serializing_if = "Option::is_none")]
    strict: Option<bool>,
}

/// An item, with the fields that its maker gave it and wants back.
#[derive(Serialize)]
struct SignedItem<'a> {
    #[serde(flatten)]
    item: Item<'a>,
    #[serde(flatten)]
    signature: Option<&'a Map<String, Value>>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Item<'a> {
    Message { role: &'static str, content: Vec<ResponsesContent<'a>> },
    Reasoning {},
    FunctionCall { call_id: Cow<'a, str>, name: Cow<'a, str>, arguments: &'a str },
    FunctionCallOutput { call_id: Cow<'a, str>, output: ResponsesOutput<'a> },
}

#[derive(Serialize)]
#[serde(untagged)]
enum ResponsesOutput<'a> {
    Text(Cow<'a, str>),
    Parts(Vec<ResponsesContent<'a>>),
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum ResponsesContent<'a> {
    InputText { text: Cow<'a, str> },
    InputImage { image_url: String, detail: &'static str },
    OutputText { text: Cow<'a, str>, annotations: [(); 0] },
}

pub fn encode(outgoing: &Outgoing<'_>, wire: &ResponsesWire) -> Vec<u8> {
    let (request, Conversation { system, turns }) = (outgoing.request, Conversation::new(outgoing));
    let config = &request.header.config;
    let tools = request.header.tools.iter().map(|tool| ResponsesTool {
        name: &tool.name,
        description: &tool.description,
        parameters: &tool.parameters,
        strict: wire.strict_field.then_some(false),
    });
    let input = turns.into_iter().flat_map(|turn| {
        turn.parts.into_iter().filter_map(move |part| item(part, turn.speaker, wire))
    });
    let cap = config.max_tokens.filter(|_| wire.cap);
    to_body(&ResponsesBody {
        model: &config.model,
        stream: true,
        fields: &wire.fields,
        max_output_tokens: cap.map(|cap| cap.max(MIN_OUTPUT_TOKENS)),
        prompt_cache_key: session_key(request).filter(|_| wire.cache_key),
        tools: tools.collect(),
        instructions: &system,
        input: input.collect(),
    })
}

fn item<'a>(part: TurnPart<'a>, speaker: Speaker, wire: &ResponsesWire) -> Option<SignedItem<'a>> {
    let from_user = |content| Item::Message { role: "user", content: vec![content] };
    let (item, signature) = match part {
        TurnPart::Text { text, signature } if speaker == Speaker::Model => {
            let content = vec![ResponsesContent::OutputText { text, annotations: [] }];
            (Item::Message { role: "assistant", content }, signature.as_object())
        }
        TurnPart::Text { text, .. } => (from_user(ResponsesContent::InputText { text }), None),
        TurnPart::Image(picture) => (from_user(image(picture)), None),
        TurnPart::Thought { signature, .. } => {
            (Item::Reasoning {}, Some(signature.as_object().filter(|_| wire.replay)?))
        }
        TurnPart::Call { id, name, arguments, signature } => (
            Item::FunctionCall { call_id: id, name, arguments: arguments.get() },
            signature.as_object(),
        ),
        TurnPart::Result(answer) => {
            let output = if answer.images.is_empty() {
                ResponsesOutput::Text(answer.text)
            } else {
                let text = [ResponsesContent::InputText { text: answer.text }];
                ResponsesOutput::Parts(
                    text.into_iter().chain(answer.images.into_iter().map(image)).collect(),
                )
            };
            (Item::FunctionCallOutput { call_id: answer.id, output }, None)
        }
    };
    Some(SignedItem { item, signature: signature.filter(|_| wire.replay) })
}

fn image(picture: &Picture) -> ResponsesContent<'_> {
    ResponsesContent::InputImage { image_url: picture.data_url(), detail: "auto" }
}
