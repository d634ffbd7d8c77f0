//! Holding many paths against many others.

use std::collections::HashSet;

use super::{Path, Segment, starts_with};

/// A set of paths that tells quickly whether one of them covers or overlaps another path.
pub struct PathSet<'a> {
    paths: HashSet<&'a [Segment]>,
    /// Every path of the set, and every prefix of one.
    starts: HashSet<&'a [Segment]>,
    /// The sets of field names by which the paths pick list items.
    keys: HashSet<Vec<&'a str>>,
}

impl<'a> FromIterator<&'a Path> for PathSet<'a> {
    fn from_iter<I: IntoIterator<Item = &'a Path>>(paths: I) -> Self {
        let paths: HashSet<_> = paths.into_iter().map(Path::segments).collect();
        let starts = paths.iter().copied().flat_map(starts).collect();
        Self { starts, keys: paths.iter().copied().flat_map(keys).collect(), paths }
    }
}

impl PathSet<'_> {
    /// Whether a path of the set lies at or above `path`.
    pub fn covers(&self, Path(path): &Path) -> bool {
        starts(path).any(|it| self.paths.contains(it))
            || self.respelled(path).any(|ours| starts_with(path, ours))
    }

    /// Whether a path of the set lies at, above or below `path`.
    pub fn overlaps(&self, path: &Path) -> bool {
        self.starts.contains(&*path.0)
            || self.covers(path)
            || self.respelled(&path.0).any(|ours| starts_with(ours, &path.0))
    }

    /// The paths that must be compared with `path` one by one. That is all of them if one may pick the same list item
    /// by more fields or by fewer, which a hash lookup would miss, and otherwise none.
    fn respelled(&self, path: &[Segment]) -> impl Iterator<Item = &[Segment]> {
        let is_akin = |a: &Vec<&str>, b: &Vec<&str>| a != b && a.iter().any(|it| b.contains(it));
        let may_be = keys(path).any(|theirs| self.keys.iter().any(|ours| is_akin(ours, &theirs)));
        may_be.then_some(&self.paths).into_iter().flatten().copied()
    }
}

fn starts(path: &[Segment]) -> impl Iterator<Item = &[Segment]> {
    (0..=path.len()).map(|length| &path[..length])
}

fn keys(path: &[Segment]) -> impl Iterator<Item = Vec<&str>> {
    path.iter().filter_map(|segment| match segment {
        Segment::Key(pairs) => Some(pairs.iter().map(|(field, _)| field.as_str()).collect()),
        _ => None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_answers_as_each_path_would() {
        let texts =
            ["a", "a.b", "a.c", "b[0]", "b[k=1]", "b[k=1,j=2].c", "b[j=2,k=1]", "b[k=2].c", "b"];
        let paths: Vec<Path> = texts.iter().map(|it| it.parse().unwrap()).collect();
        for ours in paths.iter().chain([&Path::default()]) {
            for theirs in &paths {
                let set = PathSet::from_iter([ours]);
                assert_eq!(set.covers(theirs), theirs.starts_with(ours), "{ours} and {theirs}");
                assert_eq!(set.overlaps(theirs), theirs.overlaps(ours), "{ours} and {theirs}");
            }
        }
    }
}
