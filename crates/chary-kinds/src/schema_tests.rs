//! Whatever a CRD's schema accepts, the operator can read.

use chary_api::bundle::Bundle;
use chary_api::connection::GatewayConnection;
use chary_api::exposure::Exposure;
use chary_api::object::{ClusterObject, Object};
use chary_api::record::PlanRecord;
use chary_api::sharing::{APIBinding, APIExport, APIGrant, BoundSchema};
use chary_api::subscription::{Subscription, SubscriptionPlan};
use chary_api::vault::Vault;
use chary_plan::Failure;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::string::string_regex;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use proptest::{collection, option};
use serde_json::{Value, json};

use crate::Stored;

/// What the API server takes for a `date-time`. It checks no offset, and nothing after a second `T`.
const DATE_TIME: &str = "(0000|2040|9999)-(01-01|12-31)[Tt](00|23):[0-5][0-9]:[0-5][0-9]\
                         ([.,x][0-9]{1,12})?([Zz]|[+-][0-9]{2}:[0-9]{2})(Tx)?";

fn read(stored: &Stored) -> Result<(), Failure> {
    match stored.id.kind.as_str() {
        "APIBinding" => stored.parse::<APIBinding>().map(drop),
        "APIExport" => stored.parse::<APIExport>().map(drop),
        "APIGrant" => stored.parse::<APIGrant>().map(drop),
        "ApprovalPolicy" => stored.parse::<chary_api::approval_policy::ApprovalPolicy>().map(drop),
        "BoundSchema" => stored.parse::<BoundSchema>().map(drop),
        "Bundle" => stored.parse::<Bundle>().map(drop),
        "ClusterObject" => stored.parse::<ClusterObject>().map(drop),
        "Exposure" => stored.parse::<Exposure>().map(drop),
        "GatewayConnection" => stored.parse::<GatewayConnection>().map(drop),
        "Object" => stored.parse::<Object>().map(drop),
        "PlanRecord" => stored.parse::<PlanRecord>().map(drop),
        "Subscription" => stored.parse::<Subscription>().map(drop),
        "SubscriptionPlan" => stored.parse::<SubscriptionPlan>().map(drop),
        "Vault" => stored.parse::<Vault>().map(drop),
        other => panic!("list {other} here"),
    }
}

/// Values that `schema` accepts. CEL rules are left out, which only asks more of a type.
fn values(schema: &Value) -> BoxedStrategy<Value> {
    let values = match (schema["enum"].as_array(), schema["type"].as_str()) {
        (Some(choices), _) => select(choices.clone()).boxed(),
        _ if schema["x-kubernetes-int-or-string"] == true => {
            // The one rule that a type relies on.
            let is_port = schema["x-kubernetes-validations"].to_string().contains("self <= 65535");
            let bounds = if is_port { json!({"minimum": 1, "maximum": 65535}) } else { json!({}) };
            prop_oneof![integers(&bounds), strings(schema)].boxed()
        }
        (_, Some("boolean")) => any::<bool>().prop_map_into().boxed(),
        (_, Some("integer")) => integers(schema),
        (_, Some("string")) => strings(schema),
        (_, Some("array")) => {
            collection::vec(values(&schema["items"]), 0..3).prop_map_into().boxed()
        }
        (_, Some("object")) => objects(schema),
        _ => panic!("cannot make values of {schema}"),
    };
    if schema["nullable"] == true {
        prop_oneof![9 => values, 1 => Just(Value::Null)].boxed()
    } else {
        values
    }
}

fn integers(schema: &Value) -> BoxedStrategy<Value> {
    let (least, most) = match schema["format"].as_str() {
        Some("int32") => (i32::MIN.into(), i32::MAX.into()),
        _ => (i64::MIN, i64::MAX),
    };
    let bound = |name: &str, default| schema[name].as_f64().map_or(default, |it| it as i64);
    let (least, most) = (bound("minimum", least), bound("maximum", most));
    prop_oneof![Just(least), Just(most), least..=most].prop_map_into().boxed()
}

fn strings(schema: &Value) -> BoxedStrategy<Value> {
    let pattern = match schema["format"].as_str() {
        Some("date-time") => DATE_TIME,
        None => schema["pattern"].as_str().unwrap_or("(?s).{0,8}"),
        Some(other) => panic!("cannot make strings of the format {other}"),
    };
    let pattern = pattern.trim_start_matches('^').trim_end_matches('$').replace("$|^", "|");
    string_regex(&pattern).unwrap().prop_map_into().boxed()
}

fn objects(schema: &Value) -> BoxedStrategy<Value> {
    let free = match schema.get("additionalProperties") {
        Some(schema) => Some(values(schema)),
        None => (schema["x-kubernetes-preserve-unknown-fields"] == true).then(|| {
            select(vec![json!(null), json!(1e300), json!(u64::MAX), json!([{"a": "\0"}])]).boxed()
        }),
    };
    let free = free.map_or(Just(Vec::new()).boxed(), |values| {
        collection::vec(("x.{0,4}", values), 0..3).boxed()
    });
    let field = |(name, field): (&String, &Value)| {
        let is_required = schema["required"].as_array().is_some_and(|it| it.contains(&json!(name)));
        let entry = (Just(name.clone()), values(field));
        if is_required {
            entry.prop_map(Some).boxed()
        } else {
            option::weighted(0.8, entry).boxed()
        }
    };
    let fields: Vec<_> =
        schema["properties"].as_object().into_iter().flatten().map(field).collect();
    (fields, free)
        .prop_map(|(fields, free)| fields.into_iter().flatten().chain(free).collect())
        .boxed()
}

#[test]
fn every_resource_that_a_crd_accepts_is_read() {
    for crd in chary_api::crds() {
        let schema = json!(crd.spec.versions[0].schema)["openAPIV3Schema"].take();
        let config = Config {
            cases: 200,
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..Config::default()
        };
        let outcome = TestRunner::new(config).run(&values(&schema), |mut resource| {
            resource["metadata"] = json!({"name": "a"});
            let raw = serde_json::from_str(&resource.to_string()).unwrap();
            read(&Stored::new(&crd.spec.names.kind, raw))
                .map_err(|it| TestCaseError::fail(it.message))
        });
        outcome.unwrap();
    }
}
