use crate::engine::Registration;

pub(crate) fn registrations() -> Vec<Registration> {
    Vec::new()
}
