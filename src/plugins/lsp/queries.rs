//! The questions that the `lsp` tool puts to a server.

use gen_lsp_types::{
    Contents, Definition, DefinitionParams, DefinitionRequest, DefinitionResponse, HoverParams,
    HoverRequest, ImplementationParams, ImplementationRequest, ImplementationResponse, Location,
    LocationLink, ReferenceContext, ReferenceParams, ReferencesRequest, TextDocumentPositionParams,
};

use super::client::Client;
use crate::seams::tools::ToolError;

type Places = Result<Vec<Location>, ToolError>;

impl Client {
    pub async fn definitions(&self, at: TextDocumentPositionParams) -> Places {
        let params = DefinitionParams {
            text_document_position_params: at,
            work_done_progress_params: Default::default(),
            partial_result_params: Default::default(),
        };
        Ok(match self.request::<DefinitionRequest>(params).await? {
            Some(DefinitionResponse::Definition(definition)) => locations(definition),
            Some(DefinitionResponse::DefinitionLinkList(links)) => targets(links),
            None => Vec::new(),
        })
    }

    pub async fn implementations(&self, at: TextDocumentPositionParams) -> Places {
        let params = ImplementationParams {
            text_document_position_params: at,
            work_done_progress_params: Default::default(),
            partial_result_params: Default::default(),
        };
        Ok(match self.request::<ImplementationRequest>(params).await? {
            Some(ImplementationResponse::Definition(definition)) => locations(definition),
            Some(ImplementationResponse::DefinitionLinkList(links)) => targets(links),
            None => Vec::new(),
        })
    }

    pub async fn references(&self, at: TextDocumentPositionParams) -> Places {
        let params = ReferenceParams {
            context: ReferenceContext { include_declaration: true },
            text_document_position_params: at,
            work_done_progress_params: Default::default(),
            partial_result_params: Default::default(),
        };
        Ok(self.request::<ReferencesRequest>(params).await?.unwrap_or_default())
    }

    pub async fn hover(&self, at: TextDocumentPositionParams) -> Result<String, ToolError> {
        let params = HoverParams {
            text_document_position_params: at,
            work_done_progress_params: Default::default(),
        };
        let hover = self.request::<HoverRequest>(params).await?;
        Ok(match hover.map(|hover| hover.contents) {
            Some(Contents::MarkupContent(markup)) => markup.value,
            Some(Contents::MarkedString(part)) => text_of(part),
            Some(Contents::MarkedStringList(parts)) => {
                parts.into_iter().map(text_of).collect::<Vec<_>>().join("\n\n")
            }
            None => String::new(),
        })
    }
}

fn locations(definition: Definition) -> Vec<Location> {
    match definition {
        Definition::Location(only) => vec![only],
        Definition::LocationList(all) => all,
    }
}

fn targets(links: Vec<LocationLink>) -> Vec<Location> {
    let target = |link: LocationLink| Location::new(link.target_uri, link.target_selection_range);
    links.into_iter().map(target).collect()
}

#[expect(deprecated, reason = "servers still send it")]
fn text_of(part: gen_lsp_types::MarkedString) -> String {
    match part {
        gen_lsp_types::MarkedString::String(text) => text,
        gen_lsp_types::MarkedString::MarkedStringWithLanguage(code) => code.value,
    }
}
