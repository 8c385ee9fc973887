//! Reads any protocol's body back into one form, and checks it as a strict server would.

use serde_json::{Value, json};

use super::Api;
use crate::harness::Request;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Sent {
    User(String),
    Text(String),
    Signature(String),
    /// Its name and arguments.
    Call(String, Value),
    Result(String),
    /// As a `data:` URL.
    Image(String),
}

#[derive(Default)]
struct Reader {
    sent: Vec<Sent>,
    open: Vec<String>,
    ids: Vec<String>,
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

#[track_caller]
fn filled(value: &Value) -> String {
    let text = value.as_str().unwrap_or_default();
    assert!(!text.trim().is_empty(), "a server refuses the blank {value}");
    text.to_owned()
}

impl Api {
    /// The system prompt, and what follows it.
    pub fn history(self, request: &Request) -> (String, Vec<Sent>) {
        let (body, mut reader) = (&request.body, Reader::default());
        let system = match self {
            Self::Completions => {
                request.assert_sendable();
                for it in &list(&body["messages"])[1..] {
                    reader.completions(it);
                }
                &body["messages"][0]["content"]
            }
            Self::Responses | Self::Azure => {
                for it in list(&body["input"]) {
                    reader.responses(it);
                }
                &body["instructions"]
            }
            Self::Messages | Self::Converse => {
                for (index, message) in list(&body["messages"]).iter().enumerate() {
                    assert_eq!(message["role"], ["user", "assistant"][index % 2]);
                    assert!(!list(&message["content"]).is_empty());
                    for it in list(&message["content"]) {
                        reader.block(index % 2 == 1, it);
                    }
                }
                &body["system"][0]["text"]
            }
            Self::Gemini | Self::Vertex => {
                for content in list(&body["contents"]) {
                    for it in list(&content["parts"]) {
                        reader.gemini(content["role"] == "model", it);
                    }
                }
                &body["systemInstruction"]["parts"][0]["text"]
            }
        };
        assert!(reader.open.is_empty(), "unanswered calls in {}", request.raw);
        (filled(system), reader.sent)
    }

    /// What follows the user's prompt.
    pub fn after(self, prompt: &str, request: &Request) -> Vec<Sent> {
        let mut sent = self.history(request).1;
        sent.split_off(sent.iter().position(|it| *it == Sent::User(prompt.to_owned())).unwrap() + 1)
    }
}

impl Reader {
    fn text(&mut self, by_model: bool, text: &Value) {
        assert!(by_model || self.open.is_empty(), "the user speaks before a call is answered");
        self.sent.push(if by_model { Sent::Text } else { Sent::User }(filled(text)));
    }

    fn call(&mut self, id: &Value, name: &Value, arguments: &Value) {
        let (id, name) = (filled(id), filled(name));
        let arguments = arguments.as_str().map_or(arguments.clone(), |it| it.parse().unwrap());
        assert!(arguments.is_object() && !self.ids.contains(&id), "{id} {arguments}");
        self.ids.push(id.clone());
        self.open.push(id);
        self.sent.push(Sent::Call(name, arguments));
    }

    fn result(&mut self, id: &Value, text: &Value) {
        assert_eq!(self.open.remove(0), filled(id), "results follow the order of their calls");
        self.sent.push(Sent::Result(filled(text)));
    }

    fn image(&mut self, kind: &Value, data: &Value) {
        let kind = filled(kind).replace("image/", "");
        self.sent.push(Sent::Image(format!("data:image/{kind};base64,{}", filled(data))));
    }

    fn sign(&mut self, signature: &Value) {
        self.sent.extend(signature.as_str().map(|it| Sent::Signature(it.to_owned())));
    }

    fn completions(&mut self, message: &Value) {
        let (by_model, content) = (message["role"] == "assistant", &message["content"]);
        for it in list(&message["reasoning_details"]) {
            self.sign(&it["signature"]);
        }
        match content {
            _ if message["role"] == "tool" => self.result(&message["tool_call_id"], content),
            Value::Array(parts) => {
                for it in parts {
                    self.part(by_model, it);
                }
            }
            _ if content == "" => {}
            _ => self.text(by_model, content),
        }
        for call in list(&message["tool_calls"]) {
            self.call(&call["id"], &call["function"]["name"], &call["function"]["arguments"]);
        }
    }

    fn part(&mut self, by_model: bool, part: &Value) {
        match part["image_url"]["url"].as_str().or(part["image_url"].as_str()) {
            Some(url) => self.sent.push(Sent::Image(url.to_owned())),
            None => self.text(by_model, &part["text"]),
        }
    }

    fn responses(&mut self, item: &Value) {
        match (item["type"].as_str().unwrap(), &item["output"]) {
            ("reasoning", _) => self.sign(&item["encrypted_content"]),
            ("function_call", _) => self.call(&item["call_id"], &item["name"], &item["arguments"]),
            ("function_call_output", Value::Array(parts)) => {
                self.result(&item["call_id"], &parts[0]["text"]);
                for it in &parts[1..] {
                    self.part(false, it);
                }
            }
            ("function_call_output", output) => self.result(&item["call_id"], output),
            // The server takes back an item of its own, even a blank one.
            _ if item["id"].is_string() && item["content"][0]["text"] == " \n" => {}
            _ => {
                for it in list(&item["content"]) {
                    self.part(item["role"] == "assistant", it);
                }
            }
        }
    }

    /// Messages and Converse differ here in little but their spelling.
    fn block(&mut self, by_model: bool, block: &Value) {
        let either = |kind: &str, member: &str| {
            block.get(member).or((block["type"] == kind).then_some(block))
        };
        let field = |of: &Value, names: [&str; 2]| {
            names.iter().find_map(|it| of.pointer(it)).unwrap().clone()
        };
        if let Some(call) = either("tool_use", "toolUse") {
            let id = field(call, ["/id", "/toolUseId"]);
            assert!(
                filled(&id).chars().all(|it| it.is_ascii_alphanumeric() || "_-".contains(it)),
                "{id}"
            );
            assert!(call["input"].is_object());
            self.call(&id, &call["name"], &call["input"]);
        } else if let Some(result) = either("tool_result", "toolResult") {
            self.result(
                &field(result, ["/tool_use_id", "/toolUseId"]),
                &result["content"][0]["text"],
            );
            for it in &list(&result["content"])[1..] {
                self.block(false, it);
            }
        } else if let Some(thought) = either("thinking", "reasoningContent") {
            filled(&field(thought, ["/thinking", "/reasoningText/text"]));
            self.sign(&field(thought, ["/signature", "/reasoningText/signature"]));
        } else if let Some(image) = either("image", "image") {
            self.image(
                &field(image, ["/source/media_type", "/format"]),
                &field(image, ["/source/data", "/source/bytes"]),
            );
        } else if block.get("cachePoint").is_none() {
            self.text(by_model, &block["text"]);
        }
    }

    /// Calls and responses are paired by their order.
    fn gemini(&mut self, by_model: bool, part: &Value) {
        let signature = &part["thoughtSignature"];
        if signature != "skip_thought_signature_validator" {
            self.sign(signature);
        }
        if let Some(call) = part.get("functionCall") {
            assert!(
                signature.is_string() || !self.open.is_empty(),
                "a step's first call is signed"
            );
            assert!(call["args"].is_object());
            self.call(
                &json!(format!("{} {}", self.ids.len(), call["name"])),
                &call["name"],
                &call["args"],
            );
        } else if let Some(answer) = part.get("functionResponse") {
            assert!(self.open[0].ends_with(&answer["name"].to_string()));
            let response = answer["response"].as_object().unwrap();
            self.result(&json!(self.open[0]), response.values().next().unwrap());
        } else if let Some(image) = part.get("inlineData") {
            self.image(&image["mimeType"], &image["data"]);
        } else {
            self.text(by_model, &part["text"]);
        }
    }
}
