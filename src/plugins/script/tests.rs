//! Programs and expressions, run on the engine alone.

use std::collections::HashMap;
use std::path::Path;
use std::time::Duration;

use async_trait::async_trait;
use serde_json::{Value, json};
use tokio::sync::Barrier;
use tokio_util::sync::CancellationToken;

use super::{Surroundings, evaluate, program};
use crate::seams::scripts::{
    Program, Ran, ScriptError, ScriptFault, ScriptHost, ScriptLimits, Thrown,
};

struct Lender {
    pair: Barrier,
    cancel: CancellationToken,
}

#[async_trait]
impl ScriptHost for Lender {
    async fn call(
        &self,
        function: &str,
        arguments: Vec<Value>,
        stop: &CancellationToken,
    ) -> Result<Value, Thrown> {
        match function {
            "tools.fail" => return Err(Thrown::new("Refusal", "no").with("toolName", "fail")),
            "tools.meet" => _ = self.pair.wait().await,
            "tools.hang" => stop.cancelled().await,
            _ => {}
        }
        Ok(arguments.into())
    }

    fn print(&self, line: &str) {
        if line == "cancel me\n" {
            self.cancel.cancel();
        }
    }
}

async fn run_within(source: &str, limits: ScriptLimits) -> Ran {
    let host = Lender { pair: Barrier::new(2), cancel: CancellationToken::new() };
    let program = Program {
        source: source.to_owned(),
        functions: ["tools.echo", "tools.fail", "tools.meet", "tools.hang"]
            .map(String::from)
            .into(),
        prelude: "globalThis.Refusal = class extends Error {}".to_owned(),
        limits,
        cancel: host.cancel.clone(),
    };
    program::run(program, &host).await
}

async fn run(source: &str) -> Ran {
    run_within(
        source,
        ScriptLimits { memory_bytes: 16 << 20, output_bytes: 1000, ..ScriptLimits::default() },
    )
    .await
}

#[track_caller]
fn assert_fails(ran: Ran, kind: ScriptFault, words: &str, line: Option<usize>) {
    let error: ScriptError = ran.result.unwrap_err();
    assert!(error.kind == kind && error.message.contains(words), "{:?}: {error}", error.kind);
    if line.is_some() {
        assert_eq!(error.place.as_ref().map(|place| place.line), line, "{error}");
    }
}

#[tokio::test]
async fn a_program_is_typescript_whose_calls_overlap() {
    let ran = run("
        enum Side { Left, Right }
        const both: number[][] = await Promise.all([tools.meet(Side.Left), tools.meet(Side.Right)])
        const loop: any = { set: new Set([1]) }
        loop.self = loop
        console.log('%s of', 2, both, loop)
        try { await tools.fail() } catch (e) { console.error(e instanceof Refusal, e.toolName) }
        return { both, cut: '😀'.slice(1), map: new Map([['a', 1n]]) }")
    .await;
    assert_eq!(
        ran.result.unwrap(),
        json!({"both": [[0], [1]], "cut": "\u{fffd}", "map": {"a": "1"}})
    );
    assert_eq!(ran.printed, "2 of [[0],[1]] {\"set\":[1],\"self\":\"[circular]\"}\ntrue fail\n");
}

#[tokio::test]
async fn work_that_is_not_awaited_is_seen_through() {
    let ran = run("(async () => { await tools.echo(); console.log(await tools.echo(2)) })()").await;
    assert_eq!((&*ran.printed, ran.result.unwrap()), ("[2]\n", Value::Null));
    assert_fails(run("\ntools.fail()").await, ScriptFault::Exception, "Refusal: no", Some(2));
}

#[tokio::test]
async fn errors_point_at_the_authors_line() {
    let types = "interface A {\n  a: 1\n}\n\n// type B\n";
    let cases = [
        ("const a: any = null\na.b", "TypeError", 7),
        ("throw new Error('mine')", "mine", 6),
        ("await tools.echo()\nawait tools.fail()", "Refusal: no", 7),
        ("await tools.ecko()", "there is no tools.ecko; there are: echo, fail", 6),
        ("const = 1", "SyntaxError", 6),
        ("if (true) {\n", "SyntaxError", 6),
        ("import fs from 'node:fs'", "cannot import", 6),
        ("\nawait import('node:fs')", "cannot import `node:fs`: programs do not run in Node", 7),
        ("await import('/etc/passwd')", "only a plugin in a file", 6),
        ("require('fs')", "do not run in Node", 6),
    ];
    for (source, words, line) in cases {
        let clean = format!("{types}{source}");
        for saved in [format!("\u{feff}{}", clean.replace('\n', "\r\n")), clean] {
            assert_fails(run(&saved).await, ScriptFault::Exception, words, Some(line));
        }
    }
    assert_fails(run("throw { a: 1 }").await, ScriptFault::Exception, r#"it threw {"a":1}"#, None);
}

#[tokio::test]
async fn what_would_never_end_is_ended() {
    let brief = ScriptLimits { busy: Duration::from_millis(700), ..ScriptLimits::default() };
    let endless = [
        "\nwhile (true) Math.random()",
        "\nawait tools.echo()\nfor (;;) try { for (;;) {} } catch {}",
        "\n/^(a+)+$/.test('a'.repeat(99) + '!')",
    ];
    for source in endless {
        assert_fails(run_within(source, brief).await, ScriptFault::Timeout, "endless", Some(2));
    }
    assert_fails(
        run_within("for (;;) await null", brief).await,
        ScriptFault::Timeout,
        "endless",
        None,
    );
    let short = ScriptLimits { wall: Duration::from_millis(50), ..ScriptLimits::default() };
    assert_fails(
        run_within("await tools.hang()", short).await,
        ScriptFault::Timeout,
        "within",
        None,
    );

    let cases = [
        ("await new Promise(() => {})", ScriptFault::Stalled),
        (
            "await tools.echo(); await new Promise(it => { globalThis.kept = it })",
            ScriptFault::Stalled,
        ),
        ("const f = (): number => f() + 1; f()", ScriptFault::Recursion),
        ("const all = []; for (;;) all.push({ a: [all.length] })", ScriptFault::Memory),
        ("let text = 'x'; for (;;) text = (text + text).toUpperCase()", ScriptFault::Memory),
        ("for (;;) try { console.log('x') } catch {}", ScriptFault::OutputLimit),
        ("return 'x'.repeat(2000)", ScriptFault::OutputLimit),
        ("console.log('cancel me'); for (;;) {}", ScriptFault::Cancelled),
        ("const call = tools.hang(); console.log('cancel me'); await call", ScriptFault::Cancelled),
    ];
    for (source, kind) in cases {
        assert_fails(run(source).await, kind, "", None);
    }
}

#[tokio::test]
async fn nesting_cannot_overflow_the_parser() {
    let source = format!("return {}1{}", "[(".repeat(5000), ")]".repeat(5000));
    assert!(run(&source).await.result.is_err());
}

/// QuickJS aborts the process if a failed allocation makes it leak.
#[tokio::test]
async fn memory_can_run_out_anywhere() {
    let source = "const all = []
        for (;;) all.push(await tools.echo({ text: `${all.length}`.repeat(999) }), new Map(), /a/, async () => {})";
    for kilobytes in (50..1500).step_by(29) {
        let ran = run_within(
            source,
            ScriptLimits { memory_bytes: kilobytes << 10, ..ScriptLimits::default() },
        );
        assert!(ran.await.result.is_err());
    }
}

#[tokio::test]
async fn the_usual_globals_are_there() {
    let ran = run("
        const bytes = new TextEncoder().encode('é😀'), decoder = new TextDecoder()
        const url = new URL('../b?x=1', 'https://a.test:8/c/d')
        url.searchParams.set('q', 'a b')
        let ticks = 0
        await new Promise(done => { const it = setInterval(() => ++ticks === 3 && done(clearInterval(it))) })
        return [
            [...bytes].map(byte => decoder.decode(Uint8Array.of(byte), { stream: true })).join(''),
            url, ticks, structuredClone({ a: new Set([1]) }), atob(btoa('x')), typeof fetch,
        ]")
    .await;
    let expected = json!(["é😀", "https://a.test:8/b?x=1&q=a+b", 3, {"a": [1]}, "x", "undefined"]);
    assert_eq!(ran.result.unwrap(), expected);
}

#[test]
fn an_expression_sees_the_process_and_the_home() {
    let env = HashMap::from([("PORT".to_owned(), "80".to_owned())]);
    let [cwd, home, folder] = ["/work", "/home", "/a b"].map(Path::new);
    let value = |text| evaluate(text, &Surroundings { env: &env, cwd, home, folder });
    let all = "[Number(process.env.PORT), process.cwd(), dshHomePath('a', 'b'), baseUrl] // all";
    assert_eq!(value(all).unwrap(), Some(json!([80, "/work", "/home/a/b", "file:///a%20b/"])));
    assert_eq!(value("process.env.NONE").unwrap(), None);
    let wrong = [
        ("nothing", "nothing is not defined"),
        ("ctx.tools", "before any row loads"),
        ("(() => { for (;;) {} })()", "did not finish"),
        ("(function f() { f() })()", "stack"),
    ];
    for (text, words) in wrong {
        let error = value(text).unwrap_err().to_string();
        assert!(error.contains(words), "{text}: {error}");
    }
}
