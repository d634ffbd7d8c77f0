//! `outputs`: values of the live target, for a Secret beside the Object.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use chary_api::object::Outputs;
use chary_plan::{Failure, Lookup, Unhealthy};
use serde_json::Value;

use super::manifest;
use crate::{Output, OutputContent};

/// The API server's size limit for a Secret. It is checked after each value, since many outputs may copy one large
/// value.
const MAX_BYTES: usize = 1 << 20;

/// The output Secret. It has all values or fails, so that its readers never see half of them.
pub(super) fn secret(
    outputs: &Outputs,
    namespace: &str,
    target: &Value,
) -> Result<Output, Unhealthy> {
    let (mut data, mut bytes, lookup) = (BTreeMap::new(), 0, Lookup::default());
    for (key, path) in &outputs.values {
        let value = value(path, target, &lookup)
            .map_err(|failure| failure.context(format!("spec.outputs.values.{key}")))?;
        bytes += value.len();
        if bytes > MAX_BYTES {
            let message = format!(
                "spec.outputs.values are over the {} MiB that a Secret holds; take fewer or smaller ones",
                MAX_BYTES >> 20
            );
            return Err(Failure::invalid(message).into());
        }
        data.insert(key.clone(), value.into());
    }
    Ok(Output {
        namespace: namespace.into(),
        name: outputs.secret_name.clone(),
        content: OutputContent::Secret(data),
    })
}

fn value<'a>(path: &str, target: &'a Value, lookup: &Lookup<'a>) -> Result<Vec<u8>, Unhealthy> {
    let path = manifest::parse(path)?;
    Ok(match lookup.get(&path, target) {
        None => {
            return Err(Unhealthy::progressing(format!("the target has nothing at {path} yet")));
        }
        Some(Value::String(text)) if manifest::is_encoded(target, &path) => {
            BASE64_STANDARD.decode(text).unwrap_or_default()
        }
        Some(Value::String(text)) => text.clone().into_bytes(),
        Some(other) => other.to_string().into_bytes(),
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn copies_of_one_value_end_where_no_secret_would_hold_them() {
        let target = json!({"k": "x".repeat(MAX_BYTES / 2)});
        let problem = |count| {
            let values = (0..count).map(|index| (format!("k{index}"), "k".into())).collect();
            let outputs = Outputs { secret_name: "out".into(), values };
            secret(&outputs, "shop", &target).err().map(|it| it.label().to_owned())
        };
        assert_eq!((problem(2), problem(3)), (None, Some("Invalid".into())));
    }
}
