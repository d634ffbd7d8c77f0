//! The Objects of an input, and whether another part of the input must be applied before their targets can be planned.

use std::collections::{HashMap, HashSet};

use chary_client::Resource;
use chary_cluster::defined_by;
use chary_plan::{Action, Ref, ResourcePlan};

use super::Options;
use crate::manifest::Manifest;
use crate::object::{DefaultNamespaces, ObjectFile};

pub(super) struct Objects {
    files: HashMap<Ref, ObjectFile>,
    /// The kinds that the input's CRDs define, those inside Objects too.
    announced: Vec<Resource>,
    /// The kind and name of all that the input would make or change, by itself or through Objects.
    coming: HashSet<(String, String)>,
}

impl Objects {
    pub fn of(input: &[Manifest], options: &Options) -> Self {
        let namespaces = DefaultNamespaces {
            of_objects: options.namespace.name(),
            of_cluster_objects: &options.operator_namespace,
        };
        // An Object that cannot be read is left out. The server says what is wrong with it.
        let files = input.iter().filter_map(|it| ObjectFile::read(&it.value, &namespaces)?.ok());
        let files: HashMap<_, _> = files.map(|file| (file.at.clone(), file)).collect();
        let manifests =
            input.iter().map(|it| &it.value).chain(files.values().map(|it| &it.spec.manifest.0));
        let announced = manifests.flat_map(defined_by).collect();
        Self { files, announced, coming: HashSet::new() }
    }

    /// Takes note of what the plan of the whole input, `resources`, would write.
    pub fn among(self, resources: &[ResourcePlan]) -> Self {
        let written =
            resources.iter().filter(|it| !matches!(it.action, Action::Delete | Action::Unchanged));
        let made =
            written.map(|plan| self.get(&plan.at).map_or(plan.at.clone(), ObjectFile::target));
        Self { coming: made.map(|at| (at.kind, at.name)).collect(), ..self }
    }

    pub fn get(&self, at: &Ref) -> Option<&ObjectFile> {
        self.files.get(at)
    }

    /// Whether the input brings something that the Object needs: a namespace, a CRD or a source.
    pub fn is_waiting(&self, object: &ObjectFile) -> bool {
        let target = object.target();
        let kubeconfig = object
            .spec
            .kubeconfig_secret_ref
            .iter()
            .map(|it| Ref::new("v1", "Secret", None, &it.name));
        let namespace =
            Ref::new("v1", "Namespace", None, target.namespace.as_ref().unwrap_or(&object.home));
        let mut needs = object.sources().chain(kubeconfig).chain([namespace]);
        self.announced
            .iter()
            .any(|it| (&it.api_version, &it.kind) == (&target.api_version, &target.kind))
            || needs.any(|need| self.coming.contains(&(need.kind, need.name)))
    }
}
