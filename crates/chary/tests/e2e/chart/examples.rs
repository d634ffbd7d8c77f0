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

fn pages() -> impl Iterator<Item = PathBuf> {
    let folders =
        ["", "docs", "docs/guides", "docs/reference", "docs/reference/api", "docs/design"];
    folders.into_iter().flat_map(|folder| files(folder, "md"))
}

#[test]
fn every_link_of_the_manual_leads_to_a_file_and_a_heading() {
    let anchor = |heading: &str| {
        let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        words.replace(|it: char| !it.is_alphanumeric() && !"-_".contains(it), "")
    };
    let (mut links, mut broken) = (0, Vec::new());
    for page in pages() {
        let content = std::fs::read_to_string(&page).unwrap();
        let targets = content.split("](").skip(1).filter_map(|rest| rest.split(')').next());
        for link in targets.filter(|link| !link.contains("://")) {
            let (file, wanted) = link.split_once('#').unwrap_or((link, ""));
            let file =
                if file.is_empty() { page.clone() } else { page.parent().unwrap().join(file) };
            let has_heading =
                |text: String| text.lines().any(|it| it.starts_with('#') && anchor(it) == wanted);
            links += 1;
            if !file.exists()
                || !(wanted.is_empty() || std::fs::read_to_string(file).is_ok_and(has_heading))
            {
                broken.push(format!("{}: {link}", page.display()));
            }
        }
    }
    assert!(links > 100 && broken.is_empty(), "of {links} links: {broken:#?}");
}

/// No operator runs here, so nothing is sent to the gateways that the examples name.
#[tokio::test]
async fn every_example_applies() {
    let t = Scenario::fresh().await;
    t.install_chart("").await;
    let demo = t.in_namespace("demo");
    demo.apply("{apiVersion: v1, kind: Namespace, metadata: {name: demo}}").await;

    let blocks: Vec<_> = pages().flat_map(|page| code_blocks(&page, "yaml")).collect();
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
