//! Paths with wildcards.

use std::collections::{BTreeMap, BTreeSet};
use std::ptr;

use serde_json::Value;

use super::{Lookup, Path, Segment};

/// A [`Path`] that may have `*` for any key, `[*]` for any list item and `**` for any depth.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pattern(pub(super) Vec<Part>);

/// One step of a pattern: a plain path segment or a wildcard.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Part {
    Exact(Segment),
    AnyKey,
    AnyItem,
    AnyDepth,
}

impl From<Path> for Pattern {
    fn from(path: Path) -> Self {
        Self(path.0.into_iter().map(Part::Exact).collect())
    }
}

impl Pattern {
    /// The pattern as a plain path, if it has no wildcard.
    pub fn as_path(&self) -> Option<Path> {
        let exact = |part: &Part| if let Part::Exact(it) = part { Some(it.clone()) } else { None };
        self.0.iter().map(exact).collect()
    }

    /// The same pattern below the top-level field `to`, if it starts with the field `from`.
    pub(crate) fn moved(&self, from: &str, to: &str) -> Option<Self> {
        let field = |name: &str| Part::Exact(Segment::Field(name.into()));
        let rest = self.0.strip_prefix(&[field(from)])?;
        Some(Self([&[field(to)], rest].concat()))
    }

    /// The places of `root` that match. None lies below another.
    pub fn select(&self, root: &Value) -> Vec<Path> {
        Search::run(&self.0, Goal::Values, root, root)
    }

    /// The paths that ignoring this pattern leaves out of the diff between two revisions of a document. A wildcard
    /// leads only through list items that both revisions have, since an added or removed item is one change as a whole.
    pub fn places(&self, one: &Value, other: &Value) -> Vec<Path> {
        match self.as_path() {
            Some(path) => vec![path],
            None => Search::run(&self.0, Goal::Changes, one, other),
        }
    }
}

/// What a pattern's matches are wanted for, which decides how a final `[*]` is read.
#[derive(Clone, Copy, PartialEq)]
enum Goal {
    Values,
    /// Selecting for a diff. A final `[*]` then selects the list itself, so that added and removed items are covered
    /// too.
    Changes,
}

/// For each way in which the pattern can match so far, the number of its parts that this has used. Tracking all ways at
/// once keeps a pattern with several `**` linear.
type Progress = BTreeSet<usize>;

struct Search<'a> {
    parts: &'a [Part],
    goal: Goal,
    lookup: Lookup<'a>,
    found: Vec<Path>,
}

impl<'a> Search<'a> {
    fn run(parts: &'a [Part], goal: Goal, one: &'a Value, other: &'a Value) -> Vec<Path> {
        let mut search = Self { parts, goal, lookup: Lookup::default(), found: Vec::new() };
        search.visit(&mut Vec::new(), [0].into(), [Some(one), Some(other)]);
        search.found
    }

    fn visit(
        &mut self,
        at: &mut Vec<Segment>,
        mut progress: Progress,
        sides: [Option<&'a Value>; 2],
    ) {
        for (used, part) in self.parts.iter().enumerate() {
            if *part == Part::AnyDepth && progress.contains(&used) {
                progress.insert(used + 1);
            }
        }
        let is_list = sides.iter().flatten().any(|it| it.is_array());
        let is_match = |&used: &usize| match &self.parts[used..] {
            [Part::AnyItem] => is_list && self.goal == Goal::Changes,
            rest => rest.is_empty(),
        };
        if progress.iter().any(is_match) {
            return self.found.push(Path(at.clone()));
        }
        for (segment, children) in if is_list { items(sides, &self.lookup) } else { fields(sides) }
        {
            let is_picked = |exact: &Segment| {
                let mut pairs = sides.into_iter().zip(children).filter_map(|(a, b)| a.zip(b));
                pairs.any(|(parent, child)| {
                    self.lookup.step(exact, parent).is_some_and(|it| ptr::eq(it, child))
                })
            };
            let step = |&used: &usize| match self.parts.get(used)? {
                Part::AnyDepth => Some(used),
                Part::AnyKey => (!is_list).then_some(used + 1),
                Part::AnyItem => is_list.then_some(used + 1),
                Part::Exact(exact) => is_picked(exact).then_some(used + 1),
            };
            let mut next: Progress = progress.iter().filter_map(step).collect();
            if is_list && children.contains(&None) {
                next.retain(|&used| used == self.parts.len());
            }
            if !next.is_empty() {
                at.push(segment);
                self.visit(at, next, children);
                at.pop();
            }
        }
    }
}

type Children<'a> = BTreeMap<Segment, [Option<&'a Value>; 2]>;

fn fields<'a>(sides: [Option<&'a Value>; 2]) -> Children<'a> {
    let mut children = Children::new();
    for (side, map) in sides.into_iter().enumerate() {
        for (name, field) in map.and_then(Value::as_object).into_iter().flatten() {
            children.entry(Segment::Field(name.clone())).or_default()[side] = Some(field);
        }
    }
    children
}

/// Pairs up the items of a list in two revisions: by name, or else by position if both lists have the same length.
fn items<'a>(sides: [Option<&'a Value>; 2], lookup: &Lookup<'a>) -> Children<'a> {
    let lists = sides.map(|it| it.and_then(Value::as_array).map_or(&[][..], Vec::as_slice));
    let mut children = Children::new();
    for (side, list) in lists.into_iter().enumerate() {
        for (position, item) in list.iter().enumerate() {
            let segment = lookup.segment_of(list, position);
            if matches!(segment, Segment::Key(_)) || lists[0].len() == lists[1].len() {
                children.entry(segment).or_default()[side] = Some(item);
            }
        }
    }
    children
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn printed(paths: Vec<Path>) -> Vec<String> {
        paths.iter().map(Path::to_string).collect()
    }

    #[test]
    fn wildcards_select_keys_items_and_depths() {
        let root = json!({
            "labels": {"v": 1, "*": 2},
            "pods": [{"name": "a", "labels": {"v": 1}}, {"name": "b", "args": ["x", "y"]}],
            "twins": [{"name": "a", "v": 1}, {"name": "a", "v": 2}],
        });
        for (pattern, expected) in [
            ("labels.*", vec![r#"labels["*"]"#, "labels.v"]),
            (r#"labels["*"]"#, vec![r#"labels["*"]"#]),
            ("*.v", vec!["labels.v"]),
            ("pods.*", vec![]),
            ("labels[*]", vec![]),
            ("pods[*].args[*]", vec!["pods[name=b].args[0]", "pods[name=b].args[1]"]),
            ("pods[1].*", vec!["pods[name=b].args", "pods[name=b].name"]),
            ("twins[*].v", vec!["twins[0].v", "twins[1].v"]),
            ("**.labels.v", vec!["labels.v", "pods[name=a].labels.v"]),
            ("**.**.args.**", vec!["pods[name=b].args"]),
            ("missing", vec![]),
        ] {
            let parsed: Pattern = pattern.parse().unwrap();
            assert_eq!(parsed.to_string(), pattern);
            assert_eq!(printed(parsed.select(&root)), expected, "{pattern}");
        }
    }

    #[test]
    fn an_item_that_comes_or_goes_is_ignored_whole_or_not_at_all() {
        let old = json!({"pods": [{"name": "a", "image": 1}, {"name": "b", "args": [1]}]});
        let new =
            json!({"pods": [{"name": "b", "image": 2, "args": [1, 2]}, {"name": "c", "image": 1}]});
        for (pattern, expected) in [
            ("pods[*].image", vec!["pods[name=b].image"]),
            ("**.args[*]", vec!["pods[name=b].args"]),
            ("*[name=c]", vec!["pods[name=c]"]),
        ] {
            let places = pattern.parse::<Pattern>().unwrap().places(&old, &new);
            assert_eq!(printed(places), expected, "{pattern}");
        }
    }

    #[test]
    fn a_path_takes_no_wildcard_and_a_pattern_no_half_of_one() {
        assert!("a[*].b".parse::<Path>().unwrap_err().to_string().contains("wildcard"));
        for text in ["a*", "***", "a.*b", "a[*", "a[**]"] {
            assert!(text.parse::<Pattern>().is_err(), "{text}");
        }
    }
}
