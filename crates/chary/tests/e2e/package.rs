//! The binary as a user has it. `.ci/package` runs this on what `cargo install` made.

use std::path::PathBuf;

use crate::object::{config_map, object};
use crate::support::*;

#[tokio::test]
async fn it_plans_and_runs_outside_the_checkout_also_as_a_kubectl_plugin() {
    let installed = std::env::var_os("CHARY_INSTALLED").map_or(binary().into(), PathBuf::from);
    let t = Scenario::fresh().await;
    let plugin = t.dir().join("kubectl-chary");
    std::os::unix::fs::symlink(&installed, &plugin).unwrap();
    let as_plugin = |arguments: &str| t.kubectl(&format!("chary {arguments}")).env("PATH", t.dir());

    let settings = config_map("settings", json!({"colour": "blue"}));
    for plan in [t.run(&installed, "plan -f - -o json"), as_plugin("plan -f - -o json")] {
        assert_eq!(plan.stdin(&settings).await.expect(1).json()["summary"]["create"], 1);
    }

    let crds = as_plugin("crds").await.expect(0).stdout;
    t.kubectl("apply --server-side -f -").stdin(crds).await.expect(0);
    t.accounts().await;
    t.apply(object("settings", settings.clone(), json!({}))).await;
    let _operator = Operator::spawn(&plugin, t.access(), "", &t.dir().join("log")).unwrap();
    t.wait("Object/settings", "Ready=True").await;
    assert_eq!(t.get("ConfigMap/settings").await["data"], settings["data"]);
    t.finish().await;
}
