//! Editing many places of one document, without searching a list for each.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{Lookup, Path, PathError};

impl Path {
    /// Sets each path that is given a value, and removes each that is given `None`. No path may lie below one that is
    /// set.
    pub fn edit_all<'a>(
        edits: impl IntoIterator<Item = (&'a Path, Option<&'a Value>)>,
        root: &mut Value,
    ) -> Result<(), PathError> {
        let (mut to_set, mut to_remove, lookup) = (Vec::new(), Vec::new(), Lookup::default());
        for (path, value) in edits {
            match value {
                Some(value) => to_set.push((lookup.nearest_position(path, root), value)),
                None => to_remove.push(path),
            }
        }
        for (place, value) in to_set {
            place.set(root, value.clone())?;
        }
        Self::remove_all(to_remove, root);
        Ok(())
    }

    /// Removes all `paths`. Each refers to `root` as it is before the first removal.
    pub fn remove_all<'a>(paths: impl IntoIterator<Item = &'a Path>, root: &mut Value) {
        let lookup = Lookup::default();
        let places: BTreeSet<_> =
            paths.into_iter().filter_map(|path| lookup.by_position(path, root)).collect();
        // Later list items first, so that removing one does not move the next.
        for place in places.iter().rev() {
            place.remove(root);
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn paths<const N: usize>(texts: [&str; N]) -> [Path; N] {
        texts.map(|text| text.parse().unwrap())
    }

    #[test]
    fn a_removal_does_not_move_what_another_path_names() {
        let env = json!([{"name": "A"}, {"name": "B", "value": "b"}, {"name": "C", "value": "c"}]);
        let mut root = json!({"args": ["a", "b", "c"], "env": env});
        let items = paths(["args[0]", "args[1]", "args[7]", "env[name=A]", "env[0]"]);
        let fields = paths(["env[name=A].name", "env[name=B].name", "env[name=B].value"]);
        Path::remove_all(items.iter().chain(&fields), &mut root);
        assert_eq!(root, json!({"args": ["c"], "env": [{}, {"name": "C", "value": "c"}]}));
    }

    #[test]
    fn what_is_set_may_be_missing_or_follow_what_goes() {
        let mut root = json!({"env": [{"name": "A"}, {"name": "B", "value": 0}, {"name": "C"}]});
        let places =
            paths(["env[name=A]", "env[name=B].value", "env[name=C].value", "env[name=D].value"]);
        let one = json!(1);
        Path::edit_all(places.iter().zip([None, Some(&one), Some(&one), Some(&one)]), &mut root)
            .unwrap();
        let env = ["B", "C", "D"].map(|name| json!({"name": name, "value": 1}));
        assert_eq!(root, json!({"env": env}));
    }
}
