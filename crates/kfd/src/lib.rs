//! What AMD's kernel driver (KFD), the GPU's firmware and the runtime agree on.
//!
//! The layouts are those of `linux/kfd_ioctl.h`, `hsa.h`, `amd_hsa_queue.h` and `amd_hsa_signal.h`.

#![forbid(unsafe_code)]

pub mod context;
pub mod debug;
pub mod ioctl;
pub mod loader;
pub mod queue;
pub mod wire;

/// Declares structures that cross to C as bytes.
macro_rules! layouts {
    ($($(#[$about:meta])* $name:ident { $($(#[$note:meta])* $field:ident: $kind:ty),* $(,)? })*) => {$(
        $(#[$about])*
        #[derive(Clone, Copy, Debug, zerocopy::FromBytes, zerocopy::Immutable, zerocopy::IntoBytes)]
        #[repr(C)]
        pub struct $name { $($(#[$note])* pub $field: $kind),* }
    )*};
}
pub(crate) use layouts;
