//! What the simulator found and counted, by source line and in words.

mod advice;
mod errors;
mod module;
mod profile;
pub mod report;

pub use self::errors::Errors;
pub use self::module::{Module, Modules};
pub use self::profile::Profiles;

fn count(number: impl Into<u64>) -> String {
    indicatif::HumanCount(number.into()).to_string()
}

fn bytes(number: impl Into<u64>) -> String {
    match number.into() {
        1 => "1 byte".into(),
        number => format!("{} bytes", count(number)),
    }
}
