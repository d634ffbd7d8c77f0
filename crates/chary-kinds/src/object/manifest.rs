//! From an Object's spec to what it wants.

use chary_api::object::ObjectSpec;
use chary_plan::kubernetes::annotations;
use chary_plan::{Desired, Doc, Failure, Path, Pattern, Ref, kubernetes};
use serde_json::{Value, json};

use super::values_from::Values;

/// The target, with the manifest's namespace if it has one.
pub fn target(spec: &ObjectSpec, object_name: &str) -> Ref {
    let at = kubernetes::identity(&spec.manifest.0);
    if at.name.is_empty() { Ref { name: object_name.into(), ..at } } else { at }
}

pub(super) fn assemble(spec: &ObjectSpec, at: Ref, values: &Values) -> Result<Desired, Failure> {
    let doc = values.fill(placed(spec.manifest.0.clone(), &at)?)?;
    let ignore = ignored(&spec.ignore, "spec.ignore")?;
    let allowed = annotations::allowed(doc.expose())?;
    Ok(Desired { ignore, allowed, ..Desired::new(at, doc) })
}

/// `manifest` with the name and namespace of `at`.
pub(crate) fn placed(mut manifest: Value, at: &Ref) -> Result<Doc, Failure> {
    Path::of(["metadata", "name"]).set(&mut manifest, at.name.clone().into())?;
    match &at.namespace {
        Some(namespace) => {
            Path::of(["metadata", "namespace"]).set(&mut manifest, namespace.clone().into())?
        }
        None => drop(Path::of(["metadata", "namespace"]).remove(&mut manifest)),
    }
    Ok(Doc::new(manifest))
}

/// The paths to ignore that `field` of a spec lists.
pub(crate) fn ignored(paths: &[String], field: &str) -> Result<Vec<Pattern>, Failure> {
    let parsed = |(index, path): (usize, &String)| {
        path.parse::<Pattern>().map_err(|it| Failure::from(it).context(format!("{field}[{index}]")))
    };
    let paths: Vec<Pattern> = paths.iter().enumerate().map(parsed).collect::<Result<_, _>>()?;
    match paths.iter().find(|path| holds_identity(path)) {
        Some(path) => Err(Failure::invalid(format!(
            "{field}: {path} names the target, and cannot be ignored"
        ))),
        None => Ok(paths),
    }
}

pub(super) fn parse(path: &str) -> Result<Path, Failure> {
    Ok(path.parse()?)
}

fn holds_identity(pattern: &Pattern) -> bool {
    let identity = json!({"apiVersion": "", "kind": "", "metadata": {"name": "", "namespace": ""}});
    !pattern.select(&identity).is_empty()
}

/// Whether `path` leads into a Secret's `data`.
pub(super) fn is_encoded(object: &Value, path: &Path) -> bool {
    kubernetes::is_secret(object) && path.starts_with(&Path::of(["data"]))
}
