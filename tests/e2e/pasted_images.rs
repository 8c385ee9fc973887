//! Ctrl+V and dropped files: on one machine, over plain ssh, and with a host on another machine.

use std::fs;
use std::io::{BufRead, BufReader, Cursor};
use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Stdio};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use image::{ImageFormat, Rgb, RgbImage};

use crate::harness::{Reply, Rig, Running, Tui, assert_has, assert_lacks, wait_for};

fn png(width: u32) -> Vec<u8> {
    let mut bytes = Vec::new();
    // Noise, so that it takes many packets.
    let pixels =
        RgbImage::from_fn(width, 60, |x, y| Rgb([(x * x * y) as u8, (x * y * y / 7) as u8, 0]));
    pixels.write_to(&mut Cursor::new(&mut bytes), ImageFormat::Png).unwrap();
    bytes
}

fn seeing() -> Rig {
    let rig = Rig::new([Reply::text("Seen."), Reply::text("Seen again.")]);
    rig.settings("      defaultInput: [text, image]");
    rig
}

/// Puts a program of that name first on the `PATH`.
fn with_program(rig: Rig, name: &str, script: &str) -> Rig {
    let folder = rig.root.join("bin");
    rig.file(folder.join(name), format!("#!/bin/sh\n{script}\n"));
    fs::set_permissions(folder.join(name), fs::Permissions::from_mode(0o755)).unwrap();
    let path = format!("{}:{}", folder.display(), rig.env["PATH"].display());
    rig.with_env("PATH", path)
}

/// The images of the last message that the model was sent.
fn sent(rig: &Rig) -> Vec<Vec<u8>> {
    let request = rig.model.last();
    let parts = request.messages().last().unwrap()["content"].as_array().cloned();
    let urls = parts.iter().flatten().filter_map(|part| part["image_url"]["url"].as_str());
    urls.map(|url| STANDARD.decode(url.split_once(',').unwrap().1).unwrap()).collect()
}

#[cfg(target_os = "linux")]
#[test]
fn the_clipboards_image_is_attached_and_stays_with_its_text() {
    let script =
        "case $1 in --list-types) cat ../types;; *) [ $3 = image/png ] && cat ../clip;; esac";
    let rig = with_program(seeing(), "wl-paste", script).with_env("WAYLAND_DISPLAY", "none");
    rig.file("../types", "text/plain\n").file("../clip", png(80));
    let mut tui = rig.open();
    tui.keys("<ctrl+v>").wait_for("the clipboard holds no image");
    rig.file("../types", "text/html\nimage/bmp\nimage/png\n");
    // What is typed while the clipboard is read comes after the image.
    tui.keys("what is <ctrl+v>please<enter>").wait_for("Seen.").idle();
    assert_eq!(sent(&rig), [png(80)]);
    assert_has(tui.text(), "] please");

    assert_eq!(tui.keys("<ctrl+d>").finish(), Some(0));
    rig.file("../clip", "");
    rig.open().keys("<up><enter>").wait_for("Seen again.");
    assert_eq!(sent(&rig), [png(80)]);
}

#[test]
fn a_dropped_file_is_attached_as_it_was_when_dropped() {
    let rig = seeing();
    rig.file("../a b.png", png(10)).file("../c.png", png(20)).file("../notes.png", "words");
    let root = rig.root.display();
    let mut tui = rig.open_at(200, 30);
    tui.paste(&format!("{root}/notes.png")).wait_for("is not a PNG").keys("<ctrl+c>");
    tui.keys("!file ").paste(&format!("{root}/c.png")).wait_for(&format!("!file {root}/c.png"));
    tui.keys("<ctrl+c>").paste(&format!(r"{root}/a\ b.png file://{root}/c.png"));
    tui.wait_for("c.png #");
    fs::remove_file(rig.root.join("a b.png")).unwrap();
    tui.keys("<enter>").wait_for("Seen.");
    assert_eq!(sent(&rig), [png(10), png(20)]);
    assert_lacks(tui.text(), "a b.png is not attached");
}

#[test]
fn over_plain_ssh_the_user_is_told_what_to_do_before_anything_is_sent() {
    let rig = seeing().with_env("SSH_CONNECTION", "127.0.0.1 1 127.0.0.1 22");
    let mut tui = rig.open_at(200, 30);
    tui.keys("<ctrl+v>")
        .wait_for("cannot send its clipboard over ssh; copy the file here with scp");
    tui.paste("'/Users/me/Screen Shot.png'").wait_for("it is not on this machine; copy the file");
    assert_eq!(rig.model.requests().len(), 0);
}

fn requests_for(tui: &Tui, media_type: &str) -> usize {
    tui.raw().matches(&format!("\x1b]5522;type=read;{}\x1b\\", STANDARD.encode(media_type))).count()
}

fn answer_as_kitty(tui: &mut Tui, media_type: &str, data: &[u8]) {
    let media_type = STANDARD.encode(media_type);
    let packet = |rest: String| format!("\x1b]5522;type=read:status={rest}\x1b\\");
    tui.send(packet("OK".to_owned()));
    for chunk in data.chunks(2000) {
        tui.send(packet(format!("DATA:mime={media_type};{}", STANDARD.encode(chunk))));
    }
    tui.send(packet("DONE".to_owned()));
}

#[test]
fn a_terminal_that_can_sends_its_clipboard_over_plain_ssh() {
    let rig = seeing().with_env("SSH_CONNECTION", "127.0.0.1 1 127.0.0.1 22");
    let mut tui = rig.open();
    // The harness has by then answered as a terminal without the protocol does, so on a slow
    // machine ours can be too late, and the key is pressed again.
    for attempt in 1.. {
        tui.keys("<ctrl+v>").wait_until("the request", |tui| requests_for(tui, ".") == attempt);
        answer_as_kitty(&mut tui, ".", b"text/plain image/png");
        let was_heard = |tui: &Tui| requests_for(tui, "image/png") == 1;
        let was_late = |tui: &Tui| tui.text().matches("this terminal cannot").count() == attempt;
        if was_heard(tui.wait_until("its effect", |tui| was_heard(tui) || was_late(tui))) {
            break;
        }
    }
    answer_as_kitty(&mut tui, "image/png", &png(200));
    tui.wait_for("[image #").keys("<enter>").wait_for("Seen.");
    assert_eq!(sent(&rig), [png(200)]);
}

#[cfg(target_os = "linux")]
#[test]
fn a_far_host_gets_the_clipboard_only_for_the_key_that_asks_for_it() {
    let script = "echo >>../reads; case $1 in --list-types) echo image/png;; *) cat ../clip;; esac";
    let rig = with_program(seeing(), "wl-paste", script).with_env("WAYLAND_DISPLAY", "none");
    let program = env!("CARGO_BIN_EXE_dsh");
    rig.settings(&format!(
        "      defaultInput: [text, image]
keymap: {{edit.paste-image: [ctrl+v, alt+i]}}
host: {{machines: {{box: {{prefix: [env], worker: {program}, workspace: {}}}}}}}",
        rig.workspace.display()
    ));
    rig.file("../clip", png(30)).file("../dropped.png", png(40));
    let mut tui = rig.tui(&["--ssh", "box"], 200, 30);
    tui.idle().keys("<alt+i>").wait_for("only Ctrl+V or Alt+V reads the clipboard");
    assert!(!rig.root.join("reads").exists());
    tui.keys("<ctrl+v>").wait_for("[image #").paste(&format!("{}/dropped.png", rig.root.display()));
    tui.wait_for("dropped.png #").keys("<enter>").wait_for("Seen.");
    assert_eq!(sent(&rig), [png(30), png(40)]);
}

#[test]
#[ignore = "needs Xvfb and xclip"]
fn the_real_xclip_gives_the_image() {
    let mut server = Command::new("Xvfb");
    let (number, writer) = std::io::pipe().unwrap();
    server.args(["-displayfd", "1", "-nolisten", "tcp"]).stdout(writer).stderr(Stdio::null());
    // It would start afresh each time its last client left, and drop one that came just then.
    server.arg("-noreset");
    let server = Running::start(server);
    let display = format!(":{}", BufReader::new(number).lines().next().unwrap().unwrap());
    let rig = seeing().with_env("DISPLAY", &display);
    rig.file("clip.png", png(900));
    let xclip = |arguments: &[&str]| {
        let mut xclip = Command::new("xclip");
        xclip.args(["-display", &display, "-selection", "clipboard"]).args(arguments);
        xclip.current_dir(&rig.workspace).stdout(Stdio::piped()).stderr(Stdio::piped());
        Running::start(xclip)
    };
    let mut tui = rig.open();
    tui.keys("<ctrl+v>").wait_for("the clipboard holds no image");
    let _owner = xclip(&["-quiet", "-target", "image/png", "-in", "clip.png"]);
    wait_for("the clipboard", || xclip(&["-out", "-target", "TARGETS"]).finish().status == Some(0));
    tui.keys("<ctrl+v>").wait_for("[image #").keys("<enter>").wait_for("Seen.");
    assert_eq!(sent(&rig), [png(900)]);
    server.signal(rustix::process::Signal::TERM);
    server.finish();
}
