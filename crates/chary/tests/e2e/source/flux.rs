//! Bundles that follow a source of Flux's.

pub use testbed::flux::digest;
use testbed::flux::{CRD, Flux, repository};

use super::*;

pub fn tarball(files: &[(&str, String)]) -> Vec<u8> {
    testbed::flux::tarball(files).unwrap()
}

#[tokio::test]
async fn bundles_share_one_download_and_a_source_that_fails_in_any_way_prunes_nothing() {
    let (t, flux) = (scenario().await, Flux::start().await.unwrap());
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
        t.apply(flux.commit(commit, tarball(&files(shop)))).await;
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
        t.apply(flux.commit(commit, archive)).await;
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
        t.apply(repository(status)).await;
        fails_with(&t, SHOP, cause).await;
        is_repaired(&t, "shop", 2).await;
    }
    t.apply(flux.commit("mended", whole)).await;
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
