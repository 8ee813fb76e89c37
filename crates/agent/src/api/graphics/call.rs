//! One call of a graphics API.

use std::cell::Cell;

use hetscope_graphics::Signature;
use hetscope_trace::definition::SiteId;
use hetscope_trace::event::Note;
use hetscope_trace::layout::Api;
use hetscope_trace::role::Role;

use super::{capture, state};
use crate::arch::Caller;
use crate::arch::thunks::{self, Frame, Place};
use crate::device::lock;
use crate::lane::spans::{self, Origin, Outcome, Tag, Which};
use crate::named::Named;
use crate::{breaks, lane, site, system};

pub const GRAPHICS_CALL: Tag = Tag::of(Api::Vulkan, Role::DEVICE_CALL);
const LABEL: Tag = Tag::of(Api::Vulkan, Role::RANGE);

/// It makes the call, and may end its record early. It reads only what the API's contract lets the real function.
pub type Shape = unsafe fn(&mut Call);
pub type Plan = (Role, Shape);

thread_local! {
    /// The stack pointer of the outermost call under way, or 0.
    static OUTERMOST: Cell<usize> = const { Cell::new(0) };
    static LABELS: Cell<u32> = const { Cell::new(0) };
}

pub struct Function {
    pub named: Named,
    pub signature: Signature,
    shape: Shape,
    places: Box<[Place]>,
    stack_words: usize,
    /// By the parameters' places.
    are_narrow: u32,
    stops: bool,
}

impl Function {
    pub fn new(api: Api, signature: Signature, (role, shape): Plan) -> Function {
        let kinds = signature.parameters().map(|it| it.1);
        let (places, stack_words) = thunks::places(
            kinds.clone().map(|it| matches!(it, "f32" | "f64")),
            signature.name.contains("::"),
        );
        let is_narrow =
            |kind: &str| matches!(kind, "i32" | "u32" | "bool") || kind.starts_with("GL");
        let are_narrow = kinds
            .take(32)
            .enumerate()
            .fold(0, |all, (index, it)| all | u32::from(is_narrow(it)) << index);
        Function {
            named: Named::new(api, role, signature.name),
            signature,
            shape,
            places,
            stack_words,
            are_narrow,
            stops: breaks::is_at(signature.name),
        }
    }
}

pub struct Call<'a> {
    frame: &'a mut Frame,
    pub function: &'static Function,
    pub real: usize,
    /// Those of its role. The first is its error.
    pub record: [u64; 6],
    /// Whether another API has made it, as Direct3D does with Vulkan.
    pub is_nested: bool,
    pub has_found_nothing: bool,
    /// Of its record, while that is open.
    site: Option<SiteId>,
}

impl<'a> Call<'a> {
    pub fn new(frame: &'a mut Frame, function: &'static Function, real: usize) -> Call<'a> {
        let is_nested = OUTERMOST.get() > frame.caller().sp;
        Call {
            frame,
            function,
            real,
            record: [0; 6],
            is_nested,
            has_found_nothing: false,
            site: None,
        }
    }

    pub fn caller(&self) -> Caller {
        self.frame.caller()
    }

    pub fn name(&self) -> &'static str {
        self.function.signature.name
    }

    pub fn count(&self) -> usize {
        self.function.places.len()
    }

    /// A parameter, without the undefined upper half of a narrow one. One that the function lacks is 0.
    #[inline]
    pub fn word(&mut self, index: usize) -> u64 {
        let Some(&place) = self.function.places.get(index) else { return 0 };
        // SAFETY: the table has given the place.
        let word = unsafe { *self.frame.word(place) };
        if self.function.are_narrow.unbounded_shr(index as u32) & 1 == 1 {
            word as u32 as u64
        } else {
            word
        }
    }

    pub fn word_named(&mut self, names: &[&str]) -> Option<u64> {
        self.function.signature.position(names).map(|it| self.word(it))
    }

    pub fn set_word(&mut self, index: usize, word: u64) {
        if let Some(&place) = self.function.places.get(index) {
            // SAFETY: the table has given the place.
            unsafe { *self.frame.word(place) = word };
        }
    }

    /// # Safety
    /// The parameter points to a `T`.
    pub unsafe fn at<'b, T>(&mut self, index: usize) -> &'b T {
        // SAFETY: up to the caller.
        unsafe { &*(self.word(index) as *const T) }
    }

    /// # Safety
    /// The parameter at `index` is a count, and the next points to so many.
    pub unsafe fn list<'b, T>(&mut self, index: usize) -> &'b [T] {
        // SAFETY: up to the caller.
        unsafe { slice(self.word(index + 1) as *const T, (self.word(index) as i32).max(0) as u32) }
    }

    pub fn result(&self) -> u64 {
        self.frame.result
    }

    pub fn set_result(&mut self, result: u64) {
        self.frame.result = result;
    }

    /// # Safety
    /// As the real function requires, which the program has seen to.
    pub unsafe fn pass(&mut self) {
        // SAFETY: up to the caller.
        unsafe { self.frame.pass_to(self.real, self.function.stack_words) }
    }

    /// The same, with a record that stays open.
    ///
    /// # Safety
    /// As for [`Call::pass`].
    #[inline]
    pub unsafe fn make(&mut self) {
        if self.function.stops {
            breaks::stop(format_args!("before {}", self.name()));
        }
        let site = *self.site.insert(self.function.named.site());
        spans::begin(GRAPHICS_CALL, site, self.caller(), Origin::Caller(site::USER_FRAMES), &[]);
        let outer = OUTERMOST.get();
        OUTERMOST.set(if self.is_nested { outer } else { self.caller().sp });
        // SAFETY: up to the caller.
        unsafe { self.pass() };
        OUTERMOST.set(if self.is_nested { outer } else { 0 });
    }

    /// Its arguments and result.
    pub fn describe(&mut self) -> String {
        let (signature, result) = (self.function.signature, self.result());
        system::keeping_errno(|| {
            signature.describe((0..).map(|it| self.word(it)), result, &capture::peek)
        })
    }

    /// Ends its record. Returns whether it is a part of the captured frame.
    #[inline]
    pub fn end(&mut self) -> bool {
        let Some(site) = self.site.take() else { return false };
        let outcome = if self.has_found_nothing {
            Outcome::FoundNothing
        } else {
            Outcome::Ended(Some(site), &self.record)
        };
        let is_captured = spans::end(Which::Tagged(GRAPHICS_CALL), self.caller(), outcome)
            && !self.has_found_nothing
            && capture::is_now();
        if is_captured {
            lane::note(Note::Text(self.describe().as_bytes()));
        }
        if self.record[0] != 0 && breaks::is_at_errors() {
            let error = hetscope_graphics::error_name(self.name(), self.record[0] as i32);
            breaks::stop(format_args!(
                "after {}, which has failed with {}",
                self.name(),
                error.unwrap_or("an error")
            ));
        }
        is_captured
    }

    /// # Safety
    /// As for [`Call::pass`].
    #[inline]
    pub unsafe fn run(mut self) {
        // SAFETY: up to the caller.
        unsafe { (self.function.shape)(&mut self) };
        self.end();
    }

    /// Something of that name which comes from this call's place.
    pub fn site_for(&self, role: Role, name: &[u8]) -> SiteId {
        match lock(&state().names).site(self.function.named.api, role, name) {
            site::EXCLUDED => site::EXCLUDED,
            function => {
                site::of_call(function, self.caller(), site::USER_FRAMES).unwrap_or(function)
            }
        }
    }

    /// A record of no length, after the call's own.
    pub fn add(&mut self, role: Role, name: &str, record: &[u64]) {
        self.end();
        let function = lock(&state().names).site(self.function.named.api, role, name.as_bytes());
        spans::instant(function, self.caller(), Origin::Caller(site::USER_FRAMES), record);
    }

    /// A record holds one object, so where there are several each gets its own.
    pub fn add_objects(&mut self, role: Role, objects: impl ExactSizeIterator<Item = u64>) {
        let (is_one, is_own) = (objects.len() == 1 && self.site.is_some(), !self.is_nested);
        for object in objects.filter(|&it| it != 0 && is_own) {
            match is_one {
                true => self.record[1] = object,
                false => self.add(role, &format!("{} (each object)", self.name()), &[0, object]),
            }
        }
    }

    /// A range that lasts from the end of this call to the start of one that ends it.
    pub fn begin_label(&mut self, name: &[u8]) {
        self.end();
        let function = lock(&state().names).site(self.function.named.api, Role::RANGE, name);
        spans::begin(LABEL, function, self.caller(), Origin::Caller(site::USER_FRAMES), &[]);
        LABELS.set(LABELS.get() + 1);
    }

    pub fn end_label(&self) {
        if let Some(fewer) = LABELS.get().checked_sub(1) {
            LABELS.set(fewer);
            spans::end(Which::Tagged(LABEL), self.caller(), Outcome::AsBegun);
        }
    }
}

/// # Safety
/// Unless it is null, it points to so many.
pub unsafe fn slice<'a, T>(start: *const T, count: u32) -> &'a [T] {
    if start.is_null() || count == 0 {
        &[]
    } else {
        // SAFETY: up to the caller.
        unsafe { std::slice::from_raw_parts(start, count as usize) }
    }
}
