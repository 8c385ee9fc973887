//! The manual's command lines.

use std::ffi::OsString;
use std::fs;
use std::process::Command;

use super::{Stop, args};

#[test]
fn each_command_line_in_the_manual_is_understood() {
    let root = std::path::Path::new(env!("CARGO_MANIFEST_DIR"));
    let pages = fs::read_dir(root.join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let pages = pages.chain([root.join("README.md")]).flat_map(fs::read_to_string);
    let pages: String = pages.collect();
    let blocks = pages.split("```sh\n").skip(1).flat_map(|rest| rest.split("```").next());
    let lines = blocks.flat_map(str::lines).filter(|line| line.starts_with("dsh "));
    let lines: Vec<_> = lines.flat_map(|line| line.split(['|', '>']).next()).collect();
    assert!(lines.len() > 25);
    for line in lines {
        let split = Command::new("bash").arg("-c").arg(format!("printf '%s\\0' {line}")).output();
        let words = String::from_utf8(split.unwrap().stdout).unwrap();
        let words: Vec<_> = words.split_terminator('\0').map(OsString::from).collect();
        if let Err(stop @ (Stop::Usage(_) | Stop::Failure(_))) = args::parse(&words) {
            panic!("{line}: {stop:?}");
        }
    }
}
