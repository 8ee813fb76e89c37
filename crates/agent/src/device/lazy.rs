//! State on the heap that a forked child does not inherit.

use std::marker::PhantomData;
use std::ptr::null_mut;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{AcqRel, Acquire};

/// Valid when zeroed, and then empty. Its value is never dropped.
pub struct Lazy<T>(AtomicPtr<T>, PhantomData<T>);

impl<T: Default + Sync> Lazy<T> {
    #[inline]
    pub fn made(&self) -> Option<&T> {
        // SAFETY: it is null or a box that has been leaked.
        unsafe { self.0.load(Acquire).as_ref() }
    }

    #[inline]
    pub fn get(&self) -> &T {
        self.made().unwrap_or_else(|| self.make())
    }

    #[cold]
    fn make(&self) -> &T {
        let new = Box::into_raw(Box::default());
        let first = self.0.compare_exchange(null_mut(), new, AcqRel, Acquire).err();
        // SAFETY: a box that lost the race has been seen by nobody, and the winner stays for good.
        unsafe { &*first.inspect(|_| drop(Box::from_raw(new))).unwrap_or(new) }
    }
}
