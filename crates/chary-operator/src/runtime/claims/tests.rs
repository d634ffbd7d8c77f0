use std::collections::BTreeSet;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

fn id(age: i64) -> ResourceId {
    // Names run against ages, so that a test fails if the name decides.
    ResourceId::new("Vault", None, &format!("v{}", 9 - age))
}

fn claim() -> Claim {
    Claim::new("kong", "prefix a")
}

fn arrive(index: &mut ClaimIndex, age: i64, recorded: bool) {
    index.record(
        Claimant { hands_over_to: None, created: age, id: id(age) },
        recorded.then(|| claim().id()).into_iter().collect(),
    );
    index.expect(&id(age), "", &[claim().key]);
}

fn ask(index: &mut ClaimIndex, age: i64) -> Answer {
    index.ask(&id(age), "", &[claim()], &[])
}

#[test]
fn a_recorded_claim_beats_an_older_resource() {
    let mut index = ClaimIndex::default();
    arrive(&mut index, 1, false);
    arrive(&mut index, 2, true);
    assert_eq!(ask(&mut index, 1), Answer::Lost(claim(), id(2)));
    assert_eq!(ask(&mut index, 2), Answer::Granted);
}

#[test]
fn a_claim_under_a_former_name_holds_until_its_holder_has_renamed_it() {
    let at = |place| [Claim::new(place, claim().key)];
    let mut index = ClaimIndex::default();
    arrive(&mut index, 1, false);
    arrive(&mut index, 2, true);
    assert_eq!(index.ask(&id(1), "", &at("east"), &[claim()]), Answer::Lost(claim(), id(2)));
    assert_eq!(index.ask(&id(2), "", &at("west"), &[claim()]), Answer::Granted);
    index.take_woken();
    index.record(Claimant { hands_over_to: None, created: 2, id: id(2) }, vec![at("west")[0].id()]);
    assert_eq!(index.take_woken(), [id(1)]);
    assert_eq!(index.ask(&id(1), "", &at("east"), &[claim()]), Answer::Granted);
}

#[test]
fn a_whole_and_its_parts_exclude_each_other_and_parts_do_not() {
    let part = |name: &str| Claim::new(format!("kong, {name}"), claim().key);
    let record = |index: &mut ClaimIndex, age, claim: Claim| {
        index.record(Claimant { hands_over_to: None, created: age, id: id(age) }, vec![claim.id()]);
        index.withdraw(&id(age));
    };
    let mut index = ClaimIndex::default();
    (1..=3).for_each(|age| arrive(&mut index, age, age == 3));
    assert_eq!(index.ask(&id(1), "", &[part("a")], &[]), Answer::Lost(part("a"), id(3)));
    assert_eq!(index.ask(&id(2), "", &[part("b")], &[]), Answer::Lost(part("b"), id(3)));

    // The holder narrows its claim, as one that 0.1.0 stored does, and older ones cannot get in between.
    assert_eq!(index.ask(&id(3), "", &[part("a")], &[]), Answer::Granted);
    index.take_woken();
    record(&mut index, 3, part("a"));
    assert!(index.take_woken().contains(&id(2)));
    assert_eq!(index.ask(&id(3), "", &[part("a")], &[]), Answer::Granted);
    assert_eq!(index.ask(&id(1), "", &[part("a")], &[]), Answer::Lost(part("a"), id(3)));
    assert_eq!(index.ask(&id(2), "", &[part("b")], &[]), Answer::Granted);
    record(&mut index, 2, part("b"));

    assert_eq!(ask(&mut index, 1), Answer::Lost(claim(), id(3)));
    assert_eq!(index.holder(&claim()), Some(&id(3)));
    index.remove(&id(3));
    assert_eq!(ask(&mut index, 1), Answer::Lost(claim(), id(2)));
    index.take_woken();
    index.remove(&id(2));
    assert_eq!(index.take_woken(), [id(1)]);
    assert_eq!(ask(&mut index, 1), Answer::Granted);
    assert!(index.in_parts.is_empty());
}

#[test]
fn an_older_resource_that_cannot_act_does_not_squat() {
    let mut index = ClaimIndex::default();
    arrive(&mut index, 1, false);
    arrive(&mut index, 2, false);
    assert_eq!(ask(&mut index, 2), Answer::Undecided);
    assert_eq!(ask(&mut index, 1), Answer::Granted);
    index.take_woken();
    index.withdraw(&id(1));
    assert_eq!(index.take_woken(), [id(2)]);
    assert_eq!(ask(&mut index, 2), Answer::Granted);
}

#[test]
fn losing_one_key_leaves_the_others_free() {
    let (mut index, other) = (ClaimIndex::default(), Claim::new("kong", "prefix b"));
    arrive(&mut index, 3, true);
    arrive(&mut index, 1, false);
    arrive(&mut index, 2, false);
    assert_eq!(index.ask(&id(1), "", &[other.clone(), claim()], &[]), Answer::Lost(claim(), id(3)));
    assert_eq!(index.ask(&id(2), "", &[other], &[]), Answer::Granted);
}

#[derive(Clone, Copy, Debug)]
enum Event {
    Arrive(i64),
    Ask(i64),
    Record(i64),
    Abandon(i64),
    Delete(i64),
    Restart,
}

fn event() -> impl Strategy<Value = Event> {
    (0..12, 0..4_i64).prop_map(|(sort, age)| match sort {
        0..=2 => Event::Arrive(age),
        3..=6 => Event::Ask(age),
        7 | 8 => Event::Record(age),
        9 => Event::Abandon(age),
        10 => Event::Delete(age),
        _ => Event::Restart,
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn any_order_of_events_leaves_one_holder(events in prop::collection::vec(event(), 0..40)) {
        let mut index = ClaimIndex::default();
        let (mut present, mut granted, mut recorded) = (BTreeSet::new(), None, None);
        for event in events {
            match event {
                Event::Arrive(age) if present.insert(age) => arrive(&mut index, age, false),
                Event::Ask(age) if present.contains(&age) && ask(&mut index, age) == Answer::Granted => {
                    prop_assert!([granted, recorded].iter().flatten().all(|holder| *holder == age));
                    granted = Some(age);
                }
                Event::Record(age) if granted == Some(age) => {
                    index.record(Claimant { hands_over_to: None, created: age, id: id(age) }, vec![claim().id()]);
                    index.withdraw(&id(age));
                    recorded = granted.take();
                }
                Event::Abandon(age) if granted.take_if(|it| *it == age).is_some() => index.withdraw(&id(age)),
                Event::Delete(age) if present.remove(&age) => {
                    index.remove(&id(age));
                    granted.take_if(|it| *it == age);
                    recorded.take_if(|it| *it == age);
                }
                Event::Restart => {
                    (index, granted) = (ClaimIndex::default(), None);
                    present.iter().rev().for_each(|age| arrive(&mut index, *age, recorded == Some(*age)));
                }
                _ => {}
            }
        }
        // After a restart the recorded holder stays, and otherwise the oldest wins, though it asks last.
        index = ClaimIndex::default();
        present.iter().for_each(|age| arrive(&mut index, *age, recorded == Some(*age)));
        let winners: Vec<_> = present.iter().rev().copied().filter(|age| ask(&mut index, *age) == Answer::Granted).collect();
        prop_assert_eq!(winners, Vec::from_iter(recorded.or(present.first().copied())));

        present.iter().for_each(|age| index.remove(&id(*age)));
        prop_assert!(index.keys.is_empty() && index.members.is_empty());
    }
}

#[test]
fn a_holder_that_waits_for_wishes_is_woken_by_the_answer_and_not_by_itself() {
    let [holder, other] = ["old", "new"].map(|name| ResourceId::new("Bundle", Some("shop"), name));
    let mut index = ClaimIndex::default();
    index.wishes.await_statement(&other);
    assert!(!index.wishes.are_known_to(&holder, |_, _| true));
    index.state_wishes(&other, Vec::new());
    assert_eq!(index.take_woken(), std::slice::from_ref(&holder));
    index.state_wishes(&holder, Vec::new());
    assert_eq!(index.take_woken(), []);
}
