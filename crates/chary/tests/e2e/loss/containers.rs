//! A Namespace or a CRD is judged by what is in it.

use super::*;

#[tokio::test]
async fn a_prune_names_what_it_takes_along_and_its_approval_covers_no_more() {
    let t = Scenario::shared().await;
    all_rights(&t).await;
    let app = t.in_namespace(&format!("{}-app", t.ns));
    let stays = [at(1, "stays")];
    install(&t, &[stays[0].clone(), namespace(&app.ns), within(&app.ns, at(1, "own"))]).await;
    let owner = app.create(at(1, "theirs")).await;
    app.create(owned_by(&owner, at(1, "derived"))).await;
    app.create(claim("ledger")).await;

    let plan = preview(&t, &stays).await;
    let going = named(&plan, &app.ns);
    assert_eq!((&going["effects"], &going["loss"]["count"]), (&json!(["deletesData"]), &json!(2)));
    let first = held(&t, &stays).await;
    assert_mentions(
        message(&first, "Stalled"),
        &["2 other resources", "/ledger, ConfigMap", "/theirs"],
    );

    // The approver has not seen this one.
    app.create(secret("late", "stringData", json!({"k": t.canary()}))).await;
    t.patch(
        SHOP,
        json!({"metadata": {"annotations": {"chary.dev/approve": first["status"]["plan"]["id"]}}}),
    )
    .await;
    let second = t.settle(SHOP).await;
    assert_mentions(message(&second, "Stalled"), &["3 other resources"]);
    assert!(lives(&app, "ConfigMap/own").await && lives(&t, format!("Namespace/{}", app.ns)).await);

    t.approve(SHOP).await;
    deleted(&t, format!("Namespace/{}", app.ns)).await;
    t.finish().await;
}

#[tokio::test]
async fn a_deletion_releases_what_holds_a_strangers_things_and_says_why() {
    let t = Scenario::shared().await;
    all_rights(&t).await;
    let [used, empty] = ["used", "empty"].map(|it| format!("{}-{it}", t.ns));
    let crd = widget_crd(&t, free_form());
    let own = [widget(&t, "own", json!({})), within(&empty, at(1, "own"))];
    install(&t, &[&own[..], &[crd.clone(), namespace(&used), namespace(&empty)]].concat()).await;
    let theirs = t.create(widget(&t, "theirs", json!({}))).await;
    t.in_namespace(&used).create(claim("theirs")).await;

    t.delete(SHOP).await;
    t.gone(SHOP).await;
    assert!(lives(&t, address(&theirs)).await && lives(&t, address(&crd)).await);
    assert!(lives(&t, format!("Namespace/{used}")).await);
    assert_eq!(
        (t.find(address(&own[0])).await, t.find(format!("Namespace/{empty}")).await),
        (None, None)
    );
    let said = eventually("two Events", async || {
        let mut events = t.events(SHOP).await;
        events.retain(|it| it["reason"] == "Released");
        (events.len() == 2).then(|| json!(events))
    });
    assert_mentions(said.await, &["because it holds 1 resource (Widget", "(PersistentVolumeClaim"]);
    t.finish().await;
}

#[tokio::test]
async fn an_objects_namespace_follows_the_same_rule() {
    let t = Scenario::shared().await;
    all_rights(&t).await;
    let app = t.in_namespace(&format!("{}-app", t.ns));
    t.apply(crate::object::object("home", namespace(&app.ns), json!({}))).await;
    t.wait("Object/home", "Ready=True").await;
    app.create(at(1, "theirs")).await;
    t.delete("Object/home").await;
    t.gone("Object/home").await;
    assert!(lives(&t, format!("Namespace/{}", app.ns)).await);
    t.finish().await;
}

#[tokio::test]
async fn a_narrowed_schema_waits_only_if_something_is_stored_and_rbac_grants_the_look() {
    let t = Scenario::shared().await;
    let with = |fields: &[&str]| {
        let fields: Value = fields.iter().map(|it| (*it, json!({"type": "integer"}))).collect();
        [widget_crd(&t, json!({"type": "object", "properties": fields})), at(1, "stays")]
    };
    grant(&t, &with(&["a", "b", "c"])).await;
    install(&t, &with(&["a", "b", "c"])).await;
    assert_eq!(
        named(&preview(&t, &with(&["a", "b"])).await, text(&with(&[])[0]["metadata"]["name"]))["effects"],
        json!([])
    );
    install(&t, &with(&["a", "b"])).await;

    let theirs = t.create(widget(&t, "theirs", json!({"a": 1, "b": 2}))).await;
    let waiting = held(&t, &with(&["a"])).await;
    assert_mentions(
        message(&waiting, "Stalled"),
        &["loses stored values", "1 stored object (Widget"],
    );
    assert_eq!(t.get(address(&theirs)).await["spec"]["b"], 2);
    let plan = preview(&t, &with(&["a"])).await;
    assert_eq!(
        named(&plan, text(&with(&[])[0]["metadata"]["name"]))["findings"][0]["affected"],
        json!({"count": 1, "total": 1, "names": [format!("{}/theirs", t.ns)]})
    );
    let waiting = held(&t, &[at(1, "stays")]).await;
    assert_mentions(message(&waiting, "Stalled"), &["it takes 1 stored object (Widget"]);

    t.delete(address(&theirs)).await;
    t.settle(SHOP).await;
    t.gone(address(&with(&[])[0])).await;
    t.finish().await;
}

#[tokio::test]
async fn what_cannot_be_looked_into_counts_as_lost_until_rbac_grants_the_look() {
    let t = scenario().await;
    let app = format!("{}-app", t.ns);
    t.apply(format!(
        "{{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {{name: $NS}},
          rules: [{{apiGroups: [''], resources: [namespaces], resourceNames: [{app}], verbs: ['*']}}]}}
---
{{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {{name: $NS}},
  roleRef: {{apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: $NS}},
  subjects: [{{kind: ServiceAccount, name: chary-manager, namespace: $NS}}]}}"
    ))
    .await;
    install(&t, &[at(1, "stays"), namespace(&app)]).await;
    let waiting = held(&t, &[at(1, "stays")]).await;
    assert_mentions(
        message(&waiting, "Stalled"),
        &["could not be looked at", "cannot list", "chary rbac"],
    );

    grant(&t, &[at(1, "stays")]).await;
    t.in_namespace(&app).wait_allowed(&t.account_user("chary-manager"), "list", "secrets").await;
    t.settle(SHOP).await;
    t.gone(format!("Namespace/{app}")).await;
    t.finish().await;
}

#[tokio::test]
async fn a_plan_that_deletes_and_narrows_nothing_lists_no_volume() {
    let t = scenario().await;
    let lists = async || {
        let is_it = |it: &&Request| it.namespace == t.ns && it.resource == "persistentvolumeclaims";
        t.audit().await.iter().filter(is_it).count()
    };
    let many = |version, count: u32| {
        (0..count).map(|it| at(version, &format!("n{it}"))).collect::<Vec<_>>()
    };
    install(&t, &many(1, 12)).await;
    install(&t, &many(2, 12)).await;
    assert_eq!(lists().await, 0);
    install(&t, &many(2, 1)).await;
    assert!((1..=2).contains(&lists().await), "{} lists for 11 deletes", lists().await);
    t.finish().await;
}
