use proptest::prelude::*;
use serde_json::{Value, json};

use super::Class::{self, LosesData, RejectsWrites, Safe, Unknown};
use super::check;

const PRESERVE: &str = "x-kubernetes-preserve-unknown-fields";

pub(super) fn version(name: &str, storage: bool, spec: Value) -> Value {
    let schema = json!({"type": "object", "properties": {"spec": spec}});
    json!({"name": name, "served": true, "storage": storage, "schema": {"openAPIV3Schema": schema}})
}

pub(super) fn crd(versions: &[Value]) -> Value {
    json!({
        "metadata": {"name": "databases.example.com"},
        "spec": {
            "group": "example.com",
            "names": {"kind": "Database", "plural": "databases"},
            "scope": "Namespaced",
            "versions": versions,
        },
    })
}

pub(super) fn with_spec(spec: Value) -> Value {
    crd(&[version("v1", true, spec)])
}

pub(super) fn object(properties: Value) -> Value {
    json!({"type": "object", "properties": properties})
}

pub(super) fn sized() -> Value {
    object(json!({"size": {"type": "integer"}}))
}

pub(super) fn with(mut base: Value, extra: Value) -> Value {
    base.as_object_mut().unwrap().extend(extra.as_object().unwrap().clone());
    base
}

#[track_caller]
pub(super) fn assert_findings(old: &Value, new: &Value, expected: &[(&str, Class)]) {
    let findings = check(old, new);
    let found: Vec<_> =
        findings.iter().map(|finding| (finding.location(), finding.class)).collect();
    let expected: Vec<_> =
        expected.iter().map(|&(location, class)| (location.to_owned(), class)).collect();
    assert_eq!(found, expected, "{findings:#?}\n{old}\n{new}");
}

#[test]
fn a_new_rule_is_safe_only_if_its_first_alternative_held_before() {
    let fields = json!({"type": {"type": "string", "enum": ["A"]}, "size": {"type": "integer"}});
    let old = with(object(fields), json!({"required": ["type"]}));
    for (rule, class) in [
        ("has(self.type) || false", Safe),
        ("!has(self.tier) || false", Safe),
        ("self.type != 'B' || false", Safe),
        ("has(self.size) || false", Unknown),
        ("!has(self.size) || false", Unknown),
        ("!has(self.defaulted) || false", Unknown),
        ("self.type != 'A' || false", Unknown),
        ("self.type != 'B' && self.type != 'A' || false", Unknown),
        ("has(self.type) && has(self.size) || false", Unknown),
        ("has(self.type) || false ? false : true", Unknown),
    ] {
        let mut new = with(old.clone(), json!({"x-kubernetes-validations": [{"rule": rule}]}));
        new["properties"]["defaulted"] = json!({"type": "integer", "default": 1});
        let findings = check(&with_spec(old.clone()), &with_spec(new));
        let found = findings.iter().find(|it| it.message.contains("CEL")).unwrap();
        assert_eq!(found.class, class, "{rule}");
    }
}

#[test]
fn each_keyword_is_classed_in_both_directions() {
    let rule = |rule: &str, message: &str| json!({"x-kubernetes-validations": [{"rule": rule, "message": message}]});
    let none = || json!({});
    // The keywords before and after, the class of that change, and the class of undoing it.
    let cases = [
        (none(), json!({"description": "text"}), Safe, Safe),
        (none(), json!({"enum": ["a"]}), RejectsWrites, Safe),
        (json!({"enum": ["a", "b"]}), json!({"enum": ["a"]}), RejectsWrites, Safe),
        (none(), json!({"minimum": 0}), RejectsWrites, Safe),
        (json!({"minimum": 1}), json!({"minimum": 1.5}), RejectsWrites, Safe),
        (json!({"maximum": 9}), json!({"maximum": 5}), RejectsWrites, Safe),
        (
            json!({"maximum": 9}),
            json!({"maximum": 9, "exclusiveMaximum": true}),
            RejectsWrites,
            Safe,
        ),
        (
            json!({"minimum": 0, "exclusiveMinimum": true}),
            json!({"minimum": 1}),
            RejectsWrites,
            Safe,
        ),
        (none(), json!({"minLength": 1}), RejectsWrites, Safe),
        (none(), json!({"maxLength": 0}), RejectsWrites, Safe),
        (json!({"minItems": 1}), json!({"minItems": 2}), RejectsWrites, Safe),
        (json!({"maxItems": 2}), json!({"maxItems": 1}), RejectsWrites, Safe),
        (none(), json!({"minProperties": 1}), RejectsWrites, Safe),
        (none(), json!({"maxProperties": 1}), RejectsWrites, Safe),
        (json!({"multipleOf": 2}), json!({"multipleOf": 4}), RejectsWrites, Safe),
        (none(), json!({"pattern": "^a"}), RejectsWrites, Safe),
        (json!({"pattern": "^a"}), json!({"pattern": "^b"}), RejectsWrites, RejectsWrites),
        (none(), json!({"format": "date"}), RejectsWrites, Safe),
        (json!({"format": "int64"}), json!({"format": "int32"}), RejectsWrites, Safe),
        (json!({"nullable": true}), none(), LosesData, Safe),
        (none(), json!({"default": false}), Unknown, Unknown),
        (json!({"default": "a"}), json!({"default": ""}), Unknown, Unknown),
        (none(), rule("self != 'a'", "no"), Unknown, Safe),
        (rule("self != 'a'", "no"), rule("self != 'a'", "never"), Safe, Safe),
        (none(), json!({"oneOf": [{"minLength": 1}]}), Unknown, Safe),
        (json!({"not": {"minLength": 1}}), json!({"not": {"minLength": 2}}), Unknown, Unknown),
        (none(), json!({"x-kubernetes-list-type": "set"}), RejectsWrites, Unknown),
        (
            json!({"x-kubernetes-list-map-keys": ["a"]}),
            json!({"x-kubernetes-list-map-keys": ["b"]}),
            Unknown,
            Unknown,
        ),
        (none(), json!({"x-kubernetes-map-type": "atomic"}), Unknown, Unknown),
        (none(), json!({"x-kubernetes-not-invented-yet": true}), Unknown, Unknown),
        (none(), json!({"type": "integer"}), RejectsWrites, RejectsWrites),
        (json!({"type": "number"}), json!({"type": "integer"}), RejectsWrites, Safe),
        (json!({"type": "", "x-kubernetes-int-or-string": true}), none(), RejectsWrites, Safe),
        (sized(), none(), LosesData, RejectsWrites),
        (json!({"type": "array", "items": sized()}), sized(), LosesData, LosesData),
    ];
    for (old, new, forth, back) in cases {
        let [old, new] = [old, new]
            .map(|extra| with_spec(object(json!({"a": with(json!({"type": "string"}), extra)}))));
        assert_findings(&old, &new, &[("v1 spec.a", forth)]);
        assert_findings(&new, &old, &[("v1 spec.a", back)]);
    }
}

#[test]
fn order_and_spelled_out_defaults_are_no_change() {
    let old = json!({"required": ["a", "b"], "enum": [1, 2], "maximum": 5, "anyOf": [{"minimum": 1}, {"maximum": 2}]});
    let new = json!({
        "required": ["b", "a"], "enum": [2, 1], "maximum": 5.0, "anyOf": [{"maximum": 2}, {"minimum": 1}],
        "nullable": false, "minLength": 0, "x-kubernetes-list-type": "atomic", "x-kubernetes-map-type": "granular",
    });
    let old = crd(&[version("v1", true, with(sized(), old)), version("v2", false, sized())]);
    let mut new = crd(&[version("v2", false, sized()), version("v1", true, with(sized(), new))]);
    new["spec"]["conversion"] = json!({"strategy": "None"});
    new["spec"]["preserveUnknownFields"] = false.into();
    new["spec"]["names"]["singular"] = "database".into();
    new["spec"]["names"]["listKind"] = "DatabaseList".into();
    new["spec"]["versions"][1]["schema"]["openAPIV3Schema"]["properties"]["metadata"] =
        json!({"type": "object"});
    assert_findings(&old, &new, &[]);
    assert_findings(&new, &old, &[]);
}

#[test]
fn a_pattern_that_only_gains_an_alternative_is_looser() {
    let matching = |pattern: &str| with_spec(json!({"type": "string", "pattern": pattern}));
    assert_findings(&matching("^a$"), &matching("^a$|^b$"), &[("v1 spec", Safe)]);
    assert_findings(&matching("^a"), &matching("^ab|c"), &[("v1 spec", RejectsWrites)]);
}

#[test]
fn a_required_field_is_safe_only_inside_a_new_optional_object() {
    let backup =
        with(object(json!({"bucket": {"type": "string"}})), json!({"required": ["bucket"]}));
    let optional = object(json!({"size": {"type": "integer"}, "backup": backup}));
    let required = with(optional.clone(), json!({"required": ["backup"]}));
    let [old, optional, required] = [sized(), optional, required].map(with_spec);
    assert_findings(&old, &optional, &[("v1 spec.backup", Safe)]);
    assert_findings(&optional, &required, &[("v1 spec.backup", RejectsWrites)]);
    assert_findings(&required, &optional, &[("v1 spec.backup", Safe)]);
    assert_findings(&required, &old, &[("v1 spec.backup", LosesData)]);
}

#[test]
fn pruning_is_followed_through_free_form_objects_maps_and_lists() {
    let free = || json!({"type": "object", PRESERVE: true});
    let map = |values: Value| json!({"type": "object", "additionalProperties": values});
    let array = |items: Value| json!({"type": "array", "items": items});
    let cases: [(_, _, &[(&str, Class)]); 9] = [
        (free(), object(json!({})), &[("v1 spec.*", LosesData)]),
        (object(json!({})), free(), &[("v1 spec.*", Safe)]),
        (map(json!({"type": "string"})), object(json!({})), &[("v1 spec.*", LosesData)]),
        (map(sized()), map(object(json!({}))), &[("v1 spec.*.size", LosesData)]),
        (array(sized()), array(object(json!({}))), &[("v1 spec[*].size", LosesData)]),
        (
            with(array(sized()), json!({PRESERVE: true})),
            array(sized()),
            &[("v1 spec[*].*", LosesData)],
        ),
        (sized(), free(), &[("v1 spec.size", Safe), ("v1 spec.*", Safe)]),
        (object(json!({"a.b": sized()})), object(json!({})), &[(r#"v1 spec["a.b"]"#, LosesData)]),
        (
            free(),
            with(free(), json!({"properties": {"child": object(json!({}))}})),
            &[("v1 spec.child.*", LosesData), ("v1 spec.child", RejectsWrites)],
        ),
    ];
    for (old, new, expected) in cases {
        assert_findings(&with_spec(old), &with_spec(new), expected);
    }
}

#[test]
fn removing_a_version_depends_on_what_is_served_and_stored() {
    let only_v2 = crd(&[version("v2", true, sized())]);
    let both = |served: bool, stored: Value| {
        let v1 = with(version("v1", false, sized()), json!({"served": served}));
        with(
            crd(&[v1, version("v2", true, sized())]),
            json!({"status": {"storedVersions": stored}}),
        )
    };
    assert_findings(&both(false, json!(["v1", "v2"])), &only_v2, &[("v1", LosesData)]);
    assert_findings(&both(true, json!(["v2"])), &only_v2, &[("v1", RejectsWrites)]);
    assert_findings(&both(false, json!(["v2"])), &only_v2, &[("v1", Safe)]);
    assert_findings(&both(false, Value::Null), &only_v2, &[("v1", Unknown)]);
    assert_findings(&both(true, Value::Null), &both(false, Value::Null), &[("v1", RejectsWrites)]);
    assert_findings(&only_v2, &both(true, Value::Null), &[("v1", Safe)]);
}

#[test]
fn moving_storage_loses_what_the_new_version_does_not_declare() {
    let moved = |spec| crd(&[version("v1", false, sized()), version("v2", true, spec)]);
    let old = with_spec(sized());
    assert_findings(&old, &moved(sized()), &[("v2", Safe), ("v2", Safe)]);
    assert_findings(&old, &moved(object(json!({}))), &[("v2 spec.size", LosesData), ("v2", Safe)]);

    let [mut old, mut new] = [old, moved(object(json!({})))];
    old["spec"]["conversion"] =
        json!({"strategy": "Webhook", "webhook": {"clientConfig": {"caBundle": "b2xk"}}});
    new["spec"]["conversion"] =
        json!({"strategy": "Webhook", "webhook": {"clientConfig": {"caBundle": "bmV3"}}});
    assert_findings(&old, &new, &[("v2", Unknown), ("v2", Safe)]);
}

#[test]
fn changes_around_the_schema_are_classed() {
    let cases = [
        ("/spec", json!({"scope": "Cluster"}), "", LosesData, LosesData),
        ("/spec", json!({"conversion": {"strategy": "Webhook"}}), "", Unknown, Unknown),
        ("/spec", json!({"preserveUnknownFields": true}), "", Unknown, LosesData),
        ("/spec/names", json!({"kind": "Store"}), "", LosesData, LosesData),
        ("/spec/names", json!({"shortNames": ["db"]}), "", Safe, Safe),
        ("/spec/versions/0", json!({"deprecated": true}), "v1", Safe, Safe),
        (
            "/spec/versions/0",
            json!({"additionalPrinterColumns": [{"name": "Size"}]}),
            "v1",
            Safe,
            Safe,
        ),
        (
            "/spec/versions/0",
            json!({"selectableFields": [{"jsonPath": ".spec.size"}]}),
            "v1",
            Safe,
            Unknown,
        ),
        ("/spec/versions/0", json!({"subresources": {"status": {}}}), "v1", Unknown, RejectsWrites),
        ("/spec/versions/0", json!({"schema": null}), "v1", Unknown, Unknown),
        ("/spec", json!({"versions": "none"}), "", Unknown, Unknown),
    ];
    for (pointer, extra, location, forth, back) in cases {
        let old = with_spec(sized());
        let mut new = old.clone();
        let part = new.pointer_mut(pointer).unwrap();
        *part = with(part.take(), extra);
        assert_findings(&old, &new, &[(location, forth)]);
        assert_findings(&new, &old, &[(location, back)]);
    }
}

#[test]
fn a_finding_reads_as_a_line_and_as_json() {
    let findings = check(&with_spec(sized()), &with_spec(object(json!({}))));
    let message =
        "the field is removed: its values are hidden at once, and erased at the next write";
    assert_eq!(findings[0].to_string(), format!("losesData: v1 spec.size: {message}"));
    assert_eq!(
        json!(findings),
        json!([{"crd": "databases.example.com", "version": "v1", "path": "spec.size", "class": "losesData", "message": message}])
    );
}

/// Schema keywords in any arrangement, most of them invalid.
fn malformed_schema() -> impl Strategy<Value = Value> {
    let keyword = || {
        prop::sample::select(
            &[
                "type",
                "properties",
                "items",
                "additionalProperties",
                "required",
                "enum",
                "metadata",
                "anyOf",
                PRESERVE,
            ][..],
        )
    };
    let leaf = prop::sample::select(vec![
        json!(null),
        json!(true),
        json!(1),
        json!("object"),
        json!("array"),
    ]);
    leaf.prop_recursive(4, 32, 4, move |inner| {
        prop_oneof![
            1 => prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
            4 => prop::collection::vec((keyword(), inner), 0..4).prop_map(Value::from_iter),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(9), ..ProptestConfig::default() })]

    #[test]
    fn any_input_is_judged_and_equals_itself(old in malformed_schema(), new in malformed_schema()) {
        let [old, new] = [old, new].map(with_spec);
        prop_assert_eq!(check(&old, &old), []);
        prop_assert!(check(&old, &new).iter().all(|finding| finding.path.starts_with("spec")));
    }
}

#[test]
fn a_new_rule_is_safe_if_it_holds_whenever_the_new_fields_are_absent() {
    let text = json!({"type": "string"});
    let crd = |fields: Value, rules: Value| {
        let spec =
            json!({"type": "object", "properties": fields, "x-kubernetes-validations": rules});
        let schema = json!({"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}});
        json!({"spec": {"versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}]}})
    };
    let mode = |choices: Value| json!({"type": "string", "enum": choices});
    let old = crd(
        json!({"old": text, "mode": mode(json!(["A"])), "nested": {"type": "object"}}),
        json!([]),
    );
    let nested = json!({"type": "object", "properties": {"new": text}});
    let fields = json!({"old": text, "new": text, "filled": {"type": "string", "default": "x"}, "mode": mode(json!(["A", "B"])), "nested": nested});
    for (rule, is_safe) in [
        ("!(has(self.old) && has(self.new))", true),
        ("has(self.old) || !has(self.new)", true),
        ("(has(self.old) ? 1 : 0) + (has(self.new) ? 1 : 0) <= 1", true),
        ("has(self.new) ? self.new.size() > 1 : true", true),
        ("!has(self.nested) || !has(self.nested.new)", true),
        ("!has(self.mode) || self.mode != 'B' || has(self.new)", true),
        ("!has(self.nested.new)", false),
        ("self.mode != 'B'", false),
        ("!has(self.mode) || self.mode != 'A'", false),
        ("has(self.old) || has(self.new)", false),
        ("!has(self.filled) || has(self.old)", false),
        ("!has(self.new) && self.old == 'x'", false),
    ] {
        let findings = check(&old, &crd(fields.clone(), json!([{"rule": rule}])));
        assert_eq!(findings.iter().all(|it| it.class == Class::Safe), is_safe, "{rule}");
    }
    let ruled = |rule: &str| crd(fields.clone(), json!([{"rule": rule}]));
    for (rule, is_safe) in [
        ("has(self.new) || (self.old == 'x')", true),
        ("has(self.new) || (self.old == 'y')", false),
        ("has(self.new) ? false : has(self.old) || (self.old == 'x')", false),
    ] {
        let findings = check(&ruled("self.old == 'x'"), &ruled(rule));
        assert_eq!(findings.iter().all(|it| it.class == Class::Safe), is_safe, "{rule}");
    }
}
