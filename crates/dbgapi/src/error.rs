//! What can go wrong, with the numbers of the C interface.

use std::ffi::CStr;

macro_rules! errors {
    ($($number:literal $name:ident $text:literal)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
        #[error("{}", self.text().to_string_lossy())]
        pub enum Error { $($name = -$number),* }

        impl Error {
            pub fn of_status(status: i32) -> Option<Error> {
                [$(Error::$name),*].into_iter().find(|&it| it as i32 == status)
            }

            pub fn text(self) -> &'static CStr {
                match self { $(Error::$name => $text),* }
            }
        }
    };
}

errors! {
    1 Failed c"the call failed"
    2 Corrupt c"the driver's answer or the GPU's saved state makes no sense"
    3 NotImplemented c"this is not implemented"
    4 NotAvailable c"this is not known"
    5 NotSupported c"the GPU or the process cannot do this"
    6 Argument c"an argument is null or out of range"
    7 Incompatible c"the arguments do not go together"
    8 AlreadyInitialised c"the library is already initialised"
    9 NotInitialised c"the library is not initialised"
    10 Restricted c"the driver or the runtime is too old or too new, or another debugger has the process"
    11 AlreadyAttached c"the process is already attached"
    12 NoArchitecture c"there is no such architecture"
    13 IllegalInstruction c"these bytes are no instruction that can be handled"
    14 NoCodeObject c"there is no such code object"
    15 NoMachine c"this kind of GPU is not supported"
    16 NoProcess c"there is no such process"
    17 Exited c"the process has ended"
    18 NoAgent c"there is no such agent"
    19 NoQueue c"there is no such queue"
    20 NoDispatch c"there is no such dispatch"
    21 NoWave c"there is no such wave"
    22 NotStopped c"the wave is not stopped"
    23 Stopped c"the wave is already stopped"
    24 Stopping c"the wave has already been asked to stop"
    25 NotResumable c"the wave's last event has not been processed"
    26 NoStepping c"there is no such displaced step"
    27 NoSteppingRoom c"there is no room for another displaced instruction"
    28 IsDisplaced c"the wave is in a displaced step"
    29 MustStep c"a wave in a displaced step can only make a single step"
    30 NoWatchpoint c"there is no such watchpoint"
    31 NoWatchpointLeft c"all of the GPU's watchpoints are in use"
    32 NoRegisterClass c"there is no such class of registers"
    33 NoRegister c"there is no such register"
    34 NoLane c"there is no such lane"
    35 NoAddressClass c"there is no such class of addresses"
    36 NoSpace c"there is no such address space"
    37 Memory c"there is no memory at that address"
    38 Conversion c"the address has no equal in that space"
    39 NoEvent c"there is no such event"
    40 NoBreakpoint c"there is no such breakpoint"
    41 Callback c"one of the client's callbacks failed"
    42 NoClientProcess c"the client has no such process"
    43 NoSymbol c"there is no symbol at that address"
    44 RegisterAbsent c"the wave does not have that register"
    45 NoWorkgroup c"there is no such work-group"
    46 ProcessState c"the process must first be kept from making progress and from starting waves"
    47 Frozen c"the process is frozen"
    48 AlreadyFrozen c"the process is already frozen"
    49 NotFrozen c"the process is not frozen"
}

pub type Result<T = ()> = std::result::Result<T, Error>;

pub(crate) fn require(condition: bool, error: Error) -> Result {
    if condition { Ok(()) } else { Err(error) }
}
