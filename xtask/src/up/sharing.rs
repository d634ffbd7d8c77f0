//! The tour of sharing.

use anyhow::Result;

use super::Sandbox;

pub async fn tour(_: &mut Sandbox) -> Result<()> {
    Ok(())
}
