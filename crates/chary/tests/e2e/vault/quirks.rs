//! What the real Kong and its ingress controller do, and their documentation does not say.

use testbed::kong::Edition;

use super::ingress_controller::{add, program, scenario};
use super::*;

/// Kong's ingress controller, for one KongVault's name. Kong refuses a config with the prefix `1`.
#[derive(Default)]
struct Controller {
    /// What Kong has.
    pushed: Value,
    /// The generation of that push. The controller keeps it by the KongVault's name.
    generation: i64,
}

impl Controller {
    async fn sync(&mut self, t: &Scenario, at: &str) {
        let vault = eventually(at, async || t.find(at).await).await;
        let (config, generation) =
            (&vault["spec"]["config"], vault["metadata"]["generation"].as_i64().unwrap());
        let is_refused = config["prefix"] == "1";
        if !is_refused && *config != self.pushed {
            (self.pushed, self.generation) = (config.clone(), generation);
        }
        if self.generation >= generation {
            program(t, at).await;
        }
        if is_refused {
            let metadata = &vault["metadata"];
            let event = json!({
                "apiVersion": "v1", "kind": "Event", "metadata": {"generateName": "kong-"}, "type": "Warning",
                "involvedObject": {"kind": "KongVault", "name": metadata["name"], "uid": metadata["uid"]},
                "reason": "KongConfigurationApplyFailed", "message": "invalid config.prefix: 1", "lastTimestamp": jiff::Timestamp::now().strftime("%FT%TZ").to_string(),
            });
            t.in_namespace("default").create(event).await;
        }
    }
}

#[tokio::test]
async fn a_generation_that_kong_has_already_is_ready_and_a_refusal_is_read_from_its_event() {
    let (t, mut controller) = (scenario(json!({})).await, Controller::default());
    let config = |prefix: &str| json!({"config": {"prefix": prefix}});
    let (vault, target) = add(&t, "a", config("A_")).await;
    controller.sync(&t, &target).await;
    t.wait(&vault, "Ready=True").await;

    for drift in [config("DRIFT_"), json!({"tags": ["ignored"]})] {
        t.patch(&target, json!({"spec": drift})).await;
        t.wait_until(&target, |it| it["spec"]["config"]["prefix"] == "A_").await;
        controller.sync(&t, &target).await;
        assert!(has_condition(&t.settle(&vault).await, "Ready=True"));
    }

    t.patch(&vault, json!({"spec": config("1")})).await;
    t.wait(&vault, "Ready=False/Pending").await;
    controller.sync(&t, &target).await;
    assert_says(
        message(&t.wait(&vault, "Stalled=True/NotProgrammed").await, "Ready"),
        "invalid config.prefix",
    );
    t.patch(&vault, json!({"spec": config("A_")})).await;
    t.wait(&vault, "Ready=True").await;

    // The controller takes the new KongVault for the old one, and says `Programmed` before it has asked Kong.
    t.delete(&vault).await;
    t.gone(&vault).await;
    add(&t, "a", config("1")).await;
    program(&t, &target).await;
    assert!(!has_condition(&t.settle(&vault).await, "Ready=True"));
    controller.sync(&t, &target).await;
    t.wait(&vault, "Stalled=True/NotProgrammed").await;
    t.finish().await;
}

#[tokio::test]
async fn a_kong_vault_of_konnects_is_left_alone() {
    let t = scenario(json!({"adoption": "Automatic"})).await;
    let konnect = json!({"controlPlaneRef": {"type": "konnectNamespacedRef", "konnectNamespacedRef": {"name": "main", "namespace": "default"}}});
    let mut theirs = kong_vault(&format!("{}-konnect", t.ns), &t.ns, "team");
    theirs["spec"] = merged(theirs["spec"].take(), konnect.clone());
    let theirs = kong_vault_at(text(&t.create(theirs).await["metadata"]["name"]));
    let (vault, target) = add(&t, "a", json!({})).await;
    t.wait(&vault, "UpToDate=True").await;
    assert!(t.writes(&theirs).await.is_empty());

    t.patch(&target, json!({"spec": konnect})).await;
    assert_says(message(&t.wait(&vault, "Stalled=True/Conflict").await, "Ready"), "Konnect");
    t.delete(&vault).await;
    t.gone(&vault).await;
    assert_eq!(t.writes(&target).await.len(), 1);
    t.finish().await;
}

#[tokio::test]
async fn what_kong_rewrites_is_written_once_and_an_odd_vault_stops_no_other() {
    let t = Scenario::shared().await;
    let options =
        Options { edition: Edition::Enterprise { workspaces: Vec::new() }, ..Options::default() };
    let fixture = Fixture::with(&t, "kong", options, json!({})).await;
    fixture.kong.put_unchecked(json!({"prefix": "odd", "name": "env", "config": "text"})).unwrap();
    let config = json!({"replicas": [{"host": "a"}], "scopes": ["x", "y", "x"], "ttl": 9_007_199_254_740_993_i64});
    let vault = fixture
        .add(&t, "team", json!({"backend": "hcv", "config": config, "tags": ["NULL", "x"]}))
        .await;
    t.wait(&vault, "Ready=True").await;
    assert!(has_condition(&t.settle(&vault).await, "UpToDate=True"));
    assert_eq!(
        (fixture.kong.writes().len(), &fixture.kong.vault("team").unwrap()["tags"][0]),
        (1, &Value::Null)
    );

    for (prefix, spec, words) in
        [("odd", json!({}), "vault odd"), ("nul", json!({"description": "a\0b"}), "NUL")]
    {
        let refused = t.wait(fixture.add(&t, prefix, spec).await, "Stalled=True/Invalid").await;
        assert_says(message(&refused, "Ready"), words);
    }
    t.delete(&vault).await;
    t.gone(&vault).await;
    assert_eq!(fixture.kong.vault("team"), None);
    t.finish().await;
}

#[tokio::test]
async fn a_new_vault_is_not_answered_from_an_older_list() {
    let t = Scenario::shared().await;
    let fixture = Fixture::new(&t).await;
    fixture.kong.put(json!({"prefix": "gone", "name": "env"})).unwrap();
    t.wait(fixture.add(&t, "first", json!({})).await, "Ready=True").await;
    fixture.kong.put(json!({"prefix": "late", "name": "env"})).unwrap();
    fixture.kong.delete("gone");
    for (prefix, state) in [("late", "Ready=True"), ("gone", "Ready=False/NotFound")] {
        t.wait(fixture.add(&t, prefix, json!({"mode": "Observe"})).await, state).await;
    }
    assert_eq!(fixture.lists(), 1);
    t.finish().await;
}
