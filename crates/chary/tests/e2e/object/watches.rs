//! The order of a read and a watch event, which only a scripted server can fix.

use std::convert::Infallible;
use std::sync::Arc;

use axum::body::Body;
use axum::extract::RawQuery;
use axum::routing::get;
use axum::{Json, Router};
use chary_client::WatchSet;
use chary_plan::Ref;
use futures::{StreamExt, stream};
use testbed::faults::{Server, Transport};
use tokio::sync::Notify;

use super::*;

fn at_version(version: &str) -> Value {
    let metadata = json!({"name": "a", "namespace": "n", "uid": "1", "resourceVersion": version});
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata})
}

#[tokio::test]
async fn an_event_that_overtakes_the_answer_to_a_read_is_still_news() {
    let (reading, woken) = (Arc::new(Notify::new()), Arc::new(Notify::new()));
    let (is_reading, is_woken) = (reading.clone(), woken.clone());
    let list_or_watch = async move |RawQuery(query): RawQuery| {
        if !query.unwrap_or_default().contains("watch=true") {
            return Body::from(
                json!({"metadata": {"resourceVersion": "1"}, "items": []}).to_string(),
            );
        }
        let event = stream::once(async move {
            is_reading.notified().await;
            Ok::<_, Infallible>(format!(
                "{}\n",
                json!({"type": "MODIFIED", "object": at_version("2")})
            ))
        });
        Body::from_stream(event.chain(stream::pending()))
    };
    let slow_read = async move || {
        reading.notify_one();
        is_woken.notified().await;
        Json(at_version("1"))
    };
    let kind = json!({"name": "configmaps", "singularName": "", "kind": "ConfigMap", "namespaced": true, "verbs": []});
    let router = Router::new()
        .route("/api/v1", get(Json(json!({"groupVersion": "v1", "resources": [kind]}))))
        .route("/api/v1/namespaces/n/configmaps", get(list_or_watch))
        .route("/api/v1/namespaces/n/configmaps/a", get(slow_read));
    let server = Server::start(router, Transport::Plain).await.unwrap();
    let t = Scenario::bare().await;
    let kubeconfig = Some(t.file("kubeconfig", t.access().at_server(server.url()).kubeconfig()));
    let access = chary_client::Access { kubeconfig, ..Default::default() };
    let cluster = chary_client::Cluster::connect(&access, None).await.unwrap();

    let watches = Arc::new(WatchSet::new(Arc::new(move || woken.notify_one())));
    let read = chary_client::Reader::watching(watches.clone())
        .get(&cluster, &Ref::new("v1", "ConfigMap", Some("n"), "a"))
        .await
        .unwrap();
    assert_eq!(read, Some(at_version("1")));
    // A worker asks this after every reconcile, whether or not it is woken.
    assert!(watches.is_stale());
}
