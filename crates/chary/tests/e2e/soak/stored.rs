//! What each release stored must go on working. `releases/<version>/` has its CRDs, and
//! resources of every kind as its API server held them.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use super::external::External;
use super::installation::{Installation, portable};
use super::members::{self, Family};
use crate::support::*;

/// Set this to write the current version's fixtures first.
const RECORD: &str = "RECORD_RELEASE";

/// One target is stored too, with the name of the field manager that wrote it.
const TARGET: &str = "ConfigMap/m-config-a";

/// A Bundle whose first revision is applied, and whose second waits for approval.
const PUSHED: &str = "Bundle/pushed";
const OWNER_LABEL: &str = "chary.dev/owner";

const CURRENT_CRDS: &str = "charts/chary/files/crds";

fn files(directory: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(directory).unwrap();
    let files: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    assert!(!files.is_empty(), "{} is empty", directory.display());
    files
}

fn documents(file: &Path) -> Vec<Value> {
    fs::read_to_string(file).unwrap().documents("").unwrap()
}

#[tokio::test]
async fn what_a_release_stored_survives_the_upgrade() {
    let releases = repo("crates/chary/tests/e2e/soak/releases");
    if std::env::var_os(RECORD).is_some() {
        record(&releases.join(env!("CARGO_PKG_VERSION"))).await;
    }
    for release in files(&releases) {
        let review = chary("schema check -o json")
            .arg(release.join("crds"))
            .arg(repo(CURRENT_CRDS))
            .await
            .json();
        // The API server has written this default into every stored resource, and the operator assumes it for new ones.
        let is_known = |it: &Value| {
            it["path"] == "spec.dependsOn[*].kind"
                && text(&it["message"]).starts_with(r#"the default "Object" is removed"#)
        };
        let findings = items(&review["findings"]);
        assert!(
            review["findings"].is_array()
                && findings.iter().all(|it| it["class"] == "safe" || is_known(it)),
            "{review:#}"
        );
        upgrade_from(&release).await;
    }
}

async fn upgrade_from(release: &Path) {
    let external = External::start(0).await;
    let installation = Installation::start(&external).await;
    let crds: Vec<_> =
        files(&release.join("crds")).iter().flat_map(|file| documents(file)).collect();
    installation.apply(&crds).await;

    let mut resources = documents(&release.join("resources.yaml"));
    let kinds: BTreeSet<_> = resources.iter().map(|resource| text(&resource["kind"])).collect();
    for crd in &crds {
        let kind = text(&crd["spec"]["names"]["kind"]);
        assert!(kinds.contains(kind), "no {kind} is stored");
    }
    for resource in &mut resources {
        external.locate(resource);
        if resource["kind"] == "PlanRecord" {
            let owner = installation.get(PUSHED).await;
            resource["metadata"]["labels"][OWNER_LABEL] = owner["metadata"]["uid"].clone();
        }
        installation.restore(resource.clone()).await;
        if let Some(status) = resource.get("status") {
            // A restored resource starts at generation 1, and its status may not be ahead of that.
            if status["observedGeneration"] == 2 {
                installation.patch(address(resource), json!({"spec": {"interval": "1h"}})).await;
            }
            installation.patch_status(address(resource), json!({"status": status})).await;
        }
    }

    installation.t.install_chart("--take-ownership --force-conflicts").await;
    let operator = installation.t.operator("").await;
    // The stored conditions look current, so first make sure that this operator has spoken.
    for resource in
        resources.iter().filter(|found| found["status"]["conditions"][0]["reason"].is_string())
    {
        installation.settle(address(resource)).await;
    }
    installation.settled().await;
    assert!(installation.writes(TARGET).await.is_empty(), "its field manager was not recognised");
    if let Some(record) = resources.iter().find(|it| it["kind"] == "PlanRecord") {
        assert_revisions_and_record_open(&installation, text(&record["spec"]["id"])).await;
    }
    operator.kill();
    installation.t.finish().await;
    external.provider.finish().await;
}

async fn assert_revisions_and_record_open(t: &Cluster, id: &str) {
    for revision in [1, 2] {
        let stored = t.chary(&format!("bundle get pushed --revision {revision}")).await.expect(0);
        assert_eq!(stored.stdout.documents("").unwrap(), [pushed(revision)]);
    }
    let plan = t.chary(&format!("history bundle/pushed --id {id} -o json")).await.json();
    assert_eq!(plan["resources"][0]["changes"][0]["after"], "2", "{plan:#}");
}

fn pushed(revision: u32) -> Value {
    crate::plan::config_map("pushed", json!({"revision": revision.to_string()}))
}

/// Makes [`PUSHED`], and returns its target, its revisions and its record.
async fn push_twice(t: &Cluster) -> Vec<Value> {
    t.chary("bundle push pushed -f - --wait").stdin(pushed(1)).await.expect(0);
    t.chary("bundle push pushed -f - --wait --approval Required").stdin(pushed(2)).await.expect(1);
    let expected = json!({"example.com/expect": "Stalled=True/ApprovalRequired"});
    let bundle = t.patch(PUSHED, json!({"metadata": {"annotations": expected}})).await;
    let owner = text(&bundle["metadata"]["uid"]);
    let mut stored = vec![t.get("ConfigMap/pushed").await];
    stored.extend(t.list("Secret?labelSelector=chary.dev/bundle=pushed").await);
    stored.extend(t.list(format!("PlanRecord?labelSelector={OWNER_LABEL}={owner}")).await);
    stored
}

async fn record(release: &Path) {
    let external = External::start(0).await;
    let (installation, operator) = Installation::with_chary(&external).await;
    let first =
        |member: &members::Member| member.name.ends_with("-a") && member.family != Family::Parcel;
    installation.add(members::all().into_iter().filter(first)).await;
    installation.settled().await;
    let of_pushed = push_twice(&installation).await;
    operator.kill();

    fs::create_dir_all(release.join("crds")).unwrap();
    for crd in files(&repo(CURRENT_CRDS)) {
        fs::copy(&crd, release.join("crds").join(crd.file_name().unwrap())).unwrap();
    }
    let mut resources = installation.backup().await;
    resources.push(portable(installation.get(TARGET).await));
    resources.extend(of_pushed.into_iter().map(portable));
    let resources = serde_saphyr::to_string_multiple(&resources).unwrap();
    fs::write(release.join("resources.yaml"), resources).unwrap();
    installation.t.finish().await;
    external.provider.finish().await;
}
