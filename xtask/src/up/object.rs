//! The tour of Object.

use anyhow::{Result, ensure};

use super::{Sandbox, heading};

pub async fn tour(sandbox: &mut Sandbox) -> Result<()> {
    heading("An Object observes a Deployment, and shows what managing it would change");
    sandbox.apply_example("object.yaml", &[]).await?;
    sandbox.api.run_pods("Deployment/keystone").await?;
    sandbox.api.wait("Object/keystone", "UpToDate=False/UpdateRestricted").await?;
    let diff = sandbox.show("diff object/keystone -n demo").await?;
    ensure!(diff.code == 1, "the example has no pending change");

    sandbox.suggest("See every resource", "chary status -A");
    sandbox.suggest(
        "Change the Deployment, and see the diff follow",
        "kubectl scale deployment/keystone -n demo --replicas=5\nchary diff object/keystone -n demo",
    );
    sandbox.suggest(
        "Let Chary manage it. As that changes something, it waits for approval",
        r#"kubectl patch object/keystone -n demo --type=merge -p '{"spec": {"mode": "Manage", "serviceAccountName": "chary-manager"}}'
chary approve object/keystone -n demo"#,
    );
    Ok(())
}
