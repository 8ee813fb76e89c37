//! ROCTx's ranges.

use std::ffi::CStr;
use std::sync::Mutex;

use hetscope_trace::definition::SiteId;
use hetscope_trace::layout::Api;
use hetscope_trace::role::Role;

use super::state;
use crate::call::{Call, Parameters};
use crate::device::{Names, lock};
use crate::lane::spans::{self, Origin, Outcome, Tag, Which};
use crate::{site, system};

traced! { Some(Api::Roctx);
    roctxRangePushA(text) PLAIN => pushes(text, false);
    roctxMarkA(text) PLAIN => pushes(text, true);
    roctxRangePop() PLAIN => pops();
    roctxRangeStartA(text) PLAIN => starts(text);
    roctxRangeStop(id) PLAIN => stops(id);
}

pub type Ranges = Mutex<Names>;

/// # Safety
/// `text` is null or a string. The shapes are unsafe as `Call::pass` is, too.
unsafe fn function(text: usize) -> SiteId {
    // SAFETY: up to the caller.
    let name = if text == 0 { c"(no name)" } else { unsafe { CStr::from_ptr(text as _) } };
    lock(&state().ranges).site(Api::Roctx, Role::RANGE, name.to_bytes())
}

/// A mark is a range with next to no length.
unsafe fn pushes(call: Call<impl Parameters>, text: usize, is_mark: bool) -> usize {
    system::keeping_errno(|| {
        // SAFETY: see above.
        spans::begin(
            Tag::of_ranges(0),
            unsafe { function(text) },
            call.caller,
            Origin::Caller(site::USER_FRAMES),
            &[],
        );
    });
    // SAFETY: see above.
    unsafe { if is_mark { pops(call) } else { call.pass() } }
}

unsafe fn pops(call: Call<impl Parameters>) -> usize {
    system::keeping_errno(|| {
        spans::end(Which::Tagged(Tag::of_ranges(0)), call.caller, Outcome::Ended(None, &[]))
    });
    // SAFETY: see above.
    unsafe { call.pass() }
}

unsafe fn starts(call: Call<impl Parameters>, text: usize) -> usize {
    // SAFETY: see above.
    unsafe {
        let id = call.pass();
        system::keeping_errno(|| state().started.begin(function(text), call.caller, Some(id)))
    }
}

unsafe fn stops(call: Call<impl Parameters>, id: usize) -> usize {
    system::keeping_errno(|| state().started.end(id, "ROCTx"));
    // SAFETY: see above.
    unsafe { call.pass() }
}
