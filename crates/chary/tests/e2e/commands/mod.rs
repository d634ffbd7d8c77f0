//! The commands around Objects: `adopt`, `rbac`, `convert`, `status`, `diff`, `approve` and `completions`.

mod adopt;
mod convert;
mod pending;
mod rbac;
mod retire;
mod walkthrough;

use crate::plan::{assert_mentions, config_map};
use crate::support::*;

fn documents(yaml: &str) -> Vec<Value> {
    serde_saphyr::from_str_multiple(yaml).unwrap()
}

fn object(name: &str, spec: Value) -> Value {
    json!({"apiVersion": "chary.dev/v1alpha1", "kind": "Object", "metadata": {"name": name}, "spec": spec})
}

/// Installs the release `shop`, and injects a CA into its webhook as cert-manager would.
pub async fn install_shop(t: &Scenario, helm_flags: &str, password: &str) {
    let install = t.helm(&format!("install shop --set password={password} {helm_flags}"));
    install.arg(repo("crates/chary/tests/e2e/commands/chart")).await.expect(0);
    let injection =
        json!([{"op": "add", "path": "/webhooks/0/clientConfig/caBundle", "value": "Y2E="}]);
    t.patch(format!("ValidatingWebhookConfiguration/{}", t.ns), injection).await;
}

#[tokio::test]
async fn completions_know_every_command_and_the_manual_does_too() {
    let help = chary("--help").await.expect(0).stdout;
    let listed = help
        .lines()
        .skip_while(|line| *line != "Commands:")
        .skip(1)
        .take_while(|line| !line.is_empty());
    let commands: Vec<_> =
        listed.filter_map(|line| line.strip_prefix("  ")?.split(' ').next()).collect();
    let commands: Vec<_> =
        commands.into_iter().filter(|name| !["", "help"].contains(name)).collect();
    assert!(commands.contains(&"approve"), "{help}");

    let manual = std::fs::read_to_string(repo("docs/reference/cli.md")).unwrap();
    for shell in ["bash", "zsh", "fish", "powershell"] {
        let script = chary(&format!("completions {shell}")).await.expect(0).stdout;
        assert_mentions(script, &commands);
    }
    for command in commands {
        assert!(
            manual.contains(&format!("`chary {command}")),
            "docs/reference/cli.md lacks {command}"
        );
    }
}
