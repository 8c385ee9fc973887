//! One session that moves from vendor to vendor.

use super::history::Sent;
use super::{Api, End, Say, ask};
use crate::harness::assert_has;

fn signatures(sent: &[Sent]) -> Vec<&str> {
    let signed = sent.iter().filter_map(|it| match it {
        Sent::Signature(signature) => Some(signature.as_str()),
        _ => None,
    });
    signed.collect()
}

#[test]
fn every_vendor_gets_the_whole_history_and_only_its_own_signatures() {
    let rig = Api::Messages.rig([]);
    let turn = |api: Api, model: &str| {
        let step =
            [Say::Thought("Hm", api.name()), Say::Call("a.b:0", "glob", r#"{"pattern":"*"}"#)];
        rig.model.script([api.reply(&step, End::Stop), api.text("Done.")]);
        let (model, first) = (format!("{}/{model}", api.name()), rig.model.requests().len());
        let resume = if first == 0 { &[][..] } else { &["--continue"] };
        rig.run(&[&["run", "--model", &model, "hi"], resume].concat()).succeeded();
        api.after("hi", &rig.model.request(first))
    };
    let calls = |sent: &[Sent]| sent.iter().filter(|it| matches!(it, Sent::Call(..))).count();
    for (before, api) in Api::ALL.into_iter().enumerate() {
        let sent = turn(api, "one");
        assert_eq!((calls(&sent), signatures(&sent)), (before, vec![]), "{api:?}");
    }
    for api in Api::ALL {
        assert_eq!(signatures(&turn(api, "one")), [api.name()]);
    }
    for api in Api::ALL {
        assert_eq!(signatures(&turn(api, "two")), [""; 0], "{api:?}");
    }
}

#[test]
fn interleaved_thoughts_go_back_in_their_places() {
    let call = |id| Say::Call(id, "glob", r#"{"pattern":"*"}"#);
    let step = [
        Say::Thought("é", "s1"),
        Say::Text("a"),
        Say::Thought("b", "s2"),
        call("c1"),
        Say::Thought("c", "s3"),
        call("c2"),
    ];
    for api in [Api::Messages, Api::Converse, Api::Responses, Api::Gemini] {
        let rig = api.rig([api.reply(&step, End::Stop), api.text("Done.")]);
        ask(&rig).succeeded();
        let sent = api.after("hi", &rig.model.last());
        let signed: Vec<_> = sent.iter().map(|it| matches!(it, Sent::Signature(_))).collect();
        assert_eq!(signed[..6], [true, false, true, false, true, false], "{api:?}");
        assert_eq!(signatures(&sent), ["s1", "s2", "s3"]);
        if api == Api::Messages {
            assert_has(rig.model.last().raw, r#""thinking":"b","signature":"s2""#);
        }
    }
}

#[test]
fn a_refused_signature_is_dropped_and_later_ones_are_not() {
    let api = Api::Messages;
    let step =
        |seal| api.reply(&[Say::Thought("Hm", seal), Say::Call("c", "glob", "{}")], End::Stop);
    let refusal = api.refusal(400, "messages.1.content.0: Invalid `signature` in `thinking` block");
    let rig = api.rig([step("old"), refusal, step("new"), api.text("Done.")]);
    assert_has(ask(&rig).succeeded().stderr, "none of the model's earlier reasoning");
    assert_eq!(signatures(&api.after("hi", &rig.model.last())), ["new"]);
}
