use crate::engine::Registration;

pub(crate) fn provider_registrations() -> Vec<Registration> {
    Vec::new()
}

pub(crate) fn binding_registrations() -> Vec<Registration> {
    Vec::new()
}
