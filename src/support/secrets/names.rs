//! Judges a variable or a setting by the whole words of its name, and by its value.

use std::path::Path;

const SECRET_WORDS: &[&str] = &[
    "CREDENTIAL",
    "CREDENTIALS",
    "CREDS",
    "KEY",
    "KEYS",
    "PASS",
    "PASSPHRASE",
    "PAT",
    "PW",
    "PWD",
    "SECRETS",
    "SSHPASS",
];
/// These also count at the end of a longer word, as in `PGPASSWORD`.
const SECRET_ENDINGS: &[&str] =
    &["ACCESSKEY", "APIKEY", "PASSWD", "PASSWORD", "PRIVATEKEY", "SECRET", "SECRETKEY", "TOKEN"];
/// These count only as the last word: `NPM_AUTH`, but not `AUTH_BACKEND`.
const SECRET_LAST_WORDS: &[&str] = &["AUTH", "AUTHORIZATION", "COOKIE"];

/// A name that ends in one of these says something about a secret, and does not hold it.
const ABOUT_A_SECRET: &str = "ALGORITHM BUDGET CMD COMMAND COUNT DAYS DIR ENABLED ENDPOINT ENV \
    EXPIRATION EXPIRES EXPIRY FIELD FILE FORMAT HEADER HELPER HOST ID LENGTH LIFETIME LIMIT MINUTES \
    MODE NAME PATH PORT PREFIX PROVIDER RATE REGION REQUIRED SECONDS SIZE SOCK TIMEOUT TTL TYPE URI URL \
    USER USERNAME";
/// With one of these words, a key or a token is of a kind that opens nothing.
const OTHER_SENSES: &str =
    "BOS CACHE EOS FOREIGN MAX PAD PARTITION PRIMARY PUBLIC PUBLISHABLE SORT SURROGATE";
/// With one of these words it depends on the value: `PRIMARY_KEY` may be `id`, or open a database.
const SECRET_IF_RANDOM: &str = "PRIMARY SALT TOKENS WEBHOOK";

const NO_VALUE: &[&str] = &["true", "false", "yes", "no", "on", "off", "none", "null", "0", "1"];
/// Passwords that are long, and yet are what everyone's examples have.
const COMMON: &[&str] = &["12345678", "123456789", "password1", "password123"];

/// In capitals. `npmAuthToken` and `NPM_AUTH_TOKEN` have the same words.
fn words_of(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut previous = ' ';
    for character in name.chars() {
        if character.is_ascii_uppercase() && previous.is_ascii_lowercase() {
            spaced.push(' ');
        }
        let is_letter = character.is_ascii_alphabetic();
        spaced.push(if is_letter { character.to_ascii_uppercase() } else { ' ' });
        previous = character;
    }
    spaced.split_whitespace().map(str::to_owned).collect()
}

pub fn is_secret_name(name: &str) -> bool {
    // The first is the current folder. The others hold the names of git's settings.
    if name == "PWD" || name.starts_with("GIT_CONFIG_KEY_") {
        return false;
    }
    let words = words_of(name);
    let Some(last) = words.last() else { return false };
    let is_secret_word = |word: &String| {
        SECRET_WORDS.contains(&word.as_str()) || SECRET_ENDINGS.iter().any(|it| word.ends_with(it))
    };
    if !words.iter().any(is_secret_word) && !SECRET_LAST_WORDS.contains(&last.as_str()) {
        return false;
    }
    // Vault's `SECRET_ID` is the secret itself.
    let is_about_one = is_in(ABOUT_A_SECRET, last) && !name.ends_with("SECRET_ID");
    // `CACHE_PASSWORD` is a password all the same.
    let is_plainly_secret = words.iter().any(|word| word.contains("PASS") || word == "SECRET")
        || words.ends_with(&["CACHE".to_owned(), "TOKEN".to_owned()]);
    let has_other_sense = !is_plainly_secret && words.iter().any(|word| is_in(OTHER_SENSES, word));
    !is_about_one && !has_other_sense
}

fn is_in(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

/// Whether the whole of `value` is a secret.
pub fn holds_secret(name: &str, value: &str) -> bool {
    let is_named = is_secret_name(name) || (is_unmistakable(value) && may_name_a_secret(name));
    is_named && is_literal(value) && !is_path(value)
}

fn may_name_a_secret(name: &str) -> bool {
    let words = words_of(name);
    let Some(last) = words.last() else { return false };
    let has = |wanted: &str| words.iter().any(|word| word == wanted);
    // A webhook's address is all that it takes to post there.
    let is_about_one = is_in(ABOUT_A_SECRET, last) && !(has("WEBHOOK") && last == "URL");
    let is_something_else = has("PUBLIC") || (has("PRIMARY") && !has("KEY"));
    !is_about_one && !is_something_else && SECRET_IF_RANDOM.split(' ').any(has)
}

/// Whether it is a value in its own right, and not a switch or a reference to another.
pub fn is_literal(value: &str) -> bool {
    let is_variable = value.strip_prefix('$').is_some_and(|rest| {
        let is_name = rest.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        let is_like_a_password = rest.contains(|c: char| c.is_ascii_lowercase())
            && rest.contains(|c: char| c.is_ascii_digit());
        rest.starts_with(['{', '(']) || (is_name && !is_like_a_password)
    });
    let is_placeholder = value.starts_with('<') && value.contains('>');
    let is_command = value.starts_with('`')
        && (value.contains(' ') || !has_letters_and_digits(value.as_bytes()));
    let is_template = ["{{", "%("].iter().any(|it| value.starts_with(it));
    let is_reference = is_variable || is_placeholder || is_command || is_template;
    let is_stand_in = value.contains(super::MARK_START) || value == super::PLAIN_STAND_IN;
    let is_switch = NO_VALUE.iter().any(|it| value.eq_ignore_ascii_case(it));
    !value.is_empty() && !is_reference && !is_stand_in && !is_switch
}

/// A key in Base64 may start with a slash too, but has no dot in it. A password has no folders.
fn is_path(value: &str) -> bool {
    let is_absolute = value.strip_prefix('/').is_some_and(|rest| {
        (rest.contains('/') && rest.contains('.')) || Path::new(value).exists()
    });
    let names_a_file =
        [".json", ".pem", ".key", ".p12", ".yaml"].iter().any(|it| value.ends_with(it));
    is_absolute
        || names_a_file
        || ["~/", "./", "$HOME/"].iter().any(|start| value.starts_with(start))
}

/// Whether it could well be an ordinary word of some other text.
pub fn is_common(value: &str) -> bool {
    let is_word =
        |word: &str| word.len() <= 12 && word.chars().skip(1).all(|c| c.is_ascii_lowercase());
    let is_name_in_code = match value.split_once(['_', '-', '.']) {
        Some((first, second)) => is_word(first) && is_word(second),
        None => is_word(value),
    };
    value.len() < 8 || is_name_in_code || COMMON.contains(&value)
}

/// Whether it is only the word that its name has too, as in `DB_PASSWORD=password`.
pub fn repeats_its_name(name: &str, value: &str) -> bool {
    is_secret_name(value) && words_of(name).contains(&value.to_ascii_uppercase())
}

/// Whether no other text could have it by chance. `text-embedding-3-small` is long, but is words.
pub fn is_unmistakable(value: &str) -> bool {
    let mut runs = value.as_bytes().split(|byte| b"-_. ".contains(byte));
    value.len() >= 16 && runs.any(|run| run.len() >= 12 && has_letters_and_digits(run))
}

pub fn has_letters_and_digits(text: &[u8]) -> bool {
    text.iter().any(u8::is_ascii_digit) && text.iter().any(u8::is_ascii_alphabetic)
}
