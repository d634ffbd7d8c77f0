//! The previous release's own operator brings every kind to Ready, and then the current one takes over.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use super::external::External;
use super::installation::Installation;
use super::members::{self, Family, Member};
use crate::apply::job;
use crate::bundle::{SHOP, end_job, hook};
use crate::object::{config_map, object};
use crate::plan::{assert_mentions, list};
use crate::sharing::fixture::{Kind, bind_output, install, resource, secret, wait_size};
use crate::support::*;

/// Objects whose targets are in the second cluster, and which are edited after the upgrade. The last one's exists already.
const REMOTE: [(&str, &str); 3] =
    [("Object", "created"), ("ClusterObject", "cluster-created"), ("Object", "adopted")];
/// Two more there, which may not update their targets unasked.
const RESTRICTED: [(&str, &str); 2] = [("Object", "create-only"), ("Object", "approved")];

/// The checkout of the earlier release, with its binary in it.
fn previous_release() -> PathBuf {
    std::env::var_os("CHARY_PREVIOUS").expect("CHARY_PREVIOUS").into()
}

/// The first release had no Bundle, and no `apply`.
fn has_bundles() -> bool {
    previous_release().join("charts/chary/files/crds/bundles.yaml").exists()
}

fn members_of_previous_release() -> impl Iterator<Item = Member> {
    members::all().into_iter().filter(|member| has_bundles() || member.family != Family::Bundle)
}

#[tokio::test]
#[ignore = "needs the previous release: .ci/upgrade builds it, and runs this"]
async fn the_current_operator_takes_over_from_the_previous_release() {
    let previous = previous_release();
    let external = External::start(0).await;
    let (installation, remote) = (Installation::start(&external).await, &external.provider);
    installation.t.install_chart_from(&previous.join("charts/chary")).await;
    let (access, log) = (installation.t.operator_access().await, installation.dir().join("log"));
    let old = Operator::spawn(&previous.join("chary"), &access, "", &log).unwrap();
    populate(&installation).await;
    installation.settled().await;
    let before = states(&installation, "61s").await;
    assert_every_kind_is_ready(&installation).await;
    assert!(old.terminate().await.success(), "{}", old.last_words());
    let mut content = targets(&installation).await;
    // The one change that is meant: an offer now says that its credential reads Secrets by name only.
    for offer in content.iter_mut().filter_map(|it| it.pointer_mut("/data/offer.json")) {
        *offer = text(offer).replacen('{', r#"{"byName":true,"#, 1).into();
    }

    installation.t.install_chart("").await;
    let operator = installation.t.operator("").await;
    installation.settled().await;
    assert_eq!(states(&installation, "62s").await, before);
    let after = targets(&installation).await;
    assert_eq!(after.len(), content.len());
    after.iter().zip(&content).for_each(|(after, before)| assert_eq!(after, before));

    for (kind, name) in REMOTE {
        let at = format!("{kind}/{name}");
        installation.patch(&at, json!({"spec": {"manifest": {"data": {"dropped": null}}}})).await;
        installation.wait(&at, "Ready").await;
        assert_eq!(remote.get(format!("ConfigMap/{name}")).await["data"], json!({"k": "1"}));
    }
    // The members and `create-only` have had no write since the upgrade, so the old operator's marks must do.
    for member in members_of_previous_release() {
        installation.delete(member.address()).await;
    }
    for (kind, name) in REMOTE.into_iter().chain(RESTRICTED) {
        installation.delete(format!("{kind}/{name}")).await;
    }
    let grant = installation.get("APIGrant/pallets").await;
    installation.delete("APIGrant/pallets").await;
    installation.settled().await;
    for name in ["created", "cluster-created", "create-only", "approved"] {
        assert_eq!(remote.find(format!("ConfigMap/{name}")).await, None);
    }
    remote.get("ConfigMap/adopted").await;
    let granted = installation.in_namespace(text(&grant["status"]["namespaces"]["shop"]));
    assert_eq!(granted.find("RoleBinding/chary-consumer").await, None);

    operator.kill();
    installation.t.finish().await;
    remote.finish().await;
}

#[tokio::test]
#[ignore = "needs the previous release: .ci/upgrade builds it, and runs this"]
async fn each_release_shares_with_the_other() {
    let previous = previous_release();
    let (old, new) = (Scenario::fresh().await, Scenario::shared().await);
    old.install_chart_from(&previous.join("charts/chary")).await;
    let access = old.operator_access().await;
    let operator =
        Operator::spawn(&previous.join("chary"), &access, "", &old.dir().join("log")).unwrap();
    let down = json!({"kind": "Secret", "namePath": "status.secretName"});
    let all_but_related = json!({"metadata": {"labels": ["*"]}, "clusterScoped": "Prefixed"});
    share(&old, &new, json!({"related": [down]}), json!([new.ns])).await;
    // A consumer must be upgraded before its provider if it is of the first release, or uses `related`.
    if !previous.ends_with("381e490") {
        share(&new, &old, all_but_related, json!([old.ns, "team-*"])).await;
    }
    operator.kill();
    old.finish().await;
    new.finish().await;
}

#[tokio::test]
#[ignore = "needs the previous release: .ci/upgrade builds it, and runs this"]
async fn its_saved_plans_pending_plans_records_and_roles_still_work() {
    if !has_bundles() {
        return testbed::report_skipped("this release had no Bundle and no saved plan");
    }
    let (previous, t) = (previous_release(), Scenario::fresh().await);
    let old = |arguments: &str| t.run(previous.join("chary"), arguments);
    t.install_chart_from(&previous.join("charts/chary")).await;
    let log = t.dir().join("log");
    let operator =
        Operator::spawn(&previous.join("chary"), &t.operator_access().await, "", &log).unwrap();
    let map = |name, value: &str| config_map(name, json!({"k": value}));
    t.file("1.json", list(&[map("dropped", "1"), map("kept", "1")]));
    t.file("2.json", map("kept", "2"));
    t.apply(old("rbac --bundle shop -f 1.json").await.expect(0).stdout).await;
    old("bundle push shop -f 1.json").await.expect(0);
    t.wait("Bundle/shop", "Ready=True").await;
    t.file("bundle.plan", old("plan --bundle shop -f 2.json -o json").await.expect(1).stdout);
    old("bundle push shop -f 2.json --approval Required --wait").await.expect(1);
    let id = t.get("Bundle/shop").await["status"]["plan"]["id"].take();

    // Its plan had one word for all that is in a Namespace, and one mask for empty values and others.
    let used = t.new_namespace("used").await;
    used.create(map("theirs", "1")).await;
    t.file("base.json", crate::apply::namespace(&used.ns));
    t.file("input.json", secret("login", json!({"password": "set", "comment": ""})));
    t.file("apply.plan", old("plan -f input.json --base base.json -o json").await.expect(1).stdout);
    assert!(operator.terminate().await.success());

    t.install_chart("").await;
    let operator = t.operator("").await;
    t.chary("apply -f input.json --base base.json --plan apply.plan").await.expect(0);
    assert_eq!(t.settle("Bundle/shop").await["status"]["plan"]["id"], id);
    let recorded = t.chary(&format!("history bundle/shop --id {}", text(&id))).await;
    assert!(recorded.stdout.contains("/dropped (delete)"), "{recorded:?}");
    t.chary("approve bundle/shop --plan bundle.plan").await.expect(0);
    t.gone("ConfigMap/dropped").await;
    t.wait("Bundle/shop", "Ready=True").await;
    t.chary("bundle delete shop --yes").await.expect(0);
    assert_eq!(t.find("ConfigMap/kept").await, None);
    operator.kill();
    t.finish().await;
}

#[tokio::test]
#[ignore = "needs the previous release: .ci/upgrade builds it, and runs this"]
async fn its_bundles_keep_their_targets_and_run_no_hook_for_the_upgrade() {
    if !has_bundles() {
        return testbed::report_skipped("this release had no Bundle");
    }
    let (previous, t) = (previous_release(), Scenario::fresh().await);
    t.install_chart_from(&previous.join("charts/chary")).await;
    let log = t.dir().join("log");
    let operator =
        Operator::spawn(&previous.join("chary"), &t.operator_access().await, "", &log).unwrap();
    let mut namespaces = Vec::new();
    // One Bundle is ready, one is applied and not healthy, and in one the post-hook still runs.
    for name in ["ready", "unhealthy", "running"] {
        let app = t.new_namespace(name).await;
        app.accounts().await;
        let mut web = crate::plan::deployment("web");
        (web["spec"]["replicas"], web["spec"]["paused"]) = (0.into(), false.into());
        let input = [
            hook("pre-install,pre-upgrade", job("migrate", "a:1")),
            hook("pre-install,pre-upgrade", config_map("script", json!({"k": "1"}))),
            hook("post-install,post-upgrade", job("announce", "a:1")),
            web,
        ];
        app.run(previous.join("chary"), "bundle push shop -f -")
            .stdin(list(&input))
            .await
            .expect(0);
        end_job(&app, "migrate", "Complete").await;
        app.wait_until("Job/announce", |_| true).await;
        if name != "running" {
            end_job(&app, "announce", "Complete").await;
            app.wait(SHOP, "Ready=True").await;
        }
        if name == "unhealthy" {
            app.patch(SHOP, json!({"spec": {"ignore": [{"paths": ["spec.replicas"]}]}})).await;
            app.wait(SHOP, "Ready=True").await;
            app.patch("Deployment/web", json!({"spec": {"replicas": 1}})).await;
            app.wait(SHOP, "Ready=False").await;
        }
        app.settle(SHOP).await;
        namespaces.push(app);
    }
    assert!(operator.terminate().await.success());
    let uids = async || {
        let mut all = Vec::new();
        for (app, at) in namespaces.iter().flat_map(|app| {
            ["Job/migrate", "Job/announce", "ConfigMap/script", "Deployment/web"]
                .map(|at| (app, at))
        }) {
            all.push(app.get(at).await["metadata"]["uid"].take());
        }
        all
    };
    let before = uids().await;

    t.install_chart("").await;
    let operator = t.operator("").await;
    let [ready, unhealthy, running] = &namespaces[..] else { unreachable!() };
    assert_mentions(message(&running.settle(SHOP).await, "Ready"), &["/announce"]);
    end_job(running, "announce", "Complete").await;
    let waiting = unhealthy.settle(SHOP).await;
    assert!(has_condition(&waiting, "Ready=False/Progressing"));
    assert_eq!(waiting["status"]["healthUnknown"], json!([1]));
    unhealthy.run_pods("Deployment/web").await;
    for app in [ready, unhealthy, running] {
        let bundle = app.wait_until(SHOP, |it| it["status"]["lastHealthyRevision"] == 1).await;
        assert_eq!(bundle["status"]["healthUnknown"], Value::Null);
    }
    assert_eq!(uids().await, before);
    operator.kill();
    t.finish().await;
}

/// What 0.1.0 could share still travels, and nothing else does.
async fn share(provider: &Cluster, consumer: &Cluster, mut export: Value, namespaces: Value) {
    let (kind, global, name) = (Kind::new(), Kind::new(), &provider.ns);
    install(provider, kind.definition()).await;
    install(provider, global.cluster_scoped()).await;
    export["crds"] = json!([kind.crd_name(), global.crd_name()]);
    let has_related = !export["related"].is_null();
    provider.apply(resource("APIExport", name, export)).await;
    provider
        .apply(resource(
            "APIGrant",
            name,
            json!({"exportRef": {"name": name}, "namespaces": namespaces}),
        ))
        .await;
    let grant = provider.wait(format!("APIGrant/{name}"), "Ready").await;
    let theirs = provider.in_namespace(text(&grant["status"]["namespaces"][&consumer.ns]));
    consumer.apply(bind_output(provider, &format!("{name} --accept-related")).await.to_vec()).await;
    consumer.wait(format!("APIBinding/{name}"), "Ready").await;

    theirs.apply(vec![secret("login", json!({})), secret("private", json!({}))]).await;
    let orders = kind.at("orders");
    consumer.apply(kind.object("orders", json!({"size": 1, "engine": "private"}))).await;
    wait_size(&theirs, &orders, 1).await;
    theirs.patch_status(&orders, json!({"status": {"secretName": "login"}})).await;
    consumer.wait_until(&orders, |it| it["status"]["secretName"] == "login").await;
    assert_eq!(consumer.find("Secret/login").await.is_some(), has_related);
    assert_eq!(consumer.find("Secret/private").await, None);
    consumer.delete(&orders).await;
    consumer.gone(&orders).await;
    assert_eq!(theirs.find(&orders).await, None);
}

async fn populate(installation: &Installation<'_>) {
    let remote = &installation.external.provider;
    installation.add_unedited().await;
    installation.wait("APIBinding/parcels", "Ready").await;
    installation.add(members_of_previous_release()).await;
    // The members' routes have no Gateway controller.
    installation
        .apply(
            "{apiVersion: chary.dev/v1alpha1, kind: Exposure, metadata: {name: internal},
              spec: {service: {name: api, port: 5000}, networkPolicy: {}, configMapName: urls}}",
        )
        .await;

    let data = json!({"k": "1", "dropped": "1"});
    remote.kubectl("create -f -").stdin(config_map("adopted", data.clone())).await.expect(0);
    for (kind, name) in REMOTE.into_iter().chain(RESTRICTED) {
        let mut manifest = config_map(name, data.clone());
        manifest["metadata"]["namespace"] = remote.ns.as_str().into();
        let mut resource =
            object(name, manifest, json!({"kubeconfigSecretRef": {"name": "remote"}}));
        resource["kind"] = kind.into();
        match name {
            "cluster-created" => resource["spec"]["homeNamespace"] = installation.ns.clone().into(),
            "create-only" => resource["spec"]["mode"] = "CreateOnly".into(),
            "approved" => resource["spec"]["approval"] = "Required".into(),
            _ => {}
        }
        let at = address(&installation.apply(resource).await);
        if name == "approved" {
            installation.approve(&at).await;
        }
        installation.wait(at, "Ready").await;
    }
}

async fn chary_resources(installation: &Installation<'_>) -> Vec<Value> {
    let mut resources = installation.api().in_namespace("").chary_resources().await.unwrap();
    resources.retain(|resource| resource["kind"] != "BoundSchema");
    resources
}

async fn assert_every_kind_is_ready(installation: &Installation<'_>) {
    let resources = chary_resources(installation).await;
    let ready = resources.iter().filter(|it| has_condition(it, "Ready"));
    let ready: BTreeSet<_> = ready.map(|it| text(&it["kind"])).chain(["BoundSchema"]).collect();
    let crds = installation.list("CustomResourceDefinition").await;
    let ours = crds.iter().filter(|crd| crd["spec"]["group"] == "chary.dev");
    let ours = ours.filter(|crd| crd["spec"]["names"]["kind"] != "PlanRecord");
    assert_eq!(ready, ours.map(|crd| text(&crd["spec"]["names"]["kind"])).collect());
}

/// What the running operator says of each resource: its two main conditions, and what it owns.
async fn states(installation: &Installation<'_>, new_interval: &str) -> BTreeMap<String, Value> {
    // After any start, a binding is `Progressing` until its sync has caught up.
    installation.settle("APIBinding/parcels").await;
    installation.wait("APIBinding/parcels", "Ready").await;
    let mut states = BTreeMap::new();
    for resource in chary_resources(installation).await {
        let at = address(&resource);
        // Asked to reconcile, a Subscription sends its token again. The upgrade alone must not make it.
        let resource = if resource["kind"] == "Subscription" {
            let edited = installation.patch(&at, json!({"spec": {"interval": new_interval}})).await;
            let generation = &edited["metadata"]["generation"];
            installation
                .wait_until(&at, |it| it["status"]["observedGeneration"] == *generation)
                .await
        } else {
            installation.settle(&at).await
        };
        let conditions = ["Ready", "UpToDate"]
            .map(|name| condition(&resource, name))
            .map(|it| [&it["status"], &it["reason"]]);
        let owned = items(&resource["status"]["inventory"]).iter();
        let mut owned: Vec<_> =
            owned.map(|it| json!([it["id"], it["state"]]).to_string()).collect();
        owned.sort();
        states.insert(at, json!([conditions, owned]));
    }
    states
}

/// Every target, output and copy, without the bookkeeping that a new mark may change.
async fn targets(installation: &Installation<'_>) -> Vec<Value> {
    let external = installation.external;
    let mut objects = external.synced.list("Parcel.example.com").await;
    for resource in chary_resources(installation).await {
        let is_remote = resource["spec"]["manifest"].is_object()
            && resource["spec"]["kubeconfigSecretRef"].is_object();
        let cluster: &Cluster = if is_remote { &external.provider } else { installation };
        let on_gateway = resource["spec"]["connectionRef"].is_object();
        for entry in items(&resource["status"]["inventory"]).iter().filter(|_| !on_gateway) {
            let named = json!({"apiVersion": entry["apiVersion"], "kind": entry["kind"], "metadata": entry});
            objects.push(cluster.get(address(&named)).await);
        }
        for output in items(&resource["status"]["outputs"]) {
            objects.push(installation.get(text(output)).await);
        }
    }
    for object in &mut objects {
        let metadata = object["metadata"].as_object_mut().unwrap();
        metadata.retain(|field, _| field != "managedFields" && field != "resourceVersion");
    }
    objects.sort_by_key(address);
    objects.extend(external.rows().await.into_iter().map(|(.., row)| row));
    objects
}
