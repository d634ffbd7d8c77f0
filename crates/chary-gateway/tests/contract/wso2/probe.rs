use chary_plan::Reason;
use serde_json::json;
use testbed::{
    faults::{Fault, Requests},
    kong::Kong,
    wso2::{Admin, Gateway, Login, Release, StandIn},
};

use super::client;
use crate::http::assert_fails;

#[tokio::test]
async fn v1_2_shows_its_base_path_and_limits() {
    let gateway = Gateway::v1_2().await.unwrap();
    let api = Admin::unique("orders");
    gateway.admin.create_api(&api, &[]).await.unwrap();
    gateway.admin.subscribe(json!({"apiId": api, "subscriptionToken": "t"})).await.unwrap();

    let client = client(gateway.url(), &gateway.login);
    let profile = client.probe().await.unwrap();
    assert_eq!(profile.base_path.unwrap(), "/api/management/v1");
    assert_eq!(profile.version.unwrap(), "v1.2 or earlier");
    assert!(profile.limitations.iter().any(|limit| limit.contains("plan or token")));

    gateway.clear_log();
    client.probe().await.unwrap();
    assert_eq!(gateway.requests().len(), 1, "only the first probe lists");
}

#[tokio::test]
async fn every_release_is_found_and_an_empty_one_names_no_version() {
    for (release, expected) in [
        (Release::V1_0, "/"),
        (Release::V1_1, "/api/management/v0.9"),
        (Release::Newer, "/api/management/v1"),
    ] {
        let gateway = StandIn::start(release).await.unwrap();
        let profile = client(gateway.url(), &gateway.login).probe().await.unwrap();
        assert_eq!((profile.base_path.as_deref(), profile.version), (Some(expected), None));
    }
}

#[tokio::test]
async fn bad_credentials_a_wrong_url_and_an_outage_are_told_apart() {
    let gateway = Gateway::v1_2().await.unwrap();
    let wrong = Login { password: "wrong".into(), ..gateway.login.clone() };
    assert_fails(client(gateway.url(), &wrong).probe().await, Reason::Forbidden, "credentials");

    let kong = Kong::start().await.unwrap();
    for url in [&format!("{}/elsewhere", gateway.url()), kong.url()] {
        assert_fails(
            client(url, &gateway.login).probe().await,
            Reason::NotFound,
            "not a WSO2 gateway",
        );
    }

    gateway.inject(Fault::Status(503).on(Requests::all()));
    assert_fails(client(gateway.url(), &gateway.login).probe().await, Reason::Unreachable, "503");
}
