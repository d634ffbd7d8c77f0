//! A Vault as a KongVault, which Kong's ingress controller puts into Kong.

use std::sync::Arc;
use std::time::Duration;

use chary_api::connection::GatewayConnectionSpec;
use chary_api::vault::{Programmed, Vault};
use chary_gateway::kong;
use chary_plan::kubernetes::Keep;
use chary_plan::{Desired, Failure, Path, Reason, Step, kubernetes};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::programmed::{Evidence, Refusal};
use crate::connection::ingress_class::{self, CLASS_ANNOTATION, Class, KongVault, KongVaults};
use crate::{Context, DesiredState, PlanResult, Report, Review, TargetState, connection};

/// Kong's ingress controller takes a vault's tags from this annotation. `spec.tags` is only for Konnect.
const TAGS_ANNOTATION: &str = "konghq.com/tags";

const LOOK_AGAIN: Duration = Duration::from_secs(5);

/// Manages a Vault as a KongVault in one ingress class of Kong's ingress controller.
pub struct InClass {
    class: String,
    place: String,
    adoption_hold: Option<String>,
}

/// The KongVaults in the cluster that decide which one is a Vault's target.
struct Found {
    /// The KongVault's name in the inventory, or else the Vault's own name.
    name: String,
    /// The KongVault called `name`, if it exists.
    named: Option<KongVault>,
    object: Option<Value>,
    /// Whether the inventory has `named`, with the same uid.
    is_ours: bool,
    /// All KongVaults with the Vault's prefix, in any class. They are not looked up while the Vault's own has the right
    /// class and prefix.
    with_prefix: Vec<Arc<KongVault>>,
    default_classes: Vec<String>,
}

impl InClass {
    /// `None` for a connection to a URL.
    pub fn of(name: &str, spec: &GatewayConnectionSpec) -> Result<Option<Self>, Failure> {
        let Some(class) = spec.ingress_class() else { return Ok(None) };
        Ok(Some(Self {
            class: class.into(),
            place: connection::place(spec)?,
            adoption_hold: connection::adoption_hold(name, spec),
        }))
    }

    /// Also returns the KongVault as it is before any write.
    pub async fn desired(
        &self,
        vault: &Vault,
        context: &dyn Context,
    ) -> Result<(DesiredState, Option<Value>), Failure> {
        if !vault.spec.config_from.is_empty() {
            return Err(Failure::invalid(
                "spec.configFrom would put a Secret's value into a KongVault, whose config is plain \
                 text to whoever may read it: remove it, and let Kong log in by its own identity, or \
                 configure the backend in Kong's environment, as with KONG_VAULT_HCV_TOKEN",
            ));
        }
        let found = Found::read(vault.prefix(), &self.class, context).await?;
        let name = found.target(&self.class)?;
        let claims = vec![kong::prefix_claim(&self.place, vault.prefix())];
        let adoption_hold = self.adoption_hold.clone();
        let review = move |step: &Step| {
            let adopts = step.live.as_ref().is_some_and(|live| !live.is_ours(step.record.as_ref()));
            Review { hold: if adopts { adoption_hold.clone() } else { None }, ..Review::default() }
        };
        let before = if name == found.name {
            found.object.clone()
        } else {
            context.get(&KongVault::at(name)).await?
        };
        Ok((
            DesiredState {
                claims,
                review: Some(Box::new(review)),
                ..desired(vault, name, &self.class).into()
            },
            before,
        ))
    }

    /// It brings `confirmed` up to date.
    pub async fn report(
        &self,
        vault: &Vault,
        before: Option<Value>,
        confirmed: &mut Option<Programmed>,
        result: &PlanResult<'_>,
        context: &dyn Context,
    ) -> Report {
        // The lookup is made on every path, because it also sets the watch by which any KongVault with this prefix
        // triggers a reconcile.
        let winner = self.winner(vault.prefix(), context).await;
        let Some(target) = result.targets.first() else {
            let early_end = result.early_end.as_ref();
            let recheck = early_end.and_then(|it| ingress_class::recheck_after(it.label()));
            return Report { recheck, ..Report::default() };
        };
        let rival = match winner {
            Ok(winner) => winner.filter(|it| it.name != target.at.name),
            Err(failure) => return Report { health: Err(failure.into()), ..Report::default() },
        };
        // A rival KongVault that appeared after the target was chosen should be adopted instead, so the Vault is
        // reconciled again.
        let recheck = (rival.is_some() && !target.is_ours).then_some(LOOK_AGAIN);
        let (Some(whole), Some(key)) =
            (target.live.as_ref().map(|live| &live.whole), &context.base().key)
        else {
            return Report { recheck, ..Report::default() };
        };
        let live = whole.expose();
        let refusals = match context.index::<Refusal>().find(&[KongVault::of(live).uid]).await {
            Ok(refusals) => refusals,
            Err(failure) => return Report { health: Err(failure.into()), ..Report::default() },
        };
        let mut judge = |object| {
            let evidence = Evidence {
                object,
                confirmed: confirmed.as_ref(),
                refusals: &refusals,
                key,
                now: Timestamp::now(),
            };
            let verdict = evidence.judge(&self.class);
            *confirmed = verdict.confirmed;
            (verdict.health, verdict.recheck)
        };
        // This reconcile's own write may have begun a generation that the controller never confirms.
        before.iter().for_each(|it| drop(judge(it)));
        let (programmed, changes_in) = judge(live);
        let recheck = recheck.into_iter().chain(changes_in).min();
        let health = match rival.filter(|it| *it < KongVault::of(live)) {
            Some(rival) => Err(taken(&rival, &target.at.name, &self.class).into()),
            None => programmed.map_err(|it| it.scrubbed(&whole.scrubber())),
        };
        let remark = foreign_keys(live, vault).filter(|_| target.state == TargetState::Matches);
        Report { health, recheck, remark, ..Report::default() }
    }

    /// A KongVault that has gone over to Konnect is not deleted with the Vault.
    pub async fn desired_in_deletion(
        &self,
        context: &dyn Context,
    ) -> Result<DesiredState, Failure> {
        let mut desired = DesiredState::default();
        for record in context.inventory().iter() {
            match context.get(&record.at).await {
                Ok(Some(object)) if KongVault::of(&object).class == Class::Konnect => {
                    desired
                        .spared
                        .push((record.at.clone(), Keep::Always("it belongs to Konnect".into())));
                }
                Err(failure) if failure.reason != Reason::NotFound => return Err(failure),
                _ => {}
            }
        }
        Ok(desired)
    }

    async fn winner(
        &self,
        prefix: &str,
        context: &dyn Context,
    ) -> Result<Option<KongVault>, Failure> {
        let cluster = KongVaults::watched_by(context);
        let (vaults, defaults) =
            (cluster.with_prefix(prefix).await?, cluster.default_classes().await?);
        Ok(ingress_class::winner(&vaults, &self.class, &defaults).cloned())
    }
}

impl Found {
    async fn read(prefix: &str, class: &str, context: &dyn Context) -> Result<Self, Failure> {
        let record = context.inventory().iter().last().cloned();
        let name = record.as_ref().map_or(&context.id().name, |it| &it.at.name).clone();
        let object =
            context.get(&KongVault::at(&name)).await.map_err(ingress_class::blame_the_crd)?;
        let named = object.as_ref().map(KongVault::of);
        let is_ours = (record.zip(named.as_ref())).is_some_and(|(record, it)| {
            it.prefix == prefix && record.id.is_none_or(|id| id == it.uid)
        });
        let (with_prefix, default_classes) =
            if is_ours && named.as_ref().is_some_and(|it| it.is_in(class, &[])) {
                Default::default()
            } else {
                // The KongVaults are listed anew. A watch may lag, and a write beside a KongVault that it has missed
                // would make a duplicate.
                KongVaults::watched_by(context).afresh(prefix).await?
            };
        Ok(Self { name, named, object, is_ours, with_prefix, default_classes })
    }

    /// The name of the KongVault to write.
    fn target(&self, class: &str) -> Result<&str, Failure> {
        let winner = ingress_class::winner(&self.with_prefix, class, &self.default_classes);
        match (&self.named, winner) {
            (Some(ours), _) if self.is_ours && ours.class == Class::Konnect => {
                let message = format!(
                    "KongVault {} belongs to Konnect by its controlPlaneRef, so it is left alone; remove that field, or replace this Vault with one of another name",
                    ours.name
                );
                Err(Failure::new(Reason::Conflict, message))
            }
            // Somebody moved the Vault's KongVault to another class, and another has the prefix in this one. Moving it
            // back would duplicate or displace that other.
            (Some(ours), Some(other))
                if self.is_ours && !ours.is_in(class, &self.default_classes) =>
            {
                Err(taken(other, &self.name, class))
            }
            _ if self.is_ours => Ok(&self.name),
            (_, Some(winner)) => Ok(&winner.name),
            (None, None) => Ok(&self.name),
            (Some(stranger), None) => {
                let message = format!(
                    "the name of KongVault {} is taken by one that has another prefix or class, is Konnect's, or is \
                     being deleted; make a Vault of another name, with spec.prefix",
                    stranger.name
                );
                Err(Failure::new(Reason::Conflict, message))
            }
        }
    }
}

fn taken(by: &KongVault, ours: &str, class: &str) -> Failure {
    let message = format!(
        "{}, so KongVault {ours} is not in Kong; delete one of the two",
        ingress_class::held_by(by, class)
    );
    Failure::new(Reason::Conflict, message)
}

fn desired(vault: &Vault, name: &str, class: &str) -> Desired {
    let (at, spec) = (KongVault::at(name), &vault.spec);
    let mut manifest = json!({
        "apiVersion": at.api_version,
        "kind": at.kind,
        "metadata": {"name": name, "annotations": {CLASS_ANNOTATION: class}},
        "spec": {"backend": spec.backend, "prefix": vault.prefix()},
    });
    let config = spec.config.clone().unwrap_or_default().0;
    let suspects: Vec<_> =
        kong::suspect_keys(&config).map(|key| Path::of(["spec", "config", key])).collect();
    if !config.is_empty() {
        manifest["spec"]["config"] = config.into();
    }
    if let Some(description) = &spec.description {
        manifest["spec"]["description"] = json!(description);
    }
    if !spec.tags.is_empty() {
        manifest["spec"]["tags"] = json!(spec.tags);
        manifest["metadata"]["annotations"][TAGS_ANNOTATION] = spec.tags.join(",").into();
    }
    Desired::new(at, kubernetes::whole(manifest).masking(suspects))
}

/// A remark on config keys that another field manager added. Chary's apply leaves them in place, so Kong gets them.
fn foreign_keys(object: &Value, vault: &Vault) -> Option<String> {
    let is_ours = |key: &str| vault.spec.config.as_ref().is_some_and(|it| it.0.contains_key(key));
    let keys = object["spec"]["config"].as_object()?.keys().map(String::as_str);
    let keys = keys.filter(|key| !is_ours(key)).collect::<Vec<_>>().join(", ");
    (!keys.is_empty())
        .then(|| format!("Its KongVault's config also has {keys}, which another writer set."))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::connection::ingress_class::Class;

    fn vault(name: &str, created: &str, class: &str) -> KongVault {
        let class = Class::Named(class.into());
        KongVault { name: name.into(), created: created.into(), class, ..KongVault::default() }
    }

    #[test]
    fn the_target_never_doubles_or_displaces_a_strangers() {
        let own = |class| Some(vault("own", "2", class));
        let other = |created, class| Some(vault("other", created, class));
        for (named, is_ours, rival, expected) in [
            (None, false, None, "own"),
            (None, false, other("1", "inner"), "own"),
            (None, false, other("1", "kong"), "other"),
            (own("kong"), false, other("1", "kong"), "other"),
            (own("kong"), false, other("3", "kong"), "own"),
            (own("inner"), false, None, "refused"),
            (own("kong"), true, other("3", "kong"), "own"),
            (own("kong"), true, other("1", "kong"), "own"),
            (own("inner"), true, None, "own"),
            (own("inner"), true, other("3", "kong"), "refused"),
        ] {
            let case = format!("{named:?} {is_ours} {rival:?}");
            let with_prefix = named.iter().chain(&rival).cloned().map(Arc::new).collect();
            let found = Found {
                object: None,
                name: "own".into(),
                named,
                is_ours,
                with_prefix,
                default_classes: Vec::new(),
            };
            assert_eq!(found.target("kong").unwrap_or("refused"), expected, "{case}");
        }
    }
}
