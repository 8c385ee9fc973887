//! An HTTP server on loopback that answers each request with the next scripted reply.

use std::collections::{HashMap, VecDeque};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

use serde_json::{Value, json};

use super::reply::{Part, Reply};
use super::wait_for;

pub struct Model {
    /// `http://127.0.0.1:PORT/v1`
    pub url: String,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    script: VecDeque<Reply>,
    /// For agents that work at once, by how their prompts start.
    scripts: HashMap<String, VecDeque<Reply>>,
    site: Option<Site>,
    requests: Vec<Request>,
}

type Site = Box<dyn FnMut(&Request) -> Reply + Send>;

#[derive(Clone, Debug)]
pub struct Request {
    /// Tells connections apart.
    pub peer: SocketAddr,
    pub method: String,
    pub path: String,
    /// Names are in lower case.
    pub headers: HashMap<String, String>,
    pub raw: String,
    pub body: Value,
}

impl Model {
    pub fn start(script: impl IntoIterator<Item = Reply>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/v1", listener.local_addr().unwrap());
        let model = Self { url, state: Arc::default() };
        model.script(script);
        let state = model.state.clone();
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let state = state.clone();
                // An error only means that the client hung up.
                thread::spawn(move || serve(&stream, &state));
            }
        });
        model
    }

    /// A server of any other kind.
    pub fn site(answer: impl FnMut(&Request) -> Reply + Send + 'static) -> Self {
        let site = Self::start([]);
        site.state.lock().unwrap().site = Some(Box::new(answer));
        site
    }

    /// `http://127.0.0.1:PORT`
    pub fn origin(&self) -> &str {
        self.url.trim_end_matches("/v1")
    }

    /// What to answer an agent that has been given a prompt that starts so.
    pub fn script_for(&self, prompt: &str, replies: impl IntoIterator<Item = Reply>) -> &Self {
        self.state.lock().unwrap().scripts.entry(prompt.to_owned()).or_default().extend(replies);
        self
    }

    /// The newest request of the agent that was given that prompt, once there is one.
    #[track_caller]
    pub fn last_for(&self, prompt: &str) -> Request {
        let is_its = |it: &Request| it.contents("user").iter().any(|text| text.starts_with(prompt));
        wait_for(&format!("a request for {prompt:?}"), || self.requests().iter().any(is_its));
        self.requests().into_iter().rfind(is_its).unwrap()
    }

    /// Adds to the script.
    pub fn script(&self, replies: impl IntoIterator<Item = Reply>) {
        self.state.lock().unwrap().script.extend(replies);
    }

    pub fn requests(&self) -> Vec<Request> {
        self.state.lock().unwrap().requests.clone()
    }

    /// The request at `index`, once it has come.
    #[track_caller]
    pub fn request(&self, index: usize) -> Request {
        wait_for(&format!("request {index}"), || self.state.lock().unwrap().requests.len() > index);
        self.requests().swap_remove(index)
    }

    #[track_caller]
    pub fn last(&self) -> Request {
        self.requests().pop().expect("the model was never asked")
    }
}

impl State {
    fn answer(&mut self, request: &Request) -> Option<Reply> {
        if let Some(site) = &mut self.site {
            return Some(site(request));
        }
        let said = if self.scripts.is_empty() { Vec::new() } else { request.contents("user") };
        let own = self
            .scripts
            .iter_mut()
            .find(|(prompt, _)| said.iter().any(|it| it.starts_with(*prompt)));
        own.map_or(&mut self.script, |(_, script)| script).pop_front()
    }
}

impl Request {
    /// All that it has in the user's role, plugins' messages included.
    pub fn told(&self) -> String {
        self.contents("user").join("\n")
    }

    pub fn messages(&self) -> &[Value] {
        self.body["messages"].as_array().unwrap()
    }

    /// The content of each message with that role.
    pub fn contents(&self, role: &str) -> Vec<String> {
        let of_role = self.messages().iter().filter(|message| message["role"] == role);
        of_role.map(|message| message["content"].as_str().unwrap_or_default().to_owned()).collect()
    }

    pub fn tool_results(&self) -> Vec<String> {
        self.contents("tool")
    }

    pub fn tool_names(&self) -> Vec<&str> {
        let tools = self.body["tools"].as_array().into_iter().flatten();
        tools.map(|tool| tool["function"]["name"].as_str().unwrap()).collect()
    }

    /// What a strict server checks: each call has a new id and JSON arguments, and is answered
    /// exactly once before any other message.
    #[track_caller]
    pub fn assert_sendable(&self) {
        let (mut open, mut seen) = (Vec::new(), Vec::new());
        for message in self.messages() {
            if message["role"] == "tool" {
                let index = open.iter().position(|id| *id == &message["tool_call_id"]);
                open.remove(index.unwrap_or_else(|| panic!("stray result in {}", self.raw)));
                continue;
            }
            assert!(open.is_empty(), "unanswered calls in {}", self.raw);
            for call in message["tool_calls"].as_array().into_iter().flatten() {
                let (id, arguments) =
                    (&call["id"], call["function"]["arguments"].as_str().unwrap());
                assert!(id != "" && !seen.contains(&id), "bad call id in {}", self.raw);
                assert!(serde_json::from_str::<Value>(arguments).unwrap().is_object());
                open.push(id);
                seen.push(id);
            }
        }
        assert!(open.is_empty(), "unanswered calls in {}", self.raw);
    }
}

fn serve(mut stream: &TcpStream, state: &Mutex<State>) -> io::Result<()> {
    stream.set_nodelay(true)?;
    let mut input = BufReader::new(stream);
    while let Some(request) = read(&mut input)? {
        let mut locked = state.lock().unwrap();
        if locked.site.is_none() && asks_for_window(&request) {
            stream.write_all(b"HTTP/1.1 404 Not Found\r\ncontent-length: 0\r\n\r\n")?;
            continue;
        }
        let exhausted = || Reply::status(400, json!({"error": {"message": "the script ran out"}}));
        let reply = locked.answer(&request).unwrap_or_else(exhausted);
        locked.requests.push(request);
        drop(locked);

        let headers: String = reply.headers.iter().map(|(k, v)| format!("{k}: {v}\r\n")).collect();
        let status = reply.status;
        let head =
            format!("HTTP/1.1 {status} Scripted\r\n{headers}transfer-encoding: chunked\r\n\r\n");
        stream.write_all(head.as_bytes())?;
        for part in reply.parts {
            match part {
                Part::Bytes(bytes) if bytes.is_empty() => {}
                Part::Bytes(bytes) => write_chunk(stream, &bytes)?,
                Part::Endless(bytes) => loop {
                    write_chunk(stream, &bytes)?;
                },
                Part::Wait(gate) => gate.wait(),
                Part::HangUp => return Ok(()),
            }
        }
        stream.write_all(b"0\r\n\r\n")?;
    }
    Ok(())
}

/// A route with no key is asked whether it is a local server, and a script is not one.
fn asks_for_window(request: &Request) -> bool {
    let path = request.path.split('?').next().unwrap_or_default();
    ["/api/ps", "/props", "/api/v1/models", "/api/v0/models"].iter().any(|it| path.ends_with(it))
}

fn write_chunk(mut stream: &TcpStream, bytes: &[u8]) -> io::Result<()> {
    let size = format!("{:x}\r\n", bytes.len());
    stream.write_all(&[size.as_bytes(), bytes, b"\r\n"].concat())
}

fn read(input: &mut BufReader<&TcpStream>) -> io::Result<Option<Request>> {
    let mut lines = input.lines();
    let Some(first) = lines.next().transpose()? else { return Ok(None) };
    let path = first.split(' ').nth(1).unwrap_or_default().to_owned();
    let mut headers = HashMap::new();
    while let Some((name, value)) = lines.next().transpose()?.unwrap_or_default().split_once(':') {
        headers.insert(name.to_lowercase(), value.trim().to_owned());
    }
    let mut body = vec![0; headers.get("content-length").map_or(0, |it| it.parse().unwrap())];
    input.read_exact(&mut body)?;
    let raw = String::from_utf8(body).expect("a request must be UTF-8");
    let peer = input.get_ref().peer_addr()?;
    Ok(Some(Request {
        peer,
        method: first.split(' ').next().unwrap_or_default().to_owned(),
        path,
        headers,
        body: serde_json::from_str(&raw).unwrap_or_default(),
        raw,
    }))
}
