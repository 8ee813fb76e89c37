//! The records that are used here, each with its code and its fields in their order.

use crate::fields::{Few, Field, Fixed, IdMap, Readings};

pub trait Record: Sized {
    /// The codes of those that have one number and state no length.
    const BARE: &[u8] = &[];

    /// Appends the fields, and returns the code.
    fn put(&self, out: &mut Vec<u8>) -> u8;
    /// The outer `None` is for fields that make no sense, and the inner one for another kind of record.
    fn take(code: u8, bytes: &[u8]) -> Option<Option<Self>>;
}

macro_rules! records {
    ($(#[$doc:meta])* $name:ident $bare:tt; $($variant:ident = $code:literal { $($field:ident: $kind:ty),* })*) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq)]
        pub enum $name {
            $($variant { $($field: $kind),* },)*
        }

        impl Record for $name {
            const BARE: &[u8] = &$bare;

            #[inline]
            fn put(&self, out: &mut Vec<u8>) -> u8 {
                match self {
                    $($name::$variant { $($field),* } => {
                        $($field.put(out);)*
                        $code
                    })*
                }
            }

            #[inline]
            fn take(code: u8, mut bytes: &[u8]) -> Option<Option<$name>> {
                Some(Some(match code {
                    $($code => $name::$variant {
                        $($field: if bytes.is_empty() { Field::absent()? } else { Field::take(&mut bytes)? }),*
                    },)*
                    _ => return Some(None),
                }))
            }
        }
    };
}

records! {
    /// Of the whole archive. Names are references to strings.
    Definition [];
    Clock = 5 { ticks_per_second: u64, offset: u64, length: u64, unix_ns: u64 }
    Text = 10 { id: u32, text: String }
    Attribute = 11 { id: u32, name: u32, kind: u8, about: u32 }
    Node = 12 { id: u32, name: u32, class: u32, parent: u32 }
    LocationGroup = 13 { id: u32, name: u32, kind: u8, node: u32, creator: u32 }
    Location = 14 { id: u64, name: u32, kind: u8, events: u64, group: u32 }
    Region = 15 {
        id: u32, name: u32, about: u32, old_role: u8, file: u32, first_line: u32, last_line: u32,
        symbol: u32, role: u8, paradigm: u8, flags: u32
    }
    Group = 18 { id: u32, name: u32, old_kind: u8, members: Vec<u64>, kind: u8, paradigm: u8, flags: u32 }
    Metric = 19 { id: u32, name: u32, about: u32, source: u8, mode: u8, kind: u8, base: u8, exponent: i64, unit: u32 }
    MetricClass = 20 { id: u32, members: Few, occurrence: u8, recorder: u8 }
    MetricInstance = 21 { id: u32, class: u32, recorder: u64, scope_kind: u8, scope: u64 }
    Comm = 22 { id: u32, name: u32, group: u32, parent: u32, flags: u32 }
    Source = 33 { id: u32, file: u32, line: u32 }
    InterComm = 43 { id: u32, name: u32, first: u32, second: u32, common: u32, flags: u32 }
}

records! {
    /// Of one location.
    Local [];
    Mapping = 5 { kind: u8, map: IdMap }
    ClockOffset = 6 { time: Fixed, offset: i64, deviation: Fixed }
}

records! {
    /// Peers and roots are ranks in their communicator.
    Event [12, 13, 16, 17, 20, 21, 24, 28, 29, 30];
    Measurement = 11 { mode: u8 }
    Enter = 12 { region: u32 }
    Leave = 13 { region: u32 }
    Send = 14 { peer: u32, comm: u32, tag: u32, bytes: u64 }
    StartSend = 15 { peer: u32, comm: u32, tag: u32, bytes: u64, request: u64 }
    EndSend = 16 { request: u64 }
    StartReceive = 17 { request: u64 }
    Receive = 18 { peer: u32, comm: u32, tag: u32, bytes: u64 }
    EndReceive = 19 { peer: u32, comm: u32, tag: u32, bytes: u64, request: u64 }
    Cancel = 21 { request: u64 }
    BeginCollective = 22 {}
    Collective = 23 { operation: u8, comm: u32, root: u32, sent: u64, received: u64 }
    Readings = 31 { metric: u32, values: Readings }
    Fork = 53 { paradigm: u8, threads: u32 }
    Join = 54 { paradigm: u8 }
    Acquire = 57 { paradigm: u8, lock: u32, order: u32 }
    Release = 58 { paradigm: u8, lock: u32, order: u32 }
    StartCollective = 85 { request: u64 }
    EndCollective = 86 { operation: u8, comm: u32, root: u32, sent: u64, received: u64, request: u64 }
}
