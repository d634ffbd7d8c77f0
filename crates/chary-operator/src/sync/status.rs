//! What comes down: the copy's status, in the consumer's terms.

use chary_kinds::{BoundApi, StatusWrites};
use serde_json::{Value, json};

use super::origin::Origin;

const OBSERVED: &str = "observedGeneration";

/// The status to write to `object`, or `None` if it has it already. `Null` removes the status.
pub(super) fn change(
    api: &BoundApi,
    object: &Value,
    copy: &Value,
    origin: &Origin,
) -> Option<Value> {
    if api.status_schema.is_null() {
        return None;
    }
    let current = Origin::of_object(&origin.cluster, object, &api.metadata);
    let is_latest = current.content == origin.content;
    let status_at = |generation| {
        let mut status = translate(
            copy,
            &object["status"],
            if is_latest { generation } else { origin.generation },
        );
        conform(&mut status, &api.status_schema);
        status
    };
    let wanted = status_at(current.generation);
    (wanted != object["status"]).then(|| match api.status_writes {
        StatusWrites::Subresource => wanted,
        // This very write raises the generation.
        StatusWrites::WithObject => status_at(current.generation + 1),
    })
}

/// The JSON patch that gives `object` the `status`, and gets a conflict if `object` is out of date.
pub(super) fn patch(object: &Value, status: Value) -> Value {
    let version = &object["metadata"]["resourceVersion"];
    // The API server applies a patch before it compares versions. A `remove` alone would make the patch invalid, and not
    // a conflict, when the status has gone since `object` was read.
    let removal = status.is_null().then(|| json!({"op": "remove", "path": "/status"}));
    let writes = [
        json!({"op": "replace", "path": "/metadata/resourceVersion", "value": version}),
        json!({"op": "add", "path": "/status", "value": status}),
    ];
    writes.into_iter().chain(removal).collect()
}

/// Each cluster counts generations for itself. Where the provider has observed the copy as it is now, it has
/// observed the consumer's generation `sent`. Otherwise, what was last known still holds.
fn translate(copy: &Value, known: &Value, sent: i64) -> Value {
    let generation = copy["metadata"]["generation"].as_i64().unwrap_or_default();
    let rewrite = |holder: &mut Value, known: &Value| {
        if let Some(observed) = holder.get_mut(OBSERVED) {
            let behind =
                known[OBSERVED].as_i64().filter(|&known| known <= sent).unwrap_or(sent - 1);
            *observed = if observed.as_i64() >= Some(generation) { sent } else { behind }.into();
        }
    };
    let mut status = copy["status"].clone();
    rewrite(&mut status, known);
    for condition in
        status.get_mut("conditions").and_then(Value::as_array_mut).into_iter().flatten()
    {
        let mut conditions = known["conditions"].as_array().into_iter().flatten();
        let known = conditions.find(|known| known["type"] == condition["type"]);
        rewrite(condition, known.unwrap_or(&Value::Null));
    }
    status
}

/// Prunes and defaults as the consumer's API server will, whose schema may be older than the provider's.
fn conform(value: &mut Value, schema: &Value) {
    if value.is_null() && schema["nullable"] != true {
        value.clone_from(&schema["default"]);
    }
    let free_form = schema["x-kubernetes-preserve-unknown-fields"] == true;
    match value {
        Value::Array(items) if !free_form => {
            items.iter_mut().for_each(|item| conform(item, &schema["items"]))
        }
        Value::Object(fields) => {
            for (name, property) in schema["properties"].as_object().into_iter().flatten() {
                if let Some(default) = property.get("default") {
                    fields.entry(name).or_insert_with(|| default.clone());
                }
            }
            let embedded = schema["x-kubernetes-embedded-resource"] == true;
            fields.retain(|name, field| {
                match schema["properties"].get(name).or(schema.get("additionalProperties")) {
                    _ if embedded
                        && matches!(name.as_str(), "apiVersion" | "kind" | "metadata") =>
                    {
                        true
                    }
                    Some(schema) => {
                        conform(field, schema);
                        !field.is_null() || schema["nullable"] == true
                    }
                    None => free_form,
                }
            });
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn free_form() -> BoundApi {
        crate::sync::link::example_api(
            json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true}),
        )
    }

    fn at(generation: i64, status: Value) -> Value {
        json!({"metadata": {"generation": generation}, "spec": {"size": 1}, "status": status})
    }

    fn observed(generation: i64) -> Value {
        json!({OBSERVED: generation, "conditions": [{"type": "Ready", OBSERVED: generation}]})
    }

    fn settled(api: &BoundApi, object: &Value, copy: &Value) -> Option<Value> {
        change(api, object, copy, &Origin::of_object("c1", object, &api.metadata))
    }

    #[test]
    fn the_observed_generation_is_current_only_when_the_providers_is() {
        let api = free_form();
        assert_eq!(settled(&api, &at(7, observed(4)), &at(2, observed(2))), Some(observed(7)));
        assert_eq!(
            settled(&api, &at(7, observed(4)), &at(8, observed(7))),
            None,
            "equal numbers mean nothing"
        );
        assert_eq!(settled(&api, &at(1, Value::Null), &at(9, observed(8))), Some(observed(0)));
    }

    #[test]
    fn an_edit_that_has_not_gone_up_is_not_observed() {
        let sent = Origin::of_object("c1", &at(4, Value::Null), &Default::default());
        let mut edited = at(5, Value::Null);
        edited["spec"]["size"] = 2.into();
        assert_eq!(change(&free_form(), &edited, &at(2, observed(2)), &sent), Some(observed(4)));
    }

    #[test]
    fn without_a_subresource_one_write_settles_although_it_raises_the_generation() {
        let api = BoundApi { status_writes: StatusWrites::WithObject, ..free_form() };
        let copy = at(2, observed(2));
        assert_eq!(settled(&api, &at(1, Value::Null), &copy), Some(observed(2)));
        assert_eq!(settled(&api, &at(2, observed(2)), &copy), None);
    }

    #[test]
    fn status_is_compared_as_the_consumer_would_store_it() {
        let node = json!({"type": "object", "properties": {"name": {}, "port": {"default": 5432}}});
        let api = crate::sync::link::example_api(
            json!({"properties": {"phase": {}, "nodes": {"items": node}, "zones": {"additionalProperties": {}}}}),
        );
        let copy = at(
            1,
            json!({"phase": null, "newer": 1, "nodes": [{"name": "a", "newer": 1}], "zones": {"eu": 2}}),
        );
        let stored = json!({"nodes": [{"name": "a", "port": 5432}], "zones": {"eu": 2}});
        assert_eq!(settled(&api, &at(1, Value::Null), &copy), Some(stored.clone()));
        assert_eq!(settled(&api, &at(1, stored), &copy), None);
    }

    #[test]
    fn a_new_copy_takes_the_old_status_away() {
        assert_eq!(
            settled(&free_form(), &at(1, observed(1)), &at(1, Value::Null)),
            Some(Value::Null)
        );
    }
}
