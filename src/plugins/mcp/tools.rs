//! A server's tools as ours, and two more for looking around in it.

use std::sync::Arc;

use async_trait::async_trait;
use indexmap::IndexSet;
use rmcp::model::{CallToolRequestParams, ReadResourceRequestParams};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::listing::{RemoteTool, pages};
use super::server::Server;
use crate::log::{Body, ToolSchema};
use crate::seams::attachments::add_base64;
use crate::seams::tools::{
    Access, AnyTool, Execution, Exposure, Outcome, Output, Tool, ToolError, check,
};
use crate::support::text::shortened;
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
        let mut params = CallToolRequestParams::new(self.tool.name.clone());
        params.arguments = call.arguments.as_object().cloned();
        let asking = self.server.ask(async |peer| peer.call_tool(params).await);
        let result = json!(call.step.unless_cancelled(asking).await??);
        let mut text = spell(call, &result["content"]).await;
        let value = Some(&result["structuredContent"]).filter(|value| !value.is_null()).cloned();
        if text.is_empty() {
            text = value.as_ref().map_or("(no output)".to_owned(), Value::to_string);
        }
        if result["isError"] == true {
            return Err(ToolError::new("MCP_ERROR", text));
        }
        Ok(Output { value, ..Output::new(text, "").shown() })
    }
}

/// The text of some content. Its images go with the call's result.
async fn spell(call: &Execution, blocks: &Value) -> String {
    let mut parts = Vec::new();
    for block in blocks.as_array().into_iter().flatten() {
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
    match (field("text"), field("uri")) {
        (Some(text), _) => text.to_owned(),
        (None, Some(uri)) if block["blob"].is_null() => format!("[resource {uri}]"),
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
        let asking = server.ask(async |peer| {
            if !server.listing().has_resources {
                return Ok(Vec::new());
            }
            let templates = pages(&peer, "resources/templates/list", "resourceTemplates").await;
            Ok([pages(&peer, "resources/list", "resources").await?, templates.unwrap_or_default()]
                .concat())
        });
        let resources = call.step.unless_cancelled(asking).await??;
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
        let params = ReadResourceRequestParams::new(args.uri);
        let asking = self.0.named(&args.server)?.ask(async |peer| peer.read_resource(params).await);
        let result = json!(call.step.unless_cancelled(asking).await??);
        Ok(Output::new(spell(call, &result["contents"]).await, "").shown())
    }
}
