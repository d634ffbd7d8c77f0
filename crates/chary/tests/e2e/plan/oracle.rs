//! The judge of a plan: what kubectl then really does.

use std::collections::BTreeSet;

use super::{changes, list};
use crate::support::*;

/// Plans `manifests` in full and with `--quick`, applies them, and compares. Returns the quick plan.
pub async fn plan_then_apply(t: &Cluster, manager: &str, manifests: &[Value]) -> Value {
    let input = list(manifests).to_string();
    let plan = async |flags: &str| {
        let command = format!("plan -f - -o json --field-manager {manager} {flags}");
        let output = t.chary(&command).stdin(&input).await;
        assert!(!output.stdout.is_empty(), "{}", output.stderr);
        output.json()
    };
    let (full, quick) = (plan("").await, plan("--quick").await);
    let resources = items(&full["resources"]);
    assert_eq!(resources.len(), manifests.len());

    let before = contents(t, resources).await;
    let flags = "--server-side --force-conflicts --validate=false";
    let applied =
        t.kubectl(&format!("apply -f - {flags} --field-manager {manager}")).stdin(&input).await;
    let after = contents(t, resources).await;

    for (index, planned) in resources.iter().enumerate() {
        let (before, after) = (&before[index], &after[index]);
        let case =
            format!("planned {planned:#}\nbefore {before:#}\nafter {after:#}\n{}", applied.stderr);
        // What follows may quote a whole value, with other resources' names in it.
        let mut subjects = applied.stderr.lines().filter_map(|it| it.split(" is invalid").next());
        let refused = subjects.any(|subject| subject.contains(&planned["name"].to_string()));
        assert_eq!(planned["blocked"].is_object(), refused, "{case}");
        let quick = &quick["resources"][index];
        assert_eq!(
            (&quick["action"], changes(quick)),
            (&planned["action"], changes(planned)),
            "{case}"
        );
        match text(&planned["action"]) {
            // Of any other refused change, the plan shows an estimate.
            _ if refused
                && !text(&planned["blocked"]["message"]).starts_with("only partly applied") =>
            {
                assert_eq!(before, after, "{case}");
                assert!(planned["before"].is_null() || fits(&planned["before"], before), "{case}");
            }
            "unchanged" => assert_eq!(before, after, "{case}"),
            action => {
                assert_eq!(action == "create", before.is_null(), "{case}");
                assert_ne!(before, after, "{case}");
                assert!(
                    fits(&planned["before"], before) && fits(&planned["after"], after),
                    "{case}"
                );
            }
        }
        if planned["kind"] == "Secret" && planned["action"] == "update" && !refused {
            assert_eq!(planned_keys(planned), changed_keys(before, after), "{case}");
        }
    }
    quick
}

/// Each resource as it is now, without what servers and controllers keep up. Null if it is absent.
async fn contents(t: &Cluster, resources: &[Value]) -> Vec<Value> {
    live(t, resources).await.into_iter().map(content).collect()
}

/// The resources that a plan lists, whole.
pub async fn live(t: &Cluster, resources: &[Value]) -> Vec<Value> {
    let mut contents = Vec::new();
    for resource in resources {
        let group = text(&resource["apiVersion"]).rsplit_once('/').map_or("", |(group, _)| group);
        let namespace = resource["namespace"].as_str().map(|name| format!("{name}/"));
        let (kind, name) = (text(&resource["kind"]), text(&resource["name"]));
        let at = format!("{kind}.{group}/{}{name}", namespace.unwrap_or_default());
        contents.push(t.find(at).await.unwrap_or_default());
    }
    contents
}

fn content(mut object: Value) -> Value {
    let Some(fields) = object.as_object_mut() else { return object };
    fields.remove("status");
    let metadata = fields["metadata"].as_object_mut().unwrap();
    for key in ["creationTimestamp", "generation", "managedFields", "resourceVersion", "uid"] {
        metadata.remove(key);
    }
    if let Some(Value::Object(annotations)) = metadata.get_mut("annotations") {
        annotations.remove("kubectl.kubernetes.io/last-applied-configuration");
        annotations.remove("deployment.kubernetes.io/revision");
        if annotations.is_empty() {
            metadata.remove("annotations");
        }
    }
    object
}

fn fits(planned: &Value, real: &Value) -> bool {
    fn same(planned: &Value, real: &Value) -> bool {
        match (planned, real) {
            (Value::Object(planned), Value::Object(real)) => {
                planned.keys().eq(real.keys())
                    && planned
                        .values()
                        .zip(real.values())
                        .all(|(planned, real)| same(planned, real))
            }
            (Value::Array(planned), Value::Array(real)) => {
                planned.len() == real.len()
                    && planned.iter().zip(real).all(|(planned, real)| same(planned, real))
            }
            _ => planned == real || planned == "(sensitive)" || planned == "(assigned on apply)",
        }
    }
    same(&content(planned.clone()), real)
}

/// A Secret's values are masked, so its plan is judged by which keys it says will change.
fn planned_keys(planned: &Value) -> BTreeSet<String> {
    let paths = items(&planned["changes"]).iter().map(|change| text(&change["path"]));
    paths.filter_map(|path| path.strip_prefix("data.")).map(str::to_owned).collect()
}

fn changed_keys(before: &Value, after: &Value) -> BTreeSet<String> {
    let keys = [before, after].into_iter().filter_map(|secret| secret["data"].as_object());
    let keys = keys.flat_map(|data| data.keys());
    keys.filter(|key| before["data"][key] != after["data"][key]).cloned().collect()
}
