//! What is taken for a secret, what is not, and how a mark finds its way back.

use std::sync::Arc;

use super::environment::Fate;
use super::*;
use crate::support::fuzz::{each_seed, soup};

fn knowing(settings: &str) -> Redactor {
    let redactor = Redactor::default();
    redactor.learn(secrets_in(settings));
    redactor
}

/// Without the digits of hashes, which say nothing here.
fn masked(redactor: &Redactor, text: &str) -> String {
    let hash = regex::Regex::new(r"_[0-9a-f]{4}\]").unwrap();
    hash.replace_all(&redactor.mask(text), "]").into_owned()
}

#[test]
fn a_variable_is_judged_by_whole_words_and_by_its_value() {
    let judge = |line: &str| {
        let (name, value) = line.split_once('=').unwrap();
        EnvironmentRules::default().judge(name, value)
    };
    let harmless = "MAX_TOKENS=512 TOKENIZERS_PARALLELISM=false KEYCLOAK_URL=http://sso PWD=/a \
        OLDPWD=/a MONKEY=bars COMPASS=north KEYMAP=us SSH_AUTH_SOCK=/s TOKEN_URL=https://a/token \
        PASSWORD_STORE_DIR=/p GIT_CONFIG_KEY_0=a.b SSH_KEY=~/.ssh/id USE_TOKEN=true SORT_KEY=name \
        GOOGLE_APPLICATION_CREDENTIALS=/a/b.json GIT_ASKPASS=x XAUTHORITY=/x GIT_AUTHOR_NAME=me \
        PRIMARY_KEY=id PASS_RATE=95 WEBHOOK_URL=http://a/hook CACHE_KEY=a1a1a1a1a1a1a1a1 \
        STRIPE_PUBLIC_KEY=pk_1 https_proxy=http://me:s3cret-pw@proxy PATH=/a/key:/b \
        DATABASE_URL=postgres://postgres:postgres@localhost/test";
    for line in harmless.split_whitespace() {
        assert_eq!(judge(line), Fate::Passed, "{line}");
    }
    let secret = "DB_PASS=x MYSQL_PWD=x PGPASSWORD=x GH_TOKEN=x api_key=x SSHPASS=x GITHUB_PAT=x \
        npm_config__authToken=x SECRET_KEY_BASE=x CACHE_PASSWORD=x OPENAI_API_KEY_2=x \
        COSMOS_PRIMARY_KEY=a1a1a1a1a1a1a1a1 TURBO_CACHE_TOKEN=x API_TOKENS=a1a1a1a1a1a1a1a1 \
        SLACK_WEBHOOK_URL=https://a.test/T1/a1a1a1a1a1a1a1a1 \
        ANYTHING=ghp_a1a1a1a1a1a1a1a1a1a1 CONNECTION=Server=db;Password=hunter22";
    for line in secret.split_whitespace() {
        assert_eq!(judge(line), Fate::Withheld, "{line}");
    }
    let blanked = Fate::Blanked("https://me:withheld@corp/simple".to_owned());
    assert_eq!(judge("PIP_INDEX_URL=https://me:pw@corp/simple"), blanked);
}

#[test]
fn a_secret_is_found_however_its_file_spells_it() {
    for text in [
        "\u{feff}A_KEY=the-value\r\n",
        "export A_KEY='the-value' # mine",
        "export A_KEY=the-value B=other",
        "A_KEY = the-value # mine",
        "# A_KEY=\"the-value\"",
        "set -gx A_KEY the-value",
        "//registry:4873/:_authToken=the-value",
        "npmAuthToken: the-value",
        r#"{"user": "me", "apiKey": "the-value", "keyFile": "x"}"#,
        "<server><id>a</id><password>the-value</password></server>",
        r#"<add key="ClearTextPassword" value="the-value" />"#,
        "machine a.test login me password the-value",
        r#""//registry/:_authToken" "the-value""#,
        "DSN=me:the-value@tcp(db:3306)/app",
        "index-url = https://me:the-value@a.test/simple",
    ] {
        let values: Vec<_> = secrets_in(text).into_iter().map(|secret| secret.value).collect();
        assert_eq!(values, ["the-value"], "{text}");
    }
    let references = ["A_KEY=$OTHER", "A_KEY=$(pass show a)", "token: ${TOKEN}", "A_KEY=<yours>"];
    let others = [
        "export A_KEY=`get-key`",
        "export A_KEY=$myKey",
        "A_KEY=${A_KEY:?unset}",
        "A_KEY= #mine",
        "TOKEN={",
    ];
    for text in
        references.into_iter().chain(others).chain(["A_KEY=", "PORT=80", "A_KEY=[secret:A_KEY]"])
    {
        assert!(secrets_in(text).is_empty(), "{text}");
    }
}

#[test]
fn a_secret_may_have_any_characters_items_and_lines() {
    for (text, expected) in [
        ("A_PASS='$uper1'", "$uper1"),
        ("A_PASS=<a1", "<a1"),
        ("A_PASS=/a1.b2", "/a1.b2"),
        ("DB=db://me:a1/b2+c3@host/x", "a1/b2+c3"),
        ("DB=db://me:a1{b2@host/x", "a1{b2"),
        ("REPO=https://a1a1a1a1a1a1a1a1a1a1@host/x.git", "a1a1a1a1a1a1a1a1a1a1"),
        ("REPO=https://a1a1a1a1a1a1a1a1a1a1:x-oauth-basic@host", "a1a1a1a1a1a1a1a1a1a1"),
        (r#"API_KEYS=["one", 'two']"#, "one two"),
        ("A_KEY=\"one\r\ntwo\"\r\nB=\"three\"", "one two"),
        ("A_KEY=\"one\nB=\"three\"", "one"),
        ("A_KEY=\"one\ntwo==\"\nB=\"three\"", "one two=="),
        ("A_KEY=\"\none\n\"\nB=\"three\"", "one"),
        ("A_PASS=[a1b2", "[a1b2"),
        ("A_PASS={a1b2 # mine", "{a1b2"),
        ("A_PASS=#a1b2", "#a1b2"),
        ("A_PASS=`a1b2`", "a1b2"),
        ("A_PASS='`a1b2'", "`a1b2"),
        ("A_PASS=$ecretWord", "$ecretWord"),
        ("A_PASS=${A_PASS:-a1b2}", "a1b2"),
        ("db.password=${DB_PASSWORD:a1b2}", "a1b2"),
        ("DB=${DB:-Server=db;Password=a1b2;}", "a1b2"),
        ("URL=${URL:-https://host/x?api_key=a1b2&c=d}", "a1b2"),
        ("DB=db://me:a1#b2/c3@host/x", "a1#b2/c3"),
    ] {
        let values: Vec<_> = secrets_in(text).into_iter().map(|secret| secret.value).collect();
        assert_eq!(values.join(" "), expected, "{text}");
        let redactor = knowing(text);
        let once = redactor.mask(text);
        assert_eq!(redactor.mask(&once), once);
    }
}

#[test]
fn a_value_is_masked_as_its_program_loads_it_too() {
    for (setting, loaded) in [
        (r#"A_PASS="q8Zr\$4kT0pL""#, "q8Zr$4kT0pL"),
        ("A_PASS=q8Zr4kT0pL#mine", "q8Zr4kT0pL"),
        ("API_KEYS=q8Zr4kT0pL,m2Xv7wJ5nB", "m2Xv7wJ5nB"),
        (r#"A_KEY="q8Zr4kT0pL\nm2Xv7wJ5nB""#, "m2Xv7wJ5nB"),
        ("DB=db://me:q8Zr%404kT0pL@host", "q8Zr@4kT0pL"),
    ] {
        let masked = knowing(setting).mask(loaded).into_owned();
        assert_eq!(first_mark(&masked), Some(masked.as_str()), "{setting}");
    }
}

#[test]
fn the_diff_of_a_env_file_that_has_gone_is_masked_and_the_next_diff_is_not() {
    let diff = |name: &str, [one, two]: [&str; 2]| {
        format!(
            "diff --git a/{name} b/{name}\n--- a/{name}\n+++ /dev/null\n@@ -1,3 +0,0 @@\n\
            -SMTP_PASS=\"{one}\"\r\n-PORT=80\n-api_key={two}\n"
        )
    };
    let code = diff("a.py", ["in a test", "os.getenv(name)"]);
    let history = diff("app/.env", ["abcd efgh", "Horse(Battery"]) + &code;
    let expected = diff("app/.env", ["[secret:SMTP_PASS]", "[secret:api_key]"]) + &code;
    assert_eq!(masked(&Redactor::default(), &history), expected);

    let edge = |word: &str| format!("-----{word} PRIVATE KEY-----");
    let with_lines = |first: &str, second: &str| {
        let key = format!("{}\n-{first}\n-{}", edge("BEGIN"), edge("END"));
        diff(".env", [&key, &format!("\"\n-{second}\n-\"")])
    };
    let history = with_lines(&"a1".repeat(20), "é and more");
    let expected = with_lines("[secret:PRIVATE_KEY]", "[secret:api_key]");
    assert_eq!(masked(&Redactor::default(), &history), expected);
}

#[test]
fn a_private_key_that_a_diff_adds_keeps_its_signs() {
    let added = |line: &str| {
        format!("@@\n+-----BEGIN PRIVATE KEY-----\n+{line}\n+-----END PRIVATE KEY-----\n")
    };
    let shown = masked(&Redactor::default(), &added(&"a1".repeat(20)));
    assert!(shown.contains("-----\n+[secret:PRIVATE_KEY") && !shown.contains("a1a1"), "{shown}");
}

#[test]
fn a_key_after_a_conflicts_signs_and_a_private_keys_short_last_line_are_masked() {
    let line = "a1".repeat(20);
    let pem =
        format!("-----BEGIN PRIVATE KEY-----\n{line}\nb2b2b2b2b2b=\n-----END PRIVATE KEY-----");
    let shown = masked(&Redactor::default(), &format!("{pem}\n++ghp_{}", "c3".repeat(18)));
    assert!(!shown.contains("b2b2b2") && !shown.contains("c3c3c3"), "{shown}");
}

#[test]
fn a_value_that_code_could_have_too_leaves_code_alone() {
    let redactor =
        knowing("SESSION_KEY=user_session\nJWT_SECRET=secret\nA_KEY=your-api-key-here-1");
    let code = "def load_user_session(): dict(JWT_SECRET=secret, a=request.user_session)";
    assert_eq!(redactor.mask(code), code);
    assert_eq!(redactor.mask("SESSION_KEY=user_session"), "SESSION_KEY=[secret:SESSION_KEY]");
    assert_eq!(redactor.mask("your-api-key-here-1"), "[secret:A_KEY]");
    assert_eq!(redactor.doubts(), ["your-api-key-here-1"]);
}

#[test]
fn what_a_cut_leaves_of_a_secret_is_masked() {
    let redactor = knowing("A_KEY=0123456789abcdefghij");
    let masked = redactor.mask("…6789abcdefghij, x0123456789abcde… [line cut] 23456789…");
    assert_eq!(masked, "…[secret:A_KEY], x[secret:A_KEY]… [line cut] 23456789…");
}

#[test]
fn a_copy_keeps_the_settings_and_their_syntax() {
    let npm = "@corp:registry=http://a/\r\n//a/:_authToken=abc\r\n";
    assert_eq!(masked_copy(npm).unwrap(), npm.replace("abc", "[secret:authToken]"));
    assert_eq!(masked_copy("npmAuthToken: abc\n").unwrap(), "npmAuthToken: withheld\n");
    assert_eq!(masked_copy("url = http://me:abc@a/").unwrap(), "url = http://me:withheld@a/");
    assert_eq!(masked_copy("registry=http://a/\n"), None);
}

#[test]
fn a_common_value_is_masked_only_beside_its_name() {
    let redactor = knowing(
        "DB_PASS=postgres\nDB_URL=postgres://app:postgres@db\nA_KEY=s3cr3t-one\nB_PASS=hunter7",
    );
    for (text, expected) in [
        ("DB_PASS=postgres", "DB_PASS=[secret:DB_PASS]"),
        ("{'DB_PASS': 'postgres'}", "{'DB_PASS': '[secret:DB_PASS]'}"),
        ("DB_URL=postgres://app:postgres@db", "DB_URL=postgres://app:[secret:DB_PASS]@db"),
        ("Settings(b_pass='hunter7')", "Settings(b_pass='[secret:B_PASS]')"),
        ("login -ps3cr3t-one", "login -p[secret:A_KEY]"),
    ] {
        assert_eq!(masked(&redactor, text), expected);
    }
    for text in [
        "import postgres",
        "f(db_pass='postgres')",
        "f(b_pass=hunter7)",
        "MY_DB_PASS=postgres",
        "DB_PASS = postgres.password",
    ] {
        assert_eq!(masked(&redactor, text), text);
    }
}

#[test]
fn keys_are_known_by_their_shape_and_ordinary_text_is_left_alone() {
    let filler = "a1".repeat(10);
    let edge = |word: &str| format!("-----{word} RSA PRIVATE KEY-----");
    let pem = |body: &str| format!("{}\n2: {body}\n{}", edge("BEGIN"), edge("END"));
    for (text, expected) in [
        (format!("密钥sk-{filler}。"), "密钥[secret:API_KEY]。".to_owned()),
        (format!(r#""a\nghp_{filler}""#), r#""a\n[secret:GITHUB_TOKEN]""#.to_owned()),
        (
            format!("Authorization: Bearer {filler}'"),
            "Authorization: Bearer [secret:TOKEN]'".into(),
        ),
        (format!("DB_PASSWORD=\"{filler}\""), "DB_PASSWORD=\"[secret:DB_PASSWORD]\"".to_owned()),
        (format!("db://me:{filler}@host/x"), "db://me:[secret:PASSWORD]@host/x".to_owned()),
        (format!("eyJ{filler}.{filler}.{filler}."), "[secret:TOKEN].".to_owned()),
        (pem(&filler), pem("[secret:PRIVATE_KEY]")),
    ] {
        assert_eq!(masked(&Redactor::default(), &text), expected);
    }
    let plain = "task-with-a-very-long-name-2 sk-learn-compatible-estimators hf_hub_download_v2 \
        API_KEY=$API_KEY_2 http://a:80/b@c db://user:password@host API_KEY=os.environ['K1234567'] \
        ssh://git@host/a http://localhost:3000/@me/a1@2 http://[::1]:80/a1@b %s:%s@tcp(db) \
        http://host:${PORT}/v1/a@b npm_package_devDependencies_base64 Bearer tokens1234567 [secret:NAME]";
    assert_eq!(Redactor::default().mask(plain), plain);
    assert_eq!(masked(&Redactor::strict(), "db://me:pw@host"), "db://me:[secret:PASSWORD]@host");
}

#[test]
fn what_the_repository_tracks_or_the_model_wrote_is_no_secret() {
    let [tracked, written, other] = ["a1", "b2", "c3"].map(|it| format!("sk-{}", it.repeat(10)));
    let redactor = Redactor::default();
    redactor.note_written_by_model(&written);
    let mut text = redactor.mask(&format!("{tracked} {written} {other}")).into_owned();
    assert_eq!(redactor.doubts(), [tracked.clone(), other.clone()]);
    redactor.settle(&redactor.doubts(), std::slice::from_ref(&tracked));
    redactor.unmask_public(&mut text);
    assert!(text.starts_with(&format!("{tracked} {written} [secret:API_KEY_")), "{text}");
    assert!(redactor.doubts().is_empty());
}

#[test]
fn a_mark_gets_its_value_back_only_in_the_file_that_had_it() {
    let file = "A_KEY=first-value\n#A_KEY=second-value\n";
    let redactor = knowing(file);
    let seen = redactor.mask(file).into_owned();
    assert!(!seen.contains("-value"), "{seen}");
    let restore = |text: &str, file: &str| {
        let mut text = text.to_owned();
        redactor.restore(&mut text, file.as_bytes()).map(|()| text)
    };
    assert_eq!(restore(&seen, file).unwrap(), file);
    for mark in ["[secret:A_KEY]", "[secret:UNKNOWN_TOKEN]"] {
        assert_eq!(restore(mark, "other"), Err(StrayMark(mark.to_owned())));
        assert_eq!(restore(mark, mark).unwrap(), mark);
    }
    assert_eq!(restore("[secret:NAME]", "").unwrap(), "[secret:NAME]");
}

#[test]
fn a_stream_is_masked_wherever_reads_split_it() {
    let key = format!("-----BEGIN PRIVATE KEY-----\n{0}\n{0}b\n-----END", "a1".repeat(32));
    let text = format!("one s3cr3t-one\nDB_PASS=abc\n{key} PRIVATE KEY-----\nlast s3cr3t-one");
    for size in 1..text.len() {
        let redactor = Arc::new(knowing("A_KEY=s3cr3t-one\nDB_PASS=abc"));
        let mut stream = MaskedStream::new(Some(redactor.clone()));
        let mut output: Vec<u8> =
            text.as_bytes().chunks(size).flat_map(|it| stream.push(it)).collect();
        output.extend(stream.flush());
        assert_eq!(String::from_utf8(output).unwrap(), redactor.mask(&text), "reads of {size}");
    }
}

#[test]
fn a_key_in_the_place_of_a_name_is_not_spelled_out_by_the_mark() {
    let text = "sk-a1a1a1a1a1a1a1a1a1-secret=q8Zr4kT0pLm2Xv7w";
    assert_eq!(masked(&knowing(text), text), "[secret:API_KEY]=[secret:SECRET]");
}

#[test]
fn fuzz_no_text_panics_the_finders() {
    let good = "A_KEY='é1' <password>x</password> \"token\": \"y\\\"\" a://u:p@h u:p@tcp( KEYS=['a', \"b\"] … eyJa.b.c \
        -----BEGIN PRIVATE KEY-----\\nabc sk-a1a1a1a1a1a1a1a1a1 [secret:A_KEY] 密=钥 a:.env:1:A_KEY=é1 \
        \ndiff --git a/.env b/.env\n@@\n+A_KEY=${A_KEY:-é} B_KEY=`é` C_KEY=\"\n-é\"";
    each_seed(500, |rng| {
        let bytes = crate::support::fuzz::spoil_bytes(rng, good.as_bytes());
        let text = String::from_utf8_lossy(&bytes);
        let redactor = knowing(&text);
        redactor.learn(hidden_lines(&text, "file"));
        redactor.mask_bytes(&bytes);
        masked_copy(&text);
        assert!(!redactor.mask(&text).contains("a1a1a1a1a1a1a1a1a1") || !text.contains(" sk-a1a1"));
    });
}

#[test]
fn fuzz_a_secret_is_masked_wherever_reads_split_it_and_gets_its_value_back() {
    let settings = "DB_PASSWORD=q8Zr4kT0pLm2Xv7w\n";
    let pieces = [settings, "q8Zr4kT0pLm2Xv7w", " ", "\n", "\r\n", "你", "\"", "=", "a", "["];
    let redactor = Arc::new(knowing(settings));
    each_seed(300, |rng| {
        let text = soup(rng, &pieces, 12);
        let mut stream = MaskedStream::new(Some(redactor.clone()));
        let reads = text.as_bytes().chunks(rng.usize(1..30));
        let mut output: Vec<u8> = reads.flat_map(|it| stream.push(it)).collect();
        output.extend(stream.flush());
        let mut output = String::from_utf8(output).unwrap();
        assert!(!output.contains("q8Zr4k"), "{text:?}");
        redactor.restore(&mut output, text.as_bytes()).unwrap();
        assert_eq!(output, text);
    });
}
