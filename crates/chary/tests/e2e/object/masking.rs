//! A value from a Secret stays masked wherever it has landed, and however it is spelled.

use super::*;
use crate::plan::assert_mentions;

const VALUE: &str = "spec.template.spec.containers[name=web].env[name=SETTING].value";

fn with_env(name: &str, env: Value) -> Value {
    let mut container = web();
    if !env.is_null() {
        container["env"] = env;
    }
    deployment(name, 0, container)
}

fn filling(secret: &str, to: &str) -> Value {
    let source = json!({"apiVersion": "v1", "kind": "Secret", "name": secret, "path": "data.k"});
    json!({"valuesFrom": [{"source": source, "to": to}], "deletionPolicy": "Retain"})
}

/// Runs commands, none of which may print `canary`, and returns all that they printed.
async fn output(t: &Cluster, canary: &str, commands: &[&str], input: &Value) -> String {
    let mut all = String::new();
    for command in commands {
        let output = t.chary(command).stdin(input).await;
        all += &(output.stdout + &output.stderr);
    }
    assert!(!all.contains(canary), "{all}");
    all
}

#[tokio::test]
async fn a_field_stays_masked_for_as_long_as_it_may_hold_the_secret() {
    let t = scenario().await;
    let canary = t.canary();
    t.apply(secret("db", json!({"k": canary}))).await;
    let slot = json!([{"name": "SETTING"}]);
    for name in ["ignored", "retained", "shared"] {
        let own = format!("Object/{name}");
        let step = async |env: &Value, spec| {
            t.apply(object(name, with_env(name, env.clone()), spec)).await;
            t.wait(&own, "UpToDate=True").await;
            t.settle(&own).await;
        };
        step(&slot, filling("db", VALUE)).await;
        match name {
            "ignored" => step(&slot, json!({"ignore": [VALUE]})).await,
            "retained" => {
                t.delete(&own).await;
                t.gone(&own).await;
                let command = ["adopt deployment/retained"];
                assert_mentions(output(&t, &canary, &command, &slot).await, &["from a Secret"]);
            }
            _ => {
                t.apply_as(
                    "sidecar",
                    with_env(name, json!([{"name": "SETTING", "value": canary}])),
                )
                .await;
                step(&Value::Null, json!({})).await;
            }
        }
        let literal = json!([{"name": "SETTING", "value": "public-1"}]);
        let plans = ["plan -f -", "plan -o json -f -"];
        for input in [
            with_env(name, literal.clone()),
            object(name, with_env(name, literal.clone()), json!({"ignore": []})),
        ] {
            assert_mentions(output(&t, &canary, &plans, &input).await, &["value: (sensitive)"]);
        }

        // Once the manifest's own value has replaced it, there is nothing left to hide.
        step(&literal, json!({})).await;
        let next = with_env(name, json!([{"name": "SETTING", "value": "public-2"}]));
        assert_mentions(output(&t, &canary, &plans, &next).await, &["public-1", "public-2"]);
    }
    t.finish().await;
}

#[tokio::test]
async fn a_secret_that_the_server_quotes_with_escapes_is_masked() {
    let t = scenario().await;
    let canary = t.canary();
    t.apply(secret("odd", json!({"k": format!("\u{200b}\x1b{canary}\u{a0}")}))).await;
    let refused = object("a", config_map("a", json!({})), filling("odd", "metadata.labels.k"));
    t.apply(&refused).await;
    let stalled = t.wait("Object/a", "Stalled=True/Invalid").await;
    assert_mentions(message(&stalled, "Ready"), &["Invalid value: \"(sensitive)\""]);
    output(&t, &canary, &["diff object/a", "diff object/a -o json", "plan -f -"], &refused).await;
    t.finish().await;
}

#[tokio::test]
async fn a_secret_that_is_the_key_of_a_list_item_is_in_no_path() {
    let t = scenario().await;
    let canary = t.canary();
    t.apply(secret("db", json!({"k": canary}))).await;
    for (name, item) in [("by-index", "0"), ("by-key", "name=SLOT")] {
        let to = format!("spec.template.spec.containers[0].env[{item}].name");
        let env = json!([{"name": "SLOT", "value": "1"}]);
        t.apply(object(name, with_env(name, env), filling("db", &to))).await;
        t.wait(format!("Object/{name}"), "UpToDate=True").await;
        t.apply_as("sidecar", with_env(name, json!([{"name": canary, "value": "1"}]))).await;

        let cut = object(name, with_env(name, Value::Null), json!({}));
        assert_mentions(output(&t, &canary, &["plan -f -"], &cut).await, &["but stays"]);
        output(&t, &canary, &["plan -o json -f -"], &with_env(name, Value::Null)).await;
        t.apply(cut).await;
        t.wait(format!("Object/{name}"), "UpToDate=True").await;
    }
    t.finish().await;
}
