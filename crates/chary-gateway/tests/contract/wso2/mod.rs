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
use chary_plan::{Failure, Live, Receipt, Record, Step, Target, Tenure, Want, Written};
use testbed::wso2::Login;

fn client(url: &str, login: &Login) -> wso2::Gateway {
    let credentials = Credentials::Basic {
        username: login.username.clone(),
        password: login.password.clone().into(),
    };
    wso2::Gateway::new(
        Http::new(
            url.parse().unwrap(),
            Access { credentials, ca: None },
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
    }
}

async fn observe(
    target: &impl Target,
    want: &Want,
    record: Option<&Record>,
) -> Result<Option<Live>, Failure> {
    target.observe(&want.at, Some(want), record).await
}

async fn plan(target: &impl Target, want: Want, record: Option<&Record>) -> Step {
    let live = observe(target, &want, record).await.unwrap();
    let prediction = target.predict(&want, live.as_ref(), record).await.unwrap();
    Step { want, live, record: record.cloned(), prediction }
}

/// Carries out a step as the engine does, and keeps `record` as the inventory would.
async fn carry_out(
    target: &impl Target,
    step: &Step,
    record: &mut Option<Record>,
) -> Result<Receipt, Failure> {
    let entry =
        |id, tenure, memo| Some(Record { at: step.want.at.clone(), id, tenure, place: None, memo });
    step.prediction.refusal.clone().map_or(Ok(()), Err)?;
    if step.live.is_none() {
        *record = entry(None, Tenure::Creating, target.before_create(&step.want).await?);
    }
    let Written::Done(receipt) = target.write(step).await? else { panic!("it moved") };
    *record = entry(Some(receipt.live.id.clone()), Tenure::Created, receipt.memo.clone());
    Ok(*receipt)
}

async fn apply(
    target: &impl Target,
    want: Want,
    record: &mut Option<Record>,
) -> Result<Receipt, Failure> {
    carry_out(target, &plan(target, want, record.as_ref()).await, record).await
}

fn changed_paths(step: &Step) -> Vec<String> {
    step.plan().changes.iter().map(|change| change.path.to_string()).collect()
}
