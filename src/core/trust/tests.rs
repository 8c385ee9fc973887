//! What an answer covers, and for how long.

use super::*;

fn claim(folder: &str, text: &str) -> Claim {
    let files = [(Path::new(folder).join("hooks.json"), text.to_owned())].into();
    Claim { name: "hooks", folder: folder.into(), files, effects: Vec::new() }
}

fn open(home: &Path, trust_policy: TrustPolicy) -> Trust {
    Trust::open(home, TrustOptions { trust_policy, notices: None })
}

#[test]
fn an_answer_covers_the_text_that_was_shown_in_the_folder_where_it_was() {
    let home = tempfile::tempdir().unwrap();
    let trust = open(home.path(), TrustPolicy::Ask);
    assert!(!trust.admits(claim("/a", "shown")));
    let shown = trust.take_unasked();
    assert!(!trust.admits(claim("/a", "swapped in meanwhile")));
    trust.answer(&shown, TrustAnswer::Trust).unwrap();
    assert!(!trust.admits(claim("/a", "swapped in meanwhile")));

    let trust = open(home.path(), TrustPolicy::Ask);
    assert!(trust.admits(claim("/a", "shown")));
    assert!(!trust.admits(claim("/b", "shown")));
    assert!(!trust.admits(claim("/a", "")));
    let changed: Vec<_> = trust.held().iter().map(|held| held.changed.clone()).collect();
    assert_eq!(changed, [None, Some(vec![PathBuf::from("hooks.json")])]);
}

#[test]
fn a_refusal_is_not_asked_about_until_the_files_change() {
    let home = tempfile::tempdir().unwrap();
    let trust = open(home.path(), TrustPolicy::Ask);
    trust.admits(claim("/a", "one"));
    trust.answer(&trust.take_unasked(), TrustAnswer::Refuse).unwrap();

    let trust = open(home.path(), TrustPolicy::Ask);
    assert!(!trust.admits(claim("/a", "one")));
    assert_eq!((trust.held().len(), trust.take_unasked().len()), (1, 0));
    assert!(!trust.admits(claim("/a", "two")));
    assert_eq!(trust.take_unasked().len(), 1);
}

#[test]
fn trust_on_sight_stops_at_the_first_change_and_is_not_saved() {
    let home = tempfile::tempdir().unwrap();
    let trust = open(home.path(), TrustPolicy::OnSight);
    assert!(trust.admits(claim("/a", "one")));
    assert!(!trust.admits(claim("/a", "two")));
    assert!(trust.admits(Claim { files: BTreeMap::new(), ..claim("/b", "") }));
    assert!(!trust.admits(claim("/b", "turned up later")));
    assert!(!open(home.path(), TrustPolicy::Ask).admits(claim("/a", "one")));
}

#[test]
fn edits_are_covered_only_until_the_process_ends() {
    let home = tempfile::tempdir().unwrap();
    let trust = open(home.path(), TrustPolicy::Ask);
    trust.admits(claim("/a", "one"));
    trust.answer(&trust.held(), TrustAnswer::TrustWithEdits).unwrap();
    assert!(trust.admits(claim("/a", "two")));
    assert!(!open(home.path(), TrustPolicy::Ask).admits(claim("/a", "two")));
}

#[test]
fn two_processes_keep_each_others_answers_and_a_damaged_file_trusts_nothing() {
    let home = tempfile::tempdir().unwrap();
    for (trust, folder) in
        [(open(home.path(), TrustPolicy::Ask), "/a"), (open(home.path(), TrustPolicy::Ask), "/b")]
    {
        trust.admits(claim(folder, "one"));
        trust.answer(&trust.held(), TrustAnswer::Trust).unwrap();
    }
    let admitted =
        || ["/a", "/b"].map(|it| open(home.path(), TrustPolicy::Ask).admits(claim(it, "one")));
    assert_eq!(admitted(), [true, true]);
    open(home.path(), TrustPolicy::Ask).forget(Path::new("/a")).unwrap();
    assert_eq!(admitted(), [false, true]);
    std::fs::write(home.path().join("trusted.json"), "{").unwrap();
    assert_eq!(admitted(), [false, false]);
}
