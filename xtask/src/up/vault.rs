//! The tour of Vault.

use anyhow::{Result, ensure};
use testbed::kong::Kong;
use testbed::message;

use super::{Sandbox, heading};

pub async fn tour(sandbox: &mut Sandbox) -> Result<()> {
    heading(
        "Two Vaults want one prefix: a stand-in for Kong gets the first, and the other is told",
    );
    let kong = Kong::start().await?;
    sandbox.apply_example("vault.yaml", &[("http://kong-admin.kong.svc:8001", kong.url())]).await?;
    sandbox.api.wait("Vault/team-a", "Ready=True").await?;
    sandbox.apply_example("vault-conflict.yaml", &[]).await?;
    let loser = sandbox.api.wait("Vault/team-b", "Conflict=True").await?;
    println!("Vault team-b: {}", message(&loser, "Conflict"));
    ensure!(kong.writes().len() == 1, "Kong should have seen one write: {:#?}", kong.writes());

    sandbox.suggest(
        "Delete the holder of a vault prefix, and see the other Vault take over",
        &format!("kubectl delete vault team-a\nkubectl get vaults\ncurl {}/vaults", kong.url()),
    );
    sandbox.keep(kong);
    Ok(())
}
