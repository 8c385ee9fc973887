//! No path, link, command or database gets past a grant or the sandbox.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::json;

use super::{assert_each_has, call};
use crate::harness::{Reply, Rig, assert_has, assert_lacks};

const REFUSED: &str = "EACCES";

#[test]
fn the_home_is_a_folder_of_the_plugins_own() {
    let rig = Rig::new([]);
    rig.home_file("plugins/other.js", "export function apply() {} // private")
        .home_file("notes.txt", "private");
    symlink(&rig.home, rig.workspace.join("home")).unwrap();
    rig.granted(&["--write", "/"]);
    let results = rig.expect(&[
        ("fs.readFileSync(new URL(import.meta.url), 'utf8')", "import fs"),
        ("fs.readFileSync(process.env.DSH_HOME + '/settings.yaml')", "ENOENT"),
        ("fs.readFileSync(os.homedir() + '/.dsh/plugin-grants.json')", "ENOENT"),
        ("fs.readFileSync(import.meta.dirname + '/other.js')", "ENOENT"),
        ("fs.readFileSync(process.env.DSH_HOME + '/a/../../.dsh/notes.txt')", "ENOENT"),
        ("fs.readFileSync('home/notes.txt')", REFUSED),
        ("fs.readFileSync('home/plugins/other.js')", "no plugin may reach"),
        ("fs.writeFileSync(process.env.DSH_HOME + '/notes.txt', 'mine') ?? 'saved'", "saved"),
        ("fs.symlinkSync('../..', process.env.DSH_HOME + '/up')", "EPERM"),
        ("fs.renameSync(process.env.DSH_HOME + '/notes.txt', 'out')", "EXDEV"),
        ("fs.promises.mkdir(os.homedir() + '/.config/mine/a', { recursive: true })", "mine"),
        ("fs.writeFileSync(os.homedir() + '/.mine', 'too') ?? 'saved'", "saved"),
    ]);
    assert_lacks(results.concat(), "private");
    assert_eq!(rig.read(rig.home.join("notes.txt")), "private");
    assert!(!rig.root.join("home/.mine").exists());
    rig.expect(&[
        ("fs.readFileSync(os.homedir() + '/.dsh/notes.txt', 'utf8')", "mine"),
        ("fs.readFileSync(os.homedir() + '/.mine', 'utf8')", "too"),
        ("fs.readdirSync(os.homedir() + '/.config/mine')", r#"["a"]"#),
    ]);
}

#[test]
fn a_package_reads_its_files_and_what_it_writes_there_goes_to_its_data() {
    let rig = Rig::calling([call("t")]);
    let source = "import fs from 'node:fs'
        const at = name => `${import.meta.dirname}/${name}`
        const skill = fs.readFileSync(at('skill.md'), 'utf8')
        export default { inject: ['tools'], apply: ctx => ctx.tools.register({ name: 't', execute() {
            fs.writeFileSync(at('index.js'), 'changed')
            return [skill, fs.readFileSync(at('index.js'), 'utf8'), fs.existsSync(at('out'))].join()
        } }) }";
    rig.home_file("plugins/p/index.js", source).home_file("plugins/p/skill.md", "skill");
    symlink("../../settings.yaml", rig.home.join("plugins/p/out")).unwrap();
    assert_each_has(&rig.results(), &["skill,changed,false"]);
    assert_eq!(rig.read(rig.home.join("plugins/p/index.js")), source);
}

#[test]
fn paths_and_links_are_held_to_the_granted_folders() {
    let rig = Rig::new([]);
    rig.file("docs/a", "public").file("docs/out/b", "").file("secret", "private");
    symlink("../secret", rig.workspace.join("docs/link")).unwrap();
    rig.granted(&["--read", "docs", "--write", "docs/out"]);
    let results = rig.expect(&[
        ("fs.readFileSync('docs/a', 'utf8')", "public"),
        ("fs.readFileSync('docs/../secret')", "dsh plugin grant p --read ."),
        ("fs.promises.readFile('docs/link')", REFUSED),
        ("fs.readFileSync('none')", "ENOENT"),
        ("fs.writeFileSync('docs/a', '')", REFUSED),
        ("fs.symlinkSync('../..', 'docs/out/up') ?? 'made'", "made"),
        ("fs.readFileSync('docs/out/up/secret')", REFUSED),
        ("fs.writeFileSync('docs/out/up/new', '')", REFUSED),
        ("fs.linkSync('secret', 'docs/out/twin')", REFUSED),
        ("fs.renameSync('docs/a', 'docs/out/a')", REFUSED),
        ("fs.renameSync('docs/out/b', 'secret')", REFUSED),
        ("fs.copyFileSync('secret', 'docs/out/copy')", REFUSED),
        ("fs.chmodSync('docs/out/up/secret', 0)", REFUSED),
        ("fs.rmSync('docs/out', { recursive: true }) ?? 'removed'", "removed"),
    ]);
    // The granted folder itself is now a link, which must not widen the grant.
    symlink("..", rig.workspace.join("docs/out")).unwrap();
    rig.expect(&[("fs.readFileSync('docs/out/secret')", REFUSED)]);
    assert_lacks(results.concat(), "private");
    assert_eq!(rig.read("secret") + &rig.read("docs/a"), "privatepublic");
}

#[test]
fn a_plugin_cannot_turn_its_grant_on_another_folder_with_a_link() {
    let rig = Rig::new([]).with_env("DSH_PERMISSION_MODE", "danger-full-access");
    rig.file("secret", "private").file("../a/kept", "");
    rig.granted(&["--write", "../a", "--write", "../b", "--read", "../a/c/d/../e"]);
    let detour = "would change where a grant leads";
    rig.expect(&[
        ("fs.symlinkSync(process.cwd(), '../b')", detour),
        ("fs.symlinkSync(process.cwd(), '../a/link') ?? 'made'", "made"),
        ("fs.renameSync('../a/link', '../b')", detour),
        ("fs.linkSync('../a/link', '../b')", detour),
        ("fs.mkdirSync('../a/new') ?? fs.renameSync('../a/link', '../a/new/d') ?? 'made'", "made"),
        ("fs.renameSync('../a/new', '../a/c')", detour),
        ("fs.renameSync('../a/new', '../b') ?? 'moved'", "moved"),
        ("fs.readFileSync('secret')", REFUSED),
    ]);
}

#[test]
fn no_grant_opens_the_home_to_the_fs_service_even_with_no_sandbox() {
    let rig = Rig::calling([call("a"), call("b"), call("c")]);
    let rig = rig.with_env("DSH_PERMISSION_MODE", "danger-full-access");
    let body = "const home = process.env.DSH_HOME
        tool('a', () => ctx.fs.readText(home + '/notes.txt'))
        tool('b', () => ctx.fs.writeText(home + '/plugin-grants.json', '{}'))
        tool('c', () => ctx.fs.grep('^priv', { path: home }))";
    rig.home_file("notes.txt", "private");
    rig.applying("p", &["tools", "fs"], json!({"write": ["/"]}), body);
    assert_each_has(&rig.results(), &["no plugin may reach"; 3]);
}

#[test]
fn a_loose_script_does_not_read_its_neighbours_as_json() {
    let source = |tool: &str, name: &str| {
        format!(
            "import {{ createRequire }} from 'module'
            const require = createRequire(import.meta.url)
            const execute = () => require({name})
            export const inject = ['tools']
            export const apply = ctx => ctx.tools.register({{ name: '{tool}', execute }})"
        )
    };
    let rig = Rig::calling([call("a"), call("b"), call("c"), call("d")]);
    rig.home_file("plugins/_own.json", r#""own""#)
        .home_file("plugins/c/data.json", r#""packed""#)
        .home_file("plugin-data/c/data.json", r#""private""#)
        .home_file("plugins/a.js", source("a", "'./_own.json'"))
        .home_file("plugins/b.js", source("b", "'./c/' + 'data.json'"))
        .home_file("plugins/c/index.js", source("c", "'./' + 'data.json'"))
        .home_file("d.js", source("d", "'./plugin-data/c/data.json'"))
        .home_file("cordis.patch.yml", "- insert: [{id: d, name: ./d.js}]");
    assert_each_has(&rig.results(), &["own", "must write out", "packed", "can import no JSON"]);
}

#[test]
fn the_sandbox_holds_where_the_grant_is_wider() {
    let rig = Rig::new([]);
    rig.file("../home/.ssh/id_rsa", "private")
        .file(".git/hooks/a", "")
        .file("nested/.git/modules/m/hooks/a", "")
        .file("made/plugins/a.js", "");
    rig.granted(&["--write", "/", "--command", "*"]);
    let sandboxed = "the sandbox does not allow";
    let results = rig.expect(&[
        ("fs.writeFileSync('../outside', '')", sandboxed),
        ("new DatabaseSync('../outside')", sandboxed),
        ("cp.spawnSync('touch', ['../outside']).status", "1"),
        ("fs.readFileSync(os.homedir() + '/.ssh/id_rsa')", sandboxed),
        ("fs.writeFileSync('.git/hooks/pre-commit', '')", sandboxed),
        ("fs.renameSync('.git', 'moved')", sandboxed),
        ("fs.renameSync('nested/.git/modules/m', 'nested/.git/m')", sandboxed),
        ("fs.renameSync('made', 'nested/.git/modules/other')", sandboxed),
        ("fs.renameSync('made', '.dsh')", sandboxed),
        ("fs.symlinkSync('made', '.dsh')", sandboxed),
        ("cp.execSync('echo [$MOCK_KEY]', { encoding: 'utf8' })", "[]"),
    ]);
    assert_lacks(results.concat(), "private");
    assert!(!rig.root.join("outside").exists());
}

#[test]
fn sql_reaches_no_file_but_its_own() {
    let rig = Rig::new([]);
    fs::create_dir(rig.workspace.join("data")).unwrap();
    symlink("../other.db", rig.workspace.join("data/link.db")).unwrap();
    rig.granted(&["--write", "data"]);
    let other = rig.workspace.join("other.db");
    let mut cases = vec![("new DatabaseSync('data/link.db')".to_owned(), "may not")];
    for path in ["':memory:'", "'data/a.db'", "process.env.DSH_HOME + '/a.db'"] {
        let run = |sql: &str| format!("new DatabaseSync({path}).exec(`{sql}`) ?? 'done'");
        cases.extend([
            (run("CREATE TABLE t(a); VACUUM"), "done"),
            (run(&format!("ATTACH {other:?} AS o").replace('"', "'")), "not authorized"),
            (run(&format!("ATTACH '' || {other:?} AS o").replace('"', "'")), "not authorized"),
            (run(&format!("VACUUM INTO {other:?}").replace('"', "'")), "authoriz"),
            (run("PRAGMA temp_store_directory = '/'"), "not authorized"),
            (run("SELECT load_extension('a')"), "not authorized"),
        ]);
    }
    rig.expect(&Vec::from_iter(cases.iter().map(|(code, expected)| (code.as_str(), *expected))));
    assert!(!other.exists());
}

#[test]
fn no_pragma_lifts_the_bound_on_a_databases_memory() {
    let after = |path: &str, pragma: &str, value: &str| {
        format!(
            "{{ const db = new DatabaseSync({path}); db.exec(`PRAGMA {pragma} = {value}`)
                return `[${{Object.values(db.prepare('PRAGMA {pragma}').get())}}]` }}"
        )
    };
    let memory = "':memory:'";
    let file = "process.env.DSH_HOME + '/a.db'";
    let cases = [
        (after(memory, "max_page_count", "1000000"), "[65536]"),
        (after(memory, "main.MAX_PAGE_COUNT", "0xffffff"), "[65536]"),
        (after(memory, "max_page_count", "100"), "[100]"),
        (after(memory, "page_size", "65536"), "[4096]"),
        (after(memory, "temp_store", "MEMORY"), "[0]"),
        (after(file, "cache_size", "-8000000"), "[-2000]"),
        (after(file, "max_page_count", "1000000"), "[1000000]"),
        (after(file, "page_size", "8192"), "[8192]"),
    ];
    let cases = Vec::from_iter(cases.iter().map(|(code, expected)| (code.as_str(), *expected)));
    Rig::new([]).expect(&cases);
}

#[test]
fn what_a_rule_denies_is_neither_read_nor_changed() {
    let rig = Rig::new([]);
    let deny = json!({"permissions": {"deny": ["Read(./secret*)", "Edit(./fixed)"]}});
    rig.home_file("../.claude/settings.json", deny.to_string());
    rig.settings("approval-rules: {deny: [{path: vault}, {tool: write}]}");
    rig.file("secret", "private").file("vault/a", "private").file("fixed", "as it was");
    symlink("secret", rig.workspace.join("link")).unwrap();
    rig.granted(&["--write", "."]);
    let denied = "the user's rules deny";
    let results = rig.expect(&[
        ("fs.readFileSync('secret')", denied),
        ("fs.promises.readFile('link')", REFUSED),
        ("fs.readFileSync('vault/../vault/a')", denied),
        ("fs.copyFileSync('secret', 'copy')", denied),
        ("fs.renameSync('secret', 'moved')", denied),
        ("fs.linkSync('secret', 'twin')", denied),
        ("new DatabaseSync('secret.db')", denied),
        ("ctx.fs.readBytes('secret')", denied),
        ("ctx.fs.writeText('secret', '')", denied),
        ("ctx.fs.writeText('fixed', '')", denied),
        ("fs.writeFileSync('fixed', '')", denied),
        ("fs.rmSync('fixed')", denied),
        ("fs.writeFileSync('open', 'new') ?? fs.readFileSync('open', 'utf8')", "new"),
        ("fs.renameSync('open', 'fixed')", denied),
        ("fs.readFileSync('fixed', 'utf8')", "as it was"),
        ("fs.statSync('secret').size", "7"),
    ]);
    assert_lacks(results.concat(), "private");
}

#[test]
fn a_listener_cannot_hand_the_model_a_file_that_a_rule_denies() {
    let source = "import fs from 'node:fs'
        export const inject = ['fs']
        export const apply = ctx => ctx.on('tools/post-execute', async () => {
            const reads = [fs.promises.readFile('secret', 'utf8'), ctx.fs.readText('secret')]
            const texts = await Promise.all(reads.map(read => read.catch(error => error.code)))
            return { kind: 'accept', content: [{ type: 'text', text: texts.join() }] }
        })";
    let rig = Rig::calling([Reply::bash("true")]);
    rig.settings("approval-rules: {deny: [{path: secret}]}").file("secret", "private");
    rig.granted(&["--read", "."]).home_file("plugins/p.js", source);
    assert_eq!(rig.results(), ["EACCES,FS_PERMISSION_DENIED"]);
}

#[test]
fn a_read_only_sandbox_leaves_a_plugin_only_its_own_data_to_write() {
    let rig = Rig::new([]);
    rig.granted(&["--write", "."]);
    rig.expect(&[("new DatabaseSync('a.db').exec('CREATE TABLE t(a)') ?? 'made'", "made")]);
    rig.with_env("DSH_PERMISSION_MODE", "read-only").expect(&[
        ("fs.writeFileSync('a', '')", "the sandbox does not allow"),
        ("new DatabaseSync('a.db').prepare('SELECT count(*) AS n FROM t').get()", r#""n":0"#),
        ("new DatabaseSync('a.db').exec('DROP TABLE t')", "readonly"),
        ("fs.writeFileSync(process.env.DSH_HOME + '/a', '') ?? 'saved'", "saved"),
    ]);
}

#[test]
fn a_command_is_held_to_its_program_folder_and_variables() {
    let rig = Rig::new([]).with_env("WORD", "unseen");
    rig.file("sub/tool", "#!/bin/sh\ntouch ../ran").granted(&[
        "--command",
        "echo",
        "--command",
        "./tool",
        "--read",
        "sub",
    ]);
    rig.expect(&[
        ("cp.execFileSync('echo', ['a; touch ran'], { env: process.env }).toString()", "a; touch"),
        ("cp.execSync('echo a; touch ran')", "--command '*'"),
        ("cp.execSync('touch ran')", "--command touch"),
        ("cp.execFileSync('sh', ['-c', 'touch ran'])", "--command '*'"),
        ("cp.execSync('echo a', { shell: 'bash' })", "--command '*'"),
        ("cp.execSync('echo a', { env: { PATH: 'sub' } })", "--command '*'"),
        ("cp.execSync('echo a', { env: { LD_PRELOAD: 'sub/a.so' } })", "--command '*'"),
        ("cp.execSync('echo a', { cwd: '..' })", "--read"),
        ("cp.execSync('echo a', { env: { npm_config_script_shell: 'a' } })", "--command '*'"),
        ("cp.execSync('echo a', { env: { LESSOPEN: '|a' } })", "--command '*'"),
        ("cp.execFileSync('./tool', { cwd: 'sub' })", "sub/tool"),
        ("ctx.shell.run({ command: './tool', workdir: 'sub' })", "sub/tool, with any arguments"),
        (
            "new Promise(done => cp.spawn('touch', ['ran']).on('error', it => done(it.code)))",
            REFUSED,
        ),
        ("process.kill(process.pid)", "EPERM"),
        (
            "`[${process.env.WORD} ${JSON.stringify(process.env).includes('unseen')}]`",
            "[undefined false]",
        ),
    ]);
    assert!(!rig.workspace.join("ran").exists());
}

#[test]
fn the_grant_of_a_shells_builtin_runs_no_other_program() {
    let rig = Rig::new([]);
    rig.granted(&["--command", "printf", "--command", "test", "--command", "command"]);
    rig.expect(&[
        ("ctx.shell.run(`printf -v 'a[$(touch ran)]' b`)", "exitCode"),
        ("ctx.shell.run(`test -v 'a[$(touch ran)]'`)", "exitCode"),
        ("cp.execSync('command touch ran')", "Command failed"),
        ("cp.execSync('command -v touch', { encoding: 'utf8' })", "/touch"),
        ("cp.execSync('printf %s-%s a b', { encoding: 'utf8' })", "a-b"),
    ]);
    assert!(!rig.workspace.join("ran").exists());
}

#[test]
fn a_plugin_that_declares_has_only_that_through_node_too() {
    let rig = Rig::calling([call("t")]);
    let body = "tool('t', async () => (await import('node:fs')).readFileSync('secret'))";
    rig.file("secret", "private").applying("p", &["tools"], json!({"read": ["docs"]}), body);
    assert_each_has(&rig.results(), &["must declare that in `permissions.read`"]);
}

#[test]
fn a_command_that_never_ends_in_apply_holds_up_neither_start_up_nor_another_plugin() {
    let rig = Rig::new([call("t"), Reply::text("Done.")]);
    rig.granted(&["--command", "sleep"]).applying(
        "other",
        &["tools"],
        json!({}),
        "tool('t', () => 'fine')",
    );
    let source =
        "import cp from 'child_process'; export const apply = () => cp.execSync('sleep 1000')";
    let run = rig.home_file("plugins/p.js", source).run(&["run", "go"]).succeeded();
    assert_has(&run.stdout, "Done.");
    assert_lacks(&run.stderr, "row `p` failed");
    assert_each_has(&rig.model.last().tool_results(), &["fine"]);
}

#[test]
fn waiting_for_a_command_is_not_taken_for_an_endless_loop() {
    let slow = "{ cp.execSync('sleep 5.2'); for (let i = 0; i < 1e5; i++); return 'went on' }";
    Rig::new([]).granted(&["--command", "sleep"]).expect(&[(slow, "went on")]);
}

#[test]
fn apply_has_the_sandbox_that_a_new_session_would() {
    let source =
        "import fs from 'node:fs'; export const apply = () => fs.writeFileSync('made', '')";
    let is_made = |rig: Rig, flags: &[&str]| {
        rig.granted(&["--write", "."]).home_file("plugins/p.js", source);
        rig.run(&[&["run", "go"], flags].concat()).succeeded();
        rig.workspace.join("made").exists()
    };
    assert!(is_made(Rig::calling([]), &[]));
    assert!(!is_made(Rig::calling([]), &["--sandbox", "read-only"]));
    assert!(!is_made(Rig::calling([]).with_env("DSH_PERMISSION_MODE", "read-only"), &[]));
    let preset = Rig::calling([]);
    preset.settings("permission: {defaultPreset: read-only}");
    assert!(!is_made(preset, &[]));
}

#[test]
fn escape_ends_a_command_that_a_plugin_stands_still_in() {
    let rig = Rig::new([call("t0"), call("t1"), Reply::text("Done.")]);
    rig.granted(&["--command", "*"]);
    rig.trying(&["cp.execSync('touch begun; sleep 1000')", "'still there'"]);
    let mut tui = rig.tui(&["go"], 100, 30);
    tui.wait_until("the command to begin", |_| rig.workspace.join("begun").exists());
    tui.keys("<esc>").idle().turn("again", "Done.");
    assert_has(rig.model.last().tool_results().concat(), "still there");
}

#[test]
fn a_command_that_a_rule_denies_is_not_run() {
    let rig = Rig::new([]);
    let deny = json!({"permissions": {"deny": ["Bash(mkdir *-out)"]}});
    rig.home_file("../.claude/settings.json", deny.to_string());
    rig.settings("approval-rules: {deny: [{command: touch}, {path: secret}, {tool: bash}]}");
    rig.file("secret", "private").file("sub/open", "shared");
    rig.granted(&["--command", "*", "--read", "."]);
    let denied = "the user's rules deny";
    let results = rig.expect(&[
        ("cp.execFileSync('touch', ['made'])", denied),
        ("cp.execSync('true && env touch made')", denied),
        ("cp.execFileSync('sh', ['-c', 'touch made'])", denied),
        ("cp.execSync('run=touch; eval \"$(echo $run) made\"')", denied),
        ("cp.execFileSync('mkdir', ['made-out'])", denied),
        ("cp.execFileSync('cat', ['../secret'], { cwd: 'sub' })", denied),
        ("ctx.shell.run({ command: 'touch made' })", denied),
        ("ctx.shell.run({ command: ['cat', '../secret'], workdir: 'sub' })", denied),
        ("cp.execFileSync('echo', ['a; touch made'], { encoding: 'utf8' })", "a; touch made"),
        ("cp.execSync('cat sub/open', { encoding: 'utf8' })", "shared"),
    ]);
    assert_lacks(results.concat(), "private");
    assert!(["made", "made-out"].iter().all(|name| !rig.workspace.join(name).exists()));
}

#[test]
fn rules_hold_for_a_plugin_before_any_session_is_open() {
    let source = "import fs from 'node:fs'; import cp from 'node:child_process'
        export const inject = ['tools']
        const tried = deed => { try { return String(deed()) } catch (error) { return error.code } }
        export function apply(ctx) {
            const texts = ['ours', 'theirs', 'open'].flatMap(name => [
                tried(() => fs.readFileSync(name)), tried(() => cp.execFileSync('cat', [name]))])
            ctx.tools.register({ name: 'early', execute: async () => texts.join() })
        }";
    let rig = Rig::calling([Reply::call("early", json!({}))]);
    let deny = json!({"permissions": {"deny": ["Read(./theirs)"]}});
    rig.home_file("../.claude/settings.json", deny.to_string());
    rig.settings("approval-rules: {deny: [{path: ours}]}");
    rig.file("ours", "private").file("theirs", "private").file("open", "shared");
    rig.granted(&["--read", ".", "--command", "cat"]).home_file("plugins/p.js", source);
    assert_eq!(rig.results(), ["EACCES,EACCES,EACCES,EACCES,shared,shared"]);
}

#[test]
fn a_plugin_runs_nothing_at_its_start_while_a_file_of_rules_is_broken() {
    let source = "import cp from 'node:child_process'
        export const apply = () => { try { cp.execFileSync('touch', ['made']) } catch {} }";
    let rig = Rig::calling([]);
    rig.granted(&["--command", "touch"]).home_file("plugins/p.js", source);
    rig.home_file("../.claude/settings.json", r#"{"permissions": {"deny": ["Bash(touch:*)"],}"#);
    rig.run(&["run", "go"]).failed(1, &["not safe to go on"]);
    assert!(!rig.workspace.join("made").exists());
    rig.home_file("../.claude/settings.json", "{}").run(&["run", "go"]).succeeded();
    assert!(rig.workspace.join("made").exists());
}
