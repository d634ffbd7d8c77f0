//! A secret reaches no output, and a mask reaches no Secret.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::*;

fn login(password: &str) -> Value {
    secret("login", "stringData", json!({"password": password}))
}

#[tokio::test]
async fn a_mask_is_never_written_whichever_command_printed_it() {
    let t = scenario().await;
    let canary = t.canary();
    install(&t, &[login(&canary)]).await;
    let printed = t.chary("bundle get shop").await.expect(0).stdout;
    let plan = t.chary("plan -f - -o json").stdin(login("")).await.expect(1).json();
    for masked in [printed.clone(), plan["resources"][0]["after"].to_string()] {
        for command in ["bundle push shop -f -", "apply --yes -f -"] {
            let refused = t.chary(command).stdin(&masked).await.expect(2);
            assert_mentions(
                refused.stdout + &refused.stderr,
                &["password is a mask", "--show-secrets"],
            );
        }
    }
    let mut copy = printed.documents("").unwrap();
    copy[0]["metadata"]["name"] = "copy".into();
    t.apply(inline("inline", &copy, json!({}))).await;
    assert_mentions(
        message(&t.wait("Bundle/inline", "Stalled=True/Invalid").await, "Stalled"),
        &["is a mask"],
    );
    assert_eq!(t.get("Secret/login").await["data"]["password"], BASE64_STANDARD.encode(canary));
    t.finish().await;
}

#[tokio::test]
async fn a_reviewed_plan_tells_an_empty_value_from_one_that_is_set() {
    let t = scenario().await;
    t.chary("apply --yes -f -").stdin(login("old")).await.expect(0);
    assert_mentions(
        t.chary("plan -f -").stdin(login("")).await.expect(1).stdout,
        &["(sensitive) -> (empty)"],
    );
    // In a new namespace the plan is an estimate.
    let new = format!("{}-new", t.ns);
    let elsewhere = |password| list(&[namespace(&new), within(&new, login(password))]);
    for [reviewed, other] in
        [[login("new"), login("")], [login(""), login("new")], [elsewhere("new"), elsewhere("")]]
    {
        t.file("plan.json", t.chary("plan -f - -o json").stdin(reviewed).await.expect(1).stdout);
        let refused = t.chary("apply -f - --plan plan.json").stdin(other).await.expect(3);
        assert_mentions(refused.stdout, &["stringData.password is empty in one plan"]);
    }

    install(&t, &[login("old")]).await;
    t.patch(SHOP, json!({"spec": {"approval": "Required"}})).await;
    t.file("plan.json", preview(&t, &[login("new")]).await);
    held(&t, &[login("")]).await;
    t.chary("approve bundle/shop --plan plan.json").await.expect(3);
    held(&t, &[login("new")]).await;
    t.chary("approve bundle/shop --plan plan.json").await.expect(0);
    t.finish().await;
}

#[tokio::test]
async fn a_copy_in_an_annotation_or_a_label_is_in_no_format_and_not_in_adopt() {
    let t = Scenario::bare().await;
    let [old, new, stale] = ["old", "new", "stale"].map(|it| format!("canary-{it}-value"));
    let mut live = login(&old);
    live["metadata"]["labels"] = json!({"copy": old});
    live["metadata"]["annotations"] = json!({
        "example.com/yaml": format!("kind: Secret\ndata:\n  password: {}\n", BASE64_STANDARD.encode(&stale)),
        "example.com/header": format!("Basic {}", BASE64_STANDARD.encode(format!("app:{old}"))),
        "example.com/note": "harmless",
    });
    t.create(live).await;
    t.file("base.json", login(&old));
    t.file("new.json", annotated(login(&new), "example.com/previous", &format!("was {old}")));
    t.file("other.json", at(1, "other"));

    let mut printed = t.chary("adopt secret/login").await.expect(0).stdout;
    assert_mentions(&printed, &["harmless"]);
    for input in ["-f new.json", "-f other.json --base base.json"] {
        for format in ["text --full", "json", "markdown", "html"] {
            printed += &t.chary(&format!("plan {input} -o {format}")).await.expect(1).stdout;
        }
    }
    let encoded = [&old, &new, &stale, &format!("app:{old}")].map(|it| BASE64_STANDARD.encode(it));
    for spelling in encoded.iter().map(String::as_str).chain(["canary-"]) {
        assert!(!printed.contains(spelling), "{spelling} is in: {printed}");
    }
}

#[tokio::test]
async fn a_refusal_of_the_patch_that_follows_a_create_in_another_cluster_quotes_no_secret() {
    let (t, remote) = Scenario::exclusive_pair().await;
    let (canary, operator) = (t.canary(), t.operator("--controllers object").await);
    remote.accounts().await;
    refuse(&remote, &["UPDATE"], "secrets", "false", "'no updates: ' + object.data.password").await;
    remote.create(secret("probe", "stringData", json!({"password": "none"}))).await;
    eventually("the policy", async || {
        remote.try_patch("Secret/probe", json!({"data": {"a": ""}})).await.err()
    })
    .await;

    let kubeconfig = remote.account_kubeconfig("chary-manager").await;
    t.apply(secret("other", "stringData", json!({"kubeconfig": kubeconfig}))).await;
    let manifests = [within(&remote.ns, login(&canary))];
    t.apply(inline("shop", &manifests, json!({"kubeconfigSecretRef": {"name": "other"}}))).await;
    assert_mentions(&t.wait_event(SHOP, "Invalid").await["message"], &["no updates: (sensitive)"]);
    operator.kill();
    t.finish().await;
    remote.finish().await;
}

/// A ConfigMap, a Deployment and a hook, each with `password` outside any Secret.
fn with_credentials(password: &str, level: &str) -> [Value; 3] {
    let mut settings = at(1, "settings");
    settings["data"] =
        json!({"app.yaml": format!("level: {level}\ndb:\n  password: {password}\n")});
    let pod = |restart: &str| {
        let container = json!({
            "name": "main", "image": "shop:1",
            "args": [format!("--database=postgres://app:{password}@db/shop")],
            "env": [{"name": "API_TOKEN", "value": password}, {"name": "LEVEL", "value": level}],
        });
        json!({"metadata": {"labels": {"app": "web"}}, "spec": {"restartPolicy": restart, "containers": [container]}})
    };
    let web = json!({
        "apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"},
        "spec": {"replicas": 0, "selector": {"matchLabels": {"app": "web"}}, "template": pod("Always")},
    });
    let job = json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "migrate"}, "spec": {"template": pod("Never")}});
    [settings, web, annotated(job, "helm.sh/hook", "pre-upgrade")]
}

#[tokio::test]
async fn a_credential_outside_a_secret_is_in_no_format_and_is_still_written() {
    let t = Scenario::bare().await;
    let [old, new, other] =
        ["old", "new", "other"].map(|it| with_credentials(&format!("canary-{it}"), it));
    t.file("old.json", list(&old));
    t.file("new.json", list(&new[..2]));
    t.file("none.json", at(1, "other"));
    let mut printed = t.chary("apply --yes -f old.json").await.expect(0).stdout;
    for input in ["-f new.json", "-f none.json --base old.json"] {
        for format in ["text --full", "json", "markdown", "html"] {
            printed += &t.chary(&format!("plan {input} -o {format}")).await.expect(1).stdout;
        }
    }
    // The server's refusal of a Job's new template quotes all of that template.
    printed += &t.chary("plan -f - -o json").stdin(&other[2]).await.expect(2).stdout;
    assert!(!printed.contains("canary-"), "{printed}");
    assert_mentions(
        t.chary("plan -f new.json").await.expect(1).stdout,
        &["level: new", "password: (sensitive, changed)", "postgres://app:(sensitive)@db/shop"],
    );

    t.file("plan.json", t.chary("plan -f new.json -o json").await.expect(1).stdout);
    let unreviewed = list(&with_credentials("canary-unreviewed", "new")[..2]);
    t.chary("apply -f - --plan plan.json").stdin(unreviewed).await.expect(3);
    for _ in 0..2 {
        t.chary("apply -f new.json --plan plan.json").await.expect(0);
    }
    assert_eq!(t.get("ConfigMap/settings").await["data"], new[0]["data"]);

    // A plan that leaves the credential of a text as it is does not depend on other writes.
    t.file("level.json", &with_credentials("canary-new", "debug")[0]);
    t.file("plan.json", t.chary("plan -f level.json -o json").await.expect(1).stdout);
    t.patch("ConfigMap/settings", json!({"metadata": {"annotations": {"note": "theirs"}}})).await;
    t.chary("apply -f level.json --plan plan.json").await.expect(0);
}

#[tokio::test]
async fn a_bundles_status_and_record_hold_no_credential_and_an_approval_is_bound_to_it() {
    let t = scenario().await;
    install(&t, &with_credentials("canary-old", "info")[..2]).await;
    t.patch(SHOP, json!({"spec": {"approval": "Required"}})).await;
    let first = held(&t, &with_credentials("canary-one", "info")).await;
    let shown = t.chary("diff bundle/shop --full").await.expect(1).stdout;
    assert_mentions(&shown, &["migrate", "API_TOKEN"]);
    let id = text(&first["status"]["plan"]["id"]);
    let record = t.chary(&format!("history bundle/shop --id {id} -o json")).await.expect(0).stdout;
    for printed in [first["status"].to_string(), shown, record] {
        assert!(!printed.contains("canary-"), "{printed}");
    }

    // The reviewed plan differs from the waiting one in the credential of a single resource, or of the hook.
    let second = with_credentials("canary-two", "info");
    for (position, other) in second.iter().enumerate() {
        let mut reviewed = with_credentials("canary-one", "info");
        reviewed[position] = other.clone();
        t.file("plan.json", preview(&t, &reviewed).await);
        t.chary("approve bundle/shop --plan plan.json").await.expect(3);
    }
    t.file("plan.json", preview(&t, &second).await);
    assert_ne!(held(&t, &second).await["status"]["plan"]["id"], id);
    t.chary("approve bundle/shop --plan plan.json").await.expect(0);
    t.finish().await;
}
