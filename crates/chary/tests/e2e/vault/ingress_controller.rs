//! Vaults as KongVaults. No ingress controller runs, so the tests write its status.

use testbed::kong::install_kong_vault;

use super::*;

/// With the CRD, and a connection to a class. Both are named as the scenario's namespace.
pub(super) async fn scenario(connection: Value) -> Scenario {
    let t = Scenario::shared().await;
    install_kong_vault(t.api()).await.unwrap();
    connect(&t, &t.ns, connection).await;
    t
}

async fn connect(t: &Scenario, class: &str, spec: Value) -> String {
    let spec = merged(json!({"type": "KongIngressController", "ingressClass": class}), spec);
    address(&t.apply(resource("GatewayConnection", class, spec)).await)
}

fn named(t: &Scenario, name: &str) -> String {
    format!("{}-{name}", t.ns)
}

/// Applies a Vault with the prefix `team`, and returns its address and that of a KongVault of its name.
pub(super) async fn add(t: &Scenario, name: &str, spec: Value) -> (String, String) {
    let name = named(t, name);
    let vault = vault(&name, &t.ns, merged(json!({"prefix": "team"}), spec));
    (address(&t.apply(vault).await), kong_vault_at(&name))
}

async fn in_class(t: &Scenario) -> Vec<String> {
    let all = t.list("KongVault.configuration.konghq.com").await;
    let own = all.iter().filter(|it| it["metadata"]["annotations"][CLASS] == t.ns);
    own.map(|it| kong_vault_at(text(&it["metadata"]["name"]))).collect()
}

/// Reports on the current generation, as the controller does.
async fn report(t: &Scenario, at: &str, status: &str, reason: &str) {
    let found = eventually(at, async || t.find(at).await).await;
    let programmed = json!({
        "type": "Programmed",
        "status": status,
        "reason": reason,
        "message": "",
        "observedGeneration": found["metadata"]["generation"],
        "lastTransitionTime": jiff::Timestamp::now().strftime("%FT%TZ").to_string(),
    });
    t.patch_status(at, json!({"status": {"conditions": [programmed]}})).await;
}

pub(super) async fn program(t: &Scenario, at: &str) {
    report(t, at, "True", "Programmed").await;
}

#[tokio::test]
async fn a_vault_is_a_kong_vault_and_is_ready_once_that_is_programmed() {
    let t = scenario(json!({})).await;
    let spec = json!({"config": {"prefix": "A_"}, "tags": ["x", "y"], "approval": "Required"});
    let (vault, target) = add(&t, "a", spec).await;
    t.wait(&vault, "Stalled=True/ApprovalRequired").await;
    assert_eq!(t.find(&target).await, None);
    t.approve(&vault).await;
    t.wait(&vault, "Ready=False/Pending").await;
    let made = t.get(&target).await;
    assert_eq!(
        made["spec"],
        json!({"backend": "env", "prefix": "team", "config": {"prefix": "A_"}, "tags": ["x", "y"]})
    );
    let annotations = &made["metadata"]["annotations"];
    assert_eq!(json!([annotations[CLASS], annotations["konghq.com/tags"]]), json!([t.ns, "x,y"]));

    program(&t, &target).await;
    let status = t.wait(&vault, "Ready=True").await["status"].take();
    assert_eq!(
        (&status["id"], &status["kongVault"]),
        (&made["metadata"]["uid"], &made["metadata"]["name"])
    );

    t.patch(&vault, json!({"spec": {"approval": "Automatic", "config": {"prefix": "B_"}}})).await;
    t.wait(&vault, "Ready=False/Pending").await;
    report(&t, &target, "False", "Invalid").await;
    t.wait(&vault, "Stalled=True/NotProgrammed").await;

    t.patch(&target, json!({"spec": {"config": {"prefix": "DRIFT_", "extra": 1}}})).await;
    t.wait_until(&target, |it| it["spec"]["config"]["prefix"] == "B_").await;
    program(&t, &target).await;
    assert_says(message(&t.wait(&vault, "Ready=True").await, "Ready"), "also has extra");

    t.delete(&target).await;
    t.wait_until(&vault, |it| it["status"]["id"].is_string() && it["status"]["id"] != status["id"])
        .await;
    t.delete(&vault).await;
    t.gone(&target).await;
    t.finish().await;
}

#[tokio::test]
async fn a_prefix_has_one_holder_in_each_class() {
    let t = scenario(json!({})).await;
    let (holder, target) = add(&t, "z", json!({})).await;
    program(&t, &target).await;
    t.wait(&holder, "Ready=True").await;
    let (rival, rivals_target) = add(&t, "a", json!({})).await;
    assert_says(message(&t.wait(&rival, "Conflict").await, "Conflict"), &held_by(&holder));
    assert_eq!(in_class(&t).await, [target.as_str()]);

    let inner = named(&t, "inner");
    connect(&t, &inner, json!({})).await;
    let (beside, its_target) = add(&t, "b", json!({"connectionRef": {"name": inner}})).await;
    program(&t, &its_target).await;
    t.wait(&beside, "Ready=True").await;

    t.delete(&holder).await;
    program(&t, &rivals_target).await;
    t.wait(&rival, "Ready=True").await;
    assert_eq!(in_class(&t).await, [rivals_target]);
    t.finish().await;
}

#[tokio::test]
async fn anothers_kong_vault_is_observed_and_adopted_and_never_doubled() {
    let t = scenario(json!({})).await;
    let (vault, _) = add(&t, "a", json!({"mode": "Observe", "config": {"prefix": "A_"}})).await;
    t.wait(&vault, "Ready=False/NotFound").await;
    let theirs = kong_vault_at(&named(&t, "theirs"));
    let uid =
        t.create(kong_vault(&named(&t, "theirs"), &t.ns, "team")).await["metadata"]["uid"].take();
    program(&t, &theirs).await;
    assert_says(message(&t.wait(&vault, "Ready=True").await, "UpToDate"), "A_");

    t.patch(&vault, json!({"spec": {"mode": "Manage", "config": null}})).await;
    let held = t.wait(&vault, "Stalled=True/ApprovalRequired").await;
    assert_says(message(&held, "Ready"), "adoption: RequireApproval");
    assert!(t.writes(&theirs).await.is_empty());
    t.patch(format!("GatewayConnection/{}", t.ns), json!({"spec": {"adoption": "Automatic"}}))
        .await;
    assert_eq!(t.wait(&vault, "Ready=True").await["status"]["id"], uid);

    t.delete(&vault).await;
    t.gone(&vault).await;
    assert_eq!(in_class(&t).await, [theirs]);
    t.finish().await;
}

#[tokio::test]
async fn a_vault_yields_to_the_kong_vault_that_the_controller_prefers() {
    let t = scenario(json!({})).await;
    // The older, and the first by name.
    let theirs = kong_vault_at(&named(&t, "a"));
    t.create(kong_vault(&named(&t, "a"), "elsewhere", "team")).await;
    let (namesake, _) = add(&t, "a", json!({"prefix": "other"})).await;
    assert_says(message(&t.wait(&namesake, "Stalled=True/Conflict").await, "Ready"), "is taken");

    let (vault, target) = add(&t, "b", json!({})).await;
    program(&t, &target).await;
    t.wait(&vault, "Ready=True").await;
    t.patch(&theirs, json!({"metadata": {"annotations": {CLASS: t.ns}}})).await;
    let outranked = t.wait(&vault, "Stalled=True/Conflict").await;
    assert_says(message(&outranked, "Ready"), &format!("held by KongVault {}", named(&t, "a")));
    assert!(t.writes(&theirs).await.is_empty());
    t.delete(&theirs).await;
    t.wait(&vault, "Ready=True").await;
    t.finish().await;
}

#[tokio::test]
async fn a_plan_shows_the_kong_vault_that_a_new_vault_would_adopt() {
    let t = scenario(json!({})).await;
    let theirs = named(&t, "theirs");
    t.create(kong_vault(&theirs, &t.ns, "team")).await;
    let proposed = vault(&t.ns, &t.ns, json!({"prefix": "team", "config": {"prefix": "NEW_"}}));
    let shown = t.chary("plan -f -").stdin(proposed.to_string()).await.expect(1).stdout;
    for words in ["KongVault", &theirs, "adopt"] {
        assert_says(&shown, words);
    }
    t.finish().await;
}

#[tokio::test]
async fn no_secret_gets_into_a_kong_vault() {
    let t = scenario(json!({})).await;
    t.apply(secret("hcv", json!({"token": t.canary()}))).await;
    let from =
        json!([{"secretRef": {"namespace": t.ns, "name": "hcv", "key": "token"}, "to": "token"}]);
    let (vault, target) = add(&t, "a", json!({"configFrom": from})).await;
    assert_says(
        message(&t.wait(&vault, "Stalled=True/Invalid").await, "Ready"),
        "KONG_VAULT_HCV_TOKEN",
    );
    assert_eq!(t.find(&target).await, None);
    t.finish().await;
}

#[tokio::test]
async fn a_converted_vault_takes_over_its_kong_vault_in_place() {
    let t = scenario(json!({})).await;
    let (at, vault) = (kong_vault_at(&t.ns), format!("Vault/{}", t.ns));
    let mut old = kong_vault(&t.ns, &t.ns, "team");
    old["spec"]["config"] = json!({"prefix": "TEAM_"});
    t.kubectl("apply -f -").stdin(old.to_string()).await.expect(0);
    program(&t, &at).await;
    let before = t.get(&at).await;

    let converted = chary("convert -f -").stdin(before.to_string()).await.expect(0);
    t.apply(converted.stdout.as_str()).await;
    t.wait(&vault, "UpToDate=True").await;
    t.patch(&vault, json!({"spec": {"mode": "Manage"}})).await;
    t.approve(&vault).await;
    t.wait(&vault, "Ready=True").await;
    let steps: Vec<_> =
        converted.stderr.lines().filter(|line| line.starts_with("  chary ")).collect();
    assert_eq!(steps.len(), 1, "{}", converted.stderr);
    shell(&t, steps[0]).await;
    let after = t.get(&at).await;
    for field in ["uid", "generation"] {
        assert_eq!(after["metadata"][field], before["metadata"][field]);
    }

    t.patch(&vault, json!({"spec": {"config": null}})).await;
    t.wait_until(&at, |it| it["spec"]["config"]["prefix"].is_null()).await;
    t.finish().await;
}

#[tokio::test]
async fn the_crd_may_come_later_and_a_restart_keeps_the_holder() {
    let t = Scenario::exclusive().await;
    let operator = t.operator("").await;
    let connection = connect(&t, &t.ns, json!({})).await;
    let (older, _) = add(&t, "a", json!({"mode": "Observe"})).await;
    let (holder, target) = add(&t, "b", json!({})).await;
    for at in [&connection, &holder] {
        assert_says(
            message(&t.wait(at, "Ready=False/KongVaultNotInstalled").await, "Ready"),
            "install",
        );
    }
    let crds = install_kong_vault(t.api()).await.unwrap();
    program(&t, &target).await;
    t.wait(&holder, "Ready=True").await;
    t.wait(&connection, "Ready=True").await;

    operator.kill();
    t.patch(&older, json!({"spec": {"mode": "Manage"}})).await;
    let _operator = t.operator("").await;
    t.wait(&older, "Conflict").await;
    assert!(has_condition(&t.settle(&holder).await, "Ready=True"));
    assert_eq!((in_class(&t).await.len(), t.writes(&target).await.len()), (1, 1));

    // The default class also has the KongVaults that name none.
    let class = t.apply(json!({
        "apiVersion": "networking.k8s.io/v1",
        "kind": "IngressClass",
        "metadata": {"name": t.ns, "annotations": {"ingressclass.kubernetes.io/is-default-class": "true"}},
        "spec": {"controller": "ingress-controllers.konghq.com/kong"},
    }));
    let class = class.await;
    t.create(kong_vault("classless", "", "other")).await;
    let (observer, _) = add(&t, "c", json!({"mode": "Observe", "prefix": "other"})).await;
    t.wait_until(&observer, |it| it["status"]["kongVault"] == "classless").await;

    t.finish().await;
    t.delete(address(&class)).await;
    t.delete(&crds[0]).await;
    t.gone(&crds[0]).await;
}
