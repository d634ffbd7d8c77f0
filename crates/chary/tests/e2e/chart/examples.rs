//! The files in `examples/`.

use crate::support::*;

/// No operator runs here, so nothing is sent to the gateways that the examples name.
#[tokio::test]
async fn every_example_applies() {
    let t = Scenario::fresh().await;
    t.install_chart("").await;
    t.apply("{apiVersion: v1, kind: Namespace, metadata: {name: demo}}").await;

    let files = std::fs::read_dir(repo("examples")).unwrap();
    let mut files: Vec<_> = files.map(|entry| entry.unwrap().path()).collect();
    files.sort();
    assert!(!files.is_empty());
    for file in files {
        t.in_namespace("demo").kubectl("apply --validate=strict -f").arg(file).await.expect(0);
    }
    t.finish().await;
}
