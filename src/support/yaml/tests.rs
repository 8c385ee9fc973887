//! Reading, locating and editing, on text as people write it.

use serde_json::json;

use super::*;

fn parse(text: &str) -> Node {
    Node::parse("f.yml", text).unwrap()
}

fn refusal(text: &str) -> String {
    Node::parse("f.yml", text).err().unwrap().to_string()
}

fn keys(path: &str) -> Vec<String> {
    path.split('.').map(str::to_owned).collect()
}

fn set(text: &str, path: &str, value: Value) -> String {
    parse(text).edited(&keys(path), Some(&value)).unwrap().text().to_owned()
}

fn unset(text: &str, path: &str) -> String {
    parse(text).edited(&keys(path), None).unwrap().text().to_owned()
}

#[test]
fn the_way_a_file_is_saved_does_not_change_its_meaning() {
    for text in [
        "\u{feff}a: 1\nb: [x]\n",
        "a: 1\r\nb:\r\n  - x\r\n",
        "---\na: 1\nb: [x]\n...\n",
        "%YAML 1.2\n---\na: 1  \nb: [x]\n---\n# nothing\n",
        "  a: 1\n  b: [x]",
    ] {
        assert_eq!(*parse(text).value(), json!({ "a": 1, "b": ["x"] }), "{text:?}");
    }
    for text in ["", "\u{feff}", "# only\n", "---\n"] {
        assert!(parse(text).value().is_null(), "{text:?}");
    }
}

#[test]
fn merges_nest_and_lead_back_to_the_anchored_line() {
    let top = parse("a: &a\n  x: 1\n  y: 1\nb: &b\n  <<: *a\n  y: 2\nc:\n  <<: [*b]\n");
    assert_eq!(top.value()["c"], json!({ "x": 1, "y": 2 }));
    assert_eq!(top.at(&keys("c.x")).unwrap().line(), Some(2));
    assert_eq!(top.at(&keys("c.y")).unwrap().line(), Some(6));
}

#[test]
fn lines_are_found_in_lists_flow_maps_and_quoted_keys() {
    let top = parse("\u{feff}# é\r\n- a\r\n- { b: 1,\r\n    'c d': [\r\n      2] }\r\n");
    assert_eq!(top.at(&keys("1.c d")).unwrap().line(), Some(4));
    assert_eq!(top.at(&keys("1.c d.0")).unwrap().line(), Some(5));
}

#[test]
fn mistakes_are_named_with_their_line() {
    for (text, start) in [
        ("a:\n  b: 1\n  c: 2\n  b: 3\n", "f.yml:4: duplicate key `b`"),
        ("a:\n\tb: 1\n", "f.yml:2: this line is indented with a tab"),
        ("a:\n  b: 1\n\tc: 1\n", "f.yml:3: this line is indented with a tab"),
        ("a: 1\n---\nb: 2\n", "f.yml:2: a second YAML document"),
        ("a: 1\nb: !oops x\n", "f.yml:2: YAML takes a leading `!` for a tag"),
        ("a: 1\nb: {{cwd}}\n", "f.yml:2: YAML takes a leading `{`"),
        ("a: 1\nb: c: d\n", "f.yml:2: invalid YAML"),
        ("a:\n  b:\u{a0}1\n  c: 2\n", "f.yml:2: this line has a no-break space"),
        ("a:\n\u{a0}\u{a0}b: 1\n", "f.yml:2: this line has a no-break space"),
        ("```yaml\na: 1\n```\n", "f.yml:1: this is a Markdown fence"),
        ("a: !!int secret\n", "f.yml:1: this value cannot be read as written"),
    ] {
        let said = refusal(text);
        assert!(said.starts_with(start) && !said.contains("secret"), "{text:?}: {said}");
    }
}

#[test]
fn a_script_is_told_from_text_that_mentions_one() {
    let text = "a: use !!js here # !!js\nb: !!str 1\nc:\n- !!js process.cwd()\n";
    let top = parse(text);
    assert_eq!((&top.value()["a"], &top.value()["b"]), (&json!("use !!js here"), &json!("1")));
    let said = top.refuse_scripts().unwrap_err().to_string();
    assert!(said.starts_with("f.yml:4: `!!js` is not evaluated here"), "{said}");
    assert_eq!(render(&top.value()["c"]), "- !!js process.cwd()\n");
}

#[test]
fn setting_a_value_keeps_everything_around_it() {
    let text = "# top\na:\n    b: 1 # why\n    # about c\n    c: x\n\n# next\nz: { k: 1 }\n";
    assert_eq!(set(text, "a.b", json!(2)), text.replace("b: 1", "b: 2"));
    assert_eq!(set(text, "a.d.e", json!("y")), text.replace("x\n", "x\n    d:\n      e: y\n"));
    assert_eq!(set(text, "z.l", json!("a, b")), text.replace("k: 1", "k: 1, l: \"a, b\""));
    assert_eq!(set(text, "a", json!({ "b": 1, "c": true })), text.replace("c: x", "c: true"));
    assert_eq!(set(text, "a.b", json!([1])), text.replace("1 # why", "# why\n      - 1"));
}

#[test]
fn adding_to_a_list_keeps_the_comments_in_it() {
    let text = "a:\n- id: x # fast\nz: 1\n";
    let grown = set(text, "a", json!([{ "id": "x" }, { "id": "y", "n": 2 }]));
    assert_eq!(grown, "a:\n- id: x # fast\n- id: y\n  n: 2\nz: 1\n");
}

#[test]
fn taking_one_item_from_a_list_keeps_the_comments_on_the_others() {
    let text = "a:\n  - {b: 1}\n  # keys\n  - c: 2  # never\n    d: 3\n  # - off\n  - e\nz: [1, 2] # two\n";
    let without_first = set(text, "a", json!([{ "c": 2, "d": 3 }, "e"]));
    assert_eq!(without_first, text.replace("  - {b: 1}\n", ""));
    let without_second = set(text, "a", json!([{ "b": 1 }, "e"]));
    assert_eq!(without_second, text.replace("  - c: 2  # never\n    d: 3\n", ""));
    assert_eq!(set(text, "z", json!([1])), text.replace("[1, 2]", "[1]"));
}

#[test]
fn missing_parents_are_added_in_the_files_own_line_endings() {
    assert_eq!(set("", "a.b", json!(1)), "a:\n  b: 1\n");
    assert_eq!(set("# note", "a.b", json!(1)), "# note\na:\n  b: 1\n");
    assert_eq!(set("a: # soon\nz: 1\n", "a.b", json!(1)), "a: # soon\n  b: 1\nz: 1\n");
    assert_eq!(set("\u{feff}z: 1\r\n", "a.b", json!(1)), "\u{feff}z: 1\r\na:\r\n  b: 1\r\n");
}

#[test]
fn removing_takes_the_entry_and_nothing_else() {
    assert_eq!(unset("a:\n  b:\n    - 1\n  # c\n  c: 2\n", "a.b"), "a:\n  # c\n  c: 2\n");
    assert_eq!(unset("a: { b: 1, c: 2 }\n", "a.b"), "a: { c: 2 }\n");
    assert_eq!(unset("a: { b: 1, c: 2 }\n", "a.c"), "a: { b: 1 }\n");
    assert_eq!(unset("a: # why\n  # b\n  b: 1\nz: 1\n", "a.b"), "a: {} # why\n  # b\nz: 1\n");
    assert_eq!(unset("# note\na: 1\n", "a"), "# note\n");
    assert_eq!(unset("a: 1\n", "b.c"), "a: 1\n");
}

#[test]
fn an_edit_that_would_reach_through_an_anchor_is_refused() {
    let text = "a: &shared\n  b: 1\nz: *shared\n";
    let refused = parse(text).edited(&keys("a.b"), Some(&json!(2))).err().unwrap();
    assert!(refused.to_string().starts_with("f.yml:2: `a.b` cannot be changed"), "{refused}");
    assert_eq!(set(text, "z.b", json!(2)), "a: &shared\n  b: 1\nz:\n  b: 2\n");
}

#[test]
fn every_kind_of_value_can_be_put_in_every_kind_of_place() {
    let texts = [
        "---\n",
        "{}",
        "a:",
        "a: {}\n",
        "a: ~ # none\n",
        "{ a: { b: 1, }, z: 2 }\n",
        "---\na:\n  b: |\n    text\n    # kept\n  c: 1\n...\n",
        "a:\r\n  b:\r\n  - k: 1 # one\r\n  - 2\r\n  c: \"two\r\n    lines\"",
        "a: {\n  b: [1], # one\n  c: é\n}\n",
        "a:\n  'b':\n    k: v\n\n\n# end\n",
    ];
    let values = json!([null, 1.5, "", "no: #x", "007", "a\n\nb\n", "é'\"", [], {}, [{ "k": [1] }],
        { "k": { "a b": "x\ny" } }]);
    for text in texts {
        for path in ["a", "a.b", "a.b.k", "a.c", "a.new", "new.k"] {
            for value in values.as_array().unwrap().iter().map(Some).chain([None]) {
                let edited = parse(text).edited(&keys(path), value);
                let edited = edited.unwrap_or_else(|_| panic!("{text:?} {path} {value:?}"));
                assert_eq!(lookup(parse(edited.text()).value(), &keys(path)), value);
            }
        }
    }
}
