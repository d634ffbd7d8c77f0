//! What the manual's pages on GitOps and pipelines rest on.

use super::*;
use crate::bundle::{inline, push};

#[tokio::test]
async fn the_workflows_pass_actionlint() {
    let folders =
        ["examples/github", ".github/workflows"].map(|it| std::fs::read_dir(repo(it)).unwrap());
    let files: Vec<_> = folders.into_iter().flatten().map(|it| it.unwrap().path()).collect();
    assert!(files.len() >= 3);
    let actionlint =
        tokio::task::spawn_blocking(|| testbed::Tool::Actionlint.path().unwrap()).await.unwrap();
    files
        .iter()
        .fold(Run::new(actionlint, "-oneline"), |command, file| command.arg(file))
        .await
        .expect(0);
}

#[tokio::test]
async fn a_revision_that_git_names_ahead_of_its_push_gets_that_number_and_a_lost_one_does_not() {
    let t = scenario().await;
    t.apply("{apiVersion: chary.dev/v1alpha1, kind: Bundle, metadata: {name: shop}, spec: {revision: 7}}").await;
    t.wait(SHOP, "Ready=False/NotFound").await;
    assert_mentions(push(&t, "--wait", &[at(1, "a")], 0).await.stdout, &["ready at revision 7"]);
    t.delete("Secret/chary.shop.v7").await;
    assert_mentions(push(&t, "--wait", &[at(2, "a")], 0).await.stdout, &["ready at revision 8"]);
    t.finish().await;
}

#[tokio::test]
async fn one_plan_of_a_file_with_an_inline_bundle_gives_the_comment_and_the_approval() {
    let t = scenario().await;
    t.apply(inline("shop", &[at(1, "a"), at(1, "b")], json!({}))).await;
    t.wait(SHOP, "Ready=True").await;
    let next =
        |version| inline("shop", &[at(version, "a"), at(1, "b")], json!({"approval": "Required"}));
    t.file("shop.yaml", next(2));
    assert_mentions(
        t.chary("plan --bundle shop -f shop.yaml").await.expect(2).stderr,
        &["itself, and not its content", "without --bundle"],
    );
    let comment = t.chary("plan -f shop.yaml -o markdown --save plan.json").await.expect(1).stdout;
    assert_mentions(comment, &["<details", "/a</code> (update, by Bundle"]);
    for (version, code) in [(3, 3), (2, 0)] {
        t.apply(next(version)).await;
        t.wait(SHOP, "Stalled=True/ApprovalRequired").await;
        t.chary("approve bundle/shop --plan plan.json").await.expect(code);
    }
    t.finish().await;
}

#[tokio::test]
async fn the_api_server_adds_nothing_to_a_dependency() {
    let t = scenario().await;
    let needs = json!([{"name": "first"}]);
    assert_eq!(
        t.apply(inline("shop", &[at(1, "a")], json!({"dependsOn": needs}))).await["spec"]["dependsOn"],
        needs
    );
    t.apply(crate::object::object("first", at(1, "b"), json!({}))).await;
    t.wait(SHOP, "Ready=True").await;
    t.finish().await;
}

#[tokio::test]
async fn a_revert_deletes_what_a_failed_run_has_created_and_its_plan_may_be_saved_as_powershell_does()
 {
    let t = Scenario::bare().await;
    t.file("base/all.json", list(&[at(1, "a")]));
    t.file("attempt/all.json", list(&[at(2, "a"), at(2, "left")]));
    t.chary("apply -f attempt --yes").await.expect(0);
    let input = "-f base --base base --base attempt";
    let saved = t.chary(&format!("plan {input} -o json")).await.expect(1).stdout;
    let utf16: Vec<_> =
        "\u{feff}".encode_utf16().chain(saved.encode_utf16()).flat_map(u16::to_le_bytes).collect();
    std::fs::write(t.dir().join("utf16.json"), utf16).unwrap();
    t.file("marked.json", format!("\u{feff}{}", saved.replace('\n', "\r\n")));
    for file in ["utf16.json", "marked.json"] {
        t.chary(&format!("apply {input} --plan {file}")).await.expect(0);
    }
    assert_eq!((version(&t, "a").await, version(&t, "left").await), (Some(1), None));
}
