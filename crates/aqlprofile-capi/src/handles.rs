//! What the handles that callers hold stand for.

use std::any::Any;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::status::{Failure, Result, Status, guard};

/// Numbers are never used twice, so a stale handle is an error and not another's packets.
struct Handles {
    last: u64,
    all: BTreeMap<u64, Arc<dyn Any + Send + Sync>>,
}

static HANDLES: Mutex<Handles> = Mutex::new(Handles { last: 0, all: BTreeMap::new() });

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn keep(object: impl Any + Send + Sync) -> u64 {
    let (object, mut handles) = (Arc::new(object), lock(&HANDLES));
    handles.last += 1;
    let handle = handles.last;
    handles.all.insert(handle, object);
    handle
}

pub fn find<T: Any + Send + Sync>(handle: u64) -> Result<Arc<T>> {
    let object = lock(&HANDLES).all.get(&handle).cloned();
    object.and_then(|it| it.downcast().ok()).ok_or(Failure::Handle)
}

pub fn delete(handle: u64) -> Status {
    guard(|| {
        // Dropping calls the caller back, which must not find the lock taken.
        let object = lock(&HANDLES).all.remove(&handle);
        drop(object);
        Ok(())
    })
}
