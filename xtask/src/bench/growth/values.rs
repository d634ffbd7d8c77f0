//! More and more values that one Object takes from a Secret, and hands out again.

use anyhow::Result;
use serde_json::{Value, json};

use super::{Growth, Sample, Times};
use crate::bench::work;

const USUAL: usize = 100;

pub async fn sample(growth: &Growth<'_>) -> Result<Sample> {
    let size = growth.bench.scaled(USUAL);
    let usual = times(growth, size, growth.bench.scaled(5)).await?;
    let tenfold = times(growth, 10 * size, 1).await?;
    Ok(Sample { work: format!("{} `valuesFrom` and `outputs`", 10 * size), usual, tenfold })
}

async fn times(growth: &Growth<'_>, size: usize, repeats: usize) -> Result<Times> {
    let (api, name) = (&growth.setup.api, format!("values-{size}"));
    let keys = || (0..size).map(|index| format!("K{index}"));
    let variable = |key: &str| format!("spec.template.spec.containers[0].env[name={key}].value");
    let entry = |key: String| {
        let path = format!("data.{key}");
        let source = json!({"apiVersion": "v1", "kind": "Secret", "name": name, "path": path});
        json!({"source": source, "to": variable(&key)})
    };
    let outputs: Value = keys().map(|key| (key.clone(), variable(&key))).collect();
    let mut object = growth.setup.object(work::target(4 * size + 3, 0));
    object["metadata"]["name"] = name.clone().into();
    object["spec"]["valuesFrom"] = keys().map(entry).collect();
    object["spec"]["outputs"] = json!({"secretName": format!("{name}-out"), "values": outputs});
    growth.files.write("object.yaml", work::file([object.clone()])?)?;

    let data = keys().map(|key| (key.clone(), format!("value-of-{key}"))).collect();
    api.apply(work::secret(&name, data)).await?;
    let plan = growth.run(work::NAMESPACE, &["plan -f object.yaml"], repeats)?;
    let create = async {
        api.apply(object).await?;
        api.wait(format!("Object/{name}"), "Ready").await.map(drop)
    };
    Ok([("`plan`", plan), ("a new Object", growth.operator_time(create).await?)].into())
}
