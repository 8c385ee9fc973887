//! E2B, against a stand-in written from its published API. Its sandboxes are local processes.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::process::{ChildStdin, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::thread;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use super::{DSH, everything_follows, move_to};
use crate::harness::{Model, Reply, Rig, assert_has, wait_for};

const KEY: &str = "not-a-real-key-for-e2b";

#[derive(Default)]
struct State {
    /// The requests to the API proper, such as `POST /v2/sandboxes`.
    heard: Vec<String>,
    created: usize,
    /// The sandbox that exists.
    live: Option<String>,
    /// Closing one ends its process.
    inputs: HashMap<u64, ChildStdin>,
}

#[derive(Clone)]
struct StandIn {
    state: Arc<Mutex<State>>,
    home: Arc<Path>,
}

struct Request {
    line: String,
    headers: HashMap<String, String>,
    body: Vec<u8>,
}

impl StandIn {
    fn start(rig: &Rig, workspace: &Path, key: &str) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let e2b = json!({"apiUrl": url, "sandboxUrl": url, "timeoutMs": 1000});
        move_to(rig, json!({"e2b": e2b, "worker": DSH}), workspace);
        rig.home_file(".env", format!("E2B_API_KEY={key}"));
        let this = Self { state: Arc::default(), home: rig.root.join("home").into() };
        let server = this.clone();
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let server = server.clone();
                thread::spawn(move || server.serve(&stream));
            }
        });
        this
    }

    fn count(&self, request: &str) -> usize {
        self.state.lock().unwrap().heard.iter().filter(|it| *it == request).count()
    }

    fn expire(&self) {
        let mut state = self.state.lock().unwrap();
        state.live = None;
        state.inputs.clear();
    }

    fn serve(&self, mut stream: &TcpStream) -> io::Result<()> {
        let request = Request::read(stream)?;
        let (status, body) = match request.line.strip_prefix("POST /process.Process/") {
            Some(_) if !self.admits(&request) => (401, json!({"message": "no such sandbox"})),
            Some("Start") => return self.run(&request, stream),
            Some(method) => self.control(method, serde_json::from_slice(&request.body)?)?,
            None => self.api(&request),
        };
        write!(stream, "HTTP/1.1 {status} -\r\nconnection: close\r\n\r\n")?;
        if status == 204 { Ok(()) } else { write!(stream, "{body}") }
    }

    fn api(&self, Request { line, headers, body }: &Request) -> (u16, Value) {
        if headers["x-api-key"] != KEY {
            return (401, json!({"code": 401, "message": "Invalid API key"}));
        }
        let (mut state, body) = (self.state.lock().unwrap(), serde_json::from_slice::<Value>(body));
        state.heard.push(line.clone());
        let live = state.live.clone().unwrap_or_default();
        if line == "POST /v2/sandboxes" {
            assert_eq!(body.unwrap(), json!({"templateID": "base", "timeout": 1}));
            state.created += 1;
            let id = format!("box{}", state.created);
            state.live = Some(id.clone());
            (201, json!({"sandboxID": id, "envdAccessToken": format!("for-{id}"), "domain": null}))
        } else if *line == format!("POST /sandboxes/{live}/timeout")
            || *line == format!("DELETE /sandboxes/{live}")
        {
            (204, Value::Null)
        } else {
            (404, json!({"code": 404, "message": "sandbox not found"}))
        }
    }

    fn admits(&self, Request { headers, .. }: &Request) -> bool {
        assert!(!headers.contains_key("x-api-key"), "the key went to the sandbox");
        let id = &headers["e2b-sandbox-id"];
        self.state.lock().unwrap().live.as_ref() == Some(id)
            && headers["e2b-sandbox-port"] == "49983"
            && headers["x-access-token"] == format!("for-{id}")
    }

    fn control(&self, method: &str, body: Value) -> io::Result<(u16, Value)> {
        let (mut state, pid) =
            (self.state.lock().unwrap(), body["process"]["pid"].as_u64().unwrap());
        match (method, state.inputs.get_mut(&pid)) {
            (_, None) => return Ok((404, json!({"code": "not_found", "message": "no process"}))),
            ("SendInput", Some(input)) => input
                .write_all(&STANDARD.decode(body["input"]["stdin"].as_str().unwrap()).unwrap())?,
            ("SendSignal", _) => drop(state.inputs.remove(&pid)),
            _ => return Ok((501, json!({"code": "unimplemented"}))),
        }
        Ok((200, json!({})))
    }

    fn run(
        &self,
        Request { headers, body, .. }: &Request,
        mut stream: &TcpStream,
    ) -> io::Result<()> {
        assert_eq!(headers["content-type"], "application/connect+json");
        assert_eq!(body[..5], [&[0][..], &(body.len() as u32 - 5).to_be_bytes()].concat());
        let start: Value = serde_json::from_slice(&body[5..])?;
        assert_eq!(start["stdin"], true);
        let args = start["process"]["args"].as_array().unwrap().iter().flat_map(Value::as_str);
        let mut command = Command::new(start["process"]["cmd"].as_str().unwrap());
        command.args(args).env_clear().env("HOME", &*self.home).env("PATH", "/usr/bin:/bin");
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let (pid, mut output) = (child.id(), child.stdout.take().unwrap());
        self.state.lock().unwrap().inputs.insert(pid.into(), child.stdin.take().unwrap());

        write!(stream, "HTTP/1.1 200 OK\r\nconnection: close\r\n\r\n")?;
        let mut send = |flags: u8, message: Value| {
            let text = message.to_string();
            // A client that has gone must not keep the process from being waited for.
            stream
                .write_all(
                    &[&[flags][..], &(text.len() as u32).to_be_bytes(), text.as_bytes()].concat(),
                )
                .ok();
        };
        send(0, json!({"event": {"start": {"pid": pid}}}));
        send(0, json!({"event": {"keepalive": {}}}));
        let mut buffer = [0; 32 << 10];
        while let Ok(count @ 1..) = output.read(&mut buffer) {
            send(0, json!({"event": {"data": {"stdout": STANDARD.encode(&buffer[..count])}}}));
        }
        send(0, json!({"event": {"end": {"exited": true, "status": child.wait()?.to_string()}}}));
        send(2, json!({}));
        Ok(())
    }
}

impl Request {
    fn read(stream: &TcpStream) -> io::Result<Self> {
        let mut input = BufReader::new(stream);
        let mut lines =
            input.by_ref().lines().map_while(Result::ok).take_while(|it| !it.is_empty());
        let line = lines.next().ok_or(io::ErrorKind::UnexpectedEof)?.replace(" HTTP/1.1", "");
        let header =
            |line: String| line.split_once(": ").map(|(k, v)| (k.to_lowercase(), v.to_owned()));
        let headers: HashMap<_, _> = lines.filter_map(header).collect();
        let mut body = vec![0; headers.get("content-length").map_or(0, |it| it.parse().unwrap())];
        input.read_exact(&mut body)?;
        Ok(Self { line, headers, body })
    }
}

#[test]
fn everything_follows_to_one_sandbox_that_is_given_back() {
    let mut started = None;
    everything_follows(|rig, far| started = Some(StandIn::start(rig, far, KEY)));
    let e2b = started.unwrap();
    assert_eq!([e2b.count("POST /v2/sandboxes"), e2b.count("DELETE /sandboxes/box1")], [1, 1]);
}

#[test]
fn a_sandbox_is_kept_alive_and_one_that_ends_is_reported_and_replaced() {
    let rig = Rig::calling(["touch begun; sleep 600", "echo a", "echo b"].map(Reply::bash));
    let workspace = rig.root.join("made/for/us");
    let e2b = StandIn::start(&rig, &workspace, KEY);
    let running = rig.spawn(&["run", "go"]);
    wait_for("the command", || workspace.join("begun").exists());
    let before = e2b.count("POST /sandboxes/box1/timeout");
    wait_for("renewals", || e2b.count("POST /sandboxes/box1/timeout") > before + 2);
    e2b.expire();
    assert_has(running.finish().succeeded().stderr, "sandbox has ended");
    let results = rig.model.last().tool_results();
    assert_has(&results[0], "lost");
    assert_eq!(results[2].trim(), "b");
    assert_eq!(e2b.count("DELETE /sandboxes/box2"), 1);
}

#[test]
fn a_missing_or_wrong_key_is_named() {
    for (key, advice) in [("", "set E2B_API_KEY"), ("wrong", "401 Unauthorized: Invalid API key")] {
        let rig = Rig::calling([Reply::bash("true")]);
        StandIn::start(&rig, &rig.root.join("far"), key);
        assert_has(&rig.results()[0], advice);
    }
}

#[test]
fn the_api_is_reached_through_a_proxy_in_the_home_env_file() {
    let rig = Rig::calling([Reply::bash("true")]);
    let proxy = Model::site(|_| Reply::status(403, json!({"message": "said the proxy"})));
    let world = json!({"e2b": {"apiUrl": "http://e2b.invalid"}, "worker": DSH});
    move_to(&rig, world, &rig.root.join("far"));
    rig.home_file(".env", format!("E2B_API_KEY={KEY}\nhttp_proxy={}\n", proxy.origin()));
    assert_has(&rig.results()[0], "said the proxy");
}
