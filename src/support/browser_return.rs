//! The address at which a sign-in's browser comes back: heard on loopback, or pasted by the user.

use std::time::Duration;

use reqwest::Url;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpListener;

use super::http;

/// Browsers open connections that they never use.
const PATIENCE: Duration = Duration::from_secs(2);

type Belongs<'a> = &'a (dyn Fn(&Url) -> bool + Sync);

/// Any page or program can reach the port, so only a request that `belongs` ends the wait.
pub async fn heard(listener: &TcpListener, own_address: &Url, belongs: Belongs<'_>) -> Url {
    loop {
        if let Some(address) = answer_one(listener, own_address, belongs).await {
            return address;
        }
    }
}

async fn answer_one(listener: &TcpListener, own: &Url, belongs: Belongs<'_>) -> Option<Url> {
    let (mut socket, _) = listener.accept().await.ok()?;
    let head = tokio::time::timeout(PATIENCE, http::read_head(&mut socket)).await.ok()?.ok()?;
    let mut slots = http::header_slots();
    let mut request = httparse::Request::new(&mut slots);
    request.parse(&head).ok()?;
    let address = own.join(request.path?).ok().filter(|it| it.path() == own.path() && belongs(it));
    let (status, text) = match address {
        Some(_) => ("200 OK", "You can close this page and go back to dsh."),
        None => ("404 Not Found", "This is not the sign-in that dsh is waiting for."),
    };
    let page = format!(
        "HTTP/1.1 {status}\r\ncontent-type: text/plain\r\ncontent-length: {}\r\n\
        cache-control: no-store\r\nconnection: close\r\n\r\n{text}",
        text.len()
    );
    let _ = socket.write_all(page.as_bytes()).await;
    address
}

/// A terminal may have wrapped it, a person quoted it, or a browser hidden its scheme.
pub fn pasted(text: &str) -> String {
    let joined: String = text.split_whitespace().collect();
    let bare = joined.trim_matches(['"', '\'', '<', '>', '\u{feff}']);
    format!("http://{}", bare.trim_start_matches("http://"))
}
