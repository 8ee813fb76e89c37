//! The C interface of ROCdbgapi 0.77, as `include/amd-dbgapi.h` declares it.
//!
//! Each function's safety conditions are that header's: a pointer is null or good for what it is said to hold.

mod architecture;
mod client;
mod handles;
mod instructions;
mod library;
mod memory;
mod objects;
mod processes;
mod registers;
mod waves;

/// Exports functions that need the library to be initialised, and whose bodies give a `Result`.
macro_rules! exports {
    ($(fn $name:ident($($argument:ident: $kind:ty),* $(,)?) $body:block)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($argument: $kind),*) -> $crate::library::Status {
            $crate::library::guard(stringify!($name), || $crate::client::callbacks().and_then(|_| $body))
        }
    )*};
}
pub(crate) use exports;
