//! A JSON-RPC client on the executable's standard streams.

use std::io::{BufRead, BufReader, Write};
use std::process::{ChildStdin, Stdio};
use std::sync::mpsc::{Receiver, channel};

use serde_json::{Value, json};

use super::{PATIENCE, Rig, Run, Running};

pub struct Rpc {
    pub running: Running,
    input: ChildStdin,
    output: Receiver<String>,
    /// Every message so far, in order.
    pub heard: Vec<Value>,
    serial: u64,
}

impl Rig {
    pub fn serve(&self, args: &[&str]) -> Rpc {
        let (mut command, (ours, theirs)) = (self.command(args), std::io::pipe().unwrap());
        command.stdin(Stdio::piped()).stdout(theirs);
        let (mut running, (sender, output)) = (Running::start(command), channel());
        std::thread::spawn(move || {
            BufReader::new(ours).lines().map_while(Result::ok).try_for_each(|it| sender.send(it))
        });
        Rpc {
            input: running.child.stdin.take().unwrap(),
            running,
            output,
            heard: Vec::new(),
            serial: 0,
        }
    }
}

impl Rpc {
    pub fn write(&mut self, line: impl std::fmt::Display) {
        writeln!(self.input, "{line}").unwrap();
    }

    pub fn notify(&mut self, method: &str, params: Value) {
        self.write(json!({"jsonrpc": "2.0", "method": method, "params": params}));
    }

    /// Returns the request's id.
    pub fn begin(&mut self, method: &str, params: Value) -> u64 {
        self.serial += 1;
        self.write(
            json!({"jsonrpc": "2.0", "id": self.serial, "method": method, "params": params}),
        );
        self.serial
    }

    /// The next message that `is_it`. Any line that is not JSON-RPC fails the test.
    #[track_caller]
    pub fn until(&mut self, is_it: impl Fn(&Value) -> bool) -> Value {
        loop {
            let line = self
                .output
                .recv_timeout(PATIENCE)
                .unwrap_or_else(|_| panic!("nothing after {:#?}", self.heard.last()));
            let message: Value = serde_json::from_str(&line).unwrap();
            assert_eq!(message["jsonrpc"], "2.0");
            self.heard.push(message.clone());
            if is_it(&message) {
                return message;
            }
        }
    }

    #[track_caller]
    pub fn response(&mut self, id: u64) -> Value {
        self.until(|it| it["id"] == id && it["method"].is_null())
    }

    #[track_caller]
    pub fn call(&mut self, method: &str, params: Value) -> Value {
        let id = self.begin(method, params);
        let response = self.response(id);
        assert!(response["error"].is_null(), "{method}: {response}");
        response["result"].clone()
    }

    /// The error's code and message.
    #[track_caller]
    pub fn refused(&mut self, method: &str, params: Value) -> String {
        let id = self.begin(method, params);
        let error = &self.response(id)["error"];
        format!("{} {}", error["code"], error["message"].as_str().expect("it was not refused"))
    }

    /// Closes its input, and waits for it to end.
    #[track_caller]
    pub fn finish(self) -> Run {
        drop(self.input);
        self.running.finish()
    }
}
