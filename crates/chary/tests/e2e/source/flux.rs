//! A stand-in for Flux's source-controller: a GitRepository's status, and a server for its archive.

use std::sync::{Arc, Mutex};

use sha2::{Digest, Sha256};
use testbed::faults::{Server, Transport};

use super::*;

const CRD: &str = "
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: gitrepositories.source.toolkit.fluxcd.io}
spec:
  group: source.toolkit.fluxcd.io
  scope: Namespaced
  names: {kind: GitRepository, plural: gitrepositories}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]
";

struct Flux {
    server: Server,
    archive: Arc<Mutex<Vec<u8>>>,
}

pub fn tarball(files: &[(&str, String)]) -> Vec<u8> {
    let mut tar = tar::Builder::new(flate2::write::GzEncoder::new(Vec::new(), Default::default()));
    for (name, text) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(text.len() as u64);
        tar.append_data(&mut header, name, text.as_bytes()).unwrap();
    }
    tar.into_inner().unwrap().finish().unwrap()
}

pub fn digest(bytes: &[u8]) -> String {
    format!("sha256:{}", hex::encode(Sha256::digest(bytes)))
}

impl Flux {
    async fn start() -> Self {
        let archive = Arc::new(Mutex::new(Vec::new()));
        let served = archive.clone();
        let router = axum::Router::new().fallback(async move || served.lock().unwrap().clone());
        Self { server: Server::start(router, Transport::Plain).await.unwrap(), archive }
    }

    async fn commit(&self, t: &Cluster, commit: &str, archive: Vec<u8>) {
        let artifact = json!({"url": format!("{}/{commit}.tar.gz", self.server.url()), "revision": format!("main@sha1:{commit}"), "digest": digest(&archive)});
        *self.archive.lock().unwrap() = archive;
        set_status(t, json!({"artifact": artifact})).await;
    }
}

async fn set_status(t: &Cluster, status: Value) {
    t.apply(json!({"apiVersion": "source.toolkit.fluxcd.io/v1", "kind": "GitRepository", "metadata": {"name": "apps"}, "status": status})).await;
}

#[tokio::test]
async fn bundles_share_one_download_and_a_source_that_fails_in_any_way_prunes_nothing() {
    let (t, flux) = (scenario().await, Flux::start().await);
    let source =
        |path: &str| json!({"flux": {"kind": "GitRepository", "name": "apps"}, "path": path});
    let names = ["shop", "blog", "wiki"];
    t.apply(names.map(|name| following(name, source(name))).to_vec()).await;
    fails_with(&t, SHOP, "GitRepository").await;
    t.wait(address(&t.apply(CRD).await), "Established").await;
    let files = |shop: u32| {
        vec![
            ("shop/a.yaml", at(shop, "shop").to_string()),
            ("blog/a.yaml", at(1, "blog").to_string()),
            ("wiki/deep/a.json", at(1, "wiki").to_string()),
            ("README.md", "# apps".into()),
        ]
    };

    let other = t.new_namespace("other").await;
    other.accounts().await;
    other.apply(following("shop", source("shop"))).await;
    for (commit, shop, expected) in
        [("c1", 1, [1, 1, 1]), ("c2", 2, [2, 1, 1]), ("empty", 2, [2, 1, 1])]
    {
        flux.commit(&t, commit, tarball(&files(shop))).await;
        for (name, revision) in names.iter().zip(expected) {
            assert_eq!(
                ready_at(&t, &format!("Bundle/{name}"), commit).await,
                revision,
                "{name} at {commit}"
            );
        }
    }
    assert_eq!(flux.server.requests().len(), 2);
    assert_mentions(
        t.chary("bundle revisions shop").await.expect(0).stdout,
        &["GitRepository apps at main@sha1:c2"],
    );
    fails_with(&other, SHOP, "does not exist in this namespace").await;

    let whole = tarball(&files(3));
    let with = |name, text: &str| tarball(&[files(3), vec![(name, text.into())]].concat());
    for (commit, archive, cause) in [
        ("short", whole[..whole.len() - 20].to_vec(), "cut short"),
        ("moved", tarball(&files(3)[1..]), "its path shop has no resources"),
        ("kustomized", with("shop/kustomization.yaml", "resources: [a.yaml]"), "-k ./shop"),
        ("chart", with("shop/Chart.yaml", "name: shop"), "--chart ./shop"),
        ("typo", with("shop/b.yaml", "data: {}"), "shop/b.yaml:1: this document has no `kind`"),
    ] {
        flux.commit(&t, commit, archive).await;
        assert!(has_condition(&fails_with(&t, SHOP, cause).await, "Stalled=True/Invalid"));
    }
    let url = format!("{}/x", flux.server.url());
    for (status, cause) in [
        (
            json!({"artifact": {"url": url, "revision": "forged", "digest": digest(&whole)}}),
            "does not have the digest",
        ),
        (
            json!({"conditions": [{"type": "Ready", "status": "False", "message": "no such host"}]}),
            "no such host",
        ),
        (json!({"observedGeneration": 1}), "has no artifact"),
    ] {
        set_status(&t, status).await;
        fails_with(&t, SHOP, cause).await;
        is_repaired(&t, "shop", 2).await;
    }
    flux.commit(&t, "mended", whole).await;
    assert_eq!(ready_at(&t, SHOP, "mended").await, 3);
    t.finish().await;
}

#[tokio::test]
async fn the_chart_can_admit_the_operator_to_source_controller() {
    let t = Scenario::bare().await;
    let chart = repo("charts/chary");
    let rendered = t.helm(&format!("template chary {} -n ours -s templates/flux.yaml --set flux.networkPolicy=true,flux.namespace={}", chart.display(), t.ns));
    let policy = t.apply(rendered.await.expect(0).stdout).await;
    let rule = &policy["spec"]["ingress"][0];
    assert_eq!(
        json!([
            policy["spec"]["podSelector"]["matchLabels"]["app"],
            rule["from"][0]["namespaceSelector"]["matchLabels"]["kubernetes.io/metadata.name"],
            rule["ports"][0]["port"]
        ]),
        json!(["source-controller", "ours", 9090])
    );
}
