//! Chary's count of affected objects against a real API server with the new CRD, over generated schemas and objects.

use chary_plan::schema::{Class, Finding, Impact};
use fastrand::Rng;

use super::fixture::*;
use crate::support::*;

/// For each sort of field: its possible schemas, and values to try.
fn sorts() -> Vec<(Vec<Value>, Vec<Value>)> {
    let with = |base: Value, variants: Value| -> Vec<Value> {
        let merged = |variant: &Value| {
            let mut schema = base.clone();
            schema.as_object_mut().unwrap().extend(variant.as_object().unwrap().clone());
            schema
        };
        items(&variants).iter().map(merged).collect()
    };
    let (text, number) = (json!({"type": "string"}), json!({"type": "integer"}));
    let pair = json!({"type": "object", "properties": {"a": text, "b": number}});
    let rule = |rule: &str| json!({"x-kubernetes-validations": [{"rule": rule}]});
    let any = json!({"x-kubernetes-preserve-unknown-fields": true});
    let sorts = [
        (
            with(
                number.clone(),
                json!([
                    {}, {"minimum": 2}, {"minimum": 2, "exclusiveMinimum": true}, {"maximum": 5}, {"multipleOf": 2}, {"enum": [1, 2]},
                    {"type": "number"}, {"type": "string"}, {"nullable": true}, {"default": 2}, rule("self % 3 != 0"),
                ]),
            ),
            json!([1, 2, 3, 6, 2.5, null, "6"]),
        ),
        (
            with(
                text.clone(),
                json!([
                    {}, {"pattern": "^[a-z]+$"}, {"pattern": r"^\w+$"}, {"pattern": r"\d"}, {"minLength": 2}, {"maxLength": 2},
                    {"enum": ["a", "é1"]}, {"format": "date"}, {"not": {"enum": ["a"]}}, {"anyOf": [{"maxLength": 1}, {"pattern": "1$"}]},
                    rule("self.startsWith('a')"), rule("self == oldSelf"),
                ]),
            ),
            json!(["a", "abc", "é1", "a_1", "", "2030-01-01"]),
        ),
        (
            with(
                pair.clone(),
                json!([
                    {}, {"required": ["a"]}, {"properties": {"a": text}}, {"maxProperties": 1}, any,
                    {"properties": {"a": text, "b": number, "c": {"type": "integer", "default": 1}}, "maxProperties": 2},
                    {"oneOf": [{"required": ["a"]}, {"required": ["b"]}]}, rule("has(self.a) || !has(self.b)"), rule("self.b > 1"),
                    {"properties": {"a": text, "b": number, "c": text}, "x-kubernetes-validations": [{"rule": "!(has(self.a) && has(self.c))"}]},
                ]),
            ),
            json!([{}, {"a": "x"}, {"b": 1}, {"a": "x", "b": 2}, {"a": "x", "z": {"y": 1}}, {"c": "x"}]),
        ),
        (
            with(
                json!({"type": "array", "items": pair, "maxItems": 9}),
                json!([
                    {}, {"maxItems": 1}, {"minItems": 1}, {"items": {"type": "object", "properties": {"b": number}}},
                    {"items": {"type": "object", "required": ["a"], "properties": {"a": text, "b": number}}, "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["a"]},
                    rule("self.all(it, has(it.b))"),
                ]),
            ),
            json!([[], [{"a": "x"}], [{"a": "x", "b": 1}, {"a": "x", "b": 2}], [{"b": 1}, {"b": 2}]]),
        ),
        (
            vec![
                any,
                pair.clone(),
                text.clone(),
                json!({"x-kubernetes-int-or-string": true}),
                json!({"type": "object", "additionalProperties": text}),
                json!({"type": "array", "items": text, "x-kubernetes-list-type": "set"}),
            ],
            json!([1, "x", {"a": "x"}, {"z": "x"}, {"b": 1}, ["x", "x"], ["x"]]),
        ),
    ];
    sorts.into_iter().map(|(schemas, values)| (schemas, items(&values).to_vec())).collect()
}

fn definition(kind: &Kind, fields: &Value) -> Value {
    let mut crd = kind.definition();
    *crd.pointer_mut(SPEC_FIELDS).unwrap() = fields.clone();
    crd
}

/// Whether `after` has every value of `before`.
fn keeps(before: &Value, after: &Value) -> bool {
    match before {
        Value::Object(fields) => {
            fields.iter().all(|(name, it)| after.get(name).is_some_and(|kept| keeps(it, kept)))
        }
        Value::Array(all) => all.iter().enumerate().all(|(index, it)| keeps(it, &after[index])),
        _ => before == after,
    }
}

#[tokio::test]
async fn no_object_that_the_server_refuses_or_prunes_is_missed() {
    let t = Scenario::bare().await;
    let seeds = std::env::var("CHARY_SCHEMA_SEEDS").map_or(40, |count| count.parse().unwrap());
    let (mut harmed, mut spared) = (0, 0);
    for seed in 0..seeds {
        let (mut random, sorts) = (Rng::with_seed(seed), sorts());
        let (mut old, mut new, mut specs) = (json!({}), json!({}), Vec::new());
        for (index, (schemas, values)) in sorts.iter().enumerate() {
            let name = format!("field{index}");
            old[&name] =
                schemas[if random.bool() { 0 } else { random.usize(..schemas.len()) }].clone();
            if random.u8(..12) > 0 {
                new[&name] = random.choice(schemas).unwrap().clone();
            }
            specs.extend(values.iter().map(|value| json!({&name: value})));
        }
        // The new schema is another kind's, so that it is in force for certain, and nothing is ratcheted.
        let (before, after) = (Kind::new(), Kind::new());
        tokio::join!(install(&t, definition(&before, &old)), install(&t, definition(&after, &new)));
        let (old, new) = (t.get(before.crd()).await, definition(&before, &new));
        for (index, spec) in specs.into_iter().enumerate() {
            let name = format!("object-{index}");
            let Ok(stored) = t.try_create(before.object(&name, spec)).await else { continue };
            let written = t.try_create(after.object(&name, stored["spec"].clone())).await;
            let is_harmed = !written.as_ref().is_ok_and(|it| keeps(&stored["spec"], &it["spec"]));

            let mut findings = Impact::of(&old, &new).against(&old, std::slice::from_ref(&stored));
            findings.retain(|it| it.danger() != Class::Safe);
            let case = || {
                format!(
                    "seed {seed}: {} became {written:?}, and Chary found {findings:#?}",
                    stored["spec"]
                )
            };
            assert!(!is_harmed || !findings.is_empty(), "{}", case());
            // A changed default changes an object without harm, and some changes cannot be evaluated.
            let claims_harm =
                |it: &Finding| it.affected.is_some() && !it.message.contains("default");
            assert!(is_harmed || !findings.iter().any(claims_harm), "{}", case());
            harmed += usize::from(is_harmed);
            spared += usize::from(findings.is_empty());
        }
        tokio::join!(t.delete(before.crd()), t.delete(after.crd()));
    }
    assert!(harmed >= 100 && spared >= 100, "only {harmed} were harmed, and {spared} spared");
    t.finish().await;
}
