//! Every kind at once: under faults, through a restore, and as an earlier release stored it.

mod audit;
mod estate;
mod faults;
mod members;
mod restore;
mod stored;
mod world;
