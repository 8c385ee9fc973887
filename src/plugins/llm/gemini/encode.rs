//! A request as a `generateContent` body.

use std::borrow::Cow;
use std::collections::HashMap;
use std::ops::Not;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::plugins::llm::protocol::{
    Conversation, ModelSettings, Outgoing, Speaker, SpeakerTurn, Thinking, TurnPart, to_body,
};
use crate::seams::attachments::Picture;

/// What Google asks for on a call that another model made, since it refuses one with nothing.
const NO_SIGNATURE: &str = "skip_thought_signature_validator";

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct GeminiWire {
    thinking_config: Option<Value>,
    /// Each step's first call must have a signature.
    signed_calls: bool,
}

impl GeminiWire {
    /// From Gemini 3 on, a model takes a level in place of a budget, and checks signatures.
    pub fn new(plan: &ModelSettings<'_>) -> Self {
        let is_old = ["gemini-1", "gemini-2", "gemma"].iter().any(|it| plan.model.contains(it));
        let by_level = plan.switches.get(|it| &it.force_adaptive_thinking).copied();
        let thinking_config = plan.thinking().map(|thinking| {
            match (thinking, by_level.unwrap_or(!is_old)) {
                (_, true) => {
                    // These models cannot stop thinking, so `off` is the least that they all take.
                    let level = thinking.effort().filter(|it| *it != "none").unwrap_or("low");
                    json!({"includeThoughts": true, "thinkingLevel": level.to_uppercase()})
                }
                (Thinking::On { budget, .. }, false) => {
                    json!({"includeThoughts": true, "thinkingBudget": budget})
                }
                (Thinking::Off { .. }, false) => json!({"thinkingBudget": 0}),
            }
        });
        Self { thinking_config, signed_calls: !is_old }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct GeminiBody<'a> {
    generation_config: Generation<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tools: Option<[Tools<'a>; 1]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    system_instruction: Option<GeminiContent<'a>>,
    contents: Vec<GeminiContent<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Generation<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    max_output_tokens: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    thinking_config: Option<&'a Value>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Tools<'a> {
    function_declarations: Vec<Declaration<'a>>,
}

/// `parameters` would take only a subset of JSON Schema.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Declaration<'a> {
    name: &'a str,
    description: &'a str,
    parameters_json_schema: &'a Value,
}

#[derive(Serialize)]
struct GeminiContent<'a> {
    role: &'static str,
    parts: Vec<Signed<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Signed<'a> {
    #[serde(flatten)]
    data: Data<'a>,
    #[serde(skip_serializing_if = "Not::not")]
    thought: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    thought_signature: Option<&'a str>,
}

/// A call's `id` goes back only to the model that gave it: some versions refuse the field.
#[derive(Serialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
enum Data<'a> {
    Text(Cow<'a, str>),
    #[serde(rename = "inlineData")]
    Inline {
        mime_type: &'a str,
        data: &'a str,
    },
    FunctionCall {
        #[serde(skip_serializing_if = "Option::is_none")]
        id: Option<&'a str>,
        name: Cow<'a, str>,
        args: &'a RawValue,
    },
    FunctionResponse {
        #[serde(skip_serializing_if = "Option::is_none")]
        id: Option<&'a str>,
        name: Cow<'a, str>,
        response: Response<'a>,
    },
}

#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
enum Response<'a> {
    Output(Cow<'a, str>),
    Error(Cow<'a, str>),
}

pub fn encode(outgoing: &Outgoing<'_>, wire: &GeminiWire) -> Vec<u8> {
    let (header, Conversation { system, turns }) =
        (&outgoing.request.header, Conversation::new(outgoing));
    let declarations = header.tools.iter().map(|tool| Declaration {
        name: &tool.name,
        description: &tool.description,
        parameters_json_schema: &tool.parameters,
    });
    let tools = Tools { function_declarations: declarations.collect() };
    let mut given_ids = HashMap::new();
    to_body(&GeminiBody {
        generation_config: Generation {
            max_output_tokens: header.config.max_tokens,
            thinking_config: wire.thinking_config.as_ref(),
        },
        tools: (!header.tools.is_empty()).then_some([tools]),
        system_instruction: (!system.trim().is_empty())
            .then(|| GeminiContent { role: "user", parts: vec![plain(Data::Text(system))] }),
        contents: turns.into_iter().flat_map(|it| contents(it, &mut given_ids, wire)).collect(),
    })
}

/// Responses must be alone in their content, one for each call, so anything else follows them.
fn contents<'a>(
    turn: SpeakerTurn<'a>,
    given_ids: &mut HashMap<Cow<'a, str>, &'a str>,
    wire: &GeminiWire,
) -> impl Iterator<Item = GeminiContent<'a>> + use<'a> {
    let (mut responses, mut parts) = (Vec::new(), Vec::new());
    let mut stand_in = wire.signed_calls.then_some(NO_SIGNATURE);
    let signed = |data, thought, signature: &'a Value| Signed {
        data,
        thought,
        thought_signature: signature["signature"].as_str(),
    };
    for part in turn.parts {
        match part {
            TurnPart::Text { text, signature } => {
                parts.push(signed(Data::Text(text), false, signature))
            }
            TurnPart::Image(picture) => parts.push(image(picture)),
            TurnPart::Thought { signature: Value::Null, .. } => {}
            TurnPart::Thought { text, signature } => {
                parts.push(signed(Data::Text(text.into()), true, signature))
            }
            TurnPart::Call { id, name, arguments, signature } => {
                let given = signature["id"].as_str();
                given_ids.extend(given.map(|given| (id, given)));
                let data = Data::FunctionCall { id: given, name, args: arguments };
                let thought_signature = signature["signature"].as_str().or(stand_in.take());
                parts.push(Signed { thought_signature, ..plain(data) });
            }
            TurnPart::Result(answer) => {
                let response = if answer.is_error { Response::Error } else { Response::Output };
                let (id, response) = (given_ids.remove(&answer.id), response(answer.text));
                responses.push(plain(Data::FunctionResponse { id, name: answer.name, response }));
                parts.extend(answer.images.into_iter().map(image));
            }
        }
    }
    let role = if turn.speaker == Speaker::Model { "model" } else { "user" };
    let lists = [responses, parts].into_iter().filter(|parts| !parts.is_empty());
    lists.map(move |parts| GeminiContent { role, parts })
}

fn plain(data: Data<'_>) -> Signed<'_> {
    Signed { data, thought: false, thought_signature: None }
}

fn image(picture: &Picture) -> Signed<'_> {
    plain(Data::Inline { mime_type: picture.media_type, data: &picture.base64 })
}
