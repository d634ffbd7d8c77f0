//! `--chart`, against what Helm renders.

use testbed::Tool;

use super::*;
use crate::plan::{free_form, named, widget, widget_crd};

/// A ConfigMap of all that a template can know.
const FACTS: &str = r#"
apiVersion: v1
kind: ConfigMap
metadata: {name: facts}
data:
  release: "{{ .Release.Name }} {{ .Release.IsInstall }} {{ .Release.IsUpgrade }}"
  kubernetes: "{{ .Capabilities.KubeVersion.Version }} {{ .Capabilities.APIVersions.Has "chary.dev/v1alpha1" }}"
  seen: "{{ (lookup "v1" "ConfigMap" .Release.Namespace "seen").data | toJson | b64enc }}"
  values: "{{ toJson .Values | b64enc }}"
  size: "{{ .Values.size }}"
"#;

#[tokio::test]
async fn values_and_facts_are_those_of_helm_upgrade_with_helm_3_and_4() {
    for tool in [Tool::Helm3, Tool::Helm] {
        let t = scenario().await;
        let (by_helm, helm) = (t.new_namespace("helm").await, tool.path().unwrap());
        for cluster in [&*t, &by_helm] {
            cluster.apply(at(7, "seen")).await;
        }
        chart(&t, &[FACTS.into()]);
        t.file("prod.yaml", "image: {tag: prod}\nlist: [1, 2]\n");
        for (defaults, flags) in [
            (1, "--values prod.yaml --set size=1000000 --set-string id=007"),
            (2, ""),
            (3, "--reuse-values --set image.pull=Always"),
            (4, "--set size=2"),
            (5, "--reset-values"),
        ] {
            t.file("chart/values.yaml", json!({"image": {"tag": defaults, "name": defaults}, format!("new{defaults}"): true}));
            by_helm.run(&helm, &format!("upgrade --install shop chart {flags}")).await.expect(0);
            let chary = |arguments: &str| t.chary(arguments).env("PATH", helm.parent().unwrap());
            chary(&format!("bundle push shop --chart chart {flags} --wait")).await.expect(0);
            let [ours, helms] =
                [t.get("ConfigMap/facts").await, by_helm.get("ConfigMap/facts").await];
            assert_eq!(ours["data"], helms["data"], "{tool:?} {flags}");

            let stored = t.chary("bundle get shop --values --show-secrets").await.expect(0).stdout;
            let helms = by_helm.run(&helm, "get values shop -o json").await.expect(0).json();
            assert_eq!(
                serde_saphyr::from_str::<Value>(&stored).unwrap(),
                if helms.is_null() { json!({}) } else { helms }
            );
        }
        t.chary("bundle get shop --values").await.expect(2);
        t.finish().await;
    }
}

#[tokio::test]
async fn crds_are_installed_with_what_depends_on_them_and_upgraded_and_shared_and_never_deleted() {
    let t = Scenario::shared().await;
    let (mut crd, first) = (widget_crd(&t, free_form()), widget(&t, "first", json!({})));
    let gate = format!("{{{{ if .Capabilities.APIVersions.Has {} }}}}", first["apiVersion"]);
    chart(&t, &[at(1, "settings").to_string(), format!("{gate}\n{first}\n{{{{ end }}}}")]);
    t.file("chart/crds/widgets.yaml", &crd);
    let other = t.new_namespace("other").await;
    for t in [&*t, &other] {
        t.apply(with_helm(t, "rbac --bundle shop --chart chart").await.expect(0).stdout).await;
        with_helm(t, "bundle push shop --chart chart").await.expect(0);
        t.wait(SHOP, "Ready=True").await;
        t.get(address(&first)).await;
    }
    crd["metadata"]["labels"] = json!({"release": "2"});
    t.file("chart/crds/widgets.yaml", &crd);
    with_helm(&t, "bundle push shop --chart chart --wait").await.expect(0);
    for t in [&other, &*t] {
        t.chary("bundle delete shop --yes").await.expect(0);
    }
    let left = t.get(address(&crd)).await["metadata"].take();
    assert_eq!(json!([left["labels"]["release"], left["deletionTimestamp"]]), json!(["2", null]));
    t.finish().await;
}

#[tokio::test]
async fn an_install_is_rendered_with_the_charts_own_crds_served_as_under_helm() {
    let template = r#"
apiVersion: v1
kind: ConfigMap
metadata: {name: facts}
data:
  own: "{{ .Capabilities.APIVersions.Has "GROUP/v1" }} {{ .Capabilities.APIVersions.Has "GROUP/v1/Widget" }}"
  others: "{{ .Capabilities.APIVersions.Has "policy/v1beta1" }} {{ .Capabilities.APIVersions.Has "chary.dev/v1alpha1/Bundle" }}"
  seen: "{{ (lookup "v1" "ConfigMap" .Release.Namespace "seen").data.version }} {{ lookup "v1" "ConfigMap" .Release.Namespace "absent" }}"
  crd: "{{ empty (lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" "widgets.GROUP") }}"
  {{- if .Values.looksUp }}
  stored: "{{ (lookup "GROUP/v1" "Widget" .Release.Namespace "").items }} {{ lookup "GROUP/v1" "Widget" .Release.Namespace "a" }}"
  {{- end }}
---
{{- if not (.Capabilities.APIVersions.Has "GROUP/v1") }}
{apiVersion: v1, kind: ConfigMap, metadata: {name: fallback}}
{{- end }}"#;
    for (tool, flags) in
        [(Tool::Helm3, ""), (Tool::Helm3, "--set looksUp=true"), (Tool::Helm, "--set looksUp=true")]
    {
        let t = Scenario::shared().await;
        let (by_helm, helm) = (t.new_namespace("helm").await, tool.path().unwrap());
        all_rights(&t).await;
        for cluster in [&*t, &by_helm] {
            let crd = widget_crd(cluster, free_form());
            cluster.apply(at(7, "seen")).await;
            chart(cluster, &[template.replace("GROUP", text(&crd["spec"]["group"]))]);
            cluster.file("chart/crds/widgets.yaml", crd);
            if cluster.ns == by_helm.ns {
                // Without `--wait`, Helm 4 may ask for the served kinds before the server has the new ones.
                cluster.run(&helm, &format!("install shop chart --wait {flags}")).await.expect(0);
            } else {
                let push = t.chary(&format!("bundle push shop --chart chart --wait {flags}"));
                push.env("PATH", helm.parent().unwrap()).await.expect(0);
            }
        }
        let [ours, helms] = [t.get("ConfigMap/facts").await, by_helm.get("ConfigMap/facts").await];
        assert_eq!(ours["data"], helms["data"], "{tool:?} {flags}");
        assert_eq!(ours["data"]["own"], "true true");
        assert_eq!(t.find("ConfigMap/fallback").await, None);
        t.finish().await;
    }
}

#[tokio::test]
async fn an_adoption_keeps_the_values_the_releases_name_and_what_its_hooks_left() {
    let t = scenario().await;
    let (key, password) = (
        r#"{apiVersion: v1, kind: Secret, metadata: {name: key, annotations: {helm.sh/hook: pre-install}}, stringData: {key: "{{ randAlphaNum 24 }}"}}"#,
        t.canary(),
    );
    let script = hook("pre-install,pre-upgrade", at(1, "script"));
    chart(&t, &[FACTS.into(), key.into(), script.to_string()]);
    t.helm(&format!("install old chart --set size=3,password={password}")).await.expect(0);
    t.helm("upgrade old chart").await.expect(0);
    let before = (
        t.get("ConfigMap/facts").await["data"].take(),
        t.get("ConfigMap/script").await["metadata"]["uid"].take(),
    );
    t.file("notes.txt", t.chary("bundle adopt shop --helm-release old").await.expect(0).stderr);
    t.patch(SHOP, json!({"spec": {"mode": "Manage"}})).await;
    t.wait(SHOP, "Ready=True").await;
    shell(&t, "grep '^  kubectl' notes.txt | sh -e").await;
    assert_eq!(t.get("ConfigMap/script").await["metadata"]["uid"], before.1);
    let key = t.get("Secret/key").await["data"]["key"].take();
    assert_mentions(
        t.chary("bundle get shop --show-secrets").await.expect(0).stdout,
        &[text(&key)],
    );

    t.file("chart/templates/more.yaml", at(1, "more"));
    with_helm(&t, "bundle push shop --chart chart --wait").await.expect(0);
    assert_eq!(t.get("ConfigMap/facts").await["data"], before.0);
    assert_ne!(t.get("ConfigMap/script").await["metadata"]["uid"], before.1);
    assert_eq!(t.get("Secret/key").await["data"]["key"], key);

    let again = t.run("/bin/sh", "-c").arg("grep '^  kubectl delete' notes.txt | sh -e");
    let path =
        format!("{}:/usr/bin:/bin", Tool::Kubectl.path().unwrap().parent().unwrap().display());
    assert_mentions(again.env("PATH", path).await.expect(1).stderr, &["no record of old"]);
    t.finish().await;
}

#[tokio::test]
async fn it_renders_with_the_users_rights_and_its_errors_name_the_cause_and_no_secret() {
    let t = Scenario::bare().await;
    let password = t.canary();
    chart(&t, &[FACTS.into()]);
    t.helm("install shop chart --set size=1").await.expect(0);
    let plan =
        |flags: &str| with_helm(&t, &format!("plan --helm-release shop --chart chart {flags}"));
    let changed = plan("--values - -o json").stdin("size: 2").await.expect(1).json();
    assert_eq!(named(&changed, "facts")["after"]["data"]["size"], "2");

    t.kubectl("create role records --verb=list --resource=secrets").await.expect(0);
    t.kubectl(&format!("create rolebinding records --role=records --user={}", t.ns))
        .await
        .expect(0);
    t.wait_allowed(&t.ns, "list", "secrets").await;
    assert_mentions(
        plan(&format!("--as {}", t.ns)).await.expect(2).stderr,
        &["lookup", "forbidden"],
    );

    t.file("broken.yaml", "a: [");
    t.file(
        "chart/templates/check.yaml",
        "{{ with .Values.password }}{{ fail (print \"too short: \" .) }}{{ end }}",
    );
    for (flags, said) in [
        (format!("--set password={password}"), "too short"),
        ("--values broken.yaml".into(), "broken.yaml:"),
        ("--values absent.yaml".into(), "cannot read absent.yaml"),
        ("-f prod.yaml".into(), "cannot be used with"),
    ] {
        let error = plan(&flags).await.expect(2).stderr;
        assert!(error.contains(said) && !error.contains(&password), "{error}");
    }
    assert_mentions(plan("").env("PATH", t.dir()).await.expect(2).stderr, &["needs helm"]);
    assert_mentions(with_helm(&t, "plan --chart chart").await.expect(2).stderr, &["--bundle"]);
}

#[tokio::test]
async fn a_chart_comes_from_a_repository_by_its_version() {
    let t = scenario().await;
    chart(&t, &[r#"{apiVersion: v1, kind: ConfigMap, metadata: {name: "{{ .Release.Name }}"}, data: {version: "{{ .Chart.Version | substr 0 1 }}"}}"#.into()]);
    for version in [1, 2] {
        t.helm(&format!("package chart --version {version}.0.0 --destination repo"))
            .await
            .expect(0);
    }
    t.helm("repo index repo").await.expect(0);
    let folder = t.dir().join("repo");
    let file = move |uri: axum::http::Uri| {
        std::future::ready(std::fs::read(folder.join(&uri.path()[1..])).unwrap())
    };
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let repo = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(file)).into_future());
    for (flags, expected) in [("--version 1.0.0 --release web", 1), ("", 2)] {
        with_helm(&t, &format!("bundle push shop --chart shop --repo {repo} {flags} --wait"))
            .await
            .expect(0);
        assert_eq!(version(&t, "web").await, Some(expected));
    }
    t.finish().await;
}

#[tokio::test]
async fn a_release_of_fluxs_is_adopted_though_its_record_is_in_another_namespace() {
    for is_bundle_beside_record in [false, true] {
        let t = Scenario::shared().await;
        let flux = t.new_namespace("flux").await;
        let mut settings = at(1, "settings");
        settings["metadata"]["labels"] = json!({"helm.toolkit.fluxcd.io/name": "shop", "helm.toolkit.fluxcd.io/namespace": flux.ns});
        chart(&t, &[settings.to_string()]);
        t.helm("install shop chart").await.expect(0);
        let mut record = t.get("Secret/sh.helm.release.v1.shop.v1").await;
        t.delete(address(&record)).await;
        record["metadata"] =
            json!({"name": record["metadata"]["name"], "labels": record["metadata"]["labels"]});
        flux.create(record).await;

        let home = if is_bundle_beside_record { &flux } else { &*t };
        all_rights(home).await;
        let notes = adopt_and_manage(home).await;
        assert_mentions(&notes, &[&format!("kubectl delete secret,configmap -n {} ", flux.ns)]);
        assert!(!home.chary("bundle get shop").await.expect(0).stdout.contains("fluxcd.io"));
        chart(&t, &[at(2, "settings").to_string()]);
        with_helm(home, "bundle push shop --chart chart --wait").await.expect(0);
        assert_eq!(version(&t, "settings").await, Some(2));
        t.finish().await;
    }
}

#[tokio::test]
async fn a_label_that_names_an_application_of_argo_cd_gets_a_warning() {
    let t = Scenario::exclusive().await;
    let mut crd = widget_crd(&t, free_form());
    crd["metadata"]["name"] = "applications.argoproj.io".into();
    (crd["spec"]["group"], crd["spec"]["versions"][0]["name"]) =
        ("argoproj.io".into(), "v1alpha1".into());
    crd["spec"]["names"] = json!({"kind": "Application", "plural": "applications"});
    t.apply(crd.clone()).await;
    t.apply(json!({"apiVersion": "argoproj.io/v1alpha1", "kind": "Application", "metadata": {"name": "shop"}})).await;
    let labelled = |name: &str, instance: &str| {
        let mut manifest = at(1, name);
        manifest["metadata"]["labels"] = json!({"app.kubernetes.io/instance": instance});
        manifest
    };
    let input = [labelled("exposed", "shop"), labelled("safe", "other")];
    let planned = t.chary("plan --bundle shop -f -").stdin(list(&input)).await.expect(1);
    for notes in [planned.stderr, push(&t, "", &input, 0).await.stderr] {
        assert!(
            notes.contains("ConfigMap exposed: Argo CD's Application shop prunes it")
                && !notes.contains("safe"),
            "{notes}"
        );
    }
    t.delete(address(&crd)).await;
    t.finish().await;
}

#[tokio::test]
async fn a_chart_runs_by_helms_annotations_and_finds_helms_marks_if_it_looks_for_them() {
    let t = scenario().await;
    let mut for_both = hook("pre-upgrade", at(1, "migration"));
    for_both["metadata"]["annotations"]["argocd.argoproj.io/hook"] = "Sync".into();
    let shared = format!(
        r#"{{{{- $found := lookup "v1" "ConfigMap" .Release.Namespace "shared" }}}}
{{{{- if or (not $found) (eq (dig "metadata" "annotations" "meta.helm.sh/release-name" "" $found) .Release.Name) }}}}
{}
{{{{- end }}}}"#,
        at(1, "shared")
    );
    chart(
        &t,
        &[
            for_both.to_string(),
            shared,
            config_map("settings", json!({"version": "{{ .Values.version }}"})).to_string(),
        ],
    );
    for (number, migration) in [(1, None), (2, Some(1))] {
        with_helm(&t, &format!("bundle push shop --chart ./chart --set version={number} --wait"))
            .await
            .expect(0);
        assert_eq!(
            (version(&t, "shared").await, version(&t, "migration").await),
            (Some(1), migration)
        );
    }
    assert!(!has_condition(&t.get(SHOP).await, "PreviousOwner=True"));
    t.finish().await;
}

#[tokio::test]
async fn rejected_values_do_not_come_back_with_the_next_push() {
    let t = scenario().await;
    chart(&t, &[FACTS.into()]);
    let push =
        |flags: &str| with_helm(&t, &format!("bundle push shop --chart chart --wait {flags}"));
    let values = async || t.chary("bundle get shop --values --show-secrets").await.expect(0).stdout;
    push("--set size=1").await.expect(0);
    for (next, expected) in
        [("--reuse-values --set tier=gold", "size: 1\ntier: gold\n"), ("", "size: 1\n")]
    {
        push("--approval Required --set size=2").await.expect(1);
        t.chary("reject bundle/shop --reason costly").await.expect(0);
        with_helm(&t, &format!("bundle push shop --chart chart {next}")).await.expect(0);
        assert_eq!(values().await, expected);
    }
    t.finish().await;
}
