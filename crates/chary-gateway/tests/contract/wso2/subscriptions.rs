use std::{sync::Arc, time::Duration};

use chary_gateway::{
    http::Method,
    wso2::{Id, Subscriber, Subscriptions, Terms, Token, TokenState, View},
};
use chary_plan::{Claim, Desired, Fingerprinter, Mark, Reason, Target, Written};
use serde_json::{Value, json};
use testbed::{
    faults::{Fault, Requests},
    wso2::{Admin, Gateway, Release, StandIn},
};

use super::{apply, carry_out, changed_paths, observe, plan, view};
use crate::http::assert_fails;

/// An API of the test's own, and one connection to its gateway.
struct Fixture<'a> {
    admin: &'a Admin,
    view: View,
    api: String,
}

impl<'a> Fixture<'a> {
    async fn on(gateway: &'a Gateway) -> Self {
        let api = Admin::unique("orders");
        gateway.admin.create_api(&api, &[]).await.unwrap();
        Self { admin: &gateway.admin, view: view(gateway), api }
    }

    fn subscriber(&self, id: Id) -> Subscriber {
        let application = Some("shop".into());
        Subscriber {
            id,
            api: self.api.clone(),
            application,
            billing_customer: None,
            billing_subscription: None,
            inherited: None,
        }
    }

    /// The target of one reconcile, while other resources hold the ids in `held`.
    fn target_of(&self, subscriber: Subscriber, held: &[&str]) -> Subscriptions {
        let keys: Vec<_> = held.iter().map(|id| Id::Chosen((*id).into()).key()).collect();
        let is_held = Arc::new(move |claim: &Claim| keys.contains(&claim.key));
        Subscriptions::new(self.view.clone(), subscriber, is_held, Fingerprinter::new(b"key"), None)
    }

    fn derived(&self) -> Subscriptions {
        self.target_of(self.subscriber(Id::Derived("derived".into())), &[])
    }

    fn chosen(&self, id: &str) -> Subscriptions {
        self.target_of(self.subscriber(Id::Chosen(id.into())), &[])
    }

    async fn stranger(&self, application: &str, token: &str) -> String {
        let row = json!({"apiId": self.api, "applicationId": application, "subscriptionToken": token, "billingCustomerId": "c-1"});
        self.admin.subscribe(row).await.unwrap()
    }

    async fn rows(&self) -> Vec<Value> {
        self.admin.subscriptions(&self.api).await.unwrap()
    }
}

fn desired(status: &str, token: &str) -> Desired {
    Terms::new(status, None, token).desired("shop")
}

fn lose_reply_to(method: Method, gateway: &Gateway) {
    gateway.inject(Fault::LoseReply.on(Requests::method(method)).times(1));
}

#[tokio::test]
async fn what_was_created_matches_in_a_new_list_and_holds_no_token() {
    let (older, newer) =
        (Gateway::v1_2().await.unwrap(), StandIn::start(Release::Newer).await.unwrap());
    for gateway in [&older, &*newer] {
        let (mut fixture, mut record) = (Fixture::on(gateway).await, None);
        let result = apply(&fixture.derived(), desired("ACTIVE", "canary-7f3a\n"), &mut record)
            .await
            .unwrap();
        assert!(!format!("{record:?} {}", result.live.whole.expose()).contains("canary"));

        fixture.view = view(gateway);
        let step =
            plan(&fixture.derived(), desired("ACTIVE", "canary-7f3a"), record.as_ref()).await;
        assert!(changed_paths(&step).is_empty() && !step.prediction.rewrite);
        assert_eq!(Token::of(&step.live.unwrap()).unwrap().state, TokenState::Applied);
    }
}

#[tokio::test]
async fn a_handle_is_resolved_once_and_again_when_its_api_is_made_anew() {
    let gateway = Gateway::v1_2().await.unwrap();
    let mut fixture = Fixture::on(&gateway).await;
    let filtered_lists =
        || gateway.requests().iter().filter(|request| request.query.contains("apiId")).count();
    fixture.view.max_age = Duration::ZERO;
    for expected_lists in [1, 2] {
        let id = fixture.stranger("shop", "t").await;
        for _ in 0..3 {
            assert_eq!(
                observe(&fixture.derived(), &desired("ACTIVE", "t"), None)
                    .await
                    .unwrap()
                    .unwrap()
                    .id,
                id
            );
        }
        assert_eq!(filtered_lists(), expected_lists);
        fixture.admin.delete_api(&fixture.api).await.unwrap();
        fixture.admin.create_api(&fixture.api, &[]).await.unwrap();
    }
}

#[tokio::test]
async fn an_api_without_rows_is_asked_for_only_when_a_new_row_could_be_its() {
    let gateway = StandIn::start(Release::V1_2).await.unwrap();
    let (mut fixture, other) = (Fixture::on(&gateway).await, Fixture::on(&gateway).await);
    fixture.view.max_age = Duration::ZERO;
    other.stranger("shop", "t").await;
    for _ in 0..3 {
        assert!(
            observe(&fixture.derived(), &desired("ACTIVE", "t"), None).await.unwrap().is_none()
        );
    }
    assert_eq!(
        gateway.requests().iter().filter(|request| request.query.contains("apiId")).count(),
        1
    );

    let id = fixture.stranger("shop", "t").await;
    assert_eq!(
        observe(&fixture.derived(), &desired("ACTIVE", "t"), None).await.unwrap().unwrap().id,
        id
    );
}

#[tokio::test]
async fn an_api_that_is_named_by_its_uuid_needs_no_list_of_its_own() {
    let gateway = Gateway::v1_2().await.unwrap();
    let mut fixture = Fixture::on(&gateway).await;
    let id = fixture.stranger("shop", "t").await;
    fixture.api = fixture.rows().await[0]["apiId"].as_str().unwrap().into();
    assert_eq!(
        observe(&fixture.derived(), &desired("ACTIVE", "t"), None).await.unwrap().unwrap().id,
        id
    );
    assert!(gateway.requests().iter().all(|request| request.query.is_empty()));
}

#[tokio::test]
async fn a_row_that_came_after_the_shared_list_is_neither_doubled_nor_taken_for_ours() {
    let gateway = Gateway::v1_2().await.unwrap();
    let (fixture, mut record) = (Fixture::on(&gateway).await, None);
    let target = fixture.derived();
    let step = plan(&target, desired("ACTIVE", "ours"), None).await;
    fixture.stranger("shop", "theirs").await;

    assert_fails(carry_out(&target, &step, &mut record).await, Reason::Stale, "meanwhile");
    let step = plan(&target, desired("ACTIVE", "ours"), record.as_ref()).await;
    assert!(step.prediction.hold.is_some() && gateway.writes().is_empty());
}

#[tokio::test]
async fn a_row_whose_reply_was_lost_is_its_makers_and_hidden_from_others() {
    let gateway = Gateway::v1_2().await.unwrap();
    let (fixture, mut record) = (Fixture::on(&gateway).await, None);
    let desired = desired("ACTIVE", "t");
    lose_reply_to(Method::POST, &gateway);
    assert_fails(
        apply(&fixture.derived(), desired.clone(), &mut record).await,
        Reason::Unreachable,
        "",
    );

    let rival = fixture.target_of(fixture.subscriber(Id::Derived("rival".into())), &["derived"]);
    assert!(observe(&rival, &desired, None).await.unwrap().is_none());

    let step = plan(&fixture.derived(), desired.clone(), record.as_ref()).await;
    assert!(changed_paths(&step).is_empty() && step.prediction.hold.is_none());
    let to_delete = fixture.derived().observe(&desired.at, None, record.as_ref()).await.unwrap();
    for live in [step.live.unwrap(), to_delete.unwrap()] {
        assert_eq!(
            (json!(live.id), live.mark),
            (fixture.rows().await[0]["id"].clone(), Mark::Ours)
        );
    }
}

#[tokio::test]
async fn v1_2s_row_under_the_wrong_id_is_removed_whichever_reply_is_lost() {
    for fault in [
        Fault::LoseReply.on(Requests::method(Method::POST)),
        Fault::Status(500).on(Requests::method(Method::DELETE)),
    ] {
        // Any row of another test would give the generation away before the create.
        let gateway = StandIn::start(Release::V1_2).await.unwrap();
        let (fixture, mut record) = (Fixture::on(&gateway).await, None);
        gateway.inject(fault.times(1));
        let outcome = apply(&fixture.chosen("mine"), desired("ACTIVE", "t"), &mut record).await;
        assert_fails(outcome, Reason::Unreachable, "");
        assert_eq!(fixture.rows().await.len(), 1);

        for _ in 0..2 {
            let outcome = apply(&fixture.chosen("mine"), desired("ACTIVE", "t"), &mut record).await;
            assert_fails(outcome, Reason::Unsupported, "externalRefId");
            assert_eq!(fixture.rows().await.len(), 0);
        }
        assert_eq!(
            gateway.writes().iter().filter(|request| request.method == Method::POST).count(),
            1
        );
    }
}

#[tokio::test]
async fn a_row_that_moved_since_it_was_listed_is_not_written() {
    let gateway = Gateway::v1_2().await.unwrap();
    let (fixture, mut record) = (Fixture::on(&gateway).await, None);
    let id = apply(&fixture.derived(), desired("ACTIVE", "t"), &mut record).await.unwrap().live.id;
    fixture.admin.update_subscription(&id, json!({"status": "REVOKED"})).await.unwrap();

    let step = plan(&fixture.derived(), desired("INACTIVE", "t"), record.as_ref()).await;
    assert!(matches!(fixture.derived().write(&step, crate::permit()).await, Ok(Written::Moved)));
    let step = plan(&fixture.derived(), desired("INACTIVE", "t"), record.as_ref()).await;
    assert_eq!(step.plan().changes[0].before, Some(json!("REVOKED")));
}

#[tokio::test]
async fn our_id_in_a_strangers_hands_is_neither_written_nor_deleted() {
    let gateway = StandIn::start(Release::Newer).await.unwrap();
    let (fixture, other, mut record) =
        (Fixture::on(&gateway).await, Fixture::on(&gateway).await, None);
    let target = fixture.chosen("mine");
    apply(&target, desired("ACTIVE", "t"), &mut record).await.unwrap();
    fixture.admin.delete_subscription("mine").await.unwrap();
    let theirs = json!({"apiId": other.api, "applicationId": "shop", "externalRefId": "mine", "subscriptionToken": "u"});
    fixture.admin.subscribe(theirs).await.unwrap();

    let step = plan(&target, desired("REVOKED", "t"), record.as_ref()).await;
    assert!(matches!(target.write(&step, crate::permit()).await, Ok(Written::Moved)));
    assert_fails(
        apply(&target, step.desired.clone(), &mut record).await,
        Reason::Conflict,
        "id or the token",
    );
    assert!(target.observe(&step.desired.at, None, record.as_ref()).await.unwrap().is_none());
    assert!(gateway.admits(&other.api, "u"));
}

#[tokio::test]
async fn a_rotation_whose_reply_was_lost_is_not_taken_for_undone() {
    let gateway = StandIn::start(Release::Newer).await.unwrap();
    let (fixture, mut record) = (Fixture::on(&gateway).await, None);
    apply(&fixture.derived(), desired("ACTIVE", "old"), &mut record).await.unwrap();
    lose_reply_to(Method::PUT, &gateway);
    assert_fails(
        apply(&fixture.derived(), desired("ACTIVE", "new"), &mut record).await,
        Reason::Unreachable,
        "",
    );

    let rolled_back = plan(&fixture.derived(), desired("ACTIVE", "old"), record.as_ref()).await;
    assert_eq!(changed_paths(&rolled_back), ["subscriptionToken"]);
}

#[tokio::test]
async fn a_billing_id_that_differs_stops_an_adoption_and_one_left_out_does_not() {
    let gateway = Gateway::v1_2().await.unwrap();
    let fixture = Fixture::on(&gateway).await;
    fixture.stranger("shop", "t").await;
    assert!(
        changed_paths(&plan(&fixture.derived(), desired("ACTIVE", "t"), None).await).is_empty()
    );

    let subscriber = Subscriber {
        billing_customer: Some("c-2".into()),
        ..fixture.subscriber(Id::Derived("derived".into()))
    };
    let outcome =
        apply(&fixture.target_of(subscriber, &[]), desired("REVOKED", "t"), &mut None).await;
    assert_fails(outcome, Reason::Unsupported, "billingCustomerId");
}

#[tokio::test]
async fn a_bare_404_is_no_absence_and_no_deletion() {
    let gateway = Gateway::v1_2().await.unwrap();
    let (mut fixture, mut record) = (Fixture::on(&gateway).await, None);
    let desired = desired("ACTIVE", "t");
    let live = apply(&fixture.derived(), desired.clone(), &mut record).await.unwrap().live;
    fixture.view.max_age = Duration::ZERO;

    gateway.inject(Fault::Status(404).on(Requests::all().under("/subscriptions")));
    let target = fixture.derived();
    assert_fails(
        observe(&target, &desired, record.as_ref()).await,
        Reason::Unreachable,
        "path is wrong",
    );
    assert_fails(
        target.observe(&desired.at, None, record.as_ref()).await,
        Reason::Unreachable,
        "path is wrong",
    );
    assert_fails(
        target.delete(&desired.at, &live, crate::permit()).await,
        Reason::Unreachable,
        "path is wrong",
    );
}

#[tokio::test]
async fn an_upgrade_is_followed_to_its_base_path_and_lets_a_rotation_through() {
    let gateway = StandIn::start(Release::V1_1).await.unwrap();
    let (mut fixture, mut record) = (Fixture::on(&gateway).await, None);
    let id =
        apply(&fixture.derived(), desired("ACTIVE", "old"), &mut record).await.unwrap().live.id;
    assert_fails(
        apply(&fixture.derived(), desired("ACTIVE", "new"), &mut record).await,
        Reason::Unsupported,
        "still works",
    );

    gateway.upgrade(Release::Newer);
    fixture.view.max_age = Duration::ZERO;
    assert!(observe(&fixture.derived(), &desired("ACTIVE", "new"), record.as_ref()).await.is_err());
    assert_eq!(
        apply(&fixture.derived(), desired("ACTIVE", "new"), &mut record).await.unwrap().live.id,
        id
    );
    assert!(gateway.admits(&fixture.api, "new"));
}
