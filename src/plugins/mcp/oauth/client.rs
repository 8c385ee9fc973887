//! The HTTP client for signing in. The server names the addresses, so each one is checked.
//!
//! The library checks them only in a client of its own, which knows nothing of our proxies.

use std::sync::Arc;
use std::time::Duration;

use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use reqwest::redirect::Policy;
use reqwest::{Client, Proxy, Url};
use rmcp::transport::auth::OAuthAddressPolicy;

use crate::seams::proxy::Proxies;
use crate::support::http;

const PATIENCE: Duration = Duration::from_secs(30);
/// A client can refuse a request only as it resolves a name, which an IP address never needs. So
/// what must not be sent is given this for a proxy, and the name is refused.
const NOWHERE: &str = "refused.invalid";

#[derive(Clone)]
struct Routes {
    proxies: Arc<Proxies>,
    policy: OAuthAddressPolicy,
}

/// The proxy is chosen for each request, since the sign-in may be on another host than `server`.
pub fn build(proxies: Proxies, server: &Url) -> anyhow::Result<Client> {
    proxies.choose(server)?;
    let policy = OAuthAddressPolicy::new(server).allowing_private_addresses();
    let routes = Routes { proxies: Arc::new(proxies), policy };
    let builder = http::builder(true).timeout(PATIENCE).redirect(Policy::none());
    let builder = builder.dns_resolver(Arc::new(routes.clone()));
    Ok(builder.proxy(Proxy::custom(move |url| routes.proxy_for(url))).build()?)
}

impl Routes {
    fn proxy_for(&self, url: &Url) -> Option<String> {
        match self.proxies.choose(url) {
            Ok(proxy) if self.policy.allows_url(url) => proxy.map(String::from),
            _ => Some(format!("http://{NOWHERE}")),
        }
    }
}

impl Resolve for Routes {
    fn resolve(&self, name: Name) -> Resolving {
        let (Self { proxies, policy }, host) = (self.clone(), name.as_str().to_owned());
        Box::pin(async move {
            if host == NOWHERE {
                return Err("a sign-in may not use that address, or its proxy is unusable".into());
            }
            let mut found = Vec::from_iter(tokio::net::lookup_host((&*host, 0)).await?);
            found.retain(|it| proxies.is_proxy(&host) || policy.allows_resolved_ip(it.ip()));
            if found.is_empty() {
                return Err(format!("a sign-in may use no address of {host}").into());
            }
            Ok(Box::new(found.into_iter()) as Addrs)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::seams::launch::Environment;

    #[tokio::test]
    async fn a_far_server_cannot_send_a_sign_in_to_this_machine() {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let (port, far) = (listener.local_addr().unwrap().port(), "https://far.invalid".parse());
        let client = build(Proxies::new(&Environment::default()), &far.unwrap()).unwrap();
        for host in ["127.0.0.1", "localhost"] {
            let error = client.post(format!("http://{host}:{port}")).send().await.unwrap_err();
            let error = format!("{:#}", anyhow::Error::from(error));
            assert!(error.contains("a sign-in may"), "{error}");
        }
    }
}
