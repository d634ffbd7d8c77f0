//! `chary schema check`, and its classes against what an API server really does.

use std::collections::BTreeSet;
use std::path::Path;

use super::fixture::*;
use crate::support::*;

fn with_field(kind: &Kind, schema: &Value) -> Value {
    let mut crd = kind.definition();
    crd.pointer_mut(SPEC_FIELDS).unwrap()["a"] = schema.clone();
    crd
}

/// Stores an object, changes the CRD, and reads and writes the object again.
async fn observed_class(
    t: &Cluster,
    old: &Value,
    new: &Value,
    value: &Value,
) -> (String, &'static str) {
    let kind = Kind::new();
    install(t, with_field(&kind, old)).await;
    let stored = t.create(kind.object("stored", json!({"a": value}))).await;
    let mut changed = with_field(&kind, new);
    let checked = t.chary("schema check -o json -f -").stdin(&changed).await;
    let claimed = text(&checked.json()["findings"][0]["class"]).to_owned();
    checked.expect(i32::from(claimed != "safe"));

    // The default shows on a read once the new schema is in force.
    changed.pointer_mut(SPEC_FIELDS).unwrap()["marker"] =
        json!({"type": "boolean", "default": true});
    t.apply(changed).await;
    let read = t.wait_until(kind.at("stored"), |read| read["spec"]["marker"] == true).await;
    let observed = if read["spec"].get("a") != stored["spec"].get("a") {
        "losesData"
    } else if t.try_create(kind.object("again", json!({"a": value}))).await.is_err() {
        "rejectsWrites"
    } else {
        "safe"
    };
    t.delete(kind.crd()).await;
    (claimed, observed)
}

#[tokio::test]
async fn the_classes_are_what_an_api_server_does() {
    let t = Scenario::bare().await;
    let with = |kind: &str, mut rest: Value| {
        rest["type"] = kind.into();
        rest
    };
    let plain = |kind: &str| json!({"type": kind});
    let (string, number) = (plain("string"), plain("integer"));
    let pair = with("object", json!({"properties": {"b": number, "c": number}}));
    let free = with("object", json!({"x-kubernetes-preserve-unknown-fields": true}));
    let list = with("array", json!({"items": string}));
    let optional = with("object", json!({"properties": {"d": number}, "required": ["d"]}));
    let cases = [
        (&string, with("string", json!({"description": "text"})), json!("x"), "safe"),
        (
            &with("integer", json!({"maximum": 5})),
            with("integer", json!({"maximum": 9})),
            json!(5),
            "safe",
        ),
        (
            &with("string", json!({"enum": ["x"]})),
            with("string", json!({"enum": ["y", "x"]})),
            json!("x"),
            "safe",
        ),
        (&number, plain("number"), json!(1), "safe"),
        (
            &pair,
            with("object", json!({"properties": {"b": number, "c": number, "new": optional}})),
            json!({"b": 1}),
            "safe",
        ),
        (&pair, free.clone(), json!({"b": 1}), "safe"),
        (&number, with("integer", json!({"minimum": 2})), json!(1), "rejectsWrites"),
        (&string, with("string", json!({"enum": ["y"]})), json!("x"), "rejectsWrites"),
        (&string, with("string", json!({"pattern": "^y"})), json!("x"), "rejectsWrites"),
        (&string, number.clone(), json!("x"), "rejectsWrites"),
        (
            &pair,
            with("object", json!({"properties": pair["properties"], "required": ["c"]})),
            json!({"b": 1}),
            "rejectsWrites",
        ),
        (
            &list,
            with("array", json!({"items": string, "x-kubernetes-list-type": "set"})),
            json!(["x", "x"]),
            "rejectsWrites",
        ),
        (&pair, with("object", json!({"properties": {"c": number}})), json!({"b": 1}), "losesData"),
        (&pair, string.clone(), json!({"b": 1}), "losesData"),
        (&with("string", json!({"nullable": true})), string.clone(), Value::Null, "losesData"),
        (&free, pair.clone(), json!({"z": 1}), "losesData"),
        (
            &with("object", json!({"additionalProperties": number})),
            pair.clone(),
            json!({"z": 1}),
            "losesData",
        ),
        (
            &free,
            with(
                "object",
                json!({"x-kubernetes-preserve-unknown-fields": true, "properties": {"p": pair}}),
            ),
            json!({"p": {"z": 1}}),
            "losesData",
        ),
    ];
    let check = async |(old, new, value, class): &(&Value, Value, Value, &str)| {
        let (claimed, observed) = observed_class(&t, old, new, value).await;
        assert_eq!((claimed.as_str(), observed), (*class, *class), "{old} -> {new}");
    };
    futures::future::join_all(cases.iter().map(check)).await;
}

#[tokio::test]
async fn two_files_are_compared_without_a_cluster() {
    let folder = testbed::Scratch::new("schema").unwrap();
    let example = std::fs::read_to_string(repo("examples/sharing.yaml")).unwrap();
    let loosened = example.replace("maximum: 100", "maximum: 500");
    let breaking = loosened
        .replace("engine: {type: string}", "tier: {type: string}")
        .replace("minimum: 1", "minimum: 5");
    let twice = format!("{example}---\n{loosened}");
    let no_crd = "{apiVersion: v1, kind: Namespace, metadata: {name: a}}".to_owned();
    for (name, content) in [
        ("old", &example),
        ("loosened", &loosened),
        ("new", &breaking),
        ("twice", &twice),
        ("none", &no_crd),
    ] {
        folder.write(&format!("{name}.yaml"), content).unwrap();
    }
    let check = |arguments: &str| chary(&format!("schema check {arguments}")).dir(folder.path());

    assert_eq!(check("old.yaml old.yaml").await.expect(0).stdout, "No changes.\n");
    let finding = json!({
        "crd": "databases.example.com", "version": "v1", "path": "spec.size", "class": "safe",
        "message": "`maximum` loosens from 100 to 500",
    });
    assert_eq!(
        check("old.yaml - -o json").stdin(&loosened).await.expect(0).json(),
        json!({"findings": [finding]})
    );
    let printed = check("old.yaml new.yaml").await.expect(1).stdout;
    let docs = std::fs::read_to_string(repo("docs/guides/schema-check.md")).unwrap();
    assert!(
        printed.contains("losesData") && docs.contains(&printed),
        "the docs should show:\n{printed}"
    );
    assert!(
        check("old.yaml new.yaml -o markdown")
            .await
            .expect(1)
            .stdout
            .contains("| rejectsWrites | <code>databases.example.com</code> |")
    );

    for (arguments, cause) in [
        ("none.yaml new.yaml", "no CustomResourceDefinition in none.yaml"),
        ("old.yaml twice.yaml", "is there twice"),
        ("old.yaml absent.yaml", "absent.yaml"),
        ("- -", "only one"),
        ("old.yaml", "NEW"),
    ] {
        let refusal = check(arguments).await.expect(2);
        assert!(refusal.stderr.contains(cause), "{arguments}: {}", refusal.stderr);
    }
}

#[tokio::test]
async fn a_narrower_new_version_loses_what_the_check_says() {
    let (t, kind) = (Scenario::bare().await, Kind::new());
    install(&t, kind.definition()).await;
    t.create(kind.object("stored", json!({"size": 1, "engine": "pg"}))).await;
    let (mut crd, mut second) =
        (kind.definition(), kind.definition()["spec"]["versions"][0].take());
    (second["name"], second["storage"]) = ("v2".into(), false.into());
    crd["spec"]["versions"].as_array_mut().unwrap().push(second);
    t.chary("schema check -f -").stdin(&crd).await.expect(0);

    let fields = crd.pointer_mut(&SPEC_FIELDS.replace("/0/", "/1/")).unwrap();
    fields.as_object_mut().unwrap().remove("engine");
    let checked = t.chary("schema check -o json -f -").stdin(&crd).await.expect(1).json();
    let said = ["class", "version", "path"].map(|field| text(&checked["findings"][0][field]));
    assert_eq!(said, ["losesData", "v2", "spec.engine"]);

    t.apply(crd).await;
    let in_version = |name: &str| {
        format!("/apis/{}/{name}/namespaces/{}/{}/stored", kind.group, t.ns, kind.plural)
    };
    let read =
        eventually("the new version", async || t.api().get_path(&in_version("v2")).await.ok())
            .await;
    t.kubectl(&format!("replace --raw {} -f -", in_version("v2"))).stdin(&read).await.expect(0);
    assert_eq!(t.api().get_path(&in_version("v1")).await.unwrap()["spec"], json!({"size": 1}));
    t.delete(kind.crd()).await;
}

/// crdify flags every change. In these four, nothing stored is lost and no write is refused.
const SAFE_ON_PURPOSE: [&str; 4] =
    ["descriptionchanged", "enumvalueadded", "nullableadded", "patternremoved"];

#[tokio::test]
#[ignore = "needs crdify's test cases: set CRDIFY_CASES to their folder"]
async fn agrees_with_crdify() {
    let folder = std::env::var_os("CRDIFY_CASES").expect("CRDIFY_CASES");
    let cases = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let cases: Vec<_> = cases.filter(|case| case.join("expected.json").is_file()).collect();
    assert!(!cases.is_empty());
    for case in cases {
        let checked = chary("schema check a.yaml b.yaml -o json").dir(&case).await;
        let (findings, flagged) = (checked.json()["findings"].take(), flagged_by_crdify(&case));
        let place = |finding: &Value| {
            // crdify puts `required` on the parent.
            let is_required = text(&finding["message"]).contains("now required");
            let path = text(&finding["path"]);
            format!(
                "{} {}",
                text(&finding["version"]),
                path.rsplit_once('.').filter(|_| is_required).map_or(path, |(parent, _)| parent)
            )
        };
        let places = |wanted: fn(&Value) -> bool| {
            items(&findings).iter().filter(|f| wanted(f)).map(place).collect::<BTreeSet<_>>()
        };
        let harmful = places(|finding| finding["class"] != "safe");
        let is_safe = flagged.is_empty() || SAFE_ON_PURPOSE.iter().any(|name| case.ends_with(name));
        assert!(
            harmful.is_subset(&flagged) && flagged.is_subset(&places(|_| true)),
            "{case:?}: {flagged:?} {findings:#}"
        );
        // What only crdify flags is one of the four kinds of change.
        let excused = places(|finding| {
            ["description", "enum gains", "null is now", "`pattern` is removed"]
                .iter()
                .any(|kind| text(&finding["message"]).contains(kind))
        });
        assert!(
            flagged.difference(&harmful).all(|place| excused.contains(place)),
            "{case:?}: {findings:#}"
        );
        checked.expect(i32::from(!is_safe));
    }
}

fn flagged_by_crdify(case: &Path) -> BTreeSet<String> {
    let expected: Value =
        serde_json::from_slice(&std::fs::read(case.join("expected.json")).unwrap()).unwrap();
    let scope = items(&expected["crdValidation"])
        .iter()
        .filter(|check| check["name"] == "scope")
        .map(|_| " ".to_owned());
    let properties = items(&expected["sameVersionValidation"]).iter().flat_map(|version| {
        let place = |property: &Value| {
            format!(
                "{} {}",
                text(&version["version"]),
                text(&property["property"]).trim_start_matches("^.")
            )
        };
        items(&version["propertyComparisons"]).iter().map(place).collect::<Vec<_>>()
    });
    scope.chain(properties).collect()
}
