//! Keeping an owner from writing again and again because of a mutating admission webhook.
//!
//! | admission | is found by | and then |
//! |---|---|---|
//! | changes what no manifest asked for | field ownership | that alone is no reason to write |
//! | treats a write unlike its dry run | the write's result | the owner remembers the result, and accepts it |

use chary_plan::{Doc, Live, Lookup, Managers, Op, Path, Prediction, Record, diff};
use serde_json::Value;

use super::Owner;
use crate::KubeTarget;
use crate::target::predict::Admitted;

impl KubeTarget<Owner> {
    /// Takes out of `prediction` what only admission changes. Returns whether any change is left.
    pub(super) fn differs_beyond_admission(
        &self,
        Admitted { body, before, ignored }: &Admitted,
        live: Option<&Live>,
        record: Option<&Record>,
        prediction: &mut Prediction,
    ) -> bool {
        let unchanged = if live.is_some() { before } else { body.expose() };
        // An ignored field that the prediction lacks is removed together with its parent, which is a real change.
        let (after, lookup) = (prediction.after.expose(), Lookup::default());
        let stamped = ignored.iter().filter(|it| lookup.get(it, after).is_some());
        restore(&stamped.cloned().collect::<Vec<_>>(), unchanged, &mut prediction.after);

        let Some(live) = live else { return true };
        restore(&self.standing_overrides(body, live, record), before, &mut prediction.after);
        let changes = diff(&live.content, &prediction.after, &live.managers, &prediction.managers);
        let asks_for = self.asks_for(body, [&live.managers, &prediction.managers]);
        let differs = changes.iter().any(move |it| it.op == Op::Remove || asks_for(&it.path));
        if !differs {
            prediction.after = live.content.clone();
        }
        differs
    }

    /// Tells whether an apply of `body` decides what is at a path, or an earlier apply did.
    pub(super) fn asks_for(&self, body: &Doc, managers: [&Managers; 2]) -> impl Fn(&Path) -> bool {
        let (ours, lookup) = (managers.map(|it| it.applied_by(&self.manager)), Lookup::default());
        move |path| {
            lookup.get(path, body.expose()).is_some()
                || ours.iter().flatten().any(|it| it.touches(path))
        }
    }
}

/// Copies the values at `places` from `source` into `doc`.
fn restore(places: &[Path], source: &Value, doc: &mut Doc) {
    let lookup = Lookup::default();
    let differs = |place: &&Path| lookup.get(place, source) != lookup.get(place, doc.expose());
    for place in places.iter().filter(differs).collect::<Vec<_>>() {
        // The copy fails if the two documents differ in shape above the place, and then the change is a real one.
        let _ = place.copy(source, doc.expose_mut());
    }
}
