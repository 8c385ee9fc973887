//! What each Linux backend allows and denies, on files, processes and servers that the tests make.

#![cfg(target_os = "linux")]

mod bench;
mod changes;
mod network;
mod outside_code;
mod report;
mod scene;
mod table;
mod toolchains;
mod work;

use std::io::{Read, Write};
use std::net::TcpListener;
use std::process::Command;

use crate::harness::Rig;

/// Runs a test's body under each backend. The body takes the backend's name.
macro_rules! under_each_backend {
    ($($(#[$attribute:meta])* $body:ident),* $(,)?) => {$(
        mod $body {
            #[test]
            $(#[$attribute])*
            fn landlock() {
                super::$body("landlock");
            }

            #[test]
            #[ignore = "needs bubblewrap"]
            fn bubblewrap() {
                super::$body("bubblewrap");
            }
        }
    )*};
}
use under_each_backend;

impl Rig {
    /// `more` is more of the `sandbox` section: `reads: workspace`.
    fn under(&self, backend: &str, more: &str) -> &Self {
        self.home_file("preferences.yaml", format!("sandbox: {{backend: {backend}, {more}}}"))
    }

    fn results_with(&self, flags: &[&str]) -> Vec<String> {
        self.run(&[&["run", "go"], flags].concat()).succeeded();
        self.model.last().tool_results()
    }

    /// Runs a script in the workspace, as the user would.
    #[track_caller]
    fn outside(&self, script: &str) -> String {
        self.file("../home/.gitconfig", "[user]\nname = T\nemail = t@example.com\n");
        let mut bash = Command::new("bash");
        bash.args(["-ec", script]).current_dir(&self.workspace).env_clear().envs(&self.env);
        let output = bash.output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }
}

/// Answers each HTTP request with `answer` of its head. Returns `HOST:PORT`.
fn server(host: &str, answer: fn(&str, &mut dyn Read) -> Vec<u8>) -> String {
    let listener = TcpListener::bind((host, 0)).unwrap();
    let address = listener.local_addr().unwrap().to_string();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let (mut head, mut byte) = (Vec::new(), [0]);
            while !head.ends_with(b"\r\n\r\n") && stream.read_exact(&mut byte).is_ok() {
                head.extend(byte);
            }
            let reply = answer(&String::from_utf8_lossy(&head), &mut stream);
            let _ = stream.write_all(&reply);
        }
    });
    address
}

fn hello(_: &str, _: &mut dyn Read) -> Vec<u8> {
    b"HTTP/1.1 200 OK\r\nContent-Length: 6\r\n\r\nhello\n".to_vec()
}

fn landlock_abi() -> i64 {
    // SAFETY: with this flag the call only returns the version.
    unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, 0_usize, 0_usize, 1_usize) }
}
