//! The output of `rbac` is sufficient, and has nothing to spare.

use std::collections::BTreeSet;

use super::*;

/// Applies what `rbac` prints for `input`, and returns it.
async fn grant(t: &Cluster, flags: &str, input: &[&Value]) -> Vec<Value> {
    let input = json!({"apiVersion": "v1", "kind": "List", "items": input});
    let printed = t.chary(&format!("rbac -f - {flags}")).stdin(input).await.expect(0).stdout;
    t.apply(printed.as_str()).await;
    documents(&printed)
}

/// Each right as `verb resource/name`.
fn rights(printed: &[Value]) -> BTreeSet<String> {
    let mut rights = BTreeSet::new();
    for rule in printed.iter().flat_map(|role| items(&role["rules"])) {
        assert!(!items(&rule["resourceNames"]).is_empty(), "{rule}");
        for name in items(&rule["resourceNames"]) {
            let right =
                |verb| format!("{} {}/{}", text(verb), text(&rule["resources"][0]), text(name));
            rights.extend(items(&rule["verbs"]).iter().map(right));
        }
    }
    rights
}

#[tokio::test]
async fn an_object_lives_its_whole_life_on_these_rights_and_uses_each() {
    let t = Scenario::shared().await;
    t.apply("{apiVersion: v1, kind: Secret, metadata: {name: source}, stringData: {key: first}}")
        .await;
    let source =
        json!({"apiVersion": "v1", "kind": "Secret", "name": "source", "path": "data.key"});
    let object = object(
        "o",
        json!({
            "interval": "1h",
            "manifest": config_map("c", json!({"a": "1"})),
            "valuesFrom": [{"source": source, "to": "data.b"}],
        }),
    );
    let granted = rights(&grant(&t, "", &[&object]).await);

    t.apply(object).await;
    t.wait("Object/o", "Ready=True").await;
    t.patch("ConfigMap/c", json!({"data": {"a": "drifted"}})).await;
    t.wait_until("ConfigMap/c", |it| it["data"]["a"] == "1").await;
    t.patch("Secret/source", json!({"stringData": {"key": "second"}})).await;
    t.wait_until("ConfigMap/c", |it| it["data"]["b"] == "second").await;
    t.delete("Object/o").await;
    t.gone("ConfigMap/c").await;

    let mut requests = t.audit().await;
    requests.retain(|it| it.acting_as == t.account_user("chary-manager") && it.code != 403);
    // An apply that creates is logged as a patch, but is authorised as both.
    let verbs = |it: &Request| {
        [it.verb.clone()].into_iter().chain((it.code == 201).then(|| "create".into()))
    };
    let used = requests
        .iter()
        .flat_map(|it| verbs(it).map(|verb| format!("{verb} {}/{}", it.resource, it.name)));
    assert_eq!(used.collect::<BTreeSet<_>>(), granted);
    t.finish().await;
}

#[tokio::test]
async fn roles_and_bindings_can_be_made_and_what_is_retained_is_not_deletable() {
    let t = Scenario::shared().await;
    let rbac = "rbac.authorization.k8s.io";
    let role = object(
        "role",
        json!({"deletionPolicy": "Retain", "manifest": {
            "apiVersion": format!("{rbac}/v1"), "kind": "Role",
            "rules": [{"apiGroups": [""], "resources": ["pods"], "verbs": ["list"]}],
        }}),
    );
    let binding = object(
        "binding",
        json!({"dependsOn": [{"name": "role"}], "manifest": {
            "apiVersion": format!("{rbac}/v1"), "kind": "RoleBinding",
            "roleRef": {"apiGroup": rbac, "kind": "Role", "name": "role"},
        }}),
    );
    let granted = rights(&grant(&t, "", &[&role, &binding]).await);
    let has = |right: &str| granted.contains(right);
    assert!(has("delete rolebindings/binding") && !has("delete roles/role"), "{granted:?}");

    t.apply(role).await;
    t.apply(binding).await;
    t.wait("Object/binding", "Ready=True").await;
    t.finish().await;
}

#[tokio::test]
async fn an_observer_can_plan_and_cannot_write() {
    // The chart's own policy covers only the name chary-observer, so this one is all that holds it back.
    let t = Scenario::shared().await;
    let hooks = json!({
        "apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration",
        "metadata": {"name": t.ns},
    });
    t.apply(config_map("c", json!({"a": "1"}))).await;
    t.apply(hooks.clone()).await;
    let observer = |name, manifest| object(name, json!({"mode": "Observe", "manifest": manifest}));
    let objects = [observer("c", config_map("c", json!({"a": "2"}))), observer("hooks", hooks)];
    let granted = rights(&grant(&t, "--observe", &objects.each_ref()).await);
    assert!(!granted.iter().any(|right| right.starts_with("delete")), "{granted:?}");

    for object in objects {
        t.apply(object).await;
    }
    t.wait("Object/c", "UpToDate=False/UpdateRestricted").await;
    t.wait("Object/hooks", "UpToDate=True").await;
    let account = t.as_account("chary-manager");
    for at in ["ConfigMap/c".to_owned(), format!("ValidatingWebhookConfiguration/{}", t.ns)] {
        // A new policy takes a moment to start working.
        let refusal =
            eventually("the policy", async || account.try_patch(&at, json!({})).await.err()).await;
        assert_mentions(refusal.message, &["may only make dry runs"]);
    }
    t.finish().await;
}

#[tokio::test]
async fn plain_manifests_get_the_usual_accounts() {
    let t = Scenario::bare().await;
    let policy = json!({
        "apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingAdmissionPolicy", "metadata": {"name": "p"},
    });
    let input = format!("{}{policy}", config_map("c", json!({})));
    let run = async |flags: &str| {
        t.chary(&format!("rbac -f - --name shop {flags}")).stdin(&input).await.expect(0)
    };

    let managing = documents(&run("").await.stdout);
    let kinds: Vec<_> = managing.iter().map(|it| text(&it["kind"])).collect();
    assert_eq!(
        kinds,
        ["ServiceAccount", "ClusterRole", "ClusterRoleBinding", "Role", "RoleBinding"]
    );
    assert_eq!(managing[3]["metadata"]["name"], format!("chary-manager:{}:shop", t.ns));

    let observing = run("--observe").await;
    assert_mentions(&observing.stdout, &["name: chary-observer"]);
    assert!(!rights(&documents(&observing.stdout)).contains("patch validatingadmissionpolicies/p"));
    assert_mentions(&observing.stderr, &["ValidatingAdmissionPolicy/p: cannot be observed"]);
}
