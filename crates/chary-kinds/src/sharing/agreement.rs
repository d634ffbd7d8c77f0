//! Which of the provider's `related` rules a consumer has agreed to.
//!
//! Binding agrees to those of the day, which the status records. One that comes later is written on the CRD first,
//! so it is a change like any other: it has a diff, a finding and a plan id. A rule that goes is gone at once.

use std::collections::BTreeSet;

use chary_api::sharing::{BoundSchemaSpec, Direction, Related, RelatedKind};
use chary_plan::schema::{Class, Finding};
use serde_json::{Value, json};

const ANNOTATION: &str = "chary.dev/related";

/// Which of the provider's `related` rules for one CRD the consumer has agreed to.
pub(super) struct Agreement {
    offered: BTreeSet<String>,
    /// The offered rules that are in force, or would be if the binding accepted objects from the provider.
    agreed: BTreeSet<String>,
    /// The rules that the installed CRD's annotation lists, if the CRD has that annotation.
    written: Option<BTreeSet<String>>,
}

impl Agreement {
    /// `recorded` are the rules in the binding's status, which a new binding does not have yet. `accepted` are the
    /// directions in which the binding lets Secrets and ConfigMaps travel.
    pub fn new(
        offered: &BoundSchemaSpec,
        crd: Option<&Value>,
        recorded: Option<&[String]>,
        accepted: &[Direction],
    ) -> Self {
        let written = crd.and_then(written_on);
        let is_agreed = |rule: &&Related| {
            let text = describe(rule);
            !accepted.contains(&rule.direction)
                || written.as_ref().is_some_and(|all| all.contains(&text))
                || recorded.map_or(written.is_none(), |all| all.contains(&text))
        };
        // A cluster-scoped object has no namespace for related Secrets and ConfigMaps, so its kind has no rules.
        let rules = || offered.all_related().filter(|_| offered.crd.is_namespaced());
        Self {
            offered: rules().map(describe).collect(),
            agreed: rules().filter(is_agreed).map(describe).collect(),
            written,
        }
    }

    pub fn covers(&self, rule: &Related) -> bool {
        self.agreed.contains(&describe(rule))
    }

    pub fn record(&self) -> Vec<String> {
        self.agreed.iter().cloned().collect()
    }

    /// Writes the rules into the CRD's annotation. A CRD that never needed the annotation gets none.
    pub fn annotate(&self, manifest: &mut Value) {
        let rules = match &self.written {
            _ if self.agreed != self.offered => self.offered.clone(),
            Some(written) => written & &self.offered,
            None => return,
        };
        manifest["metadata"]["annotations"][ANNOTATION] = json!(rules).to_string().into();
    }

    pub fn findings(&self, crd: &str) -> Vec<Finding> {
        let finding = |rule| {
            Finding::new(crd, Class::Unknown, format!("more would travel with its objects: {rule}"))
        };
        self.offered.difference(&self.agreed).map(finding).collect()
    }
}

fn written_on(crd: &Value) -> Option<BTreeSet<String>> {
    Some(
        serde_json::from_str(crd["metadata"]["annotations"][ANNOTATION].as_str()?)
            .unwrap_or_default(),
    )
}

/// Whether the rule that was recorded as `described` sends objects of `kind` up.
pub(super) fn is_up(described: &str, kind: RelatedKind) -> bool {
    described.starts_with(&format!("{:?}: {} ", Direction::Up, kind.as_str()))
}

/// A rule in words, such as `Up: Secret at spec.ca.secretName`.
fn describe(Related { kind, name_path, name, direction, .. }: &Related) -> String {
    let naming = name_path
        .iter()
        .map(|it| format!(" at {it}"))
        .chain(name.iter().map(|it| format!(" named {it}")));
    format!("{direction:?}: {}{}", kind.as_str(), naming.collect::<String>())
}

#[cfg(test)]
mod tests {
    use super::*;

    const BOTH: [Direction; 2] = [Direction::Down, Direction::Up];

    fn offer(paths: &[&str]) -> BoundSchemaSpec {
        let related: Vec<_> =
            paths.iter().map(|it| json!({"kind": "Secret", "namePath": it})).collect();
        let crd =
            json!({"group": "example.com", "names": {}, "scope": "Namespaced", "versions": []});
        serde_json::from_value(json!({"crd": crd, "related": related})).unwrap()
    }

    fn annotated(agreement: &Agreement) -> Value {
        let mut crd = json!({});
        agreement.annotate(&mut crd);
        crd
    }

    #[test]
    fn a_rule_that_comes_later_or_comes_back_waits_for_the_crd() {
        let next = |paths, crd: &Value, last: &Agreement| {
            Agreement::new(&offer(paths), Some(crd), Some(&last.record()), &BOTH)
        };
        let first = Agreement::new(&offer(&["a"]), None, None, &BOTH);
        assert_eq!(
            (first.record(), annotated(&first)),
            (vec!["Down: Secret at a".into()], json!({}))
        );

        let wider = next(&["a", "b"], &json!({}), &first);
        assert_eq!((wider.record(), wider.findings("").len()), (first.record(), 1));
        let approved = next(&["a", "b"], &annotated(&wider), &wider);
        assert_eq!((approved.record().len(), approved.findings("").len()), (2, 0));

        let narrower = next(&["a"], &annotated(&approved), &approved);
        assert_eq!((narrower.record(), narrower.findings("").len()), (first.record(), 0));
        assert_eq!(next(&["a", "b"], &annotated(&narrower), &narrower).findings("").len(), 1);
    }

    #[test]
    fn a_rule_that_moves_nothing_needs_no_approval() {
        let refusing = Agreement::new(&offer(&["a"]), None, Some(&[]), &[Direction::Up]);
        assert_eq!((refusing.findings(""), annotated(&refusing)), (Vec::new(), json!({})));
    }
}
