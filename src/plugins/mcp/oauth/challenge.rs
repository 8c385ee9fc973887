//! A server's `WWW-Authenticate`, which says where to sign in and for what.
//!
//! A server may give it only for one call, and the user signs in from another process. So the last
//! one is kept in a file.

use std::error::Error;
use std::path::{Path, PathBuf};

use reqwest::Url;
use rmcp::service::{ClientInitializeError, ServiceError};
use rmcp::transport::auth::WWWAuthenticateParams;
use serde::{Deserialize, Serialize};

use crate::plugins::mcp::http::HttpError;
use crate::plugins::mcp::listing::digest;
use crate::support::{file, task};

/// It is empty for a 401 that came with none.
#[derive(Clone, Serialize, Deserialize)]
pub struct Challenge(pub(super) String);

impl Challenge {
    /// If the error is a refusal that a sign-in could mend.
    pub fn in_error(error: &(dyn Error + 'static)) -> Option<Self> {
        let mut causes = std::iter::successors(Some(error), |&error| error.source());
        let header = causes.find_map(|cause| {
            let starting = cause.downcast_ref().and_then(ClientInitializeError::auth_challenge);
            let asking = cause.downcast_ref().and_then(ServiceError::auth_challenge);
            starting.or(asking).or(cause.downcast_ref().and_then(HttpError::auth_challenge))
        })?;
        Some(Self(header.to_owned()))
    }

    pub fn wants_more_scope(&self) -> bool {
        self.0.contains("insufficient_scope")
    }

    pub(super) fn names_metadata(&self) -> bool {
        self.0.contains("resource_metadata")
    }

    pub fn scopes(&self, server: &Url) -> Vec<String> {
        let scope = WWWAuthenticateParams::parse(&self.0, server).scope.unwrap_or_default();
        scope.split_whitespace().map(str::to_owned).collect()
    }

    pub async fn remember(&self, home: &Path, server: &Url) {
        let path = path_for(home, server);
        let header = self.0.clone();
        let saving = task::spawn_blocking(move || {
            file::create_folder(path.parent().unwrap_or(&path))?;
            file::replace(&path, &header)
        });
        // Without it a sign-in still finds most servers' metadata, at its usual address.
        if let Ok(Err(error)) = saving.await {
            tracing::warn!("cannot keep an MCP server's challenge: {error}");
        }
    }

    pub(super) async fn recall(home: &Path, server: &Url) -> Option<Self> {
        tokio::fs::read_to_string(path_for(home, server)).await.ok().map(Self)
    }
}

fn path_for(home: &Path, server: &Url) -> PathBuf {
    home.join("cache/mcp-challenges").join(digest(server.as_str()))
}
