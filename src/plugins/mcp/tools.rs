//! A server's tools as ours, and two more for looking around in it.

use std::sync::Arc;

use async_trait::async_trait;
use indexmap::IndexSet;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::listing::RemoteTool;
use super::requests::Asker;
use super::server::Server;
use crate::log::{Body, ToolSchema};
use crate::seams::attachments::add_base64;
use crate::seams::tools::{
    Access, AnyTool, Execution, Exposure, Outcome, Output, Tool, ToolError, check,
};
use crate::support::text::{join_lines, shortened};
use crate::support::words::counted;

pub struct Proxy {
    pub server: Arc<Server>,
    pub tool: RemoteTool,
}

#[async_trait]
impl AnyTool for Proxy {
    fn schema(&self) -> ToolSchema {
        self.tool.schema.clone()
    }

    fn access(&self) -> Access {
        if self.tool.only_reads { Access::Read } else { Access::Attached }
    }

    fn exposure(&self) -> Exposure {
        Exposure::Unlisted
    }

    fn is_destructive(&self) -> bool {
        self.tool.is_destructive
    }

    fn takes_null(&self) -> bool {
        true
    }

    fn title(&self, arguments: &Value) -> Result<String, ToolError> {
        check(&self.tool.schema.parameters, arguments)?;
        let values = arguments.as_object().into_iter().flat_map(|arguments| arguments.values());
        let plain =
            values.map(|value| value.as_str().map_or_else(|| value.to_string(), str::to_owned));
        Ok(shortened(&Vec::from_iter(plain).join(" "), 200))
    }

    async fn preview(&self, _: &Execution) -> Option<Body> {
        None
    }

    async fn run(&self, call: &Execution) -> Outcome {
        let params = json!({"name": self.tool.name, "arguments": call.arguments.as_object()});
        let asker = Asker::of(call);
        let asking = self.server.ask("tools/call", params, Some(&asker));
        let result = call.step.unless_cancelled(asking).await??;
        let value = Some(&result["structuredContent"]).filter(|value| !value.is_null()).cloned();
        let mut text = spell(call, &result["content"]).await;
        if let Some(value) = value.as_ref().filter(|it| !is_in_text(it, &result["content"])) {
            text = join_lines([&text, &value.to_string()]);
        }
        if text.is_empty() {
            text = without_content(&result);
        }
        let text = join_lines([&text, &asker.remark.lock()]);
        if result["isError"] == true {
            return Err(ToolError::new("MCP_ERROR", text));
        }
        Ok(Output { value, ..Output::new(text, "").shown() })
    }
}

/// Most servers give their data twice, as the protocol advises, and the model needs it only once.
fn is_in_text(data: &Value, content: &Value) -> bool {
    let texts = Vec::from_iter(blocks_of(content).iter().filter_map(|it| it["text"].as_str()));
    let parsed = |text: &&str| serde_json::from_str(text).unwrap_or_else(|_| Value::from(*text));
    let values = Vec::from_iter(texts.iter().map(parsed));
    let is_given = |data: &Value| {
        values.contains(data)
            || data.as_str().is_some_and(|text| texts.contains(&text))
            || data.as_array().is_some_and(|items| !items.is_empty() && *items == values)
    };
    // Libraries wrap what is not an object in one with a single key, such as `result`.
    let wrapped = data.as_object().filter(|it| it.len() == 1).and_then(|it| it.values().next());
    is_given(data) || wrapped.is_some_and(is_given)
}

/// A result that is not shaped as the protocol says is still the tool's answer.
fn without_content(result: &Value) -> String {
    let usual = ["content", "structuredContent", "isError", "resultType", "_meta"];
    match result.as_object() {
        Some(fields) if fields.keys().all(|key| usual.contains(&key.as_str())) => {
            "(no output)".to_owned()
        }
        _ => result.to_string(),
    }
}

/// Some servers give one block, or a bare text, in place of a list.
fn blocks_of(content: &Value) -> &[Value] {
    match content {
        Value::Array(blocks) => blocks,
        Value::Null => &[],
        only => std::slice::from_ref(only),
    }
}

/// The text of some content. Its images go with the call's result.
async fn spell(call: &Execution, content: &Value) -> String {
    let mut parts = Vec::new();
    for block in blocks_of(content) {
        parts.push(match attach(call, block.get("resource").unwrap_or(block)).await {
            Some(told) => told,
            None => words_of(block),
        });
    }
    parts.join("\n")
}

async fn attach(call: &Execution, block: &Value) -> Option<String> {
    block["mimeType"].as_str().filter(|kind| kind.starts_with("image/"))?;
    let data = block["data"].as_str().or(block["blob"].as_str())?;
    let image = add_base64(call.agent().ctx(), data).await.ok()?;
    let told = format!("[{image}]");
    call.scope.attach_image(image);
    Some(told)
}

pub fn words_of(block: &Value) -> String {
    let block = block.get("resource").unwrap_or(block);
    let field = |name: &str| block[name].as_str();
    match (field("text").or(block.as_str()), field("uri")) {
        (Some(text), _) => text.to_owned(),
        (None, Some(uri)) if block["blob"].is_null() => format!("[resource {uri}]"),
        (None, None) if field("data").or(field("blob")).is_none() => block.to_string(),
        (None, _) => format!("[{} data, not shown]", field("mimeType").unwrap_or("binary")),
    }
}

#[derive(Clone)]
pub struct Servers(pub Vec<Arc<Server>>);

impl Servers {
    fn named(&self, name: &str) -> Result<&Server, ToolError> {
        self.0.iter().find(|server| server.name == name).map(|server| &**server).ok_or_else(|| {
            let names = Vec::from_iter(self.0.iter().map(|server| &*server.name)).join(", ");
            ToolError::invalid_args(format!(
                "there is no server `{name}`; the servers are: {names}"
            ))
        })
    }
}

pub struct ListResources(pub Servers);

#[derive(Deserialize, JsonSchema)]
pub struct ListArgs {
    server: String,
    /// Only what mentions this
    query: Option<String>,
}

#[async_trait]
impl Tool for ListResources {
    const NAME: &str = "mcp_list";
    const DESCRIPTION: &str = "List an MCP server's tools and resources, with what each is for.";
    const ACCESS: Access = Access::Read;
    const EXPOSURE: Exposure = Exposure::Unlisted;
    type Args = ListArgs;

    fn title(args: &ListArgs) -> String {
        args.server.clone()
    }

    async fn run(&self, args: ListArgs, call: &Execution) -> Outcome {
        let server = self.0.named(&args.server)?;
        let resources = call.step.unless_cancelled(server.resources()).await??;
        let line = |kind, name: &str, about: &str| {
            format!(
                "{kind} {name}: {}",
                shortened(about.trim().lines().next().unwrap_or_default(), 200)
            )
        };
        let listing = server.listing();
        let tools =
            listing.tools.iter().map(|it| line("tool", &it.schema.name, &it.schema.description));
        let resources = resources.iter().map(|it| {
            let either = |one: &str, other: &str| {
                it[one].as_str().or(it[other].as_str()).unwrap_or_default()
            };
            line("resource", either("uri", "uriTemplate"), either("description", "name"))
        });
        let query = args.query.unwrap_or_default().to_lowercase();
        let lines = IndexSet::<_>::from_iter(
            tools.chain(resources).filter(|it| it.to_lowercase().contains(&query)),
        );
        let summary = counted(lines.len(), ["entry", "entries"]);
        let text = if lines.is_empty() {
            "Nothing matches.".to_owned()
        } else {
            Vec::from_iter(lines).join("\n")
        };
        Ok(Output::new(text, summary))
    }
}

pub struct ReadResource(pub Servers);

#[derive(Deserialize, JsonSchema)]
pub struct ReadArgs {
    server: String,
    uri: String,
}

#[async_trait]
impl Tool for ReadResource {
    const NAME: &str = "mcp_read";
    const DESCRIPTION: &str = "Read a resource of an MCP server.";
    const ACCESS: Access = Access::Read;
    const EXPOSURE: Exposure = Exposure::Unlisted;
    type Args = ReadArgs;

    fn title(args: &ReadArgs) -> String {
        args.uri.clone()
    }

    async fn run(&self, args: ReadArgs, call: &Execution) -> Outcome {
        let params = json!({"uri": args.uri});
        let asker = Asker::of(call);
        let asking = self.0.named(&args.server)?.ask("resources/read", params, Some(&asker));
        let result = call.step.unless_cancelled(asking).await??;
        Ok(Output::new(spell(call, &result["contents"]).await, "").shown())
    }
}
