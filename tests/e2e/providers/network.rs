//! Connections, redirects, proxies and certificates.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver};
use std::thread;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::pki_types::PrivateKeyDer;
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use serde_json::json;

use super::{ask, route};
use crate::harness::{Model, Reply, Rig, assert_has};
use crate::protocols::Api;

/// A server with a private CA. Asked to CONNECT, it plays both the proxy and the host behind it.
struct Private {
    address: SocketAddr,
    ca: String,
    /// The head of each CONNECT.
    tunnels: Receiver<String>,
}

impl Private {
    fn start(api: Api) -> Self {
        let body = api.text("Private.").bytes();
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.distinguished_name.push(DnType::CommonName, "Test CA");
        let ca = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
        let key = KeyPair::generate().unwrap();
        let names = CertificateParams::new(["127.0.0.1", "model.invalid"].map(String::from));
        let chain = vec![names.unwrap().signed_by(&key, &ca).unwrap().into()];
        let key = PrivateKeyDer::Pkcs8(key.serialize_der().into());
        #[expect(deprecated, reason = "it is the provider that dsh is built with")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let config =
            ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
        let config = config.unwrap().with_no_client_auth().with_single_cert(chain, key);
        let config = Arc::new(config.unwrap());

        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (address, (record, tunnels)) = (listener.local_addr().unwrap(), mpsc::channel());
        let serve = move |mut stream: TcpStream| -> io::Result<u64> {
            let mut first = [0];
            stream.peek(&mut first)?;
            if first == *b"C" {
                record.send(head(&mut stream)?).unwrap();
                stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
            }
            let mut tls = StreamOwned::new(ServerConnection::new(config.clone()).unwrap(), stream);
            head(&mut tls)?;
            write!(tls, "HTTP/1.1 200 OK\r\ncontent-length: {}\r\n\r\n", body.len())?;
            tls.write_all(&body)?;
            io::copy(&mut tls, &mut io::sink())
        };
        // An error only means that the client hung up.
        thread::spawn(move || listener.incoming().flatten().for_each(|it| drop(serve(it))));
        Self { address, ca: ca.pem(), tunnels }
    }

    fn trusted_by(&self, rig: Rig) -> Rig {
        let path = rig.home.join("ca.pem");
        rig.file(&path, &self.ca);
        rig.with_env("SSL_CERT_FILE", path)
    }
}

fn head(stream: impl Read) -> io::Result<String> {
    let (mut input, mut head) = (BufReader::new(stream), String::new());
    while input.read_line(&mut head)? > 2 {}
    Ok(head)
}

#[test]
fn a_private_ca_is_trusted_only_when_named() {
    for api in Api::ALL {
        let (server, stranger) = (Private::start(api), Private::start(api));
        let rig = stranger.trusted_by(Rig::new([]));
        route(
            &rig,
            &format!(
                "api: {}, apiKeyEnv: MOCK_KEY, baseURL: 'https://{}/v1'",
                api.name(),
                server.address
            ),
        );
        ask(&rig).failed(1, &["certificate", "SSL_CERT_FILE"]);
        assert_eq!(ask(&server.trusted_by(rig)).succeeded().stdout, "Private.\n");
    }
}

#[test]
fn https_is_tunnelled_through_the_proxy_with_its_password() {
    for api in Api::ALL {
        let server = Private::start(api);
        let proxy = format!("http://me:pw@{}", server.address);
        let rig = server.trusted_by(Rig::new([])).with_env("HTTPS_PROXY", proxy);
        route(
            &rig,
            &format!(
                "api: {}, apiKeyEnv: MOCK_KEY, baseURL: 'https://model.invalid/v1'",
                api.name()
            ),
        );
        assert_eq!(ask(&rig).succeeded().stdout, "Private.\n");
        let tunnel = server.tunnels.try_recv().unwrap();
        assert_has(&tunnel, "CONNECT model.invalid:443");
        assert_has(&tunnel, "Basic bWU6cHc=");
        assert!(!tunnel.contains("not-a-real-key"));
    }
}

#[test]
fn a_proxy_in_the_home_env_file_serves_all_but_loopback() {
    let (rig, proxy) = (Rig::new([Reply::text("Direct.")]), Model::start([Reply::text("Far.")]));
    rig.home_file(".env", format!("http_proxy={}\n", proxy.url.replace("/v1", "")));
    assert_eq!(ask(&rig).succeeded().stdout, "Direct.\n");
    route(&rig, "baseURL: 'http://model.invalid/v1'");
    assert_eq!(ask(&rig).succeeded().stdout, "Far.\n");
    assert_eq!(proxy.last().path, "http://model.invalid/v1/chat/completions");
}

#[test]
fn only_https_needs_root_certificates() {
    let rig = Rig::new([Reply::text("Hi.")]);
    let nothing = rig.root.join("no-such-file");
    let rig = rig.with_env("SSL_CERT_FILE", nothing);
    ask(&rig).succeeded();
    route(&rig, &format!("baseURL: '{}'", rig.model.url.replace("http:", "https:")));
    ask(&rig).failed(1, &["cannot set up TLS", "SSL_CERT_FILE"]);
}

#[test]
fn a_redirect_is_followed_only_within_its_origin() {
    let elsewhere = Model::start([]);
    let to = |url: &str| Reply::status(307, "").header("location", url);
    let away = to(&format!("{}/chat/completions", elsewhere.url));
    let rig = Rig::new([to("/v2/chat/completions"), Reply::text("Hi."), away]);
    ask(&rig).succeeded();
    let followed = rig.model.last();
    assert_eq!(followed.path, "/v2/chat/completions");
    assert_eq!(followed.raw, rig.model.request(0).raw);
    ask(&rig).failed(1, &["redirects to", &elsewhere.url]);
    assert!(elsewhere.requests().is_empty());
}

#[test]
fn a_plain_registry_is_reached_through_the_proxy_and_may_redirect_to_https() {
    let server = Private::start(Api::ALL[0]);
    let moved = Reply::status(307, "").header("location", &format!("https://{}/", server.address));
    let (rig, proxy) = (server.trusted_by(Rig::new([])), Model::start([moved]));
    rig.home_file(".env", format!("http_proxy={}\n", proxy.origin()));
    // Only an answer that has arrived can be found not to be a package.
    rig.run(&["plugin", "add", "probe", "--registry", "http://registry.invalid"])
        .failed(1, &["is not a package"]);
    assert_eq!(proxy.last().path, "http://registry.invalid/probe");
}

#[test]
fn steps_share_connections() {
    let steps = (0..10).map(|_| Reply::call("glob", json!({"pattern": "*"})));
    let rig = Rig::new(steps.chain([Reply::text("Done.")]));
    ask(&rig).succeeded();
    let requests = rig.model.requests();
    assert!(requests.array_windows().any(|[earlier, later]| earlier.peer == later.peer));
}
