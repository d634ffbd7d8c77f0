//! The planner and the executor, on random desired states, live states, inventories and policies.

#![allow(clippy::unwrap_used, reason = "tests")]

mod place;

use chary_plan::render::{self, Report};
use chary_plan::*;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use self::place::{SECRET, State, states};

fn rollout(annotation: Option<String>, used: i64) -> Rollout {
    let (key, owner) = (Fingerprinter::new(b"key"), "uid".into());
    Rollout::new(Approvals {
        key,
        owner,
        generation: 1,
        annotation,
        used: Some(used),
        run: None,
        approvers: Default::default(),
        rejection: None,
    })
}

fn id(state: &State) -> String {
    rollout(None, 0).id(&state.plan())
}

fn approved(state: &State) -> Approved {
    rollout(Some(id(state)), 0).admit(state.plan())
}

/// What is to be written once a person has approved it.
fn writes(state: &State) -> Vec<ResourcePlan> {
    let changes = approved(state).into_parts().0.changes;
    changes.into_iter().filter(Change::is_due).map(Change::into_plan).collect()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 500, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn observe_never_writes(mut state in states()) {
        state.policy.mode = Mode::Observe;
        let before = state.clone();
        prop_assert!(state.execute(approved(&state), None).done.is_empty());
        prop_assert_eq!((state.live, state.inventory), (before.live, before.inventory));
    }

    #[test]
    fn only_what_the_inventory_lists_and_the_policy_covers_is_deleted(mut state in states(), is_approved: bool) {
        let before = state.clone();
        state.execute(if is_approved { approved(&state) } else { Rollout::unattended(state.plan()) }, None);
        for (at, gone) in before.live.iter().filter(|(at, _)| !state.live.contains_key(at)) {
            let record = before.inventory.get(at);
            let is_that_one = |it: &Record| it.id.as_ref().map_or(gone.mark == Mark::Ours, |id| *id == gone.id);
            prop_assert!(record.is_some_and(is_that_one), "{at} was not listed");
            prop_assert!(before.desired.iter().all(|(desired, _)| desired != at));
            let is_created = record.unwrap().state != InventoryState::Adopted;
            let deletion = before.policy.deletion;
            prop_assert!(deletion == DeletionPolicy::Delete || (deletion == DeletionPolicy::DeleteIfCreated && (is_created || is_approved)));
        }
    }

    #[test]
    fn without_this_plans_id_no_strangers_content_changes(mut state in states()) {
        let before = state.clone();
        let of_another = rollout(None, 1).id(&state.plan());
        state.execute(rollout(Some(of_another), 0).admit(state.plan()), None);
        for (at, stored) in &before.live {
            let is_ours = Live::from(stored).is_ours(before.inventory.get(at));
            if !is_ours || before.policy.approval == Approval::Required {
                prop_assert_eq!(state.live.get(at).map(|it| &it.content), Some(&stored.content));
            }
        }
    }

    #[test]
    fn after_a_plan_the_next_is_empty(mut state in states()) {
        let planned = writes(&state).len();
        prop_assert_eq!(state.execute(approved(&state), None).done.len(), planned);
        prop_assert_eq!(writes(&state), []);
        if state.policy.mode == Mode::Manage {
            prop_assert_eq!(state.plan().pending().count(), 0);
            for (at, content) in &state.desired {
                prop_assert_eq!(&state.live[at].content, content);
            }
        }
    }

    #[test]
    fn after_a_crash_the_next_plan_is_the_rest(mut state in states(), crash_after in 0..6_usize) {
        let mut rest = writes(&state);
        let done = state.execute(approved(&state), Some(crash_after)).done;
        prop_assert_eq!(done.len(), crash_after.min(rest.len()));
        rest.retain(|plan| done.iter().all(|done| done.plan.at != plan.at));
        prop_assert_eq!(writes(&state), rest);

        // What was created before the crash is known as such afterwards.
        let inventory = state.plan().inventory;
        for created in done.iter().filter(|done| done.plan.action == Action::Create) {
            prop_assert_eq!(inventory.get(&created.plan.at).unwrap().state, InventoryState::Created);
        }
    }

    #[test]
    fn the_id_is_the_same_in_any_order(state in states(), turn in 0..9_usize) {
        let mut shuffled = state.clone();
        shuffled.desired.reverse();
        shuffled.desired.rotate_left(turn.min(state.desired.len()));
        let records: Vec<_> = state.inventory.iter().cloned().collect();
        shuffled.inventory = records.into_iter().rev().collect();
        prop_assert_eq!(id(&shuffled), id(&state));
    }

    #[test]
    fn the_id_differs_with_the_place_a_target_or_a_change(mut state in states()) {
        (state.policy.approval, state.inventory) = (Approval::Required, Inventory::default());
        let extra = Ref::new("v1", "ConfigMap", None, "extra");
        let with = |name: &str, pin: &str| {
            let mut state = state.clone();
            let content = serde_json::json!({"login": {"pin": pin}});
            state.desired.push((Ref { name: name.into(), ..extra.clone() }, content));
            state
        };
        let elsewhere = State { place: "there".into(), ..with("a", "one") };
        let mut ids = [&state, &with("a", "one"), &with("b", "one"), &with("a", "two"), &elsewhere].map(id).to_vec();
        // A target that was deleted and made again is another.
        for uid in ["first", "second"] {
            let (mut state, content) = (with("a", "one"), serde_json::json!({}));
            let stored = place::Stored { id: uid.into(), content, mark: Mark::Ours };
            state.live.insert(Ref { name: "a".into(), ..extra.clone() }, stored);
            ids.push(id(&state));
        }
        prop_assert_eq!(ids.iter().collect::<std::collections::HashSet<_>>().len(), ids.len());
    }

    #[test]
    fn no_rendering_has_a_masked_value(state in states()) {
        let resources = state.plan().changes.into_iter().map(Change::into_plan).collect();
        let plan = Plan { resources, ..Plan::default() };
        let report = Report::of(&plan, render::Detail::Full);
        for shown in [report.text(), report.markdown(), render::json(&plan).unwrap(), format!("{plan:?}")] {
            prop_assert!(!shown.contains(SECRET), "{shown}");
        }
    }
}
