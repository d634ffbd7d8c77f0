//! Releases that real Helm has made.

use super::*;
use crate::plan::{changes, free_form, install_widgets, named, widget, widget_crd};

/// A Secret that the chart makes once, with a new value in each rendering.
const KEY: &str = r#"
apiVersion: v1
kind: Secret
metadata: {name: key, annotations: {helm.sh/hook: pre-install}}
stringData: {key: "{{ randAlphaNum 24 }}"}
"#;

async fn upgrade(t: &Cluster, version: u32) {
    chart(t, &[KEY.into(), at(version, "settings").to_string()]);
    let rendered = t.helm("template shop chart").await.expect(0).stdout;
    t.chary("bundle push shop -f - --wait").stdin(rendered).await.expect(0);
}

#[tokio::test]
async fn a_key_that_a_chart_makes_once_outlasts_upgrades_a_rollback_and_the_deletion() {
    for is_installed_by_helm in [true, false] {
        let t = scenario().await;
        if is_installed_by_helm {
            chart(&t, &[KEY.into(), at(1, "settings").to_string()]);
            t.helm("install shop chart").await.expect(0);
            adopt_and_manage(&t).await;
        } else {
            upgrade(&t, 1).await;
        }
        let key = async || t.get("Secret/key").await["data"]["key"].take();
        let first = key().await;
        assert!(first.is_string());
        upgrade(&t, 2).await;
        assert_eq!((key().await, version(&t, "settings").await), (first.clone(), Some(2)));
        t.chary("bundle rollback shop --wait").await.expect(0);
        assert_eq!((key().await, version(&t, "settings").await), (first.clone(), Some(1)));
        t.delete(SHOP).await;
        t.gone(SHOP).await;
        assert_eq!(key().await, first);
        t.finish().await;
    }
}

#[tokio::test]
async fn what_a_failed_upgrade_wrote_is_adopted_from_either_storage() {
    for driver in ["secret", "configmap"] {
        let t = scenario().await;
        let helm = |arguments| t.helm(arguments).env("HELM_DRIVER", driver);
        chart(&t, &[at(1, "settings").to_string(), at(1, "old").to_string()]);
        helm("install shop chart").await.expect(0);
        // The hook is refused, after the resources have been written.
        let refused = annotated(at(1, "Not_A_Name"), "helm.sh/hook", "post-upgrade");
        let trial = config_map("settings", json!({"version": "2", "trial": "on"}));
        chart(&t, &[trial, at(1, "old"), at(2, "added"), refused].map(|it| it.to_string()));
        helm("upgrade shop chart").await.expect(1);

        let notes = adopt_and_manage(&t).await;
        assert_mentions(&notes, &["revision 2 is failed"]);
        assert_eq!(
            inventory(&t.get(SHOP).await),
            ["Adopted added", "Adopted old", "Adopted settings"]
        );
        let back = list(&[at(1, "settings"), at(1, "old")]);
        let plan = t.chary("plan --bundle shop -f - -o json").stdin(back).await.expect(1).json();
        assert_eq!(
            changes(named(&plan, "settings")),
            ["remove data.trial", "replace data.version"]
        );
        assert_eq!(named(&plan, "added")["action"], "delete");

        t.file("notes.txt", notes);
        shell(&t, "grep '^  kubectl' notes.txt | sh -e").await;
        helm("status shop").await.expect(1);
        t.finish().await;
    }
}

#[tokio::test]
async fn a_release_is_adopted_though_a_kind_or_a_version_is_no_longer_served() {
    for is_kind_gone in [true, false] {
        let t = Scenario::shared().await;
        all_rights(&t).await;
        let mut crd = widget_crd(&t, free_form());
        install_widgets(&t, crd.clone()).await;
        let orders = widget(&t, "orders", json!({"size": 1}));
        chart(&t, &[at(1, "settings").to_string(), orders.to_string()]);
        t.helm("install shop chart").await.expect(0);

        if is_kind_gone {
            t.delete(address(&crd)).await;
            t.gone(address(&crd)).await;
        } else {
            let mut next = crd["spec"]["versions"][0].clone();
            next["name"] = "v2".into();
            let mut old = crd["spec"]["versions"][0].take();
            (old["served"], old["storage"]) = (false.into(), false.into());
            t.patch(address(&crd), json!({"spec": {"versions": [old, next]}})).await;
        }
        let discovery = format!("get --raw /apis/{}", text(&orders["apiVersion"]));
        eventually("the end of v1", async || {
            t.kubectl(&discovery).await.stdout.is_empty().then_some(())
        })
        .await;

        let notes = adopt_and_manage(&t).await;
        let (said, adopted): (_, &[&str]) = match is_kind_gone {
            true => ("no longer serves its kind", &["Adopted settings"]),
            false => ("/v2", &["Adopted orders", "Adopted settings"]),
        };
        assert_mentions(notes, &[said]);
        assert_eq!(inventory(&t.get(SHOP).await), adopted);
        t.finish().await;
    }
}

#[tokio::test]
async fn what_a_failed_upgrade_could_not_write_is_not_adopted_from_it() {
    let t = scenario().await;
    let fixed = |version| {
        let mut fixed = at(version, "fixed");
        fixed["immutable"] = true.into();
        fixed.to_string()
    };
    chart(&t, &[fixed(1)]);
    t.helm("install shop chart").await.expect(0);
    let refused = annotated(at(1, "Not_A_Name"), "helm.sh/hook", "pre-upgrade");
    chart(
        &t,
        &[fixed(2), at(2, "cache").to_string(), at(2, "plain").to_string(), refused.to_string()],
    );
    t.helm("upgrade shop chart").await.expect(1);
    chart(&t, &[at(7, "cache").to_string()]);
    t.helm("install cache chart").await.expect(0);
    t.apply(at(7, "plain")).await;

    let notes = adopt_and_manage(&t).await;
    assert!(!notes.contains("name=cache") && !notes.contains("blocked"), "{notes}");
    assert_eq!(inventory(&t.get(SHOP).await), ["Adopted fixed"]);
    t.finish().await;
}

#[tokio::test]
async fn a_resource_of_the_group_extensions_is_adopted_in_its_later_group() {
    let t = Scenario::shared().await;
    all_rights(&t).await;
    t.apply(crate::plan::deployment("web")).await;
    // No server of today lets Helm install this, so the test writes the record, as Helm would have.
    let old = json!({"apiVersion": "extensions/v1beta1", "kind": "Deployment", "metadata": {"name": "web"}});
    t.file("release.json", json!({"manifest": old.to_string()}));
    shell(&t, "gzip < release.json | base64 | tr -d '\\n' > release").await;
    t.kubectl("create secret generic record --from-file release").await.expect(0);
    t.kubectl("label secret record owner=helm name=shop status=deployed version=1").await.expect(0);
    assert_mentions(adopt_and_manage(&t).await, &["in apps/v1"]);
    assert_eq!(inventory(&t.get(SHOP).await), ["Adopted web"]);
    t.finish().await;
}
