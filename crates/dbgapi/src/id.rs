//! Handles. None is given out twice, so a stale one never names something else.

use std::sync::atomic::{AtomicU64, Ordering};

static NEXT: AtomicU64 = AtomicU64::new(1);

macro_rules! ids {
    ($($name:ident)*) => {$(
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub u64);

        impl $name {
            pub(crate) fn new() -> $name {
                $name(NEXT.fetch_add(1, Ordering::Relaxed))
            }
        }
    )*};
}

ids!(AgentId BreakpointId CodeObjectId DispatchId EventId ProcessId QueueId SteppingId WatchpointId WaveId WorkgroupId);
