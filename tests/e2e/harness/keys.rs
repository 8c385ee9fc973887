//! Keys by name, as the bytes that a terminal sends for them.

/// Splits `hi<enter>` into what each read should hold.
pub fn encode(mut keys: &str) -> Vec<String> {
    let mut reads = Vec::new();
    while let Some((text, rest)) = keys.split_once('<') {
        let (name, rest) = rest.split_once('>').expect("a key's name ends with >");
        reads.extend([text.to_owned(), named(name)]);
        keys = rest;
    }
    reads.push(keys.to_owned());
    reads.retain(|bytes| !bytes.is_empty());
    reads
}

fn named(name: &str) -> String {
    let bytes = match name {
        "enter" => "\r",
        "tab" => "\t",
        "backspace" => "\x7f",
        // The kitty protocol's form. A lone ESC is a key only after a pause, which no test can time.
        "esc" => "\x1b[27u",
        "shift+tab" => "\x1b[Z",
        "up" => "\x1b[A",
        "down" => "\x1b[B",
        "right" => "\x1b[C",
        "left" => "\x1b[D",
        "alt+up" => "\x1b[1;3A",
        "home" => "\x1b[H",
        "end" => "\x1b[F",
        "pageup" => "\x1b[5~",
        "pagedown" => "\x1b[6~",
        "f1" => "\x1bOP",
        "f2" => "\x1bOQ",
        "f3" => "\x1bOR",
        "f4" => "\x1bOS",
        "f5" => "\x1b[15~",
        "f6" => "\x1b[17~",
        "f7" => "\x1b[18~",
        _ => match name.split_once('+') {
            Some(("ctrl", letter)) => return char::from(letter.as_bytes()[0] & 0x1f).into(),
            Some(("alt", key)) if key.len() == 1 => return format!("\x1b{key}"),
            Some(("alt", key)) => return format!("\x1b{}", named(key)),
            _ => panic!("no key is called <{name}>"),
        },
    };
    bytes.to_owned()
}
