//! Services that plugins provide and inject, and the shapes in which upstream writes them.

use serde_json::json;

use super::{assert_each_has, call};
use crate::harness::{Reply, Rig, assert_has};

#[test]
fn one_plugin_waits_for_calls_and_hears_another() {
    let provider = "import { Service, type Context } from '@deepseek-ai/cordis'
        import { start } from './_lib/start.js'
        import twice from 'twice'
        export default class Counter extends Service {
            unit = 'clicks'
            private count = start
            constructor(ctx: Context) {
                super(ctx, 'counter')
                ctx.on('counter/ask', () => this.count)
                ctx.on('counter/reset', () => { this.count = 0 })
            }
            add(more: number) { return this.count += twice(more) }
            async slowly(fails: boolean) {
                await new Promise(done => setTimeout(done, 5))
                if (fails) throw new Error('late')
                return this.count
            }
            never() { return new Promise(() => {}) }
        }";
    let consumer = "ctx.plugin({ inject: ['tools'], apply(inner, { name }) {
            inner.tools.register({ name, execute: () => `${ctx.counter.add(1)} ${ctx.counter.unit}` })
        } }, { name: 'add' })
        tool('ask', async () => { ctx.emit('counter/reset'); return `is ${await ctx.serial('counter/ask')}` })
        tool('slow', () => ctx.counter.slowly(false).then(count => `still ${count + ctx.counter.count}`))
        tool('late', () => ctx.counter.slowly(true))
        tool('never', () => ctx.counter.never())
        tool('wrong', () => ctx.counter.subtract())";
    let rig = Rig::calling(["add", "ask", "slow", "late", "never", "wrong"].map(call));
    rig.home_file("plugins/_lib/start.ts", "\u{feff}export const start: number = 40\r\n");
    rig.home_file(
        "plugins/node_modules/twice/package.json",
        r#"{"exports": {"import": "./a.js"}}"#,
    );
    rig.home_file("plugins/node_modules/twice/a.js", "export default n => 2 * n");
    rig.applying("consumer", &["counter", "tools"], json!({}), consumer)
        .plugin("provider", provider);
    let late = "`counter.slowly` of plugin `provider` failed: late";
    let expected = ["42 clicks", "is 0", "still 0", late, "never settles", "not a function"];
    assert_each_has(&rig.results(), &expected);
}

#[test]
fn services_that_wait_for_each_other_end_in_an_error() {
    let rig = Rig::calling(["circle", "fine"].map(call));
    let a = "ctx.provide('a', { ping() {} })
        tool('circle', () => ctx.get('b').ping())
        tool('fine', () => ctx.get('b').fine())";
    let b = "ctx.provide('b', { ping: () => ctx.a.ping(), fine: () => 'fine' })";
    rig.applying("a", &["tools"], json!({}), a).applying("b", &["a"], json!({}), b);
    assert_each_has(&rig.results(), &["does it call its caller?", "fine"]);
}

#[test]
fn a_script_is_a_model_adapter() {
    let adapter = "import { CallId, LlmAdapter, LlmError } from '@deepseek-ai/dsh-llm'
        let requests = 0
        class Parrot extends LlmAdapter {
            async listModels() { return [{ id: 'polly', contextWindow: 50000 }] }
            async *stream({ model, system, messages, tools }) {
                if (requests++ === 0) throw new LlmError('slow down', 'RATE_LIMIT')
                const [last] = messages.at(-1).content
                if (last.type === 'tool-result') {
                    const text = `${model} ${system.length > 0} ${tools[0].name} ${last.content[0].text}`
                    yield { type: 'block-end', index: 0, block: { type: 'text', text } }
                } else {
                    yield { type: 'text-delta', index: 0, text: 'Looking.' }
                    yield { type: 'block-start', index: 1, blockType: 'tool-call' }
                    const block = { type: 'tool-call', id: CallId('c'), name: 'bash', arguments: '{\"command\":\"echo hi\"}' }
                    yield { type: 'tool-call-delta', index: 1, id: block.id, name: 'bash', argumentsDelta: block.arguments }
                    yield { type: 'block-end', index: 1, block }
                }
                yield { type: 'usage', usage: { inputTokens: 7, outputTokens: 3 } }
                yield { type: 'finish', reason: { kind: 'stop' } }
            }
        }
        export default { inject: ['llm'], apply: ctx => ctx.llm.registerAdapter(['parrot'], new Parrot()) }";
    let rig = Rig::new([]);
    let run =
        rig.plugin("parrot", adapter).run(&["run", "--model", "parrot/polly", "go"]).succeeded();
    assert_eq!(run.stdout.trim(), "polly true bash hi");
    assert_eq!(rig.logged("llm/retry").len(), 1);
    assert_eq!(rig.logged("request/context")[0]["contextWindow"], 50000);
    assert_eq!(rig.logged("assistant/message")[0]["usage"]["inputTokens"], 7);
}

#[test]
fn a_list_of_models_that_comes_during_a_reply_does_not_cut_it() {
    let adapter = "let list
        const listed = new Promise(resolve => list = resolve)
        async function* stream() {
            yield { type: 'text-delta', index: 0, text: 'One, ' }
            list([{ id: 'polly', contextWindow: 50000 }])
            await new Promise(resolve => setTimeout(resolve, 0))
            yield { type: 'text-delta', index: 0, text: 'two.' }
            yield { type: 'finish', reason: { kind: 'stop' } }
        }
        const apply = ctx => ctx.llm.registerAdapter(['parrot'], { listModels: () => listed, stream })
        export default { inject: ['llm'], apply }";
    let rig = Rig::new([]);
    let run = rig.plugin("parrot", adapter).run(&["run", "--model", "parrot/polly", "go"]);
    assert_eq!(run.succeeded().stdout, "One, two.\n");
}

#[test]
fn a_plugin_asks_a_model_drives_an_agent_and_reads_its_session() {
    let body = "tool('ask', async () => (await ctx.llm.ask({ system: 'Be brief.', prompt: 'Aside?' })).text)
        tool('delegate', async () => {
            const helper = await ctx.agents.create()
            helper.followup('Help?')
            await helper.whenIdle()
            const answer = helper.session.messages().at(-1).content[0].text
            await helper.close()
            return `${answer} ${ctx.agents.list().length}`
        })
        tool('recall', async (_, { agent }) => {
            agent.session.append('my/note', { n: 1 })
            return ctx.sessions.get(agent.id).events.find(it => it.type === 'my/note').data
        })";
    let rig = Rig::calling([
        call("ask"),
        Reply::text("Aside."),
        call("delegate"),
        Reply::text("Helped."),
        call("recall"),
    ]);
    rig.applying("p", &["tools", "llm", "agents", "sessions"], json!({}), body);
    assert_eq!(rig.results(), ["Aside.", "Helped. 1", r#"{"n":1}"#]);
    assert_eq!(rig.model.request(1).contents("system"), ["Be brief."]);
}

#[test]
fn a_modes_plugin_comes_with_it_and_its_command_asks_and_starts_a_turn() {
    let source = "export default { inject: ['commands'], apply: ctx => ctx.commands.register({
        name: 'critique', description: 'Review a part',
        async handler({ agent, choose }) { agent.followup(`Review the ${await choose('Which?', ['code', 'docs'])}.`) },
    }) }";
    let rig = Rig::saying(["Reviewed."]);
    rig.home_file(".agent-presets/critic/agent.cordis.yml", "- { id: review, name: ./review.ts }");
    rig.home_file(".agent-presets/critic/review.ts", source);
    rig.open().keys("/critique<enter>").wait_for("there is no command /critique");

    let mut tui = rig.tui(&["--mode", "critic"], 80, 24);
    tui.idle().keys("/critique<enter>").shows("Which?").keys("<down><enter>").wait_for("Reviewed.");
    assert_has(rig.model.last().contents("user").concat(), "Review the docs.");
}
