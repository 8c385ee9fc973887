//! A command that is misspelt, or is another program's, is not sent to the model.

use crate::harness::{Reply, Rig, assert_has};

#[test]
fn words_that_were_meant_as_a_command_get_the_right_one() {
    let rig = Rig::new([Reply::text("Unused.")]);
    for (typed, meant) in [
        ("help", "dsh --help"),
        ("help session", "dsh session --help"),
        ("ls", "dsh session list"),
        ("resume 3ba6", "dsh --resume"),
        ("sessions", "dsh session"),
        ("sesion list", "dsh session list"),
        ("atach", "dsh attach"),
    ] {
        let ran = rig.run(&Vec::from_iter(typed.split(' ')));
        assert_has(ran.stderr, &format!("did you mean `{meant}`?"));
    }
}

#[test]
fn the_same_words_are_a_prompt_after_dashes_a_flag_or_among_others() {
    for line in [&["--", "status"][..], &["--max-steps=5", "continue"], &["list", "files"]] {
        let rig = Rig::new([Reply::text("Sent.")]);
        rig.tui(line, 80, 24).wait_for("Sent.");
    }
}
