//! Volumes go only by approval, or with the deletion of their own owner.

use super::*;

/// An owned claim counts in every plan that deletes something cluster-scoped, so it would disturb other tests.
async fn own_cluster() -> (Scenario, Operator) {
    let t = Scenario::fresh().await;
    t.install_chart("").await;
    let operator = t.operator("").await;
    (t, operator)
}

/// A Bundle with the Widget `orders`, which owns a StatefulSet, which owns the claim `orders-0`.
async fn database(t: &Cluster, claim: Value) -> [Value; 1] {
    install_widgets(t, widget_crd(t, free_form())).await;
    let (orders, stays) = (widget(t, "orders", json!({})), at(1, "stays"));
    grant(t, &[orders.clone(), stays.clone()]).await;
    may(t, "list", "persistentvolumeclaims").await;
    install(t, &[orders.clone(), stays.clone()]).await;
    let set = owned_by(&t.get(address(&orders)).await, stateful_set("orders", 1, json!({})));
    t.create(owned_by(&t.create(set).await, claim)).await;
    [stays]
}

#[tokio::test]
async fn a_prune_that_takes_a_claim_through_its_owners_waits() {
    let (t, _operator) = own_cluster().await;
    let rest = database(&t, claim("orders-0")).await;
    let plan = preview(&t, &rest).await;
    assert_mentions(
        &named(&plan, "orders")["causes"]["deletesData"],
        &["1 owned volume", "/orders-0"],
    );
    assert_mentions(message(&held(&t, &rest).await, "Stalled"), &["/orders-0"]);
    assert!(lives(&t, "PersistentVolumeClaim/orders-0").await);
    t.approve(SHOP).await;
    deleted(&t, "PersistentVolumeClaim/orders-0").await;
    t.finish().await;
}

#[tokio::test]
async fn a_deletion_takes_its_own_claims_and_not_one_that_is_marked_to_stay() {
    for is_marked in [false, true] {
        let (t, _operator) = own_cluster().await;
        let key = if is_marked { "helm.sh/resource-policy" } else { "example.com/note" };
        database(&t, annotated(claim("orders-0"), key, "keep")).await;
        t.delete(SHOP).await;
        t.gone(SHOP).await;
        assert_eq!(t.find("ConfigMap/stays").await, None);
        assert_eq!(lives(&t, address(&widget(&t, "orders", json!({})))).await, is_marked);
        t.finish().await;
    }
}

#[tokio::test]
async fn an_owner_that_cannot_be_read_counts_as_a_loss_until_rbac_grants_it() {
    let (t, _operator) = own_cluster().await;
    let both = [at(1, "dropped"), at(1, "stays")];
    grant(&t, &both).await;
    install(&t, &both).await;
    let between = t.create(secret("between", "data", json!({}))).await;
    t.create(owned_by(&between, claim("theirs"))).await;
    assert_mentions(
        message(&held(&t, &both[1..]).await, "Stalled"),
        &["a Secret that owns a volume"],
    );

    grant(&t, &both[1..]).await;
    eventually("the prune", async || {
        t.settle(SHOP).await;
        t.find("ConfigMap/dropped").await.is_none().then_some(())
    })
    .await;
    t.finish().await;
}

#[tokio::test]
async fn roles_that_may_not_list_claims_still_prune_and_lose_none() {
    let (t, _operator) = own_cluster().await;
    t.apply("{apiVersion: v1, kind: ServiceAccount, metadata: {name: chary-manager}}").await;
    t.kubectl("create role old --verb=* --resource=configmaps").await.expect(0);
    t.kubectl(&format!(
        "create rolebinding old --role=old --serviceaccount={}:chary-manager",
        t.ns
    ))
    .await
    .expect(0);
    install(&t, &[at(1, "owner"), at(1, "stays"), at(1, "plain")]).await;
    t.create(owned_by(&t.get("ConfigMap/owner").await, claim("data"))).await;
    install(&t, &[at(1, "owner"), at(1, "stays")]).await;
    assert_eq!(t.find("ConfigMap/plain").await, None);
    assert_eq!(pending(&held(&t, &[at(1, "stays")]).await), ["delete owner"]);
    t.finish().await;
}

#[tokio::test]
async fn whatever_the_plan_marks_as_deleting_data_waits() {
    let t = Scenario::shared().await;
    all_rights(&t).await;
    let volume = json!({
        "apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": t.ns},
        "spec": {
            "accessModes": ["ReadWriteOnce"], "capacity": {"storage": "1Gi"},
            "persistentVolumeReclaimPolicy": "Delete", "csi": {"driver": "example.com", "volumeHandle": "a"},
        },
    });
    let set = |replicas| {
        stateful_set("db", replicas, json!({"whenDeleted": "Delete", "whenScaled": "Delete"}))
    };
    install(&t, &[volume.clone(), set(3)]).await;
    for (next, cause) in [
        (vec![set(3)], "its reclaim policy is not Retain"),
        (vec![volume.clone()], "whenDeleted is Delete"),
        (vec![volume.clone(), set(2)], "it scales down"),
    ] {
        assert_mentions(message(&held(&t, &next).await, "Stalled"), &[cause]);
    }
    assert_eq!(t.get("StatefulSet/db").await["spec"]["replicas"], 3);

    let alone = |replicas| {
        let set = stateful_set("alone", replicas, json!({"whenScaled": "Delete"}));
        crate::object::object("alone", set, json!({}))
    };
    t.apply(alone(2)).await;
    t.wait("Object/alone", "UpToDate=True").await;
    t.apply(alone(1)).await;
    t.wait("Object/alone", "Stalled=True/ApprovalRequired").await;
    t.approve("Object/alone").await;
    t.wait_until("StatefulSet/alone", |it| it["spec"]["replicas"] == 1).await;
    t.finish().await;
}

#[tokio::test]
async fn loss_is_followed_through_an_owned_namespace_a_crds_objects_and_a_nested_object() {
    let (t, _operator) = own_cluster().await;
    all_rights(&t).await;
    let (stays, crd) = (at(1, "stays"), widget_crd(&t, free_form()));
    let name = format!("{}-tenant", t.ns);
    let tenant = json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": {"name": name}});
    let nested = crate::object::object("nested", claim("inner"), json!({}));
    install(&t, &[stays.clone(), crd.clone(), tenant.clone(), nested]).await;
    t.wait("Object/nested", "UpToDate=True").await;
    t.create(owned_by(&t.get(address(&tenant)).await, namespace(&format!("{name}-home")))).await;
    t.list(format!("Widget.{}.example.com", t.ns)).await;
    let theirs = t.create(widget(&t, "theirs", json!({}))).await;
    t.create(owned_by(&theirs, annotated(claim("kept"), "chary.dev/prune", "never"))).await;

    let plan = preview(&t, std::slice::from_ref(&stays)).await;
    assert_mentions(&named(&plan, &name)["causes"]["deletesData"], &["1 resource (Namespace "]);
    assert_mentions(&named(&plan, "nested")["causes"]["deletesData"], &["/inner"]);
    assert_eq!(named(&plan, text(&crd["metadata"]["name"]))["action"], "release");
    held(&t, &[stays]).await;
    assert!(lives(&t, "PersistentVolumeClaim/inner").await && lives(&t, address(&tenant)).await);

    t.delete(SHOP).await;
    deleted(&t, "PersistentVolumeClaim/inner").await;
    t.patch("PersistentVolumeClaim/inner", json!({"metadata": {"finalizers": null}})).await;
    t.gone(SHOP).await;
    assert!(lives(&t, address(&tenant)).await && lives(&t, address(&crd)).await);
    t.finish().await;
}

#[tokio::test]
async fn rbac_lets_a_plain_object_read_the_owners_of_claims() {
    let (t, _operator) = own_cluster().await;
    let set = t.create(stateful_set("theirs", 1, json!({}))).await;
    t.create(owned_by(&set, annotated(claim("kept"), "chary.dev/prune", "never"))).await;
    let plain = crate::object::object("plain", at(1, "own"), json!({}));
    t.apply(t.chary("rbac -f -").stdin(plain.to_string()).await.expect(0).stdout).await;
    t.apply(plain).await;
    t.wait("Object/plain", "Ready=True").await;
    t.delete("Object/plain").await;
    t.gone("ConfigMap/own").await;
    t.finish().await;
}

#[tokio::test]
async fn a_derived_target_goes_without_a_claim_whose_owner_the_operator_cannot_read() {
    let (t, _operator) = own_cluster().await;
    testbed::kong::install_kong_vault(t.api()).await.unwrap();
    t.apply(
        "{apiVersion: chary.dev/v1alpha1, kind: GatewayConnection, metadata: {name: kong},
          spec: {type: KongIngressController, ingressClass: kong}}",
    )
    .await;
    t.apply(
        "{apiVersion: chary.dev/v1alpha1, kind: Vault, metadata: {name: env},
          spec: {connectionRef: {name: kong}, backend: env, prefix: team}}",
    )
    .await;
    let target = "KongVault.configuration.konghq.com/env";
    let vault = eventually(target, async || t.find(target).await).await;
    let set = t.create(owned_by(&vault, stateful_set("theirs", 1, json!({})))).await;
    t.create(owned_by(&set, claim("data"))).await;
    t.create(owned_by(&set, annotated(claim("kept"), "chary.dev/prune", "never"))).await;
    t.delete("Vault/env").await;
    t.gone(target).await;
    assert_eq!(t.get("StatefulSet/theirs").await["metadata"]["ownerReferences"], Value::Null);
    assert!(lives(&t, "PersistentVolumeClaim/data").await);
    t.finish().await;
}
