//! Images from the user and from tools.

use std::io::Cursor;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use image::{GenericImageView, ImageFormat, Rgb, RgbImage};
use serde_json::json;

use super::Api;
use super::history::Sent;
use crate::harness::{Rig, assert_has, assert_lacks};

const SEEING: &str = "defaultInput: [text, image]";

fn picture(width: u32, height: u32, format: ImageFormat) -> Vec<u8> {
    let mut bytes = Vec::new();
    let pixels = RgbImage::from_fn(width, height, |x, y| Rgb([x as u8, y as u8, 0]));
    pixels.write_to(&mut Cursor::new(&mut bytes), format).unwrap();
    bytes
}

/// The size of each image in the last request. Each must be the kind that it is said to be.
fn sizes(api: Api, rig: &Rig) -> Vec<(u32, u32)> {
    let images = api.history(&rig.model.last()).1.into_iter().filter_map(|sent| {
        let Sent::Image(url) = sent else { return None };
        let (kind, data) = url.strip_prefix("data:").unwrap().split_once(";base64,").unwrap();
        assert!(matches!(kind, "image/png" | "image/jpeg"));
        let format = ImageFormat::from_mime_type(kind).unwrap();
        Some(
            image::load_from_memory_with_format(&STANDARD.decode(data).unwrap(), format)
                .unwrap()
                .dimensions(),
        )
    });
    images.collect()
}

#[test]
fn images_reach_every_protocol_resized_and_outlive_their_files() {
    for api in Api::ALL {
        let look =
            api.call("tool", json!({"name": "read_image", "arguments": {"file_path": "c.gif"}}));
        let read = api.call("read", json!({"file_path": "named-wrongly.png"}));
        let rig = api.rig([look, read, api.text("Seen."), api.text("Still.")]);
        api.route(&rig, &format!("{SEEING}, requestImagePixelBudget: 800"));
        let files = [
            ("a.png", picture(80, 40, ImageFormat::Png)),
            ("b b.webp", picture(3, 2, ImageFormat::WebP)),
            ("c.gif", picture(5, 4, ImageFormat::Gif)),
            ("named-wrongly.png", picture(7, 6, ImageFormat::Jpeg)),
        ];
        for (name, bytes) in &files {
            rig.file(name, bytes);
        }
        let task = format!("compare @a.png with '{}/b b.webp'", rig.workspace.display());
        rig.run(&["run", &task]).succeeded();
        let expected = [(40, 20), (3, 2), (5, 4), (7, 6)];
        assert_eq!(sizes(api, &rig), expected, "{api:?}");

        for (name, _) in &files {
            std::fs::remove_file(rig.workspace.join(name)).unwrap();
        }
        rig.run(&["run", "--continue", "again"]).succeeded();
        assert_eq!(sizes(api, &rig), expected, "{api:?}");
        assert_lacks(json!(rig.log()).to_string(), &STANDARD.encode(&files[3].1));
    }
}

fn with_picture(api: Api, script: impl IntoIterator<Item = crate::harness::Reply>) -> Rig {
    let rig = api.rig(script);
    rig.file("a.png", picture(8, 4, ImageFormat::Png));
    rig
}

#[test]
fn a_text_only_model_gets_a_note_and_the_next_model_gets_the_image() {
    let rig = with_picture(
        Api::Completions,
        [Api::Completions.text("Blind."), Api::Gemini.text("Seen.")],
    );
    assert_has(rig.run(&["run", "see @a.png"]).succeeded().stderr, "input: [text, image]");
    assert_has(rig.model.last().raw, "see @a.png[image left out: this route takes only text]");
    rig.run(&["run", "--continue", "--model", "google-generative-ai/m", "and you?"]).succeeded();
    assert_eq!(sizes(Api::Gemini, &rig), [(8, 4)]);
}

#[test]
fn a_refused_image_becomes_a_note_and_only_a_blind_model_is_remembered() {
    for api in [Api::Responses, Api::Messages, Api::Gemini, Api::Converse] {
        for (status, error, later) in
            [(400, "Could not process image", 1), (500, "image input is not supported", 0)]
        {
            let rig =
                with_picture(api, [api.refusal(status, error), api.text("Hm."), api.text("Hm.")]);
            rig.run(&["run", "see @a.png"]).succeeded();
            assert_has(rig.model.last().raw, "[image left out");
            rig.run(&["run", "see @a.png"]).succeeded();
            assert_eq!(sizes(api, &rig).len(), later, "{api:?} {error}");
        }
    }
}

#[test]
fn the_oldest_images_make_room_and_a_lost_one_is_a_note() {
    let api = Api::Messages;
    let rig = with_picture(api, [api.text("One."), api.text("Two.")]);
    let newer = picture(9, 5, ImageFormat::Png);
    api.route(&rig, &format!("maxRequestImageBytes: {}", STANDARD.encode(&newer).len()));
    rig.file("b.png", newer).run(&["run", "@a.png @b.png"]).succeeded();
    assert_eq!(sizes(api, &rig), [(9, 5)]);
    assert_has(rig.model.last().raw, "to make room");
    std::fs::remove_dir_all(rig.home.join("attachments")).unwrap();
    rig.run(&["run", "--continue", "again"]).succeeded();
    assert_has(rig.model.last().raw, "stored copy cannot be read");
}

#[test]
fn old_images_leave_in_batches_so_that_the_history_seldom_changes() {
    let api = Api::Converse;
    let rig = api.rig([]);
    for step in 0..24 {
        let name = format!("{step}.png");
        rig.file(&name, picture(step + 1, 1, ImageFormat::Png));
        rig.model.script([api.call("read", json!({"file_path": name}))]);
    }
    rig.model.script([api.text("Seen.")]);
    rig.run(&["run", "look"]).succeeded();
    let left_out = |request: &crate::harness::Request| request.raw.matches("to make room").count();
    let counts: Vec<_> = rig.model.requests().iter().map(left_out).collect();
    assert_eq!(counts, [&[0; 21][..], &[11; 4]].concat());
    assert_eq!(sizes(api, &rig).last(), Some(&(24, 1)));
}

#[test]
fn what_is_no_image_is_named_and_not_sent() {
    let api = Api::Messages;
    let rig = api.rig([api.call("read", json!({"file_path": "cut.png"})), api.text("Done.")]);
    rig.file("text.png", "words").file("cut.png", &picture(64, 64, ImageFormat::Png)[..80]);
    let told = rig.run(&["run", "@text.png @cut.png @gone.png"]).succeeded().stderr;
    for words in [
        "text.png is not attached: it is not a PNG",
        "cut.png is not attached: it cannot be decoded",
        "gone.png does not exist",
    ] {
        assert_has(&told, words);
    }
    assert_eq!(sizes(api, &rig), []);
    assert_has(rig.model.last().raw, "Error: cut.png cannot be shown");
}

#[test]
fn a_rule_against_reading_a_file_holds_for_images() {
    let api = Api::Messages;
    let rig = with_picture(
        api,
        [api.call("read_image", json!({"file_path": "a.png"})), api.text("Done.")],
    );
    let settings = rig.read(rig.home.join("settings.yaml"));
    rig.home_file(
        "settings.yaml",
        settings + "approval-rules: {deny: [{tool: read, path: a.png}]}",
    );
    assert_has(rig.run(&["run", "see @a.png"]).succeeded().stderr, "a.png is not attached");
    assert_eq!(sizes(api, &rig), []);
}

#[test]
fn a_pasted_path_is_attached_and_shown_in_the_transcript() {
    let api = Api::Messages;
    let rig = with_picture(api, [api.text("Seen.")]);
    let path = rig.workspace.join("a.png").display().to_string();
    rig.open().paste(&path).turn("", "Seen.").shows("[a.png, 8x4]");
    assert_eq!(sizes(api, &rig), [(8, 4)]);
}

#[test]
fn an_image_that_a_program_reads_comes_with_its_result() {
    let api = Api::ALL[0];
    let code = r#"await tools.read_image({ file_path: "a.png" });"#;
    let rig = api.rig([api.call("run_code", json!({"code": code})), api.text("Seen.")]);
    api.route(&rig, SEEING);
    rig.file("a.png", picture(5, 4, ImageFormat::Png));
    rig.run(&["run", "--mode", "code", "look"]).succeeded();
    assert_eq!(sizes(api, &rig), [(5, 4)]);
}
