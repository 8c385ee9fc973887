//! How times, counts, bytes and arguments are spelled.

use std::borrow::Cow;

/// From milliseconds since the Unix epoch.
pub fn local_time(time: i64) -> String {
    let Ok(time) = jiff::Timestamp::from_millisecond(time) else { return "?".to_owned() };
    time.to_zoned_datetime(jiff::tz::TimeZone::system()).strftime("%Y-%m-%d %H:%M").to_string()
}

/// `1 line`, `2 lines`
pub fn counted(count: usize, [one, many]: [&str; 2]) -> String {
    format!("{count} {}", if count == 1 { one } else { many })
}

/// `text` as one word of a POSIX shell, quoted only if it has to be.
pub fn shell_word(text: &str) -> Cow<'_, str> {
    let is_plain = |c: char| c.is_alphanumeric() || "-_./:=@%+,".contains(c);
    if !text.is_empty() && text.chars().all(is_plain) {
        text.into()
    } else {
        format!("'{}'", text.replace('\'', r"'\''")).into()
    }
}

/// Two lower-case digits to a byte.
pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
