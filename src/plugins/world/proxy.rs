//! The HTTP proxy that is a confined process's only way out when the network is `ask`.
//!
//! It runs here and not in the worker, so that nothing inside the sandbox decides where to connect.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use bytes::{Bytes, BytesMut};
use httparse::{Request, Response, Status};
use hyper_util::client::proxy::matcher::Matcher;
use reqwest::Url;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpStream, lookup_host};
use tokio::task::JoinSet;

use super::connection::{Connection, WorkerCall};
use super::protocol::{TUNNEL_CHUNK, TunnelOp, WorkerReply, WorkerRequest};
use crate::log::SessionId;
use crate::seams::proxy::Proxies;
use crate::seams::sandbox::Egress;
use crate::support::http::{MOST_HEAD_BYTES, header_slots, read_head};

const MOST_AT_ONCE: usize = 256;

/// Returns when the worker has gone.
pub async fn serve(
    worker: Arc<Connection>,
    egress: Arc<dyn Egress>,
    proxies: Arc<Proxies>,
    session: SessionId,
) {
    let mut relays = JoinSet::new();
    while let Ok(tunnel) = Tunnel::accept(&worker).await {
        let (egress, proxies, session) = (egress.clone(), proxies.clone(), session.clone());
        relays.spawn(async move { attend(&tunnel, &*egress, &proxies, &session).await });
        while relays.try_join_next().is_some() {}
        if relays.len() >= MOST_AT_ONCE {
            relays.join_next().await;
        }
    }
}

async fn attend(
    tunnel: &Tunnel,
    egress: &dyn Egress,
    proxies: &Proxies,
    session: &SessionId,
) -> io::Result<()> {
    let Some(wish) = ProxyTarget::read(tunnel).await? else {
        return tunnel.refuse("400 Bad Request", "this is the sandbox's HTTP proxy").await;
    };
    if let Err(denial) = egress.admit_process(session, &wish.host).await {
        return tunnel.refuse("403 Forbidden", &format!("sandbox: {denial}")).await;
    }
    let mut server = match dial(proxies, &wish.host, wish.port).await {
        Ok(server) => server,
        Err(error) => {
            return tunnel.refuse("502 Bad Gateway", &format!("{}: {error}", wish.host)).await;
        }
    };
    if wish.is_connect {
        tunnel.send(Bytes::from_static(b"HTTP/1.1 200 OK\r\n\r\n")).await?;
    }
    server.set_nodelay(true)?;
    let (mut from_server, mut to_server) = server.split();
    let up = async {
        to_server.write_all(&wish.onward).await?;
        loop {
            match tunnel.receive().await? {
                data if data.is_empty() => return to_server.shutdown().await,
                data => to_server.write_all(&data).await?,
            }
        }
    };
    let down = async {
        loop {
            let mut data = BytesMut::with_capacity(TUNNEL_CHUNK);
            let count = from_server.read_buf(&mut data).await?;
            tunnel.send(data.freeze()).await?;
            if count == 0 {
                return Ok(());
            }
        }
    };
    tokio::try_join!(up, down).map(drop)
}

/// Where a client wants to go.
#[derive(Debug, PartialEq)]
struct ProxyTarget {
    host: String,
    port: u16,
    is_connect: bool,
    /// What the server gets of all that has been read.
    onward: Vec<u8>,
}

impl ProxyTarget {
    async fn read(tunnel: &Tunnel) -> io::Result<Option<Self>> {
        let mut seen = Vec::new();
        loop {
            let data = tunnel.receive().await?;
            seen.extend_from_slice(&data);
            match Self::parse(&seen) {
                Status::Complete(target) => return Ok(target),
                Status::Partial if data.is_empty() || seen.len() > MOST_HEAD_BYTES => {
                    return Ok(None);
                }
                Status::Partial => {}
            }
        }
    }

    /// What is no request for a proxy is complete, and `None`.
    fn parse(seen: &[u8]) -> Status<Option<Self>> {
        let mut slots = header_slots();
        let mut request = Request::new(&mut slots);
        match request.parse(seen) {
            Ok(Status::Complete(length)) => Status::Complete(Self::of(&request, &seen[length..])),
            Ok(Status::Partial) => Status::Partial,
            Err(_) => Status::Complete(None),
        }
    }

    fn of(request: &Request, body: &[u8]) -> Option<Self> {
        let method = request.method?;
        let target = request.path?;
        let is_connect = method == "CONNECT";
        let target = if is_connect { format!("http://{target}") } else { target.to_owned() };
        let url = Url::parse(&target).ok().filter(|url| url.scheme() == "http")?;
        let mut onward = Vec::new();
        if !is_connect {
            let path = url.path();
            let query = url.query().map(|query| format!("?{query}")).unwrap_or_default();
            onward
                .extend(format!("{method} {path}{query} HTTP/1.{}\r\n", request.version?).bytes());
            // The client's next request may be for another host.
            onward.extend(b"Connection: close\r\n");
            for header in request.headers.iter() {
                let name = header.name.to_ascii_lowercase();
                let is_for_us = name == "connection" || name.starts_with("proxy-");
                if !is_for_us {
                    onward.extend([header.name.as_bytes(), b": ", header.value, b"\r\n"].concat());
                }
            }
            onward.extend(b"\r\n");
        }
        onward.extend(body);
        let host = url.host_str()?.to_owned();
        Some(Self { host, port: url.port_or_known_default()?, is_connect, onward })
    }
}

/// Goes through the user's own proxy, if there is one.
async fn dial(proxies: &Proxies, host: &str, port: u16) -> io::Result<TcpStream> {
    let literal = host.trim_matches(['[', ']']).parse::<IpAddr>().ok();
    let says_local = host == "localhost" || literal.is_some_and(is_local);
    let target = format!("https://{host}:{port}");
    let url = Url::parse(&target).map_err(io::Error::other)?;
    let chosen = if says_local { None } else { proxies.choose(&url).map_err(io::Error::other)? };
    let Some(chosen) = chosen else {
        let mut addresses: Vec<SocketAddr> = lookup_host(format!("{host}:{port}")).await?.collect();
        // Whoever owns an allowed name must not be able to point it at this machine.
        addresses.retain(|address| says_local || !is_local(address.ip()));
        return TcpStream::connect(&*addresses).await;
    };
    // The matcher decodes a name and a password in the proxy's address, and makes their header.
    let uri = target.parse().map_err(io::Error::other)?;
    let proxy = Matcher::builder().all(chosen.to_string()).build().intercept(&uri);
    let Some(proxy) = proxy.filter(|_| chosen.scheme() == "http") else {
        return Err(io::Error::other(
            "the proxy in https_proxy or all_proxy must be an http:// one",
        ));
    };
    let (name, at) = (proxy.uri().host().unwrap_or_default(), proxy.uri().port_u16().unwrap_or(80));
    let mut stream = TcpStream::connect(format!("{name}:{at}")).await?;
    let login = proxy.basic_auth().and_then(|value| value.to_str().ok());
    let login = login.map(|it| format!("Proxy-Authorization: {it}\r\n")).unwrap_or_default();
    let request = format!("CONNECT {host}:{port} HTTP/1.1\r\nHost: {host}:{port}\r\n{login}\r\n");
    stream.write_all(request.as_bytes()).await?;
    let head = read_head(&mut stream).await?;
    let mut slots = header_slots();
    let mut response = Response::new(&mut slots);
    response.parse(&head).map_err(|error| io::Error::other(format!("your proxy sent {error}")))?;
    match response.code.unwrap_or_default() {
        200..300 => Ok(stream),
        status => Err(io::Error::other(format!("your proxy answered {status}"))),
    }
}

fn is_local(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(it) => it.is_loopback() || it.is_unspecified() || it.is_link_local(),
        IpAddr::V6(it) => it.is_loopback() || it.is_unspecified() || it.is_unicast_link_local(),
    }
}

/// A connection that the worker has taken. Each piece is a call of its own, so neither end can
/// outrun the other.
struct Tunnel {
    worker: Arc<Connection>,
    /// The call that accepted it.
    accepted: WorkerCall,
}

impl Tunnel {
    async fn accept(worker: &Arc<Connection>) -> io::Result<Self> {
        let call = worker.clone().call(&WorkerRequest::Tunnel(TunnelOp::Accept), Bytes::new());
        let mut accepted = call.map_err(io::Error::other)?;
        accepted.reply().await.map_err(io::Error::other)?;
        Ok(Self { worker: worker.clone(), accepted })
    }

    async fn receive(&self) -> io::Result<Bytes> {
        self.ask(TunnelOp::Receive(self.accepted.id()), Bytes::new()).await
    }

    async fn send(&self, data: Bytes) -> io::Result<()> {
        self.ask(TunnelOp::Send(self.accepted.id()), data).await.map(drop)
    }

    async fn refuse(&self, status: &str, why: &str) -> io::Result<()> {
        let length = why.len() + 1;
        let head = format!("HTTP/1.1 {status}\r\nContent-Length: {length}\r\nConnection: close");
        self.send(format!("{head}\r\n\r\n{why}\n").into()).await
    }

    async fn ask(&self, op: TunnelOp, data: Bytes) -> io::Result<Bytes> {
        let mut call =
            self.worker.clone().call(&WorkerRequest::Tunnel(op), data).map_err(io::Error::other)?;
        match call.reply().await.map_err(io::Error::other)? {
            (WorkerReply::Relayed, data) => Ok(data),
            _ => Err(io::Error::other(call.hang_up())),
        }
    }
}

impl Drop for Tunnel {
    fn drop(&mut self) {
        self.accepted.send(&WorkerRequest::CloseTunnel, Bytes::new());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_host_that_is_judged_is_the_one_that_is_dialled() {
        let place = |head: &str| {
            let target = ProxyTarget::parse(format!("{head}\r\n\r\n").as_bytes()).unwrap()?;
            Some(format!("{}:{}", target.host, target.port))
        };
        assert_eq!(place("CONNECT A.test:443 HTTP/1.1").unwrap(), "a.test:443");
        assert_eq!(place("CONNECT [::1]:80 HTTP/1.1").unwrap(), "[::1]:80");
        assert_eq!(
            place("GET http://a.test@b.test/ HTTP/1.1\r\nHost: a.test").unwrap(),
            "b.test:80"
        );
        for head in ["?", "GET / HTTP/1.1", "GET ftp://a.test/ HTTP/1.1", "CONNECT a:b HTTP/1.1"] {
            assert_eq!(place(head), None, "{head}");
        }
    }

    #[test]
    fn a_plain_request_is_passed_on_as_the_last_of_its_connection() {
        let head = "PUT http://a.test/p?q HTTP/1.1\r\nHost: a.test\r\nProxy-Connection: Keep-Alive";
        let onward = "PUT /p?q HTTP/1.1\r\nConnection: close\r\nHost: a.test\r\n\r\nbody";
        let target = ProxyTarget::parse(format!("{head}\r\n\r\nbody").as_bytes()).unwrap();
        assert_eq!(target.unwrap().onward, onward.as_bytes());
    }
}
