use std::fs;

use chary_client::yaml::MAX_DEPTH;
use serde_json::{Value, json};

use super::*;

const HEAD: &str = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n";

fn values(bytes: impl AsRef<[u8]>) -> Vec<Value> {
    parse("in.yaml", bytes.as_ref()).unwrap().into_iter().map(|manifest| manifest.value).collect()
}

fn data(yaml: &str) -> Value {
    values(format!("{HEAD}data: {yaml}"))[0]["data"].take()
}

fn error(bytes: impl AsRef<[u8]>) -> String {
    parse("in.yaml", bytes.as_ref()).unwrap_err().to_string()
}

#[test]
fn scalars_mean_what_they_mean_to_kubectl() {
    for (yaml, expected) in [
        ("0644", json!(420)),
        ("0o644", json!(420)),
        ("'0644'", json!("0644")),
        ("-0x1F", json!(-31)),
        ("0b11", json!(3)),
        ("1_000", json!(1000)),
        ("089", json!(89)),
        ("1e3", json!(1000)),
        ("1.0", json!(1)),
        (".5", json!(0.5)),
        ("1e999", json!("1e999")),
        ("-inf", json!("-inf")),
        ("1.2.3", json!("1.2.3")),
        ("500m", json!("500m")),
        ("2024-01-02", json!("2024-01-02")),
        ("yes", json!(true)),
        ("yEs", json!("yEs")),
        ("~", Value::Null),
        ("!!str 12", json!("12")),
        ("!!int '12'", json!(12)),
        ("!!binary aGk=", json!("hi")),
        ("{on: 1, 80: 2, 'n': 3}", json!({"true": 1, "80": 2, "n": 3})),
    ] {
        assert_eq!(data(yaml), expected, "{yaml}");
    }
}

#[test]
fn merges_apply_in_the_order_written() {
    let merged = data("[&a {k: 1, l: 1}, &b {k: 2, m: 2}, {l: 0, <<: [*a, *b], m: 3}]");
    assert_eq!(merged[2], json!({"k": 1, "l": 1, "m": 3}));
}

#[test]
fn a_repeated_key_wins_with_a_warning_unless_it_overrides_a_merge() {
    let text = format!("{HEAD}x: &x {{b: 0}}\ndata:\n  <<: *x\n  a: 1\n  b: 1\n  a: 2\n");
    let manifest = parse("in.yaml", text.as_bytes()).unwrap().remove(0);
    assert_eq!(manifest.value["data"], json!({"a": 2, "b": 1}));
    assert_eq!(
        manifest.warnings,
        ["in.yaml:9: this key repeats an earlier one, whose value is lost"]
    );
}

#[test]
fn every_way_to_save_a_file_reads_the_same() {
    let clean = format!("{HEAD}data:\n  text: |\n    é 🦀\n    two\n");
    let expected = values(&clean);
    let utf16 = |text: &str, bytes: fn(u16) -> [u8; 2]| -> Vec<u8> {
        text.encode_utf16().flat_map(bytes).collect()
    };
    let windows = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
    for (name, bytes) in [
        ("BOM and CRLF", windows.clone().into_bytes()),
        ("UTF-16 LE", utf16(&windows, u16::to_le_bytes)),
        ("UTF-16 BE", utf16(&windows, u16::to_be_bytes)),
        ("joined by cat", format!("# first\n---\n{windows}").into_bytes()),
        ("no last newline", clean.trim_end().into()),
        ("helm template", format!("---\n# Source: a\n---\n---\n{clean}...\n---\n").into_bytes()),
        ("JSON", format!("\u{feff}{:#}", expected[0]).into_bytes()),
    ] {
        assert_eq!(values(bytes), expected, "{name}");
    }
}

#[test]
fn what_is_not_unicode_is_refused_with_its_line() {
    let unmarked = HEAD.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (bytes, line) in
        [(unmarked, 1), (b"# one\n# caf\xe9\n".to_vec(), 2), (b"\xff\xfe#\0\n\0#".to_vec(), 2)]
    {
        let error = parse("in.yaml", &bytes).unwrap_err().to_string();
        assert!(
            error.starts_with(&format!("in.yaml:{line}: ")) && error.ends_with("as UTF-8"),
            "{error}"
        );
    }
}

#[test]
fn json_streams_keep_their_lines() {
    let one = r#"{"apiVersion": "v1", "kind": "A", "n": 1.0}"#;
    let manifests = parse("in.json", format!("\n{one}\n\n{one}{one}").as_bytes()).unwrap();
    assert_eq!(manifests.iter().map(|each| each.origin.line).collect::<Vec<_>>(), [2, 4, 4]);
    assert_eq!(manifests[0].value["n"], json!(1));
    assert_eq!(values("{apiVersion: v1, kind: A}").len(), 1);
}

#[test]
fn lists_give_their_items() {
    let text = "
apiVersion: v1
kind: List
items:
- {apiVersion: rbac.authorization.k8s.io/v1, kind: RoleList, items: [{metadata: {name: r}}]}
- {apiVersion: v1, kind: List, items: null}
- {apiVersion: example.com/v1, kind: AllowList, metadata: {name: kept}}
";
    let manifests = parse("in.yaml", text.as_bytes()).unwrap();
    let found: Vec<_> = manifests.iter().map(|each| (each.group(), each.kind())).collect();
    assert_eq!(found, [("rbac.authorization.k8s.io", "Role"), ("example.com", "AllowList")]);
    assert_eq!(manifests[1].origin.to_string(), "in.yaml:2 (item 3)");
}

#[test]
fn errors_give_file_line_and_cause_but_no_content() {
    for (text, expected) in [
        (format!("{HEAD}data:\n  a: \"hunter2\n"), "in.yaml:5: invalid YAML"),
        (format!("{HEAD}data:\n  a: hunter2: b\n"), "in.yaml:5: invalid YAML"),
        (format!("{HEAD}data:\n  a: *hunter2\n"), "in.yaml:5: invalid YAML"),
        (format!("{HEAD}data:\n  a: @hunter2\n"), "in.yaml:5: invalid YAML"),
        (format!("{HEAD}data:\n  a: {{{{ hunter2 }}}}\n"), "in.yaml:5: a key must be text"),
        (format!("{HEAD}data: &a [*a]\n"), "in.yaml:4: this alias is inside"),
        (format!("{HEAD}data: .inf\n"), "in.yaml:4: JSON has no such number"),
        (format!("{HEAD}\0hunter2"), "in.yaml:4: this is neither UTF-8 nor"),
        (format!("{HEAD}{HEAD}"), "in.yaml:4: a second `apiVersion`; is a `---` missing"),
        (format!("{HEAD}---\nhunter2\n"), "in.yaml:5: expected a resource"),
        (format!("{HEAD}---\npassword: hunter2\n"), "in.yaml:5: this document has no `kind`"),
        (HEAD.replace("name: a", "name: 7"), "in.yaml:1: `metadata.name` must be a string"),
    ] {
        let error = error(&text);
        assert!(error.starts_with(expected), "{error}");
        assert!(!error.contains("hunter2") && !error.contains('@'), "{error}");
    }
    assert!(error(b"a: 1\nb: caf\xe9\n").starts_with("in.yaml:2: this is neither UTF-8"));
    let json = parse("in.json", b"{\n\"a\": \"hunter2\" \"b\"}").unwrap_err().to_string();
    assert!(json.starts_with("in.json:2: invalid JSON") && !json.contains("hunter2"), "{json}");
}

#[test]
fn nesting_and_aliases_are_bounded() {
    let nested = |depth| format!("{}{}", "[".repeat(depth), "]".repeat(depth));
    assert!(data(&nested(MAX_DEPTH - 1)).is_array());
    for depth in [MAX_DEPTH, 100_000] {
        for text in [format!("a: {}", nested(depth)), format!("{{\"a\": {}}}", nested(depth))] {
            assert!(error(&text).contains("limit of 100 levels"), "{}", error(&text));
        }
    }
    let chain = |levels, copies| {
        let level = |n| format!("a{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(copies));
        format!("a0: &a0 x\n{}", (1..levels).map(level).collect::<String>())
    };
    assert!(error(chain(200, 1)).contains("limit of 100 levels"));
    assert!(error(chain(30, 9)).contains("aliases expand past the limit"));
}

#[test]
fn brackets_in_a_json_string_are_no_nesting() {
    let text = format!("\\\"{}", "[".repeat(2 * MAX_DEPTH));
    let resource = json!({"apiVersion": "v1", "kind": "A", "a": text, "b": text});
    assert_eq!(values(resource.to_string()), [resource]);
}

#[test]
fn a_raw_character_that_kubectl_misreads_is_kept_with_a_warning() {
    for character in ['\u{85}', '\u{2028}', '\u{2029}'] {
        let text = format!("{HEAD}data: \"a {character} b\"\n");
        let manifest = parse("in.yaml", text.as_bytes()).unwrap().remove(0);
        assert_eq!(manifest.value["data"], format!("a {character} b"));
        assert!(manifest.warnings[0].starts_with("in.yaml:4: kubectl takes"));
    }
}

#[test]
fn folders_are_read_in_order_and_recursively_on_request() {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("sub.yaml")).unwrap();
    for (file, name) in [("b.yml", "b"), ("a.yaml", "a"), ("c.txt", "c"), ("sub.yaml/d.yaml", "d")]
    {
        let text = HEAD.replace("name: a", &format!("name: {name}"));
        fs::write(folder.path().join(file), text).unwrap();
    }
    let names = |folders| -> String {
        read(&[folder.path()], folders).unwrap().iter().filter_map(Manifest::name).collect()
    };
    assert_eq!(names(Folders::TopLevel), "ab");
    assert_eq!(names(Folders::Recursive), "abd");
}

#[test]
fn a_huge_or_missing_file_is_named() {
    let file = tempfile::NamedTempFile::new().unwrap();
    file.as_file().set_len(MAX_BYTES + 1).unwrap();
    let error = read(&[file.path()], Folders::TopLevel).unwrap_err().to_string();
    assert!(error.contains("limit of 128 MiB"), "{error}");
    let error = read(&["missing.yaml"], Folders::TopLevel).unwrap_err().to_string();
    assert!(error.starts_with("cannot read missing.yaml: No such file"), "{error}");
}

#[test]
fn written_yaml_reads_back_the_same() {
    let texts = [
        "on",
        "y",
        "0644",
        "089",
        "1e3",
        "1_0",
        "0X1F",
        "",
        " a",
        "a\nb",
        "a\n\n",
        " a\n b\n",
        "a \n",
        "\n",
        "a\r\nb",
        "\u{1b}[0m",
        "<<",
        "a: b",
        "# c",
        "---",
        "\ta\nb",
        "~",
        "*",
        "a \u{85} b",
        "a \u{2028} b\nc",
        "\u{2029}",
        "\u{7f}\u{9c}",
        "a\n\u{feff}b",
        "\u{fffe}",
        &"k".repeat(1100),
    ];
    let keyed: serde_json::Map<_, _> =
        texts.iter().map(|&text| (text.to_owned(), json!([text, {"k": text}]))).collect();
    let resource = json!({"apiVersion": "v1", "kind": "A", "data": keyed, "empty": [{}, []]});
    let yaml = to_yaml([&resource, &resource]).unwrap();
    assert!(yaml.starts_with("apiVersion: v1\nkind: A\ndata:"), "{yaml}");
    assert_eq!(Stream::check("", yaml.as_bytes(), 0).unwrap().first_misread(), None, "{yaml}");
    assert_eq!(values(&yaml), [resource.clone(), resource]);
}
