//! The account with which a pipeline plans, pushes and rolls back one Bundle, and can write nothing else.

use chary_client::Cluster;
use chary_kinds::bundle::revision::{BUNDLE_LABEL, TYPE};
use chary_plan::Failure;
use serde_json::json;

use super::bundle::{label, rights_of};
use super::rights::{Account, Protected};
use super::{Options, Purpose, policy};
use crate::Generated;
use crate::bundle::{BundleClient, Input};

pub async fn for_pipeline(
    cluster: &Cluster,
    named: &BundleClient<'_>,
    input: Option<Input>,
    options: Options<'_>,
) -> Result<Generated, Failure> {
    let options = Options { purpose: Purpose::Preview, ..options };
    let (mut generated, _, mut rights) = rights_of(cluster, named, input, &options).await?;
    let (namespace, bundle) = (named.namespace(), &named.at.name);
    let account = Account { namespace: namespace.into(), name: format!("chary-pipeline-{bundle}") };
    let of = |namespace: Option<&str>, group: &str, plural: &str, name: &str| Protected {
        namespace: namespace.map(Into::into),
        group: group.into(),
        plural: plural.into(),
        name: name.into(),
    };
    let here = Some(namespace);
    rights.grant(of(here, chary_api::GROUP, "bundles", bundle), &["get", "list", "watch", "patch"]);
    rights.grant(of(here, chary_api::GROUP, "bundles", ""), &["create"]);
    rights.grant(of(here, chary_api::GROUP, "planrecords", ""), &["list"]);
    rights.grant(of(None, chary_api::GROUP, "approvalpolicies", ""), &["list"]);
    rights.grant(of(None, "", "namespaces", namespace), &["get"]);
    rights.grant(Protected::secret(namespace, ""), &["get", "list", "create", "delete"]);
    let (name, label_key) = (json!(bundle), json!(BUNDLE_LABEL));
    let is_its_own = format!(
        "request.?namespace.orValue('') == {} && (\
         (request.resource.group == 'chary.dev' && request.resource.resource == 'bundles' && request.name == {name}) || \
         (request.resource.group == '' && request.resource.resource == 'secrets' && [object, oldObject].all(it, it == null || \
         (it.?type.orValue('') == {} && it.metadata.?labels[?{label_key}].orValue('') == {name}))))",
        json!(namespace),
        json!(TYPE),
    );
    let message = format!("{} may write only the Bundle {bundle} and its revisions", account.name);
    generated.resources.extend(policy::dry_runs_and(&account, &is_its_own, &message));
    generated
        .resources
        .extend(rights.manifests(cluster, &account, Some(&label(named, &options))).await?);
    generated.notes.add(
        account.user_name(),
        format!(
            "it can read every Secret in namespace {namespace}, since RBAC cannot tell a revision from another Secret. \
             Through the Bundle it can have the rights of any account that Chary may act as there, unless an ApprovalPolicy \
             makes that wait. It cannot approve"
        ),
    );
    Ok(generated)
}
