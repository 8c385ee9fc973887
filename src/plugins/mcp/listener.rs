//! Hears what a server says unasked: that a list has changed, progress, and questions for the user.

use std::sync::Arc;

use rmcp::model::{
    ClientCapabilities, ClientConfig, CustomRequest, CustomResult, ElicitRequestParams,
    ElicitResult, ElicitationCapability, ErrorCode, Implementation, ProgressNotificationParam,
    ProtocolVersion,
};
use rmcp::service::{InboundStreamOrigin, NotificationContext, RequestContext, RoleClient};
use rmcp::{ClientHandler, ErrorData};
use serde_json::{Value, json};
use tokio::sync::Notify;

use super::elicitation;
use super::requests::Requests;

pub struct McpListener {
    /// Told when a list has changed.
    pub stale: Arc<Notify>,
    pub requests: Arc<Requests>,
}

impl McpListener {
    async fn elicit(&self, params: &Value, context: RequestContext<RoleClient>) -> Value {
        let origin = match context.extensions.get() {
            Some(InboundStreamOrigin::OutboundRequest(id)) => Some(id),
            _ => None,
        };
        let asking = self.requests.elicit(params, origin);
        context.ct.run_until_cancelled(asking).await.unwrap_or_else(elicitation::cancelled)
    }
}

impl ClientHandler for McpListener {
    fn get_info(&self) -> ClientConfig {
        let us = Implementation::new("dsh", env!("CARGO_PKG_VERSION"));
        let mut capabilities = ClientCapabilities::default();
        // With no mode named it stands for forms, in every version of the protocol.
        capabilities.elicitation = Some(ElicitationCapability::new());
        ClientConfig::new(capabilities, us)
            .with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE)
    }

    async fn on_tool_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.stale.notify_one();
    }

    async fn on_prompt_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.stale.notify_one();
    }

    async fn on_progress(
        &self,
        progress: ProgressNotificationParam,
        _: NotificationContext<RoleClient>,
    ) {
        self.requests.hear_progress(progress);
    }

    async fn create_elicitation(
        &self,
        params: ElicitRequestParams,
        context: RequestContext<RoleClient>,
    ) -> Result<ElicitResult, ErrorData> {
        serde_json::from_value(self.elicit(&json!(params), context).await)
            .map_err(|error| ErrorData::internal_error(error.to_string(), None))
    }

    /// A form that the library's types do not fit comes here.
    async fn on_custom_request(
        &self,
        request: CustomRequest,
        context: RequestContext<RoleClient>,
    ) -> Result<CustomResult, ErrorData> {
        if request.method != elicitation::METHOD {
            return Err(ErrorData::new(ErrorCode::METHOD_NOT_FOUND, request.method, None));
        }
        Ok(CustomResult(self.elicit(&request.params.unwrap_or_default(), context).await))
    }
}
