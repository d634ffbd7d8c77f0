//! Fields and versions that the provider has retired, and what the binding says of that.

use super::fixture::*;
use crate::plan::assert_mentions;
use crate::support::*;

#[tokio::test]
async fn a_dropped_default_stops_no_object_and_a_pinned_binding_says_what_waits() {
    let (pair, kind) = (Pair::start().await, Kind::new());
    let (provider, consumer) = (&pair.provider, &pair.consumer);
    let mut crd = kind.definition();
    let with_legacy = json!({"type": "object", "properties": {"port": {"type": "integer"}, "legacy": {"type": "boolean", "default": false}}});
    crd.pointer_mut(SPEC_FIELDS).unwrap()["engine"]["default"] = "pg".into();
    crd.pointer_mut(SPEC_FIELDS).unwrap()["ports"] = json!({"type": "array", "items": with_legacy});
    crd.pointer_mut(SPEC_FIELDS).unwrap()["pools"] =
        json!({"type": "object", "additionalProperties": with_legacy});
    let theirs = pair.offer_pinned(crd).await;
    pair.bind(json!({})).await;
    pair.synced(0).await;
    kind.remove_field(provider, "ports/items/properties/legacy").await;
    kind.remove_field(provider, "pools/additionalProperties/properties/legacy").await;
    kind.remove_field(provider, "engine").await;
    provider.wait(&pair.grant, "UpToDate=False").await;
    assert_mentions(
        message(&consumer.wait(&pair.binding, "NewerSchema=True").await, "Ready"),
        &["waits on the provider"],
    );
    let probe = kind.object("probe", json!({"engine": "pg"}));
    eventually("the new schema is in force", async || provider.try_apply(&probe).await.err()).await;

    consumer
        .apply(kind.object("plain", json!({"size": 1, "ports": [{"port": 1}, {"port": 2}], "pools": {"eu.west": {"port": 3}}})))
        .await;
    assert_eq!(
        wait_size(&theirs, &kind.at("plain"), 1).await["spec"]["ports"],
        json!([{"port": 1}, {"port": 2}])
    );
    assert!(has_condition(&pair.synced(1).await, "Ready=True"));

    consumer.apply(kind.object("chosen", json!({"engine": "mysql"}))).await;
    let binding = consumer.wait(&pair.binding, "Ready=False/ObjectsNotSynced").await;
    assert_mentions(
        message(&binding, "Ready"),
        &["1 object cannot sync", "/chosen", "waits on the provider"],
    );
    consumer.chary("status --check").await.expect(1);
    provider.approve(&pair.grant).await;
    consumer.wait_until(&pair.binding, |it| condition(it, "NewerSchema").is_null()).await;
    pair.finish().await;
}

/// Takes the usual steps to retire `v1` for `v2`. `stored` is one of the kind's objects.
async fn retire_v1(cluster: &Cluster, kind: &Kind, stored: &str) {
    retire_v1_of(cluster, kind, kind.definition(), stored).await;
}

async fn retire_v1_of(cluster: &Cluster, kind: &Kind, mut crd: Value, stored: &str) {
    let mut v2 = crd["spec"]["versions"][0].clone();
    v2["name"] = "v2".into();
    crd["spec"]["versions"][0]["storage"] = false.into();
    crd["spec"]["versions"].as_array_mut().unwrap().push(v2.clone());
    cluster.apply(&crd).await;
    let in_v2 =
        format!("/apis/{}/v2/namespaces/{}/{}/{stored}", kind.group, cluster.ns, kind.plural);
    let is_served = async |path: &str| {
        cluster.kubectl(&format!("get --raw {path}")).await.stdout.contains(stored)
    };
    eventually("v2 is served", async || is_served(&in_v2).await.then_some(())).await;
    for object in cluster.list(kind.at("").trim_end_matches('/')).await {
        cluster
            .patch(kind.at(text(&object["metadata"]["name"])), annotate("stored", "again"))
            .await;
    }
    cluster.patch_status(kind.crd(), json!({"status": {"storedVersions": ["v2"]}})).await;
    crd["spec"]["versions"] = json!([v2]);
    cluster.apply(&crd).await;
    eventually("v1 is gone", async || {
        (!is_served(&in_v2.replace("/v2/", "/v1/")).await).then_some(())
    })
    .await;
}

async fn read_v2(cluster: &Cluster, kind: &Kind, name: &str) -> Value {
    let path = format!("/apis/{}/v2/namespaces/{}/{}/{name}", kind.group, cluster.ns, kind.plural);
    serde_json::from_str(&cluster.kubectl(&format!("get --raw {path}")).await.stdout)
        .unwrap_or_default()
}

fn in_v2(kind: &Kind, name: &str, spec: Value) -> Value {
    let mut object = kind.object(name, spec);
    object["apiVersion"] = format!("{}/v2", kind.group).into();
    object
}

#[tokio::test]
async fn objects_go_on_syncing_after_their_version_is_retired() {
    for is_reset in [false, true] {
        let (pair, kind, theirs) = Pair::bound().await;
        let consumer = &pair.consumer;
        consumer.create(kind.object("orders", json!({"size": 1, "engine": "pg"}))).await;
        pair.synced(1).await;
        retire_v1(&theirs, &kind, "orders").await;
        let patch = async |cluster: &Cluster, flags: &str, patch: Value| {
            let run = || {
                cluster
                    .kubectl(&format!(
                        "patch {}.v2.{} orders --type merge {flags} -p",
                        kind.plural, kind.group
                    ))
                    .arg(patch.to_string())
            };
            eventually("the patch", async || run().await.stdout.contains("patched").then_some(()))
                .await;
        };
        if is_reset {
            // An update makes the server forget who set which field.
            patch(&theirs, "--subresource status", json!({"status": {"phase": "Ready"}})).await;
        }
        consumer
            .wait_until(&pair.binding, |it| message(it, "UpToDate").contains("no longer served"))
            .await;
        consumer.approve(&pair.binding).await;
        consumer.wait(&pair.binding, "UpToDate=True").await;
        for (change, expected) in [
            (json!({"engine": null, "size": 2}), json!({"size": 2})),
            (json!({"engine": "my", "size": null}), json!({"engine": "my"})),
        ] {
            patch(consumer, "", json!({"spec": change})).await;
            eventually("the edit arrives", async || {
                (read_v2(&theirs, &kind, "orders").await["spec"] == expected).then_some(())
            })
            .await;
        }
        pair.finish().await;
    }
}

#[tokio::test]
async fn a_bundles_target_is_written_after_its_version_is_retired() {
    for is_reset in [false, true] {
        let (t, kind) = (Scenario::shared().await, Kind::new());
        install(&t, kind.definition()).await;
        crate::bundle::all_rights(&t).await;
        let bundle = |manifest| crate::bundle::inline("shop", &[manifest], json!({}));
        t.apply(bundle(kind.object("orders", json!({"size": 1, "engine": "pg"})))).await;
        t.wait("Bundle/shop", "Ready=True").await;
        retire_v1(&t, &kind, "orders").await;
        if is_reset {
            let status = json!({"status": {"phase": "Ready"}}).to_string();
            let command = format!(
                "patch {}.v2.{} orders --type merge --subresource status -p",
                kind.plural, kind.group
            );
            t.kubectl(&command).arg(status).await.expect(0);
        }
        t.apply(bundle(in_v2(&kind, "orders", json!({"size": 1, "engine": "pg"})))).await;
        t.wait("Bundle/shop", "Ready=True").await;
        let managers = read_v2(&t, &kind, "orders").await["metadata"]["managedFields"].take();
        assert!(
            items(&managers).iter().all(|it| text(&it["apiVersion"]).ends_with("/v2")),
            "{managers:#}"
        );
        t.apply(bundle(in_v2(&kind, "orders", json!({"size": 2})))).await;
        t.wait("Bundle/shop", "Ready=True").await;
        assert_eq!(read_v2(&t, &kind, "orders").await["spec"], json!({"size": 2}));
        t.delete("Bundle/shop").await;
        t.gone("Bundle/shop").await;
        t.delete(kind.crd()).await;
        t.finish().await;
    }
}

#[tokio::test]
async fn a_field_that_goes_in_the_edit_that_leaves_a_retired_version_is_shown_and_removed() {
    let (t, kind) = (Scenario::shared().await, Kind::new());
    install(&t, kind.definition()).await;
    crate::bundle::all_rights(&t).await;
    let owners = |of: &dyn Fn(&str) -> Value, approval: &str| {
        let spec = json!({"approval": approval});
        vec![
            crate::bundle::inline("shop", &[of("orders")], spec.clone()),
            crate::object::object("single", of("single"), spec),
        ]
    };
    let labelled = |name: &str| {
        let mut object = kind.object(name, json!({"size": 1, "engine": "pg"}));
        object["metadata"]["labels"] = json!({"old": "yes"});
        object
    };
    t.apply(owners(&labelled, "Automatic")).await;
    let all = [("Bundle/shop", "orders"), ("Object/single", "single")];
    for (owner, name) in all {
        t.wait(owner, "Ready=True").await;
        t.patch(kind.at(name), json!({"metadata": {"labels": {"theirs": "yes"}}})).await;
    }
    retire_v1(&t, &kind, "orders").await;
    for (_, name) in all {
        let command = format!(
            "patch {}.v2.{} {name} --type merge --subresource status -p",
            kind.plural, kind.group
        );
        t.kubectl(&command).arg(json!({"status": {"phase": "Ready"}}).to_string()).await.expect(0);
        assert_eq!(read_v2(&t, &kind, name).await["metadata"]["managedFields"], Value::Null);
    }

    t.apply(owners(&|name| in_v2(&kind, name, json!({"size": 1})), "Required")).await;
    for (owner, name) in all {
        assert_mentions(
            message(&t.wait(owner, "Stalled=True/ApprovalRequired").await, "UpToDate"),
            &["- spec.engine", "- metadata.labels.old"],
        );
        t.approve(owner).await;
        t.wait(owner, "Ready=True").await;
        let object = read_v2(&t, &kind, name).await;
        assert_eq!(
            [&object["spec"], &object["metadata"]["labels"]],
            [&json!({"size": 1}), &json!({"theirs": "yes"})]
        );
        t.delete(owner).await;
        t.gone(owner).await;
    }
    t.delete(kind.crd()).await;
    t.finish().await;
}

#[tokio::test]
async fn without_a_copy_of_its_fields_a_target_that_has_lost_them_waits_for_a_person() {
    let (t, kind) = (Scenario::shared().await, Kind::new());
    let mut crd = kind.definition();
    let fields = crd.pointer_mut(SPEC_FIELDS).unwrap();
    fields["tier"] = json!({"type": "string", "default": "basic"});
    fields["tags"] = json!({"type": "object", "additionalProperties": {"type": "string"}});
    fields["keys"] =
        json!({"type": "array", "items": {"type": "string"}, "x-kubernetes-list-type": "set"});
    install(&t, crd.clone()).await;
    crate::bundle::all_rights(&t).await;
    t.apply(secret("key", json!({"key": t.canary()}))).await;
    let tag = |_| {
        (std::iter::repeat_with(fastrand::alphanumeric).take(40).collect::<String>(), json!(""))
    };
    let from_secret = json!([{"source": {"apiVersion": "v1", "kind": "Secret", "name": "key", "path": "data.key"}, "to": "spec.keys[0]"}]);
    // The names of the first one's fields take too much room, those of the second hold a secret, and the third has a copy.
    let owners = [
        ("large", json!({"tags": (0..2000).map(tag).collect::<Value>()}), json!({})),
        ("secret", json!({"keys": [""]}), json!({"valuesFrom": from_secret})),
        ("plain", json!({}), json!({})),
    ];
    let apply = async |make: &dyn Fn(&str, Value) -> Value, engine: Value| {
        for (name, mut spec, mut more) in owners.clone() {
            spec["size"] = 1.into();
            engine.as_str().into_iter().for_each(|it| spec["engine"] = it.into());
            more["ignore"] = json!(["spec.size"]);
            t.apply(crate::object::object(name, make(name, spec), more)).await;
        }
    };
    apply(&|name, spec| kind.object(name, spec), "pg".into()).await;
    for (name, ..) in &owners {
        t.wait(format!("Object/{name}"), "Ready=True").await;
    }
    retire_v1_of(&t, &kind, crd, "plain").await;
    for (name, ..) in &owners {
        let command = format!(
            "patch {}.v2.{} {name} --type merge --subresource status -p",
            kind.plural, kind.group
        );
        t.kubectl(&command).arg(json!({"status": {"phase": "Ready"}}).to_string()).await.expect(0);
    }

    apply(&|name, spec| in_v2(&kind, name, spec), Value::Null).await;
    for (name, ..) in &owners {
        let owner = format!("Object/{name}");
        if *name != "plain" {
            let waiting = t.wait(&owner, "Stalled=True/ApprovalRequired").await;
            assert_mentions(message(&waiting, "Stalled"), &["forgotten who set its fields"]);
            let changes = items(&waiting["status"]["plan"]["resources"][0]["changes"]);
            assert_eq!(
                changes.iter().map(|it| text(&it["path"])).collect::<Vec<_>>(),
                // Nobody is known to own the annotation that `retire_v1_of` sets, either.
                ["metadata.annotations.stored", "spec.engine"]
            );
            t.approve(&owner).await;
        }
        t.wait(&owner, "Ready=True").await;
        let spec = read_v2(&t, &kind, name).await["spec"].take();
        assert_eq!(
            json!([spec["engine"], spec["size"], spec["tier"]]),
            json!([null, 1, "basic"]),
            "{name}"
        );
        t.delete(&owner).await;
        t.gone(&owner).await;
    }
    t.delete(kind.crd()).await;
    t.finish().await;
}
