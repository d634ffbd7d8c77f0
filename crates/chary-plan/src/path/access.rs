//! Reading and editing a document by path.

use serde_json::{Map, Value};

use super::{Path, PathError, Segment, scalar_text};

impl Segment {
    /// The position in `items` that this segment picks.
    pub(crate) fn position(&self, items: &[Value]) -> Option<usize> {
        match self {
            Self::Field(_) => None,
            Self::Index(index) => (*index < items.len()).then_some(*index),
            Self::Key(pairs) => items.iter().position(|item| {
                pairs.iter().all(|(name, value)| {
                    item.get(name).and_then(scalar_text).is_some_and(|text| text == *value)
                })
            }),
        }
    }

    pub fn get<'a>(&self, parent: &'a Value) -> Option<&'a Value> {
        match self {
            Self::Field(name) => parent.get(name),
            _ => parent.get(self.position(parent.as_array()?)?),
        }
    }

    fn get_mut<'a>(&self, parent: &'a mut Value) -> Option<&'a mut Value> {
        match self {
            Self::Field(name) => parent.get_mut(name),
            _ => parent.get_mut(self.position(parent.as_array()?)?),
        }
    }

    fn get_or_add<'a>(&self, parent: &'a mut Value) -> Result<&'a mut Value, &'static str> {
        if parent.is_null() {
            *parent = if matches!(self, Self::Field(_)) {
                Map::new().into()
            } else {
                Value::Array(Vec::new())
            };
        }
        match (self, parent) {
            (Self::Field(name), Value::Object(map)) => Ok(map.entry(name).or_insert(Value::Null)),
            (Self::Field(_), _) => Err("one of its parents is not a map"),
            (_, Value::Array(items)) => {
                let position = self.position(items).unwrap_or(items.len());
                match self {
                    _ if position < items.len() => {}
                    Self::Key(pairs) => items.push(pairs.iter().cloned().collect()),
                    Self::Index(index) if *index == position => items.push(Value::Null),
                    _ => {}
                }
                items.get_mut(position).ok_or("the list is too short")
            }
            _ => Err("one of its parents is not a list"),
        }
    }
}

impl Path {
    pub fn get<'a>(&self, root: &'a Value) -> Option<&'a Value> {
        self.0.iter().try_fold(root, |value, segment| segment.get(value))
    }

    pub fn get_mut<'a>(&self, root: &'a mut Value) -> Option<&'a mut Value> {
        self.0.iter().try_fold(root, |value, segment| segment.get_mut(value))
    }

    /// Sets the value, making the maps and list items that are missing on the way.
    pub fn set(&self, root: &mut Value, value: Value) -> Result<(), PathError> {
        let slot = self.0.iter().try_fold(root, |value, segment| segment.get_or_add(value));
        *slot.map_err(|cause| PathError::Unsettable { path: self.clone(), cause })? = value;
        Ok(())
    }

    pub fn remove(&self, root: &mut Value) -> Option<Value> {
        match (self.0.last()?, self.parent()?.get_mut(root)?) {
            (Segment::Field(name), Value::Object(map)) => map.remove(name),
            (segment, Value::Array(items)) => {
                segment.position(items).map(|position| items.remove(position))
            }
            _ => None,
        }
    }

    /// Copies the value at this path from `source` to `root`. If `source` has none, it is removed from `root`, with any
    /// parent that this leaves empty.
    pub fn copy(&self, source: &Value, root: &mut Value) -> Result<(), PathError> {
        if let Some(value) = self.get(source) {
            return self.set(root, value.clone());
        }
        let is_empty = |it: &Value| *it == Value::Object(Map::new()) || *it == Value::Array(vec![]);
        self.remove(root);
        for parent in self.ancestors().skip(1) {
            if parent.get(source).is_none() && parent.get(root).is_some_and(is_empty) {
                parent.remove(root);
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn path(text: &str) -> Path {
        text.parse().unwrap()
    }

    #[test]
    fn set_makes_missing_parents() {
        let mut root = json!({"env": [{"name": "A"}]});
        path("env[name=B].value").set(&mut root, json!("b")).unwrap();
        path("spec.args[0]").set(&mut root, json!("x")).unwrap();
        assert_eq!(
            root,
            json!({"env": [{"name": "A"}, {"name": "B", "value": "b"}], "spec": {"args": ["x"]}})
        );
    }

    #[test]
    fn set_never_overwrites_a_parent_or_leaves_a_gap() {
        for text in ["a.b", "a[0]", "list[2]"] {
            assert!(path(text).set(&mut json!({"a": 1, "list": [0]}), json!(2)).is_err(), "{text}");
        }
    }

    #[test]
    fn keys_match_numbers_as_text() {
        let mut root = json!({"ports": [{"port": 80}, {"port": 443, "name": "tls"}]});
        assert_eq!(path("ports[port=80]").remove(&mut root), Some(json!({"port": 80})));
        assert_eq!(path("ports[0].name").get(&root), Some(&json!("tls")));
    }
}
