//! The worker's end of the proxy: it takes connections on loopback, and `dsh` does all the rest.

use std::collections::HashMap;
use std::io;
use std::net::Ipv4Addr;
use std::sync::Arc;

use bytes::{Buf, Bytes};
use parking_lot::Mutex;
use rustix::buffer::spare_capacity;
use rustix::net::{Shutdown, shutdown};
use tokio::io::Interest;
use tokio::net::{TcpListener, TcpStream};

use crate::plugins::world::protocol::{TUNNEL_CHUNK, TunnelOp};

/// Listens, and points the worker's children there.
///
/// # Safety
///
/// There must be only one thread.
pub unsafe fn listen() -> io::Result<std::net::TcpListener> {
    let listener = std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    listener.set_nonblocking(true)?;
    let url = format!("http://{}", listener.local_addr()?);
    let variables = [
        ("http_proxy", &*url),
        ("https_proxy", &url),
        ("all_proxy", &url),
        ("no_proxy", "localhost,127.0.0.1,::1"),
        ("node_use_env_proxy", "1"),
    ];
    for (name, value) in variables {
        for name in [name.to_owned(), name.to_uppercase()] {
            // SAFETY: the caller's promise.
            unsafe { std::env::set_var(name, value) };
        }
    }
    Ok(listener)
}

pub struct Tunnels {
    listener: TcpListener,
    /// By the call that accepted each.
    open: Mutex<HashMap<u32, Arc<TcpStream>>>,
}

impl Tunnels {
    pub fn new(listener: std::net::TcpListener) -> io::Result<Arc<Self>> {
        Ok(Arc::new(Self { listener: TcpListener::from_std(listener)?, open: Mutex::default() }))
    }

    pub fn close(&self, id: u32) {
        self.open.lock().remove(&id);
    }

    pub async fn perform(&self, call: u32, op: TunnelOp, mut data: Bytes) -> io::Result<Bytes> {
        let find = |id| self.open.lock().get(&id).cloned().ok_or(io::ErrorKind::NotConnected);
        match op {
            TunnelOp::Accept => {
                let (stream, _) = self.listener.accept().await?;
                stream.set_nodelay(true)?;
                self.open.lock().insert(call, Arc::new(stream));
            }
            TunnelOp::Receive(id) => {
                let (stream, mut data) = (find(id)?, Vec::with_capacity(TUNNEL_CHUNK));
                let read = || Ok(rustix::io::read(&*stream, spare_capacity(&mut data))?);
                stream.async_io(Interest::READABLE, read).await?;
                return Ok(data.into());
            }
            TunnelOp::Send(id) if data.is_empty() => shutdown(&*find(id)?, Shutdown::Write)?,
            TunnelOp::Send(id) => {
                let stream = find(id)?;
                while !data.is_empty() {
                    let write = || Ok(rustix::io::write(&*stream, &data)?);
                    let written = stream.async_io(Interest::WRITABLE, write).await?;
                    data.advance(written);
                }
            }
        }
        Ok(Bytes::new())
    }
}
