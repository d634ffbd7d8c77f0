//! WSO2 as a target. A test that starts with `Gateway::v1_2` runs against `WSO2_GATEWAY_URL` if that is set.

mod plans;
mod probe;
mod subscriptions;
mod wire;

use std::{sync::Arc, time::Duration};

use chary_gateway::{
    Owner,
    http::{Access, Credentials, Http, Limits, unobserved},
    wso2::{self, View},
};
use chary_plan::{
    Desired, Failure, InventoryState, Live, Record, Step, Target, WriteResult, Written,
};
use testbed::wso2::Login;

fn client(url: &str, login: &Login) -> wso2::Gateway {
    let credentials = Credentials::Basic {
        username: login.username.clone(),
        password: login.password.clone().into(),
    };
    wso2::Gateway::new(
        Http::new(
            url.parse().unwrap(),
            Access { credentials, ..Access::default() },
            Limits::default(),
            unobserved(),
        )
        .unwrap(),
    )
}

/// A view whose lists never expire, so that whatever must not rest on an old one shows.
fn view(gateway: &testbed::wso2::Gateway) -> View {
    View {
        gateway: Arc::new(client(gateway.url(), &gateway.login)),
        place: gateway.url().into(),
        owner: Owner::new("prod"),
        adoption_hold: Some("it is a stranger's".into()),
        max_age: Duration::from_secs(3600),
        edited_at: None,
    }
}

async fn observe(
    target: &impl Target,
    desired: &Desired,
    record: Option<&Record>,
) -> Result<Option<Live>, Failure> {
    target.observe(&desired.at, Some(desired), record).await
}

async fn plan(target: &impl Target, desired: Desired, record: Option<&Record>) -> Step {
    let live = observe(target, &desired, record).await.unwrap();
    let prediction = target.predict(&desired, live.as_ref(), record).await.unwrap();
    Step { desired, live, record: record.cloned(), prediction }
}

/// Carries out a step as the executor does, and keeps `record` as the inventory would.
async fn carry_out(
    target: &impl Target,
    step: &Step,
    record: &mut Option<Record>,
) -> Result<WriteResult, Failure> {
    let entry = |id, state, memo| {
        Some(Record { at: step.desired.at.clone(), id, state, place: None, memo, applied: None })
    };
    step.prediction.refusal.clone().map_or(Ok(()), Err)?;
    if step.live.is_none() {
        *record = entry(None, InventoryState::Creating, target.before_create(&step.desired).await?);
    }
    let Written::Done(result) = target.write(step, crate::permit()).await? else {
        panic!("it moved")
    };
    *record = entry(Some(result.live.id.clone()), InventoryState::Created, result.memo.clone());
    Ok(*result)
}

async fn apply(
    target: &impl Target,
    desired: Desired,
    record: &mut Option<Record>,
) -> Result<WriteResult, Failure> {
    carry_out(target, &plan(target, desired, record.as_ref()).await, record).await
}

fn changed_paths(step: &Step) -> Vec<String> {
    step.plan().changes.iter().map(|change| change.path.to_string()).collect()
}
