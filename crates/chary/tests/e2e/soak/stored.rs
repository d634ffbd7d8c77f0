//! What each release stored must go on working. `releases/<version>/` has its CRDs, and
//! resources of every kind as its API server held them.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use super::estate::{Estate, portable};
use super::members::{self, Family};
use super::world::World;
use crate::support::*;

/// Set this to write the current version's fixtures first.
const RECORD: &str = "RECORD_RELEASE";

/// One target is stored too, with the name of the field manager that wrote it.
const TARGET: &str = "ConfigMap/m-config-a";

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
        chary("schema check").arg(release.join("crds")).arg(repo(CURRENT_CRDS)).await.expect(0);
        upgrade_from(&release).await;
    }
}

async fn upgrade_from(release: &Path) {
    let world = World::start(0).await;
    let estate = Estate::start(&world).await;
    let crds: Vec<_> =
        files(&release.join("crds")).iter().flat_map(|file| documents(file)).collect();
    estate.apply(&crds).await;

    let mut resources = documents(&release.join("resources.yaml"));
    let kinds: BTreeSet<_> = resources.iter().map(|resource| text(&resource["kind"])).collect();
    for crd in &crds {
        let kind = text(&crd["spec"]["names"]["kind"]);
        assert!(kinds.contains(kind), "no {kind} is stored");
    }
    for resource in &mut resources {
        world.locate(resource);
        estate.restore(resource.clone()).await;
        if let Some(status) = resource.get("status") {
            estate.patch_status(address(resource), json!({"status": status})).await;
        }
    }

    estate.t.install_chart("--take-ownership --force-conflicts").await;
    let operator = estate.t.operator("").await;
    // The stored conditions look current, so first make sure that this operator has spoken.
    for resource in
        resources.iter().filter(|found| found["status"]["conditions"][0]["reason"].is_string())
    {
        estate.settle(address(resource)).await;
    }
    estate.settled().await;
    assert!(estate.writes(TARGET).await.is_empty(), "its field manager was not recognised");
    operator.kill();
    estate.t.finish().await;
    world.provider.finish().await;
}

async fn record(release: &Path) {
    let world = World::start(0).await;
    let (estate, operator) = Estate::with_chary(&world).await;
    let first =
        |member: &members::Member| member.name.ends_with("-a") && member.family != Family::Parcel;
    estate.add(members::all().into_iter().filter(first)).await;
    estate.settled().await;
    operator.kill();

    fs::create_dir_all(release.join("crds")).unwrap();
    for crd in files(&repo(CURRENT_CRDS)) {
        fs::copy(&crd, release.join("crds").join(crd.file_name().unwrap())).unwrap();
    }
    let mut resources = estate.backup().await;
    resources.push(portable(estate.get(TARGET).await));
    let resources = serde_saphyr::to_string_multiple(&resources).unwrap();
    fs::write(release.join("resources.yaml"), resources).unwrap();
    estate.t.finish().await;
    world.provider.finish().await;
}
