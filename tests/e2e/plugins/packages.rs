//! `dsh plugin add` from a stand-in for an npm registry.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use flate2::Compression;
use flate2::write::GzEncoder;
use ring::digest::{SHA512, digest};
use serde_json::{Value, json};

use super::{call, plugin, tool};
use crate::harness::{Model, Reply, Rig, assert_has};

/// The names are written as they are, with none of the checks of a careful packer.
fn archive(files: &[(&str, &str)]) -> Vec<u8> {
    let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
    for (name, text) in files {
        let mut header = tar::Header::new_old();
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        header.set_size(text.len() as u64);
        header.set_cksum();
        archive.append(&header, text.as_bytes()).unwrap();
    }
    archive.into_inner().unwrap().finish().unwrap()
}

/// Scripts the listing of a package that has two decoy versions, and then its archive.
fn publish(registry: &Model, manifest: Value, main: &str, tamper: fn(&mut Vec<u8>)) {
    let mut bytes =
        archive(&[("package/package.json", &manifest.to_string()), ("package/index.js", main)]);
    let integrity = format!("sha512-{}", BASE64_STANDARD.encode(digest(&SHA512, &bytes)));
    let release = |version: &str| json!({ "dist": { "tarball": format!("{}/{version}.tgz", registry.url), "integrity": integrity } });
    let version = manifest["version"].as_str().unwrap();
    let versions =
        json!({ "0.0.1": release("0.0.1"), version: release(version), "9.0.0": release("9.0.0") });
    let listing = json!({ "dist-tags": { "latest": "9.0.0" }, "versions": versions });
    tamper(&mut bytes);
    registry.script([Reply::status(200, listing), Reply::status(200, "").raw(bytes)]);
}

#[test]
fn a_package_comes_with_its_dependencies_and_runs_no_install_script() {
    let (rig, registry) = (Rig::new([]), Model::start([]));
    let marker = rig.root.join("installed");
    let manifest = json!({
        "name": "@me/probe", "version": "1.2.0",
        "scripts": { "postinstall": format!("touch {}", marker.display()) },
        "dependencies": { "@deepseek-ai/cordis": "*", "left": "^1", "word": "^1" },
    });
    let imports = "import left from 'left'\nimport word from 'word'\n".to_owned();
    publish(&registry, manifest, &(imports + &tool("probe", "`${left} ${word}`")), |_| {});
    let left = json!({ "name": "left", "version": "1.0.0", "dependencies": { "word": "2" } });
    publish(&registry, left, "export { default } from 'word'", |_| {});
    publish(&registry, json!({ "version": "1.1.0" }), "export default 'one'", |_| {});
    publish(&registry, json!({ "version": "2.0.0" }), "export default 'two'", |_| {});
    rig.file(rig.root.join("home/.npmrc"), format!("\u{feff}registry = {}/\r\n", registry.url));

    assert_has(plugin(&rig, &["add", "@me/probe@^1"]), "Added @me/probe");
    assert_eq!(call(&rig, "probe", &[]).0, "two one");
    let asked: Vec<_> =
        registry.requests().into_iter().map(|it| it.path.replace("/v1/", "")).collect();
    assert_eq!(
        asked.join(" "),
        "@me%2fprobe 1.2.0.tgz left 1.0.0.tgz word 1.1.0.tgz word 2.0.0.tgz"
    );
    assert!(!marker.exists());
}

#[test]
fn a_package_that_is_not_what_it_should_be_leaves_nothing_behind() {
    let (rig, registry) = (Rig::new([]), Model::start([]));
    let add = |source: &str| rig.run(&["plugin", "add", source, "--registry", &registry.url]);
    let (manifest, main) = (json!({ "name": "probe", "version": "1.0.0" }), tool("probe", "''"));
    publish(&registry, manifest.clone(), &main, |bytes| bytes.push(0));
    add("probe@1").failed(1, &["checksum"]);
    publish(&registry, manifest.clone(), &main, |_| {});
    add("other@1").failed(1, &["it calls itself `probe`"]);
    registry.script([
        Reply::status(404, "{}"),
        Reply::status(200, "{}"),
        Reply::status(200, "<html>"),
    ]);
    add("probe").failed(1, &["there is nothing at"]);
    add("probe@3").failed(1, &["has no version `3`"]);
    add("probe").failed(1, &["is not a package"]);

    rig.file("up.tgz", archive(&[("package/../../outside.js", "")])).file("cut.tgz", "not gzip");
    rig.file("named.tgz", archive(&[("package/package.json", r#"{"name": "../outside"}"#)]));
    add("up.tgz").failed(1, &["outside its own folder"]);
    add("cut.tgz").failed(1, &["not a whole .tgz"]);
    add("named.tgz").failed(1, &["cannot be a plugin's name"]);
    let mut left: Vec<_> = rig.home.read_dir().unwrap().map(|it| it.unwrap().file_name()).collect();
    left.sort();
    assert_eq!(left, ["settings.yaml"]);
}
