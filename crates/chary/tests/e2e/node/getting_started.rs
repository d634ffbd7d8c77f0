//! docs/getting-started.md, run as it is written.

use super::*;

/// The operator is installed already. `xtask/tests/release.rs` installs it as the page does.
#[tokio::test]
#[ignore = "needs root, for a real node: .ci/node"]
async fn each_command_of_getting_started_prints_what_the_page_shows() {
    let Some(t) = Scenario::on_node().await else { return };
    for file in ["Chart.yaml", "values.yaml", "templates/shop.yaml"] {
        let path = format!("examples/chart/{file}");
        // The node can pull no image.
        t.file(
            &path,
            std::fs::read_to_string(repo(&path)).unwrap().replace("busybox:1.37", BUSYBOX),
        );
    }
    let blocks = code_blocks(&repo("docs/getting-started.md"), "console").concat();
    let steps: Vec<_> =
        blocks.split("$ ").skip(1).filter_map(|step| step.split_once('\n')).collect();
    assert!(steps.len() >= 8, "the page has {} commands", steps.len());
    for (command, shown) in steps {
        // Exit code 1 means that there are changes, or that a plan waits.
        let printed =
            shell(&t, &format!("exec 2>&1; echo y | {command} || [ $? = 1 ]")).await.stdout;
        let printed = printed.replace(&t.ns, "default").replace(BUSYBOX, "busybox:1.37");
        let mut rest = printed.as_str();
        for part in shown.split(['\n', '…']).map(|it| it.trim_end_matches(" y").trim()) {
            rest = rest
                .split_once(part)
                .unwrap_or_else(|| panic!("`{command}` lacks {part:?}:\n{printed}"))
                .1;
        }
    }
    assert!(t.list("Deployment").await.is_empty());
    t.finish().await;
}
