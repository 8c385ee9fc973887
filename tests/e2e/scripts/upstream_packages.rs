//! Upstream's helper packages, which are built in.

use super::call;
use crate::harness::Rig;

/// What the tool gives, in a plugin that starts with `head`.
fn evaluated(head: &str, expression: &str) -> String {
    let source = format!(
        "{head}
        export const inject = ['tools']
        export const apply = ctx => ctx.tools.register({{ name: 't', execute: async () => ({expression}) }})"
    );
    Rig::calling([call("t")]).plugin("p", &source).results().remove(0)
}

#[test]
fn schemastery_checks_fills_and_can_be_looked_into() {
    let head = "import z from '@deepseek-ai/schemastery'
        const schema = z.intersect([
            z.object({ list: z.array(String).default(['a']), when: z.date(), flags: z.bitset({ x: 1, y: 4 }) }),
            z.object({ loose: z.number().loose().default(3), name: z.string().description('Its name').i18n({}) }),
        ])
        const objection = run => { try { run() } catch (error) { return error instanceof z.ValidationError && error.message } }
        schema({}).list.push('spoilt')";
    let expression = "[schema({ when: '2020-01-02', flags: ['y'], loose: 'no' }),
        schema.list[1].dict.name.meta.description, objection(() => schema({ list: [1] }))]";
    let filled = r#"{"when":"2020-01-02T00:00:00.000Z","flags":4,"loose":3,"list":["a"]}"#;
    let expected = format!(r#"[{filled},"Its name","config.list[0] must be text"]"#);
    assert_eq!(evaluated(head, expression), expected);
}

#[test]
fn a_deadline_a_lock_and_an_atomic_write_work_in_the_plugins_home() {
    let head = "import { readFileSync } from 'node:fs'
        import { withFileLock, writeFileAtomic } from '@deepseek-ai/dsh-atomic-write'
        import { dshHomePath } from '@deepseek-ai/dsh-home-paths'
        import { deadline, timeoutOf } from '@deepseek-ai/dsh-timeout'
        import '@deepseek-ai/dsh-commands'
        const file = dshHomePath('mine', 'count')
        const write = text => writeFileAtomic(file, text, { mode: 0o600 })
        const add = () => withFileLock(file, () => write(readFileSync(file, 'utf8') + '+'))
        async function run() {
            await write('')
            await Promise.all([add(), add()])
            const { signal } = deadline(undefined, 1, 'LATE')
            await new Promise(done => signal.addEventListener('abort', done))
            return readFileSync(file, 'utf8') + timeoutOf(signal, 'LATE').timeoutMs
        }";
    assert_eq!(evaluated(head, "run()"), "++1");
}

#[test]
fn standard_decorators_apply_to_methods_and_classes() {
    let head = "import { Remote } from '@deepseek-ai/dsh-typert-protocol'
        const loud = (method, { name }) => function () { return `${name}: ${method.call(this)}!` }
        const marked = (kind, { name }) => { kind.mark = name }
        @marked class Greeter { @Remote('hello') @loud greet() { return 'hi' } }";
    assert_eq!(evaluated(head, "`${Greeter.mark} ${new Greeter().greet()}`"), "Greeter greet: hi!");
}
