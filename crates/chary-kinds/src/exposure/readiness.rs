//! Whether a Gateway serves the route.
//!
//! A route's status is not enough. Controllers leave their entries behind when the route moves to
//! another parent or the Gateway is deleted, and blame the route for a listener that is broken.

use chary_plan::{Failure, Health, Reason, Unhealthy};

use super::gateway_api::{
    Attached, Condition, ConditionStatus, Gateway, Listener, ParentStatus, current,
};
use super::parent::Parent;

/// The Gateway that a route attaches to, with its listener and its controller.
#[derive(Clone, Copy)]
pub struct Attachment<'a> {
    pub parent: Parent<'a>,
    pub gateway: &'a Gateway,
    /// The listener through which clients come.
    pub listener: Option<&'a Listener>,
    /// The listener that the route's reference names, if it names one.
    pub section: Option<&'a str>,
    /// The name of the controller of the Gateway's class.
    pub controller: &'a str,
}

impl Attachment<'_> {
    /// Whether the Gateway serves `route`. A controller that has not reported yet means progressing; a refusal keeps
    /// the controller's reason.
    pub fn serves(self, route: &Attached) -> Health {
        let of_route = self.judge_route(route);
        match (self.listener_fault(), of_route) {
            (Some(mut fault), Err(Unhealthy::Failed(refusal))) => {
                fault.message = format!("{fault}; so {refusal}");
                Err(fault.into())
            }
            (Some(fault), _) => Err(fault.into()),
            (None, of_route) => {
                of_route.and_then(|()| self.gateway_fault().map_or(Ok(()), |it| Err(it.into())))
            }
        }
    }

    fn judge_route(self, route: &Attached) -> Health {
        let Self { parent, controller, .. } = self;
        let conditions = self.entry(route).map_or(&[][..], |entry| &entry.conditions);
        let says = |r#type, status| {
            current(conditions, r#type, &route.metadata).filter(|found| found.status == status)
        };

        if let Some(found) = says("Accepted", ConditionStatus::False) {
            return Err(quote(Reason::Invalid, format!("{parent} refuses the route"), found).into());
        }
        if let Some(found) = says("ResolvedRefs", ConditionStatus::False) {
            let context = format!("{parent} cannot resolve the route's Service or filters");
            return Err(quote(Reason::DependencyNotReady, context, found).into());
        }
        if let Some(found) = says("PartiallyInvalid", ConditionStatus::True) {
            let context = format!("{parent} does not serve the route as it is written");
            return Err(quote(Reason::Invalid, context, found).into());
        }
        // NGINX Gateway Fabric accepts a route without the fields that it lacks.
        if let Some(found) =
            says("Accepted", ConditionStatus::True).filter(|it| it.reason == "UnsupportedField")
        {
            let context = format!("{parent} does not serve the route as it is written");
            return Err(quote(Reason::Unsupported, context, found).into());
        }
        // Kong's controller accepts a route before it asks Kong, and adds this condition for Kong's answer.
        if let Some(found) = says("Programmed", ConditionStatus::False) {
            return Err(quote(
                Reason::Invalid,
                format!("{parent} has not programmed the route"),
                found,
            )
            .into());
        }
        if let Some(found) = says("Accepted", ConditionStatus::Unknown) {
            let waiting =
                Unhealthy::progressing(quoted(format!("{parent} has not decided"), found));
            return Err(if found.reason.is_empty() {
                waiting
            } else {
                waiting.labelled(&found.reason)
            });
        }
        let also = conditions.iter().map(|it| it.r#type.as_str()).filter(|it| *it == "Programmed");
        let mut needed = ["Accepted", "ResolvedRefs"].into_iter().chain(also);
        if needed.all(|r#type| says(r#type, ConditionStatus::True).is_some()) {
            return Ok(());
        }
        Err(pending(
            format!("{parent} has not reported on this generation of the route"),
            controller,
        ))
    }

    /// The entry in the route's status that this Gateway's controller wrote for the current parentRef. Entries for
    /// earlier parentRefs may linger.
    fn entry(self, route: &Attached) -> Option<&ParentStatus> {
        let entries = route.status.parents.iter().filter(|entry| {
            let quoted = &entry.parent_ref;
            entry.controller_name == self.controller
                && self.parent.is(quoted, self.parent.route_namespace)
                && quoted.port.is_none()
                // NGINX Gateway Fabric fills in the listener, if the route fits just one.
                && self.section.is_none_or(|name| quoted.section_name.as_deref() == Some(name))
        });
        entries.max_by_key(|entry| {
            let section = entry.parent_ref.section_name.as_deref();
            let is_for_clients = section == self.listener.map(|it| it.name.as_str());
            (speaks_of_now(entry, route), section == self.section, is_for_clients)
        })
    }

    /// Whether the Gateway follows a BackendTLSPolicy.
    pub fn follows(self, policy: &Attached) -> Health {
        // Traefik keeps one entry for all of its Gateways, and puts the policy's namespace in it.
        let entries =
            policy.status.parents.iter().filter(|it| it.controller_name == self.controller);
        let entry = entries.max_by_key(|it| {
            let quoted = &it.parent_ref;
            (
                speaks_of_now(it, policy),
                self.parent.is(quoted, self.parent.route_namespace),
                quoted.name == self.parent.name(),
            )
        });
        let conditions = entry.map_or(&[][..], |entry| &entry.conditions);
        let says = |r#type, status| {
            current(conditions, r#type, &policy.metadata).filter(|it| it.status == status)
        };
        let refusal = says("Accepted", ConditionStatus::False)
            .or(says("ResolvedRefs", ConditionStatus::False));
        match (refusal, says("Accepted", ConditionStatus::True)) {
            (Some(found), _) => {
                let context = format!("{} refuses the BackendTLSPolicy", self.parent);
                Err(quote(Reason::DependencyNotReady, context, found).into())
            }
            (None, Some(_)) => Ok(()),
            (None, None) => {
                let what = format!(
                    "{} has not reported on this generation of the BackendTLSPolicy",
                    self.parent
                );
                Err(pending(what, self.controller))
            }
        }
    }

    /// A fault of the listener in the public URL. It counts even if the route is accepted, which may be by another
    /// listener.
    fn listener_fault(self) -> Option<Failure> {
        let (gateway, name) = (self.gateway, &self.listener?.name);
        let status = gateway.status.listeners.iter().find(|status| status.name == *name)?;
        let says = |r#type, wanted| {
            let found = current(&status.conditions, r#type, &gateway.metadata);
            found.filter(|found| found.status == wanted)
        };
        // A listener may work although some of its references do not resolve.
        if says("Programmed", ConditionStatus::True).is_some() {
            return None;
        }
        // `Programmed` comes last because its reason tends to be the vaguest.
        let fault = says("Conflicted", ConditionStatus::True).or_else(|| {
            let types = ["Accepted", "ResolvedRefs", "Programmed"];
            types.into_iter().find_map(|r#type| says(r#type, ConditionStatus::False))
        })?;
        let context = format!("listener {name} of {} does not work", self.parent);
        Some(quote(Reason::DependencyNotReady, context, fault))
    }

    fn gateway_fault(self) -> Option<Failure> {
        let Gateway { metadata, status, .. } = self.gateway;
        let programmed = current(&status.conditions, "Programmed", metadata)?;
        let context = format!("{} is not programmed", self.parent);
        (programmed.status == ConditionStatus::False)
            .then(|| quote(Reason::DependencyNotReady, context, programmed))
    }
}

fn speaks_of_now(entry: &ParentStatus, of: &Attached) -> bool {
    entry.conditions.iter().any(|it| it.observed_generation == of.metadata.generation)
}

fn pending(what: String, controller: &str) -> Unhealthy {
    let message =
        format!("{what}: if that lasts, see that its controller, {controller}, is running");
    Unhealthy::progressing(message).labelled("Pending")
}

fn quote(reason: Reason, context: String, said: &Condition) -> Failure {
    let failure = Failure::new(reason, quoted(context, said));
    if said.reason.is_empty() { failure } else { failure.labelled(&said.reason) }
}

fn quoted(context: String, said: &Condition) -> String {
    let detail = Some(said.message.as_str()).filter(|message| !message.is_empty());
    let detail = detail.or(advice(&said.reason)).map(|detail| format!(": {detail}"));
    format!("{context} ({}){}", said.reason, detail.unwrap_or_default())
}

/// An explanation of a condition's reason, for controllers that give no message.
fn advice(reason: &str) -> Option<&'static str> {
    Some(match reason {
        "NoMatchingListenerHostname" => "no listener's hostname covers spec.gateway.hostname",
        "NotAllowedByListeners" => "no working listener's allowedRoutes admit this namespace",
        "NoMatchingParent" => "no working listener matches spec.gateway.parentRef",
        "NoValidCACertificate" => "see that spec.service.tls.caConfigMapName has the CA in ca.crt",
        "Conflicted" => "an older one for this Service's port says otherwise; make the two agree",
        "TranslationError" => "see the route's Events",
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::exposure::fixtures::{parsed, with};

    const CONTROLLER: &str = "example.com/gateway";
    const GOOD: &str = "Accepted=True/Accepted@2 ResolvedRefs=True/ResolvedRefs@2";

    /// Reads `Type=Status/Reason@generation`, separated by spaces.
    fn conditions(text: &str) -> Value {
        let condition = |text: &str| {
            let parts: Vec<_> = text.split(['=', '/', '@']).collect();
            let generation: i64 = parts[3].parse().unwrap();
            json!({"type": parts[0], "status": parts[1], "reason": parts[2], "observedGeneration": generation})
        };
        text.split_whitespace().map(condition).collect()
    }

    fn entry(said: &str) -> Value {
        json!({"parentRef": {"name": "edge"}, "controllerName": CONTROLLER, "conditions": conditions(said)})
    }

    /// The route and the Gateway are both at generation 2.
    fn condition(entries: Value, listener: &str, gateway: &str) -> Health {
        let spec = parsed(json!({"parentRef": {"name": "edge"}, "hostname": "id.test"}));
        let gateway: Gateway = parsed(json!({
            "metadata": {"generation": 2},
            "spec": {"listeners": [{"name": "https"}]},
            "status": {
                "conditions": conditions(gateway),
                "listeners": [
                    {"name": "other", "conditions": conditions("Accepted=False/Elsewhere@2")},
                    {"name": "https", "conditions": conditions(listener)},
                ],
            },
        }));
        let attachment = Attachment {
            parent: Parent { spec: &spec, route_namespace: "shop" },
            gateway: &gateway,
            listener: gateway.spec.listeners.first(),
            section: None,
            controller: CONTROLLER,
        };
        let route = json!({"metadata": {"generation": 2}, "status": {"parents": entries}});
        attachment.serves(&parsed(route))
    }

    fn label(condition: Health) -> String {
        condition.map_or_else(|failure| failure.label().to_owned(), |()| "served".into())
    }

    #[test]
    fn both_conditions_must_hold_at_the_current_generation() {
        for (said, expected) in [
            (GOOD, "served"),
            ("", "Pending"),
            ("Accepted=True/Accepted@2", "Pending"),
            ("Accepted=True/Accepted@1 ResolvedRefs=True/ResolvedRefs@1", "Pending"),
            ("Accepted=True/Accepted@2 ResolvedRefs=True/ResolvedRefs@1", "Pending"),
            ("Accepted=False/NoMatchingParent@1 ResolvedRefs=True/ResolvedRefs@1", "Pending"),
            ("Accepted=Unknown/Queued@2", "Queued"),
            ("Accepted=False/VendorReason@2 ResolvedRefs=True/ResolvedRefs@2", "VendorReason"),
            ("Accepted=True/Accepted@2 ResolvedRefs=False/BackendNotFound@2", "BackendNotFound"),
            (
                "Accepted=True/Accepted@1 PartiallyInvalid=True/UnsupportedValue@2",
                "UnsupportedValue",
            ),
        ] {
            assert_eq!(label(condition(json!([entry(said)]), "", "")), expected, "{said}");
        }
    }

    #[test]
    fn only_our_parents_entry_from_its_own_controller_counts() {
        let refused = entry("Accepted=False/NotAllowedByListeners@2");
        for stranger in [json!({"parentRef": {"name": "old"}}), json!({"controllerName": "old"})] {
            let stale = with(entry(GOOD), stranger.clone());
            assert_eq!(label(condition(json!([stale]), "", "")), "Pending");
            assert_eq!(label(condition(json!([stale, refused]), "", "")), "NotAllowedByListeners");
            let both = json!([with(refused.clone(), stranger), entry(GOOD)]);
            assert_eq!(label(condition(both, "", "")), "served");
        }
    }

    /// Each shape follows that controller's source. The route names no listener.
    fn assert_shapes(parent_ref: Value, shapes: &[(&str, &str)]) {
        for (said, expected) in shapes {
            let entry = with(entry(&said.replace("GOOD", GOOD)), json!({"parentRef": parent_ref}));
            assert_eq!(label(condition(json!([entry]), "", "")), *expected, "{said}");
        }
    }

    fn as_written() -> Value {
        json!({"group": "gateway.networking.k8s.io", "kind": "Gateway"})
    }

    #[test]
    fn nginx_gateway_fabric_names_the_only_listener_and_accepts_what_it_ignores() {
        let shapes = [
            ("GOOD", "served"),
            (
                "Accepted=True/UnsupportedField@2 ResolvedRefs=True/ResolvedRefs@2",
                "UnsupportedField",
            ),
            (
                "ResolvedRefs=True/ResolvedRefs@2 Accepted=False/InvalidListener@2",
                "InvalidListener",
            ),
        ];
        assert_shapes(json!({"kind": "Gateway", "namespace": "shop"}), &shapes);
        assert_shapes(
            json!({"kind": "Gateway", "namespace": "shop", "sectionName": "https"}),
            &shapes,
        );
    }

    #[test]
    fn envoy_gateway_has_a_condition_of_its_own_for_missing_endpoints() {
        let shapes = [
            ("GOOD", "served"),
            ("GOOD BackendsAvailable=False/EndpointsNotFound@2", "served"),
            (
                "Accepted=False/UnsupportedValue@2 ResolvedRefs=True/ResolvedRefs@2",
                "UnsupportedValue",
            ),
        ];
        assert_shapes(as_written(), &shapes);
    }

    #[test]
    fn istio_reports_a_bad_filter_as_a_reference() {
        let shapes = [
            ("GOOD ResolvedWaypoints=True/ResolvedWaypoints@2", "served"),
            ("Accepted=True/Accepted@2 ResolvedRefs=False/InvalidFilter@2", "InvalidFilter"),
        ];
        assert_shapes(as_written(), &shapes);
    }

    #[test]
    fn cilium_adds_an_entry_for_each_reference_beside_the_old_ones() {
        let refused = "Accepted=False/UnsupportedValue@2 ResolvedRefs=True/ResolvedRefs@2";
        assert_shapes(as_written(), &[("GOOD", "served"), (refused, "UnsupportedValue")]);

        let old =
            with(entry(&GOOD.replace('2', "1")), json!({"parentRef": {"sectionName": "https"}}));
        assert_eq!(label(condition(json!([old]), "", "")), "Pending");
        assert_eq!(label(condition(json!([entry(GOOD), old]), "", "")), "served");
        assert_eq!(label(condition(json!([old, entry(refused)]), "", "")), "UnsupportedValue");
    }

    #[test]
    fn kongs_controller_accepts_a_route_before_kong_has_it() {
        let shapes = [
            ("GOOD Programmed=Unknown/Unknown@2", "Pending"),
            ("GOOD Programmed=True/ConfiguredInGateway@1", "Pending"),
            ("GOOD Programmed=True/ConfiguredInGateway@2", "served"),
            ("GOOD Programmed=False/TranslationError@2", "TranslationError"),
        ];
        assert_shapes(with(as_written(), json!({"namespace": "shop"})), &shapes);
    }

    #[test]
    fn an_accepted_route_needs_a_working_gateway_and_listener() {
        for (listener, gateway, expected) in [
            ("", "Programmed=False/AddressNotAssigned@2", "AddressNotAssigned"),
            ("", "Programmed=False/AddressNotAssigned@1", "served"),
            ("Programmed=True/Programmed@2", "Accepted=False/ListenersNotValid@2", "served"),
            ("Programmed=True/Programmed@2 ResolvedRefs=False/InvalidRouteKinds@2", "", "served"),
            ("Programmed=False/Invalid@2 Accepted=False/PortUnavailable@2", "", "PortUnavailable"),
            ("Conflicted=True/HostnameConflict@2", "", "HostnameConflict"),
        ] {
            let found = condition(json!([entry(GOOD)]), listener, gateway);
            assert_eq!(label(found), expected, "{listener} {gateway}");
        }
    }

    #[test]
    fn a_broken_listener_is_named_before_the_refusal_that_it_causes() {
        let refused = json!([entry("Accepted=False/NoMatchingParent@2")]);
        let failure =
            condition(refused, "ResolvedRefs=False/InvalidCertificateRef@2", "").unwrap_err();
        assert_eq!(failure.label(), "InvalidCertificateRef");
        assert_eq!(
            failure.message(),
            "listener https of Gateway shop/edge does not work (InvalidCertificateRef); so Gateway \
             shop/edge refuses the route (NoMatchingParent): no working listener matches \
             spec.gateway.parentRef"
        );
    }
}
