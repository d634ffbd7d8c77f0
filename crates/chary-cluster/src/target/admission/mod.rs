//! Keeping a prediction still, and true, under mutating admission.
//!
//! | admission | is found by | and then |
//! |---|---|---|
//! | makes a value up, such as a time | a second dry run | it reads `(assigned on apply)` |
//! | changes what no manifest asked for | field ownership | that alone is no reason for an owner to write |
//! | treats a write unlike its dry run | the write's result | an owner remembers the result, and is content with it |

mod made_up;
mod overrides;

use chary_plan::{
    Basis, Desired, Doc, FieldChange, FieldPolicy, Live, Lookup, Managers, Op, Path, Prediction,
    Record, diff,
};
use serde_json::Value;

use super::{KubeTarget, body};
use crate::Error;

impl KubeTarget {
    pub(super) async fn allow_for_admission(
        &self,
        desired: &Desired,
        body: &Doc,
        live: Option<&Live>,
        record: Option<&Record>,
        prediction: &mut Prediction,
    ) -> Result<(), Error> {
        let before = live.map_or(&Value::Null, |live| live.content.expose());
        if prediction.basis != Basis::Validated || before == prediction.after.expose() {
            return Ok(());
        }
        let mut ignored = body::ignored_paths(desired, before).concat();
        ignored.extend(desired.ignored(before, prediction.after.expose()));
        if self.fields == FieldPolicy::Owner {
            let unchanged = if live.is_some() { before } else { body.expose() };
            // Where the prediction has nothing, the field goes with what holds it.
            let (after, lookup) = (prediction.after.expose(), Lookup::default());
            let stamped = ignored.iter().filter(|it| lookup.get(it, after).is_some());
            restore(&stamped.cloned().collect::<Vec<_>>(), unchanged, &mut prediction.after);
        }
        if let Some(live) = live.filter(|_| self.fields == FieldPolicy::Owner) {
            restore(&self.standing_overrides(body, live, record), before, &mut prediction.after);
            let changes =
                diff(&live.content, &prediction.after, &live.managers, &prediction.managers);
            let asks_for = self.asks_for(body, [&live.managers, &prediction.managers]);
            let is_ours = move |it: &FieldChange| it.op == Op::Remove || asks_for(&it.path);
            if !changes.iter().any(is_ours) {
                prediction.after = live.content.clone();
                return Ok(());
            }
        }

        let Some(pause) =
            made_up::suspect(prediction.after.expose(), body.expose(), before, &ignored)
        else {
            return Ok(());
        };
        tokio::time::sleep(pause).await;
        let again = self.dry_run(&desired.at, body, live).await?.after;
        // An owner's approval must follow its manifest. A saved plan has a digest of that.
        let sent = if self.fields == FieldPolicy::Owner { body.expose() } else { &Value::Null };
        let hidden_places = made_up::hide_differences(
            &mut prediction.after,
            again.expose(),
            [before, sent],
            &ignored,
        );
        if let Some(first) = hidden_places.first() {
            prediction.warnings.push(format!(
                "admission sets {first} anew on every write; ignore that path to leave it out of plans"
            ));
        }
        Ok(())
    }

    /// Tells whether an apply of `body` decides what is at a path, or an earlier one did.
    fn asks_for(&self, body: &Doc, managers: [&Managers; 2]) -> impl Fn(&Path) -> bool {
        let (ours, lookup) = (managers.map(|it| it.applied_by(&self.manager)), Lookup::default());
        move |path| {
            lookup.get(path, body.expose()).is_some()
                || ours.iter().flatten().any(|it| it.touches(path))
        }
    }
}

fn restore(places: &[Path], source: &Value, doc: &mut Doc) {
    let lookup = Lookup::default();
    let differs = |place: &&Path| lookup.get(place, source) != lookup.get(place, doc.expose());
    for place in places.iter().filter(differs).collect::<Vec<_>>() {
        // Where the two differ in shape above it, the change is a real one.
        let _ = place.copy(source, doc.expose_mut());
    }
}
