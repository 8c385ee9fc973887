//! Real package managers do their usual work in Workspace Write, against registries on loopback.

use std::io::Read;
use std::path::PathBuf;

use super::work::{prepared, works};
use super::{server, under_each_backend};
use crate::harness::{Reply, Rig, assert_has, assert_lacks};

under_each_backend! {
    #[ignore = "needs npm"]
    npm_keeps_to_a_private_registry_without_its_token,
    #[ignore = "needs Maven"]
    maven_downloads_from_the_mirror_in_settings_that_hold_a_password,
    #[ignore = "needs Go"]
    go_downloads_builds_and_tests,
    #[ignore = "needs pre-commit"]
    pre_commit_fetches_a_hook_and_runs_it_in_a_commit,
}

const TOKEN: &str = "dummy-registry-0123456789";

/// A request's path is that of a file on this machine. One that brings the token is refused.
fn files(head: &str, _: &mut dyn Read) -> Vec<u8> {
    let path = head.split(' ').nth(1).unwrap().replace("%2f", "/").replace("%2F", "/");
    let (status, body) = match std::fs::read(PathBuf::from(path)) {
        _ if head.contains(TOKEN) => ("400 The token has leaked", Vec::new()),
        Ok(body) => ("200 OK", body),
        Err(_) => ("404 Not Found", Vec::new()),
    };
    let length = body.len();
    let head =
        format!("HTTP/1.1 {status}\r\nContent-Length: {length}\r\nConnection: close\r\n\r\n");
    [head.into_bytes(), body].concat()
}

/// In `setup`, `$SITE` is the address of the folder `../site`.
fn with_site(setup: &str) -> Rig {
    let rig = Rig::new([]);
    let site = format!("http://{}{}/site", server("127.0.0.1", files), rig.root.display());
    let rig = rig.with_env("SITE", site);
    rig.outside(&format!("TOKEN={TOKEN}; mkdir ../site; {setup}"));
    rig
}

fn npm_keeps_to_a_private_registry_without_its_token(backend: &str) {
    let setup = r#"mkdir package ../site/@corp; fields='"name": "@corp/left", "version": "1.0.0"'
        echo "{$fields, \"bin\": {\"left\": \"index.js\"}}" >package/package.json
        echo '#!/usr/bin/env node' >package/index.js; tar czf ../site/left.tgz package; rm -r package
        echo "{\"name\": \"@corp/left\", \"dist-tags\": {\"latest\": \"1.0.0\"}, \"versions\": {\"1.0.0\":
            {$fields, \"bin\": {\"left\": \"index.js\"}, \"dist\": {\"tarball\": \"$SITE/left.tgz\"}}}}" >../site/@corp/left
        printf '%s\n' "registry=$SITE/public/" "@corp:registry=$SITE/" "${SITE#http:}/:_authToken=$TOKEN" \
            audit=false update-notifier=false >~/.npmrc
        echo {} >package.json"#;
    let scripts = [
        "npx --yes @corp/left; test ! -e ~/.npm/_npx",
        "npm install @corp/left; ls node_modules/@corp/left ~/.npm/_cacache",
    ];
    works(backend, || with_site(setup), &[], &scripts);
}

fn maven_downloads_from_the_mirror_in_settings_that_hold_a_password(backend: &str) {
    let setup = r#"mkdir -p ../site/corp/base/1 ~/.m2
        id='<groupId>corp</groupId><artifactId>base</artifactId><version>1</version>'
        start='<project><modelVersion>4.0.0</modelVersion>'; end='<packaging>pom</packaging></project>'
        echo "$start$id$end" >../site/corp/base/1/base-1.pom
        echo "$start<parent>$id<relativePath/></parent><artifactId>app</artifactId>$end" >pom.xml
        echo "<settings><mirrors><mirror><id>m</id><mirrorOf>*</mirrorOf><url>$SITE</url></mirror></mirrors>
            <servers><server><id>m</id><username>me</username><password>$TOKEN</password></server></servers>
            </settings>" >~/.m2/settings.xml"#;
    // Java takes its home from the list of users, and not from `$HOME`.
    let rig = || {
        let rig = with_site(setup);
        let option = format!("-Duser.home={}", rig.env["HOME"].display());
        rig.with_env("MAVEN_OPTS", option)
    };
    let script = format!(
        "mvn -B -q validate; ls ~/.m2/repository/corp/base/1/base-1.pom
        if grep -qs {} ~/.m2/settings.xml; then exit 1; fi",
        &TOKEN[6..]
    );
    works(backend, rig, &[], &[&script]);
}

fn go_downloads_builds_and_tests(backend: &str) {
    let setup = r#"module=corp.test/left; mkdir -p ../site/$module/@v $module@v1.0.0
        echo "module $module" | tee $module@v1.0.0/go.mod >../site/$module/@v/v1.0.0.mod
        echo 'package left; const One = 1' >$module@v1.0.0/left.go
        echo '{"Version": "v1.0.0"}' >../site/$module/@v/v1.0.0.info
        git init -q ../tmp/zip; git --git-dir ../tmp/zip/.git --work-tree $module@v1.0.0 add -A
        git -C ../tmp/zip archive --prefix $module@v1.0.0/ -o $PWD/../site/$module/@v/v1.0.0.zip $(git -C ../tmp/zip write-tree)
        rm -r corp.test; echo 'module app' >go.mod
        echo 'package app; import ("testing"; "corp.test/left"); func TestA(t *testing.T) { t.Log(left.One) }' >a_test.go"#;
    let script = "export GOPROXY=$SITE GOSUMDB=off GOFLAGS=-modcacherw
        go get corp.test/left@v1.0.0; go test -vet=off ./...; ls ~/go/pkg/mod/corp.test ~/.cache/go-build";
    works(backend, || with_site(setup), &[], &[script]);
}

fn pre_commit_fetches_a_hook_and_runs_it_in_a_commit(backend: &str) {
    let setup = r#"git init -q; git init -q ../tmp/hooks; cd ../tmp/hooks
        echo '[{id: mark, name: mark, entry: mark.sh, language: script}]' >.pre-commit-hooks.yaml
        printf '#!/bin/sh\ntouch marked\n' >mark.sh; chmod +x mark.sh; git add -A; git commit -qm a; git tag v1
        cd - >/dev/null; echo "repos: [{repo: $TMPDIR/hooks, rev: v1, hooks: [{id: mark}]}]" >.pre-commit-config.yaml
        pre-commit install"#;
    let scripts =
        ["git add -A; git commit -qm first; rm marked", "pre-commit run --all-files; ls marked"];
    works(backend, || prepared(setup), &[], &scripts);

    // What the user runs later must not come from the agent's copy.
    let rig = Rig::calling([
        Reply::bash("git add -A; pre-commit run"),
        Reply::bash("pre-commit install -t pre-push"),
    ]);
    rig.under(backend, "").outside(setup);
    assert_has(&rig.results()[1], "[sandbox: ");
    assert_lacks(rig.outside("ls ~/.cache/pre-commit"), "repo");
}
