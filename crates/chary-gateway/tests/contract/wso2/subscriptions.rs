use std::{sync::Arc, time::Duration};

use chary_gateway::{
    http::Method,
    wso2::{Id, Subscriber, Subscriptions, Terms, Token, TokenState, View},
};
use chary_plan::{Claim, Fingerprinter, Mark, Reason, Target, Want, Written};
use serde_json::{Value, json};
use testbed::{
    faults::{Fault, Requests},
    wso2::{Admin, Gateway, Release, StandIn},
};

use super::{apply, carry_out, changed_paths, observe, plan, view};
use crate::http::assert_fails;

/// An API of the test's own, and one connection to its gateway.
struct Scene<'a> {
    admin: &'a Admin,
    view: View,
    api: String,
}

impl<'a> Scene<'a> {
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
        }
    }

    /// The target of one pass, while other resources hold the ids in `held`.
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

fn want(status: &str, token: &str) -> Want {
    Terms::new(status, None, token).want("shop")
}

fn lose_reply_to(method: Method, gateway: &Gateway) {
    gateway.inject(Fault::LoseReply.on(Requests::method(method)).times(1));
}

#[tokio::test]
async fn what_was_created_matches_in_a_new_list_and_holds_no_token() {
    let (older, newer) =
        (Gateway::v1_2().await.unwrap(), StandIn::start(Release::Newer).await.unwrap());
    for gateway in [&older, &*newer] {
        let (mut scene, mut record) = (Scene::on(gateway).await, None);
        let receipt =
            apply(&scene.derived(), want("ACTIVE", "canary-7f3a\n"), &mut record).await.unwrap();
        assert!(!format!("{record:?} {}", receipt.live.whole.expose()).contains("canary"));

        scene.view = view(gateway);
        let step = plan(&scene.derived(), want("ACTIVE", "canary-7f3a"), record.as_ref()).await;
        assert!(changed_paths(&step).is_empty() && !step.prediction.rewrite);
        assert_eq!(Token::of(&step.live.unwrap()).unwrap().state, TokenState::Applied);
    }
}

#[tokio::test]
async fn a_handle_is_resolved_once_and_again_when_its_api_is_made_anew() {
    let gateway = Gateway::v1_2().await.unwrap();
    let mut scene = Scene::on(&gateway).await;
    let filtered_lists =
        || gateway.requests().iter().filter(|request| request.query.contains("apiId")).count();
    scene.view.max_age = Duration::ZERO;
    for expected_lists in [1, 2] {
        let id = scene.stranger("shop", "t").await;
        for _ in 0..3 {
            assert_eq!(
                observe(&scene.derived(), &want("ACTIVE", "t"), None).await.unwrap().unwrap().id,
                id
            );
        }
        assert_eq!(filtered_lists(), expected_lists);
        scene.admin.delete_api(&scene.api).await.unwrap();
        scene.admin.create_api(&scene.api, &[]).await.unwrap();
    }
}

#[tokio::test]
async fn an_api_without_rows_is_asked_for_only_when_a_new_row_could_be_its() {
    let gateway = StandIn::start(Release::V1_2).await.unwrap();
    let (mut scene, other) = (Scene::on(&gateway).await, Scene::on(&gateway).await);
    scene.view.max_age = Duration::ZERO;
    other.stranger("shop", "t").await;
    for _ in 0..3 {
        assert!(observe(&scene.derived(), &want("ACTIVE", "t"), None).await.unwrap().is_none());
    }
    assert_eq!(
        gateway.requests().iter().filter(|request| request.query.contains("apiId")).count(),
        1
    );

    let id = scene.stranger("shop", "t").await;
    assert_eq!(
        observe(&scene.derived(), &want("ACTIVE", "t"), None).await.unwrap().unwrap().id,
        id
    );
}

#[tokio::test]
async fn an_api_that_is_named_by_its_uuid_needs_no_list_of_its_own() {
    let gateway = Gateway::v1_2().await.unwrap();
    let mut scene = Scene::on(&gateway).await;
    let id = scene.stranger("shop", "t").await;
    scene.api = scene.rows().await[0]["apiId"].as_str().unwrap().into();
    assert_eq!(
        observe(&scene.derived(), &want("ACTIVE", "t"), None).await.unwrap().unwrap().id,
        id
    );
    assert!(gateway.requests().iter().all(|request| request.query.is_empty()));
}

#[tokio::test]
async fn a_row_that_came_after_the_shared_list_is_neither_doubled_nor_taken_for_ours() {
    let gateway = Gateway::v1_2().await.unwrap();
    let (scene, mut record) = (Scene::on(&gateway).await, None);
    let target = scene.derived();
    let step = plan(&target, want("ACTIVE", "ours"), None).await;
    scene.stranger("shop", "theirs").await;

    assert_fails(carry_out(&target, &step, &mut record).await, Reason::Progressing, "meanwhile");
    let step = plan(&target, want("ACTIVE", "ours"), record.as_ref()).await;
    assert!(step.prediction.hold.is_some() && gateway.writes().is_empty());
}

#[tokio::test]
async fn a_row_whose_reply_was_lost_is_its_makers_and_hidden_from_others() {
    let gateway = Gateway::v1_2().await.unwrap();
    let (scene, mut record) = (Scene::on(&gateway).await, None);
    let want = want("ACTIVE", "t");
    lose_reply_to(Method::POST, &gateway);
    assert_fails(apply(&scene.derived(), want.clone(), &mut record).await, Reason::Unreachable, "");

    let rival = scene.target_of(scene.subscriber(Id::Derived("rival".into())), &["derived"]);
    assert!(observe(&rival, &want, None).await.unwrap().is_none());

    let step = plan(&scene.derived(), want.clone(), record.as_ref()).await;
    assert!(changed_paths(&step).is_empty() && step.prediction.hold.is_none());
    let to_delete = scene.derived().observe(&want.at, None, record.as_ref()).await.unwrap();
    for live in [step.live.unwrap(), to_delete.unwrap()] {
        assert_eq!((json!(live.id), live.mark), (scene.rows().await[0]["id"].clone(), Mark::Ours));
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
        let (scene, mut record) = (Scene::on(&gateway).await, None);
        gateway.inject(fault.times(1));
        let outcome = apply(&scene.chosen("mine"), want("ACTIVE", "t"), &mut record).await;
        assert_fails(outcome, Reason::Unreachable, "");
        assert_eq!(scene.rows().await.len(), 1);

        for _ in 0..2 {
            let outcome = apply(&scene.chosen("mine"), want("ACTIVE", "t"), &mut record).await;
            assert_fails(outcome, Reason::Unsupported, "externalRefId");
            assert_eq!(scene.rows().await.len(), 0);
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
    let (scene, mut record) = (Scene::on(&gateway).await, None);
    let id = apply(&scene.derived(), want("ACTIVE", "t"), &mut record).await.unwrap().live.id;
    scene.admin.update_subscription(&id, json!({"status": "REVOKED"})).await.unwrap();

    let step = plan(&scene.derived(), want("INACTIVE", "t"), record.as_ref()).await;
    assert!(matches!(scene.derived().write(&step).await, Ok(Written::Moved)));
    let step = plan(&scene.derived(), want("INACTIVE", "t"), record.as_ref()).await;
    assert_eq!(step.plan().changes[0].before, Some(json!("REVOKED")));
}

#[tokio::test]
async fn our_id_in_a_strangers_hands_is_neither_written_nor_deleted() {
    let gateway = StandIn::start(Release::Newer).await.unwrap();
    let (scene, other, mut record) = (Scene::on(&gateway).await, Scene::on(&gateway).await, None);
    let target = scene.chosen("mine");
    apply(&target, want("ACTIVE", "t"), &mut record).await.unwrap();
    scene.admin.delete_subscription("mine").await.unwrap();
    let theirs = json!({"apiId": other.api, "applicationId": "shop", "externalRefId": "mine", "subscriptionToken": "u"});
    scene.admin.subscribe(theirs).await.unwrap();

    let step = plan(&target, want("REVOKED", "t"), record.as_ref()).await;
    assert!(matches!(target.write(&step).await, Ok(Written::Moved)));
    assert_fails(
        apply(&target, step.want.clone(), &mut record).await,
        Reason::Conflict,
        "id or the token",
    );
    assert!(target.observe(&step.want.at, None, record.as_ref()).await.unwrap().is_none());
    assert!(gateway.admits(&other.api, "u"));
}

#[tokio::test]
async fn a_rotation_whose_reply_was_lost_is_not_taken_for_undone() {
    let gateway = StandIn::start(Release::Newer).await.unwrap();
    let (scene, mut record) = (Scene::on(&gateway).await, None);
    apply(&scene.derived(), want("ACTIVE", "old"), &mut record).await.unwrap();
    lose_reply_to(Method::PUT, &gateway);
    assert_fails(
        apply(&scene.derived(), want("ACTIVE", "new"), &mut record).await,
        Reason::Unreachable,
        "",
    );

    let rolled_back = plan(&scene.derived(), want("ACTIVE", "old"), record.as_ref()).await;
    assert_eq!(changed_paths(&rolled_back), ["subscriptionToken"]);
}

#[tokio::test]
async fn a_billing_id_that_differs_stops_an_adoption_and_one_left_out_does_not() {
    let gateway = Gateway::v1_2().await.unwrap();
    let scene = Scene::on(&gateway).await;
    scene.stranger("shop", "t").await;
    assert!(changed_paths(&plan(&scene.derived(), want("ACTIVE", "t"), None).await).is_empty());

    let subscriber = Subscriber {
        billing_customer: Some("c-2".into()),
        ..scene.subscriber(Id::Derived("derived".into()))
    };
    let outcome = apply(&scene.target_of(subscriber, &[]), want("REVOKED", "t"), &mut None).await;
    assert_fails(outcome, Reason::Unsupported, "billingCustomerId");
}

#[tokio::test]
async fn a_bare_404_is_no_absence_and_no_deletion() {
    let gateway = Gateway::v1_2().await.unwrap();
    let (mut scene, mut record) = (Scene::on(&gateway).await, None);
    let want = want("ACTIVE", "t");
    let live = apply(&scene.derived(), want.clone(), &mut record).await.unwrap().live;
    scene.view.max_age = Duration::ZERO;

    gateway.inject(Fault::Status(404).on(Requests::all().under("/subscriptions")));
    let target = scene.derived();
    assert_fails(
        observe(&target, &want, record.as_ref()).await,
        Reason::Unreachable,
        "path is wrong",
    );
    assert_fails(
        target.observe(&want.at, None, record.as_ref()).await,
        Reason::Unreachable,
        "path is wrong",
    );
    assert_fails(target.delete(&want.at, &live).await, Reason::Unreachable, "path is wrong");
}

#[tokio::test]
async fn an_upgrade_is_followed_to_its_base_path_and_lets_a_rotation_through() {
    let gateway = StandIn::start(Release::V1_1).await.unwrap();
    let (mut scene, mut record) = (Scene::on(&gateway).await, None);
    let id = apply(&scene.derived(), want("ACTIVE", "old"), &mut record).await.unwrap().live.id;
    assert_fails(
        apply(&scene.derived(), want("ACTIVE", "new"), &mut record).await,
        Reason::Unsupported,
        "still works",
    );

    gateway.upgrade(Release::Newer);
    scene.view.max_age = Duration::ZERO;
    assert!(observe(&scene.derived(), &want("ACTIVE", "new"), record.as_ref()).await.is_err());
    assert_eq!(
        apply(&scene.derived(), want("ACTIVE", "new"), &mut record).await.unwrap().live.id,
        id
    );
    assert!(gateway.admits(&scene.api, "new"));
}
