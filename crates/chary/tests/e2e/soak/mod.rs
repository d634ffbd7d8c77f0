//! Every kind at once: under faults, through a restore, and from an earlier release.

mod approvals;
mod audit;
mod external;
mod faults;
mod foreign_fields;
mod installation;
mod members;
mod policy;
mod restore;
mod sharing;
mod stored;
mod upgrade;
