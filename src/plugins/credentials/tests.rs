//! Storing keys and following the file. Reading at boot is tested end to end.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use super::*;
use crate::kernel::{Row, Tree};
use crate::support::file;

async fn open(home: &Path) -> (Arc<dyn Credentials>, Arc<Notices>) {
    let (root, notices) = (Context::root(), Arc::<Notices>::default());
    root.provide(Arc::new(Launch { home: home.into(), ..Launch::default() })).unwrap();
    root.provide(notices.clone()).unwrap();
    Tree::new(&root).sync(&[Row::new("credentials", PLUGINS[0])]).await;
    (root.get().unwrap(), notices)
}

#[tokio::test]
async fn the_first_key_creates_a_private_file_in_upstreams_form() {
    let dir = tempfile::tempdir().unwrap();
    let home = dir.path().join("new");
    let (credentials, _) = open(&home).await;
    credentials.store("A_KEY", Secret::new(" 007\n")).await.unwrap();
    let path = home.join(".credentials.yaml");
    assert_eq!(fs::read_to_string(&path).unwrap(), "version: 1\nrefs:\n  A_KEY: \"007\"\n");
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!(credentials.resolve("A_KEY").await, Some(Secret::new("007")));
}

#[tokio::test]
async fn storing_keeps_the_files_form_and_its_other_entries() {
    let records = "version: 1\nrecords:\n  llm-pi-ai/x: { kind: api-key, key: k }\n";
    for (before, added) in [("# old\nA: a\n", "B: b\n"), (records, "refs:\n  B: b\n")] {
        let home = tempfile::tempdir().unwrap();
        let path = home.path().join(".credentials.yaml");
        file::replace(&path, before).unwrap();
        let (credentials, _) = open(home.path()).await;
        credentials.store("B", Secret::new("b")).await.unwrap();
        assert_eq!(fs::read_to_string(&path).unwrap(), format!("{before}{added}"));
        let signed_in = (before == records).then(|| Secret::new("k"));
        assert_eq!(credentials.signed_in("x").await, signed_in);
    }
}

#[tokio::test]
async fn edits_are_followed_and_a_bad_one_keeps_the_earlier_keys() {
    let home = tempfile::tempdir().unwrap();
    let path = home.path().join(".credentials.yaml");
    let (credentials, notices) = open(home.path()).await;
    assert_eq!(credentials.resolve("A").await, None);
    for text in ["A: first\n", "A: [second\n"] {
        file::replace(&path, text).unwrap();
        assert_eq!(credentials.resolve("A").await, Some(Secret::new("first")));
    }
    let [notice] = notices.take().try_into().unwrap();
    assert!(notice.contains("earlier keys") && !notice.contains("second"), "{notice}");
}
