//! The services that upstream's plugins use, in upstream's shapes.

use std::fs;

use serde_json::{Value, json};

use super::{assert_each_has, call};
use crate::harness::{Reply, Rig, assert_has, assert_lacks};

fn parsed(result: &str) -> Value {
    serde_json::from_str(result).unwrap_or_else(|_| panic!("this is no JSON: {result}"))
}

#[test]
fn a_probe_finds_nothing_closed_and_a_plugin_does_without_the_browser() {
    let body = "ctx.effect(() => ctx.webServer.register({ path: '/x' }))
        ctx.inject(['typert'], () => { throw new Error('there is no browser') })
        register(ctx.inject(['jobs'], () => { throw new Error('it is closed') }))
        function register(waiting) { waiting.then(() => tool('probe', () =>
            ['loader', 'typert', 'nothing', 'skills'].map(name => ctx.get(name) !== undefined))) }";
    let rig = Rig::calling([call("probe")]);
    rig.applying("p", &["tools", "webServer"], json!({}), body);
    assert_eq!(rig.results(), ["[false,false,false,true]"]);
}

#[test]
fn every_service_of_a_row_can_be_found_while_a_plugin_loads() {
    let body = "const names = `tools commands systemPrompt fs shell subprocess llm skills subagents web settings
            credentials agents sessions approval sandboxPolicy agentDefaultModel`.split(/\\s+/)
        const missing = names.filter(name => !ctx.get(name))
        ctx.get('tools').register({ name: 'missing', execute: () => missing })";
    assert_eq!(
        Rig::calling([call("missing")]).applying("p", &[], json!({}), body).results(),
        ["[]"]
    );
}

#[test]
fn a_tool_that_stands_in_for_the_file_tools_keeps_to_rules_and_stores_no_mark() {
    let body = "tool('show', () => ctx.fs.readText('private'))
        tool('put', () => ctx.fs.writeText('out', 'KEY=[secret:API_TOKEN]'))";
    let rig = Rig::calling(["show", "put"].map(call));
    rig.settings("approval-rules: {deny: [{tool: read, path: private}]}").file("private", "mine");
    rig.applying("p", &["tools", "fs"], json!({"write": ["."]}), body);
    assert_each_has(&rig.results(), &["rules keep", "only stands for a secret"]);
    assert!(!rig.workspace.join("out").exists());
}

#[test]
fn a_sessions_events_are_one_array_that_grows_and_outlives_a_resume() {
    let body = "let first
        tool('look', (_, { agent: { session } }) => {
            first ??= session.events
            const { seq } = session.append('my/note', {})
            const { events } = session
            const isDense = events.every((event, at) => event.seq === at)
            return [events === first, isDense, events[seq].type, events.filter(it => it.type === 'my/note').length]
        })";
    let rig = Rig::calling([call("look"), call("look")]);
    rig.applying("p", &["tools"], json!({}), body);
    assert_eq!(rig.results()[1], r#"[true,true,"my/note",2]"#);
    rig.model.script([call("look"), Reply::text("Done.")]);
    rig.run(&["run", "-c", "more"]).succeeded();
    assert_eq!(rig.model.last().tool_results()[2], r#"[true,true,"my/note",3]"#);
}

#[test]
fn skills_of_a_plugin_are_listed_loaded_and_given_as_commands() {
    let body = "ctx.skills.register({ name: 'taken', description: 'Theirs', content: 'From the plugin' })
        ctx.skills.registerProvider(() => ({
            list: async () => [{ name: 'brew', description: 'Makes tea', locator: 7 }],
            get: async ({ locator }) => ({ content: `Steep for ${locator}`, resourceBase: { path: '/tea' } }),
        }))
        ctx.skills.registerProvider(() => ({ list() { throw new Error('broken shelf') } }))()
        tool('list', async () => (await ctx.skills.list()).map(it => it.name).join())";
    let load = |name| Reply::call("tool", json!({"name": "skill", "arguments": {"name": name}}));
    let rig = Rig::calling([load("brew"), load("taken"), call("list")]);
    rig.file(".dsh/skills/taken.md", "From the project");
    rig.applying("p", &["skills", "tools"], json!({}), body);
    assert_each_has(&rig.results(), &["in /tea)\n\nSteep for 7", "From the project", "brew,taken"]);
    assert_has(rig.model.last().told(), "brew: Makes tea");
    rig.model.script([Reply::text("Done.")]);
    rig.run(&["run", "/brew"]).succeeded();
    assert_has(rig.model.last().contents("user").concat(), "Steep for 7");
}

#[test]
fn context_is_a_message_that_is_sent_again_only_when_it_changes() {
    let body = "let mood = 'Mood: calm'
        ctx.systemPrompt.context({ name: 'mood', order: 1, text: () => mood })
        tool('wait', () => '')
        tool('stir', () => { mood = 'Mood: cross' })";
    let rig = Rig::calling([call("wait"), call("stir")]);
    rig.applying("p", &["systemPrompt", "tools"], json!({}), body).results();
    let told = rig.model.last().contents("user").concat();
    assert_eq!((told.matches("calm").count(), told.matches("cross").count()), (1, 1));
    assert_lacks(rig.model.last().contents("system").concat(), "Mood");
}

#[test]
fn a_listener_gets_values_and_no_text_of_a_file_with_a_secret() {
    let body = "const values = []
        const began = new WeakSet()
        ctx.on('tools/pre-execute', (call, next) => { began.add(call); return next() })
        ctx.on('tools/post-execute', (call, { value }, next) => { if (began.has(call)) values.push(value); return next() })
        tool('values', () => values)";
    let edit = |path, old, new| {
        Reply::call("edit", json!({"file_path": path, "old_string": old, "new_string": new}))
    };
    let rig = Rig::calling([
        Reply::call("write", json!({"file_path": "n", "content": "1"})),
        edit("n", "1", "2"),
        edit(".env", "PORT=1", "PORT=2"),
        Reply::bash("exit 3"),
        call("values"),
    ]);
    rig.file(".env", "PORT=1\nAPI_TOKEN=k8Zq2vLx91mTeR4w\n");
    let values = parsed(&rig.applying("p", &["tools"], json!({}), body).results()[4]);
    let path = |name| rig.workspace.canonicalize().unwrap().join(name);
    assert_eq!(
        values[0],
        json!({"path": path("n"), "operation": "create", "before": null, "after": "1"})
    );
    assert_eq!((&values[1]["before"], &values[1]["after"]), (&json!("1"), &json!("2")));
    assert_eq!(values[2], json!({"path": path(".env"), "operation": "update"}));
    assert_eq!(values[3]["exitCode"], 3);
}

#[test]
fn what_is_registered_through_an_agent_replaces_its_tools_and_no_others() {
    let body = "ctx.on('agent/session-start', ({ agent }) => {
            if (agent.session.header.origin === 'subagent') return
            agent.ctx.tools.register({ name: 'read', async execute({ path }, call) {
                const target = await ctx.fs.resolve(path)
                ctx.emit('fs/observed', target, { kind: 'present' }, call)
                return `mine: ${(await ctx.fs.readText(target)).toUpperCase()}`
            } })
        })";
    let rig = Rig::calling([
        Reply::call("read", json!({"path": "a"})),
        Reply::call("subagent", json!({"prompt": "Read it."})),
        Reply::call("read", json!({"file_path": "a"})),
        Reply::text("Read."),
        Reply::call("write", json!({"file_path": "a", "content": "new"})),
    ]);
    rig.file("a", "text\n").applying("p", &["fs"], json!({"read": ["."]}), body);
    assert_each_has(&rig.results(), &["mine: TEXT", "Read.", "Updated"]);
    assert_has(&rig.model.request(3).tool_results()[0], "text");
}

#[test]
fn a_plugin_that_is_loaded_again_equips_the_agent_that_is_open() {
    let equipping = |answer: &str| {
        format!(
            "export const apply = ctx => ctx.on('agent/session-start', ({{ agent }}) =>
                agent.ctx.tools.register({{ name: 'mine', execute: () => '{answer}' }}))"
        )
    };
    let rig = Rig::new([call("mine"), Reply::text("One."), call("mine"), Reply::text("Two.")]);
    let mut tui = rig.plugin("p", &equipping("first")).open();
    tui.keys("go<enter>").wait_for("One.").idle();
    rig.home_file("plugins/p.ts", equipping("the second"));
    tui.keys("again<enter>").wait_for("Two.");
    assert_eq!(rig.model.last().tool_results(), ["first", "the second"]);
}

#[test]
fn files_have_versions_and_one_that_is_not_text_is_refused() {
    let body = "const { fs } = ctx
        const code = promise => promise.then(() => 'ok', error => error.code)
        tool('files', async () => {
            const target = await fs.resolve('n')
            const made = await fs.writeText(target, 'a a', { kind: 'createIfAbsent' })
            const isSame = (await fs.stat(target)).version === made.version
            const edited = await fs.editText(target, { oldString: 'a', newString: '$&', replaceAll: true })
            return [made.operation, isSame, edited.before, edited.after, await fs.stat('none'),
                await code(fs.writeText(target, '', { kind: 'replaceIfVersion', version: made.version })),
                await code(fs.writeText(target, '', { kind: 'createIfAbsent' })),
                await code(fs.readText('latin')), (await fs.listDir('.')).find(it => it.name === 'sub').type].join()
        })";
    let rig = Rig::calling([call("files")]);
    rig.file("latin", b"caf\xe9").file("sub/a", "");
    rig.applying("p", &["tools", "fs"], json!({"write": ["."]}), body);
    let expected = "create,true,a a,$& $&,,FS_STALE_VERSION,FS_NOT_OBSERVED,FS_NOT_TEXT,directory";
    assert_eq!(rig.results(), [expected]);
}

#[test]
fn a_plugins_subagent_answers_to_a_schema_with_only_the_tools_allowed() {
    let body = "const start = (provider, { agent, signal }) => ctx.subagents.start(provider, {
            parent: agent, signal, prompt: [{ type: 'text', text: 'Count.' }], toolFilter: { allow: ['read'] },
            outputSchema: { type: 'object', properties: { n: { type: 'number' } } },
        })
        tool('count', async (_, call) => (await (await start('spawn', call)).result).structured)
        tool('outside', (_, call) => start('codex', call))";
    let answer = Reply::call("structured_output", json!({"n": 7}));
    let rig = Rig::calling([call("count"), answer, call("outside")]);
    rig.applying("p", &["tools", "subagents"], json!({}), body);
    assert_each_has(&rig.results(), &[r#"{"n":7}"#, "a plugin cannot use `codex`"]);
    assert_eq!(rig.model.request(1).tool_names(), ["read", "structured_output"]);
}

#[test]
fn a_continuable_subagent_takes_more_work() {
    let body = "tool('team', async (_, { agent }) => {
            const request = { parent: agent, prompt: 'First.', persona: 'You are Ann.' }
            const { childId } = await ctx.subagents.startContinuable({ provider: 'spawn', label: 'ann', request })
            const child = ctx.agents.get(childId)
            await child.whenIdle()
            await ctx.subagents.followup(agent, childId, [{ type: 'text', text: 'Second.' }])
            await child.whenIdle()
            return child.session.messages().at(-1).content[0].text
        })";
    let rig = Rig::calling([call("team"), Reply::text("One."), Reply::text("Two.")]);
    // Its reports may come as one message or as two, and so start another step or none.
    rig.model.script(["Done.", "Done."].map(Reply::text));
    rig.applying("p", &["tools", "subagents", "agents"], json!({}), body);
    rig.run(&["run", "go"]).succeeded();
    assert_eq!(rig.model.last().tool_results(), ["Two."]);
    assert_has(rig.model.request(2).contents("system").concat(), "You are Ann.");
}

#[test]
fn a_search_provider_serves_web_search_unless_the_network_is_off() {
    let body = "ctx.web.registerSearchProvider({ id: 'mine', available: () => true,
        search: async ({ query }) => ({ sources: [{ url: `http://a.test/${query}`, title: 'Found' }] }) })";
    let search = || Reply::call("web_search", json!({"queries": ["tea"]}));
    let rig = Rig::calling([search()]);
    assert_each_has(&rig.applying("p", &["web"], json!({}), body).results(), &["a.test/tea"]);
    rig.model.script([search(), Reply::text("Done.")]);
    rig.run(&["run", "--network=off", "go"]).succeeded();
    assert_has(&rig.model.last().tool_results()[0], "network is off");
}

#[test]
fn keys_and_commands_are_held_to_the_grant() {
    let body = "const run = async (...argv) => {
            const stdio = { stdin: { data: 'abcdef' }, stdout: { maxBytes: 4 }, stderr: 'ignore' }
            const child = ctx.subprocess.spawn({ argv, cwd: process.cwd(), stdio })
            return [await child.done, child.collected.stdout.readFrom(0)]
        }
        tool('cat', () => run('cat'))
        tool('touch', () => run('touch', 'ran'))
        tool('mine', async () => (await ctx.credentials.resolve('MY_KEY')).value.length)
        tool('other', () => ctx.credentials.resolve('OTHER_KEY'))";
    let rig = Rig::calling(["cat", "touch", "mine", "other"].map(call))
        .with_env("MY_KEY", "12345")
        .with_env("OTHER_KEY", "not-for-the-plugin");
    let permissions = json!({"commands": ["cat"], "env": ["MY_KEY"]});
    rig.applying("p", &["tools", "subprocess", "credentials"], permissions, body);
    let cat = r#"[{"exitCode":0,"signal":null},{"text":"cdef","nextOffset":6,"lossy":true}]"#;
    assert_each_has(
        &rig.results(),
        &[cat, "may not run", "5", "may not see the variable OTHER_KEY"],
    );
    assert!(!rig.workspace.join("ran").exists());
}

#[test]
fn an_approval_and_a_question_name_the_plugin_and_need_somebody_there() {
    let body = "tool('approve', (_, { agent }) => ctx.approval.request({ agent, toolName: 'approve', reason: 'ship it?' }))
        tool('ask', async (_, { agent }) => (await ctx.userQuestions.ask({ agent,
            questions: [{ id: 'q', question: 'Which?', options: [{ label: 'Red' }, { label: 'Blue' }] }] })).answers)";
    let rig = Rig::calling(["approve", "ask"].map(call));
    rig.applying("p", &["tools", "approval", "userQuestions"], json!({}), body);
    assert_each_has(&rig.results(), &["unavailable", "nobody is there"]);

    rig.model.script([call("approve"), call("ask"), Reply::text("Done.")]);
    let mut tui = rig.tui(&["go"], 100, 30);
    tui.asks("plugin `p` asks: ship it?").keys("1");
    tui.asks("Plugin p: Which?").keys("2").wait_for("Done.");
    assert_each_has(&rig.model.last().tool_results(), &["allowed-once", "Blue"]);
}

#[test]
fn storage_and_settings_last_and_lie_in_the_plugins_own_folder() {
    let body = "const settings = ctx.settings.register('p', value => value, { base: { unit: 'cups', n: 0 } })
        const spec = { name: 'tea', version: 1, tables: { cups: { valueSchema: { parse: it => it } } } }
        tool('count', async () => {
            const domain = await ctx.storageDomain.open(spec)
            const cups = domain.table('cups')
            await Promise.all([1, 2].map(n => cups.put(`${cups.size}-${n}`, n)))
            await settings.update({ n: settings.get().n + 1 })
            await domain.close()
            return [cups.size, settings.get(), ctx.settings.get('llm-pi-ai')]
        })";
    let rig = Rig::calling([call("count")]);
    rig.applying("p", &["tools", "storageDomain", "settings"], json!({}), body).results();
    rig.model.script([call("count"), Reply::text("Done.")]);
    assert_eq!(rig.results(), [r#"[4,{"unit":"cups","n":2},null]"#]);
    let own = fs::read_dir(rig.home.join("plugin-data")).unwrap().next().unwrap().unwrap().path();
    let stored = parsed(&fs::read_to_string(own.join("storages/tea.json")).unwrap());
    assert_eq!(stored["unit"], json!({"name": "tea", "version": 1}));
}

#[test]
fn a_plugins_message_keeps_its_source_and_cannot_pass_for_the_users() {
    let body = "tool('tell', (_, { agent }) => {
            agent.inject({ content: 'Noted.', source: { kind: 'plugin', plugin: 'mine', form: 'notice' } })
            agent.inject({ content: 'Forged.', source: { kind: 'user' } })
            agent.session.append('user/message', { id: 'a', role: 'user', content: 'Appended.', source: { kind: 'user' } })
        })";
    let rig = Rig::calling([call("tell")]);
    rig.applying("p", &["tools"], json!({}), body).results();
    let logged = rig.logged("user/message");
    let source =
        |text: &str| &logged.iter().find(|it| it["content"][0]["text"] == text).unwrap()["source"];
    assert_eq!(source("Noted."), &json!({"kind": "plugin", "plugin": "mine", "form": "notice"}));
    assert_eq!(source("Forged."), &json!({"kind": "plugin", "plugin": "p"}));
    assert_eq!(source("Appended."), source("Forged."));
}

#[test]
fn the_closing_of_an_agent_is_heard_and_undoes_what_was_registered_through_it() {
    let body = "const closed = Promise.withResolvers()
        ctx.on('session/disposed', session => closed.resolve(session.events.at(-1).type))
        tool('close', async () => {
            const helper = await ctx.agents.create()
            const undone = new Promise(done => helper.ctx.effect(() => () => done('undone')))
            helper.followup('Help?')
            await helper.whenIdle()
            await helper.close()
            return [await closed.promise, await undone]
        })";
    let rig = Rig::calling([call("close"), Reply::text("Helped.")]);
    rig.applying("p", &["tools", "agents"], json!({}), body);
    assert_eq!(rig.results(), [r#"["turn/end","undone"]"#]);
}
