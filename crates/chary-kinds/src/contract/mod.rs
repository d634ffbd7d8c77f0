//! What a kind is asked, what it may read, and what it answers.

mod context;
mod desired;
mod kind;
mod login;
mod prepare;
mod registration;
mod report;
mod type_map;
mod work;

pub use chary_api::common::ResourcePolicy;
pub use chary_plan::Review;

pub use self::context::{Context, ContextBase, Environment};
pub use self::desired::{CacheScope, DesiredState};
pub use self::kind::{Connected, DynKind, Kind, erase};
pub use self::login::{Login, Purpose};
pub use self::prepare::{Wanted, policy_for, prepare};
pub use self::registration::Registration;
pub use self::report::{
    Condition, ConditionStatus, Output, OutputContent, PlanResult, Report, TargetResult,
    TargetState,
};
pub use self::type_map::TypeMap;
pub use self::work::{
    BoundApi, Forwarding, LinkConfig, ObjectRelease, Offboarding, ProviderLink, SourceInput,
    SourceOrder, StatusWrites, SyncOrder, SyncWork, Withdrawal, Work,
};
