//! The files in `examples/`, and the examples in the manual.

use std::path::PathBuf;

use crate::support::*;

fn files(folder: &str, extension: &str) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(repo(folder)).unwrap().map(|entry| entry.unwrap().path());
    let mut files: Vec<_> =
        entries.filter(|path| path.extension().is_some_and(|it| it == extension)).collect();
    files.sort();
    assert!(!files.is_empty(), "{folder} has no .{extension} file");
    files
}

/// No operator runs here, so nothing is sent to the gateways that the examples name.
#[tokio::test]
async fn every_example_applies() {
    let t = Scenario::fresh().await;
    t.install_chart("").await;
    let demo = t.in_namespace("demo");
    demo.apply("{apiVersion: v1, kind: Namespace, metadata: {name: demo}}").await;

    let pages = files("docs", "md").into_iter().chain([repo("README.md")]);
    let blocks: Vec<_> = pages.flat_map(|page| code_blocks(&page, "yaml")).collect();
    let ours: Vec<_> = blocks.iter().filter(|it| it.contains("apiVersion: chary.dev/")).collect();
    assert!(ours.len() >= 7, "the manual has only {} examples", ours.len());
    for block in ours {
        demo.kubectl("apply --dry-run=server --validate=strict -f -").stdin(block).await.expect(0);
    }

    for file in files("examples", "yaml") {
        demo.kubectl("apply --validate=strict -f").arg(file).await.expect(0);
    }
    demo.list("Database.example.com").await;
    for file in files("examples/sharing", "yaml") {
        demo.kubectl("apply --validate=strict -f").arg(file).await.expect(0);
    }
    t.finish().await;
}
