//! An approval that lasts for a whole run: through its waves, and across a crash.
//!
//! A plan's id changes with each write. So an approved plan is kept as one keyed digest for each change, and a
//! later plan goes through if each of its changes has one.

use std::collections::{BTreeSet, HashSet};

use serde_json::{Value, json};

use super::{Approved, Change, ChangeSet, Hold, IdScope, Write};
use crate::{Action, Loss};

/// How much of a change a grant is bound to.
#[derive(Clone, Copy)]
enum Form {
    /// The manifest.
    Create,
    /// The target and each field's values.
    Exact,
    /// The target, the manifest and which fields change: all that an estimate can promise.
    Paths,
}

impl ChangeSet {
    /// What approving this plan grants.
    pub fn grants(&self, scope: IdScope) -> Vec<String> {
        let of = |change: &Change| {
            let forms: &[Form] = match change.plan.action {
                Action::Create => &[Form::Create],
                Action::Replace => &[Form::Exact, Form::Create],
                _ if change.plan.validated => &[Form::Exact],
                _ => &[Form::Paths],
            };
            let own = forms.iter().map(|form| self.grant(change, *form, scope));
            own.chain(self.grants_of_loss(change, scope)).collect::<Vec<_>>()
        };
        self.pending().flat_map(of).collect::<BTreeSet<_>>().into_iter().collect()
    }

    /// Lets through what waits for approval, if all of it is among the `granted`.
    pub fn resume(self, granted: &[String], scope: IdScope) -> Approved {
        let granted: HashSet<_> = granted.iter().collect();
        let is_granted = |change: &Change| {
            let forms: &[Form] = match change.plan.action {
                Action::Create => &[Form::Create],
                _ => &[Form::Exact, Form::Paths],
            };
            let is_shown = |id: &str| granted.contains(&self.grant_to_lose(change, id, scope));
            forms.iter().any(|form| granted.contains(&self.grant(change, *form, scope)))
                && Loss::is_within(change.plan.loss.as_ref(), is_shown)
        };
        let mut waiting = self.changes.iter().filter(|it| it.hold == Some(Hold::Approval));
        if waiting.all(is_granted) { self.lifted() } else { self.unattended() }
    }

    /// Drops those of `granted` whose change is known to be no longer pending, so that each works once.
    pub fn spend(&self, granted: &mut Vec<String>, scope: IdScope) {
        // What became of such a target is not known yet.
        if self.changes.iter().any(|it| it.failure().is_some() && !it.is_pending()) {
            return;
        }
        let forms = [Form::Create, Form::Exact, Form::Paths];
        let open = self.pending().filter(|it| !super::application::is_going(it));
        let of = |change| {
            let own = forms.map(|form| self.grant(change, form, scope));
            own.into_iter().chain(self.grants_of_loss(change, scope))
        };
        let open: HashSet<_> = open.flat_map(of).collect();
        granted.retain(|grant| open.contains(grant));
    }

    /// One for each object that goes with `change`, so that the approval still holds if some have gone meanwhile.
    fn grants_of_loss(&self, change: &Change, scope: IdScope) -> Vec<String> {
        let ids = Loss::ids(change.plan.loss.as_ref());
        ids.iter().map(|id| self.grant_to_lose(change, id, scope)).collect()
    }

    fn grant_to_lose(&self, change: &Change, id: &str, scope: IdScope) -> String {
        scope.key.of([json!([scope.owner, self.place, change.at(), "loses", id]).to_string()])
    }

    fn grant(&self, change: &Change, form: Form, scope: IdScope) -> String {
        let (plan, id) = (&change.plan, change.live.as_ref().map(|live| &live.id));
        let manifest = match &change.write {
            Some(Write::Apply(step)) => step.desired.doc.expose(),
            _ => &Value::Null,
        };
        let paths = || plan.changes.iter().map(|it| &it.path).collect::<Vec<_>>();
        let bound = match form {
            Form::Create => json!([manifest]),
            Form::Exact => {
                let digests: Vec<_> = plan.digests().map(hex::encode).collect();
                json!([id, plan.action, plan.adopt, digests])
            }
            Form::Paths => json!([id, plan.action, plan.adopt, manifest, paths()]),
        };
        scope.key.of([json!([scope.owner, self.place, plan.at]).to_string(), bound.to_string()])
    }
}
