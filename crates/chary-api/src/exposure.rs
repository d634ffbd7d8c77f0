use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;

pub(crate) fn crds() -> Vec<CustomResourceDefinition> {
    Vec::new()
}
