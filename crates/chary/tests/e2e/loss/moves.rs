//! A move never deletes.

use super::*;
use crate::object::object;

async fn uid(t: &Cluster, at: &str) -> Value {
    t.get(at).await["metadata"]["uid"].take()
}

/// The Bundle `giver`, with the ConfigMaps `moving` and `stays`. Returns the uid of the first.
async fn giver(t: &Cluster) -> Value {
    t.apply(inline("giver", &[at(1, "moving"), at(1, "stays")], json!({}))).await;
    t.wait("Bundle/giver", "Ready=True").await;
    uid(t, "ConfigMap/moving").await
}

async fn drop_it(t: &Cluster) {
    t.apply(inline("giver", &[at(1, "stays")], json!({}))).await;
}

#[tokio::test]
async fn not_through_another_kubeconfig_when_the_giver_is_deleted() {
    let t = scenario().await;
    let before = giver(&t).await;
    let kubeconfig = t.account_kubeconfig("chary-manager").await;
    t.apply(secret("self", "stringData", json!({"kubeconfig": kubeconfig}))).await;
    let through_secret = json!({"kubeconfigSecretRef": {"name": "self"}});
    t.apply(inline("receiver", &[at(1, "moving")], through_secret)).await;
    t.wait("Bundle/receiver", "Conflict=True").await;
    t.delete("Bundle/giver").await;
    t.wait("Bundle/receiver", "Ready=True").await;
    t.gone("Bundle/giver").await;
    assert_eq!(
        (uid(&t, "ConfigMap/moving").await, t.find("ConfigMap/stays").await),
        (before, None)
    );
    t.finish().await;
}

#[tokio::test]
async fn not_to_another_namespace_whose_right_came_after_its_conflict() {
    let t = scenario().await;
    let (before, other) = (giver(&t).await, t.new_namespace("other").await);
    other.accounts().await;
    let wanted = [within(&t.ns, at(1, "moving"))];
    push(&other, "", &wanted, 0).await;
    other.wait(SHOP, "Conflict=True").await;
    grant(&other, &wanted).await;
    let user = other.account_user("chary-manager");
    t.wait_allowed(&user, "list", "persistentvolumeclaims").await;
    drop_it(&t).await;
    other.wait(SHOP, "Ready=True").await;
    assert_eq!(uid(&t, "ConfigMap/moving").await, before);
    assert!(!json!(t.events("Bundle/giver").await).to_string().contains(&other.ns));
    t.finish().await;
}

#[tokio::test]
async fn not_to_another_namespace_that_is_suspended_waits_or_awaits_approval() {
    for spec in [
        json!({"suspend": true}),
        json!({"dependsOn": [{"kind": "Bundle", "name": "absent"}]}),
        json!({"approval": "Required"}),
    ] {
        let t = scenario().await;
        let (before, other) = (giver(&t).await, t.new_namespace("other").await);
        other.accounts().await;
        let wanted = [within(&t.ns, at(1, "moving"))];
        grant(&other, &wanted).await;
        t.wait_allowed(&other.account_user("chary-manager"), "list", "persistentvolumeclaims")
            .await;
        other.apply(inline("shop", &wanted, spec.clone())).await;
        other.wait_until(SHOP, |it| it["status"]["conditions"].is_array()).await;
        drop_it(&t).await;
        t.wait("Bundle/giver", "Ready=True").await;
        assert_eq!(uid(&t, "ConfigMap/moving").await, before, "{spec}");
        t.finish().await;
    }
}

#[tokio::test]
async fn an_observer_and_a_tenant_without_the_right_have_no_say() {
    let t = scenario().await;
    let (_, other) = (giver(&t).await, t.new_namespace("other").await);
    other.accounts().await;
    let moving = within(&t.ns, at(1, "moving"));
    other.apply(inline("envious", std::slice::from_ref(&moving), json!({}))).await;
    t.apply(inline("watching", std::slice::from_ref(&moving), json!({"mode": "Observe"}))).await;
    t.apply(object("watching", moving, json!({"mode": "Observe"}))).await;
    other.wait("Bundle/envious", "Conflict=True").await;
    t.wait("Object/watching", "Ready=True").await;
    drop_it(&t).await;
    t.wait("Bundle/giver", "Ready=True").await;
    assert_eq!(t.find("ConfigMap/moving").await, None);
    t.finish().await;
}

#[tokio::test]
async fn not_to_a_receiver_that_is_suspended_or_waits_for_a_dependency() {
    for spec in
        [json!({"suspend": true}), json!({"dependsOn": [{"kind": "Bundle", "name": "absent"}]})]
    {
        let t = scenario().await;
        let before = giver(&t).await;
        t.apply(inline("receiver", &[at(1, "moving")], spec)).await;
        drop_it(&t).await;
        t.wait("Bundle/giver", "Ready=True").await;
        assert_eq!(uid(&t, "ConfigMap/moving").await, before);
        t.finish().await;
    }
}

#[tokio::test]
async fn not_when_both_edits_came_while_the_operator_was_down() {
    let t = Scenario::exclusive().await;
    t.accounts().await;
    let operator = t.operator("--controllers object").await;
    let before = giver(&t).await;
    operator.kill();
    drop_it(&t).await;
    let many: Vec<_> =
        (0..200).map(|it| at(1, &format!("n{it}"))).chain([at(1, "moving")]).collect();
    push(&t, "", &many, 0).await;
    let _operator = t.operator("--controllers object").await;
    t.wait(SHOP, "Ready=True").await;
    assert_eq!(uid(&t, "ConfigMap/moving").await, before);
    t.finish().await;
}

#[tokio::test]
async fn two_bundles_swap_resources_and_approval_still_guards_each_release() {
    for approval in ["Automatic", "Required"] {
        let t = scenario().await;
        for (name, own) in [("a", "x"), ("b", "y")] {
            t.apply(inline(name, &[at(1, own)], json!({}))).await;
            t.wait(format!("Bundle/{name}"), "Ready=True").await;
        }
        let before = [uid(&t, "ConfigMap/x").await, uid(&t, "ConfigMap/y").await];
        for (name, wanted) in [("a", "y"), ("b", "x")] {
            t.apply(inline(name, &[at(1, wanted)], json!({"approval": approval}))).await;
        }
        if approval == "Required" {
            for (bundle, plan) in
                [("Bundle/a", &["release x"][..]), ("Bundle/b", &["unchanged x", "release y"])]
            {
                let waiting = t.wait_until(bundle, |it| pending(it) == plan).await;
                assert!(has_condition(&waiting, "Stalled=True/ApprovalRequired"));
                t.approve(bundle).await;
            }
        }
        t.wait("Bundle/a", "Ready=True").await;
        t.wait("Bundle/b", "Ready=True").await;
        assert_eq!([uid(&t, "ConfigMap/x").await, uid(&t, "ConfigMap/y").await], before);
        t.finish().await;
    }
}

#[tokio::test]
async fn between_two_objects_a_claim_is_handed_on() {
    let t = scenario().await;
    t.apply(object("old", claim("data"), json!({}))).await;
    t.wait("Object/old", "UpToDate=True").await;
    t.apply(object("new", claim("data"), json!({}))).await;
    t.wait("Object/new", "Conflict=True").await;
    t.delete("Object/old").await;
    t.wait("Object/new", "UpToDate=True").await;
    assert!(lives(&t, "PersistentVolumeClaim/data").await);
    t.finish().await;
}

#[tokio::test]
async fn each_preview_of_a_move_shows_what_the_operator_does() {
    let t = scenario().await;
    install(&t, &[at(1, "moving"), at(1, "dropped"), at(1, "stays")]).await;
    let wanted = [at(1, "moving")];
    let received = t.chary("plan --bundle receiver -f - -o json").stdin(list(&wanted)).await.json();
    assert_mentions(&named(&received, "moving")["warnings"], &["/shop holds it"]);

    t.apply(inline("receiver", &wanted, json!({}))).await;
    t.wait_until(SHOP, |it| it["status"]["successors"][0]["succession"] == "Certain").await;
    let plan = preview(&t, &[at(1, "stays")]).await;
    assert_eq!(
        [&named(&plan, "moving")["action"], &named(&plan, "dropped")["action"]],
        ["release", "delete"]
    );
    let deletion = t.chary("bundle delete shop").stdin("n\n").await.expect(1);
    assert_mentions(deletion.stdout, &["/moving (release, stays", "/receiver takes it over"]);

    // A suspended Bundle does not learn that its successor has gone, so it must name none.
    for is_suspended in [true, false] {
        t.patch(SHOP, json!({"spec": {"suspend": is_suspended}})).await;
        t.wait_until(SHOP, |it| it["status"]["successors"].is_null() == is_suspended).await;
    }
    t.delete("Bundle/receiver").await;
    t.wait_until(SHOP, |it| it["status"]["successors"].is_null()).await;
    assert_eq!(named(&preview(&t, &[at(1, "stays")]).await, "moving")["action"], "delete");
    t.finish().await;
}

#[tokio::test]
async fn not_to_another_namespace_whose_kubeconfig_is_suspended_or_silent_after_a_restart() {
    for is_suspended in [true, false] {
        let t = Scenario::exclusive().await;
        t.accounts().await;
        let operator = t.operator("--controllers object").await;
        let (before, other) = (giver(&t).await, t.new_namespace("other").await);
        let login =
            |kubeconfig: &str| secret("login", "stringData", json!({"kubeconfig": kubeconfig}));
        let kubeconfig = t.account_kubeconfig("chary-manager").await;
        other.apply(login(&kubeconfig)).await;
        let spec = json!({"kubeconfigSecretRef": {"name": "login"}, "suspend": is_suspended});
        other.apply(inline("receiver", &[within(&t.ns, at(1, "moving"))], spec)).await;
        other.wait_until("Bundle/receiver", |it| it["status"]["awaited"].is_object()).await;

        operator.kill();
        if !is_suspended {
            other
                .apply(login(&kubeconfig.replace(&t.access().server, "https://127.0.0.1:1")))
                .await;
        }
        drop_it(&t).await;
        let _operator = t.operator("--controllers object").await;
        t.wait("Bundle/giver", "Ready=True").await;
        assert_eq!(uid(&t, "ConfigMap/moving").await, before);
        t.finish().await;
    }
}
