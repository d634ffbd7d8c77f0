//! The cluster is lost, and its resources are created again in a new one.

use testbed::{PATIENCE, poll};

use super::estate::Estate;
use super::members::{self, Family};
use super::world::World;
use crate::support::*;

async fn row_ids(world: &World) -> Vec<String> {
    let rows = world.rows().await;
    rows.iter().map(|(kind, name, row)| format!("{kind} {name} {}", row["id"])).collect()
}

#[tokio::test]
async fn a_restore_adds_deletes_and_renumbers_no_gateway_row() {
    let world = World::start(0).await;
    let unrivalled = || members::all().into_iter().filter(|member| member.name == member.key);
    let (lost, operator) = Estate::with_chary(&world).await;
    lost.add(unrivalled()).await;
    lost.settled().await;
    operator.kill();
    let (mut backup, rows, ids) = (lost.backup().await, world.rows().await, row_ids(&world).await);
    lost.t.finish().await;
    drop(lost);

    let estate = Estate::start(&world).await;
    estate.t.install_chart("").await;
    for resource in &mut backup {
        resource.as_object_mut().unwrap().remove("status");
        estate.restore(resource.clone()).await;
    }

    let drill = estate.t.operator("--observe-only").await;
    for resource in backup.iter().filter(|resource| resource["spec"]["connectionRef"].is_object()) {
        estate.settle(address(resource)).await;
    }
    drill.kill();
    assert_eq!(world.rows().await, rows);

    let operator = estate.t.operator("").await;
    let in_use = estate.wait("APIBinding/parcels", "Ready=False/GrantInUse").await;
    let tenure = message(&in_use, "Ready").rsplit(' ').next();
    estate.patch("APIBinding/parcels", json!({"spec": {"takeOver": tenure}})).await;
    estate.wait("APIBinding/parcels", "Ready").await;
    estate.add(unrivalled().filter(|member| member.family == Family::Parcel)).await;
    // Where the gateway picks the id, a row bears no mark, so a person must say that it is ours.
    let unmarked = |resource: &&Value| {
        (resource["spec"]["connectionRef"]["name"] == "older"
            || resource["kind"] == "SubscriptionPlan")
            && resource["metadata"]["name"] != "foreign"
    };
    let settled = poll(3 * PATIENCE, async || {
        for resource in estate.resources().await.iter().filter(unmarked) {
            if has_condition(resource, "Stalled=True/ApprovalRequired") {
                let approval = json!({"chary.dev/approve": resource["status"]["plan"]["id"]});
                estate
                    .patch(address(resource), json!({"metadata": {"annotations": approval}}))
                    .await;
            }
        }
        estate.in_order().await
    });
    settled.await.unwrap();
    assert_eq!(row_ids(&world).await, ids);

    operator.kill();
    estate.t.finish().await;
    world.provider.finish().await;
}
