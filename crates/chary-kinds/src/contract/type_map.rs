//! A map that holds at most one value of each Rust type.

use std::any::{Any, TypeId};
use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;

#[derive(Default)]
pub struct TypeMap(Mutex<HashMap<TypeId, Arc<dyn Any + Send + Sync>>>);

impl TypeMap {
    pub fn get_or_insert_with<T: Any + Send + Sync>(
        &self,
        make: impl FnOnce() -> Arc<T>,
    ) -> Arc<T> {
        let mut values = self.0.lock();
        let known = values.get(&TypeId::of::<T>()).and_then(|value| value.clone().downcast().ok());
        let value = known.unwrap_or_else(make);
        values.insert(TypeId::of::<T>(), value.clone());
        value
    }

    pub fn remove<T: Any + Send + Sync>(&self) -> Option<Arc<T>> {
        self.0.lock().remove(&TypeId::of::<T>())?.downcast().ok()
    }

    /// Moves all of `other` here.
    pub fn take_all(&self, other: &Self) {
        self.0.lock().extend(other.0.lock().drain());
    }

    pub fn clear(&self) {
        self.0.lock().clear();
    }
}
