//! What a server offers. It is read loosely, so that one odd entry costs only itself.

use std::collections::HashSet;

use rmcp::service::{Peer, RoleClient, ServiceError};
use serde::Deserialize;
use serde_json::{Value, json};

use super::requests::request;
use crate::log::ToolSchema;
use crate::support::words::hex;

const MOST_PAGES: usize = 100;
const MOST_ITEMS: usize = 2000;
/// What every provider takes for a tool's name.
const LONGEST_NAME: usize = 64;
/// What is kept of a name that had to change.
const BEFORE_DIGEST: usize = LONGEST_NAME - 13;

#[derive(Default)]
pub struct ServerListing {
    pub tools: Vec<RemoteTool>,
    pub prompts: Vec<Prompt>,
    pub has_resources: bool,
    pub instructions: Option<String>,
}

#[derive(Clone)]
pub struct RemoteTool {
    /// As the server knows it.
    pub name: String,
    pub schema: ToolSchema,
    pub only_reads: bool,
    /// Its server says so. The protocol takes silence for yes, which would ask about every tool.
    pub is_destructive: bool,
}

#[derive(Clone, Deserialize)]
pub struct Prompt {
    pub name: String,
    pub description: Option<String>,
    pub arguments: Option<Vec<Argument>>,
}

#[derive(Clone, Deserialize)]
pub struct Argument {
    pub name: String,
    pub required: Option<bool>,
}

impl ServerListing {
    pub async fn fetch(server: &str, peer: &Peer<RoleClient>) -> Result<Self, ServiceError> {
        let Some(info) = peer.peer_info() else { return Ok(Self::default()) };
        let (offered, mut listing) = (&info.capabilities, Self::default());
        if offered.tools.is_some() {
            let (listed, mut seen) = (pages(peer, "tools/list", "tools").await?, HashSet::new());
            let tools = listed.iter().filter_map(|tool| RemoteTool::read(server, tool));
            listing.tools = tools.filter(|tool| seen.insert(tool.name.clone())).collect();
        }
        if offered.prompts.is_some() {
            let listed = pages(peer, "prompts/list", "prompts").await.unwrap_or_default();
            listing.prompts = listed.iter().filter_map(|it| Prompt::deserialize(it).ok()).collect();
        }
        Ok(Self {
            has_resources: offered.resources.is_some(),
            instructions: info.instructions.clone(),
            ..listing
        })
    }
}

/// Follows the pages of a list until a cursor comes again.
pub async fn pages(
    peer: &Peer<RoleClient>,
    method: &str,
    field: &str,
) -> Result<Vec<Value>, ServiceError> {
    let (mut items, mut cursors, mut params) = (Vec::new(), HashSet::new(), json!({}));
    while cursors.len() < MOST_PAGES && items.len() < MOST_ITEMS {
        let page = json!(peer.send_request(request(method, &params)?).await?);
        items.extend(page[field].as_array().into_iter().flatten().cloned());
        match page["nextCursor"]
            .as_str()
            .filter(|it| !it.is_empty() && cursors.insert(it.to_string()))
        {
            Some(cursor) => params = json!({ "cursor": cursor }),
            None => break,
        }
    }
    items.truncate(MOST_ITEMS);
    Ok(items)
}

impl RemoteTool {
    fn read(server: &str, tool: &Value) -> Option<Self> {
        let name = tool["name"].as_str()?.to_owned();
        let mut parameters = tool["inputSchema"].as_object().cloned().unwrap_or_default();
        parameters.insert("type".to_owned(), "object".into());
        if !parameters.get("properties").is_some_and(Value::is_object) {
            parameters.insert("properties".to_owned(), json!({}));
        }
        let description = tool["description"].as_str().unwrap_or_default().to_owned();
        let schema = ToolSchema {
            name: public_name(server, &name),
            description,
            parameters: parameters.into(),
        };
        let only_reads = tool["annotations"]["readOnlyHint"] == true;
        let is_destructive = !only_reads && tool["annotations"]["destructiveHint"] == true;
        Some(Self { name, schema, only_reads, is_destructive })
    }
}

/// As upstream spells it, so that its users' rules and hooks go on matching.
pub fn public_name(server: &str, tool: &str) -> String {
    let name = format!("mcp__{server}__{tool}");
    let mut fit = legal(&name);
    if fit != name || fit.len() > LONGEST_NAME {
        fit.truncate(BEFORE_DIGEST);
        fit = format!("{fit}_{}", digest(&format!("{server}\0{tool}")));
    }
    fit
}

/// What every public name of that server starts with.
pub fn prefix(server: &str) -> String {
    let mut prefix = legal(&format!("mcp__{server}__"));
    prefix.truncate(BEFORE_DIGEST);
    prefix
}

fn legal(name: &str) -> String {
    name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_")
}

/// Twelve hex digits of SHA-256.
pub fn digest(text: &str) -> String {
    let digest = ring::digest::digest(&ring::digest::SHA256, text.as_bytes());
    hex(&digest.as_ref()[..6])
}

#[cfg(test)]
mod tests {
    use super::{prefix, public_name};

    #[test]
    fn a_tools_name_starts_with_its_servers_prefix() {
        for server in ["s", "docs.rs", "my server", &"long".repeat(20)] {
            assert!(public_name(server, "echo").starts_with(&prefix(server)), "{server}");
        }
    }

    #[test]
    fn a_name_that_had_to_change_stays_apart_from_its_lookalikes() {
        assert_eq!(public_name("s", "get-sum_2"), "mcp__s__get-sum_2");
        assert_eq!(public_name("s", "a b/c"), "mcp__s__a_b_c_a785d0816f77");
        assert_ne!(public_name("s", "a b/c"), public_name("s", "a/b c"));
        assert_eq!(public_name("s", &"é".repeat(80)).len(), 64);
    }
}
