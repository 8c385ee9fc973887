//! What a plugin hears of a turn, and what it can change there.

use serde_json::json;

use super::{assert_each_has, call};
use crate::harness::{Reply, Rig, assert_has, assert_lacks};

#[test]
fn every_event_of_a_turn_is_heard_in_order() {
    let body = "const heard: string[] = []
        const hear = (name: string) => heard.at(-1) === name || heard.push(name)
        for (const name of ['agent/created', 'agent/chunk', 'fs/observed', 'tools/result']) ctx.on(name, () => hear(name))
        for (const name of ['agent/pre-step', 'system-prompt/assemble', 'agent/request', 'llm/stream',
            'tools/pre-execute', 'tools/execute', 'tools/post-execute']) {
            ctx.on(name, (...args) => { hear(name); return args.at(-1)() })
        }
        ctx.on('agent/status', ({ status }) => hear(status))
        ctx.on('session/event', (session, { type }) => type === 'step/end' && hear(type))
        ctx.on('agent/turn-stopping', ({ agent }) => agent.session.append('heard', heard.join(' ')))";
    let rig = Rig::calling([Reply::call("read", json!({"file_path": "a"}))]);
    assert_each_has(
        &rig.file("a", "text").applying("p", &[], json!({}), body).results(),
        &["text"],
    );
    let request = "agent/pre-step system-prompt/assemble agent/request llm/stream agent/chunk";
    let call = "tools/pre-execute tools/execute fs/observed tools/post-execute tools/result";
    let expected = format!("agent/created running {request} {call} step/end {request} step/end");
    assert_eq!(rig.logged("plugin/event")[0]["data"], expected);
}

#[test]
fn a_plugin_shapes_the_prompt_the_request_and_the_reply() {
    let body = "ctx.systemPrompt.section({ name: 'a', order: 5, text: 'Fixed {{who}}.' })
        ctx.systemPrompt.section({ name: 'b', order: 6, text: async ({ turn }) => `Turn ${turn}.` })
        ctx.systemPrompt.section({ name: 'c', order: 7, text: 'Withdrawn.' })()
        ctx.systemPrompt.variable('who', () => 'words')
        ctx.on('system-prompt/assemble', async (_, __, next) => {
            const { sections, tools } = await next()
            return { sections: [...sections, { text: 'Last.' }], tools: tools.filter(it => it.name === 'read') }
        })
        ctx.on('agent/pre-step', async ({ step }, next) => {
            const { messages } = await next()
            return { kind: 'enter', messages: [...messages, `Step ${step}.`] }
        })
        ctx.on('agent/request', async (_, next) => ({ ...await next(), model: 'mock-2' }))
        ctx.on('agent/request-error', ({ failure }, next) => failure.status === 400 ? { kind: 'retry' } : next())
        ctx.on('llm/stream', async function* (_, next) {
            for await (const it of next()) yield it.type === 'text-delta' ? { ...it, text: it.text.toUpperCase() } : it
        })
        ctx.on('agent/turn-stopping', ({ agent, step }) => { if (step === 1) agent.steer('Once more.') })";
    let rig = Rig::new([Reply::status(400, "no"), Reply::text("first"), Reply::text("second")]);
    let run = rig.applying("p", &["systemPrompt"], json!({}), body).run(&["run", "go"]).succeeded();
    assert_eq!((&*run.stdout, rig.logged("turn/end").len()), ("SECOND\n", 1));
    let request = rig.model.last();
    assert_has(&request.contents("system")[0], "Fixed words.\n\nTurn 1.");
    assert!(request.contents("system")[0].ends_with("\n\nLast."));
    assert_lacks(&request.raw, "Withdrawn");
    assert_eq!((request.tool_names(), &request.body["model"]), (vec!["read"], &json!("mock-2")));
    assert!(
        request.contents("user").concat().ends_with("goStep 1.Once more.Step 2."),
        "{}",
        request.raw
    );
}

#[test]
fn hooks_deny_ask_replace_and_add_to_calls() {
    let body = "ctx.on('tools/pre-execute', ({ title }, next) =>
            title === 'deny' ? { kind: 'deny', reason: 'not that' } : title === 'ask' ? { kind: 'ask' } : next())
        ctx.on('tools/execute', ({ title }, next) => title === 'cached' ? { content: 'from the cache' } : next())
        ctx.on('tools/post-execute', (call, { content: [{ text }] }, next) => {
            if (text.includes('blocked')) return { kind: 'block', feedback: 'try again' }
            if (!text.includes('4200')) return next()
            return { kind: 'accept', content: [{ type: 'text', text: 'hidden' }], additionalContexts: ['A note.'] }
        })";
    let rig = Rig::calling(
        ["deny", "ask", "cached", "echo blocked", "echo $((42 * 100))"].map(Reply::bash),
    );
    let results = rig.applying("p", &[], json!({}), body).results();
    assert_each_has(
        &results,
        &["Error: not that", "needs approval", "from the cache", "Error: try again", "hidden"],
    );
    assert_eq!(rig.model.last().contents("user").last().unwrap(), "A note.");
}

#[test]
fn when_two_plugins_ask_the_question_has_both_reasons() {
    let rig = Rig::calling([Reply::bash("true")]);
    for id in ["one", "two"] {
        let body =
            format!("ctx.on('tools/pre-execute', () => ({{ kind: 'ask', reason: '{id}?' }}))");
        rig.applying(id, &[], json!({}), &body);
    }
    assert_each_has(&rig.results(), &["needs approval"]);
    let reason = rig.logged("approval/asked")[0]["reason"].to_string();
    assert_has(&reason, "plugin `one` asks: one?");
    assert_has(&reason, "plugin `two` asks: two?");
}

#[test]
fn a_listener_finishes_its_work_before_a_run_exits_and_disposers_run() {
    let body = "ctx.on('session/event', (_, { type }) => type === 'turn/end' && ctx.fs.writeText('ended', 'yes'))
        ctx.effect(() => () => console.warn('disposed'))
        tool('t', () => 'ok')";
    let rig = Rig::calling([call("t")]);
    rig.applying("p", &["tools", "fs"], json!({"write": ["ended"]}), body);
    assert_has(rig.run(&["run", "go"]).succeeded().stderr, "disposed");
    assert_eq!(rig.read("ended"), "yes");
}

#[test]
fn a_scripts_tool_guard_and_loop_hold_inside_a_program() {
    let body = "tool('pair', () => ({ left: 1 }))
        ctx.tools.guard(({ name }) => name === 'glob' && 'no globs')
        ctx.provide('agentLoop', { async run(turn) {
            while ((await turn.step({ tools: ['pair', 'glob'] })).calls.length > 0);
        } })";
    let code = "const said = (error: Error) => error.message
        console.log((await tools.pair({})).left)
        console.log(await tools.glob({ pattern: '*' }).catch(said))
        console.log(await tools.bash({ command: 'touch ran' }).catch(said))";
    let rig = Rig::calling([Reply::call("run_code", json!({"code": code}))]);
    rig.patching(json!({"id": "agent-loop", "disabled": true}));
    rig.applying("p", &["tools"], json!({}), body);
    rig.run(&["run", "--mode", "code", "go"]).succeeded();
    let request = rig.model.last();
    assert_eq!(request.tool_names(), ["run_code"]);
    assert_each_has(
        &request.tool_results(),
        &["1\nno globs\n`bash` is not available in this step"],
    );
}
