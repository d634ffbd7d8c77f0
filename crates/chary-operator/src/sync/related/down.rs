//! The Secrets and ConfigMaps that a copy names, brought down beside its object.
//!
//! One is ours if it has the binding's label. Several objects may name the same one: each is an owner,
//! and the last to leave deletes it.

use std::collections::BTreeSet;

use chary_api::sharing::{Direction, RelatedKind};
use chary_kinds::BoundApi;
use chary_kinds::sharing::Rule;
use chary_plan::{Failure, Reason, Ref, kubernetes};
use serde_json::{Value, json};

use super::theirs::{Theirs, is_sent};
use super::{Name, kinds, resource, rules, store, with_content};
use crate::sync::error::SyncError;
use crate::sync::link::{Consumer, MANAGER};

const LABEL: &str = "chary.dev/binding";

pub(in crate::sync) fn selector(consumer: &Consumer) -> String {
    format!("{LABEL}={}", consumer.binding)
}

/// One that fails holds back no other.
pub(in crate::sync) async fn follow(
    consumer: &Consumer,
    theirs: &Theirs<'_>,
    api: &BoundApi,
    object: &Value,
    copy: &Value,
    names: &BTreeSet<Name>,
) -> Result<(), SyncError> {
    let mut outcome = Ok(());
    // A copy without any status has been made anew or restored, and has not cleared a name.
    let has_a_say = |rule: &&Rule| !rule.reads_status() || !copy["status"].is_null();
    for kind in
        rules(api, Direction::Down).filter(has_a_say).map(|rule| rule.kind).collect::<BTreeSet<_>>()
    {
        let mut ours = list(consumer, kind, object).await?;
        for (_, name) in names.iter().filter(|(named, _)| *named == kind) {
            let local = ours.extract_if(.., |local| local["metadata"]["name"] == *name).next();
            let done = match theirs.get(&(kind, name.clone())).await {
                Ok(Some(source)) if !is_sent(&source) => {
                    write(consumer, object, &source, local).await
                }
                Ok(_) => disown(consumer, object, local).await,
                Err(error) => Err(error),
            };
            outcome = outcome.and(done);
        }
        if rules(api, Direction::Down).filter(|it| it.kind == kind).all(|it| has_a_say(&it)) {
            outcome = outcome.and(disown(consumer, object, ours).await);
        }
    }
    outcome
}

/// The garbage collector would do it too, but only some time after the object has gone.
pub(in crate::sync) async fn remove(
    consumer: &Consumer,
    api: &BoundApi,
    object: &Value,
) -> Result<(), SyncError> {
    for kind in kinds(api, Direction::Down) {
        disown(consumer, object, list(consumer, kind, object).await?).await?;
    }
    Ok(())
}

async fn list(
    consumer: &Consumer,
    kind: RelatedKind,
    object: &Value,
) -> Result<Vec<Value>, SyncError> {
    let listed = consumer
        .cluster
        .list(&resource(kind), object["metadata"]["namespace"].as_str(), Some(&selector(consumer)))
        .await;
    listed.map_err(SyncError::of(format!("list the related {}", kind.plural())))
}

async fn write(
    consumer: &Consumer,
    object: &Value,
    source: &Value,
    local: Option<Value>,
) -> Result<(), SyncError> {
    let wanted =
        local_copy(&consumer.binding, object, source, local.as_ref()).map_err(SyncError::Failed)?;
    let at = kubernetes::identity(&wanted);
    match store(&consumer.cluster, &wanted, local.as_ref()).await {
        Err(error) if error.is_stale() && local.is_none() => Err(who_has(consumer, &at).await),
        written => written.map_err(SyncError::of(format_args!("write {at}"))),
    }
}

/// After a create that found the name taken: by the sync of another object that names it, or by somebody else.
async fn who_has(consumer: &Consumer, at: &Ref) -> SyncError {
    match consumer.cluster.get(at).await {
        Ok(Some(found)) if found["metadata"]["labels"][LABEL] != consumer.binding => {
            let message = format!(
                "{at} is somebody else's, so the provider's is not copied; delete it to make room"
            );
            SyncError::Failed(Failure::new(Reason::Conflict, message))
        }
        Ok(_) => SyncError::Stale(Failure::new(Reason::Stale, format!("{at} keeps changing"))),
        Err(error) => SyncError::of(format!("read {at}"))(error),
    }
}

async fn disown(
    consumer: &Consumer,
    object: &Value,
    locals: impl IntoIterator<Item = Value>,
) -> Result<(), SyncError> {
    for mut local in locals {
        let at = kubernetes::identity(&local);
        let (ours, others): (Vec<_>, Vec<_>) =
            owners(&local).partition(|owner| owner["uid"] == object["metadata"]["uid"]);
        let done = if ours.is_empty() {
            continue;
        } else if others.is_empty() {
            consumer.cluster.delete(&local).await
        } else {
            local["metadata"]["ownerReferences"] = others.into();
            consumer.cluster.replace(&local, &local, MANAGER).await.map(drop)
        };
        done.map_err(SyncError::of(format!("remove {at}")))?;
    }
    Ok(())
}

fn owners(local: &Value) -> impl Iterator<Item = Value> {
    local["metadata"]["ownerReferences"].as_array().into_iter().flatten().cloned()
}

/// `local` with the source's content, and `object` among its owners.
fn local_copy(
    binding: &str,
    object: &Value,
    source: &Value,
    local: Option<&Value>,
) -> Result<Value, Failure> {
    let metadata = &object["metadata"];
    let ours = json!({"namespace": metadata["namespace"], "labels": {LABEL: binding}});
    let mut copy = with_content(source, local, ours)?;
    if !owners(&copy).any(|owner| owner["uid"] == metadata["uid"]) {
        let owner = json!({"apiVersion": object["apiVersion"], "kind": object["kind"], "name": metadata["name"], "uid": metadata["uid"]});
        copy["metadata"]["ownerReferences"] = owners(&copy).chain([owner]).collect();
    }
    Ok(copy)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn object(uid: &str) -> Value {
        json!({"apiVersion": "example.com/v1", "kind": "Database", "metadata": {"name": uid, "namespace": "team-a", "uid": uid}})
    }

    fn secret(type_: &str, data: Value) -> Value {
        let metadata = json!({"name": "login", "namespace": "theirs", "labels": {"a": "b"}, "finalizers": ["example.com/f"]});
        json!({"kind": "Secret", "metadata": metadata, "type": type_, "immutable": true, "data": data})
    }

    #[test]
    fn only_content_comes_down() {
        let copy = local_copy(
            "shop",
            &object("u1"),
            &secret("example.com/special", json!({"a": "MQ=="})),
            None,
        )
        .unwrap();
        let owner =
            json!({"apiVersion": "example.com/v1", "kind": "Database", "name": "u1", "uid": "u1"});
        let metadata = json!({"name": "login", "namespace": "team-a", "labels": {LABEL: "shop"}, "ownerReferences": [owner]});
        assert_eq!(
            copy,
            json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": {"a": "MQ=="}})
        );
    }

    #[test]
    fn a_copy_follows_its_source_and_gains_owners() {
        let source = |data| secret("kubernetes.io/tls", data);
        let first = local_copy("shop", &object("u1"), &source(json!({"a": "MQ=="})), None).unwrap();
        assert_eq!(
            local_copy("shop", &object("u1"), &source(json!({"a": "MQ=="})), Some(&first)).unwrap(),
            first
        );
        let second =
            local_copy("shop", &object("u2"), &source(json!({"b": "Mg=="})), Some(&first)).unwrap();
        assert_eq!(
            (&second["type"], &second["data"]),
            (&json!("kubernetes.io/tls"), &json!({"b": "Mg=="}))
        );
        assert_eq!(owners(&second).count(), 2);
    }

    #[test]
    fn a_token_for_a_cluster_is_never_copied() {
        for type_ in super::super::REFUSED_TYPES {
            let refusal =
                local_copy("shop", &object("u1"), &secret(type_, json!({})), None).unwrap_err();
            assert!(refusal.message.contains("never copied"), "{refusal}");
        }
    }
}
