//! `replacesSecret`, and when it waits for a person.

use super::*;
use crate::plan::{named, secret};

/// One password that the chart keeps by `lookup`.
const KEPT: &str = r#"
{{- $old := lookup "v1" "Secret" .Release.Namespace "login" }}
apiVersion: v1
kind: Secret
metadata: {name: login}
data: {password: "{{ if $old }}{{ $old.data.password }}{{ else }}{{ randAlphaNum 16 | b64enc }}{{ end }}"}
"#;

/// One value that is made anew in each rendering, and one that the user gives.
const MADE: &str = r#"
apiVersion: v1
kind: Secret
metadata: {name: session}
stringData: {given: "{{ .Values.given }}"{{ if .Values.random }}, salt: "{{ randAlphaNum 16 }}"{{ end }}}
"#;

const SETTINGS: &str = r#"{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {version: "{{ .Values.version }}"}}"#;

#[tokio::test]
async fn a_password_that_helm_template_makes_anew_waits_and_the_chart_keeps_it() {
    let t = scenario().await;
    chart(&t, &[KEPT.into(), SETTINGS.into()]);
    t.helm("install shop chart --set version=1").await.expect(0);
    adopt_and_manage(&t).await;
    let password = async || t.get("Secret/login").await["data"]["password"].take();
    let first = password().await;
    t.watch_for(text(&first));

    t.file("shop.yaml", t.helm("template shop chart --set version=2").await.expect(0).stdout);
    let plan = t.chary("plan --bundle shop -f shop.yaml").await.expect(1).stdout;
    assert!(
        plan.split("\n\n")
            .nth(1)
            .unwrap()
            .starts_with(&format!("~ Secret {}/login (update, replacesSecret", t.ns)),
        "{plan}"
    );
    assert_mentions(plan, &["it replaces password", "`helm template`"]);
    t.chary("bundle push shop -f shop.yaml --wait").await.expect(1);
    assert_mentions(message(&t.get(SHOP).await, "Ready"), &["`helm template`", "--chart"]);

    with_helm(&t, "bundle push shop --chart chart --set version=2 --wait").await.expect(0);
    assert_eq!((password().await, version(&t, "settings").await), (first.clone(), Some(2)));

    // A repair goes back to a value that was rolled out, which is in no doubt.
    t.patch("Secret/login", json!({"stringData": {"password": "changed by hand"}})).await;
    t.wait_until("Secret/login", |it| it["data"]["password"] == first).await;
    t.finish().await;
}

#[tokio::test]
async fn of_a_chart_only_a_value_that_differs_between_renderings_waits() {
    let t = scenario().await;
    chart(&t, &[MADE.into()]);
    let push = |values: &str| {
        with_helm(&t, &format!("bundle push shop --chart chart --wait --set {values}"))
    };
    push("given=one").await.expect(0);
    let plan =
        with_helm(&t, "plan --bundle shop --chart chart --set given=two -o json").await.expect(1);
    assert_eq!(named(&plan.json(), "session")["effects"], json!(["replacesSecret"]));
    push("given=two,random=true").await.expect(0);

    push("given=two,random=true").await.expect(1);
    assert_mentions(
        message(&t.get(SHOP).await, "Ready"),
        &["it replaces salt, and the chart makes another value"],
    );
    t.approve(SHOP).await;
    t.wait(SHOP, "Ready=True").await;
    t.finish().await;
}

#[tokio::test]
async fn a_plain_secret_has_the_effect_and_needs_nobody_unless_a_chart_has_labelled_it() {
    let t = scenario().await;
    let login = |data| secret("login", "stringData", data);
    push(&t, "--wait", &[login(json!({"a": "1", "b": "1", "empty": ""}))], 0).await;
    for (data, effects) in [
        (json!({"a": "1", "b": "1", "empty": "filled", "new": "1"}), json!([])),
        (json!({"a": "2", "b": "1", "empty": ""}), json!(["replacesSecret"])),
        (json!({"a": "1", "empty": ""}), json!(["replacesSecret"])),
    ] {
        let plan = t.chary("plan --bundle shop -f - -o json").stdin(login(data)).await.expect(1);
        assert_eq!(named(&plan.json(), "login")["effects"], effects);
    }
    push(&t, "--wait", &[login(json!({"a": "2"}))], 0).await;
    let mut labelled = login(json!({"a": "3"}));
    labelled["metadata"]["labels"] = json!({"helm.sh/chart": "shop-1.0.0"});
    push(&t, "--wait", &[labelled], 1).await;
    t.finish().await;
}
